/* Between JSON and Lua values, with nothing lost: null is a light userdata, and an array has a metatable. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/utf8.h"
#include "formats/actor.h"
#include "formats/peer_json.h"
#include "lua/formats.h"

int tl_lua_release_holder(lua_State *L) {
  tl_lua_holder *holder = lua_touserdata(L, 1);
  tl_release(holder->text.items);
  json_decref(holder->json);
  tl_signed_message_destroy(holder->message);
  tl_anim_tracker_destroy(holder->tracker);
  *holder = (tl_lua_holder){0};
  return 0;
}

tl_lua_holder *tl_lua_push_holder(lua_State *L, const char *type) {
  tl_lua_holder *holder = memset(lua_newuserdatauv(L, sizeof *holder, 0), 0, sizeof *holder);
  luaL_setmetatable(L, type);
  tl_lua_ensure_release(L);
  return holder;
}

void tl_lua_push_json(lua_State *L, json_t *json) {
  const char *key;
  json_t *item;
  size_t index;
  luaL_checkstack(L, 3, NULL);
  switch (json_typeof(json)) {
    case JSON_OBJECT:
      lua_newtable(L);
      json_object_foreach(json, key, item) tl_lua_push_json(L, item), lua_setfield(L, -2, key);
      break;
    case JSON_ARRAY:
      lua_newtable(L);
      json_array_foreach(json, index, item) tl_lua_push_json(L, item), lua_rawseti(L, -2, (lua_Integer)index + 1);
      luaL_setmetatable(L, TL_LUA_JSON_ARRAY);
      break;
    case JSON_STRING: lua_pushlstring(L, json_string_value(json), json_string_length(json)); break;
    case JSON_INTEGER: /* As a string of digits it would be written back as a string. */
      TL_LUAJIT ? lua_pushnumber(L, json_number_value(json)) : lua_pushinteger(L, json_integer_value(json));
      break;
    case JSON_REAL: lua_pushnumber(L, json_real_value(json)); break;
    case JSON_NULL: lua_pushlightuserdata(L, NULL); break;
    default: lua_pushboolean(L, json_is_true(json));
  }
}

typedef struct key {
  const char *text;
  size_t size;
} key;

static int compare_keys(const void *a, const void *b) { return strcmp(((const key *)a)->text, ((const key *)b)->text); }

static void put_text(lua_State *L, tl_actor_writer *writer, const char *before, const char *text, size_t size) {
  if (tl_utf8_span((const uint8_t *)text, size) < size) luaL_error(L, "a string is not UTF-8, so JSON cannot hold it");
  tl_actor_put_text(writer, before, text, size);
}

/* A whole float keeps its point, so that a reader takes it for a float and -0.0 keeps its sign. */
static void put_float(lua_State *L, tl_actor_writer *writer, double value) {
  if (!isfinite(value)) luaL_error(L, "a number is not finite, so JSON cannot hold it");
  char text[TL_PEER_NUMBER_TEXT];
  tl_peer_number_format(value, false, text);
  tl_actor_put(writer, text);
  if (!strpbrk(text, ".e")) tl_actor_put(writer, ".0");
}

/* An empty table is an array if it is marked as one, or stands where the actor protocol has one. */
static bool is_empty_array(lua_State *L, const char *name) {
  static const char *const arrays[] = {"actors", "updates", "inputs", "keys", "pressed", "released", "actions"};
  if (luaL_getmetafield(L, -1, "__jsontype") != LUA_TNIL) {
    bool is_array = lua_type(L, -1) == LUA_TSTRING && !strcmp(lua_tostring(L, -1), "array");
    return lua_pop(L, 1), is_array;
  }
  for (size_t i = 0; name && i < TL_COUNT(arrays); i++)
    if (!strcmp(name, arrays[i])) return true;
  return false;
}

/* `name` is the member's, and NULL within what belongs to the game. */
static void put_value(lua_State *L, tl_actor_writer *writer, const char *name, int depth);

