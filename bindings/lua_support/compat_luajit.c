/* The longer parts of compat_luajit.h: 64-bit integers, conversion to text, and protected calls. */
#include "lua_support/compat.h"

#if LUA_VERSION_NUM == 501
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "schema/value.h"

enum { DIGITS_SIZE = sizeof "-9223372036854775808" };

static void push_digits(lua_State *L, int64_t integer) {
  char digits[DIGITS_SIZE];
  snprintf(digits, sizeof digits, "%" PRId64, integer);
  lua_pushstring(L, digits);
}

/* Returns 0 if the value is not a wide integer. Only the form that push_digits gives is taken, so that equal integers
 * are equal strings. */
static int64_t to_wide(lua_State *L, int index) {
  if (lua_type(L, index) != LUA_TSTRING) return 0;
  size_t size;
  const char *text = lua_tolstring(L, index, &size), *digits = text + (*text == '-');
  if (size < sizeof "9007199254740992" - 1 || size >= DIGITS_SIZE || *digits < '1' || *digits > '9') return 0;
  char *end;
  int earlier = errno;
  errno = 0;
  int64_t integer = strtoll(text, &end, 10);
  bool fits = !errno;
  errno = earlier;
  return fits && end == text + size && tl_is_wide(integer) ? integer : 0;
}

bool tl_lua_is_wide(lua_State *L, int index) { return to_wide(L, index) != 0; }

bool tl_lua_is_rounded(lua_State *L, int index) {
  double size = lua_type(L, index) == LUA_TNUMBER ? fabs(lua_tonumber(L, index)) : 0;
  return size >= 0x1p53 && size <= 0x1p63;
}

static bool is_exact(double number) { return fabs(number) < 0x1p53 && number == (double)(int64_t)number; }

/* Only a float can be a negative zero. */
bool tl_jit_isinteger(lua_State *L, int index) {
  if (lua_type(L, index) != LUA_TNUMBER) return false;
  double number = lua_tonumber(L, index);
  return is_exact(number) && (number != 0 || !signbit(number));
}

void tl_jit_pushinteger(lua_State *L, lua_Integer integer) {
  if (tl_is_wide(integer))
    push_digits(L, integer);
  else
    lua_pushnumber(L, (double)integer);
}

lua_Integer tl_jit_tointegerx(lua_State *L, int index, int *is_integer) {
  int is_number;
  double number = lua_tonumberx(L, index, &is_number);
  bool is_small = is_number && is_exact(number);
  int64_t integer = is_small ? (int64_t)number : to_wide(L, index);
  if (is_integer) *is_integer = is_small || integer;
  return integer;
}

lua_Integer tl_jit_checkinteger(lua_State *L, int index) {
  int is_integer;
  lua_Integer integer = lua_tointegerx(L, index, &is_integer);
  if (is_integer) return integer;
  if (!lua_isnumber(L, index)) luaL_typeerror(L, index, "number");
  return luaL_argerror(L, index,
                       tl_lua_is_rounded(L, index) ? "it " TL_LUA_ROUNDED : "number has no integer representation");
}

static const char *name_of_type(lua_State *L, int index) {
  const char *name = luaL_typename(L, index);
  if (!luaL_getmetafield(L, index, "__name")) return name;
  if (lua_type(L, -1) == LUA_TSTRING) name = lua_tostring(L, -1);
  return lua_pop(L, 1), name;
}

const char *tl_jit_tolstring(lua_State *L, int index, size_t *size) {
  if (luaL_callmeta(L, index, "__tostring")) {
    if (!lua_isstring(L, -1)) luaL_error(L, "'__tostring' must return a string");
  } else if (lua_isinteger(L, index)) {
    push_digits(L, lua_tointeger(L, index));
  } else if (lua_isstring(L, index)) {
    lua_pushvalue(L, index);
  } else if (lua_isnoneornil(L, index) || lua_isboolean(L, index)) {
    lua_pushstring(L, lua_toboolean(L, index) ? "true" : lua_isboolean(L, index) ? "false" : "nil");
  } else {
    lua_pushfstring(L, "%s: %p", name_of_type(L, index), lua_topointer(L, index));
  }
  return lua_tolstring(L, -1, size);
}

int tl_jit_typeerror(lua_State *L, int index, const char *expected) {
  return luaL_argerror(L, index, lua_pushfstring(L, "%s expected, got %s", expected, name_of_type(L, index)));
}

static int enter_gate(lua_State *L) {
  const tl_lua_gate *gate = lua_touserdata(L, lua_upvalueindex(1));
  lua_pushlightuserdata(L, gate->argument);
  return gate->function(L);
}

void tl_lua_gate_open(lua_State *L, tl_lua_gate *gate, lua_CFunction handler) {
  lua_pushcfunction(L, handler);
  gate->handler_reference = luaL_ref(L, LUA_REGISTRYINDEX);
  lua_pushlightuserdata(L, gate), lua_pushcclosure(L, enter_gate, 1);
  gate->entry_reference = luaL_ref(L, LUA_REGISTRYINDEX);
}

int tl_lua_gate_call(lua_State *L, tl_lua_gate *gate, lua_CFunction function, void *argument) {
  gate->function = function, gate->argument = argument;
  lua_rawgeti(L, LUA_REGISTRYINDEX, gate->handler_reference);
  lua_rawgeti(L, LUA_REGISTRYINDEX, gate->entry_reference);
  return lua_pcall(L, 0, 0, -2);
}

#endif
