#include "server/internal.h"

/* `send` must be able to say that a queue is full. So nothing is deferred for a client with more than this queued, and
 * no more than this is deferred in all; together they are well short of the limit. */
enum { BYTES_MAX = 1 << 20, UNRELIABLE_BYTES_MAX = 4096 };

/* Room is found ahead for this many parcels, so that `send` can also report a want of memory. */
enum { SPARE_QUEUED = 16 };

static size_t cost_of(const tl_blob *message) { return message->size + sizeof(tl_queued_message); }

static bool is_crowded(const tl_session *session, size_t more) {
  const tl_message_queue *messages = session->messages;
  return (messages ? messages->reliable_bytes + messages->unreliable_bytes : 0) + session->sender.bytes.count + more >
             BYTES_MAX ||
         (messages && messages->unreliable_out.count > UNRELIABLE_BYTES_MAX);
}

static bool is_direct(const tl_server *server, const tl_session *session) {
  return session->direct_tick == server->world->tick + 1;
}

/* Out of memory, a client cannot be given what was accepted for it in order, so it is not left to go on without. */
static void give_up(const tl_session *session) {
  if (session->player.transport_kind) session->player.transport_kind->hang_up(session->player.transport);
}

static void queue(tl_server *server, tl_session *session, tl_queued_message queued) {
  if (session->is_cut_off) return;
  queued.slot = (uint32_t)tl_map_get(&session->slot_of, queued.entity);
  session->is_out_of_order = true;
  if (!tl_messages_queue(server, session, queued) && !queued.is_unreliable) give_up(session);
}

static int32_t serial_at(const tl_sends *sends, const tl_ring *reliable, uint64_t at) {
  return (int32_t)(tl_ring_at(reliable, tl_queued_message, at)->serial - sends->all.items->queued.serial);
}

/* Those of this tick are at the end. False when out of memory. */
static bool sort(tl_server *server, tl_ring *reliable) {
  tl_sends *sends = &server->sends;
  tl_memory *memory = server->world->memory;
  tl_heap *heap = &server->workers->heap;
  uint64_t first = reliable->tail;
  bool is_sorted = true;
  for (int32_t later = INT32_MAX; first != reliable->head && serial_at(sends, reliable, first - 1) >= 0; first--) {
    is_sorted &= serial_at(sends, reliable, first - 1) <= later;
    later = serial_at(sends, reliable, first - 1);
  }
  size_t count = (size_t)(reliable->tail - first);
  if (is_sorted) return true;
  if (!tl_reserve(memory, heap, count) || !tl_reserve(memory, &sends->sorting, count)) return false;
  for (uint64_t i = 0; i < count; i++) {
    sends->sorting.items[i] = *tl_ring_at(reliable, tl_queued_message, first + i);
    tl_heap_push(memory, heap, serial_at(sends, reliable, first + i), i);
  }
  for (uint64_t at = first; heap->count; at++)
    *tl_ring_at(reliable, tl_queued_message, at) = sends->sorting.items[tl_heap_pop(heap).item];
  return true;
}

void tl_sends_restore_order(tl_server *server, tl_session *session) {
  session->is_out_of_order = false;
  if (!session->messages) return;
  sort(server, &session->messages->unreliable);
  if (!sort(server, &session->messages->reliable)) give_up(session);
}

void tl_sends_hasten(tl_server *server, tl_session *session) {
  tl_sends *sends = &server->sends;
  if (sends->is_ticking || is_direct(server, session)) return;
  session->direct_tick = server->world->tick + 1;
  if (!sends->all.count) return;
  if (!tl_push(server->world->memory, &sends->direct, session->player.id)) give_up(session);
  for (const tl_send *send = sends->all.items; send != sends->all.items + sends->all.count; send++)
    if (tl_session_has(session, send->queued.entity) || tl_session_may_gain(server, session, send->queued.entity))
      queue(server, session, send->queued);
  tl_sends_restore_order(server, session);
}

static bool find_direct(tl_server *server) {
  tl_words *direct = &server->sends.direct;
  tl_memory *memory = server->world->memory;
  if (!tl_reserve(memory, direct, server->sessions.count) ||
      !tl_reserve(memory, &server->sends.sorting, SPARE_QUEUED) ||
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
  tl_sends *sends = &server->sends;
  tl_memory *memory = server->world->memory;
  if (sends->is_ticking || sends->bytes + cost_of(message) > BYTES_MAX ||
      !tl_reserve(memory, &sends->all, sends->all.count + 1) || !tl_map_reserve(memory, &sends->first_about, 1) ||
      (!sends->all.count && !find_direct(server)))
    return false;
  uint32_t entity = tl_world_find(server->world, about), first = (uint32_t)tl_map_get(&sends->first_about, entity);
  tl_send *all = sends->all.items;
  all[sends->all.count++] = (tl_send){.queued = {.message = message,
                                                 .about = about,
                                                 .serial = ++server->serial,
                                                 .state = TL_QUEUED_NEW,
                                                 .is_unreliable = is_unreliable,
                                                 .entity = entity}};
  server->serial++;
  if (first)
    all[all[first - 1].last - 1].next = sends->all.count;
  else
    tl_map_put(memory, &sends->first_about, entity, first = sends->all.count);
  all[first - 1].last = sends->all.count;
  sends->bytes += cost_of(message);
  tl_blob_retain(message);
  return true;
}

tl_client_id tl_server_send(tl_server *server, tl_session *only, tl_blob *message, tl_id about, bool is_unreliable) {
  const tl_sends *sends = &server->sends;
  bool is_deferred = about && !only && defer(server, message, about, is_unreliable);
  uint32_t count = only ? 1 : is_deferred ? sends->direct.count : server->sessions.count;
  tl_client_id first_full = 0;
  for (uint32_t i = 0; i < count; i++) {
    tl_session *session = only          ? only
                          : is_deferred ? tl_session_find(server, sends->direct.items[i])
                                        : server->sessions.items[i];
    if (!session) continue;
    if (sends->all.count && is_crowded(session, cost_of(message))) tl_sends_hasten(server, session);
    if (!tl_messages_send(server, session, message, about, is_unreliable) && !first_full)
      first_full = session->player.id;
  }
  return first_full;
}

void tl_sends_ask_review(tl_server *server) {
  tl_sends *sends = &server->sends;
  sends->is_ticking = true;
  for (const tl_send *send = sends->all.items; send != sends->all.items + sends->all.count; send++)
    if (send->last)
      tl_tracks_ask_review(&server->workers->track_worker, &server->world->entities.items[send->queued.entity]);
}

void tl_sends_pick_up(tl_server *server, tl_session *session, uint32_t entity) {
  tl_send *all = server->sends.all.items;
  uint32_t at = (uint32_t)tl_map_get(&server->sends.first_about, entity);
  if (!at || all[at - 1].taker == session->player.id || session->direct_tick == server->world->tick) return;
  for (all[at - 1].taker = session->player.id; at; at = all[at - 1].next) queue(server, session, all[at - 1].queued);
}

void tl_sends_clear(tl_sends *sends) {
  while (sends->all.count) {
    const tl_send *send = &sends->all.items[--sends->all.count];
    if (send->last) tl_map_remove(&sends->first_about, send->queued.entity);
    tl_blob_release(send->queued.message);
  }
  sends->bytes = 0;
  sends->is_ticking = false;
}

void tl_sends_destroy(tl_sends *sends) {
  tl_sends_clear(sends);
  tl_map_destroy(&sends->first_about);
  tl_release(sends->all.items);
  tl_release(sends->direct.items);
  tl_release(sends->sorting.items);
}
