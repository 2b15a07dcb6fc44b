/* Lends Lua's own functions to the script, each behind a guard, since no hook fires while one runs. */
#include <limits.h>
#include <math.h>

#include "policy/sandbox/state.h"

enum { CALL_FUEL = 4, BYTES_READ_PER_FUEL = 2, BYTES_COMPARED_PER_FUEL = 64 };

/* Where a function wants a number it takes a string too, and reads all of it. */
static void charge_numerals(lua_State *L) {
  for (int i = lua_gettop(L); i > 1; i--)
    if (lua_type(L, i) == LUA_TSTRING) tl_meter_burn(L, (double)lua_rawlen(L, i) / TL_BYTES_PER_FUEL);
}

/* The original runs in this same frame, so that its errors name the function and the script's line. */
int tl_guard_call_original(lua_State *L) {
  lua_CFunction original = lua_tocfunction(L, lua_upvalueindex(1));
  return TL_LUAJIT && !original ? tl_luajit_call_builtin(L) : original(L);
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
