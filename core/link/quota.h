/* A leaky bucket that limits how many messages a second are accepted from one connection. It allows a burst of one
 * second's worth. */
#pragma once

#include "base/numbers.h"

typedef struct tl_quota {
  double used, at; /* the level in messages, and when it was last updated */
} tl_quota;

/* Counts one message, and returns the bucket's level in seconds' worth of the rate. Above 1, the sender is over the
 * rate. */
static inline double tl_quota_spend(tl_quota *quota, double rate, double now) {
  quota->used = tl_bound(quota->used - (now - quota->at) * rate, 0, 8 * rate) + 1;
  quota->at = now;
  return quota->used / rate;
}
