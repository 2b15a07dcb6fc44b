/* Refuses the keys that a table of options, or a list, cannot have. */
#include "lua/module.h"
#include "lua_support/spelling.h"

const char *tl_lua_hint(lua_State *L, const char *word, const char *const *names) {
  luaL_checkstack(L, 4, NULL);
  lua_pushcfunction(L, tl_spelling_hint);
  lua_pushstring(L, word);
  lua_newtable(L);
  for (int i = 0; names[i]; i++) lua_pushstring(L, names[i]), lua_rawseti(L, -2, i + 1);
  return lua_pcall(L, 2, 1, 0) == LUA_OK && lua_isstring(L, -1) ? lua_tostring(L, -1) : "";
}

static bool is_among(lua_State *L, int key, const char *const *names) {
  if (!names || lua_type(L, key) != LUA_TSTRING) return false;
  size_t length;
  const char *text = lua_tolstring(L, key, &length);
  while (*names && strcmp(*names, text) != 0) names++;
  return *names && strlen(text) == length;
}

static void check_keys(lua_State *L, int index, const char *what, size_t items, const char *const *names) {
  int table = lua_absindex(L, index), key = lua_gettop(L) + 1;
  luaL_checkstack(L, 4, NULL);
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
    bool is_item = lua_isinteger(L, key) && (lua_Unsigned)lua_tointeger(L, key) - 1 < items;
    if (is_item || is_among(L, key, names)) continue;
    const char *text = luaL_tolstring(L, key, NULL);
    if (lua_type(L, key) != LUA_TSTRING) luaL_error(L, "%s: unexpected item [%s]", what, text);
    if (!names) luaL_error(L, "%s: expected a list, got a table with the key \"%s\"", what, text);
    luaL_error(L, "%s: unknown option \"%s\"%s", what, text, tl_lua_hint(L, text, names));
  }
}

void tl_lua_check_options(lua_State *L, int index, const char *what, const char *const *names) {
  if (!lua_istable(L, index)) luaL_error(L, "%s: expected a table, got %s", what, luaL_typename(L, index));
  check_keys(L, index, what, 0, names);
}

size_t tl_lua_check_list(lua_State *L, int index, const char *what, const char *const *names) {
  if (!lua_istable(L, index)) luaL_error(L, "%s: expected a list, got %s", what, luaL_typename(L, index));
  size_t length = lua_rawlen(L, index);
  check_keys(L, index, what, length, names);
  return length;
}
