#include "lua/formats/shape.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <sodium.h>
#include <stdarg.h>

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

const uint8_t *tl_shape_from_hex(tl_shape *shape, const char *hex, size_t length, size_t *size) {
  size_t digits = strspn(hex, "0123456789abcdefABCDEF");
  if (digits < length) tl_shape_refuse(shape, "is not hex at character %zu", digits + 1);
  if (length % 2) tl_shape_refuse(shape, "has an odd number of hex digits");
  uint8_t *bytes = tl_shape_allocate(shape, *size = length / 2);
  sodium_hex2bin(bytes, *size, hex, length, NULL, NULL, NULL);
  return bytes;
}

/* Numbers and booleans */

static const struct {
  int64_t low;
  uint64_t high;
} ranges[] = {[TL_U8] = {0, UINT8_MAX},         [TL_U16] = {0, UINT16_MAX},     [TL_U32] = {0, UINT32_MAX},
              [TL_U64] = {0, UINT64_MAX},       [TL_I8] = {INT8_MIN, INT8_MAX}, [TL_I16] = {INT16_MIN, INT16_MAX},
              [TL_I64] = {INT64_MIN, INT64_MAX}};

static bool parse_decimal(const char *text, size_t size, bool is_signed, uint64_t *value) {
  size_t sign = is_signed && *text == '-';
  if (size == sign || strspn(text + sign, "0123456789") != size - sign) return false;
  errno = 0;
  *value = is_signed ? (uint64_t)strtoll(text, NULL, 10) : strtoull(text, NULL, 10);
  return !errno;
}

static uint64_t read_whole(tl_shape *shape, tl_scalar type) {
  lua_State *L = shape->L;
  bool is_wide = type == TL_U64 || type == TL_I64;
  uint64_t value;
  if (is_wide && !shape->is_json && tl_lua_is_integer(L, -1)) return (uint64_t)lua_tointeger(L, -1);
  if (is_wide && lua_type(L, -1) == LUA_TSTRING &&
      parse_decimal(lua_tostring(L, -1), lua_rawlen(L, -1), type == TL_I64, &value))
    return value;
  double number = lua_type(L, -1) == LUA_TNUMBER ? lua_tonumber(L, -1) : NAN;
  if (number != floor(number) || number < (double)ranges[type].low || number > (double)ranges[type].high)
    tl_shape_refuse(shape, "must be a whole number from %" PRId64 " to %" PRIu64, ranges[type].low, ranges[type].high);
  if (fabs(number) >= 0x1p53) tl_shape_refuse(shape, TL_LUA_ROUNDED);
  return (uint64_t)(int64_t)number;
}

static double read_float(tl_shape *shape) {
  lua_State *L = shape->L;
  /* LuaJIT has only one NaN, and its sign is set. */
  if (lua_type(L, -1) == LUA_TNUMBER) return TL_LUAJIT && isnan(lua_tonumber(L, -1)) ? NAN : lua_tonumber(L, -1);
  const char *text = tl_lua_to_c_string(L, -1);
  if (shape->is_json && text) {
    if (!strcmp(text, "NaN")) return NAN;
    if (!strcmp(text, "Infinity")) return INFINITY;
    if (!strcmp(text, "-Infinity")) return -INFINITY;
  }
  tl_shape_refuse(shape, "must be a number");
}

static float read_single(tl_shape *shape) {
  double number = read_float(shape);
  if (isfinite(number) && isinf((float)number)) tl_shape_refuse(shape, "is too large for a 32-bit float");
  return (float)number;
}

static void read_scalar(tl_shape *shape, tl_scalar type, void *at) {
  switch (type) {
    case TL_U8:
    case TL_I8: *(uint8_t *)at = (uint8_t)read_whole(shape, type); break;
    case TL_U16:
    case TL_I16: *(uint16_t *)at = (uint16_t)read_whole(shape, type); break;
    case TL_U32: *(uint32_t *)at = (uint32_t)read_whole(shape, type); break;
    case TL_U64:
    case TL_I64: *(uint64_t *)at = read_whole(shape, type); break;
    case TL_F32: *(float *)at = read_single(shape); break;
    case TL_F64: *(double *)at = read_float(shape); break;
    case TL_BOOLEAN:
      if (!lua_isboolean(shape->L, -1)) tl_shape_refuse(shape, "must be true or false");
      *(bool *)at = lua_toboolean(shape->L, -1);
  }
  lua_pop(shape->L, 1);
}

static void push_wide(tl_shape *shape, uint64_t value, bool is_signed) {
  if (!shape->is_json) return lua_pushinteger(shape->L, (lua_Integer)value);
  char text[24];
  bool is_negative = is_signed && (int64_t)value < 0;
  snprintf(text, sizeof text, "%s%" PRIu64, is_negative ? "-" : "", is_negative ? 0 - value : value);
  lua_pushstring(shape->L, text);
}

