/* What a client sent during an outage, or while the host stalled, arrives all at once on a stream. That is no flood. */
#pragma once

#include <math.h>
#include <stdbool.h>

#define TL_BACKLOG_SILENCE_MAX 12.0 /* seconds */
#define TL_BACKLOG_SECONDS 3.0      /* in which it must arrive */

typedef struct tl_backlog {
  double rate, at;      /* messages in about the last second, and when the last came */
  double owed, owed_at; /* those that a silence held up, and when it ended */
} tl_backlog;

/* Counts one message, and says whether it is to be left out of a quota of that rate. A silence excuses what the client
 * would have sent at its earlier pace, less what the quota itself has saved, so the mean stays within the rate. */
static inline bool tl_backlog_excuses(tl_backlog *backlog, double rate, double now) {
  double silence = fmin(fmax(now - backlog->at, 0), TL_BACKLOG_SILENCE_MAX);
  if (now > backlog->owed_at + TL_BACKLOG_SECONDS) backlog->owed = 0;
  double owed = fmin(1.5 * backlog->rate, rate) * silence - rate * fmin(silence, 1);
  if (owed > 0) backlog->owed += owed, backlog->owed_at = now;
  backlog->owed = fmin(backlog->owed, rate * TL_BACKLOG_SILENCE_MAX);
  backlog->rate = backlog->rate / (1 + silence) + 1;
  backlog->at = now;
  return backlog->owed >= 1 && (backlog->owed--, true);
}
