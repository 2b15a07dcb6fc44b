#include <jansson.h>
#include <stdlib.h>

#include "host/command/native.h"

enum { DEPTH_MAX = 8 };

/* Raises nothing, so that no JSON value leaks. What JSON cannot hold becomes null. */
static json_t *convert(lua_State *L, int index, int depth) {
  json_t *json = NULL;
  if (lua_isboolean(L, index)) json = json_boolean(lua_toboolean(L, index));
  if (lua_type(L, index) == LUA_TNUMBER)
    json = lua_isinteger(L, index) ? json_integer(lua_tointeger(L, index)) : json_real(lua_tonumber(L, index));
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