static void put_object(lua_State *L, tl_actor_writer *writer, const char *name, size_t count, int depth) {
  bool is_games = !name || !strcmp(name, "properties") || !strcmp(name, "deltaState");
  key *keys = lua_newuserdatauv(L, count * sizeof *keys, 0);
  size_t found = 0;
  for (lua_pushnil(L); lua_next(L, -3); lua_pop(L, 1)) {
    if (lua_type(L, -2) != LUA_TSTRING) luaL_error(L, "a table must be a list, or have only strings for keys");
    if (found < count) keys[found++] = (key){lua_tostring(L, -2), lua_rawlen(L, -2)};
  }
  qsort(keys, found, sizeof *keys, compare_keys);
  tl_actor_put(writer, "{");
  for (size_t i = 0; i < found; i++, lua_pop(L, 1)) {
    put_text(L, writer, i ? "," : "", keys[i].text, keys[i].size);
    tl_actor_put(writer, ":");
    lua_pushlstring(L, keys[i].text, keys[i].size);
    lua_rawget(L, -3);
    put_value(L, writer, is_games ? NULL : keys[i].text, depth + 1);
  }
  tl_actor_put(writer, "}");
  lua_pop(L, 1);
}

static void put_table(lua_State *L, tl_actor_writer *writer, const char *name, int depth) {
  if (depth == TL_ACTOR_DEPTH_MAX) luaL_error(L, "the value nests more than %d deep", TL_ACTOR_DEPTH_MAX);
  luaL_checkstack(L, 5, NULL);
  size_t count = 0;
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) count++;
  if (count ? count != lua_rawlen(L, -1) : !is_empty_array(L, name)) return put_object(L, writer, name, count, depth);
  tl_actor_put(writer, "[");
  for (size_t i = 0; i < count; i++, lua_pop(L, 1)) {
    if (i) tl_actor_put(writer, ",");
    lua_rawgeti(L, -1, (lua_Integer)i + 1);
    put_value(L, writer, name ? "" : NULL, depth + 1);
  }
  tl_actor_put(writer, "]");
}

static bool is_boxed_float(lua_State *L) {
  if (!TL_LUAJIT || lua_type(L, -1) != LUA_TUSERDATA || lua_rawlen(L, -1) != sizeof(double)) return false;
  return lua_getmetatable(L, -1) ? (lua_pop(L, 1), false) : true;
}

static void put_value(lua_State *L, tl_actor_writer *writer, const char *name, int depth) {
  if (writer->has_failed) luaL_error(L, "out of memory");
  if (lua_isinteger(L, -1)) return tl_actor_put_integer(writer, "", lua_tointeger(L, -1));
  if (is_boxed_float(L)) return put_float(L, writer, *(const double *)lua_touserdata(L, -1));
  switch (lua_type(L, -1)) {
    case LUA_TTABLE: put_table(L, writer, name, depth); break;
    case LUA_TSTRING: put_text(L, writer, "", lua_tostring(L, -1), lua_rawlen(L, -1)); break;
    case LUA_TNUMBER: put_float(L, writer, lua_tonumber(L, -1)); break;
    case LUA_TBOOLEAN: tl_actor_put(writer, lua_toboolean(L, -1) ? "true" : "false"); break;
    case LUA_TLIGHTUSERDATA: tl_actor_put(writer, "null"); break;
    default: luaL_error(L, "JSON cannot hold a %s", luaL_typename(L, -1));
  }
}

void tl_lua_write_json(lua_State *L) {
  tl_lua_holder *holder = tl_lua_push_holder(L, TL_LUA_HOLDER);
  lua_insert(L, -2);
  tl_actor_writer writer = {&holder->memory, &holder->text, false};
  put_value(L, &writer, "", 0);
  if (writer.has_failed) luaL_error(L, "out of memory");
  lua_pushlstring(L, (const char *)holder->text.items, holder->text.count);
  lua_replace(L, -3);
  lua_pop(L, 1);
}
