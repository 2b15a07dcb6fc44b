/* A run of unreliable messages, each after its size in a little-endian u16. */
#pragma once

#include "base/memory.h"
#include "codec/bits.h"

enum { TL_UNRELIABLE_SIZE_BYTES = 2 };

static inline bool tl_unreliable_append(tl_memory *memory, tl_bytes *run, const uint8_t *message, size_t size) {
  return tl_reserve(memory, run, run->count + TL_UNRELIABLE_SIZE_BYTES + size) &&
         tl_append(memory, run, &(uint16_t){(uint16_t)size}, TL_UNRELIABLE_SIZE_BYTES) &&
         tl_append(memory, run, message, size);
}

/* The first message, if it is whole. */
static inline bool tl_unreliable_peek(const uint8_t *run, size_t size, tl_reader *message) {
  if (size < TL_UNRELIABLE_SIZE_BYTES) return false;
  *message =
      (tl_reader){.bytes = run + TL_UNRELIABLE_SIZE_BYTES, .size = (size_t)tl_load_le(run, TL_UNRELIABLE_SIZE_BYTES)};
  return message->size <= size - TL_UNRELIABLE_SIZE_BYTES;
}

/* How many of the first `most` bytes are whole messages. */
static inline size_t tl_unreliable_prefix(const uint8_t *run, size_t size, size_t most) {
  size_t end = size < most ? size : most, at = 0;
  for (tl_reader message; end && tl_unreliable_peek(run + at, end - at, &message);)
    at += TL_UNRELIABLE_SIZE_BYTES + message.size;
  return at;
}
