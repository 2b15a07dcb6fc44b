/* The second half of a tick: each client hears what became of its packets and its entities, has its view revised if it
 * needs that, and is written to. Only revising touches what clients share. Alone, a thread does it on the way; a crew
 * sets those clients aside, has one thread revise them in the same order, and then writes them. */
#include "replicate/replicator.h"

/* Views move to new rules in turn over this long, so that no tick is stretched. The turns go by the clock and not by
 * when the rules came, so reloads cannot put one off. In a small world views need not wait for theirs. */
#define MIGRATION_SECONDS 0.33

enum { MIGRATED_SLOTS_MIN = 4096, SESSIONS_PER_SHARE = 16, SORTING_TICKS = 256, WARMED_SLOTS_MAX = 1024 };

static int64_t migration_ticks(const tl_replicator *replicator) {
  return (int64_t)fmax(1, MIGRATION_SECONDS * replicator->rules->tick_rate + 0.5);
}

bool tl_session_migrates(const tl_replicator *replicator, const tl_session *session) {
  return session->must_refresh || (replicator->migration_left > 0 && !session->is_waiting) ||
         ((uint64_t)replicator->world->tick + session->id) % (uint64_t)migration_ticks(replicator) == 0;
}

static void warm_session(const tl_session *session) { tl_prefetch(session, offsetof(tl_session, eye_room[1])); }

static void warm_arrays(const tl_replicator *replicator, tl_session *session) {
  const tl_world *world = replicator->world;
  size_t slots = (size_t)tl_min(session->slots.count, WARMED_SLOTS_MAX);
  tl_prefetch(session->watched.items, slots * sizeof *session->watched.items);
  if ((session->has_turn = tl_session_has_turn(replicator, session)))
    tl_prefetch(session->bands.items, slots / 4 * sizeof(tl_bands));
  __builtin_prefetch(session->pending.items);
  __builtin_prefetch(session->signalled.items);
  __builtin_prefetch(&world->entities.items[session->avatar]),
      __builtin_prefetch(&world->grid.places.items[session->avatar]);
  __builtin_prefetch(tl_ring_at(&session->packets, tl_sent_packet, session->packets.head));
  __builtin_prefetch(tl_ring_at(&session->packets, tl_sent_packet, session->packets.tail));
  if (!session->flights.capacity) return;
  uint64_t lines = (session->flights.tail - session->flights.head) / 16 + 2;
  tl_prefetch(tl_ring_at(&session->flights, tl_flight, session->flights.head),
              (size_t)tl_min((int64_t)lines, 16) * TL_CACHE_LINE);
  tl_prefetch(tl_ring_at(&session->flights, tl_flight, session->flights.tail),
              (size_t)tl_min((int64_t)lines, 16) * TL_CACHE_LINE);
}

/* Returns whether the session must be revised. */
static bool take_news(tl_worker *worker, tl_session *session) {
  const tl_replicator *replicator = worker->replicator;
  tl_session_settle(worker, session);
  tl_session_follow_eyes(replicator->world, session);
  bool must_ask = tl_session_update_throttle(replicator, session);
  if (tl_session_surveys_late(session)) return true;
  tl_session_survey(worker, session, false);
  uint64_t marked = 0;
  for (uint32_t first = 0; first < session->slots.count; first += 64) marked |= session->signalled.items[first / 64];
  return must_ask || marked || session->candidate_count || session->is_foreign ||
         (tl_session_is_kicked(session) && !session->is_cut_off);
}

/* Returns whether it is still to be written: a foreign client's transport may call the embedder. */
static bool revise(tl_replicator *replicator, uint32_t turn) {
  tl_session *session = replicator->turns.items[turn];
  bool had_time = replicator->rules->time_spent < 0.5;
  tl_session_revise(replicator, session);
  if (had_time && replicator->rules->time_spent >= 0.5) replicator->last_turn = turn;
  if (session->is_foreign) tl_session_write(replicator->workers, session);
  return !session->is_foreign;
}

