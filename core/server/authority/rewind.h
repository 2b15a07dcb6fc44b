/* Lag compensation: searches the world as one client was drawing it, or as it is now. */
#pragma once

#include "server/server.h"
#include "tidelock/rewind.h"
#include "world/bodies.h"
#include "world/history.h"

typedef struct tl_search {
  const tl_session *session; /* or NULL */
  const tl_kind *kind;       /* or NULL */
  const tl_bodies *bodies;
  uint32_t layer;
  tl_sweep sweep;
} tl_search;

typedef struct tl_finding {
  tl_hit hit;
  tl_contact contact;
  bool has_contact;
} tl_finding;

/* What a search found, nearest first. The hits are also in an array of their own, as the public calls give them. */
typedef struct tl_findings {
  TL_ARRAY(tl_finding) all;
  TL_ARRAY(tl_hit) hits;
} tl_findings;

/* How many ticks the history must hold under these rules. */
int64_t tl_rewind_span(const tl_rules *rules);

/* The nearest tick to that one which the rules allow and the history holds. */
double tl_rewind_cap(const tl_server *server, const tl_history *history, double tick);

/* The tick that a client is taken to have been drawing. False if it gets the present: it has sent no input, or there
 * is no history. Here and below, `history` may be NULL. */
bool tl_rewind_tick(const tl_server *server, const tl_history *history, const tl_session *session, double *tick);

/* Where a client was drawing a live entity, whether or not it was shown it. False if that did not exist then. */
bool tl_rewind_pose(const tl_server *server, const tl_history *history, const tl_session *session, uint32_t entity,
                    tl_transform *placed);

/* False when out of memory. */
bool tl_rewind_search(const tl_server *server, const tl_history *history, const tl_search *search, tl_findings *found);
