/* Encodes and decodes the parts of a recording file: numbers, names, schemas and field values, as docs/recording.md
 * gives them. Files outlive releases, so no layout here is shared with the wire. */
#pragma once

#include "schema/value.h"

enum {
  TL_RECORDING_VERSION = 2,
  TL_RECORDING_PREAMBLE_BYTES = 16,
  TL_BLOCK_HEADER_BYTES = 13,
  TL_BLOCK_BYTES_MAX = 1 << 30,
  TL_VARINT_BYTES_MAX = 10
};
enum { TL_BLOCK_HEAD = 'H', TL_BLOCK_POLICY = 'P', TL_BLOCK_TICK = 'T', TL_BLOCK_FULL = 'F', TL_BLOCK_END = 'E' };

#define TL_RECORDING_MAGIC "\x89TLREC\r\n"

/* Once a writer or reader has failed, further calls do nothing, and reads give zeroes. */
typedef struct tl_byte_writer {
  tl_memory memory;
  tl_bytes bytes;
  bool failed;
} tl_byte_writer;

typedef struct tl_byte_reader {
  const uint8_t *at, *end;
  bool failed;
} tl_byte_reader;

static inline void tl_write_varint(tl_byte_writer *out, uint64_t number) {
  tl_bytes *bytes = &out->bytes;
  out->failed = out->failed || !tl_reserve(&out->memory, bytes, (size_t)bytes->count + TL_VARINT_BYTES_MAX);
  if (out->failed) return;
  uint8_t *at = bytes->items + bytes->count;
  for (; number > 127; number >>= 7) *at++ = (uint8_t)(number | 128);
  *at++ = (uint8_t)number;
  bytes->count = (uint32_t)(at - bytes->items);
}

/* The difference wraps at 64 bits, so that any two values have one. */
static inline void tl_write_delta(tl_byte_writer *out, uint64_t value, uint64_t before) {
  tl_write_varint(out, tl_zigzag((int64_t)(value - before)));
}

void tl_write_raw(tl_byte_writer *out, const void *bytes, size_t size);
void tl_write_sized(tl_byte_writer *out, const void *bytes, size_t size); /* the size, then the bytes */
void tl_write_name(tl_byte_writer *out, const char *name);
void tl_write_double(tl_byte_writer *out, double real);

uint64_t tl_read_varint(tl_byte_reader *in, uint64_t most);
uint64_t tl_read_delta(tl_byte_reader *in, uint64_t before);
tl_byte_reader tl_read_sized(tl_byte_reader *in);
const char *tl_read_name(tl_byte_reader *in, size_t longest);
double tl_read_double(tl_byte_reader *in);

/* A checksum keyed by the block's offset in the file. The file holds the low 32 bits. */
uint64_t tl_block_checksum(uint64_t offset, const uint8_t *bytes, size_t size);

/* A NULL schema is written as one with no kinds. */
void tl_write_recorded_schema(tl_byte_writer *out, const tl_schema *schema);
tl_schema *tl_read_recorded_schema(tl_byte_reader *in, tl_memory *memory, uint32_t blob_max);

void tl_fields_assign(const tl_kind *kind, uint64_t fields, tl_lane *to, const tl_lane *from);

/* Writes numbers as differences from `before`, which may be NULL. */
void tl_write_lanes(tl_byte_writer *out, const tl_kind *kind, uint64_t fields, const tl_lane *lanes,
                    const tl_lane *before);

/* Applies the differences to `lanes`, and checks their range. A smooth number has `parts` units to a step. */
void tl_read_lanes(tl_byte_reader *in, tl_memory *memory, const tl_kind *kind, uint64_t fields, int64_t parts,
                   tl_lane *lanes);
