/* The steps of which shapes are made. Tables are read raw, so the strings that a struct borrows stay alive. */
#include <sodium.h>
#include <stdarg.h>
#include <string.h>

#include "lua/formats.h"

void tl_shape_refuse(tl_shape *shape, const char *format, ...) {
  char cause[160];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(cause, sizeof cause, format, arguments);
  va_end(arguments);
  luaL_error(shape->L, "%s %s", *shape->path ? shape->path : "the value", cause);
  TL_UNREACHABLE();
}

void *tl_shape_allocate(tl_shape *shape, size_t size) {
  void *block = memset(lua_newuserdatauv(shape->L, size, 0), 0, size);
  lua_rawsetp(shape->L, shape->kept, block);
  return block;
}

void tl_shape_push_hex(lua_State *L, const uint8_t *bytes, size_t size) {
  luaL_Buffer buffer;
  sodium_bin2hex(luaL_buffinitsize(L, &buffer, 2 * size + 1), 2 * size + 1, bytes, size);
  luaL_pushresultsize(&buffer, 2 * size);
}

const uint8_t *tl_shape_from_hex(tl_shape *shape, const char *hex, size_t length, size_t *size) {
  size_t digits = strspn(hex, "0123456789abcdefABCDEF");
  if (digits < length) tl_shape_refuse(shape, "is not hex at character %zu", digits + 1);
  if (length % 2) tl_shape_refuse(shape, "has an odd number of hex digits");
  uint8_t *bytes = tl_shape_allocate(shape, *size = length / 2);
  sodium_hex2bin(bytes, *size, hex, length, NULL, NULL, NULL);
  return bytes;
}

static int push_member(lua_State *L, const char *name) { return lua_pushstring(L, name), lua_rawget(L, -2); }

bool tl_shape_has(tl_shape *shape, const char *name) {
  if (!shape->is_reading) return true;
  int type = push_member(shape->L, name);
  lua_pop(shape->L, 1);
  return type != LUA_TNIL && type != LUA_TLIGHTUSERDATA;
}

size_t tl_shape_enter(tl_shape *shape, const char *name) {
  size_t length = strlen(shape->path);
  if (!shape->is_reading) return length;
  snprintf(shape->path + length, sizeof shape->path - length, "%s%s", length ? "." : "", name);
  if (push_member(shape->L, name) == LUA_TNIL) tl_shape_refuse(shape, "is missing");
  return length;
}

void tl_shape_leave(tl_shape *shape, const char *name, size_t path_length) {
  shape->path[path_length] = 0;
  if (!shape->is_reading) lua_setfield(shape->L, -2, name);
}

void tl_shape_member(tl_shape *shape, const char *name, tl_scalar type, void *at) {
  size_t path = tl_shape_enter(shape, name);
  tl_shape_scalar(shape, type, at);
  tl_shape_leave(shape, name, path);
}

void tl_shape_table(tl_shape *shape, tl_shape_walk *walk, void *value) {
  lua_State *L = shape->L;
  luaL_checkstack(L, 8, NULL);
  if (!shape->is_reading) lua_newtable(L);
  if (!lua_istable(L, -1) || (shape->is_json && lua_getmetatable(L, -1)))
    tl_shape_refuse(shape, "must be %s", shape->is_json ? "an object" : "a table");
  walk(shape, value);
  if (shape->is_reading) lua_pop(L, 1);
}

void tl_shape_object(tl_shape *shape, const char *name, tl_shape_walk *walk, void *value) {
  size_t path = tl_shape_enter(shape, name);
  tl_shape_table(shape, walk, value);
  tl_shape_leave(shape, name, path);
}

/* Gives the length of the list that is read. */
static size_t open_list(tl_shape *shape, size_t count) {
  lua_State *L = shape->L;
  if (!shape->is_reading) {
    lua_createtable(L, (int)count, 0);
    if (shape->is_json) luaL_setmetatable(L, TL_LUA_JSON_ARRAY);
    return count;
  }
  if (!lua_istable(L, -1)) tl_shape_refuse(shape, "must be a list");
  size_t members = 0;
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) members++;
  if (members != lua_rawlen(L, -1)) tl_shape_refuse(shape, "must be a list");
  return members;
}

/* An item is a table if there is a walk, and otherwise a scalar. */
static void walk_items(tl_shape *shape, tl_shape_walk *walk, tl_scalar type, char *items, size_t count, size_t size) {
  size_t length = strlen(shape->path);
  for (size_t i = 0; i < count; i++) {
    if (shape->is_reading) {
      snprintf(shape->path + length, sizeof shape->path - length, "[%zu]", shape->is_json ? i : i + 1);
      lua_rawgeti(shape->L, -1, (lua_Integer)i + 1);
    }
    walk ? tl_shape_table(shape, walk, items + i * size) : tl_shape_scalar(shape, type, items + i * size);
    if (!shape->is_reading) lua_rawseti(shape->L, -2, (lua_Integer)i + 1);
  }
  if (shape->is_reading) lua_pop(shape->L, 1);
}

void *tl_shape_list(tl_shape *shape, const char *name, tl_shape_walk *walk, const void *items, size_t *count,
                    size_t item_size) {
  size_t path = tl_shape_enter(shape, name);
  *count = open_list(shape, *count);
  char *walked = shape->is_reading ? tl_shape_allocate(shape, *count * item_size) : (char *)items;
  walk_items(shape, walk, TL_U8, walked, *count, item_size);
  tl_shape_leave(shape, name, path);
  return walked;
}

void tl_shape_triple(tl_shape *shape, const char *name, tl_scalar type, void *at, size_t item_size) {
  size_t path = tl_shape_enter(shape, name);
  if (open_list(shape, 3) != 3) tl_shape_refuse(shape, "must be a list of three numbers");
  walk_items(shape, NULL, type, at, 3, item_size);
  tl_shape_leave(shape, name, path);
}

static const char *pop_string(tl_shape *shape, size_t *size) {
  if (lua_type(shape->L, -1) != LUA_TSTRING) tl_shape_refuse(shape, "must be a string");
  const char *text = lua_tolstring(shape->L, -1, size);
  lua_pop(shape->L, 1);
  return text;
}

void tl_shape_text(tl_shape *shape, const char *name, const char **text, size_t *size) {
  size_t path = tl_shape_enter(shape, name);
  if (shape->is_reading)
    *text = pop_string(shape, size);
  else
    lua_pushlstring(shape->L, *text, *size);
  tl_shape_leave(shape, name, path);
}

void tl_shape_data(tl_shape *shape, const char *name, const uint8_t **data, size_t *size) {
  size_t path = tl_shape_enter(shape, name);
  if (shape->is_reading) {
    const char *text = pop_string(shape, size);
    *data = shape->is_json ? tl_shape_from_hex(shape, text, *size, size) : (const uint8_t *)text;
  } else if (shape->is_json) {
    tl_shape_push_hex(shape->L, *data, *size);
  } else {
    lua_pushlstring(shape->L, (const char *)*data, *size);
  }
  tl_shape_leave(shape, name, path);
}
