#include "protocol/packet.h"

enum { FULL_TICK_BITS = 48 };

static void put_input_ack(tl_writer *writer, const tl_input_ack *input_ack) {
  tl_put(writer, input_ack->received, TL_COUNTER_BITS);
  tl_put_number(writer, input_ack->backlog, 0);
  tl_put_number(writer, tl_low_bits(input_ack->next_chunk, TL_COUNTER_BITS), 0);
  tl_put_number(writer, input_ack->early_chunks, 0);
  tl_put_number(writer, input_ack->avatar_slot, 2);
  if (input_ack->avatar_slot) tl_put_number(writer, input_ack->avatar_age, 0);
  tl_put_number(writer, tl_low_bits(input_ack->handled, TL_COUNTER_BITS), 0);
  tl_put_number(writer, input_ack->handled_age, 0);
}

static void take_input_ack(tl_reader *reader, tl_input_ack *input_ack) {
  input_ack->received = tl_take(reader, TL_COUNTER_BITS);
  input_ack->backlog = tl_take_bounded(reader, 0, TL_INPUTS_MAX);
  input_ack->next_chunk = tl_take_bounded(reader, 0, UINT16_MAX);
  input_ack->early_chunks = tl_take_number(reader, 0);
  input_ack->avatar_slot = (uint32_t)tl_take_bounded(reader, 2, TL_SLOTS_MAX);
  input_ack->avatar_age = input_ack->avatar_slot ? tl_take_bounded(reader, 0, TL_BIT(FULL_TICK_BITS)) : 0;
  input_ack->handled = tl_take_bounded(reader, 0, UINT16_MAX);
  input_ack->handled_age = tl_take_bounded(reader, 0, TL_BIT(FULL_TICK_BITS));
}

TL_CLONED void tl_head_write(tl_writer *writer, const tl_head *head) {
  tl_put(writer, (uint64_t)head->sequence, TL_SEQUENCE_BITS);
  tl_put(writer, 0, 1); /* not a fragment */
  tl_put(writer, (uint64_t)head->tick, TL_TICK_BITS);
  tl_put_number(writer, (uint64_t)(head->sequence - head->acknowledged - 1), 3);
  tl_put(writer, head->body, 2);
  bool has_more = head->has_full_tick || head->has_report || head->lagging || head->has_input_ack || head->has_checksum;
  tl_put(writer, has_more, 1);
  if (!has_more) return;
  tl_put(writer, head->has_full_tick, 1);
  if (head->has_full_tick) tl_put(writer, (uint64_t)head->tick >> TL_TICK_BITS, FULL_TICK_BITS - TL_TICK_BITS);
  tl_put(writer, head->has_report, 1);
  if (head->has_report) {
    tl_put_number(writer, head->report.rtt_ms, 7);
    tl_put_number(writer, head->report.fastest_period, 1);
    tl_put_number(writer, head->report.up_interval_ms, 0);
    tl_put_number(writer, head->report.delay_min_ms, 0);
    tl_put_number(writer, head->report.delay_max_ms, 0);
    tl_put(writer, head->report.has_prediction, 1);
    if (head->report.has_prediction) {
      tl_put_bytes(writer, &head->report.snap_distance, sizeof(float));
      tl_put_number(writer, head->report.fade_ms, 7);
    }
  }
  tl_put_number(writer, head->lagging, 0);
  TL_EACH_BIT (tier, head->lagging) tl_put_number(writer, head->lags[tier], 3);
  tl_put(writer, head->has_input_ack, 1);
  if (head->has_input_ack) put_input_ack(writer, &head->input_ack);
  tl_put(writer, head->has_checksum, 1);
  if (!head->has_checksum) return;
  tl_put_number(writer, head->checksum.first, 5);
  tl_put_number(writer, head->checksum.count, 5);
  tl_put(writer, head->checksum.sum, 32);
  tl_put(writer, head->checksum.is_last, 1);
}

void tl_head_read(tl_reader *reader, int64_t near_sequence, int64_t near_tick, tl_head *head) {
  head->sequence = tl_expand(tl_take(reader, TL_SEQUENCE_BITS), TL_SEQUENCE_BITS, near_sequence);
  reader->failed |= tl_take(reader, 1) != 0;
  uint64_t low_tick = tl_take(reader, TL_TICK_BITS);
  head->tick = tl_expand(low_tick, TL_TICK_BITS, near_tick);
  head->acknowledged = head->sequence - 1 - (int64_t)tl_take_bounded(reader, 3, TL_WINDOW - 1);
  head->body = (tl_body)tl_take(reader, 2);

  head->has_full_tick = head->has_report = head->has_input_ack = head->has_checksum = false;
  head->lagging = 0;
  if (!tl_take(reader, 1)) return;
  head->has_full_tick = tl_take(reader, 1);
  if (head->has_full_tick)
    head->tick = (int64_t)(tl_take(reader, FULL_TICK_BITS - TL_TICK_BITS) << TL_TICK_BITS | low_tick);
  head->has_report = tl_take(reader, 1);
  if (head->has_report) {
    head->report.rtt_ms = (uint32_t)tl_take_bounded(reader, 7, UINT32_MAX);
    head->report.fastest_period = (uint32_t)tl_take_bounded(reader, 1, TL_PERIOD_MAX);
    head->report.up_interval_ms = (uint32_t)tl_take_bounded(reader, 0, UINT16_MAX);
    head->report.delay_min_ms = (uint32_t)tl_take_bounded(reader, 0, UINT16_MAX);
    head->report.delay_max_ms = (uint32_t)tl_take_bounded(reader, 0, UINT16_MAX);
    head->report.has_prediction = tl_take(reader, 1);
    tl_take_bytes(reader, &head->report.snap_distance, head->report.has_prediction ? sizeof(float) : 0);
    head->report.fade_ms = head->report.has_prediction ? (uint32_t)tl_take_bounded(reader, 7, UINT16_MAX) : 0;
  }
  head->lagging = (uint32_t)tl_take_bounded(reader, 0, UINT32_MAX);
  TL_EACH_BIT (tier, head->lagging) head->lags[tier] = (uint32_t)tl_take_bounded(reader, 3, TL_LAG_MAX);
  head->has_input_ack = tl_take(reader, 1);
  if (head->has_input_ack) take_input_ack(reader, &head->input_ack);
  head->has_checksum = tl_take(reader, 1);
  if (!head->has_checksum) return;
  head->checksum.first = (uint32_t)tl_take_bounded(reader, 5, TL_SLOTS_MAX);
  head->checksum.count = (uint32_t)tl_take_bounded(reader, 5, TL_SLOTS_MAX);
  head->checksum.sum = (uint32_t)tl_take(reader, 32);
  head->checksum.is_last = tl_take(reader, 1);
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
