#include "lua/host/hierarchy.h"

#include "tidelock/hierarchy.h"

static int set_parent(lua_State *L) {
  tl_host *host = tl_lua_host_of(L);
  tl_id id = tl_lua_check_id(L, 2);
  tl_id parent = tl_lua_check_parent(L, 3);
  tl_error error;
  return tl_lua_nothing_or_fail(L, tl_host_set_parent(host, id, parent, &error), &error);
}

int tl_lua_push_pose(lua_State *L, const tl_host *host, tl_id id, const double position[3], const double rotation[4]) {
  const tl_world *world = tl_host_world(host);
  const tl_kind *kind = tl_kind_of(world, &world->entities.items[tl_world_find(world, id)]);
  tl_lua_push_numbers(L, position, kind->position == TL_NO_FIELD ? 3 : kind->fields.items[kind->position].width);
  tl_lua_push_numbers(L, rotation, 4);
  return 2;
}

static int world_pose(lua_State *L) {
  tl_host *host = tl_lua_host_of(L);
  tl_id id = tl_lua_check_id(L, 2);
  double position[3], rotation[4];
  tl_error error;
  tl_status status = tl_host_world_pose(host, id, luaL_optnumber(L, 3, 0), position, rotation, &error);
  if (status == TL_NOT_FOUND) return lua_pushnil(L), 1;
  return status == TL_OK ? tl_lua_push_pose(L, host, id, position, rotation) : tl_lua_fail(L, &error);
}

static const luaL_Reg methods[] = {{"set_parent", set_parent}, {"world_pose", world_pose}, {NULL, NULL}};

const tl_lua_type tl_lua_host_hierarchy_methods = {TL_LUA_HOST, .methods = methods};
