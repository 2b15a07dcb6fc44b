#include "lua_support/embedded.h"

/* Gives a private script its own `require`. It goes on the first line, so that line numbers do not change. */
#define PRELUDE "local require = ... "

static int require(lua_State *L) {
  tl_lua_require_private(L, lua_upvalueindex(1), luaL_checkstring(L, 1));
  return 1;
}

static void run_private(lua_State *L, int modules, const tl_script *script) {
  const char *label = lua_pushfstring(L, "=%s", script->name);
  lua_pushliteral(L, PRELUDE), lua_pushlstring(L, (const char *)script->source, script->size), lua_concat(L, 2);
  if (luaL_loadbufferx(L, lua_tostring(L, -1), lua_rawlen(L, -1), label, "t") != LUA_OK) lua_error(L);
  lua_pushvalue(L, modules), lua_pushcclosure(L, require, 1);
  lua_call(L, 1, 1);
  lua_pushvalue(L, -1), lua_setfield(L, modules, script->name);
}

/* The table holds a light userdata for each script that has not run yet. */
void tl_lua_require_private(lua_State *L, int index, const char *name) {
  int modules = lua_absindex(L, index), top = lua_gettop(L), type = lua_getfield(L, modules, name);
  if (type == LUA_TLIGHTUSERDATA) run_private(L, modules, lua_touserdata(L, -1));
  if (type == LUA_TNIL) lua_getglobal(L, "require"), lua_pushstring(L, name), lua_call(L, 1, 1);
  lua_insert(L, top + 1), lua_settop(L, top + 1);
}

void tl_lua_add_private(lua_State *L, const tl_script *scripts) {
  for (; scripts->name; scripts++) lua_pushlightuserdata(L, (void *)scripts), lua_setfield(L, -2, scripts->name);
}
