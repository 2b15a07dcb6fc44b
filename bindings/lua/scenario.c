/* tl.scenario, which is written in Lua in ../tidelock. */
#include "lua/module.h"
#include "server/inspect.h"

/* The ids of what a host shows to a client, whether or not that has heard of them; and whether the world has
 * changed since the tick that decided this. */
static int list_shown(lua_State *L) {
  tl_host *host = tl_lua_host_of(L);
  tl_session *session;
  tl_error error;
  if (tl_session_require(tl_host_server(host), tl_lua_check_id(L, 2), &session, &error) != TL_OK)
    return tl_lua_fail(L, &error);
  lua_newtable(L);
  lua_Integer count = 0;
  bool has_changed = false;
  for (uint32_t index = 1; index < tl_host_world(host)->entities.count; index++) {
    const tl_entity *entity = &tl_host_world(host)->entities.items[index];
    if (!entity->id || entity->flags & TL_DESPAWNED) continue;
    has_changed |= entity->changed || entity->flags;
    if (tl_session_slot_of(session, index)) lua_pushinteger(L, (lua_Integer)entity->id), lua_rawseti(L, -2, ++count);
  }
  return lua_pushboolean(L, has_changed), 2;
}

static int create(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  tl_lua_require_private(L, lua_upvalueindex(1), "tidelock.scenario");
  lua_pushvalue(L, 1);
  lua_pushcfunction(L, list_shown);
  lua_pushcfunction(L, tl_lua_check_dialects);
  lua_call(L, 3, 1);
  return 1;
}

void tl_lua_add_scenario(lua_State *L) {
  lua_newtable(L);
  tl_lua_add_private(L, tl_module_scripts);
  lua_pushcclosure(L, create, 1);
  lua_setfield(L, -2, "scenario");
}
