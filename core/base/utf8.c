#include "base/utf8.h"

#include <stdbool.h>

size_t tl_utf8_size(const uint8_t *at, size_t left) {
  static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
  if (*at < 0xC0 || *at > 0xF4) return *at < 0x80;
  size_t size = 2U + (*at >= 0xE0) + (*at >= 0xF0);
  uint32_t point = *at & (0x7FU >> size);
  for (size_t index = 1; index < size; index++) {
    if (index == left || (at[index] & 0xC0) != 0x80) return 0;
    point = point << 6 | (at[index] & 0x3FU);
  }
  bool is_surrogate = point >= 0xD800 && point <= 0xDFFF;
  return point < least[size] || point > 0x10FFFF || is_surrogate ? 0 : size;
}

size_t tl_utf8_span(const uint8_t *bytes, size_t size) {
  size_t at = 0;
  for (size_t step; at < size && (step = tl_utf8_size(bytes + at, size - at));) at += step;
  return at;
}
