/* The timeout for a graceful close, in which one end waits for the other to acknowledge its reliable messages. */
#pragma once

#include "base/numbers.h"

/* The wait ends after this long with no progress, plus three round trips. */
#define TL_DRAIN_IDLE_SECONDS 2.0
/* It ends after this long in any case, plus three round trips. */
#define TL_DRAIN_SECONDS_MAX 10.0
#define TL_DRAIN_RTT_MAX 10.0

/* An embedder's own transport delivers no acknowledgements during a close that blocks, so each message is sent this
 * many times instead. */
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
  return late > drain->progressed_at + TL_DRAIN_IDLE_SECONDS || late > drain->began + TL_DRAIN_SECONDS_MAX;
}
