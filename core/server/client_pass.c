/* The second half of a tick. For each client it processes acknowledgements, scans for changes of relevance, updates the
 * view if the scan found any, and writes packets.
 *
 * Only updating a view touches what clients share. A single thread does it on the way. With a thread pool those clients
 * are deferred: the main thread updates their views in the same order, and then the pool writes their packets. */
#include "server/interest/interest.h"
#include "server/send/send.h"

enum { MIGRATED_SLOTS_MIN = 4096, SESSIONS_PER_RUN = 16, SORTING_TICKS = 256, PREFETCHED_SLOTS_MAX = 1024 };

TL_INLINE tl_i8x16 gather(const int8_t *s, const uint32_t *at) {
  return (tl_i8x16){s[at[0]], s[at[1]], s[at[2]],  s[at[3]],  s[at[4]],  s[at[5]],  s[at[6]],  s[at[7]],
                    s[at[8]], s[at[9]], s[at[10]], s[at[11]], s[at[12]], s[at[13]], s[at[14]], s[at[15]]};
}

/* A merge sends the slot on to the older track, whose marks then count too. */
static unsigned take_rare_mark(const tl_tracks *tracks, tl_session *session, uint32_t slot) {
  uint32_t *track = &session->view.tracks.items[slot];
  unsigned mark = tracks->dirty_marks.items[*track];
  if (mark & TL_DIRTY_MERGE)
    mark |= tracks->dirty_marks.items[tl_slot_at(session, slot)->track = *track = tracks->all.items[*track].next];
  if (mark & TL_DIRTY_REVIEW) tl_bit_set(session->view.to_review.items, slot);
  return mark;
}

/* Finds the slots whose tracks are marked, and has them sent or reviewed. */
TL_CLONED static void take_dirty_marks(const tl_server *server, tl_session *session) {
  const uint8_t *dirty_marks = server->tracks.dirty_marks.items;
  const tl_track *tracks = server->tracks.all.items;
  uint32_t tick = (uint32_t)server->world->tick, count = server->tracks.has_dirty_marks ? session->view.slots.count : 0;
  for (uint32_t first = 0; first < count; first += 64) {
    const uint32_t *watched = session->view.tracks.items + first;
    tl_slot *slots = session->view.slots.items + first;
    uint64_t keyframes = 0, others = 0;
    for (uint32_t i = 0; i < 64 && first + i < count; i += 16) {
      tl_i8x16 found = gather((const int8_t *)dirty_marks, watched + i);
      keyframes |= tl_bits_of(found == TL_DIRTY_KEYFRAME) << i;
      others |= tl_bits_of(found > TL_DIRTY_KEYFRAME) << i;
    }
    TL_EACH_BIT (bit, others)
      keyframes |= (uint64_t)(take_rare_mark(&server->tracks, session, first + (uint32_t)bit) & TL_DIRTY_KEYFRAME)
                   << bit;
    TL_EACH_BIT (bit, keyframes & ~session->view.pending.items[first / 64]) {
      TL_PREFETCH(&tracks[watched[bit]]);
      slots[bit].waiting_since = tick;
    }
    session->view.pending.items[first / 64] |= keyframes;
  }
}

static void prefetch_session(const tl_session *session) {
  tl_prefetch(session, offsetof(tl_session, interest.viewpoint_storage[1]));
}

static void prefetch_arrays(const tl_server *server, tl_session *session) {
  const tl_world *world = server->world;
  size_t slots = (size_t)tl_min(session->view.slots.count, PREFETCHED_SLOTS_MAX);
  tl_prefetch(session->view.tracks.items, slots * sizeof *session->view.tracks.items);
  if ((session->interest.is_refresh_due = tl_session_refresh_is_due(server, session)))
    tl_prefetch(session->view.tier_bounds.items, slots / 4 * sizeof(tl_tier_bounds));
  TL_PREFETCH(session->view.pending.items);
  TL_PREFETCH(session->view.to_review.items);
  tl_prefetch_entity(world, session->player.avatar);
  TL_PREFETCH(tl_ring_at(&session->link.packets, tl_sent_packet, session->link.packets.head));
  TL_PREFETCH(tl_ring_at(&session->link.packets, tl_sent_packet, session->link.packets.tail));
  if (!session->link.in_flight.capacity) return;
  size_t bytes = (size_t)tl_min((int64_t)(session->link.in_flight.tail - session->link.in_flight.head) / 16 + 2, 16) *
                 TL_CACHE_LINE;
  tl_prefetch(tl_ring_at(&session->link.in_flight, tl_sent_record, session->link.in_flight.head), bytes);
  tl_prefetch(tl_ring_at(&session->link.in_flight, tl_sent_record, session->link.in_flight.tail), bytes);
}

/* The part that any thread can do. Returns whether the main thread must then update the view. */
static bool scan_session(tl_worker *worker, tl_session *session) {
  const tl_server *server = worker->server;
  tl_session_process_acks(worker, session);
  tl_session_follow_viewpoints(server->world, session);
  bool must_ask = tl_session_update_throttle(server, session);
  if (tl_relevance_scans_late(session)) return true;
  tl_relevance_scan(worker, session, false);
  uint64_t marked = 0;
  for (uint32_t first = 0; first < session->view.slots.count; first += 64)
    marked |= session->view.to_review.items[first / 64];
  return must_ask || marked || session->interest.candidate_count || !session->player.sink->is_thread_safe ||
         (tl_session_is_kicked(session) && !session->is_cut_off);
}

