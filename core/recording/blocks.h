/* Reads a recording's blocks, and finds the next one after damage. */
#pragma once

#include "recording/coding.h"

/* Copies bytes that lie within the recording's size. */
typedef bool tl_recording_reader_fetch(void *context, uint64_t offset, size_t size, uint8_t *into);

typedef struct tl_blocks {
  tl_memory memory;
  tl_recording_reader_fetch *fetch;
  void *context;
  uint64_t size;
  tl_bytes contents; /* of the last block read */

  /* What is left of the work that damage may cause, which is in proportion to the file's size. */
  uint64_t spare_bytes, spare_guesses;
} tl_blocks;

/* Where a block is, and where it was written. The two differ once bytes before it are missing, or were put in. */
typedef struct tl_block_place {
  uint64_t offset, written;
} tl_block_place;

typedef struct tl_block {
  uint8_t type;
  tl_block_place place, next;
  tl_in contents;
} tl_block;

typedef enum tl_block_state { TL_BLOCK_GOOD, TL_BLOCK_CUT, TL_BLOCK_DAMAGED } tl_block_state;

/* The stretch from a block that is not good to the next good head. */
typedef struct tl_damage {
  uint8_t type;           /* of its first block, or 0 if that cannot be told */
  uint64_t unknown_bytes; /* as written, and without that block if its type is known */
  tl_block_place next;
} tl_damage;

void tl_blocks_init(tl_blocks *blocks, tl_recording_reader_fetch *fetch, void *context, uint64_t size);
tl_block_state tl_block_read(tl_blocks *blocks, tl_block_place place, tl_block *block);

/* False if no block follows. */
bool tl_blocks_pass_damage(tl_blocks *blocks, tl_block_place from, tl_damage *damage);

/* A number that the file's author cannot choose. */
uint64_t tl_blocks_digest(const tl_blocks *blocks);
