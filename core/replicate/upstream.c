/* Reads what a client sends beside its acknowledgement, and answers it. docs/messages.md has the layout. */
#include "replicate/replicator.h"

/* A client numbers on through an outage, so after this long its counters may be anywhere ahead. It is longer than the
 * client keeps its inputs, and than a datagram is under way. */
#define OUTAGE_SECONDS 30.0

enum { LOOSE_QUEUE_BYTES_MAX = 16384, RECEIPT_BYTES = 10 };

/* Where that input belongs; NULL if it is done with, or too far ahead. */
static tl_input *place_for(tl_memory *memory, tl_post *post, uint64_t sequence) {
  tl_ring *inputs = &post->inputs;
  if (sequence <= post->received || sequence - inputs->head > TL_INPUTS_MAX) return NULL;
  if (sequence > inputs->tail && !tl_ring_reserve(memory, inputs, tl_input, (size_t)(sequence - inputs->tail)))
    return NULL;
  while (inputs->tail < sequence) tl_ring_at(inputs, tl_input, inputs->tail++)->size = 0;
  return tl_ring_at(inputs, tl_input, sequence - 1);
}

static bool follows_outage(const tl_replicator *replicator, int64_t tick, int64_t last) {
  return (double)(tick - last) > OUTAGE_SECONDS * replicator->rules->tick_rate;
}

static void read_inputs(const tl_replicator *replicator, tl_post *post, tl_reader *reader) {
  const tl_world *world = replicator->world;
  uint64_t low_bits = tl_take(reader, TL_COUNTER_BITS);
  tl_input input = {.drawn = tl_expand(tl_take(reader, TL_DRAWN_BITS), TL_DRAWN_BITS, world->tick * TL_DRAWN_PARTS)};
  bool is_ahead = follows_outage(replicator, input.drawn / TL_DRAWN_PARTS, post->input_tick);
  int64_t first = is_ahead ? (int64_t)(post->received + 1 + tl_low_bits(low_bits - post->received - 1, TL_COUNTER_BITS))
                           : tl_expand(low_bits, TL_COUNTER_BITS, (int64_t)post->received);
  reader->failed |= first < 1;
  if (reader->failed) return;
  post->input_tick = world->tick;
  /* The client has given up on all before its first. */
  tl_ring *inputs = &post->inputs;
  uint64_t sequence = (uint64_t)first - 1;
  if (sequence > inputs->tail) inputs->head = inputs->tail = sequence;
  if (sequence > post->received) post->received = sequence;
  while (tl_take(reader, 1) && !reader->failed) {
    sequence += 1 + tl_take_bounded(reader, 0, TL_INPUTS_MAX);
    input.drawn += tl_unzigzag(tl_take_bounded(reader, 5, UINT32_MAX));
    if (tl_take(reader, 1)) {
      input.size = (uint8_t)tl_take_bounded(reader, 2, TL_INPUT_BYTES_MAX);
      tl_take_bytes(reader, input.bytes, input.size);
    }
    reader->failed |= !input.size;
    tl_input *place = reader->failed ? NULL : place_for(world->memory, post, sequence);
    if (place && !place->size) *place = input;
  }
  while (post->received < inputs->tail && tl_ring_at(inputs, tl_input, post->received)->size) post->received++;
}

/* A datagram that came twice, or after a later one, is left out. */
static void read_loose(const tl_replicator *replicator, tl_post *post, tl_reader *reader) {
  uint16_t serial = (uint16_t)tl_take(reader, TL_COUNTER_BITS);
  uint8_t bytes[TL_PAYLOAD_MAX];
  size_t size = (size_t)tl_take_bounded(reader, 5, sizeof bytes);
  tl_take_bytes(reader, bytes, size);
  reader->failed |= tl_loose_prefix(bytes, size, size) != size;
  int64_t tick = replicator->world->tick;
  bool is_new = (int16_t)(serial - post->loose_serial) > 0 || follows_outage(replicator, tick, post->loose_tick);
  if (reader->failed || !is_new || post->loose_in.count > LOOSE_QUEUE_BYTES_MAX) return;
  post->loose_serial = serial;
  post->loose_tick = tick;
  tl_append(replicator->world->memory, &post->loose_in, bytes, size);
}

bool tl_post_read(tl_replicator *replicator, tl_session *session, tl_reader *reader) {
  tl_world *world = replicator->world;
  tl_post *post = tl_session_post(replicator, session);
  if (!post) return false;
  post->heard_tick = world->tick;
  session->owes_heartbeat = true;
  if (tl_take(reader, 1)) read_inputs(replicator, post, reader);
  if (tl_take(reader, 1) && !reader->failed) read_loose(replicator, post, reader);
  if (!tl_take(reader, 1) || reader->failed) return !reader->failed && tl_at_end(reader);
  /* With no room the chunk goes unanswered, and comes again. */
  return post->receiver.bytes.count - post->receiver.dropped > TL_MESSAGE_BYTES_MAX + TL_PAYLOAD_MAX ||
         tl_receiver_read(world->memory, &post->receiver, reader);
}

/* The client compares its prediction with the avatar's keyframe only once it has the one that is named here. */
static void name_avatar(const tl_replicator *replicator, const tl_session *session, tl_receipt *receipt) {
  uint32_t index = (uint32_t)tl_map_get(&session->slot_of, session->avatar);
  const tl_slot *slot = index ? &session->slots.items[index - 1] : NULL;
  if (!slot || slot->is_withheld || slot->tier != replicator->rules->avatar_tier) return;
  const tl_key *key = tl_slot_key(replicator, slot);
  if (key->tier != slot->tier &&
      !tl_key_is_settled(&replicator->tracks, key, &replicator->world->entities.items[slot->entity]))
    return;
  receipt->avatar_slot = index;
  /* A settled keyframe is not sent again when only its tier changes, and then the last one sent holds. */
  bool is_unsent = tl_bit_test(session->pending.items, index - 1) || slot->sent == key || !slot->sent;
  receipt->avatar_age =
      (uint64_t)(replicator->world->tick - (is_unsent ? tl_max(key->tick, slot->joined) : slot->sent->tick));
}

int64_t tl_session_overhead(const tl_replicator *replicator, const tl_session *session) {
  bool has_spoken = session->post && session->post->heard_tick != TL_NEVER;
  return TL_DATAGRAM_OVERHEAD + (replicator->input_types || has_spoken ? RECEIPT_BYTES : 0);
}

bool tl_post_receipt(const tl_replicator *replicator, const tl_session *session, tl_receipt *receipt) {
  const tl_post *post = session->post;
  bool predicts = replicator->rules->predicts && session->avatar;
  if (!predicts && !(post && (double)(replicator->world->tick - post->heard_tick) < replicator->rules->tick_rate))
    return false;
  *receipt = (tl_receipt){0};
  if (predicts) name_avatar(replicator, session, receipt);
  if (!post) return true;
  receipt->ordered = (uint64_t)post->ordered;
  receipt->ordered_age = post->ordered ? (uint64_t)(replicator->world->tick - post->ordered_tick) : 0;
  receipt->received = post->received;
  receipt->backlog = post->received - post->inputs.head;
  receipt->next_chunk = (uint64_t)post->receiver.next_chunk;
  receipt->early_chunks = tl_receiver_early(&post->receiver);
  return true;
}
