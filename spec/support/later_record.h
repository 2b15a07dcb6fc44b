/* Edits a host's packet, as a later release might have written it. */
#pragma once

#include "protocol/records.h"

/* Gives slot 0 a record of a type that is not yet known, in front of the others. Returns the packet's new size, which
 * is the old one if that cannot be done. A later packet must not start from this one's slots. */
static inline size_t add_later_record(uint8_t bytes[TL_PAYLOAD_MAX], size_t size, int64_t sequence, int64_t tick) {
  enum { LENGTH_MAX = 56, ROOM = 16 };
  tl_reader reader = {.bytes = bytes, .size = size};
  tl_head head;
  tl_head_read(&reader, sequence, tick, &head);
  if (reader.failed || head.body != TL_BODY_RECORDS || size + ROOM > TL_PAYLOAD_MAX) return size;
  tl_records_head body = tl_code_records_head(TL_READING(&reader), (tl_records_head){0});
  size_t start = reader.bits;
  uint32_t gap = body.back || body.is_all_plain ? 0 : (uint32_t)tl_gap_read(&reader, body.order);
  /* The record's length is one that leaves the packet's padding as it was. */
  for (unsigned length = (unsigned)sequence % 40; gap && length <= LENGTH_MAX; length++) {
    uint8_t edited[TL_PAYLOAD_MAX + TL_WRITER_SLACK] = {0};
    tl_writer writer = {.bytes = edited};
    for (tl_reader before = {.bytes = bytes, .size = size}; before.bits < start;)
      tl_put(&writer, tl_take(&before, 1), 1);
    tl_gap_write(&writer, body.order, 0);
    tl_record_type_write(&writer, (tl_record_type)(TL_RECORD_UNKNOWN + sequence % 100));
    tl_put_number(&writer, length, TL_RECORD_LENGTH_ORDER);
    tl_put(&writer, tl_mix((uint64_t)sequence), length);
    tl_gap_write(&writer, body.order, gap - 1);
    if (writer.bits % 8 != reader.bits % 8) continue;
    while (reader.bits < 8 * size) tl_put(&writer, tl_take(&reader, 1), 1);
    memcpy(bytes, edited, writer.bits / 8);
    return writer.bits / 8;
  }
  return size;
}
