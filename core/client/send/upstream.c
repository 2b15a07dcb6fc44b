/* A client's inputs and events. Each input is repeated until the host has it, so that a loss costs no round trip. */
#include "protocol/upstream.h"
#include "base/error.h"
#include "client/client.h"

/* Inputs are kept this long after their receipt was due. The host counts on their being gone within 30 s. */
#define HISTORY_SECONDS 8.0
#define HISTORY_SECONDS_MAX 25.0
/* An input whose receipt is overdue goes this often, and a chunk waits no longer than this for its own. */
#define OVERDUE_INPUT_SECONDS 0.1
#define CHUNK_SECONDS 1.0
/* Both wait longer when so much is unanswered that they would go over this rate. */
#define RESENT_BYTES_A_SECOND 12000.0

enum {
  INPUT_USUAL_HEAD_BYTES = 2,
  QUEUE_BYTES_MAX = 4 << 20,
  UNRELIABLE_QUEUE_BYTES_MAX = 16384,
  INPUT_HEAD_BYTES = 16,
  SECTION_HEAD_BYTES = 6
};

tl_status tl_client_require_connected(const tl_client *client, tl_error *error) {
  if (client->messages.prediction.is_stepping) return tl_fail(error, TL_INVALID, "a step cannot send");
  return client->stats.connection == TL_CONNECTED ? TL_OK : tl_fail(error, TL_FULL, "the client is not connected");
}

tl_status tl_client_send(tl_client *client, const char *name, const tl_field_value *fields, size_t count,
                         const tl_send_options *given, tl_error *error) {
  tl_client_messages *messages = &client->messages;
  tl_memory *memory = &client->memory;
  tl_send_options options = {0};
  if (given) TL_TRY(tl_options_read(&options, sizeof options, given, error));
  TL_TRY(tl_client_require_connected(client, error));
  tl_bytes *message = &messages->scratch;
  message->count = 0;
  if (!tl_push(memory, message, TL_MESSAGE_EVENT)) return tl_fail_memory(error);
  TL_TRY(tl_message_pack(memory, messages->event_types, TL_EVENT_FORM(options.unreliable), name, fields, count, message,
                         error));
  if (options.unreliable ? messages->unreliable.count > UNRELIABLE_QUEUE_BYTES_MAX
                         : messages->sender.bytes.count + message->count > QUEUE_BYTES_MAX)
    return tl_fail(error, TL_FULL, "the queue of events is full");
  bool is_queued = options.unreliable
                       ? tl_unreliable_append(memory, &messages->unreliable, message->items, message->count)
                       : tl_sender_add(memory, &messages->sender, message->items, message->count);
  messages->has_news = true;
  return is_queued ? TL_OK : tl_fail_memory(error);
}

/* Its outcome is where the prediction now starts from. */
static void retire_oldest(tl_client *client) {
  tl_prediction *prediction = &client->messages.prediction;
  tl_sent_input *input = tl_ring_at(&client->messages.inputs, tl_sent_input, client->messages.inputs.head++);
  if (input->outcome) tl_blob_assign(&prediction->base, input->outcome);
  tl_blob_assign(&input->outcome, NULL);
}

static void forget_old_inputs(tl_client *client, int64_t drawn) {
  tl_client_messages *messages = &client->messages;
  double seconds = fmin(HISTORY_SECONDS + client->stats.rtt, HISTORY_SECONDS_MAX);
  int64_t history = (int64_t)(seconds * client->tick_rate * TL_DRAWN_PARTS), age = 0;
  for (tl_ring *inputs = &messages->inputs; inputs->head != inputs->tail; retire_oldest(client)) {
    age = drawn - tl_ring_at(inputs, tl_sent_input, inputs->head)->drawn;
    if (age <= history && inputs->tail - inputs->head < TL_INPUTS_MAX) break;
    client->stats.resets += !messages->has_overflowed;
    messages->has_overflowed = true;
  }
  /* One outage is one reset, however many inputs it costs. */
  if (age < history * 3 / 4) messages->has_overflowed = false;
}

