/* Helpers for integer arithmetic, bit sets and hashing. */
#pragma once

#include "base/assertion.h"

#define TL_COUNT(array) (sizeof(array) / sizeof *(array))
#define TL_BIT(index) ((uint64_t)1 << (index))
#define TL_PI 3.141592653589793

/* A tick before every real one. Subtracting it from a real tick does not overflow. */
#define TL_NEVER (INT64_MIN / 4)

/* Visits the set bits of a word, lowest first. `break` is not available inside. */
#define TL_EACH_BIT(index, word)                                                                            \
  for (uint64_t index##_left = (word), index = 0; index##_left && (index = tl_lowest_bit(index##_left), 1); \
       index##_left &= index##_left - 1)

static inline int64_t tl_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t tl_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t tl_abs(int64_t a) { return a < 0 ? -a : a; }
static inline int64_t tl_clamp(int64_t value, int64_t low, int64_t high) { return tl_min(tl_max(value, low), high); }
static inline double tl_bound(double value, double low, double high) {
  return value < low ? low : value > high ? high : value;
}

static inline double tl_square(double value) { return value * value; }

static inline double tl_dot(const double *a, const double *b, unsigned width) {
  double sum = 0;
  for (unsigned i = 0; i < width; i++) sum += a[i] * b[i];
  return sum;
}

static inline unsigned tl_bit_length(uint64_t value) { return tl_highest_bit(value | 1) + (value != 0); }

/* The remainder in [0, modulus). */
static inline int64_t tl_modulo(int64_t value, int64_t modulus) {
  if ((uint64_t)value < (uint64_t)modulus) return value;
  int64_t rest = value % modulus;
  return rest < 0 ? rest + modulus : rest;
}

/* The nearest whole quotient, halves upward; the divisor is positive. */
static inline int64_t tl_divide(int64_t value, int64_t divisor) {
  if (divisor == 1) return value;
  int64_t raised = value + divisor / 2;
  return raised / divisor - (raised % divisor < 0);
}

/* Wraps a difference of angles to the short way round the circle. A `circle` of 0 leaves it as it is. */
static inline int64_t tl_turn(int64_t difference, int64_t circle) {
  return circle ? tl_modulo(difference + circle / 2, circle) - circle / 2 : difference;
}

/* Expands a truncated sequence number or tick: the number nearest to `near` that ends in these low bits. */
static inline int64_t tl_expand(uint64_t low_bits, unsigned width, int64_t near) {
  return near + ((int64_t)((low_bits - (uint64_t)near) << (64 - width)) >> (64 - width));
}

static inline bool tl_bit_test(const uint64_t *words, uint64_t index) { return words[index / 64] >> index % 64 & 1; }
static inline void tl_bit_set(uint64_t *words, uint64_t index) { words[index / 64] |= TL_BIT(index % 64); }
static inline void tl_bit_clear(uint64_t *words, uint64_t index) { words[index / 64] &= ~TL_BIT(index % 64); }

/* The finalizer of SplitMix64. */
static inline uint64_t tl_mix(uint64_t value) {
  value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9U;
  value = (value ^ value >> 27) * 0x94D049BB133111EBU;
  return value ^ value >> 31;
}

static inline uint64_t tl_hash_bytes(const void *bytes, size_t size) {
  uint64_t hash = size;
  for (size_t at = 0; at < size; at += 8) {
    uint64_t word = 0;
    memcpy(&word, (const uint8_t *)bytes + at, size - at < 8 ? size - at : 8);
    hash = tl_mix(tl_mix(hash) ^ word);
  }
  return hash;
}
