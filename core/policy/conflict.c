#include "policy/conflict.h"

const char *const tl_strategy_names[] = {"timestamp", "priority", "last_write", "function"};
const char *const tl_outcome_names[] = {"kept", "replaced", "merged"};

bool tl_incoming_wins(tl_strategy strategy, const tl_claim *held, const tl_claim *incoming, int64_t window) {
  bool conflicts = tl_claims_conflict(held, incoming, window);
  if (conflicts && strategy == TL_BY_LAST_WRITE) return true;
  if (conflicts && strategy == TL_BY_PRIORITY && incoming->priority != held->priority)
    return incoming->priority > held->priority;
  return incoming->time != held->time ? incoming->time > held->time : incoming->rank >= held->rank;
}
