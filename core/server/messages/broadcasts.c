/* Finds the clients that a message goes to. A broadcast about an entity is deferred to the tick, in which each client
 * that has or gains the entity picks it up. So it costs the other clients nothing. */
#include "server/interest/slots.h"

/* `send` must be able to say that a queue is full. So nothing is deferred for a client with more than this queued, and
 * no more than this is deferred in all; together they are well short of the limit. */
enum { BYTES_MAX = 1 << 20, UNRELIABLE_BYTES_MAX = 4096 };

/* Room is reserved for this many queued messages, so that `send` can also report a lack of memory. */
enum { SPARE_QUEUED = 16 };

static size_t cost_of(const tl_blob *message) { return message->size + sizeof(tl_queued_message); }

static bool is_crowded(const tl_session *session, size_t more) {
  const tl_message_queue *messages = session->messages;
  return (messages ? messages->reliable_bytes + messages->unreliable_bytes : 0) + session->link.sender.bytes.count +
                 more >
             BYTES_MAX ||
         (messages && messages->unreliable_out.count > UNRELIABLE_BYTES_MAX);
}

static bool is_direct(const tl_server *server, const tl_session *session) {
  return session->direct_tick == server->world->tick + 1;
}

static void hang_up(tl_session *session) {
  if (session->player.transport_kind) session->player.transport_kind->hang_up(session->player.transport);
}

/* Without memory, a client cannot get the messages that were accepted for it in order, so it is disconnected. In a tick
 * that is left to the main thread. */
static void give_up(tl_server *server, tl_session *session) {
  tl_session_note_overflow(session);
  if (!server->broadcasts.is_ticking) return hang_up(session);
  session->is_given_up = true;
  TL_ATOMIC_SET(&server->broadcasts.has_given_up);
}

static void queue(tl_server *server, tl_session *session, tl_queued_message queued) {
  if (session->is_cut_off) return;
  queued.slot = tl_slot_of(session, queued.entity);
  session->is_out_of_order = true;
  if (!tl_messages_queue(server, session, queued) && !queued.is_unreliable) give_up(server, session);
}

static int32_t serial_at(const tl_broadcasts *broadcasts, const tl_ring *ring, uint64_t at) {
  return (int32_t)(tl_ring_at(ring, tl_queued_message, at)->serial - broadcasts->all.items->queued.serial);
}

/* Sorts this tick's messages, which are at the end, into the order of sending. False when out of memory. */
static bool sort(tl_worker *worker, tl_ring *ring) {
  const tl_broadcasts *broadcasts = &worker->server->broadcasts;
  tl_memory *memory = worker->server->world->memory;
  tl_heap *heap = &worker->heap;
  uint64_t first = ring->tail;
  bool is_sorted = true;
  for (int32_t later = INT32_MAX; first != ring->head && serial_at(broadcasts, ring, first - 1) >= 0; first--) {
    is_sorted &= serial_at(broadcasts, ring, first - 1) <= later;
    later = serial_at(broadcasts, ring, first - 1);
  }
  size_t count = (size_t)(ring->tail - first);
  if (is_sorted) return true;
  if (!tl_reserve(memory, heap, count) || !tl_reserve(memory, &worker->sorting, count)) return false;
  for (uint64_t i = 0; i < count; i++) {
    worker->sorting.items[i] = *tl_ring_at(ring, tl_queued_message, first + i);
    tl_heap_push(memory, heap, serial_at(broadcasts, ring, first + i), i);
  }
  for (uint64_t at = first; heap->count; at++)
    *tl_ring_at(ring, tl_queued_message, at) = worker->sorting.items[tl_heap_pop(heap).item];
  return true;
}

void tl_broadcasts_restore_order(tl_worker *worker, tl_session *session) {
  session->is_out_of_order = false;
  if (!session->messages) return;
  sort(worker, &session->messages->unreliable);
  if (!sort(worker, &session->messages->reliable)) give_up(worker->server, session);
}

void tl_broadcasts_stop_deferring(tl_server *server, tl_session *session) {
  tl_broadcasts *broadcasts = &server->broadcasts;
  if (broadcasts->is_ticking || is_direct(server, session)) return;
  session->direct_tick = server->world->tick + 1;
  if (!broadcasts->all.count) return;
  if (!tl_push(server->world->memory, &broadcasts->direct, session->player.id)) give_up(server, session);
  for (const tl_broadcast *each = broadcasts->all.items; each != broadcasts->all.items + broadcasts->all.count; each++)
    if (tl_session_has(session, each->queued.entity) || tl_session_may_gain(server, session, each->queued.entity))
      queue(server, session, each->queued);
  tl_broadcasts_restore_order(server->workers, session);
}

