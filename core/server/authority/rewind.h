/* Lag compensation: searches the world as one client was drawing it, or as it is now. */
#pragma once

#include "server/server.h"
#include "world/history.h"

typedef struct tl_search {
  const tl_session *session; /* or NULL */
  const tl_kind *kind;       /* or NULL */
  uint32_t layer;
  bool is_ray;
  double from[3], heading[3]; /* the heading's length is 1 */
  double range, radius;
} tl_search;

/* How many ticks the history must hold under these rules. */
int64_t tl_rewind_span(const tl_rules *rules);

/* The nearest tick to that one which the rules allow and the history holds. */
double tl_rewind_cap(const tl_server *server, const tl_history *history, double tick);

/* The tick that a client is taken to have been drawing. False if it gets the present: it has sent no input, or there
 * is no history. */
bool tl_rewind_tick(const tl_server *server, const tl_history *history, const tl_session *session, double *tick);

/* Fills the history's hits, nearest first. False when out of memory. */
bool tl_rewind_search(const tl_server *server, tl_history *history, const tl_search *search);