bool tl_client_queue_input(tl_client *client, const uint8_t *bytes, size_t size) {
  tl_client_messages *messages = &client->messages;
  if (!tl_ring_reserve(&client->memory, &messages->inputs, tl_sent_input, 1)) return false;
  /* Dates run on while the picture is held, so that they show how long an outage was. */
  double tick = client->drawn_tick + client->clock.held * client->tick_rate;
  int64_t drawn = llround((client->clock.is_drawing ? tick : (double)client->newest_tick) * TL_DRAWN_PARTS);
  forget_old_inputs(client, drawn);
  tl_sent_input *input = tl_ring_at(&messages->inputs, tl_sent_input, messages->inputs.tail++);
  *input = (tl_sent_input){.drawn = drawn, .size = (uint8_t)size};
  memcpy(input->bytes, bytes, size);
  messages->has_news = true;
  tl_prediction_advance(client, input);
  return true;
}

tl_status tl_client_input(tl_client *client, const char *name, const tl_field_value *fields, size_t count,
                          uint64_t *sequence, tl_error *error) {
  tl_client_messages *messages = &client->messages;
  TL_TRY(tl_client_require_connected(client, error));
  messages->scratch.count = 0;
  TL_TRY(tl_message_pack(&client->memory, messages->input_types, &(tl_message_form){"input", TL_INPUT_BYTES_MAX}, name,
                         fields, count, &messages->scratch, error));
  bool waits;
  if (!tl_client_offer_input(client, messages->scratch.items, messages->scratch.count, &waits))
    return tl_fail_memory(error);
  if (sequence) *sequence = messages->inputs.tail + waits;
  return TL_OK;
}

/* What was sent before this should have been answered by now. */
static double overdue_before(const tl_client *client, double now) {
  return now - (1.25 * client->stats.rtt + 4 * client->clock.deviation + 0.05 +
                2.0 * client->fastest_period / client->tick_rate);
}

static uint64_t first_unreceived(const tl_client_messages *messages) {
  return messages->received > messages->inputs.head ? messages->received : messages->inputs.head;
}

/* The gaps between copies grow with the input's age. A single loss then costs a frame, and a burst of them half its
 * length again. Copies in quick succession would be lost together. */
static bool is_due(const tl_client *client, const tl_sent_input *input, double now, double overdue) {
  if (!input->was_sent) return true;
  const tl_client_messages *messages = &client->messages;
  double gap = (input->sent_at - input->first_sent_at) * 0.4;
  if (input->first_sent_at < overdue) {
    double unanswered =
        (double)(messages->inputs.tail - first_unreceived(messages)) * (INPUT_USUAL_HEAD_BYTES + input->size);
    gap = fmax(OVERDUE_INPUT_SECONDS, unanswered / RESENT_BYTES_A_SECOND);
  }
  return now - input->sent_at > fmax(gap, fmin(0.5 / client->tick_rate, 0.008));
}

static bool has_due_inputs(const tl_client *client, double now) {
  const tl_client_messages *messages = &client->messages;
  double overdue = overdue_before(client, now);
  for (uint64_t at = messages->inputs.tail; at > first_unreceived(messages); at--)
    if (is_due(client, tl_ring_at(&messages->inputs, tl_sent_input, at - 1), now, overdue)) return true;
  return false;
}

bool tl_client_has_upstream(tl_client *client, double now) {
  tl_client_messages *messages = &client->messages;
  if (!client->schema) return false;
  tl_client_repeat_requests(client, now);
  double patience = CHUNK_SECONDS + (double)(messages->sender.cut - messages->sender.delivered) / RESENT_BYTES_A_SECOND;
  tl_sender_expire(&messages->sender, llround(fmax(overdue_before(client, now), now - patience) * 1000));
  return messages->unreliable.count || tl_sender_has_work(&messages->sender) || has_due_inputs(client, now);
}

static size_t room_in(const tl_writer *writer) {
  return (size_t)tl_max(TL_PAYLOAD_MAX - SECTION_HEAD_BYTES - (int64_t)tl_whole_bytes(writer->bits), 0);
}

