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

static tl_status check_owner(const void *server, tl_client_id owner, tl_error *error) {
  return tl_session_require(server, owner, &(tl_session *){NULL}, error);
}

tl_status tl_server_spawn(tl_server *server, const tl_kind *kind, tl_given_fields *given, tl_id *id, tl_error *error) {
  uint32_t index = 0;
  given->check_owner = check_owner, given->context = server;
  TL_TRY(tl_world_write(server->world, kind, &index, given, error));
  if (id) *id = server->world->entities.items[index].id;
  return TL_OK;
}

tl_status tl_server_set(tl_server *server, tl_id id, tl_given_fields *given, tl_error *error) {
  tl_world *world = server->world;
  uint32_t index;
  given->check_owner = check_owner, given->context = server;
  TL_TRY(tl_world_require_next(world, id, &index, error));
  const tl_kind *kind = tl_kind_of(world, &world->entities.items[index]);
  TL_TRY(tl_world_write(world, kind, &index, given, error));
  if (tl_write_rule(server, kind->index)->is_shared) tl_server_claim_fields(server, &index, 1, given->written);
  return TL_OK;
}

tl_status tl_server_set_columns(tl_server *server, const tl_id *ids, size_t id_count, const tl_column *columns,
                                size_t column_count, tl_error *error) {
  tl_world *world = server->world;
  TL_TRY(tl_world_set_columns(world, ids, id_count, columns, column_count, error));
  if (!id_count) return TL_OK;
  const uint32_t *indexes = world->column_indexes.items; /* of the entities that were just written */
  TL_ASSERT(world->entities.items[indexes[id_count - 1]].id == ids[id_count - 1]);
  const tl_kind *kind = tl_kind_of(world, &world->entities.items[*indexes]);
  if (!tl_write_rule(server, kind->index)->is_shared) return TL_OK;
  uint64_t fields = 0;
  for (size_t c = 0; c < column_count; c++) fields |= TL_BIT(tl_kind_find(kind, columns[c].name));
  tl_server_claim_fields(server, indexes, id_count, fields);
  return TL_OK;
}

tl_status tl_server_set_owner(tl_server *server, tl_id id, tl_client_id owner, tl_error *error) {
  tl_field_value field = {"owner", tl_int((int64_t)owner)};
  return tl_server_set(server, id, &(tl_given_fields){.by_name = &field, .count = 1}, error);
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
