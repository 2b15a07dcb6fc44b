/* A keyframe as its difference from the last two that the client acknowledged. docs/protocol.md has the layout. */
#pragma once

#include "protocol/keyframe.h"

enum { TL_KEYFRAME_BYTES_MAX = 10240 };

typedef struct tl_keyframe_context {
  const tl_kind *kind;
  const tl_keyframe *base;  /* never NULL: an entering entity has the blank keyframe */
  const tl_keyframe *older; /* the acknowledged keyframe before `base`, or NULL */
  int64_t tick;             /* of the keyframe as this client will date it; for writing */
  unsigned glide_shift;
  int64_t jumps_after; /* a teleport on this tick or before is left out */
  tl_memory *memory;   /* for reading */
  bool follows_entry;  /* the base is an entry that is not yet acknowledged */
  int64_t base_tick;   /* and this is the tick that its record gave */
} tl_keyframe_context;

/* A zeroed keyframe that is large enough for any kind, to be the base of absolute keyframes. */
tl_keyframe *tl_blank_keyframe(tl_memory *memory);

/* Returns whether the keyframe is plain, which is when it changes only the lanes that were already moving. The reader
 * must be told that. A keyframe whose base is blank is never plain. */
bool tl_keyframe_write(tl_writer *writer, const tl_keyframe_context *context, const tl_keyframe *keyframe);

/* Adds the bits that tl_keyframe_write would spend on each field, and in the last place those that belong to none. */
void tl_keyframe_measure(const tl_keyframe_context *context, const tl_keyframe *keyframe,
                         uint32_t bits[TL_FIELDS_MAX + 1]);

/* `keyframe` comes zeroed but for its tick. Even after a failure its blobs are the caller's to release. */
void tl_keyframe_read(tl_reader *reader, const tl_keyframe_context *context, tl_keyframe *keyframe, bool is_plain);

/* Adds a keyframe to the checksum by which a host and a client compare their acknowledged keyframes. */
uint64_t tl_keyframe_checksum(uint64_t sum, tl_id id, const tl_keyframe *keyframe, const tl_kind *kind);

/* The part of that sum that goes on the wire. */
static inline uint32_t tl_checksum_bits(uint64_t sum) { return (uint32_t)(sum >> 32); }
