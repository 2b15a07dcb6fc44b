/* The second half of a tick. For each client it processes acknowledgements, scans for changes of relevance, updates the
 * view if the scan found any, and writes packets.
 *
 * With a thread pool, a client whose view may need Lua is deferred: the main thread updates
 * those views in the same order as a single thread would, and then the pool writes their packets. */
#include "server/interest/interest.h"
#include "server/send/send.h"

enum { SESSIONS_PER_RUN = 16, SORTING_TICKS = 256, PREFETCHED_SLOTS_MAX = 1024 };

/* Many clients that join at once would otherwise fill the arena with entries that none of them share. */
enum { ARENA_BYTES_MAX = 1 << 16 };

/* A slot whose track has merged goes on in the leader, whose log is not the one that it has been sent. */
static void follow_merge(const tl_server *server, tl_session *session, uint32_t index) {
  tl_slot *slot = tl_slot_at(session, index);
  tl_slot_keep_baselines(server, session, index);
  while (slot->track->has_merged) slot->track = slot->track->leader;
  slot->is_in_run = false;
}

/* Has the slots whose tracks have marked them sent or reviewed. */
TL_CLONED static void take_marks(const tl_server *server, tl_session *session) {
  tl_client_view *view = &session->view;
  for (uint32_t word = 0; word < view->pages.count; word++) {
    uint64_t *marks = view->pages.items[word]->marks, pending = view->pending.items[word];
    uint64_t keyframes = marks[TL_MARK_KEYFRAME] | marks[TL_MARK_URGENT];
    if (!(keyframes | marks[TL_MARK_REVIEW])) continue;
    tl_slot *slots = view->slots.items + (size_t)64 * word;
    /* A keyframe that was still pending is never sent. */
    TL_EACH_BIT (bit,
                 keyframes & view->regular.items[word] & (session->link.flights.is_beyond_logs ? UINT64_MAX : pending))
      tl_slot_copy_baselines(server, session, 64 * word + (uint32_t)bit);
    TL_EACH_BIT (bit, marks[TL_MARK_MERGE]) follow_merge(server, session, 64 * word + (uint32_t)bit);
    TL_EACH_BIT (bit, keyframes & ~pending & ~view->regular.items[word])
      slots[bit].waiting_since = (uint32_t)server->world->tick;
    view->pending.items[word] = pending | keyframes;
    view->to_review.items[word] |= marks[TL_MARK_REVIEW];
    view->is_urgent |= marks[TL_MARK_URGENT] != 0;
    memset(marks, 0, TL_MARK_CLASSIFY * sizeof *marks);
  }
}

static void prefetch_pages(const tl_session *session) {
  for (uint32_t word = 0; word < session->view.pages.count && word < PREFETCHED_SLOTS_MAX / 64; word++)
    TL_PREFETCH(session->view.pages.items[word]);
}

/* Whether no packet is likely on this tick: see `may_hold` in send/packets.c. */
static bool is_likely_to_hold(const tl_server *server, const tl_session *session) {
  return session->scheduler.sent_tick == server->world->tick - 1 && !session->view.is_urgent;
}

TL_CLONED static void prefetch_marked(const tl_server *server, const tl_session *session) {
  const tl_client_view *view = &session->view;
  uint32_t words = (uint32_t)tl_min(view->pages.count, PREFETCHED_SLOTS_MAX / 64);
  uint64_t urgent = !is_likely_to_hold(server, session);
  for (uint32_t word = 0; word < words; word++) urgent |= view->pages.items[word]->marks[TL_MARK_URGENT];
  for (uint32_t word = 0; word < words; word++) {
    const uint64_t *marks = view->pages.items[word]->marks;
    uint64_t keyframes = marks[TL_MARK_KEYFRAME] | marks[TL_MARK_URGENT];
    uint64_t slots = urgent ? keyframes | view->pending.items[word] : keyframes & ~view->regular.items[word];
    TL_EACH_BIT (bit, slots | marks[TL_MARK_REVIEW] | marks[TL_MARK_CLASSIFY])
      TL_PREFETCH(&view->slots.items[64 * word + bit]);
  }
}

/* The part of a session that every tick reads. */
enum { HOT_BYTES = offsetof(tl_session, interest.viewpoint_storage[1]) };

static void prefetch_arrays(const tl_server *server, tl_session *session) {
  TL_PREFETCH(session->view.pages.items);
  if ((session->interest.is_refresh_due = tl_session_refresh_is_due(server, session)))
    tl_prefetch(session->view.tier_bounds.items, (size_t)6 * TL_CACHE_LINE);
  TL_PREFETCH(session->view.pending.items);
  TL_PREFETCH(session->view.regular.items);
  TL_PREFETCH(session->view.to_review.items);
  tl_prefetch_entity(server->world, session->player.avatar);
}

static void prefetch_rings(const tl_session *session) {
  const tl_flights *flights = &session->link.flights;
  TL_PREFETCH(tl_ring_at(&session->link.packets, tl_sent_packet, session->link.packets.head));
  TL_PREFETCH(tl_ring_at(&session->link.packets, tl_sent_packet, session->link.packets.tail));
  if (!flights->packets.capacity) return;
  TL_PREFETCH(tl_ring_at(&flights->packets, tl_flight, flights->packets.head));
  TL_PREFETCH(tl_ring_at(&flights->packets, tl_flight, flights->packets.head + 1));
  TL_PREFETCH(tl_ring_at(&flights->records, tl_sent_record, flights->records.head));
  TL_PREFETCH(tl_ring_at(&flights->packets, tl_flight, flights->packets.tail));
  TL_PREFETCH(tl_ring_at(&flights->words, tl_mask_word, flights->words.tail));
  TL_PREFETCH(tl_ring_at(&flights->records, tl_sent_record, flights->records.tail));
}

