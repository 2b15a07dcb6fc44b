#include "replicate/replicator.h"

/* `send` must be able to say that a queue is full. So nothing is deferred for a client with more than this queued, and
 * no more than this is deferred in all; together they are well short of the limit. */
enum { BYTES_MAX = 1 << 20, LOOSE_BYTES_MAX = 4096 };

/* Room is found ahead for this many parcels, so that `send` can also report a want of memory. */
enum { SPARE_PARCELS = 16 };

static size_t cost_of(const tl_blob *message) { return message->size + sizeof(tl_parcel); }

static bool is_crowded(const tl_session *session, size_t more) {
  const tl_post *post = session->post;
  return (post ? post->parcel_bytes + post->loose_bytes : 0) + session->sender.bytes.count + more > BYTES_MAX ||
         (post && post->loose_out.count > LOOSE_BYTES_MAX);
}

static bool is_direct(const tl_replicator *replicator, const tl_session *session) {
  return session->direct_tick == replicator->world->tick + 1;
}

/* Out of memory, a client cannot be given what was accepted for it in order, so it is not left to go on without. */
static void give_up(const tl_session *session) {
  if (session->carrier) session->carrier->hang_up(session->transport);
}

static void queue(tl_replicator *replicator, tl_session *session, tl_parcel parcel) {
  if (session->is_cut_off) return;
  parcel.slot = (uint32_t)tl_map_get(&session->slot_of, parcel.entity);
  session->is_out_of_order = true;
  if (!tl_post_queue(replicator, session, parcel) && !parcel.is_loose) give_up(session);
}

static int32_t serial_at(const tl_sends *sends, const tl_ring *parcels, uint64_t at) {
  return (int32_t)(tl_ring_at(parcels, tl_parcel, at)->serial - sends->all.items->parcel.serial);
}

/* Those of this tick are at the end. False when out of memory. */
static bool sort(tl_replicator *replicator, tl_ring *parcels) {
  tl_sends *sends = &replicator->sends;
  tl_memory *memory = replicator->world->memory;
  tl_heap *heap = &replicator->workers->heap;
  uint64_t first = parcels->tail;
  bool is_sorted = true;
  for (int32_t later = INT32_MAX; first != parcels->head && serial_at(sends, parcels, first - 1) >= 0; first--) {
    is_sorted &= serial_at(sends, parcels, first - 1) <= later;
    later = serial_at(sends, parcels, first - 1);
  }
  size_t count = (size_t)(parcels->tail - first);
  if (is_sorted) return true;
  if (!tl_reserve(memory, heap, count) || !tl_reserve(memory, &sends->sorting, count)) return false;
  for (uint64_t i = 0; i < count; i++) {
    sends->sorting.items[i] = *tl_ring_at(parcels, tl_parcel, first + i);
    tl_heap_push(memory, heap, serial_at(sends, parcels, first + i), i);
  }
  for (uint64_t at = first; heap->count; at++)
    *tl_ring_at(parcels, tl_parcel, at) = sends->sorting.items[tl_heap_pop(heap).item];
  return true;
}

void tl_sends_restore_order(tl_replicator *replicator, tl_session *session) {
  session->is_out_of_order = false;
  if (!session->post) return;
  sort(replicator, &session->post->loose_parcels);
  if (!sort(replicator, &session->post->parcels)) give_up(session);
}

void tl_sends_hasten(tl_replicator *replicator, tl_session *session) {
  tl_sends *sends = &replicator->sends;
  if (sends->is_ticking || is_direct(replicator, session)) return;
  session->direct_tick = replicator->world->tick + 1;
  if (!sends->all.count) return;
  if (!tl_push(replicator->world->memory, &sends->direct, session->id)) give_up(session);
  for (const tl_send *send = sends->all.items; send != sends->all.items + sends->all.count; send++)
    if (tl_session_has(session, send->parcel.entity) || tl_session_may_gain(replicator, session, send->parcel.entity))
      queue(replicator, session, send->parcel);
  tl_sends_restore_order(replicator, session);
}

