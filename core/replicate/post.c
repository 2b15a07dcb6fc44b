/* Holds a client's messages until it may have them. A reliable one that waits holds up the rest, which keeps their
 * order. The parcels about each slot are chained, so that the work follows them and not the length of the queue. */
#include "replicate/replicator.h"

/* An unreliable event that has waited this long for room, beyond two round trips for its entity, is dropped. */
#define STALE_SECONDS 1.0

enum { QUEUE_BYTES_MAX = 4 << 20, LOOSE_QUEUE_BYTES_MAX = 16384 };

static tl_parcel *parcel_at(const tl_post *post, uint64_t at) { return tl_ring_at(&post->parcels, tl_parcel, at); }

tl_post *tl_session_post(tl_replicator *replicator, tl_session *session) {
  if (session->post) return session->post;
  size_t kinds = replicator->input_types ? replicator->input_types->kinds.count : 0;
  tl_post *post = session->post = tl_allocate(replicator->world->memory, sizeof *post + kinds * sizeof *post->accounts);
  replicator->has_posts = true;
  if (!post) return NULL;
  *post = (tl_post){.heard_tick = TL_NEVER, .complained_tick = TL_NEVER};
  tl_post_open_accounts(replicator, post);
  return post;
}

static void release_parcels(tl_ring *parcels) {
  for (uint64_t at = parcels->head; at != parcels->tail; at++)
    tl_blob_release(tl_ring_at(parcels, tl_parcel, at)->message);
  tl_release(parcels->items);
}

void tl_post_destroy(tl_post *post) {
  if (!post) return;
  release_parcels(&post->parcels);
  release_parcels(&post->loose_parcels);
  tl_receiver_destroy(&post->receiver);
  void *blocks[] = {post->by_slot.items,  post->ended.items,  post->loose_out.items,
                    post->loose_in.items, post->inputs.items, post};
  for (size_t i = 0; i < TL_COUNT(blocks); i++) tl_release(blocks[i]);
}

bool tl_post_send(tl_replicator *replicator, tl_session *session, tl_blob *message, tl_id about, bool is_loose) {
  if (session->is_cut_off && message->bytes[0] != TL_MESSAGE_COMPLAINT) return true;
  uint32_t index = about ? tl_world_find(replicator->world, about) : 0;
  tl_parcel parcel = {.message = message,
                      .about = about,
                      .slot = (uint32_t)tl_map_get(&session->slot_of, index),
                      .serial = replicator->serial,
                      .state = about ? TL_PARCEL_NEW : TL_PARCEL_READY,
                      .is_loose = is_loose,
                      .entity = index};
  if (about && !parcel.slot && !tl_session_may_gain(replicator, session, index)) return true;
  return tl_post_queue(replicator, session, parcel);
}

bool tl_post_queue(tl_replicator *replicator, tl_session *session, tl_parcel parcel) {
  tl_memory *memory = replicator->world->memory;
  tl_post *post = tl_session_post(replicator, session);
  if (!post) return false;
  tl_ring *parcels = parcel.is_loose ? &post->loose_parcels : &post->parcels;
  size_t cost = parcel.message->size + sizeof parcel,
         *bytes = parcel.is_loose ? &post->loose_bytes : &post->parcel_bytes;
  if (*bytes + session->sender.bytes.count + cost > QUEUE_BYTES_MAX ||
      (parcel.is_loose && post->loose_out.count > LOOSE_QUEUE_BYTES_MAX) ||
      !tl_ring_reserve(memory, parcels, tl_parcel, 1))
    return false;
  *tl_ring_at(parcels, tl_parcel, parcels->tail++) = parcel;
  *bytes += cost;
  tl_blob_retain(parcel.message);
  return true;
}

/* At most one a second, so that a client cannot fill its own queue. */
void tl_post_complain(tl_replicator *replicator, tl_session *session, tl_complaint complaint) {
  tl_world *world = replicator->world;
  tl_blob *message;
  if ((double)(world->tick - session->post->complained_tick) < replicator->rules->tick_rate ||
      !tl_blob_create(world->memory, (uint8_t[]){TL_MESSAGE_COMPLAINT, (uint8_t)complaint}, 2, &message))
    return;
  session->post->complained_tick = world->tick;
  tl_post_send(replicator, session, message, 0, false);
  tl_blob_release(message);
}

