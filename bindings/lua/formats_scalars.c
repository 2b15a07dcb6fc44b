/* Numbers and booleans of the fixed formats, as Lua holds them and as JSON does. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "lua/formats.h"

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
  const char *text = lua_tostring(L, -1);
  if (shape->is_json && text && strlen(text) == lua_rawlen(L, -1)) {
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
