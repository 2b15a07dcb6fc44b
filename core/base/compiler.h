/* Everything that depends on the compiler: attributes, builtins, atomics, alignment and vector types. No other source
 * names one of these directly, so a port to another compiler changes only this file. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "words are copied to the wire as they are");

/* The browser client is built for size. */
#ifdef __OPTIMIZE_SIZE__
#define TL_INLINE static inline
#else
#define TL_INLINE static inline __attribute__((always_inline))
#endif

/* For a header's function that many files use: the browser client then has one copy, and not one for each call. */
#ifdef __wasm__
#define TL_SHARED_INLINE __attribute__((weak, noinline))
#else
#define TL_SHARED_INLINE TL_INLINE
#endif

#ifdef __SANITIZE_ADDRESS__
#define TL_HAS_ADDRESS_SANITIZER
#endif

/* Compiles a hot function a second time, for processors with AVX2 and BMI2; the loader picks one. Both give the same
 * results, as nothing is fused. A sanitizer is not yet running when the loader asks. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && __GNUC__ >= 12 && \
    !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define TL_CLONED __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define TL_CLONED
#endif

/* For a layout that a client only reads or only writes. Inlining it leaves the other way out of the browser client. */
#ifdef __wasm__
#define TL_ONE_WAY __attribute__((always_inline))
#else
#define TL_ONE_WAY
#endif

#define TL_NOINLINE __attribute__((noinline))
#define TL_NONNULL __attribute__((nonnull))
#define TL_NORETURN __attribute__((noreturn))
#define TL_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define TL_WASM_EXPORT(name) __attribute__((export_name(#name)))
#define TL_WASM_IMPORT(name) __attribute__((import_module("tidelock"), import_name(#name)))

#define TL_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define TL_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define TL_UNREACHABLE() __builtin_unreachable()
#define TL_FRAME_ADDRESS() __builtin_frame_address(0)

enum { TL_CACHE_LINE = 64 };
#define TL_ALIGNED(bytes_or_type) _Alignas(bytes_or_type)
#define TL_ALIGNMENT_OF(type) _Alignof(type)

/* Loads memory into the cache before its use. A processor ignores these beyond a few dozen at once, so they must be
 * spread among the work. Without the empty statement, GCC takes a function that only prefetches for one that does
 * nothing, and drops its calls. */
#define TL_PREFETCH(address) (__builtin_prefetch(address), __extension__({ __asm__ volatile(""); }))
static inline __attribute__((always_inline)) void tl_prefetch(const void *start, size_t size) {
  for (size_t at = 0; at < size; at += TL_CACHE_LINE) TL_PREFETCH((const void *)((uintptr_t)start + at));
}

/* For reference counts that threads share. A decrement gives the new value, and orders the accesses before it. */
#define TL_ATOMIC_INCREMENT(counter) ((void)__atomic_fetch_add(counter, 1, __ATOMIC_RELAXED))
#define TL_ATOMIC_DECREMENT(counter) __atomic_sub_fetch(counter, 1, __ATOMIC_ACQ_REL)

/* For a word of flags that threads share, and that is read only after they have all finished. */
#define TL_ATOMIC_OR(word, bits) ((void)__atomic_fetch_or(word, bits, __ATOMIC_RELAXED))
#define TL_ATOMIC_SET(flag) __atomic_store_n(flag, true, __ATOMIC_RELAXED)
#define TL_ATOMIC_AND(word, bits) ((void)__atomic_fetch_and(word, bits, __ATOMIC_RELAXED))

/* For a word whose bits hand things from any thread to one. A claim takes them all, with what was written before. */
#define TL_ATOMIC_PUBLISH(word, bits) ((void)__atomic_fetch_or(word, bits, __ATOMIC_RELEASE))
#define TL_ATOMIC_CLAIM(word) __atomic_exchange_n(word, 0, __ATOMIC_ACQUIRE)

