/* Decides between two writes of the same thing. Hosts and peers share it. */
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

typedef struct tl_claim {
  int64_t time;  /* in nanoseconds */
  uint64_t rank; /* of its writer: the greater wins a tie */
  double priority;
} tl_claim;

/* One side of a conflict, which the function sees as { value, time, writer, priority }. */
typedef struct tl_contender {
  tl_value value;
  double time, priority;
  const char *writer;
} tl_contender;

/* Writes by two parties less than the window apart conflict; any other is simply the newer or the older. */
static inline bool tl_claims_conflict(const tl_claim *held, const tl_claim *incoming, int64_t window) {
  uint64_t apart = incoming->time > held->time ? (uint64_t)incoming->time - (uint64_t)held->time
                                               : (uint64_t)held->time - (uint64_t)incoming->time;
  return held->rank != incoming->rank && apart < (uint64_t)window;
}

/* For a built-in strategy. `incoming` is the one that came, or is folded, later. */
bool tl_incoming_wins(tl_strategy strategy, const tl_claim *held, const tl_claim *incoming, int64_t window);
