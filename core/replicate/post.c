/* Holds a client's messages until it may have them. One that waits holds up the rest, which keeps their order. */
#include "replicate/replicator.h"

enum {
  QUEUE_BYTES_MAX = 4 << 20,
  LOOSE_QUEUE_BYTES_MAX = 16384,
  STREAM_BYTES_MAX = 2 * TL_CHUNK_WINDOW * TL_CHUNK_BYTES_MAX
};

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

void tl_post_destroy(tl_post *post) {
  if (!post) return;
  for (uint64_t at = post->parcels.head; at != post->parcels.tail; at++)
    tl_blob_release(tl_ring_at(&post->parcels, tl_parcel, at)->message);
  tl_receiver_destroy(&post->receiver);
  void *blocks[] = {post->parcels.items, post->loose_out.items, post->loose_in.items, post->inputs.items, post};
  for (size_t i = 0; i < TL_COUNT(blocks); i++) tl_release(blocks[i]);
}

bool tl_post_send(tl_replicator *replicator, tl_session *session, tl_blob *message, tl_id about, bool is_loose) {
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
  tl_post *post = tl_session_post(replicator, session);
  size_t cost = parcel.message->size + sizeof parcel;
  if (!post || post->parcel_bytes + session->sender.bytes.count + cost > QUEUE_BYTES_MAX ||
      (parcel.is_loose && post->loose_out.count > LOOSE_QUEUE_BYTES_MAX) ||
      !tl_ring_reserve(replicator->world->memory, &post->parcels, tl_parcel, 1))
    return false;
  *tl_ring_at(&post->parcels, tl_parcel, post->parcels.tail++) = parcel;
  post->parcel_bytes += cost;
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

void tl_post_slot_ends(tl_replicator *replicator, tl_session *session, uint32_t index) {
  const tl_slot *slot = &session->slots.items[index];
  bool has_died = replicator->world->entities.items[slot->entity].flags & TL_DESPAWNED && !slot->is_withheld;
  tl_ring *parcels = &session->post->parcels;
  for (uint64_t at = parcels->head; at != parcels->tail; at++) {
    tl_parcel *parcel = tl_ring_at(parcels, tl_parcel, at);
    if (parcel->slot != index + 1 || parcel->state > TL_PARCEL_WAITING) continue;
    /* What is said of an entity on the tick that it hides is hidden with it. */
    bool was_seen = has_died || parcel->state == TL_PARCEL_WAITING;
    parcel->state = was_seen && slot->acknowledged[0] ? TL_PARCEL_READY
                    : has_died && slot->was_sent      ? TL_PARCEL_WAITING
                                                      : TL_PARCEL_VOID;
  }
}

/* What still waits on a slot is about a short life, which the client has now heard of. */
void tl_post_slot_is_freed(tl_session *session, uint32_t index) {
  tl_ring *parcels = &session->post->parcels;
  for (uint64_t at = parcels->head; at != parcels->tail; at++) {
    tl_parcel *parcel = tl_ring_at(parcels, tl_parcel, at);
    if (parcel->slot == index + 1 && parcel->state == TL_PARCEL_WAITING) parcel->state = TL_PARCEL_READY;
  }
}

static void advance(const tl_replicator *replicator, const tl_session *session, tl_parcel *parcel) {
  if (parcel->state == TL_PARCEL_NEW && !parcel->slot) {
    uint32_t index = tl_world_find(replicator->world, parcel->about) == parcel->entity ? parcel->entity : 0;
    parcel->slot = (uint32_t)tl_map_get(&session->slot_of, index);
    if (!parcel->slot && !(index && session->is_waiting)) parcel->state = TL_PARCEL_VOID;
  }
  if (parcel->state > TL_PARCEL_WAITING || !parcel->slot) return;
  const tl_slot *slot = &session->slots.items[parcel->slot - 1];
  if (parcel->state == TL_PARCEL_NEW && !slot->is_withheld) parcel->state = TL_PARCEL_WAITING;
  if (parcel->state == TL_PARCEL_WAITING && slot->acknowledged[0]) parcel->state = TL_PARCEL_READY;
}

static bool hand_over(tl_memory *memory, tl_session *session, const tl_parcel *parcel) {
  const tl_blob *message = parcel->message;
  if (session->is_foreign) return session->carrier->translator->post(session->transport, message) || parcel->is_loose;
  if (parcel->is_loose) return tl_loose_append(memory, &session->post->loose_out, message->bytes, message->size);
  /* The rest waits here, shared between clients, rather than in each one's stream. */
  return session->sender.bytes.count <= STREAM_BYTES_MAX &&
         tl_sender_add(memory, &session->sender, message->bytes, message->size);
}

void tl_post_dispatch(tl_replicator *replicator, tl_session *session) {
  tl_memory *memory = replicator->world->memory;
  tl_post *post = session->post;
  tl_ring *parcels = &post->parcels;
  bool is_held_up = false;
  for (uint64_t at = parcels->head; at != parcels->tail; at++) {
    tl_parcel *parcel = tl_ring_at(parcels, tl_parcel, at);
    advance(replicator, session, parcel);
    if (parcel->state == TL_PARCEL_READY && (parcel->is_loose || !is_held_up) && hand_over(memory, session, parcel))
      parcel->state = TL_PARCEL_VOID;
    is_held_up |= parcel->state != TL_PARCEL_VOID && !parcel->is_loose;
    if (parcel->state != TL_PARCEL_VOID || at != parcels->head) continue;
    post->parcel_bytes -= parcel->message->size + sizeof *parcel;
    tl_blob_release(parcel->message);
    parcels->head++;
  }
}
