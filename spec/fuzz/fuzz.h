/* What the fuzz targets share. An input is a run of pieces: each is a byte that says what to do, a body, and a mark.
 * With marks in place of sizes, a mutation can lengthen one piece and leave the rest whole. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "tidelock/types.h"

#define CHECK(claim) ((claim) ? (void)0 : (fprintf(stderr, "%s:%d: untrue: %s\n", __FILE__, __LINE__, #claim), abort()))
#define MUST(call) ((call) == TL_OK ? (void)0 : (fprintf(stderr, "%s: %s\n", #call, failure.message), abort()))

extern tl_error failure;
extern tl_memory heap;

typedef struct fuzz_target {
  const char *name;
  void (*run)(const uint8_t *bytes, size_t size);
  void (*sow)(void); /* makes the seeds */
} fuzz_target;

/* targets.c */
extern const fuzz_target *const fuzz_targets[]; /* ended by NULL */
const fuzz_target *target_named(const char *name);

/* Both start libsodium's random numbers anew, so that keys and challenges are those of the seeds. */
void run_target(const fuzz_target *target, const uint8_t *bytes, size_t size);
void restart_randomness(void);

/* pieces.c. A body has a block of its own, so that reading past it is caught. */
typedef struct pieces {
  const uint8_t *at, *end;
  unsigned verb;
  uint8_t *body;
  size_t size;
} pieces;

bool next_piece(pieces *input);
#define EACH_PIECE(piece, bytes, size) \
  for (pieces piece = {.at = (bytes), .end = (bytes) + (size)}; next_piece(&piece);)

/* The little-endian number at that place in the body, with zeroes past its end. */
uint64_t piece_word(const pieces *piece, size_t at, size_t size);

/* seeds.c. Pieces, or bare bytes, add up to a seed. */
extern void (*take_seed)(const uint8_t *bytes, size_t size);
void sow_bytes(const void *bytes, size_t size);
void sow_piece(unsigned verb, const void *body, size_t size);
void sow_text(unsigned verb, const char *text);
void end_seed(void);
void write_seeds(const fuzz_target *target, const char *folder);
tl_bytes read_file(const char *path);

/* A path that reads as these bytes, until the next call. */
const char *as_file(const uint8_t *bytes, size_t size);

/* touch.c. These read all that they are given, as a game would, so that the sanitizers see it. NULL is allowed. */
void touch_bytes(const void *bytes, size_t size);
void touch_text(const char *text);
void touch_state(const tl_state *state);
