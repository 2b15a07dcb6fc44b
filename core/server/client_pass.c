/* The second half of a tick: each client hears what became of its packets and its entities, has its view revised if it
 * needs that, and is written to. Only revising touches what clients share. Alone, a thread does it on the way; a crew
 * sets those clients aside, has one thread revise them in the same order, and then writes them. */
#include "server/internal.h"

/* Views move to new rules in turn over this long, so that no tick is stretched. The turns go by the clock and not by
 * when the rules came, so reloads cannot put one off. In a small world views need not wait for theirs. */
#define MIGRATION_SECONDS 0.33

enum { MIGRATED_SLOTS_MIN = 4096, SESSIONS_PER_SHARE = 16, SORTING_TICKS = 256, PREFETCHED_SLOTS_MAX = 1024 };

static int64_t migration_ticks(const tl_server *server) {
  return (int64_t)fmax(1, MIGRATION_SECONDS * server->rules->tick_rate + 0.5);
}

bool tl_session_migrates(const tl_server *server, const tl_session *session) {
  return session->must_refresh || (server->migration_left > 0 && !session->is_waiting) ||
         ((uint64_t)server->world->tick + session->player.id) % (uint64_t)migration_ticks(server) == 0;
}

static void prefetch_session(const tl_session *session) {
  tl_prefetch(session, offsetof(tl_session, viewpoint_storage[1]));
}

static void prefetch_arrays(const tl_server *server, tl_session *session) {
  const tl_world *world = server->world;
  size_t slots = (size_t)tl_min(session->slots.count, PREFETCHED_SLOTS_MAX);
  tl_prefetch(session->watched.items, slots * sizeof *session->watched.items);
  if ((session->has_turn = tl_session_has_turn(server, session)))
    tl_prefetch(session->tier_bounds.items, slots / 4 * sizeof(tl_tier_bounds));
  TL_PREFETCH(session->pending.items);
  TL_PREFETCH(session->dirty.items);
  TL_PREFETCH(&world->entities.items[session->player.avatar]),
      TL_PREFETCH(&world->grid.places.items[session->player.avatar]);
  TL_PREFETCH(tl_ring_at(&session->packets, tl_sent_packet, session->packets.head));
  TL_PREFETCH(tl_ring_at(&session->packets, tl_sent_packet, session->packets.tail));
  if (!session->in_flight.capacity) return;
  uint64_t lines = (session->in_flight.tail - session->in_flight.head) / 16 + 2;
  tl_prefetch(tl_ring_at(&session->in_flight, tl_sent_record, session->in_flight.head),
              (size_t)tl_min((int64_t)lines, 16) * TL_CACHE_LINE);
  tl_prefetch(tl_ring_at(&session->in_flight, tl_sent_record, session->in_flight.tail),
              (size_t)tl_min((int64_t)lines, 16) * TL_CACHE_LINE);
}

/* Returns whether the session must be revised. */
static bool take_news(tl_worker *worker, tl_session *session) {
  const tl_server *server = worker->server;
  tl_session_settle(worker, session);
  tl_session_follow_viewpoints(server->world, session);
  bool must_ask = tl_session_update_throttle(server, session);
  if (tl_relevance_scans_late(session)) return true;
  tl_relevance_scan(worker, session, false);
  uint64_t marked = 0;
  for (uint32_t first = 0; first < session->slots.count; first += 64) marked |= session->dirty.items[first / 64];
  return must_ask || marked || session->candidate_count || !session->player.sink->is_thread_safe ||
         (tl_session_is_kicked(session) && !session->is_cut_off);
}

static void write_session(tl_worker *worker, tl_session *session) {
  if (session->messages) tl_messages_dispatch(worker->server, session);
  if (session->has_throttle && !session->player.is_blocked) session->player.sink->write(worker, session);
}

/* Returns whether it is still to be written: a foreign client's transport may call the embedder. */
static bool revise(tl_server *server, uint32_t turn) {
  tl_session *session = server->turns.items[turn];
  bool had_time = server->rules->time_spent < 0.5;
  tl_session_revise(server, session);
  if (had_time && server->rules->time_spent >= 0.5) server->last_turn = turn;
  if (!session->player.sink->is_thread_safe) write_session(server->workers, session);
  return session->player.sink->is_thread_safe;
}

