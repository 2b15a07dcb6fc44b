/* A host's clock, which ticks it in real time. */
#pragma once

#include "host/plugin.h"

/* Measures how fast the host is really ticked, over spans of real time. */
typedef struct tl_tick_meter {
  double began;       /* when this span began */
  uint32_t ticks;     /* in this span */
  double owed;        /* ticks that were missed, which the game may still make up */
  int streak;         /* spans in a row that were too fast, or if negative too slow */
  double quiet_until; /* no warning is logged before this time */
} tl_tick_meter;

typedef struct tl_ticker {
  uv_timer_t *timer;      /* NULL once a simulation keeps the time */
  uv_prepare_t *rearming; /* arms the timer again on the loop's next turn */
  double next_tick_at, ticked_at;
  const bool *is_held; /* see tl_host_hold_ticks; may be NULL */
  tl_tick_meter meter;
} tl_ticker;

/* These also start and stop the watch on the policy's files, which only a host on real time has. */
tl_status tl_ticker_start(tl_host *host, tl_error *error);
void tl_ticker_stop(tl_host *host);

/* Blocks, and goes on ticking, until tl_host_drain returns true. */
void tl_ticker_drain(tl_host *host);
