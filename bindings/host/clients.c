/* A host's clients: their comings and goings, and where they look from. */
#include "base/error.h"
#include "host/host.h"
#include "server/authority/authority.h"

bool tl_host_has_room(const tl_host *host) {
  return !tl_server_is_closing(host->server) && tl_server_session_count(host->server) < host->options.max_clients;
}

tl_session *tl_host_admit(tl_host *host, const tl_client_info *who, const tl_sink *sink,
                          const tl_transport_kind *transport_kind, void *transport) {
  tl_session *session = tl_host_has_room(host) ? tl_session_open(host->server, who->identity, who->role, sink) : NULL;
  if (!session) return NULL;
  tl_player *player = tl_player_of(session);
  player->transport_kind = transport_kind;
  player->transport = transport;
  if (who->avatar) tl_host_set_avatar(host, player->id, who->avatar, NULL);
  tl_client_info info = tl_session_info(host->server, session);
  tl_id offered = host->options.join ? host->options.join(host->options.context, host, &info) : 0;
  tl_error error;
  if (offered && !who->avatar && tl_host_set_avatar(host, player->id, offered, &error) != TL_OK)
    tl_host_log(host, TL_LOG_ERROR, "join: the avatar is not valid: %s", error.message);
  return session;
}

void tl_host_dismiss(tl_host *host, tl_session *session) {
  if (tl_server_is_closing(host->server)) return tl_session_close(host->server, session);
  tl_client_info info = tl_session_info(host->server, session);
  if (host->options.leave) host->options.leave(host->options.context, host, &info);
  TL_NOTIFY(host, leave, session);
  tl_session_despawn_owned(host->server, session);
  tl_session_close(host->server, session);
}

tl_status tl_host_set_avatar(tl_host *host, tl_client_id client, tl_id avatar, tl_error *error) {
  tl_session *session;
  uint32_t index = 0;
  TL_TRY(tl_session_require(host->server, client, &session, error));
  if (avatar) TL_TRY(tl_world_require(&host->world, avatar, &index, error));
  tl_session_set_avatar(host->server, session, index);
  return TL_OK;
}

tl_status tl_host_set_viewpoints(tl_host *host, tl_client_id client, const tl_viewpoint *viewpoints, size_t count,
                                 tl_error *error) {
  tl_session *session;
  TL_TRY(tl_session_require(host->server, client, &session, error));
  return tl_session_set_viewpoints(host->server, session, viewpoints, count, error);
}

tl_status tl_host_set_spectator(tl_host *host, tl_client_id client, bool is_spectator, tl_error *error) {
  tl_session *session;
  TL_TRY(tl_session_require(host->server, client, &session, error));
  tl_session_set_spectator(session, is_spectator);
  return TL_OK;
}

tl_status tl_host_kick(tl_host *host, tl_client_id client, tl_error *error) {
  tl_session *session;
  TL_TRY(tl_session_require(host->server, client, &session, error));
  return tl_session_kick(host->server, session, "the game kicked it") ? TL_OK : tl_fail_memory(error);
}