static bool find_direct(tl_replicator *replicator) {
  tl_words *direct = &replicator->sends.direct;
  tl_memory *memory = replicator->world->memory;
  if (!tl_reserve(memory, direct, replicator->sessions.count) ||
      !tl_reserve(memory, &replicator->sends.sorting, SPARE_PARCELS) ||
      !tl_reserve(memory, &replicator->workers->heap, SPARE_PARCELS))
    return false;
  direct->count = 0;
  for (uint32_t i = 0; i < replicator->sessions.count; i++) {
    tl_session *session = replicator->sessions.items[i];
    tl_post *post = tl_session_post(replicator, session);
    if (!post || is_crowded(session, 0) || !tl_ring_reserve(memory, &post->parcels, tl_parcel, SPARE_PARCELS))
      session->direct_tick = replicator->world->tick + 1;
    if (is_direct(replicator, session)) direct->items[direct->count++] = session->id;
  }
  return true;
}

static bool defer(tl_replicator *replicator, tl_blob *message, tl_id about, bool is_loose) {
  tl_sends *sends = &replicator->sends;
  tl_memory *memory = replicator->world->memory;
  if (sends->is_ticking || sends->bytes + cost_of(message) > BYTES_MAX ||
      !tl_reserve(memory, &sends->all, sends->all.count + 1) || !tl_map_reserve(memory, &sends->first_about, 1) ||
      (!sends->all.count && !find_direct(replicator)))
    return false;
  uint32_t entity = tl_world_find(replicator->world, about), first = (uint32_t)tl_map_get(&sends->first_about, entity);
  tl_send *all = sends->all.items;
  all[sends->all.count++] = (tl_send){.parcel = {.message = message,
                                                 .about = about,
                                                 .serial = ++replicator->serial,
                                                 .state = TL_PARCEL_NEW,
                                                 .is_loose = is_loose,
                                                 .entity = entity}};
  replicator->serial++;
  if (first)
    all[all[first - 1].last - 1].next = sends->all.count;
  else
    tl_map_put(memory, &sends->first_about, entity, first = sends->all.count);
  all[first - 1].last = sends->all.count;
  sends->bytes += cost_of(message);
  tl_blob_retain(message);
  return true;
}

tl_client_id tl_replicator_send(tl_replicator *replicator, tl_session *only, tl_blob *message, tl_id about,
                                bool is_loose) {
  const tl_sends *sends = &replicator->sends;
  bool is_deferred = about && !only && defer(replicator, message, about, is_loose);
  uint32_t count = only ? 1 : is_deferred ? sends->direct.count : replicator->sessions.count;
  tl_client_id first_full = 0;
  for (uint32_t i = 0; i < count; i++) {
    tl_session *session = only          ? only
                          : is_deferred ? tl_session_find(replicator, sends->direct.items[i])
                                        : replicator->sessions.items[i];
    if (!session) continue;
    if (sends->all.count && is_crowded(session, cost_of(message))) tl_sends_hasten(replicator, session);
    if (!tl_post_send(replicator, session, message, about, is_loose) && !first_full) first_full = session->id;
  }
  return first_full;
}

void tl_sends_ask_review(tl_replicator *replicator) {
  tl_sends *sends = &replicator->sends;
  sends->is_ticking = true;
  for (const tl_send *send = sends->all.items; send != sends->all.items + sends->all.count; send++)
    if (send->last)
      tl_tracks_ask_review(&replicator->workers->hand, &replicator->world->entities.items[send->parcel.entity]);
}

void tl_sends_pick_up(tl_replicator *replicator, tl_session *session, uint32_t entity) {
  tl_send *all = replicator->sends.all.items;
  uint32_t at = (uint32_t)tl_map_get(&replicator->sends.first_about, entity);
  if (!at || all[at - 1].taker == session->id || session->direct_tick == replicator->world->tick) return;
  for (all[at - 1].taker = session->id; at; at = all[at - 1].next) queue(replicator, session, all[at - 1].parcel);
}

void tl_sends_clear(tl_sends *sends) {
  while (sends->all.count) {
    const tl_send *send = &sends->all.items[--sends->all.count];
    if (send->last) tl_map_remove(&sends->first_about, send->parcel.entity);
    tl_blob_release(send->parcel.message);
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
