/* Four numbers at a time, as SSE2 and NEON both do them. */
#pragma once

#include <string.h>

#include "base/numbers.h"

typedef float tl_floats __attribute__((vector_size(16)));
typedef int32_t tl_masks __attribute__((vector_size(16)));
typedef uint32_t tl_unsigneds __attribute__((vector_size(16)));

#if defined(__clang__) || __GNUC__ >= 12
#define TL_SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define TL_SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (tl_masks){__VA_ARGS__})
#endif

TL_INLINE tl_floats tl_load_floats(const void *from) {
  tl_floats loaded;
  memcpy(&loaded, from, sizeof loaded);
  return loaded;
}

TL_INLINE uint32_t tl_any_of(tl_masks masks) { return (uint32_t)(masks[0] | masks[1] | masks[2] | masks[3]); }

typedef int8_t tl_sixteen __attribute__((vector_size(16)));

/* A bit for each lane of a comparison. */
TL_INLINE uint64_t tl_bits_of(tl_sixteen masks) {
#ifdef __SSE2__
  typedef char chars __attribute__((vector_size(16)));
  return (uint32_t)__builtin_ia32_pmovmskb128((chars)masks);
#else
  uint64_t halves[2];
  memcpy(halves, &masks, sizeof halves);
  for (int i = 0; i < 2; i++) halves[i] = (halves[i] & 0x0101010101010101U) * 0x0102040810204080U >> 56;
  return halves[0] | halves[1] << 8;
#endif
}
