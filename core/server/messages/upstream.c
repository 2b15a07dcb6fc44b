/* Reads what a client sends beside its acknowledgement, and answers it. docs/messages.md has the layout. */
#include "server/internal.h"

/* A client numbers on through an outage, so after this long its counters may be anywhere ahead. It is longer than the
 * client keeps its inputs, and than a datagram is under way. */
#define OUTAGE_SECONDS 30.0

enum { UNRELIABLE_QUEUE_BYTES_MAX = 16384, INPUT_ACK_BYTES = 10 };

/* Where that input belongs; NULL if it is done with, or too far ahead. */
static tl_input *place_for(tl_memory *memory, tl_message_queue *messages, uint64_t sequence) {
  tl_ring *inputs = &messages->inputs;
  if (sequence <= messages->received || sequence - inputs->head > TL_INPUTS_MAX) return NULL;
  if (sequence > inputs->tail && !tl_ring_reserve(memory, inputs, tl_input, (size_t)(sequence - inputs->tail)))
    return NULL;
  while (inputs->tail < sequence) tl_ring_at(inputs, tl_input, inputs->tail++)->size = 0;
  return tl_ring_at(inputs, tl_input, sequence - 1);
}

static bool follows_outage(const tl_server *server, int64_t tick, int64_t last) {
  return (double)(tick - last) > OUTAGE_SECONDS * server->rules->tick_rate;
}

static void read_inputs(const tl_server *server, tl_message_queue *messages, tl_reader *reader) {
  const tl_world *world = server->world;
  uint64_t low_bits = tl_take(reader, TL_COUNTER_BITS);
  tl_input input = {.drawn = tl_expand(tl_take(reader, TL_DRAWN_BITS), TL_DRAWN_BITS, world->tick * TL_DRAWN_PARTS)};
  bool is_ahead = follows_outage(server, input.drawn / TL_DRAWN_PARTS, messages->input_tick);
  int64_t first =
      is_ahead ? (int64_t)(messages->received + 1 + tl_low_bits(low_bits - messages->received - 1, TL_COUNTER_BITS))
               : tl_expand(low_bits, TL_COUNTER_BITS, (int64_t)messages->received);
  reader->failed |= first < 1;
  if (reader->failed) return;
  messages->input_tick = world->tick;
  /* The client has given up on all before its first. */
  tl_ring *inputs = &messages->inputs;
  uint64_t sequence = (uint64_t)first - 1;
  if (sequence > inputs->tail) inputs->head = inputs->tail = sequence;
  if (sequence > messages->received) messages->received = sequence;
  while (tl_take(reader, 1) && !reader->failed) {
    sequence += 1 + tl_take_bounded(reader, 0, TL_INPUTS_MAX);
    input.drawn += tl_unzigzag(tl_take_bounded(reader, 5, UINT32_MAX));
    if (tl_take(reader, 1)) {
      input.size = (uint8_t)tl_take_bounded(reader, 2, TL_INPUT_BYTES_MAX);
      tl_take_bytes(reader, input.bytes, input.size);
    }
    reader->failed |= !input.size;
    tl_input *place = reader->failed ? NULL : place_for(world->memory, messages, sequence);
    if (place && !place->size) *place = input;
  }
  while (messages->received < inputs->tail && tl_ring_at(inputs, tl_input, messages->received)->size)
    messages->received++;
}

/* A datagram that came twice, or after a later one, is left out. */
static void read_unreliable(const tl_server *server, tl_message_queue *messages, tl_reader *reader) {
  uint16_t serial = (uint16_t)tl_take(reader, TL_COUNTER_BITS);
  uint8_t bytes[TL_PAYLOAD_MAX];
  size_t size = (size_t)tl_take_bounded(reader, 5, sizeof bytes);
  tl_take_bytes(reader, bytes, size);
  reader->failed |= tl_unreliable_prefix(bytes, size, size) != size;
  int64_t tick = server->world->tick;
  bool is_new =
      (int16_t)(serial - messages->unreliable_serial) > 0 || follows_outage(server, tick, messages->unreliable_tick);
  if (reader->failed || !is_new || messages->unreliable_in.count > UNRELIABLE_QUEUE_BYTES_MAX) return;
  messages->unreliable_serial = serial;
  messages->unreliable_tick = tick;
  tl_append(server->world->memory, &messages->unreliable_in, bytes, size);
}

bool tl_messages_read(tl_server *server, tl_session *session, tl_reader *reader) {
  tl_world *world = server->world;
  tl_message_queue *messages = tl_session_messages(server, session);
  if (!messages) return false;
  messages->heard_tick = world->tick;
  session->owes_heartbeat = true;
  if (tl_take(reader, 1)) read_inputs(server, messages, reader);
  if (tl_take(reader, 1) && !reader->failed) read_unreliable(server, messages, reader);
  if (!tl_take(reader, 1) || reader->failed) return !reader->failed && tl_at_end(reader);
  /* With no room the chunk goes unanswered, and comes again. */
  return messages->receiver.bytes.count - messages->receiver.dropped > TL_MESSAGE_BYTES_MAX + TL_PAYLOAD_MAX ||
         tl_receiver_read(world->memory, &messages->receiver, reader);
}

/* The client compares its prediction with the avatar's keyframe only once it has the one that is named here. */
static void name_avatar(const tl_server *server, const tl_session *session, tl_input_ack *input_ack) {
  uint32_t index = (uint32_t)tl_map_get(&session->slot_of, session->player.avatar);
  const tl_slot *slot = index ? &session->slots.items[index - 1] : NULL;
  if (!slot || slot->is_withheld || slot->tier != server->rules->avatar_tier) return;
  const tl_keyframe *keyframe = tl_slot_keyframe(server, slot);
  if (keyframe->tier != slot->tier &&
      !tl_keyframe_is_settled(&server->tracks, keyframe, &server->world->entities.items[slot->entity]))
    return;
  input_ack->avatar_slot = index;
  /* A settled keyframe is not sent again when only its tier changes, and then the last one sent holds. */
  bool is_unsent = tl_bit_test(session->pending.items, index - 1) || slot->sent == keyframe || !slot->sent;
  input_ack->avatar_age =
      (uint64_t)(server->world->tick - (is_unsent ? tl_max(keyframe->tick, slot->joined) : slot->sent->tick));
}

int64_t tl_session_overhead(const tl_server *server, const tl_session *session) {
  bool has_spoken = session->messages && session->messages->heard_tick != TL_NEVER;
  return TL_DATAGRAM_OVERHEAD + (server->input_types || has_spoken ? INPUT_ACK_BYTES : 0);
}

bool tl_messages_input_ack(const tl_server *server, const tl_session *session, tl_input_ack *input_ack) {
  const tl_message_queue *messages = session->messages;
  bool predicts = server->rules->predicts && session->player.avatar;
  if (!predicts && !(messages && (double)(server->world->tick - messages->heard_tick) < server->rules->tick_rate))
    return false;
  *input_ack = (tl_input_ack){0};
  if (predicts) name_avatar(server, session, input_ack);
  if (!messages) return true;
  input_ack->handled = (uint64_t)messages->handled;
  input_ack->handled_age = messages->handled ? (uint64_t)(server->world->tick - messages->handled_tick) : 0;
  input_ack->received = messages->received;
  input_ack->backlog = messages->received - messages->inputs.head;
  input_ack->next_chunk = (uint64_t)messages->receiver.next_chunk;
  input_ack->early_chunks = tl_receiver_early(&messages->receiver);
  return true;
}