static void write_inputs(tl_client *client, double now, tl_writer *writer) {
  tl_client_messages *messages = &client->messages;
  int64_t drawn = tl_ring_at(&messages->inputs, tl_sent_input, first_unreceived(messages))->drawn;
  tl_code_inputs_head(TL_WRITING(writer), &(tl_inputs_head){messages->inputs.head + 1, drawn}, 0);
  double overdue = overdue_before(client, now);
  const tl_sent_input *last = NULL;
  for (uint64_t at = first_unreceived(messages), next = messages->inputs.head; at != messages->inputs.tail; at++) {
    tl_sent_input *input = tl_ring_at(&messages->inputs, tl_sent_input, at);
    if (!is_due(client, input, now, overdue)) continue;
    if (room_in(writer) < (size_t)INPUT_HEAD_BYTES + input->size) break;
    bool differs = !last || last->size != input->size || memcmp(last->bytes, input->bytes, input->size) != 0;
    tl_input_entry entry = {at - next, input->drawn - drawn, differs, input->size, input->bytes};
    tl_code_input_entry(TL_WRITING(writer), &entry);
    if (!input->was_sent) input->first_sent_at = now;
    input->was_sent = true;
    input->sent_at = now;
    last = input;
    drawn = input->drawn;
    next = at + 1;
  }
  tl_code_input_entry(TL_WRITING(writer), NULL);
}

void tl_client_write_upstream(tl_client *client, double now, tl_writer *writer) {
  tl_client_messages *messages = &client->messages;
  if (has_due_inputs(client, now))
    write_inputs(client, now, writer);
  else
    tl_code_inputs_head(TL_WRITING(writer), NULL, 0);

  size_t size = tl_unreliable_prefix(messages->unreliable.items, messages->unreliable.count, room_in(writer));
  if (size) messages->unreliable_serial++;
  tl_unreliable_section section = {messages->unreliable_serial, size, messages->unreliable.items};
  if (tl_code_unreliable_section(TL_WRITING(writer), size ? &section : NULL))
    tl_drop_front(&messages->unreliable, size);

  tl_chunk *chunk = tl_sender_next(&client->memory, &messages->sender, room_in(writer));
  bool has_chunk = chunk && chunk->size <= room_in(writer);
  if (tl_code_has_chunk(TL_WRITING(writer), has_chunk))
    tl_sender_write(&messages->sender, chunk, llround(now * 1000), writer);
  messages->has_news = false;
}

void tl_client_take_input_ack(tl_client *client, const tl_head *head) {
  tl_client_messages *messages = &client->messages;
  const tl_input_ack *input_ack = &head->input_ack;
  tl_client_take_answered(client, head);
  tl_sender_acknowledge(&messages->sender, input_ack->next_chunk, input_ack->early_chunks);
  int64_t received = tl_expand(input_ack->received, TL_COUNTER_BITS, (int64_t)messages->inputs.head);
  if (received < (int64_t)input_ack->backlog || (uint64_t)received > messages->inputs.tail) return;
  messages->received = (uint64_t)received;
  uint64_t applied = messages->received - input_ack->backlog;
  while (messages->inputs.head < applied) retire_oldest(client);
  if (applied < messages->inputs.head || !input_ack->avatar_slot) return;
  const tl_replica *avatar = tl_replica_in(client, input_ack->avatar_slot - 1);
  if (avatar && tl_node_keyframe(avatar->newest)->tick >= head->tick - (int64_t)input_ack->avatar_age)
    tl_prediction_learn(client, avatar);
}

void tl_client_messages_destroy(tl_client *client) {
  tl_client_messages *messages = &client->messages;
  tl_prediction_forget(client);
  tl_input_rates_destroy(&client->input_rates);
  tl_client_release_events(client);
  tl_unpacked_destroy(&messages->unpacked);
  tl_unpacked_destroy(&messages->prediction.input);
  tl_sender_destroy(&messages->sender);
  tl_schema_destroy(messages->input_types);
  tl_schema_destroy(messages->event_types);
  void *blocks[] = {messages->unreliable.items, messages->scratch.items, messages->inputs.items,
                    messages->prediction.state_buffer.items.items};
  for (size_t i = 0; i < TL_COUNT(blocks); i++) tl_release(blocks[i]);
}
