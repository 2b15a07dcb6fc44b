/* Takes an avatar from its clients as it despawns, so that no later entity with its id can pass for it. */
#include "host/host.h"

/* In place of a client's id, for an entity that has been the avatar of several at once. */
#define SEVERAL UINT64_MAX

static void announce(tl_host *host, const tl_session *session) {
  tl_client_info client = tl_host_client_info(host, session);
  if (host->authority.avatar_changed) host->authority.avatar_changed(host->options.context, &client);
}

void tl_host_note_avatar(tl_host *host, const tl_session *session) {
  tl_authority *authority = &host->authority;
  tl_id avatar = session->avatar_id;
  uint64_t holder = tl_map_get(&authority->avatars, avatar);
  const tl_session *other = holder == session->id ? NULL : tl_session_find(&host->server, holder);
  bool is_shared = holder == SEVERAL || (other && other->avatar_id == avatar);
  if (avatar && !tl_map_put(&host->memory, &authority->avatars, avatar, is_shared ? SEVERAL : session->id))
    authority->lacks_avatars = true;
  announce(host, session);
}

/* Its eye stays where it was, and the next tick clears the index. */
static void take_away(tl_host *host, tl_session *session, tl_id id) {
  if (!session || session->avatar_id != id) return;
  session->avatar_id = 0;
  announce(host, session);
}

void tl_host_forget_avatar(tl_host *host, tl_id id) {
  uint64_t holder = tl_map_get(&host->authority.avatars, id);
  tl_map_remove(&host->authority.avatars, id);
  if (holder != SEVERAL && !host->authority.lacks_avatars)
    return take_away(host, tl_session_find(&host->server, holder), id);
  for (uint32_t i = 0; i < host->server.sessions.count; i++) take_away(host, host->server.sessions.items[i], id);
}
