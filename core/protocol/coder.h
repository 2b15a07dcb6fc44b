/* One description of the keyframe format serves both directions: each code_ function writes its argument, or reads and
 * returns it. They are inlined into tl_keyframe_write and tl_keyframe_read, where the direction is a constant. */
#pragma once

#include "protocol/keyframe_codec.h"

typedef struct coder {
  tl_writer *writer;
  tl_reader *reader;
  bool reads;
  uint32_t *tallies; /* only when measuring */
} coder;

TL_INLINE uint64_t code_bits(coder c, uint64_t value, unsigned width) {
  if (c.reads) return tl_take(c.reader, width);
  tl_put(c.writer, value, width);
  return value;
}

TL_INLINE uint64_t code_number(coder c, uint64_t value, unsigned order, uint64_t most) {
  if (c.reads) return tl_take_bounded(c.reader, order, most);
  tl_put_number(c.writer, value, order);
  return value;
}

TL_INLINE int64_t code_signed(coder c, int64_t value, unsigned order) {
  return tl_unzigzag(code_number(c, tl_zigzag(value), order, TL_BIT(50)));
}

TL_INLINE uint64_t code_if_changed(coder c, uint64_t value, uint64_t base, unsigned order, uint64_t most) {
  return code_bits(c, value != base, 1) ? code_number(c, value, order, most) : base;
}

TL_INLINE void tally(coder c, uint64_t part) {
  if (c.tallies) c.tallies[part] += (uint32_t)c.writer->bits, c.writer->bits = 0;
}

TL_INLINE void require(coder c, bool condition) {
  if (c.reads) c.reader->failed |= !condition;
}

/* Signed numbers in a row. They nearly always fit in one word, which is then written once. */
TL_INLINE void code_row(coder c, int64_t *values, const unsigned *orders, unsigned count) {
  uint64_t word = 0;
  unsigned used = 0;
  for (unsigned i = 0; !c.reads && i < count; i++) {
    uint64_t value = tl_zigzag(values[i]);
    unsigned length = tl_highest_bit(value >> orders[i] << 1 | 1);
    unsigned kept = length + orders[i] + !length;
    word |= tl_low_bits(value << 1 | 1, kept & 63) << ((used + length) & 63);
    used += length + kept;
  }
  if (!c.reads && used <= 56) return tl_put(c.writer, word, used);
  for (unsigned i = 0; i < count; i++) values[i] = code_signed(c, values[i], orders[i]);
}