/* Chains hold positions + 1. These give the newest queued parcel about a slot, and the one before another; or 0. */
static uint64_t newest_about(const tl_post *post, uint32_t slot) {
  uint64_t place = slot < post->by_slot.capacity ? post->by_slot.items[slot].newest : 0;
  return place > post->parcels.head ? place : 0;
}

static uint64_t before(const tl_post *post, uint64_t place) {
  uint32_t back = parcel_at(post, place - 1)->back;
  return back && place - back > post->parcels.head ? place - back : 0;
}

static void chain(tl_post *post, uint32_t slot, uint64_t place) {
  uint64_t later = 0, earlier = newest_about(post, slot);
  for (; earlier > place; earlier = before(post, earlier)) later = earlier;
  parcel_at(post, place - 1)->back = earlier ? (uint32_t)(place - earlier) : 0;
  parcel_at(post, place - 1)->is_chained = true;
  if (later)
    parcel_at(post, later - 1)->back = (uint32_t)(later - place);
  else
    post->by_slot.items[slot].newest = place;
}

static void decide_new_parcels(const tl_post *post, uint32_t slot, uint8_t state) {
  for (uint64_t place = newest_about(post, slot); place; place = before(post, place))
    if (parcel_at(post, place - 1)->state == TL_PARCEL_NEW) parcel_at(post, place - 1)->state = state;
}

/* What is said of an entity on the tick that it hides is hidden with it. */
void tl_post_slot_hides(tl_session *session, uint32_t slot) { decide_new_parcels(session->post, slot, TL_PARCEL_VOID); }

void tl_post_slot_ends(tl_replicator *replicator, tl_session *session, uint32_t slot) {
  decide_new_parcels(session->post, slot, session->annexes.items[slot].has_died ? TL_PARCEL_WAITING : TL_PARCEL_VOID);
  if (!session->is_foreign) tl_heap_push(replicator->world->memory, &session->post->ended, slot, slot);
}

/* A client that has heard a slot end had the entity if it acknowledged a keyframe, or if the end brought one. */
void tl_post_slot_is_freed(tl_session *session, uint32_t slot) {
  tl_post *post = session->post;
  const tl_slot *freed = &session->slots.items[slot];
  bool was_had = freed->acknowledged[0] || (session->annexes.items[slot].has_died && freed->was_sent);
  for (uint64_t place = newest_about(post, slot); place; place = before(post, place)) {
    tl_parcel *parcel = parcel_at(post, place - 1);
    if (parcel->state <= TL_PARCEL_WAITING) parcel->state = was_had ? TL_PARCEL_READY : TL_PARCEL_VOID;
    parcel->is_chained = false;
  }
  if (slot < post->by_slot.capacity) post->by_slot.items[slot] = (tl_slot_messages){0};
}

/* Finds the slot of a new parcel's entity, or voids it. Returns whether it has one. */
static bool find_slot(const tl_replicator *replicator, const tl_session *session, tl_parcel *parcel) {
  if (parcel->slot) {
    const tl_slot *slot = &session->slots.items[parcel->slot - 1];
    const tl_annex *annex = &session->annexes.items[parcel->slot - 1];
    if (slot->entity == parcel->entity && ((slot->state == TL_SLOT_VIEWED && !annex->is_kept) || annex->has_died))
      return true;
    parcel->state = TL_PARCEL_VOID;
    return false;
  }
  uint32_t index = tl_world_find(replicator->world, parcel->about) == parcel->entity ? parcel->entity : 0;
  parcel->slot = (uint32_t)tl_map_get(&session->slot_of, index);
  if (!parcel->slot && !(index && session->is_waiting)) parcel->state = TL_PARCEL_VOID;
  return parcel->slot;
}

/* A parcel follows its entity's entry, and the end of any earlier entity of that id. */
static void advance(const tl_session *session, tl_parcel *parcel) {
  const tl_slot *slot = &session->slots.items[parcel->slot - 1];
  bool is_withheld = slot->state == TL_SLOT_VIEWED && slot->is_withheld;
  if (is_withheld && session->is_cut_off && (parcel->state == TL_PARCEL_NEW || !slot->acknowledged[0]))
    parcel->state = TL_PARCEL_VOID;
  if (parcel->state == TL_PARCEL_NEW && !is_withheld) parcel->state = TL_PARCEL_WAITING;
  if (parcel->state == TL_PARCEL_WAITING && slot->acknowledged[0] &&
      (session->is_foreign || !tl_slot_earlier_stay(session, parcel->slot - 1, parcel->about)))
    parcel->state = TL_PARCEL_READY;
}

