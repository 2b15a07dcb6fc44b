/* Keeps a client that is being sent away until it has the reliable events that were accepted for it. */
#include "host/host.h"

static const uint64_t UNKNOWN = UINT64_MAX;

bool tl_session_is_flushed(const tl_session *session) {
  const tl_message_queue *messages = session->messages;
  return !messages ||
         (messages->reliable.head == messages->reliable.tail && (session->is_foreign || !session->sender.bytes.count));
}

/* As tl_session_is_flushed, but whatever has been sent since does not count. A dialect acknowledges nothing, so there
 * it is enough that the system has taken the bytes. */
static bool has_its_events(tl_departure *self, const tl_session *session) {
  if (session->messages->reliable.head < self->reliable_end) return false;
  if (session->is_foreign) return !session->is_blocked;
  if (self->stream_end == UNKNOWN) self->stream_end = tl_sender_end(&session->sender);
  return session->sender.delivered >= self->stream_end;
}

/* With nobody to hand over the answers, each message is repeated instead. */
static bool has_enough_copies(tl_departure *self, tl_session *session) {
  if (self->stream_end == UNKNOWN || tl_sender_has_work(&session->sender)) return false;
  tl_sender_expire(&session->sender, INT64_MAX);
  return ++self->copies == TL_DRAIN_COPIES;
}

static bool may_go(tl_host *host, tl_departure *self, tl_session *session, double now) {
  if (has_its_events(self, session)) return true;
  bool is_unanswered = host->is_unattended && !session->is_foreign && tl_session_is_attached(session);
  if (is_unanswered && has_enough_copies(self, session)) return true;
  uint64_t progress = session->is_foreign ? session->messages->reliable.head
                      : is_unanswered     ? session->sender.cut + self->copies
                                          : (uint64_t)session->acknowledged;
  return tl_drain_has_expired(&self->drain, progress, session->rtt + 1 / host->options.tick_rate, now);
}

/* Returns whether it is over. */
static bool update(tl_host *host, tl_departure *self, double now) {
  tl_session *session = tl_session_find(&host->server, self->id);
  if (!session || !session->sink) return true;
  tl_message_queue *messages = session->messages;
  if (self->is_new) {
    if (messages->kick_tick) tl_host_tell_of_kick(host, session);
    if (messages->kick_tick && messages->kick_tick != INT64_MAX && !host->is_closing) return true;
    self->reliable_end = messages->reliable.tail;
    self->is_new = false;
  }
  if (!may_go(host, self, session, now)) return false;
  if (host->is_closing)
    tl_host_let_go(host, session);
  else
    messages->kick_tick = host->world.tick + 1;
  return true;
}

bool tl_departures_add(tl_host *host, const tl_session *session) {
  return tl_push(&host->memory, &host->departures,
                 ((tl_departure){.id = session->id, .stream_end = UNKNOWN, .is_new = true}));
}

void tl_departures_update(tl_host *host, double now) {
  for (uint32_t i = host->departures.count; i--;)
    if (update(host, &host->departures.items[i], now))
      host->departures.items[i] = host->departures.items[--host->departures.count];
}
