/* Holds what one connection sends to a rate, with a second's worth as its burst. */
#pragma once

#include "base/numbers.h"

typedef struct tl_quota {
  double used, at;
} tl_quota;

/* Counts one message, and returns how many seconds' worth the sender is ahead. Past 1 it is over the rate. */
static inline double tl_quota_spend(tl_quota *quota, double rate, double now) {
  quota->used = tl_bound(quota->used - (now - quota->at) * rate, 0, 8 * rate) + 1;
  quota->at = now;
  return quota->used / rate;
}
