/* Keeps a client that is being sent away until it has the reliable events that were accepted for it. */
#include "server/state.h"

static const uint64_t UNKNOWN = UINT64_MAX;

static bool is_flushed(const tl_session *session) {
  const tl_message_queue *messages = session->messages;
  return !messages || (messages->reliable.head == messages->reliable.tail &&
                       (!session->player.sink->is_acknowledged || !session->link.sender.bytes.count));
}

/* A kicked client that is owed nothing else is told why, and dropped this long after a round trip. */
#define KICK_SECONDS 0.5

static void set_deadline(tl_server *server, tl_session *session) {
  session->messages->kick_tick =
      server->world->tick + 1 + (int64_t)tl_ticks_in(server, KICK_SECONDS + session->link.rtt);
}

static void tell_of_kick(tl_server *server, tl_session *session) {
  if (is_flushed(session)) set_deadline(server, session);
  session->messages->error_tick = TL_NEVER;
  tl_messages_send_error(server, session, TL_KICKED);
}

static bool is_attached(const tl_session *session) {
  return session->player.transport_kind && session->player.transport_kind->receive;
}

/* As is_flushed, but messages queued since the departure began do not count. A dialect acknowledges nothing, so there
 * it is enough that the system has taken the bytes. */
static bool has_its_events(tl_departure *self, const tl_session *session) {
  if (session->messages->reliable.head < self->reliable_end) return false;
  if (!session->player.sink->is_acknowledged) return !session->player.is_blocked;
  if (self->stream_end == UNKNOWN) self->stream_end = tl_sender_end(&session->link.sender);
  return session->link.sender.delivered >= self->stream_end;
}

/* While the embedder is blocked no acknowledgement can come, so each message is repeated instead. */
static bool has_enough_copies(tl_departure *self, tl_session *session) {
  if (self->stream_end == UNKNOWN || tl_sender_has_work(&session->link.sender)) return false;
  tl_sender_expire(&session->link.sender, INT64_MAX);
  return ++self->copies == TL_DRAIN_COPIES;
}

static bool may_go(tl_server *server, tl_departure *self, tl_session *session, double now) {
  if (has_its_events(self, session)) return true;
  bool is_unanswered = server->is_unattended && session->player.sink->is_acknowledged && is_attached(session);
  if (is_unanswered && has_enough_copies(self, session)) return true;
  uint64_t progress = !session->player.sink->is_acknowledged ? session->messages->reliable.head
                      : is_unanswered                        ? session->link.sender.cut + self->copies
                                                             : (uint64_t)session->link.acknowledged;
  return tl_drain_has_expired(&self->drain, progress, session->link.rtt + 1 / server->rules->tick_rate, now);
}

/* Returns whether the departure is over. */
static bool update(tl_server *server, tl_departure *self, double now) {
  tl_session *session = tl_session_find(server, self->id);
  if (!session || !session->player.transport_kind) return true;
  tl_message_queue *messages = session->messages;
  TL_ASSERT(messages);
  if (self->is_new) {
    /* Until a tick has cut the client off, its queue may hold events that it is not to know of. */
    if (messages->kick_tick && !session->is_cut_off) return false;
    if (messages->kick_tick) tell_of_kick(server, session);
    if (messages->kick_tick && messages->kick_tick != INT64_MAX && !server->is_closing) return true;
    self->reliable_end = messages->reliable.tail;
    self->is_new = false;
  }
  if (!may_go(server, self, session, now)) return false;
  if (server->is_closing)
    server->hooks.let_go(server->hooks.context, session);
  else
    messages->kick_tick = server->world->tick + 1;
  return true;
}

static bool add_departure(tl_server *server, const tl_session *session) {
  return tl_push(server->world->memory, &server->departures,
                 ((tl_departure){.id = session->player.id, .stream_end = UNKNOWN, .is_new = true}));
}

void tl_departures_update(tl_server *server, double now) {
  for (uint32_t i = server->departures.count; i--;)
    if (update(server, &server->departures.items[i], now))
      server->departures.items[i] = server->departures.items[--server->departures.count];
}

bool tl_session_kick(tl_server *server, tl_session *session, const char *cause) {
  tl_message_queue *messages = tl_session_messages(server, session);
  if (!messages || messages->kick_tick || server->is_closing) return messages;
  tl_broadcasts_stop_deferring(server, session);
  messages->kick_tick = INT64_MAX;
  messages->kick_cause = cause;
  server->stats.kicks++;
  if (add_departure(server, session)) return true;
  tell_of_kick(server, session);
  set_deadline(server, session);
  return true;
}

const char *tl_session_kick_cause(const tl_session *session) {
  return session->messages ? session->messages->kick_cause : NULL;
}

bool tl_departures_may_be_needed(tl_server *server) {
  bool may_be_owed = server->departures.count;
  for (uint32_t i = 0; i < server->sessions.count; i++) {
    tl_session *session = server->sessions.items[i];
    tl_broadcasts_stop_deferring(server, session);
    may_be_owed |= session->player.transport_kind && !is_flushed(session);
  }
  return may_be_owed;
}

void tl_departures_begin_for_all(tl_server *server) {
  for (uint32_t i = 0; i < server->sessions.count; i++) {
    tl_session *session = server->sessions.items[i];
    if (session->messages && session->messages->kick_tick == INT64_MAX) continue;
    if (tl_session_is_kicked(session) || !session->player.transport_kind || is_flushed(session) ||
        !add_departure(server, session))
      server->hooks.let_go(server->hooks.context, session);
  }
}

bool tl_server_is_closing(const tl_server *server) { return server->is_closing; }
bool tl_server_has_departures(const tl_server *server) { return server->departures.count; }
void tl_server_stop_awaiting_embedder(tl_server *server) { server->is_unattended = true; }

bool tl_server_repeat_to_embedder(tl_server *server) {
  bool is_owed = false;
  for (uint32_t i = 0; i < server->departures.count; i++) {
    tl_session *session = tl_session_find(server, server->departures.items[i].id);
    if (session && is_attached(session)) tl_sender_expire(&session->link.sender, INT64_MAX), is_owed = true;
  }
  return is_owed;
}
