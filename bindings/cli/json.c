#include <jansson.h>
#include <math.h>
#include <stdlib.h>

#include "cli/native.h"

enum { DEPTH_MAX = 8 };

int tl_lua_json_integer(lua_State *L) {
  lua_Integer integer = luaL_checkinteger(L, 1);
  *(lua_Integer *)lua_newuserdatauv(L, sizeof integer, 0) = integer;
  return 1;
}

/* A whole float is written as an integer, since LuaJIT cannot tell the two apart. */
static json_t *convert_number(lua_State *L, int index) {
  if (lua_isinteger(L, index)) return json_integer(lua_tointeger(L, index));
  double number = lua_tonumber(L, index);
  return number == trunc(number) && fabs(number) < 0x1p53 ? json_integer((json_int_t)number) : json_real(number);
}

/* Raises nothing, so that no JSON value leaks. What JSON cannot hold becomes null. */
static json_t *convert(lua_State *L, int index, int depth) {
  json_t *json = NULL;
  if (lua_isboolean(L, index)) json = json_boolean(lua_toboolean(L, index));
  if (lua_type(L, index) == LUA_TNUMBER) json = convert_number(L, index);
  if (lua_type(L, index) == LUA_TUSERDATA && lua_rawlen(L, index) == sizeof(lua_Integer))
    json = json_integer(*(const lua_Integer *)lua_touserdata(L, index));
  if (lua_type(L, index) == LUA_TSTRING) json = json_stringn(lua_tostring(L, index), lua_rawlen(L, index));
  if (!lua_istable(L, index) || depth == DEPTH_MAX || !lua_checkstack(L, 3)) return json ? json : json_null();
  lua_Integer length = (lua_Integer)lua_rawlen(L, index);
  json = length ? json_array() : json_object();
  for (lua_Integer i = 1; i <= length; i++, lua_pop(L, 1)) {
    lua_rawgeti(L, index, i);
    json_array_append_new(json, convert(L, lua_gettop(L), depth + 1));
  }
  if (length) return json;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1))
    if (lua_type(L, -2) == LUA_TSTRING)
      json_object_set_new(json, lua_tostring(L, -2), convert(L, lua_gettop(L), depth + 1));
  return json;
}

int tl_lua_json(lua_State *L) {
  json_t *json = convert(L, 1, 0);
  char *text = json_dumps(json, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY | JSON_REAL_PRECISION(10));
  json_decref(json);
  if (!text) return luaL_error(L, "out of memory");
  lua_pushstring(L, text);
  free(text);
  return 1;
}
