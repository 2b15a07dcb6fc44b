/* Writes and reads bit streams. Bits fill each byte from its lowest, and a value's lowest bit goes first.
 *
 * number(k) is an Exp-Golomb code of order k. For a value v, where n is the bit length of v >> k:
 *   n zero bits, a one bit, then the low k bits of v if n is 0, else the low n + k - 1.
 * signed(k) is number(k) of the zigzag form: 0, -1, 1, -2 become 0, 1, 2, 3. */
#pragma once

#include "base/little_endian.h"

/* A writer stores whole words and checks nothing: its buffer needs this much room past the last bit. */
enum { TL_WRITER_SLACK = 8 };

typedef struct tl_writer {
  uint8_t *bytes;
  size_t bits;
} tl_writer;

/* Reading past the end gives zeroes and sets `failed`, so one check at the end serves. */
typedef struct tl_reader {
  const uint8_t *bytes;
  size_t size, bits;
  bool failed;
} tl_reader;

static inline uint64_t tl_zigzag(int64_t value) { return (uint64_t)value << 1 ^ (uint64_t)(value >> 63); }
static inline int64_t tl_unzigzag(uint64_t value) { return (int64_t)(value >> 1) ^ -(int64_t)(value & 1); }
static inline uint64_t tl_low_bits(uint64_t value, unsigned width) { return value & (TL_BIT(width) - 1); }
static inline size_t tl_whole_bytes(size_t bits) { return (bits + 7) / 8; }

/* Up to 56 bits. */
TL_SHARED_INLINE void tl_put(tl_writer *writer, uint64_t value, unsigned width) {
  TL_ASSERT(width <= 56);
  uint8_t *at = writer->bytes + writer->bits / 8;
  unsigned used = writer->bits % 8;
  uint64_t word = tl_low_bits(*at, used) | tl_low_bits(value, width) << used;
  memcpy(at, &word, sizeof word);
  writer->bits += width;
}

/* A quicker tl_put, for right after one. The value has no bits beyond its width. */
TL_INLINE void tl_put_next(tl_writer *writer, uint64_t value, unsigned width) {
  TL_ASSERT(width <= 56 && !(value >> width));
  uint8_t *at = writer->bytes + writer->bits / 8;
  uint64_t word = *at | value << writer->bits % 8;
  memcpy(at, &word, sizeof word);
  writer->bits += width;
}

void tl_put_wide(tl_writer *writer, uint64_t value, unsigned width);
void tl_put_long_number(tl_writer *writer, uint64_t value, unsigned order);
void tl_put_bytes(tl_writer *writer, const void *bytes, size_t size);

TL_INLINE unsigned tl_number_width(uint64_t value, unsigned order) {
  TL_ASSERT(order < 64);
  unsigned length = tl_bit_length(value >> order);
  return 2 * length + order + !length;
}

TL_SHARED_INLINE void tl_put_number(tl_writer *writer, uint64_t value, unsigned order) {
  unsigned length = tl_bit_length(value >> order), width = tl_number_width(value, order);
  if (width > 56)
    tl_put_long_number(writer, value, order);
  else
    tl_put(writer, (value << 1 | 1) << length, width);
}

/* Copies bits from the buffer of another writer, whose slack it may read. */
TL_INLINE void tl_put_stream(tl_writer *writer, const uint8_t *bytes, size_t bits) {
  uint64_t word;
  for (; bits > 56; bits -= 56, bytes += 7) {
    memcpy(&word, bytes, sizeof word);
    tl_put(writer, word, 56);
  }
  memcpy(&word, bytes, sizeof word);
  tl_put(writer, word, (unsigned)bits);
}

/* The next 56 bits or more. */
TL_INLINE uint64_t tl_peek(const tl_reader *reader) {
  size_t at = reader->bits / 8;
  uint64_t word = 0;
  if (at + sizeof word <= reader->size)
    memcpy(&word, reader->bytes + at, sizeof word);
  else if (at + sizeof(uint32_t) <= reader->size)
    word = tl_load_le(reader->bytes + at, 4) | tl_load_le(reader->bytes + reader->size - 4, 4)
                                                   << 8 * (reader->size - at - 4);
  else
    for (size_t i = at; i < reader->size; i++) word |= (uint64_t)reader->bytes[i] << 8 * (i - at);
  return word >> reader->bits % 8;
}

TL_SHARED_INLINE uint64_t tl_take(tl_reader *reader, unsigned width) {
  TL_ASSERT(width <= 56);
  uint64_t value = tl_low_bits(tl_peek(reader), width);
  reader->bits += width;
  reader->failed |= reader->bits > reader->size * 8;
  return value;
}

uint64_t tl_take_wide(tl_reader *reader, unsigned width);
uint64_t tl_take_long_number(tl_reader *reader, unsigned order);
void tl_take_bytes(tl_reader *reader, void *bytes, size_t size);

TL_SHARED_INLINE uint64_t tl_take_number(tl_reader *reader, unsigned order) {
  unsigned length = tl_lowest_bit(tl_peek(reader) | TL_BIT(56)), rest = length + order - (length > 0);
  if (length + 1 + rest > 56) return tl_take_long_number(reader, order);
  return tl_take(reader, length + 1 + rest) >> (length + 1) | (uint64_t)(length > 0) << rest;
}

/* A number that fails the reader, and reads as 0, if it is above `most`. */
TL_SHARED_INLINE uint64_t tl_take_bounded(tl_reader *reader, unsigned order, uint64_t most) {
  uint64_t value = tl_take_number(reader, order);
  reader->failed |= value > most;
  return reader->failed ? 0 : value;
}

/* Whether only the last byte's zero padding is left. */
static inline bool tl_at_end(const tl_reader *reader) {
  return reader->bits + 8 > reader->size * 8 && !tl_peek(reader);
}
