/* Bounds the wait of an end that is closing for the other to acknowledge its reliable messages. */
#pragma once

#include "base/numbers.h"

/* The wait ends after the first with no progress, and after the second in any case. Each gets three round trips more.
 */
#define TL_DRAIN_PATIENCE_SECONDS 2.0
#define TL_DRAIN_SECONDS_MAX 10.0
#define TL_DRAIN_RTT_MAX 10.0

/* A transport of the embedder's brings no answers during a close that blocks, so it gets each message this often. */
enum { TL_DRAIN_COPIES = 5 };

typedef struct tl_drain {
  bool has_begun;
  uint64_t progress;
  double began, progressed_at;
} tl_drain;

/* `progress` is any count that changes when the other end has taken something. The first call starts the wait. */
static inline bool tl_drain_has_expired(tl_drain *drain, uint64_t progress, double rtt, double now) {
  if (!drain->has_begun) *drain = (tl_drain){true, progress, now, now};
  if (progress != drain->progress) drain->progress = progress, drain->progressed_at = now;
  double late = now - 3 * tl_bound(rtt, 0, TL_DRAIN_RTT_MAX);
  return late > drain->progressed_at + TL_DRAIN_PATIENCE_SECONDS || late > drain->began + TL_DRAIN_SECONDS_MAX;
}
