/* A blob is the immutable, reference-counted bytes of a string, list or map; NULL is the empty blob. A changed blob is
 * sent as its difference from the old one.
 *
 * A difference is number(4) of the new size, then pieces until that size is reached:
 *   0, number(2) of the length less 1, that many bytes
 *   1, number(4) of the length less 1, signed(2) of where to copy from in the old bytes, less the cursor
 * The cursor starts at 0, moves on by each literal's length, and moves to the end of each copy. */
#pragma once

#include "base/memory.h"
#include "codec/bits.h"

enum { TL_BLOB_MAX = 65536 };

typedef struct tl_blob {
  uint32_t references, size;
  uint8_t bytes[];
} tl_blob;

static inline uint32_t tl_blob_size(const tl_blob *blob) { return blob ? blob->size : 0; }

static inline tl_blob *tl_blob_retain(tl_blob *blob) {
  if (blob) TL_ATOMIC_INCREMENT(&blob->references);
  return blob;
}

/* False when out of memory. With no `bytes` the blob is zeroed. */
bool tl_blob_create(tl_memory *memory, const void *bytes, size_t size, tl_blob **blob);
void tl_blob_release(tl_blob *blob);
void tl_blob_assign(tl_blob **holder, tl_blob *blob);
bool tl_blob_equal(const tl_blob *a, const tl_blob *b);

static inline size_t tl_difference_bytes_max(size_t size) { return size + size / 2 + 16; }
void tl_put_difference(tl_writer *writer, const tl_blob *old, const tl_blob *blob);

/* Fails the reader on a size above `most`, and when out of memory. */
tl_blob *tl_take_difference(tl_reader *reader, tl_memory *memory, const tl_blob *old, uint32_t most);
