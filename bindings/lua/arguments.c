#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>

#include "lua/module.h"

/* Pushes the option, and returns whether it is there. */
static bool push_option(lua_State *L, int index, const char *name, int type) {
  lua_pushstring(L, name);
  int found = lua_rawget(L, index);
  if (type == LUA_TNUMBER && tl_lua_is_wide(L, -1)) return true;
  if (found != LUA_TNIL && found != type)
    luaL_error(L, "%s: expected a %s, got %s", name, lua_typename(L, type), lua_typename(L, found));
  return found != LUA_TNIL;
}

double tl_lua_number_option(lua_State *L, int index, const char *name, double fallback, double low, double high) {
  bool is_given = push_option(L, index, name, LUA_TNUMBER);
  double number = is_given ? lua_tonumber(L, -1) : fallback;
  if (is_given && !(number >= low && number <= high))
    luaL_error(L, "%s must be from %f to %f, got %f", name, low, high, number);
  lua_pop(L, 1);
  return number;
}

int64_t tl_lua_integer_option(lua_State *L, int index, const char *name, int64_t fallback, int64_t low, int64_t high) {
  int is_whole = 1;
  bool is_given = push_option(L, index, name, LUA_TNUMBER);
  int64_t integer = is_given ? lua_tointegerx(L, -1, &is_whole) : fallback;
  if (tl_lua_is_rounded(L, -1) && high == INT64_MAX) luaL_error(L, "%s " TL_LUA_ROUNDED, name);
  if (is_given && (!is_whole || integer < low || integer > high)) {
    char range[64];
    snprintf(range, sizeof range, "%" PRId64 " to %" PRId64, low, high);
    luaL_error(L, "%s must be a whole number from %s, got %s", name, range, luaL_tolstring(L, -1, NULL));
  }
  lua_pop(L, 1);
  return integer;
}

const char *tl_lua_string_option(lua_State *L, int index, const char *name, const char *fallback) {
  size_t length = 0;
  const char *text = push_option(L, index, name, LUA_TSTRING) ? lua_tolstring(L, -1, &length) : NULL;
  if (text && strlen(text) != length) luaL_error(L, "%s must not hold a zero byte", name);
  lua_pop(L, 1);
  return text ? text : fallback;
}

bool tl_lua_boolean_option(lua_State *L, int index, const char *name) {
  bool is_true = push_option(L, index, name, LUA_TBOOLEAN) && lua_toboolean(L, -1);
  lua_pop(L, 1);
  return is_true;
}

int tl_lua_choice_option(lua_State *L, int index, const char *name, const char *const *choices) {
  const char *given = tl_lua_string_option(L, index, name, choices[0]);
  for (int i = 0; choices[i]; i++)
    if (!strcmp(given, choices[i])) return i;
  lua_pushfstring(L, "%s: \"%s\" is not known; there are ", name, given);
  for (int i = 0; choices[i]; i++) lua_pushfstring(L, i ? ", \"%s\"" : "\"%s\"", choices[i]), lua_concat(L, 2);
  return luaL_error(L, "%s", lua_tostring(L, -1));
}

void tl_lua_key_option(lua_State *L, int index, uint8_t key[TL_KEY_BYTES]) {
  size_t length = 0, size = 0;
  const char *text = push_option(L, index, "key", LUA_TSTRING) ? lua_tolstring(L, -1, &length) : "";
  if (length == TL_KEY_BYTES)
    memcpy(key, text, length);
  else if (sodium_hex2bin(key, TL_KEY_BYTES, text, length, " \t\r\n", &size, NULL) || size != TL_KEY_BYTES)
    luaL_error(L, "key: expected 32 bytes or 64 hex digits");
  lua_pop(L, 1);
}

bool tl_lua_keep_function(lua_State *L, int index, const char *name, int place) {
  int type = lua_getfield(L, index, name);
  if (type != LUA_TNIL && type != LUA_TFUNCTION)
    luaL_error(L, "%s: expected a function, got %s", name, lua_typename(L, type));
  lua_setiuservalue(L, -2, place);
  return type == LUA_TFUNCTION;
}

tl_id tl_lua_check_id(lua_State *L, int index) {
  if (lua_type(L, index) != LUA_TNUMBER && !tl_lua_is_wide(L, index)) luaL_typeerror(L, index, "id");
  return (tl_id)luaL_checkinteger(L, index);
}

void tl_lua_check_found(lua_State *L, const void *found) {
  if (!found && tl_memory_ran_out()) luaL_error(L, "out of memory");
}

int tl_lua_decline(lua_State *L, const tl_error *error) {
  lua_pushnil(L);
  lua_pushstring(L, error->message);
  return 2;
}

int tl_lua_fail(lua_State *L, const tl_error *error) {
  if (error->status != TL_IO && error->status != TL_FULL && error->status != TL_BAD_POLICY)
    return luaL_error(L, "%s", error->message);
  return tl_lua_decline(L, error);
}

int tl_lua_true_or_decline(lua_State *L, tl_status status, const tl_error *error) {
  if (status == TL_OK) return lua_pushboolean(L, true), 1;
  return status == TL_INVALID ? tl_lua_fail(L, error) : tl_lua_decline(L, error);
}
