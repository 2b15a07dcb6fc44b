#include "protocol/packet.h"

TL_INLINE uint32_t code_u32(tl_coder c, uint32_t value, unsigned order, uint32_t most) {
  return (uint32_t)tl_code_number(c, value, order, most);
}

/* A counter's low bits as number(0), which is one bit for a counter that is not in use. */
TL_INLINE uint64_t code_low_bits(tl_coder c, uint64_t counter) {
  uint64_t low_bits = tl_code_number(c, tl_low_bits(counter, TL_COUNTER_BITS), 0, UINT16_MAX);
  return c.reads ? low_bits : counter;
}

TL_INLINE void code_input_ack(tl_coder c, tl_input_ack *ack) {
  ack->received = tl_code_bits(c, ack->received, TL_COUNTER_BITS);
  ack->backlog = tl_code_number(c, ack->backlog, 0, TL_INPUTS_MAX);
  ack->next_chunk = code_low_bits(c, ack->next_chunk);
  ack->early_chunks = tl_code_number(c, ack->early_chunks, 0, UINT64_MAX);
  ack->avatar_slot = code_u32(c, ack->avatar_slot, 2, TL_SLOTS_MAX);
  if (ack->avatar_slot) ack->avatar_age = tl_code_number(c, ack->avatar_age, 0, TL_BIT(TL_FULL_TICK_BITS));
  if (ack->avatar_slot) ack->avatar_kept = (uint8_t)tl_code_number(c, ack->avatar_kept, 0, UINT8_MAX);
  ack->handled = code_low_bits(c, ack->handled);
  ack->handled_age = tl_code_number(c, ack->handled_age, 0, TL_BIT(TL_FULL_TICK_BITS));
  if (!(ack->predicted_size = (size_t)tl_code_number(c, ack->predicted_size, 0, TL_PREDICTED_LIST_BYTES_MAX))) return;
  if (!c.reads) return tl_put_tail(c.writer, ack->predicted, ack->predicted_size);
  tl_reader rest = tl_tail_of(c.reader);
  ack->predicted = rest.bytes;
  c.reader->failed |= rest.size < ack->predicted_size;
  c.reader->bits = 8 * (tl_whole_bytes(c.reader->bits) + ack->predicted_size);
}

TL_INLINE void code_report(tl_coder c, tl_report *report) {
  report->rtt_ms = code_u32(c, report->rtt_ms, 7, UINT32_MAX);
  report->fastest_period = code_u32(c, report->fastest_period, 1, TL_PERIOD_MAX);
  report->up_interval_ms = code_u32(c, report->up_interval_ms, 0, UINT16_MAX);
  report->delay_min_ms = code_u32(c, report->delay_min_ms, 0, UINT16_MAX);
  report->delay_max_ms = code_u32(c, report->delay_max_ms, 0, UINT16_MAX);
  if (!(report->has_prediction = tl_code_flag(c, report->has_prediction))) return;
  tl_code_bytes(c, &report->snap_distance, sizeof(float));
  report->fade_ms = code_u32(c, report->fade_ms, 7, UINT16_MAX);
}

TL_INLINE void code_checksum(tl_coder c, tl_slot_checksum *checksum) {
  checksum->first = code_u32(c, checksum->first, 5, TL_SLOTS_MAX);
  checksum->count = code_u32(c, checksum->count, 5, TL_SLOTS_MAX);
  checksum->sum = (uint32_t)tl_code_bits(c, checksum->sum, 32);
  checksum->is_last = tl_code_flag(c, checksum->is_last);
}

static bool has_more(const tl_head *head) {
  return head->has_full_tick || head->has_report || head->lagging || head->has_input_ack || head->has_checksum;
}

