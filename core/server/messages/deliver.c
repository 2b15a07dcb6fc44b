/* Begins a tick by handing the game what its clients have sent: inputs, events (RPCs) and write requests. */
#include "server/state.h"

/* The most messages from one client. The rest wait for the next tick. */
enum { MESSAGES_PER_TICK = 512 };

/* False if it must wait for memory. */
static bool take_event(tl_server *server, tl_session *session, const tl_reader *message) {
  bool is_event = message->size > 1 && message->size <= 1 + server->max_event;
  uint64_t failures = server->world->memory->failures;
  if (is_event && tl_message_unpack(server->world->memory, server->event_types, message->bytes + 1, message->size - 1,
                                    &server->unpacked))
    return server->hooks.event(server->hooks.context, session, &server->unpacked), true;
  if (server->world->memory->failures != failures) return false;
  tl_messages_send_error(server, session, TL_INVALID_EVENT);
  server->stats.malformed++;
  return true;
}

/* Only the first counts, so that a feature never comes or goes once it is in use. */
static void take_hello(tl_server *server, tl_session *session, tl_reader *message) {
  uint64_t features = tl_code_client_hello(TL_READING(message), 0);
  server->stats.malformed += message->failed;
  if (!message->failed && !session->link.has_client_hello) session->link.features = features & TL_FEATURES;
  session->link.has_client_hello = true;
}

/* False if it must wait. A type that a later client has added is skipped, and an empty message is a bad event. */
static bool take_message(tl_server *server, tl_session *session, tl_reader message) {
  tl_message type = tl_code_message_type(TL_READING(&message), 0);
  if (message.failed || type == TL_MESSAGE_EVENT) return take_event(server, session, &message);
  if (type == TL_MESSAGE_WRITE_REQUEST) return tl_session_take_request(server, session, &message);
  if (type == TL_MESSAGE_HELLO) take_hello(server, session, &message);
  if (type == TL_MESSAGE_CORRECTIONS) tl_session_take_corrections(server, session, &message);
  if (type == TL_MESSAGE_TICKET && message.size > TL_TICKET_BYTES)
    server->hooks.ticket(server->hooks.context, session, message.bytes + 1);
  return true;
}

static void take_inputs(tl_server *server, tl_session *session) {
  tl_message_queue *messages = session->messages;
  bool has_ticks = server->prediction.has_ticks;
  if (has_ticks || messages->steady.avatar) tl_steady_input_begin_tick(server, session);
  if (!has_ticks) messages->predicted_tick = 0;
  if (!messages->kick_tick) tl_inputs_begin_tick(server, session);
  for (int64_t tick; !messages->kick_tick && tl_inputs_next(server, session, &server->unpacked, &tick);) {
    if (has_ticks && !tl_steady_input_prepare(server, session, &server->unpacked, tick)) continue;
    server->hooks.input(server->hooks.context, session, &server->unpacked);
    tl_steady_input_finish(session);
  }
  if (has_ticks) tl_steady_input_end_tick(server, session);
}

static void take_from(tl_server *server, tl_session *session) {
  tl_message_queue *messages = session->messages;
  if (messages->kick_tick && server->world->tick >= messages->kick_tick && session->player.transport_kind)
    session->player.transport_kind->hang_up(session->player.transport);
  take_inputs(server, session);
  if (session->player.sink->inputs_applied)
    session->player.sink->inputs_applied(session->player.transport, messages->inputs.head);
  if (messages->has_open_refusals) tl_session_follow_refusals(server, session);
  tl_reader message;
  for (int left = MESSAGES_PER_TICK; left && !messages->kick_tick && tl_messages_peek(messages, &message);
       left--, tl_messages_drop(messages, &message))
    if (!take_message(server, session, message) && !messages->unreliable_in.count) return;
}

void tl_server_begin_tick(tl_server *server, double real_time) {
  server->rules->time_spent = 0;
  if (real_time >= 0) tl_server_keep_time(server, real_time);
  tl_server_age_ids(server);
}

/* The policy's functions for writes get their own time on each tick. If it runs out, the next client goes first next
 * time. */
void tl_server_take_messages(tl_server *server) {
  /* A client that never sends anything must fall too. */
  for (uint32_t i = 0; server->prediction_version && i < server->sessions.count; i++) {
    tl_session_send_prediction(server, server->sessions.items[i]);
    tl_session_messages(server, server->sessions.items[i]);
  }
  uint32_t count = server->has_message_queues ? server->sessions.count : 0, first = server->first_delivered;
  for (uint32_t i = 0; i < count; i++) {
    tl_session *session = server->sessions.items[(first + i) % count];
    bool had_time = server->rules->time_spent < 1;
    if (session->messages) take_from(server, session);
    if (had_time && server->rules->time_spent >= 1) server->first_delivered = (first + i + 1) % count;
  }
  server->rules->time_spent = 0;
}

bool tl_session_has_messages(const tl_server *server, const tl_session *session) {
  tl_reader message;
  return !server->is_closing && session->messages && !session->messages->kick_tick &&
         tl_messages_peek(session->messages, &message);
}

bool tl_session_expect_messages(tl_server *server, tl_session *session) { return tl_session_messages(server, session); }

bool tl_session_queue_input(tl_server *server, tl_session *session, const uint8_t *bytes, size_t size) {
  tl_ring *inputs = &session->messages->inputs;
  if (inputs->tail - inputs->head >= TL_INPUTS_MAX || !tl_ring_reserve(server->world->memory, inputs, tl_input, 1))
    return false;
  tl_input *queued = tl_ring_at(inputs, tl_input, inputs->tail++);
  int64_t behind = llround(tl_ticks_in(server, session->link.rtt));
  *queued = (tl_input){.drawn = (server->world->tick - behind) * TL_DRAWN_PARTS, .size = (uint8_t)size};
  memcpy(queued->bytes, bytes, size);
  return true;
}

void tl_session_commit_inputs(tl_session *session, uint64_t count) {
  session->messages->inputs.tail = session->messages->received = count;
}