static void push_float(tl_shape *shape, double value) {
  if (shape->is_json && !isfinite(value))
    lua_pushstring(shape->L, isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity");
  else if (shape->is_json && TL_LUAJIT) /* Boxed, or a whole one would be written as an integer. */
    *(double *)lua_newuserdatauv(shape->L, sizeof value, 0) = value;
  else
    lua_pushnumber(shape->L, value);
}

void tl_shape_scalar(tl_shape *shape, tl_scalar type, void *at) {
  if (shape->is_reading) return read_scalar(shape, type, at);
  switch (type) {
    case TL_U8: lua_pushinteger(shape->L, *(uint8_t *)at); break;
    case TL_I8: lua_pushinteger(shape->L, *(int8_t *)at); break;
    case TL_U16: lua_pushinteger(shape->L, *(uint16_t *)at); break;
    case TL_I16: lua_pushinteger(shape->L, *(int16_t *)at); break;
    case TL_U32: lua_pushinteger(shape->L, *(uint32_t *)at); break;
    case TL_U64:
    case TL_I64: push_wide(shape, *(uint64_t *)at, type == TL_I64); break;
    case TL_F32: push_float(shape, *(float *)at); break;
    case TL_F64: push_float(shape, *(double *)at); break;
    case TL_BOOLEAN: lua_pushboolean(shape->L, *(bool *)at);
  }
}

/* Members. Tables are read raw, so that the strings which a struct borrows stay alive. */

bool tl_shape_has(tl_shape *shape, const char *name) {
  if (!shape->is_reading) return true;
  int type = tl_lua_push_member(shape->L, -1, name);
  lua_pop(shape->L, 1);
  return type != LUA_TNIL && type != LUA_TLIGHTUSERDATA;
}

size_t tl_shape_enter(tl_shape *shape, const char *name) {
  size_t length = strlen(shape->path);
  if (!shape->is_reading) return length;
  snprintf(shape->path + length, sizeof shape->path - length, "%s%s", length ? "." : "", name);
  if (tl_lua_push_member(shape->L, -1, name) == LUA_TNIL) tl_shape_refuse(shape, "is missing");
  return length;
}

/* Ends a member. When writing, pops its value into the table. */
static void leave(tl_shape *shape, const char *name, size_t path_length) {
  TL_ASSERT(path_length < sizeof shape->path);
  shape->path[path_length] = 0;
  if (!shape->is_reading) lua_setfield(shape->L, -2, name);
}

void tl_shape_member(tl_shape *shape, const char *name, tl_scalar type, void *at) {
  size_t path = tl_shape_enter(shape, name);
  tl_shape_scalar(shape, type, at);
  leave(shape, name, path);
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
  leave(shape, name, path);
}

/* Returns the length of the list on top when reading. When writing, pushes a list for `count` items. */
static size_t open_list(tl_shape *shape, size_t count) {
  lua_State *L = shape->L;
  if (!shape->is_reading) {
    lua_createtable(L, (int)count, 0);
    if (shape->is_json) luaL_setmetatable(L, TL_LUA_JSON_ARRAY);
    return count;
  }
  if (!lua_istable(L, -1)) tl_shape_refuse(shape, "must be a list");
  size_t members = tl_lua_count_keys(L, -1);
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
  leave(shape, name, path);
  return walked;
}

void tl_shape_triple(tl_shape *shape, const char *name, tl_scalar type, void *at, size_t item_size) {
  size_t path = tl_shape_enter(shape, name);
  if (open_list(shape, 3) != 3) tl_shape_refuse(shape, "must be a list of three numbers");
  walk_items(shape, NULL, type, at, 3, item_size);
  leave(shape, name, path);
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
  leave(shape, name, path);
}

void tl_shape_data(tl_shape *shape, const char *name, const uint8_t **data, size_t *size) {
  size_t path = tl_shape_enter(shape, name);
  if (shape->is_reading) {
    const char *text = pop_string(shape, size);
    *data = shape->is_json ? tl_shape_from_hex(shape, text, *size, size) : (const uint8_t *)text;
  } else if (shape->is_json) {
    tl_lua_push_hex(shape->L, *data, *size);
  } else {
    lua_pushlstring(shape->L, (const char *)*data, *size);
  }
  leave(shape, name, path);
}

/* Keys are hex in Lua too, as tl.key_pair gives them. */
const uint8_t *tl_shape_key(tl_shape *shape, const char *name) {
  size_t path = tl_shape_enter(shape, name), size;
  if (lua_type(shape->L, -1) != LUA_TSTRING || lua_rawlen(shape->L, -1) != 2 * TL_PEER_KEY_BYTES)
    tl_shape_refuse(shape, "must be %d hex digits", 2 * TL_PEER_KEY_BYTES);
  const uint8_t *key = tl_shape_from_hex(shape, lua_tostring(shape->L, -1), 2 * TL_PEER_KEY_BYTES, &size);
  lua_pop(shape->L, 1);
  leave(shape, name, path);
  return key;
}
