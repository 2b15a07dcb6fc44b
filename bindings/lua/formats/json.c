#include "lua/formats/json.h"

#include <math.h>

#include "base/utf8.h"
#include "formats/actor.h"

static int release_holder(lua_State *L) {
  tl_lua_holder *holder = lua_touserdata(L, 1);
  tl_release(holder->text.items);
  json_decref(holder->json);
  tl_signed_message_destroy(holder->message);
  *holder = (tl_lua_holder){0};
  return 0;
}

const tl_lua_type tl_lua_holder_type = {TL_LUA_HOLDER, .close = release_holder};

tl_lua_holder *tl_lua_push_holder(lua_State *L) { return tl_lua_new_owner(L, TL_LUA_HOLDER, sizeof(tl_lua_holder)); }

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
    case JSON_INTEGER: /* Under LuaJIT a wide integer is a string, and would be written back as one. */
      TL_LUAJIT ? lua_pushnumber(L, json_number_value(json)) : lua_pushinteger(L, json_integer_value(json));
      break;
    case JSON_REAL: lua_pushnumber(L, json_real_value(json)); break;
    case JSON_NULL: lua_pushlightuserdata(L, NULL); break;
    default: lua_pushboolean(L, json_is_true(json));
  }
}

static void put_text(lua_State *L, tl_json_writer *writer, const char *before, const char *text, size_t size) {
  if (tl_utf8_span((const uint8_t *)text, size) < size) luaL_error(L, "a string is not UTF-8, so JSON cannot hold it");
  tl_json_put_text(writer, before, text, size);
}

/* A whole float keeps its point, so that a reader takes it for a float and -0.0 keeps its sign. */
static void put_float(lua_State *L, tl_json_writer *writer, double value) {
  if (!isfinite(value)) luaL_error(L, "a number is not finite, so JSON cannot hold it");
  char text[TL_JSON_NUMBER_TEXT];
  tl_json_format_number(value, false, text);
  tl_json_put(writer, text);
  if (!strpbrk(text, ".e")) tl_json_put(writer, ".0");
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

/* Writes the value on top. `name` is its member's name, or NULL in the game's own data, where names mean nothing. */
static void put_value(lua_State *L, tl_json_writer *writer, const char *name, int depth);

static void put_object(lua_State *L, tl_json_writer *writer, const char *name, size_t count, int depth) {
  bool is_game_data = !name || !strcmp(name, "properties") || !strcmp(name, "deltaState");
  const tl_lua_key *keys = tl_lua_sort_keys(L, -1, &count);
  if (!keys) return (void)luaL_error(L, "a table must be a list, or have only strings for keys");
  tl_json_put(writer, "{");
  for (size_t i = 0; i < count; i++, lua_pop(L, 1)) {
    put_text(L, writer, i ? "," : "", keys[i].text, keys[i].size);
    tl_json_put(writer, ":");
    lua_pushlstring(L, keys[i].text, keys[i].size);
    lua_rawget(L, -3);
    put_value(L, writer, is_game_data ? NULL : keys[i].text, depth + 1);
  }
  tl_json_put(writer, "}");
  lua_pop(L, 1);
}

static void put_table(lua_State *L, tl_json_writer *writer, const char *name, int depth) {
  if (depth == TL_ACTOR_DEPTH_MAX) luaL_error(L, "the value nests more than %d deep", TL_ACTOR_DEPTH_MAX);
  luaL_checkstack(L, 5, NULL);
  size_t count = tl_lua_count_keys(L, -1);
  if (count ? count != lua_rawlen(L, -1) : !is_empty_array(L, name)) return put_object(L, writer, name, count, depth);
  tl_json_put(writer, "[");
  for (size_t i = 0; i < count; i++, lua_pop(L, 1)) {
    if (i) tl_json_put(writer, ",");
    lua_rawgeti(L, -1, (lua_Integer)i + 1);
    put_value(L, writer, name ? "" : NULL, depth + 1);
  }
  tl_json_put(writer, "]");
}

/* LuaJIT has no separate integers, so shape.c puts a float that is bound for JSON in a userdata. */
static bool is_boxed_float(lua_State *L) {
  if (!TL_LUAJIT || lua_type(L, -1) != LUA_TUSERDATA || lua_rawlen(L, -1) != sizeof(double)) return false;
  return lua_getmetatable(L, -1) ? (lua_pop(L, 1), false) : true;
}

static void put_value(lua_State *L, tl_json_writer *writer, const char *name, int depth) {
  if (writer->has_failed) luaL_error(L, "out of memory");
  if (lua_isinteger(L, -1)) return tl_json_put_integer(writer, "", lua_tointeger(L, -1));
  if (is_boxed_float(L)) return put_float(L, writer, *(const double *)lua_touserdata(L, -1));
  switch (lua_type(L, -1)) {
    case LUA_TTABLE: put_table(L, writer, name, depth); break;
    case LUA_TSTRING: put_text(L, writer, "", lua_tostring(L, -1), lua_rawlen(L, -1)); break;
    case LUA_TNUMBER: put_float(L, writer, lua_tonumber(L, -1)); break;
    case LUA_TBOOLEAN: tl_json_put(writer, lua_toboolean(L, -1) ? "true" : "false"); break;
    case LUA_TLIGHTUSERDATA: tl_json_put(writer, "null"); break;
    default: luaL_error(L, "JSON cannot hold a %s", luaL_typename(L, -1));
  }
}

void tl_lua_write_json(lua_State *L) {
  tl_lua_holder *holder = tl_lua_push_holder(L);
  lua_insert(L, -2);
  tl_json_writer writer = {&holder->memory, &holder->text, false};
  put_value(L, &writer, "", 0);
  if (writer.has_failed) luaL_error(L, "out of memory");
  lua_pushlstring(L, (const char *)holder->text.items, holder->text.count);
  lua_replace(L, -3);
  lua_pop(L, 1);
}
