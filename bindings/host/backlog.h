/* Keeps a network stall from counting against a client's rate limit. After a stall, the messages that were held up
 * arrive in one burst, which would otherwise look like a flood. */
#pragma once

#include <math.h>
#include <stdbool.h>

#include "link/quota.h"

/* Messages over the rate are ignored, as if lost. A client that is this many seconds' worth ahead is dropped. */
#define TL_FLOOD_SECONDS 5.0

#define TL_BACKLOG_SILENCE_MAX 12.0 /* the longest stall that is excused, in seconds */
#define TL_BACKLOG_SECONDS 3.0      /* the burst must arrive within this long after the stall */

typedef struct tl_backlog {
  double rate, at;      /* messages in about the last second, and when the last one came */
  double owed, owed_at; /* messages that a silence held up, and when the silence ended */
} tl_backlog;

/* Counts one message, and says whether to leave it out of a quota of that rate. A silence excuses what the client would
 * have sent at its earlier pace, less the burst that the quota allows anyway, so the mean stays within the rate. */
static inline bool tl_backlog_excuses(tl_backlog *backlog, double rate, double now) {
  double silence = fmin(fmax(now - backlog->at, 0), TL_BACKLOG_SILENCE_MAX);
  if (now > backlog->owed_at + TL_BACKLOG_SECONDS) backlog->owed = 0;
  double owed = fmin(1.5 * backlog->rate, rate) * silence - rate * fmin(silence, 1);
  if (owed > 0) backlog->owed_at = now;
  backlog->owed = fmin(backlog->owed + fmax(owed, 0), rate * TL_BACKLOG_SILENCE_MAX);
  backlog->rate = backlog->rate / (1 + silence) + 1;
  backlog->at = now;
  if (backlog->owed < 1) return false;
  backlog->owed--;
  return true;
}

/* Counts one message, and returns how many seconds' worth of the rate the client is ahead: 0 if a stall excuses it. */
static inline double tl_backlog_spend(tl_backlog *backlog, tl_quota *quota, double rate, double now) {
  return tl_backlog_excuses(backlog, rate, now) ? 0 : tl_quota_spend(quota, rate, now);
}
