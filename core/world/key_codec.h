/* A keyframe as its difference from the last two that the client acknowledged. docs/protocol.md has the layout. */
#pragma once

#include "world/key.h"

enum { TL_KEY_BYTES_MAX = 10240 };

typedef struct tl_key_context {
  const tl_kind *kind;
  const tl_key *base;  /* never NULL: an entering entity has the blank key */
  const tl_key *older; /* the one before, or NULL */
  int64_t tick;        /* of the keyframe as this client will date it; for writing */
  unsigned glide_shift;
  int64_t jumps_after; /* an earlier teleport is not told */
  tl_memory *memory;   /* for reading */
} tl_key_context;

/* A zeroed key that is large enough for any kind, to be the base of absolute keyframes. */
tl_key *tl_blank_key(tl_memory *memory);

/* What a keyframe changes beyond the fields that were already moving. With nothing, its record is a plain one. */
typedef struct tl_key_changes {
  uint64_t fields;
  bool header;
} tl_key_changes;

tl_key_changes tl_key_compare(const tl_key_context *context, const tl_key *key);
void tl_key_write(tl_writer *writer, const tl_key_context *context, const tl_key *key, tl_key_changes changes);

/* Adds the bits that tl_key_write would spend on each field, and in the last place those that belong to none. */
void tl_key_measure(const tl_key_context *context, const tl_key *key, uint32_t bits[TL_FIELDS_MAX + 1]);

/* `key` comes zeroed but for its tick. Even after a failure its blobs are the caller's to release. */
void tl_key_read(tl_reader *reader, const tl_key_context *context, tl_key *key, bool is_plain);
