/* Drops a client, for the game or for the policy. The tick hangs up on it later, so any callback may ask. */
#include "base/error.h"
#include "host/host.h"

/* A kicked client that is owed nothing else is told why, and dropped this long after a round trip. */
#define KICK_SECONDS 0.5

static void set_deadline(tl_host *host, tl_session *session) {
  session->messages->kick_tick =
      host->world.tick + 1 + (int64_t)((KICK_SECONDS + session->rtt) * host->options.tick_rate);
}

void tl_host_tell_of_kick(tl_host *host, tl_session *session) {
  if (tl_session_is_flushed(session)) set_deadline(host, session);
  session->messages->error_tick = TL_NEVER;
  tl_messages_send_error(&host->server, session, TL_KICKED);
}

void tl_host_kick_session(tl_host *host, tl_session *session, const char *cause) {
  tl_message_queue *messages = session->messages;
  if (messages->kick_tick || host->is_closing) return;
  tl_sends_hasten(&host->server, session);
  messages->kick_tick = INT64_MAX;
  messages->kick_cause = cause;
  host->server.stats.kicks++;
  if (tl_departures_add(host, session)) return;
  tl_host_tell_of_kick(host, session);
  set_deadline(host, session);
}

tl_status tl_host_kick(tl_host *host, tl_client_id client, tl_error *error) {
  tl_session *session;
  TL_TRY(tl_host_require_session(host, client, &session, error));
  if (!tl_session_messages(&host->server, session)) return tl_fail_memory(error);
  tl_host_kick_session(host, session, "the game kicked it");
  return TL_OK;
}