/* Whether only the main thread may update the view. */
static bool needs_main_thread(tl_worker *worker, tl_session *session) {
  const tl_server *server = worker->server;
  return (server->broadcasts.all.count && !session->messages) || session->scheduler.wants_throttle ||
         tl_relevance_scans_late(session) || !session->player.sink->is_thread_safe || tl_session_is_kicked(session) ||
         (server->rules->classify && (!server->tracks.is_shared || tl_session_may_ask_classify(worker, session)));
}

/* Returns whether the view must then be updated. */
static bool scan_session(tl_worker *worker, tl_session *session) {
  const tl_server *server = worker->server;
  tl_session_process_acks(worker, session);
  tl_session_follow_viewpoints(server->world, session);
  bool must_ask = tl_session_update_throttle(server, session);
  if (tl_relevance_scans_late(session)) return true;
  tl_relevance_scan(worker, session, false);
  uint64_t marked = 0;
  for (uint32_t word = 0; word < session->view.pages.count; word++)
    marked |= session->view.to_review.items[word] | session->view.pages.items[word]->marks[TL_MARK_CLASSIFY];
  return must_ask || marked || session->interest.candidate_count || !session->player.sink->is_thread_safe ||
         (tl_session_is_kicked(session) && !session->is_cut_off);
}

static void write_session(tl_worker *worker, tl_session *session) {
  if (worker->server->world->schema->has_refs) tl_session_update_refs(worker, session);
  if (session->messages) tl_messages_dispatch(worker->server, session);
  if (session->scheduler.has_throttle && !session->player.is_blocked && !worker->server->is_mute)
    session->player.sink->write(worker, session);
  tl_session_move_horizon(worker, session);
  if (worker->arena.count > ARENA_BYTES_MAX) tl_worker_empty_arena(worker);
}

/* On the main thread. Returns whether the session is still to be written. A sink that may call the embedder is written
 * here at once. */
static bool update_view(tl_server *server, uint32_t turn) {
  tl_session *session = server->pass_order.items[turn];
  bool had_time = server->rules->time_spent < 0.5;
  if (session->scheduler.wants_throttle) tl_session_ask_throttle(server, session);
  tl_session_update_view(server->workers, session);
  if (had_time && server->rules->time_spent >= 0.5) server->last_with_time = turn;
  if (!session->player.sink->is_thread_safe) write_session(server->workers, session);
  return session->player.sink->is_thread_safe;
}

/* Returns whether the session is to be written next. */
static bool update_view_or_defer(tl_worker *worker, uint32_t turn) {
  tl_server *server = worker->server;
  tl_session *session = server->pass_order.items[turn];
  if (needs_main_thread(worker, session)) return !server->tracks.is_shared && update_view(server, turn);
  tl_session_update_view(worker, session);
  return true;
}

/* A pipeline: each stage prefetches for the next stage, which reaches that session one iteration later. The prefetches
 * are spread between the stages that do the work. */
static void serve_run(tl_worker *worker, uint32_t first, uint32_t count) {
  tl_server *server = worker->server;
  tl_session **sessions = server->pass_order.items + first;
  uint8_t *deferred = server->is_deferred.items + first;
  for (uint32_t i = 0; i < count + 6; i++) {
    if (i < count) TL_PREFETCH(sessions[i]), TL_PREFETCH((const char *)sessions[i] + HOT_BYTES);
    if (i - 1 < count) prefetch_arrays(server, sessions[i - 1]);
    if (i - 2 < count) prefetch_pages(sessions[i - 2]), prefetch_rings(sessions[i - 2]);
    if (i - 3 < count) prefetch_marked(server, sessions[i - 3]);
    if (i - 4 < count) {
      take_marks(server, sessions[i - 4]);
      deferred[i - 4] = scan_session(worker, sessions[i - 4]);
    }
    if (i < count) tl_prefetch(sessions[i], HOT_BYTES / 2);
    if (i - 5 < count && deferred[i - 5]) deferred[i - 5] = !update_view_or_defer(worker, first + i - 5);
    if (i - 3 < count) tl_session_prefetch_in_flight(sessions[i - 3]);
    if (i - 4 < count && deferred[i - 4]) tl_session_prefetch_view_update(server, sessions[i - 4]);
    if (i - 5 < count && !deferred[i - 5] && !is_likely_to_hold(server, sessions[i - 5]))
      tl_session_prefetch_pending(sessions[i - 5]);
    if (i < count) tl_prefetch((const char *)sessions[i] + HOT_BYTES / 2, HOT_BYTES / 2);
    if (i - 6 < count && !deferred[i - 6]) write_session(worker, sessions[i - 6]);
  }
}

static void serve_all(void *argument, uint32_t worker_index) {
  tl_server *server = argument;
  tl_worker *worker = &server->workers[worker_index];
  for (uint32_t first, end; tl_work_take(&server->work, &first, &end);) serve_run(worker, first, end - first);
}

static void write_deferred(void *argument, uint32_t worker_index) {
  tl_server *server = argument;
  tl_worker *worker = &server->workers[worker_index];
  for (uint32_t first, end; tl_work_take(&server->work, &first, &end);) {
    tl_session **sessions = server->pass_order.items + first;
    for (uint32_t i = 0, count = end - first; i < count + 2; i++) {
      if (i < count) tl_prefetch(sessions[i], HOT_BYTES);
      if (i - 1 < count) tl_session_prefetch_pending(sessions[i - 1]);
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
    if (later < count) tl_prefetch(sessions[later], HOT_BYTES);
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