/* A pipeline: each stage prefetches for the next, which reaches that session a turn later. */
static void serve_run(tl_worker *worker, uint32_t first, uint32_t count) {
  tl_replicator *replicator = worker->replicator;
  tl_session **sessions = replicator->turns.items + first;
  uint8_t *deferred = replicator->deferred.items + first;
  for (uint32_t i = 0; i < count + 4; i++) {
    if (i < count) warm_session(sessions[i]);
    if (i - 1 < count) warm_arrays(replicator, sessions[i - 1]);
    if (i - 2 < count) {
      tl_session_warm_flights(sessions[i - 2]);
      tl_session_take_signals(replicator, sessions[i - 2]);
    }
    if (i - 3 < count) {
      deferred[i - 3] =
          take_news(worker, sessions[i - 3]) && (replicator->tracks.is_shared || !revise(replicator, first + i - 3));
      if (!deferred[i - 3]) tl_session_warm_pending(worker, sessions[i - 3]);
    }
    if (i - 4 < count && !deferred[i - 4]) tl_session_write(worker, sessions[i - 4]);
  }
}

static void serve_all(void *argument, uint32_t member) {
  tl_replicator *replicator = argument;
  tl_worker *worker = &replicator->workers[member];
  for (uint32_t first, end; tl_shares_take(&replicator->shares, &first, &end);) serve_run(worker, first, end - first);
  tl_worker_release_retired(worker);
}

static void write_deferred(void *argument, uint32_t member) {
  tl_replicator *replicator = argument;
  tl_worker *worker = &replicator->workers[member];
  for (uint32_t first, end; tl_shares_take(&replicator->shares, &first, &end);) {
    tl_session **sessions = replicator->turns.items + first;
    for (uint32_t i = 0, count = end - first; i < count + 2; i++) {
      if (i < count) warm_session(sessions[i]);
      if (i - 1 < count) tl_session_warm_pending(worker, sessions[i - 1]);
      if (i - 2 < count) tl_session_write(worker, sessions[i - 2]);
    }
  }
}

static uint32_t next_deferred(const tl_replicator *replicator, uint32_t turn, uint32_t count) {
  while (turn < count && !replicator->deferred.items[turn]) turn++;
  return turn;
}

/* What these sessions' surveys fetched may lie in another core's cache. */
static void serve_deferred(tl_replicator *replicator, uint32_t count) {
  tl_session **sessions = replicator->turns.items;
  uint32_t kept = 0, turn = next_deferred(replicator, 0, count), next = next_deferred(replicator, turn + 1, count);
  while (turn < count) {
    uint32_t later = next_deferred(replicator, next + 1, count);
    if (later < count) warm_session(sessions[later]);
    if (next < count) tl_session_warm_revision(replicator, sessions[next]);
    if (revise(replicator, turn)) sessions[kept++] = sessions[turn];
    turn = next, next = later;
  }
  tl_crew_share(&replicator->world->crew, &replicator->shares, kept, SESSIONS_PER_SHARE, write_deferred, replicator);
}

void tl_replicator_serve_sessions(tl_replicator *replicator) {
  tl_world *world = replicator->world;
  uint32_t count = replicator->sessions.count;
  replicator->rules->time_spent = 0;
  if (!count) return;
  if (count > SESSIONS_PER_SHARE && (world->tick % SORTING_TICKS == 0 || replicator->unsorted_count > count / 4))
    tl_sessions_sort(replicator);
  replicator->migration_left = MIGRATED_SLOTS_MIN - (int64_t)replicator->slot_count / migration_ticks(replicator);
  replicator->stirred_tick = tl_max(replicator->stirred_tick, replicator->rules->verdicts.stale_tick);
  if (replicator->rules->rereads) replicator->reread_tick = world->tick;
  replicator->rereads = world->tick <= replicator->reread_tick + migration_ticks(replicator);
  uint32_t first = replicator->first_turn % count;
  memcpy(replicator->turns.items, replicator->sessions.items + first, (count - first) * sizeof(tl_session *));
  memcpy(replicator->turns.items + count - first, replicator->sessions.items, first * sizeof(tl_session *));
  replicator->last_turn = count - 1;
  tl_crew_share(&world->crew, &replicator->shares, count, SESSIONS_PER_SHARE, serve_all, replicator);
  if (replicator->tracks.is_shared) serve_deferred(replicator, count);
  replicator->first_turn = (first + replicator->last_turn + 1) % count;
}