static void file_new_parcels(const tl_replicator *replicator, tl_session *session) {
  tl_post *post = session->post;
  uint64_t at = post->undecided - post->parcels.head <= post->parcels.tail - post->parcels.head ? post->undecided
                                                                                                : post->parcels.head;
  for (post->undecided = at; at != post->parcels.tail; at++) {
    tl_parcel *parcel = parcel_at(post, at);
    if (parcel->state == TL_PARCEL_NEW && !parcel->is_chained && find_slot(replicator, session, parcel) &&
        tl_reserve(replicator->world->memory, &post->by_slot, parcel->slot))
      chain(post, parcel->slot - 1, at + 1);
    if (parcel->state == TL_PARCEL_NEW && parcel->is_chained) advance(session, parcel);
    if (parcel->state != TL_PARCEL_NEW && at == post->undecided) post->undecided++;
  }
}

static bool add_end_marker(tl_memory *memory, tl_session *session, tl_id id, uint32_t slot) {
  tl_writer writer;
  if (!tl_sender_begin(memory, &session->sender, TL_MESSAGE_END, 32, &writer)) return false;
  tl_put_number(&writer, id, 10);
  tl_put_number(&writer, slot, 6);
  tl_sender_finish(&session->sender, &writer);
  return true;
}

/* A slot's last record may overtake the messages about it, so it tells the client to wait for a marker behind them. */
static void mark_ends(const tl_replicator *replicator, tl_session *session) {
  tl_post *post = session->post;
  while (post->ended.count) {
    uint32_t slot = (uint32_t)tl_heap_pop(&post->ended).item;
    const tl_slot *ending = &session->slots.items[slot];
    if ((ending->state != TL_SLOT_LEAVING && ending->state != TL_SLOT_DYING) || slot >= post->by_slot.capacity)
      continue;
    uint64_t place = newest_about(post, slot);
    while (place && parcel_at(post, place - 1)->state == TL_PARCEL_VOID) place = before(post, place);
    if (place) parcel_at(post, place - 1)->is_last = true;
    session->annexes.items[slot].has_marker =
        place || (post->by_slot.items[slot].stream_end > session->sender.delivered &&
                  add_end_marker(replicator->world->memory, session, tl_slot_id(replicator->world, ending), slot));
  }
}

static bool is_stale(const tl_replicator *replicator, const tl_session *session, const uint8_t *bytes, size_t size) {
  tl_reader message = {.bytes = bytes, .size = size, .bits = 8};
  int64_t age = replicator->world->tick - (int64_t)tl_take(&message, 8 * TL_EVENT_TICK_BYTES);
  double seconds = STALE_SECONDS + (tl_take_number(&message, 0) ? 2 * session->rtt : 0);
  return (double)age > seconds * replicator->rules->tick_rate;
}

static void drop_stale_loose(const tl_replicator *replicator, tl_session *session) {
  tl_bytes *run = &session->post->loose_out;
  size_t stale = 0;
  tl_reader message;
  while (tl_loose_peek(run->items + stale, run->count - stale, &message) &&
         is_stale(replicator, session, message.bytes, message.size))
    stale += TL_LOOSE_SIZE_BYTES + message.size;
  tl_drop_front(run, stale);
}

/* Whether the parcel's entity ended on that tick, and another has had its id since. */
static bool has_successor(const tl_world *world, const tl_session *session, const tl_parcel *parcel, int64_t tick) {
  const tl_slot *slot = parcel->slot ? &session->slots.items[parcel->slot - 1] : NULL;
  if (!slot || slot->state == TL_SLOT_VIEWED || !slot->frees_id) return false;
  return tl_slot_ended_at(world, session, parcel->slot - 1) == tick &&
         (tl_world_find(world, parcel->about) || tl_map_get(&session->freed_ids, parcel->about) != parcel->slot);
}

