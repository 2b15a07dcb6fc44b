/* The numbers, names, schemas and blocks of a recording, as docs/recording.md gives them. Files outlive releases, so
 * nothing here is shared with the wire. */
#pragma once

#include "base/little_endian.h"
#include "schema/value.h"

enum {
  TL_RECORDING_VERSION = 1,
  TL_LEAD_BYTES = 16,
  TL_BLOCK_HEAD_BYTES = 13,
  TL_BLOCK_BYTES_MAX = 1 << 30,
  TL_VARINT_BYTES_MAX = 10
};
enum { TL_BLOCK_HEAD = 'H', TL_BLOCK_POLICY = 'P', TL_BLOCK_TICK = 'T', TL_BLOCK_FULL = 'F', TL_BLOCK_END = 'E' };

#define TL_RECORDING_MAGIC "\x89TLREC\r\n"

/* Once either of these has failed, further calls do nothing, and reads give zeroes. */
typedef struct tl_out {
  tl_memory memory;
  tl_bytes bytes;
  bool failed;
} tl_out;

typedef struct tl_in {
  const uint8_t *at, *end;
  bool failed;
} tl_in;

static inline void tl_out_number(tl_out *out, uint64_t number) {
  tl_bytes *bytes = &out->bytes;
  out->failed = out->failed || !tl_reserve(&out->memory, bytes, (size_t)bytes->count + TL_VARINT_BYTES_MAX);
  if (out->failed) return;
  uint8_t *at = bytes->items + bytes->count;
  for (; number > 127; number >>= 7) *at++ = (uint8_t)(number | 128);
  *at++ = (uint8_t)number;
  bytes->count = (uint32_t)(at - bytes->items);
}

/* A difference that wraps at 64 bits, so that any two values have one. */
static inline void tl_out_change(tl_out *out, uint64_t value, uint64_t before) {
  uint64_t change = value - before;
  tl_out_number(out, change << 1 ^ (0 - (change >> 63)));
}

void tl_out_raw(tl_out *out, const void *bytes, size_t size);
void tl_out_bytes(tl_out *out, const void *bytes, size_t size);
void tl_out_name(tl_out *out, const char *name);
void tl_out_real(tl_out *out, double real);

uint64_t tl_in_number(tl_in *in, uint64_t most);
uint64_t tl_in_change(tl_in *in, uint64_t before);
tl_in tl_in_bytes(tl_in *in);
const char *tl_in_name(tl_in *in, size_t longest);
double tl_in_real(tl_in *in);

/* Of bytes that belong to the block at that offset in the file. The file holds the low 32 bits. */
uint64_t tl_block_checksum(uint64_t offset, const uint8_t *bytes, size_t size);

/* schemas.c. With no kinds, a schema is NULL. */
void tl_out_schema(tl_out *out, const tl_schema *schema);
tl_schema *tl_in_schema(tl_in *in, uint32_t blob_max);

/* fields.c. Numbers are written as changes from `before`, which may be NULL, and read as changes from `lanes`. */
static inline uint64_t tl_all_fields(const tl_kind *kind) {
  return kind->fields.count ? UINT64_MAX >> (64 - kind->fields.count) : 0;
}
uint64_t tl_fields_differing(const tl_kind *kind, const tl_lane *a, const tl_lane *b);
void tl_fields_assign(const tl_kind *kind, uint64_t fields, tl_lane *to, const tl_lane *from);
void tl_fields_release(const tl_kind *kind, tl_lane *lanes);
void tl_out_fields(tl_out *out, const tl_kind *kind, uint64_t fields, const tl_lane *lanes, const tl_lane *before);

/* A smooth number has `parts` to its step. */
void tl_in_fields(tl_in *in, tl_memory *memory, const tl_kind *kind, uint64_t fields, int64_t parts, tl_lane *lanes);
