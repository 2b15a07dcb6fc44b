/* Stores and loads little-endian numbers of up to 8 bytes at any alignment. With a constant width each is one store or
 * one load. */
#pragma once

#include "base/numbers.h"

TL_INLINE void tl_store_le(uint8_t *at, uint64_t value, size_t width) { memcpy(at, &value, width); }

TL_INLINE uint64_t tl_load_le(const uint8_t *at, size_t width) {
  uint64_t value = 0;
  memcpy(&value, at, width);
  return value;
}