/* All that follows the prefix. */
TL_INLINE void code_head(tl_coder c, tl_head *head, bool is_short) {
  int64_t previous = head->sequence - 1;
  head->acknowledged =
      previous - (int64_t)tl_code_number(c, (uint64_t)(previous - head->acknowledged), 3, TL_WINDOW - 1);
  head->body = is_short ? TL_BODY_RECORDS : (tl_body)tl_code_bits(c, head->body, 2);
  if (is_short || !tl_code_flag(c, has_more(head))) return;
  if ((head->has_full_tick = tl_code_flag(c, head->has_full_tick))) {
    uint64_t high = tl_code_bits(c, (uint64_t)head->tick >> TL_TICK_BITS, TL_FULL_TICK_BITS - TL_TICK_BITS);
    head->tick = (int64_t)(high << TL_TICK_BITS | tl_low_bits((uint64_t)head->tick, TL_TICK_BITS));
  }
  if ((head->has_report = tl_code_flag(c, head->has_report))) code_report(c, &head->report);
  head->lagging = code_u32(c, head->lagging, 0, UINT32_MAX);
  TL_EACH_BIT (tier, head->lagging) head->lags[tier] = code_u32(c, head->lags[tier], 3, TL_LAG_MAX);
  if ((head->has_input_ack = tl_code_flag(c, head->has_input_ack))) code_input_ack(c, &head->input_ack);
  if ((head->has_checksum = tl_code_flag(c, head->has_checksum))) code_checksum(c, &head->checksum);
}

TL_CLONED void tl_head_write(tl_writer *writer, tl_head *head) {
  tl_payload_prefix prefix = {head->sequence, head->has_near_tick && head->body == TL_BODY_RECORDS && !has_more(head),
                              .tick = head->tick};
  tl_code_prefix(TL_WRITING(writer), &prefix, 0, 0);
  code_head(TL_WRITING(writer), head, prefix.is_short);
}

void tl_head_read(tl_reader *reader, int64_t near_sequence, int64_t near_tick, tl_head *head) {
  tl_payload_prefix prefix = {0};
  tl_code_prefix(TL_READING(reader), &prefix, near_sequence, near_tick);
  reader->failed |= prefix.is_fragment;
  *head = (tl_head){.sequence = prefix.sequence, .tick = prefix.tick};
  code_head(TL_READING(reader), head, prefix.is_short);
}

static bool was_received(const tl_ack *ack, int64_t sequence) {
  return tl_bit_test(ack->received, (uint64_t)sequence % TL_WINDOW);
}

void tl_ack_write(const tl_ack *ack, tl_writer *writer) {
  tl_put(writer, (uint64_t)ack->newest, TL_SEQUENCE_BITS);
  tl_put_number(writer, ack->held_ms, 3);
  int64_t oldest_missing = ack->known + 1;
  while (oldest_missing <= ack->newest && was_received(ack, oldest_missing)) oldest_missing++;
  for (int64_t at = ack->newest; at >= oldest_missing;) {
    tl_put(writer, 1, 1);
    for (int received = 1; received >= 0; received--) {
      int64_t start = at--;
      while (at >= oldest_missing && was_received(ack, at) == received) at--;
      tl_put_number(writer, (uint64_t)(start - at - 1), received ? 1 : 0);
    }
  }
  tl_put(writer, ack->has_arrivals, 1);
  if (!ack->has_arrivals) return;
  /* No run is this long. */
  tl_put_number(writer, TL_WINDOW, 1);
  tl_put(writer, ack->arrival_sum_ms, 16);
}

TL_CLONED bool tl_ack_read(tl_reader *reader, int64_t sent, tl_ack *ack) {
  ack->newest = tl_expand(tl_take(reader, TL_SEQUENCE_BITS), TL_SEQUENCE_BITS, ack->known);
  ack->held_ms = (uint32_t)tl_take_bounded(reader, 3, UINT32_MAX);
  if (ack->newest > sent) return false;
  for (int64_t at = ack->known + 1; at <= ack->newest; at++) tl_bit_set(ack->received, (uint64_t)at % TL_WINDOW);
  ack->has_arrivals = false;
  for (int64_t at = ack->newest; tl_take(reader, 1) && !reader->failed;) {
    int64_t run = (int64_t)tl_take_bounded(reader, 1, TL_WINDOW);
    if (run == TL_WINDOW) {
      ack->has_arrivals = true;
      ack->arrival_sum_ms = (uint16_t)tl_take(reader, 16);
      break;
    }
    at -= 1 + run;
    int64_t end = at - 1 - (int64_t)tl_take_bounded(reader, 0, TL_WINDOW);
    for (; at > end && at > ack->known; at--) tl_bit_clear(ack->received, (uint64_t)at % TL_WINDOW);
  }
  return !reader->failed;
}
