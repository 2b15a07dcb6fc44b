/* The game's own changes to entities, and the records of owners, avatars and writers that follow from them. A client
 * loses its avatar as that despawns, so that no later entity with the id can pass for it. */
#include "server/interest/interest.h"

/* In place of a client's id, for an entity that has been the avatar of several at once. */
#define SEVERAL UINT64_MAX

static void announce(tl_server *server, const tl_session *session) {
  tl_client_info client = tl_session_info(server, session);
  server->hooks.avatar_changed(server->hooks.context, &client);
}

void tl_session_set_avatar(tl_server *server, tl_session *session, uint32_t index) {
  tl_session_look_from(server, session, index);
  tl_authority *authority = &server->authority;
  tl_id avatar = session->player.avatar_id;
  uint64_t holder = tl_map_get(&authority->avatars, avatar);
  const tl_session *other = holder == session->player.id ? NULL : tl_session_find(server, holder);
  bool is_shared = holder == SEVERAL || (other && other->player.avatar_id == avatar);
  if (avatar &&
      !tl_map_put(server->world->memory, &authority->avatars, avatar, is_shared ? SEVERAL : session->player.id))
    authority->lacks_avatars = true;
  announce(server, session);
}

/* The client's viewpoint stays where it was, and the next tick clears the avatar's index. */
static void take_away(tl_server *server, tl_session *session, tl_id id) {
  if (!session || session->player.avatar_id != id) return;
  session->player.avatar_id = 0;
  announce(server, session);
}

static void forget_avatar(tl_server *server, tl_id id) {
  uint64_t holder = tl_map_get(&server->authority.avatars, id);
  tl_map_remove(&server->authority.avatars, id);
  if (holder != SEVERAL && !server->authority.lacks_avatars)
    return take_away(server, tl_session_find(server, holder), id);
  for (uint32_t i = 0; i < server->sessions.count; i++) take_away(server, server->sessions.items[i], id);
}

static tl_status check_owner(tl_server *server, const tl_field_value *fields, size_t count, tl_error *error) {
  for (size_t i = 0; i < count; i++) {
    int64_t owner;
    tl_session *session;
    if (!fields[i].name || strcmp(fields[i].name, "owner") != 0 ||
        tl_value_to_integer(&fields[i].value, &owner, NULL) != TL_OK || !owner)
      continue;
    TL_TRY(tl_session_require(server, (tl_client_id)owner, &session, error));
  }
  return TL_OK;
}

tl_status tl_server_spawn(tl_server *server, const char *kind, const tl_field_value *fields, size_t count, tl_id *id,
                          tl_error *error) {
  TL_TRY(check_owner(server, fields, count, error));
  return tl_world_spawn(server->world, kind, fields, count, id, error);
}

tl_status tl_server_set(tl_server *server, tl_id id, const tl_field_value *fields, size_t count, tl_error *error) {
  TL_TRY(check_owner(server, fields, count, error));
  TL_TRY(tl_world_set(server->world, id, fields, count, error));
  tl_server_claim_fields(server, id, fields, count);
  return TL_OK;
}

tl_status tl_server_set_owner(tl_server *server, tl_id id, tl_client_id owner, tl_error *error) {
  return tl_server_set(server, id, &(tl_field_value){"owner", tl_int((int64_t)owner)}, 1, error);
}

tl_status tl_server_despawn(tl_server *server, tl_id id, tl_error *error) {
  TL_TRY(tl_world_despawn(server->world, id, error));
  tl_release((void *)(uintptr_t)tl_map_get(&server->authority.ledgers, id));
  tl_map_remove(&server->authority.ledgers, id);
  tl_server_retire_id(server, id);
  forget_avatar(server, id);
  return TL_OK;
}

void tl_session_despawn_owned(tl_server *server, const tl_session *session) {
  const tl_world *world = server->world;
  for (uint32_t index = tl_world_first_owned(world, session->player.id), next; index; index = next) {
    const tl_entity *entity = &world->entities.items[index];
    next = tl_world_next_owned(world, index);
    if (tl_write_rule(server, entity->kind)->despawns_on_leave) tl_server_despawn(server, entity->id, NULL);
  }
}
