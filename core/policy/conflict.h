/* Conflict resolution: decides which of two writes to one field wins. Hosts and peers both use it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "tidelock/types.h"

typedef enum tl_strategy {
  TL_BY_TIMESTAMP,
  TL_BY_PRIORITY,
  TL_BY_LAST_WRITE,
  TL_BY_FUNCTION,
  TL_STRATEGIES
} tl_strategy;
typedef enum tl_outcome { TL_KEPT, TL_REPLACED, TL_MERGED, TL_OUTCOMES } tl_outcome;

extern const char *const tl_strategy_names[TL_STRATEGIES], *const tl_outcome_names[TL_OUTCOMES];

/* What a strategy knows of a write. */
typedef struct tl_claim {
  int64_t time;  /* in nanoseconds */
  uint64_t rank; /* of its writer: the greater wins a tie */
  double priority;
} tl_claim;

/* One side of a conflict, which a policy's function sees as { value, time, writer, priority }. */
typedef struct tl_contender {
  tl_value value;
  double time, priority;
  const char *writer;
} tl_contender;

/* Writes by two parties less than the window apart conflict. Otherwise the newer write simply wins. */
static inline bool tl_claims_conflict(const tl_claim *held, const tl_claim *incoming, int64_t window) {
  uint64_t apart = incoming->time > held->time ? (uint64_t)incoming->time - (uint64_t)held->time
                                               : (uint64_t)held->time - (uint64_t)incoming->time;
  return held->rank != incoming->rank && apart < (uint64_t)window;
}

/* Applies a built-in strategy. `incoming` is the write that arrived later, or that a peer merges later. */
bool tl_incoming_wins(tl_strategy strategy, const tl_claim *held, const tl_claim *incoming, int64_t window);
