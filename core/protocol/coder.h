/* A coder lets one function describe a layout for both directions. Each tl_code_ function writes its value and returns
 * it, or reads a value and returns that. Where these are inlined with a constant direction, the other costs nothing. */
#pragma once

#include "codec/bits.h"

typedef struct tl_coder {
  tl_writer *writer;
  tl_reader *reader;
  bool reads;
  uint32_t *field_bits; /* only in tl_keyframe_measure */
  uint64_t *word;       /* if set, a writer only counts bits, and they go here. Past TL_WORD_BITS they are spoilt. */
} tl_coder;

enum { TL_WORD_BITS = 56 };

#define TL_WRITING(to) ((tl_coder){.writer = (to)})
#define TL_READING(from) ((tl_coder){.reader = (from), .reads = true})

TL_INLINE uint64_t tl_code_bits(tl_coder c, uint64_t value, unsigned width) {
  if (c.reads) return tl_take(c.reader, width);
  if (c.word)
    *c.word |= tl_low_bits(value, width % 64) << c.writer->bits % 64, c.writer->bits += width;
  else
    tl_put(c.writer, value, width);
  return value;
}

TL_INLINE bool tl_code_flag(tl_coder c, bool value) { return tl_code_bits(c, value, 1); }

/* Only the low bits travel. The reader completes them to the value that is nearest to `near`. */
TL_INLINE int64_t tl_code_counter(tl_coder c, int64_t value, unsigned width, int64_t near) {
  uint64_t low_bits = tl_code_bits(c, (uint64_t)value, width);
  return c.reads ? tl_expand(low_bits, width, near) : value;
}

/* A value above `most` fails the reader. */
TL_INLINE uint64_t tl_code_number(tl_coder c, uint64_t value, unsigned order, uint64_t most) {
  if (c.reads) return tl_take_bounded(c.reader, order, most);
  if (c.word)
    tl_code_bits(c, (value << 1 | 1) << tl_bit_length(value >> order) % 64, tl_number_width(value, order));
  else
    tl_put_number(c.writer, value, order);
  return value;
}

TL_INLINE int64_t tl_code_signed(tl_coder c, int64_t value, unsigned order) {
  return tl_unzigzag(tl_code_number(c, tl_zigzag(value), order, TL_BIT(50)));
}

TL_INLINE void tl_code_bytes(tl_coder c, void *bytes, size_t size) {
  c.reads ? tl_take_bytes(c.reader, bytes, size) : tl_put_bytes(c.writer, bytes, size);
}

/* Fails the reader unless the condition holds. */
TL_INLINE void tl_code_require(tl_coder c, bool condition) {
  if (c.reads) c.reader->failed |= !condition;
}

/* A tail is the bytes from the next byte boundary to the end of a packet or message. */
static inline void tl_put_tail(tl_writer *writer, const uint8_t *bytes, size_t size) {
  size_t start = tl_whole_bytes(writer->bits);
  memcpy(writer->bytes + start, bytes, size);
  writer->bits = 8 * (start + size);
}

/* Empty if the reader has passed its end. */
static inline tl_reader tl_tail_of(const tl_reader *reader) {
  size_t start = (size_t)tl_min((int64_t)tl_whole_bytes(reader->bits), (int64_t)reader->size);
  return (tl_reader){.bytes = reader->bytes + start, .size = reader->size - start};
}
