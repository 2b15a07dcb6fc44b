/* Interest management keeps each client's view to the entities that are relevant to it. On each tick:
 *
 * 1. Once for all clients, entities are put in the grid's levels, and those that may have gained viewers are indexed.
 * 2. For each client, a relevance scan finds the few entities whose relevance may have changed, by distance alone.
 * 3. relevance.h decides on each of those, and views.c opens, moves or ends its slot. */
#pragma once

#include "server/interest/relevance.h"

static inline void tl_prefetch_entity(const tl_world *world, uint32_t index) {
  TL_PREFETCH(&world->entities.items[index]);
  TL_PREFETCH(&world->grid.places.items[index]);
}

/* ---- grid_levels.c ---- */

void tl_server_update_levels(tl_server *server, uint32_t words); /* at the start of a tick */
void tl_server_choose_level(tl_server *server, uint32_t index);  /* for an entity whose relevance is dirty */
bool tl_rules_have_same_levels(const tl_rules *a, const tl_rules *b);

/* ---- arrivals.c ---- */

bool tl_arrivals_reserve(tl_memory *memory, tl_arrivals *arrivals, uint32_t entity_count);
void tl_arrivals_destroy(tl_arrivals *arrivals);

/* Indexes the arrivals' `entities`, and their descendants. */
void tl_arrivals_gather(tl_server *server);

/* Makes candidates of the arrivals that the client may see, in the levels whose bits are given. */
void tl_arrivals_search(tl_worker *worker, tl_session *session, uint32_t levels);

/* ---- viewpoints.c ---- */

void tl_session_look_from(tl_server *server, tl_session *session, uint32_t avatar);
void tl_session_follow_viewpoints(const tl_world *world, tl_session *session);

/* ---- relevance_scan.c ---- */

bool tl_session_refresh_is_due(const tl_server *server, const tl_session *session);

/* Marks the slots to review, and lists the candidates that may enter. */
void tl_relevance_scan(tl_worker *worker, tl_session *session, bool migrates);

/* Whether a scan depends on how much of the tick other clients leave, so that it waits for the view's update. */
static inline bool tl_relevance_scans_late(const tl_session *session) {
  return session->interest.has_old_rules || session->interest.has_stale_classify;
}

static inline void tl_session_add_candidate(tl_worker *worker, tl_session *session, uint32_t index) {
  const tl_world *world = worker->server->world;
  TL_PREFETCH(&world->entities.items[index]);
  if (!tl_push(world->memory, &worker->candidates, index)) session->interest.must_refresh = true;
}

/* ---- views.c ---- */

/* Decides on what the scan found. */
void tl_session_update_view(tl_worker *worker, tl_session *session);
void tl_session_prefetch_view_update(const tl_server *server, const tl_session *session);

/* False only if that update will find every answer of `classify` in the cache, and leave the cache as it is. */
bool tl_session_may_ask_classify(tl_worker *worker, tl_session *session);

/* Views move to new rules in turn over a third of a second, so that no single tick is slow. */
static inline int64_t tl_migration_ticks(const tl_server *server) {
  return (int64_t)fmax(1, tl_ticks_in(server, 0.33) + 0.5);
}

/* ---- frozen.c ---- */

/* Freezes a slot whose entity is out of view. False if the slot must end instead. */
bool tl_slot_keep(const tl_viewer *viewer, uint32_t slot);

/* The kept slot + 1 of an id, or 0. It may be that of an earlier entity with the id. */
uint32_t tl_kept_slot(const tl_session *session, tl_id id);

/* Whether the policy still keeps such an entity, and whether the place where it was last seen is still out of view. */
bool tl_kept_is_wanted(const tl_viewer *viewer, uint32_t slot);
bool tl_kept_is_unseen(const tl_viewer *viewer, uint32_t slot);

/* Marks for review the kept slots for which either of those has ceased to hold. Any thread may call it. */
void tl_session_check_kept(const tl_viewer *viewer);

/* For a kept entity that is seen again. False when out of memory. */
bool tl_kept_thaw(const tl_viewer *viewer, uint32_t slot, tl_detail detail);
void tl_kept_end(const tl_viewer *viewer, uint32_t slot);

/* Freezes a kicked client's whole view, once that has been updated for the last time. */
void tl_session_cut_off(tl_worker *worker, tl_session *session);
