/* Wraps Lua's own library functions for the script. No hook fires while one runs, so a guard first charges fuel for the
 * work that the function is about to do. */
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "policy/sandbox/state.h"

enum { CALL_FUEL = 4, TEXT_FUEL = 30, BYTES_READ_PER_FUEL = 2, BYTES_COMPARED_PER_FUEL = 64 };

/* A function that wants a number accepts a string too, and parses all of it. */
static void charge_numerals(lua_State *L) {
  for (int i = lua_gettop(L); i > 1; i--)
    if (lua_type(L, i) == LUA_TSTRING) tl_meter_burn(L, (double)lua_rawlen(L, i) / TL_BYTES_PER_FUEL);
}

/* A LuaJIT builtin that is called from C knows neither its name nor the script's line. This raises its error again,
 * with both if the error is about an argument. */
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

/* Calls a function that LuaJIT has in assembler or in Lua, and so has no C entry point. */
static int call_luajit_builtin(lua_State *L) {
  lua_pushvalue(L, lua_upvalueindex(1)), lua_insert(L, 1);
  int result = lua_pcall(L, lua_gettop(L) - 1, LUA_MULTRET, 0);
  if (result == LUA_ERRMEM) tl_meter_stop(L, "out of memory");
  return result == LUA_OK ? lua_gettop(L) : raise_again(L);
}

/* The original runs in this same frame, so that its errors name the function and the script's line. */
int tl_guard_call_original(lua_State *L) {
  lua_CFunction original = lua_tocfunction(L, lua_upvalueindex(1));
  return TL_LUAJIT && !original ? call_luajit_builtin(L) : original(L);
}

static int call_guarded(lua_State *L) {
  const tl_guarded *function = lua_touserdata(L, lua_upvalueindex(2));
  tl_meter_burn(L, CALL_FUEL + lua_gettop(L));
  if (function->guard) function->guard(L);
  if (function->guard != tl_guard_bytes) charge_numerals(L);
  int results = tl_guard_call_original(L);
  if (results > 1) tl_meter_burn(L, results);
  /* LuaJIT allocates nothing for a string that it has already, however long that took to make. */
  if (TL_LUAJIT && results && lua_type(L, -results) == LUA_TSTRING)
    tl_meter_burn(L, (double)lua_rawlen(L, -results) / BYTES_COMPARED_PER_FUEL);
  return results;
}

void tl_guard_wrap(lua_State *L, const tl_guarded *function) {
  lua_pushlightuserdata(L, (void *)function);
  lua_pushcclosure(L, call_guarded, 2);
}

void tl_guard_set(lua_State *L, int from, const tl_guarded *functions) {
  from = lua_absindex(L, from);
  for (; functions->name; functions++) {
    lua_getfield(L, from, functions->name);
    tl_guard_wrap(L, functions);
    lua_setfield(L, -2, functions->name);
  }
}

void tl_guard_narrow(lua_State *L, int first, int last) {
  for (int i = first; TL_LUAJIT && i <= last; i++) {
    double number = lua_tonumber(L, i);
    if (fabs(number) >= INT_MAX && fabs(number) <= 0x1p63)
      lua_pushinteger(L, number > 0 ? INT_MAX - 1 : 1 - INT_MAX), lua_replace(L, i);
    if (!lua_isnoneornil(L, i)) luaL_checkinteger(L, i);
  }
}

void tl_guard_bytes(lua_State *L) {
  double size = 0;
  for (int i = lua_gettop(L); i > 0; i--)
    if (lua_type(L, i) == LUA_TSTRING) size += (double)lua_rawlen(L, i);
  if (size > 0) tl_meter_burn(L, size / BYTES_READ_PER_FUEL);
}

void tl_guard_push_text(lua_State *L, int index) {
  tl_meter_burn(L, TEXT_FUEL);
  bool has_address = lua_type(L, index) > LUA_TSTRING || lua_islightuserdata(L, index);
  if (!has_address)
    luaL_tolstring(L, index, NULL);
  else if (!luaL_callmeta(L, index, "__tostring"))
    lua_pushstring(L, luaL_typename(L, index));
  else if (!lua_isstring(L, -1))
    luaL_error(L, "'__tostring' must return a string");
}
