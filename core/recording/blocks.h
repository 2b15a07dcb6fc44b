/* Reads a recording's blocks, and finds the next one after damage. */
#pragma once

#include "recording/encoding.h"

/* Copies bytes that lie within the recording's size. */
typedef bool tl_recording_fetch(void *context, uint64_t offset, size_t size, uint8_t *into);

typedef struct tl_blocks {
  tl_memory memory;
  tl_recording_fetch *fetch;
  void *context;
  uint64_t size;
  tl_bytes contents; /* of the last block read */

  /* What is left of the budgets for searching past damage, which are in proportion to the file's size. */
  uint64_t byte_budget, guess_budget;
} tl_blocks;

/* A block's offset now, and its offset when it was written. They differ if bytes before it were removed or inserted. */
typedef struct tl_block_place {
  uint64_t offset, written;
} tl_block_place;

typedef struct tl_block {
  uint8_t type;
  tl_block_place place, next;
  tl_byte_reader contents;
} tl_block;

typedef enum tl_block_state { TL_BLOCK_GOOD, TL_BLOCK_CUT, TL_BLOCK_DAMAGED } tl_block_state;

/* The bytes from a bad block to the next good block header. */
typedef struct tl_damage {
  uint8_t type;           /* of its first block, or 0 if that cannot be told */
  uint64_t unknown_bytes; /* its size as written, less the first block if the type of that is known */
  tl_block_place next;
} tl_damage;

void tl_blocks_init(tl_blocks *blocks, tl_recording_fetch *fetch, void *context, uint64_t size);
tl_block_state tl_block_read(tl_blocks *blocks, tl_block_place place, tl_block *block);

/* Finds the next good block after a bad one. False if there is none. */
bool tl_blocks_skip_damage(tl_blocks *blocks, tl_block_place from, tl_damage *damage);

/* A hash of the whole file, as a salt that the file's author cannot choose. */
uint64_t tl_blocks_digest(const tl_blocks *blocks);
