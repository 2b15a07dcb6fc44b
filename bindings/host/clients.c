/* A host's clients: their comings and goings, and where they look from. */
#include <inttypes.h>

#include "base/error.h"
#include "host/host.h"
#include "replay/recording.h"

tl_status tl_host_require_session(tl_host *host, tl_client_id id, tl_session **session, tl_error *error) {
  *session = tl_session_find(&host->server, id);
  return *session ? TL_OK : tl_fail(error, TL_NOT_FOUND, "no client has id %" PRId64, (int64_t)id);
}

bool tl_host_has_room(const tl_host *host) {
  return !host->is_closing && host->server.sessions.count < host->options.max_clients;
}

tl_client_info tl_host_client_info(const tl_host *host, const tl_session *session) {
  return (tl_client_info){session->id, tl_world_find(&host->world, session->avatar_id) ? session->avatar_id : 0,
                          session->identity, session->role};
}

tl_session *tl_host_admit(tl_host *host, const char *identity, const char *role, tl_id avatar, const tl_sink *sink,
                          void *transport) {
  tl_session *session = tl_host_has_room(host) ? tl_session_open(&host->server, identity, role) : NULL;
  if (!session) return NULL;
  session->transport = transport;
  session->sink = sink;
  session->is_foreign = sink->translator != NULL;
  if (avatar) tl_host_set_avatar(host, session->id, avatar, NULL);
  tl_client_info info = tl_host_client_info(host, session);
  tl_id offered = host->options.join ? host->options.join(host->options.context, host, &info) : 0;
  tl_error error;
  if (offered && !avatar && tl_host_set_avatar(host, session->id, offered, &error) != TL_OK)
    tl_host_log(host, TL_LOG_ERROR, "join: the avatar is not valid: %s", error.message);
  return session;
}

bool tl_host_has_messages_from(const tl_host *host, const tl_session *session) {
  tl_reader message;
  return !host->is_closing && session->messages && !session->messages->kick_tick &&
         tl_messages_peek(session->messages, &message);
}

void tl_host_dismiss(tl_host *host, tl_session *session) {
  if (host->is_closing) return tl_session_close(&host->server, session);
  tl_client_info info = tl_host_client_info(host, session);
  if (host->options.leave) host->options.leave(host->options.context, host, &info);
  tl_recorder_leave(host, session);
  tl_host_despawn_belongings(host, session);
  tl_host_forget_client(host, session->id);
  tl_session_close(&host->server, session);
}

tl_status tl_host_set_avatar(tl_host *host, tl_client_id client, tl_id avatar, tl_error *error) {
  tl_session *session;
  uint32_t index = 0;
  TL_TRY(tl_host_require_session(host, client, &session, error));
  if (avatar) TL_TRY(tl_world_require(&host->world, avatar, &index, error));
  tl_session_set_avatar(&host->server, session, index);
  tl_host_note_avatar(host, session);
  return TL_OK;
}

tl_status tl_host_set_viewpoints(tl_host *host, tl_client_id client, const tl_viewpoint *viewpoints, size_t count,
                                 tl_error *error) {
  tl_session *session;
  TL_TRY(tl_host_require_session(host, client, &session, error));
  return tl_session_set_viewpoints(&host->server, session, viewpoints, count, error);
}

tl_status tl_host_set_spectator(tl_host *host, tl_client_id client, bool is_spectator, tl_error *error) {
  tl_session *session;
  TL_TRY(tl_host_require_session(host, client, &session, error));
  session->must_refresh |= session->is_spectator != is_spectator;
  session->is_spectator = is_spectator;
  return TL_OK;
}