/* One that a client could take to be about a successor is dated a tick early. */
static bool append_loose(const tl_world *world, tl_session *session, const tl_parcel *parcel) {
  const tl_blob *message = parcel->message;
  tl_bytes *run = &session->post->loose_out;
  if (!tl_loose_append(world->memory, run, message->bytes, message->size)) return false;
  uint8_t *date = run->items + run->count - message->size + 1;
  uint64_t tick = tl_load_le(date, TL_EVENT_TICK_BYTES);
  if (has_successor(world, session, parcel, (int64_t)tick)) tl_store_le(date, tick - 1, TL_EVENT_TICK_BYTES);
  return true;
}

/* Returns whether the parcel is done with. */
static bool pass_on_loose(const tl_replicator *replicator, tl_session *session, tl_parcel *parcel) {
  const tl_blob *message = parcel->message;
  if (parcel->state <= TL_PARCEL_WAITING && find_slot(replicator, session, parcel))
    advance(session, parcel), session->needs_births = true;
  if (parcel->state <= TL_PARCEL_WAITING) return is_stale(replicator, session, message->bytes, message->size);
  if (parcel->state == TL_PARCEL_VOID) return true;
  if (session->is_foreign)
    return session->carrier->translator->post(session->transport, message) ||
           is_stale(replicator, session, message->bytes, message->size);
  return append_loose(replicator->world, session, parcel);
}

static void dispatch_loose(const tl_replicator *replicator, tl_session *session) {
  tl_post *post = session->post;
  tl_ring *parcels = &post->loose_parcels;
  uint64_t kept = parcels->head;
  if (post->loose_out.count) drop_stale_loose(replicator, session);
  for (uint64_t at = parcels->head; at != parcels->tail; at++) {
    tl_parcel *parcel = tl_ring_at(parcels, tl_parcel, at);
    if (!pass_on_loose(replicator, session, parcel)) {
      *tl_ring_at(parcels, tl_parcel, kept++) = *parcel;
      continue;
    }
    post->loose_bytes -= parcel->message->size + sizeof *parcel;
    tl_blob_release(parcel->message);
  }
  parcels->tail = kept;
}

/* The oldest reliable parcel, if it may go. */
static tl_parcel *next_ready(tl_session *session) {
  tl_post *post = session->post;
  for (; post->parcels.head != post->parcels.tail; post->parcels.head++) {
    tl_parcel *parcel = parcel_at(post, post->parcels.head);
    if (parcel->state == TL_PARCEL_WAITING) advance(session, parcel);
    if (parcel->state != TL_PARCEL_VOID) return parcel->state == TL_PARCEL_READY ? parcel : NULL;
    post->parcel_bytes -= parcel->message->size + sizeof *parcel;
    tl_blob_release(parcel->message);
  }
  return NULL;
}

void tl_post_dispatch(tl_replicator *replicator, tl_session *session) {
  file_new_parcels(replicator, session);
  mark_ends(replicator, session);
  for (tl_parcel *parcel; (parcel = next_ready(session)) && session->is_foreign &&
                          session->carrier->translator->post(session->transport, parcel->message);)
    parcel->state = TL_PARCEL_VOID;
  dispatch_loose(replicator, session);
}

bool tl_post_has_ready(tl_session *session) { return session->post && next_ready(session); }

void tl_post_admit(tl_memory *memory, tl_session *session, size_t bytes) {
  tl_post *post = session->post;
  tl_sender *sender = &session->sender;
  uint64_t end = tl_sender_end(sender) + bytes;
  for (tl_parcel *parcel; post && (parcel = next_ready(session)) && tl_sender_end(sender) < end;) {
    if (post->admitted < parcel->message->size &&
        !tl_sender_add_part(memory, sender, TL_LANE_EVENTS, parcel->message, &post->admitted,
                            (size_t)(end - tl_sender_end(sender))))
      return;
    if (post->admitted < parcel->message->size ||
        (parcel->is_last && !add_end_marker(memory, session, parcel->about, parcel->slot - 1)))
      return;
    if (parcel->is_chained) post->by_slot.items[parcel->slot - 1].stream_end = tl_sender_end(sender);
    post->admitted = 0;
    parcel->state = TL_PARCEL_VOID;
  }
}
