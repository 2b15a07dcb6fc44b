#include "codec/blob.h"

/* A copy from far away costs up to 8 bytes, so it must be longer than one at the cursor to save anything. */
enum { NEAR_MATCH = 4, FAR_MATCH = 8, TABLE_BITS_MAX = 14 };

bool tl_blob_create(tl_memory *memory, const void *bytes, size_t size, tl_blob **blob) {
  *blob = size ? tl_allocate(memory, sizeof **blob + size) : NULL;
  if (!*blob) return !size;
  (*blob)->references = 1;
  (*blob)->size = (uint32_t)size;
  if (bytes) memcpy((*blob)->bytes, bytes, size);
  return true;
}

void tl_blob_release(tl_blob *blob) {
  if (blob && !TL_ATOMIC_DECREMENT(&blob->references)) tl_release(blob);
}

void tl_blob_assign(tl_blob **holder, tl_blob *blob) {
  tl_blob *old = *holder;
  *holder = tl_blob_retain(blob);
  tl_blob_release(old);
}

bool tl_blob_equal(const tl_blob *a, const tl_blob *b) {
  return a == b || (a && b && a->size == b->size && !memcmp(a->bytes, b->bytes, a->size));
}

static uint32_t match_length(const tl_blob *old, uint32_t from, const tl_blob *blob, uint32_t at) {
  uint32_t length = 0;
  while (from + length < tl_blob_size(old) && at + length < blob->size &&
         old->bytes[from + length] == blob->bytes[at + length])
    length++;
  return length;
}

static size_t hash_at(const uint8_t *bytes, unsigned table_bits) {
  uint64_t word;
  memcpy(&word, bytes, FAR_MATCH);
  return (size_t)(word * 0x9E3779B97F4A7C15U >> (64 - table_bits));
}

static void put_literal(tl_writer *writer, const uint8_t *bytes, uint32_t length) {
  if (!length) return;
  tl_put(writer, 0, 1);
  tl_put_number(writer, length - 1, 2);
  tl_put_bytes(writer, bytes, length);
}

void tl_put_difference(tl_writer *writer, const tl_blob *old, const tl_blob *blob) {
  tl_put_number(writer, tl_blob_size(blob), 4);
  if (!blob) return;
  TL_ASSERT(tl_blob_size(old) <= TL_BLOB_MAX);
  uint16_t first_seen[1 << TABLE_BITS_MAX];
  unsigned table_bits = (unsigned)tl_clamp(tl_bit_length(tl_blob_size(old)), 1, TABLE_BITS_MAX);
  memset(first_seen, 0, sizeof *first_seen << table_bits);
  for (int64_t i = (int64_t)tl_blob_size(old) - FAR_MATCH; old && i >= 0; i--)
    first_seen[hash_at(old->bytes + i, table_bits)] = (uint16_t)i;

  uint32_t cursor = 0, literal = 0, at = 0;
  while (at < blob->size) {
    uint32_t from = cursor, length = match_length(old, from, blob, at);
    if (length < NEAR_MATCH) length = 0;
    if (!length && at + FAR_MATCH <= blob->size) {
      from = first_seen[hash_at(blob->bytes + at, table_bits)];
      length = match_length(old, from, blob, at);
      if (length < FAR_MATCH) length = 0;
    }
    if (!length) {
      at++;
      literal++;
      cursor++;
      continue;
    }
    TL_ASSERT(from + length <= tl_blob_size(old) && literal <= at);
    put_literal(writer, blob->bytes + at - literal, literal);
    tl_put(writer, 1, 1);
    tl_put_number(writer, length - 1, 4);
    tl_put_number(writer, tl_zigzag((int64_t)from - cursor), 2);
    literal = 0;
    cursor = from + length;
    at += length;
  }
  put_literal(writer, blob->bytes + at - literal, literal);
}

tl_blob *tl_take_difference(tl_reader *reader, tl_memory *memory, const tl_blob *old, uint32_t most) {
  tl_blob *blob;
  reader->failed |= !tl_blob_create(memory, NULL, (size_t)tl_take_bounded(reader, 4, most), &blob);
  int64_t cursor = 0;
  for (uint32_t at = 0; blob && at < blob->size && !reader->failed;) {
    bool is_copy = tl_take(reader, 1);
    uint32_t length = (uint32_t)tl_take_bounded(reader, is_copy ? 4 : 2, blob->size - at - 1) + 1;
    TL_ASSERT(length <= blob->size - at);
    if (is_copy) {
      cursor += tl_unzigzag(tl_take_bounded(reader, 2, UINT32_MAX));
      reader->failed |= cursor < 0 || cursor + length > tl_blob_size(old);
      if (old && !reader->failed) memcpy(blob->bytes + at, old->bytes + cursor, length);
    } else {
      tl_take_bytes(reader, blob->bytes + at, length);
    }
    cursor += length;
    at += length;
  }
  if (!reader->failed) return blob;
  tl_blob_release(blob);
  return NULL;
}
