/* The orderly end of a host: the game stops, and each client is let go once it has its reliable events. */
#include "host/host.h"
#include "inspector/inspector.h"
#include "tidelock/recording.h"

/* A simulation tells all of its clients when it is destroyed. */
void tl_host_let_go(tl_host *host, tl_session *session) {
  if (host->timer && session->sink) session->sink->hang_up(session->transport);
}

static void begin(tl_host *host) {
  host->is_closing = true;
  tl_host_stop_recording(host, NULL);
  tl_inspector_close(host->inspector);
  host->inspector = NULL;
  for (uint32_t i = 0; i < host->server.sessions.count; i++) {
    tl_session *session = host->server.sessions.items[i];
    if (session->messages && session->messages->kick_tick == INT64_MAX) continue;
    tl_sends_hasten(&host->server, session);
    if (tl_session_is_kicked(session) || !session->sink || tl_session_is_flushed(session) ||
        !tl_departures_add(host, session))
      tl_host_let_go(host, session);
  }
  if (host->departures.count && host->timer) tl_ticker_tick(host, false);
}

bool tl_host_drain(tl_host *host) {
  if (!host->is_closing) begin(host);
  return !host->departures.count;
}

static void tick_on_time(tl_host *host) {
  double wait = host->ticked_at + 1 / host->options.tick_rate - tl_now();
  if (wait > 0) uv_sleep((unsigned)ceil(wait * 1000));
  tl_ticker_tick(host, true);
}

/* The caller's loop may be in the middle of a turn, so it is left alone. */
void tl_host_drain_fully(tl_host *host) {
  host->is_unattended = true;
  while (!tl_host_drain(host) && host->timer) tick_on_time(host);
}

static tl_session *attached_at(const tl_host *host, uint32_t departure) {
  tl_session *session = tl_session_find(&host->server, host->departures.items[departure].id);
  return session && tl_session_is_attached(session) ? session : NULL;
}

bool tl_host_repeat_to_attached(tl_host *host) {
  bool is_owed = !tl_host_drain(host);
  for (int copies = 1; is_owed && copies < TL_DRAIN_COPIES; copies++) {
    is_owed = false;
    for (uint32_t i = 0; i < host->departures.count; i++) {
      tl_session *session = attached_at(host, i);
      if (session) tl_sender_expire(&session->sender, INT64_MAX), is_owed = true;
    }
    if (is_owed) tick_on_time(host);
  }
  return is_owed;
}

void tl_host_let_attached_go(tl_host *host) {
  for (uint32_t i = 0; i < host->server.sessions.count; i++)
    if (tl_session_is_attached(host->server.sessions.items[i])) tl_host_let_go(host, host->server.sessions.items[i]);
}