/* A pipeline: each stage prefetches for the next, which reaches that session a turn later. */
static void serve_run(tl_worker *worker, uint32_t first, uint32_t count) {
  tl_server *server = worker->server;
  tl_session **sessions = server->turns.items + first;
  uint8_t *deferred = server->deferred.items + first;
  for (uint32_t i = 0; i < count + 4; i++) {
    if (i < count) prefetch_session(sessions[i]);
    if (i - 1 < count) prefetch_arrays(server, sessions[i - 1]);
    if (i - 2 < count) {
      tl_session_prefetch_in_flight(sessions[i - 2]);
      tl_session_take_dirty_marks(server, sessions[i - 2]);
    }
    if (i - 3 < count) {
      deferred[i - 3] =
          take_news(worker, sessions[i - 3]) && (server->tracks.is_shared || !revise(server, first + i - 3));
      if (!deferred[i - 3]) tl_session_prefetch_pending(worker, sessions[i - 3]);
    }
    if (i - 4 < count && !deferred[i - 4]) write_session(worker, sessions[i - 4]);
  }
}

static void serve_all(void *argument, uint32_t member) {
  tl_server *server = argument;
  tl_worker *worker = &server->workers[member];
  for (uint32_t first, end; tl_work_take(&server->shares, &first, &end);) serve_run(worker, first, end - first);
  tl_worker_release_retired(worker);
}

static void write_deferred(void *argument, uint32_t member) {
  tl_server *server = argument;
  tl_worker *worker = &server->workers[member];
  for (uint32_t first, end; tl_work_take(&server->shares, &first, &end);) {
    tl_session **sessions = server->turns.items + first;
    for (uint32_t i = 0, count = end - first; i < count + 2; i++) {
      if (i < count) prefetch_session(sessions[i]);
      if (i - 1 < count) tl_session_prefetch_pending(worker, sessions[i - 1]);
      if (i - 2 < count) write_session(worker, sessions[i - 2]);
    }
  }
}

static uint32_t next_deferred(const tl_server *server, uint32_t turn, uint32_t count) {
  while (turn < count && !server->deferred.items[turn]) turn++;
  return turn;
}

/* What these sessions' surveys fetched may lie in another core's cache. */
static void serve_deferred(tl_server *server, uint32_t count) {
  tl_session **sessions = server->turns.items;
  uint32_t kept = 0, turn = next_deferred(server, 0, count), next = next_deferred(server, turn + 1, count);
  while (turn < count) {
    uint32_t later = next_deferred(server, next + 1, count);
    if (later < count) prefetch_session(sessions[later]);
    if (next < count) tl_session_prefetch_revision(server, sessions[next]);
    if (revise(server, turn)) sessions[kept++] = sessions[turn];
    turn = next, next = later;
  }
  tl_parallel_for(&server->world->thread_pool, &server->shares, kept, SESSIONS_PER_SHARE, write_deferred, server);
}

void tl_server_serve_sessions(tl_server *server) {
  tl_world *world = server->world;
  uint32_t count = server->sessions.count;
  server->rules->time_spent = 0;
  if (!count) return;
  if (count > SESSIONS_PER_SHARE && (world->tick % SORTING_TICKS == 0 || server->unsorted_count > count / 4))
    tl_sessions_sort(server);
  server->migration_left = MIGRATED_SLOTS_MIN - (int64_t)server->slot_count / migration_ticks(server);
  server->stirred_tick = tl_max(server->stirred_tick, server->rules->classify_cache.stale_tick);
  if (server->rules->classify_reads_smooth) server->reread_tick = world->tick;
  server->classify_reads_smooth = world->tick <= server->reread_tick + migration_ticks(server);
  uint32_t first = server->first_turn % count;
  memcpy(server->turns.items, server->sessions.items + first, (count - first) * sizeof(tl_session *));
  memcpy(server->turns.items + count - first, server->sessions.items, first * sizeof(tl_session *));
  server->last_turn = count - 1;
  tl_parallel_for(&world->thread_pool, &server->shares, count, SESSIONS_PER_SHARE, serve_all, server);
  if (server->tracks.is_shared) serve_deferred(server, count);
  server->first_turn = (first + server->last_turn + 1) % count;
}