static bool find_direct(tl_server *server) {
  tl_words *direct = &server->broadcasts.direct;
  tl_memory *memory = server->world->memory;
  if (!tl_reserve(memory, direct, server->sessions.count) ||
      !tl_reserve(memory, &server->workers->sorting, SPARE_QUEUED) ||
      !tl_reserve(memory, &server->workers->heap, SPARE_QUEUED))
    return false;
  direct->count = 0;
  for (uint32_t i = 0; i < server->sessions.count; i++) {
    tl_session *session = server->sessions.items[i];
    tl_message_queue *messages = tl_session_messages(server, session);
    if (!messages || is_crowded(session, 0) ||
        !tl_ring_reserve(memory, &messages->reliable, tl_queued_message, SPARE_QUEUED))
      session->direct_tick = server->world->tick + 1;
    if (is_direct(server, session)) direct->items[direct->count++] = session->player.id;
  }
  return true;
}

static bool defer(tl_server *server, tl_blob *message, tl_id about, bool is_unreliable) {
  tl_broadcasts *broadcasts = &server->broadcasts;
  tl_memory *memory = server->world->memory;
  if (broadcasts->is_ticking || broadcasts->bytes + cost_of(message) > BYTES_MAX ||
      !tl_reserve(memory, &broadcasts->all, broadcasts->all.count + 1) ||
      !tl_map_reserve(memory, &broadcasts->first_about, 1) || (!broadcasts->all.count && !find_direct(server)))
    return false;
  uint32_t entity = tl_world_find(server->world, about), first = (uint32_t)tl_map_get(&broadcasts->first_about, entity);
  tl_broadcast *all = broadcasts->all.items;
  all[broadcasts->all.count++] = (tl_broadcast){.queued = {.message = message,
                                                           .about = about,
                                                           .serial = ++server->serial,
                                                           .state = TL_QUEUED_NEW,
                                                           .is_unreliable = is_unreliable,
                                                           .entity = entity}};
  server->serial++;
  if (first)
    all[all[first - 1].last - 1].next = broadcasts->all.count;
  else
    tl_map_put(memory, &broadcasts->first_about, entity, first = broadcasts->all.count);
  all[first - 1].last = broadcasts->all.count;
  broadcasts->bytes += cost_of(message);
  tl_blob_retain(message);
  return true;
}

tl_client_id tl_server_send(tl_server *server, tl_session *only, tl_blob *message, tl_id about, bool is_unreliable) {
  const tl_broadcasts *broadcasts = &server->broadcasts;
  bool is_deferred = about && !only && defer(server, message, about, is_unreliable);
  uint32_t count = only ? 1 : is_deferred ? broadcasts->direct.count : server->sessions.count;
  tl_client_id first_full = 0;
  for (uint32_t i = 0; i < count; i++) {
    tl_session *session = only          ? only
                          : is_deferred ? tl_session_find(server, broadcasts->direct.items[i])
                                        : server->sessions.items[i];
    if (!session) continue;
    if (broadcasts->all.count && is_crowded(session, cost_of(message))) tl_broadcasts_stop_deferring(server, session);
    if (!tl_messages_send(server, session, message, about, is_unreliable) && !first_full)
      first_full = session->player.id;
  }
  return first_full;
}

void tl_broadcasts_ask_review(tl_server *server) {
  tl_broadcasts *broadcasts = &server->broadcasts;
  broadcasts->is_ticking = true;
  for (uint32_t i = 0; broadcasts->all.count && i < tl_worker_count(server); i++)
    memset(server->workers[i].picked_by.items, 0, broadcasts->all.count * sizeof(uint64_t));
  for (const tl_broadcast *each = broadcasts->all.items; each != broadcasts->all.items + broadcasts->all.count; each++)
    if (each->last)
      tl_tracks_mark(&server->tracks, &server->world->entities.items[each->queued.entity], TL_MARK_REVIEW);
}

void tl_broadcasts_pick_up(tl_worker *worker, tl_session *session, uint32_t entity) {
  tl_server *server = worker->server;
  const tl_broadcast *all = server->broadcasts.all.items;
  uint32_t at = (uint32_t)tl_map_get(&server->broadcasts.first_about, entity);
  if (!at || worker->picked_by.items[at - 1] == session->player.id || session->direct_tick == server->world->tick)
    return;
  for (worker->picked_by.items[at - 1] = session->player.id; at; at = all[at - 1].next)
    queue(server, session, all[at - 1].queued);
}

static void clear(tl_broadcasts *broadcasts) {
  while (broadcasts->all.count) {
    const tl_broadcast *each = &broadcasts->all.items[--broadcasts->all.count];
    if (each->last) tl_map_remove(&broadcasts->first_about, each->queued.entity);
    tl_blob_release(each->queued.message);
  }
  broadcasts->bytes = 0;
  broadcasts->is_ticking = false;
}

void tl_broadcasts_end_tick(tl_server *server) {
  for (uint32_t i = 0; server->broadcasts.has_given_up && i < server->sessions.count; i++) {
    tl_session *session = server->sessions.items[i];
    if (session->is_given_up) session->is_given_up = false, hang_up(session);
  }
  server->broadcasts.has_given_up = false;
  clear(&server->broadcasts);
}

void tl_broadcasts_destroy(tl_broadcasts *broadcasts) {
  clear(broadcasts);
  tl_map_destroy(&broadcasts->first_about);
  tl_release_all(broadcasts->all.items, broadcasts->direct.items);
}
