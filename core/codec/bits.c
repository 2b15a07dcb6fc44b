#include "codec/bits.h"

void tl_put_wide(tl_writer *writer, uint64_t value, unsigned width) {
  TL_ASSERT(width <= 64);
  tl_put(writer, value, width < 32 ? width : 32);
  if (width > 32) tl_put(writer, value >> 32, width - 32);
}

void tl_put_long_number(tl_writer *writer, uint64_t value, unsigned order) {
  unsigned length = tl_bit_length(value >> order);
  tl_put_wide(writer, 0, length);
  tl_put(writer, 1, 1);
  tl_put_wide(writer, value, length + order - (length > 0));
}

void tl_put_bytes(tl_writer *writer, const void *bytes, size_t size) {
  for (size_t i = 0; i < size; i++) tl_put(writer, ((const uint8_t *)bytes)[i], 8);
}

uint64_t tl_take_wide(tl_reader *reader, unsigned width) {
  TL_ASSERT(width <= 64);
  uint64_t low = tl_take(reader, width < 32 ? width : 32);
  return width > 32 ? low | tl_take(reader, width - 32) << 32 : low;
}

uint64_t tl_take_long_number(tl_reader *reader, unsigned order) {
  unsigned length = 0;
  while (!tl_take(reader, 1)) {
    reader->failed |= ++length + order > 64;
    if (reader->failed) return 0;
  }
  unsigned rest = length + order - (length > 0);
  return tl_take_wide(reader, rest) | (uint64_t)(length > 0) << rest;
}

void tl_take_bytes(tl_reader *reader, void *bytes, size_t size) {
  for (size_t i = 0; i < size; i++) ((uint8_t *)bytes)[i] = (uint8_t)tl_take(reader, 8);
}