static void write_session(tl_worker *worker, tl_session *session) {
  if (session->messages) tl_messages_dispatch(worker->server, session);
  if (session->scheduler.has_throttle && !session->player.is_blocked) session->player.sink->write(worker, session);
}

/* Returns whether the session is still to be written. A sink that may call the embedder is written here at once. */
static bool update_view(tl_server *server, uint32_t turn) {
  tl_session *session = server->pass_order.items[turn];
  bool had_time = server->rules->time_spent < 0.5;
  if (session->scheduler.wants_throttle) tl_session_ask_throttle(server, session);
  tl_session_update_view(server, session);
  if (had_time && server->rules->time_spent >= 0.5) server->last_with_time = turn;
  if (!session->player.sink->is_thread_safe) write_session(server->workers, session);
  return session->player.sink->is_thread_safe;
}

/* A pipeline: each stage prefetches for the next stage, which reaches that session one iteration later. */
static void serve_run(tl_worker *worker, uint32_t first, uint32_t count) {
  tl_server *server = worker->server;
  tl_session **sessions = server->pass_order.items + first;
  uint8_t *deferred = server->is_deferred.items + first;
  for (uint32_t i = 0; i < count + 4; i++) {
    if (i < count) prefetch_session(sessions[i]);
    if (i - 1 < count) prefetch_arrays(server, sessions[i - 1]);
    if (i - 2 < count) {
      tl_session_prefetch_in_flight(sessions[i - 2]);
      take_dirty_marks(server, sessions[i - 2]);
    }
    if (i - 3 < count) {
      deferred[i - 3] =
          scan_session(worker, sessions[i - 3]) && (server->tracks.is_shared || !update_view(server, first + i - 3));
      if (!deferred[i - 3]) tl_session_prefetch_pending(worker, sessions[i - 3]);
    }
    if (i - 4 < count && !deferred[i - 4]) write_session(worker, sessions[i - 4]);
  }
}

static void serve_all(void *argument, uint32_t worker_index) {
  tl_server *server = argument;
  tl_worker *worker = &server->workers[worker_index];
  for (uint32_t first, end; tl_work_take(&server->work, &first, &end);) serve_run(worker, first, end - first);
  tl_worker_release_retired(worker);
}

static void write_deferred(void *argument, uint32_t worker_index) {
  tl_server *server = argument;
  tl_worker *worker = &server->workers[worker_index];
  for (uint32_t first, end; tl_work_take(&server->work, &first, &end);) {
    tl_session **sessions = server->pass_order.items + first;
    for (uint32_t i = 0, count = end - first; i < count + 2; i++) {
      if (i < count) prefetch_session(sessions[i]);
      if (i - 1 < count) tl_session_prefetch_pending(worker, sessions[i - 1]);
      if (i - 2 < count) write_session(worker, sessions[i - 2]);
    }
  }
}

static uint32_t next_deferred(const tl_server *server, uint32_t turn, uint32_t count) {
  while (turn < count && !server->is_deferred.items[turn]) turn++;
  return turn;
}

/* What these sessions' scans fetched may lie in another core's cache, so it is prefetched again. */
static void serve_deferred(tl_server *server, uint32_t count) {
  tl_session **sessions = server->pass_order.items;
  uint32_t kept = 0, turn = next_deferred(server, 0, count), next = next_deferred(server, turn + 1, count);
  while (turn < count) {
    uint32_t later = next_deferred(server, next + 1, count);
    if (later < count) prefetch_session(sessions[later]);
    if (next < count) tl_session_prefetch_view_update(server, sessions[next]);
    if (update_view(server, turn)) sessions[kept++] = sessions[turn];
    turn = next, next = later;
  }
  tl_parallel_for(&server->world->thread_pool, &server->work, kept, SESSIONS_PER_RUN, write_deferred, server);
}

void tl_server_serve_sessions(tl_server *server) {
  tl_world *world = server->world;
  uint32_t count = server->sessions.count;
  server->rules->time_spent = 0;
  if (!count) return;
  if (count > SESSIONS_PER_RUN && (world->tick % SORTING_TICKS == 0 || server->unsorted_count > count / 4))
    tl_sessions_sort(server);
  server->migration_left = MIGRATED_SLOTS_MIN - (int64_t)server->slot_count / tl_migration_ticks(server);
  server->motion_tick = tl_max(server->motion_tick, server->rules->classify_cache.stale_tick);
  if (server->rules->classify_reads_smooth) server->smooth_read_tick = world->tick;
  server->classify_reads_smooth = world->tick <= server->smooth_read_tick + tl_migration_ticks(server);
  uint32_t first = server->first_served % count;
  memcpy(server->pass_order.items, server->sessions.items + first, (count - first) * sizeof(tl_session *));
  memcpy(server->pass_order.items + count - first, server->sessions.items, first * sizeof(tl_session *));
  server->last_with_time = count - 1;
  tl_parallel_for(&world->thread_pool, &server->work, count, SESSIONS_PER_RUN, serve_all, server);
  if (server->tracks.is_shared) serve_deferred(server, count);
  server->first_served = (first + server->last_with_time + 1) % count;
}
