/* Makes LuaJIT's libraries behave for a script as 5.4's do. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "policy/sandbox/state.h"

static int raw_length(lua_State *L) {
  luaL_argexpected(L, lua_istable(L, 1) || lua_type(L, 1) == LUA_TSTRING, 1, "table or string");
  return lua_pushinteger(L, (lua_Integer)lua_rawlen(L, 1)), 1;
}

static int next_item(lua_State *L) {
  tl_meter_check_depth(L);
  lua_Integer index = (lua_Integer)((lua_Unsigned)luaL_checkinteger(L, 2) + 1);
  lua_pushinteger(L, index);
  return lua_geti(L, 1, index) == LUA_TNIL ? 1 : 2;
}

/* LuaJIT's own takes no notice of __index. */
static int each_item(lua_State *L) {
  luaL_checkany(L, 1);
  lua_pushcfunction(L, next_item), lua_pushvalue(L, 1), lua_pushinteger(L, 0);
  return 3;
}

static int pack(lua_State *L) {
  int count = lua_gettop(L);
  lua_createtable(L, count, 1), lua_insert(L, 1);
  for (int i = count; i > 0; i--) lua_rawseti(L, 1, i);
  lua_pushinteger(L, count), lua_setfield(L, 1, "n");
  return 1;
}

/* LuaJIT's own would drop the second argument in silence. */
static int arc_tangent(lua_State *L) {
  return lua_pushnumber(L, atan2(luaL_checknumber(L, 1), luaL_optnumber(L, 2, 1))), 1;
}

void tl_luajit_complete_libraries(lua_State *L) {
  lua_register(L, "rawlen", raw_length);
  lua_register(L, "ipairs", each_item);
  lua_getglobal(L, "table");
  lua_pushcfunction(L, pack), lua_setfield(L, -2, "pack");
  lua_getglobal(L, "unpack"), lua_setfield(L, -2, "unpack");
  lua_getglobal(L, "math");
  lua_pushcfunction(L, arc_tangent), lua_setfield(L, -2, "atan");
  lua_pop(L, 2);
}

/* Called from C, it knows neither its name nor the script's line, so a complaint about an argument is made anew. */
static int raise_again(lua_State *L) {
  static const char BEFORE[] = "bad argument #", AFTER[] = " to '?' (";
  size_t size = 0;
  const char *message = lua_type(L, -1) == LUA_TSTRING ? lua_tolstring(L, -1, &size) : "";
  if (!size || strncmp(message, BEFORE, strlen(BEFORE)) != 0) return lua_error(L);
  char *rest;
  int argument = (int)strtol(message + strlen(BEFORE), &rest, 10);
  if (argument < 1 || strncmp(rest, AFTER, strlen(AFTER)) != 0 || message[size - 1] != ')') return lua_error(L);
  rest += strlen(AFTER);
  return luaL_argerror(L, argument, lua_pushlstring(L, rest, (size_t)(message + size - 1 - rest)));
}

int tl_luajit_call_builtin(lua_State *L) {
  lua_pushvalue(L, lua_upvalueindex(1)), lua_insert(L, 1);
  int result = lua_pcall(L, lua_gettop(L) - 1, LUA_MULTRET, 0);
  if (result == LUA_ERRMEM) tl_meter_stop(L, "out of memory");
  return result == LUA_OK ? lua_gettop(L) : raise_again(L);
}
