/* Reads the inputs and messages that follow a client's acknowledgement, and acknowledges them in turn. */
#include "protocol/upstream.h"
#include "server/animation/animator.h"
#include "server/interest/slots.h"

/* A client numbers on through an outage, so after this long its counters may be anywhere ahead. It is longer than the
 * client keeps its inputs, and than a datagram can be in flight. */
#define OUTAGE_SECONDS 30.0

enum { UNRELIABLE_QUEUE_BYTES_MAX = 16384 };

/* Puts an input in its place in the queue, unless it has come already or is too far ahead. */
static void store_input(tl_memory *memory, tl_message_queue *messages, uint64_t sequence, const tl_input *input) {
  tl_ring *inputs = &messages->inputs;
  if (sequence <= messages->received || sequence - inputs->head > TL_INPUTS_MAX) return;
  if (sequence > inputs->tail && !tl_ring_reserve(memory, inputs, tl_input, (size_t)(sequence - inputs->tail))) return;
  while (inputs->tail < sequence) tl_ring_at(inputs, tl_input, inputs->tail++)->size = 0;
  tl_input *place = tl_ring_at(inputs, tl_input, sequence - 1);
  if (!place->size) *place = *input;
}

static bool follows_outage(const tl_server *server, int64_t tick, int64_t last) {
  return (double)(tick - last) > tl_ticks_in(server, OUTAGE_SECONDS);
}

static void read_inputs(const tl_server *server, tl_message_queue *messages, tl_reader *reader) {
  const tl_world *world = server->world;
  tl_inputs_head head = {0};
  if (!tl_code_inputs_head(TL_READING(reader), &head, world->tick)) return;
  tl_input input = {.drawn = head.drawn};
  bool is_ahead = follows_outage(server, input.drawn / TL_DRAWN_PARTS, messages->input_tick);
  int64_t first =
      is_ahead ? (int64_t)(messages->received + 1 + tl_low_bits(head.first - messages->received - 1, TL_COUNTER_BITS))
               : tl_expand(head.first, TL_COUNTER_BITS, (int64_t)messages->received);
  reader->failed |= first < 1;
  if (reader->failed) return;
  messages->input_tick = world->tick;
  /* The client has given up on all before its first. */
  tl_ring *inputs = &messages->inputs;
  uint64_t sequence = (uint64_t)first - 1;
  if (sequence > inputs->tail) inputs->head = inputs->tail = sequence;
  if (sequence > messages->received) messages->received = sequence;
  tl_input_entry entry = {.bytes = input.bytes};
  for (int64_t tick = head.drawn / TL_DRAWN_PARTS;
       tl_code_input_entry(TL_READING(reader), &entry, head.has_ticks) && !reader->failed;) {
    tick += 1 + entry.tick_step;
    input.tick = head.has_ticks ? tl_max(tick, 0) : 0;
    sequence += 1 + entry.skipped;
    input.drawn += entry.drawn_step;
    input.size = entry.size;
    store_input(world->memory, messages, sequence, &input);
  }
  while (messages->received < inputs->tail && tl_ring_at(inputs, tl_input, messages->received)->size)
    messages->received++;
}

/* A datagram that came twice, or after a later one, is left out. */
static void read_unreliable(const tl_server *server, tl_message_queue *messages, tl_reader *reader) {
  uint8_t bytes[TL_PAYLOAD_MAX];
  tl_unreliable_section section = {.bytes = bytes};
  if (reader->failed || !tl_code_unreliable_section(TL_READING(reader), &section)) return;
  reader->failed |= tl_unreliable_prefix(bytes, section.size, section.size) != section.size;
  int64_t tick = server->world->tick;
  bool is_new = (int16_t)(section.serial - messages->unreliable_serial) > 0 ||
                follows_outage(server, tick, messages->unreliable_tick);
  if (reader->failed || !is_new || messages->unreliable_in.count > UNRELIABLE_QUEUE_BYTES_MAX) return;
  messages->unreliable_serial = section.serial;
  messages->unreliable_tick = tick;
  tl_append(server->world->memory, &messages->unreliable_in, bytes, section.size);
}

bool tl_messages_read(tl_server *server, tl_session *session, tl_reader *reader) {
  tl_world *world = server->world;
  tl_message_queue *messages = tl_session_messages(server, session);
  if (!messages) return false;
  messages->heard_tick = world->tick;
  session->scheduler.owes_heartbeat = true;
  read_inputs(server, messages, reader);
  read_unreliable(server, messages, reader);
  if (!tl_code_has_chunk(TL_READING(reader), false) || reader->failed) return !reader->failed && tl_at_end(reader);
  /* If there is no room, the chunk is not acknowledged, so it comes again. */
  return messages->receiver.bytes.count - messages->receiver.dropped > TL_MESSAGE_BYTES_MAX + TL_PAYLOAD_MAX ||
         tl_receiver_read(world->memory, &messages->receiver, reader);
}

bool tl_messages_input_ack(const tl_server *server, const tl_session *session, tl_input_ack *input_ack) {
  const tl_message_queue *messages = session->messages;
  bool predicts = server->rules->predicts && session->player.avatar;
  if (!predicts && !server->prediction.has_ticks &&
      !(messages && (double)(server->world->tick - messages->heard_tick) < server->rules->tick_rate))
    return false;
  *input_ack = (tl_input_ack){0};
  /* The client compares its prediction with the avatar's keyframe only once it has the one that is named here. */
  uint32_t slot = predicts && !server->prediction.has_ticks ? tl_slot_of(session, session->player.avatar) : 0;
  if (slot && tl_slot_exact_age(server, session, slot - 1, &input_ack->avatar_age)) input_ack->avatar_slot = slot;
  if (slot)
    input_ack->avatar_kept =
        tl_animator_kept_layers(server, session->player.avatar, tl_slot_at(session, slot - 1)->audience);
  if (!messages) return true;
  input_ack->handled = (uint64_t)messages->handled;
  input_ack->handled_age = messages->handled ? (uint64_t)(server->world->tick - messages->handled_tick) : 0;
  input_ack->received = messages->received;
  input_ack->backlog = messages->received - messages->inputs.head;
  input_ack->next_chunk = (uint64_t)messages->receiver.next_chunk;
  input_ack->early_chunks = tl_receiver_early(&messages->receiver);
  return true;
}

bool tl_messages_peek(const tl_message_queue *messages, tl_reader *message) {
  return tl_unreliable_peek(messages->unreliable_in.items, messages->unreliable_in.count, message) ||
         tl_receiver_peek(&messages->receiver, message);
}

void tl_messages_drop(tl_message_queue *messages, const tl_reader *message) {
  if (messages->unreliable_in.count)
    tl_drop_front(&messages->unreliable_in, TL_UNRELIABLE_SIZE_BYTES + message->size);
  else if (message->failed)
    messages->receiver.bytes.count = messages->receiver.dropped = 0;
  else
    tl_receiver_drop(&messages->receiver, message);
}