/* A spin lock, for work that is too short to sleep for. */
TL_INLINE void tl_lock(bool *lock) {
  while (__atomic_test_and_set(lock, __ATOMIC_ACQUIRE)) continue;
}
TL_INLINE void tl_unlock(bool *lock) { __atomic_clear(lock, __ATOMIC_RELEASE); }

/* These store the result, and are true if it did not fit. */
#define TL_ADD_OVERFLOWS(a, b, result) __builtin_add_overflow(a, b, result)
#define TL_MULTIPLY_OVERFLOWS(a, b, result) __builtin_mul_overflow(a, b, result)

/* The index of a set bit, in a word that is not 0. */
TL_INLINE unsigned tl_lowest_bit(uint64_t word) { return (unsigned)__builtin_ctzll(word); }
TL_INLINE unsigned tl_highest_bit(uint64_t word) { return 63 ^ (unsigned)__builtin_clzll(word); }
TL_INLINE unsigned tl_count_bits(uint64_t word) { return (unsigned)__builtin_popcountll(word); }

/* Vectors of 16 bytes, which SSE2 and NEON both have. A comparison gives integers that are 0 or -1. */
typedef float tl_f32x4 __attribute__((vector_size(16)));
typedef int32_t tl_i32x4 __attribute__((vector_size(16)));
typedef uint32_t tl_u32x4 __attribute__((vector_size(16)));
typedef int64_t tl_i64x2 __attribute__((vector_size(16)));
typedef int8_t tl_i8x16 __attribute__((vector_size(16)));
typedef double tl_f64x2 __attribute__((vector_size(16), aligned(8), may_alias)); /* can point into any doubles */

/* Vectors of 32 bytes: one register with AVX2, and two with SSE2 or NEON. Only inlined functions may pass them, so the
 * warning that their calling convention depends on the processor does not apply. */
#pragma GCC diagnostic ignored "-Wpsabi"
typedef int64_t tl_i64x4 __attribute__((vector_size(32), aligned(8), may_alias));
typedef uint64_t tl_u64x4 __attribute__((vector_size(32), aligned(8), may_alias));
typedef double tl_f64x4 __attribute__((vector_size(32), aligned(8), may_alias));
typedef float tl_f32x8 __attribute__((vector_size(32), aligned(4), may_alias));

/* Converts each element, as a cast would. */
#define TL_CONVERT(vector, type) __builtin_convertvector(vector, type)

#if defined(__clang__) || __GNUC__ >= 12
#define TL_SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define TL_SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (tl_i32x4){__VA_ARGS__})
#endif

TL_INLINE tl_f32x4 tl_load_floats(const void *from) {
  tl_f32x4 loaded;
  memcpy(&loaded, from, sizeof loaded);
  return loaded;
}

/* The low and the high 32 bits of each element. */
TL_INLINE tl_i32x4 tl_halves_of(tl_i64x4 numbers, bool is_high) {
  tl_i32x4 first = (tl_i32x4)(tl_i64x2){numbers[0], numbers[1]}, second = (tl_i32x4)(tl_i64x2){numbers[2], numbers[3]};
  return is_high ? TL_SHUFFLE(first, second, 1, 3, 5, 7) : TL_SHUFFLE(first, second, 0, 2, 4, 6);
}

TL_INLINE uint32_t tl_any_of(tl_i32x4 masks) { return (uint32_t)(masks[0] | masks[1] | masks[2] | masks[3]); }

/* These give a bit for each element of a comparison. */
TL_INLINE unsigned tl_four_bits_of(tl_i32x4 masks) {
#ifdef __SSE2__
  return (unsigned)__builtin_ia32_movmskps((tl_f32x4)masks);
#else
  return tl_any_of(masks & (tl_i32x4){1, 2, 4, 8});
#endif
}

TL_INLINE uint64_t tl_bits_of(tl_i8x16 masks) {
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
