#include "link/packet.h"

enum { FULL_TICK_BITS = 48 };

void tl_head_write(tl_writer *writer, const tl_head *head) {
  tl_put(writer, (uint64_t)head->sequence, TL_SEQUENCE_BITS);
  tl_put(writer, 0, 1); /* not a fragment */
  tl_put(writer, (uint64_t)head->tick, TL_TICK_BITS);
  tl_put_number(writer, (uint64_t)(head->sequence - head->acknowledged - 1), 3);
  tl_put(writer, head->body, 2);
  bool has_more = head->has_full_tick || head->has_report || head->lagging;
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
  }
  tl_put_number(writer, head->lagging, 0);
  TL_EACH_BIT (tier, head->lagging) tl_put_number(writer, head->lags[tier], 3);
}

void tl_head_read(tl_reader *reader, int64_t near_sequence, int64_t near_tick, tl_head *head) {
  head->sequence = tl_expand(tl_take(reader, TL_SEQUENCE_BITS), TL_SEQUENCE_BITS, near_sequence);
  reader->failed |= tl_take(reader, 1) != 0;
  uint64_t low_tick = tl_take(reader, TL_TICK_BITS);
  head->tick = tl_expand(low_tick, TL_TICK_BITS, near_tick);
  head->acknowledged = head->sequence - 1 - (int64_t)tl_take_bounded(reader, 3, TL_WINDOW - 1);
  head->body = (tl_body)tl_take(reader, 2);
  reader->failed |= head->body > TL_BODY_CHUNK;
  head->has_full_tick = head->has_report = false;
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
  }
  head->lagging = (uint32_t)tl_take_bounded(reader, 0, UINT32_MAX);
  TL_EACH_BIT (tier, head->lagging) head->lags[tier] = (uint32_t)tl_take_bounded(reader, 3, TL_LAG_MAX);
}

static bool was_received(const tl_ack *ack, int64_t sequence) {
  return tl_bit_test(ack->received, (uint64_t)sequence % TL_WINDOW);
}

size_t tl_ack_write(const tl_ack *ack, uint8_t bytes[TL_PAYLOAD_MAX + TL_WRITER_SLACK]) {
  tl_writer writer = {.bytes = bytes};
  tl_put(&writer, (uint64_t)ack->newest, TL_SEQUENCE_BITS);
  tl_put_number(&writer, ack->held_ms, 3);
  int64_t oldest_missing = ack->known + 1;
  while (oldest_missing <= ack->newest && was_received(ack, oldest_missing)) oldest_missing++;
  for (int64_t at = ack->newest; at >= oldest_missing;) {
    tl_put(&writer, 1, 1);
    for (int received = 1; received >= 0; received--) {
      int64_t start = at--;
      while (at >= oldest_missing && was_received(ack, at) == received) at--;
      tl_put_number(&writer, (uint64_t)(start - at - 1), received ? 1 : 0);
    }
  }
  tl_put(&writer, 0, 1);
  return tl_whole_bytes(writer.bits);
}

bool tl_ack_read(const uint8_t *bytes, size_t size, int64_t sent, tl_ack *ack) {
  tl_reader reader = {.bytes = bytes, .size = size};
  ack->newest = tl_expand(tl_take(&reader, TL_SEQUENCE_BITS), TL_SEQUENCE_BITS, ack->known);
  ack->held_ms = (uint32_t)tl_take_bounded(&reader, 3, UINT32_MAX);
  if (ack->newest > sent) return false;
  for (int64_t at = ack->known + 1; at <= ack->newest; at++) tl_bit_set(ack->received, (uint64_t)at % TL_WINDOW);
  for (int64_t at = ack->newest; tl_take(&reader, 1) && !reader.failed;) {
    at -= 1 + (int64_t)tl_take_bounded(&reader, 1, TL_WINDOW);
    int64_t end = at - 1 - (int64_t)tl_take_bounded(&reader, 0, TL_WINDOW);
    for (; at > end && at > ack->known; at--) tl_bit_clear(ack->received, (uint64_t)at % TL_WINDOW);
  }
  return !reader.failed && tl_at_end(&reader);
}
