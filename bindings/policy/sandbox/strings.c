/* The script's string and utf8 libraries, and the methods of strings. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "policy/sandbox/state.h"

enum { CONVERSION_FUEL = 50 };

static void guard_format(lua_State *L) {
  size_t size;
  const char *format = luaL_checklstring(L, 1, &size);
  tl_guard_bytes(L);
  int argument = 1;
  for (size_t at = 0; at < size; at++) {
    if (format[at] != '%' || format[++at] == '%') continue;
    at += strspn(format + at, "-+ #.0123456789");
    if (format[at] == 'p') luaL_error(L, "%%p is not available in a policy");
    if (++argument > lua_gettop(L)) return;
    /* Digits are dear, and a large number has hundreds. */
    int exponent = 0;
    double number = lua_tonumber(L, argument);
    if (isfinite(number)) frexp(number, &exponent);
    tl_meter_burn(L, CONVERSION_FUEL + 2 * abs(exponent));
    /* LuaJIT would quote the address. */
    if (TL_LUAJIT && format[at] == 'q')
      luaL_argcheck(L, lua_type(L, argument) <= LUA_TSTRING, argument, "value has no literal form");
    if (format[at] == 's') tl_push_text(L, argument), lua_replace(L, argument);
  }
}

static void guard_span(lua_State *L) { tl_guard_narrow(L, 2, 3); }

static void guard_rep(lua_State *L) {
  tl_guard_narrow(L, 2, 2);
  size_t size, separator;
  luaL_checklstring(L, 1, &size);
  luaL_optlstring(L, 3, "", &separator);
  tl_meter_burn(L, (double)luaL_checkinteger(L, 2) * (0.5 + (double)(size + separator) / TL_BYTES_PER_FUEL));
}

/* Upvalue: Lua's iterator, dropped at the end, where each further call would search the rest again. */
static int next_match(lua_State *L) {
  if (lua_isnil(L, lua_upvalueindex(1))) return 0;
  lua_settop(L, 0);
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_call(L, 0, LUA_MULTRET);
  int results = lua_gettop(L);
  if (!results) lua_pushnil(L), lua_replace(L, lua_upvalueindex(1));
  return results;
}

static int each_match(lua_State *L) {
  tl_guard_gmatch(L);
  tl_guard_call_original(L);
  lua_pushcclosure(L, next_match, 1);
  return 1;
}

static int each_code(lua_State *L) {
  static const tl_guarded step = {"", tl_guard_bytes};
  int results = tl_guard_call_original(L);
  lua_pushvalue(L, -results);
  tl_guard_wrap(L, &step);
  lua_replace(L, -results - 1);
  return results;
}

/* Pushes the metered form of a library, which has one function that returns an iterator. */
static void push_library(lua_State *L, const char *name, const tl_guarded *lent, luaL_Reg iterating) {
  lua_getglobal(L, name);
  lua_newtable(L);
  tl_guard_set(L, -2, lent);
  lua_getfield(L, -2, iterating.name), lua_pushcclosure(L, iterating.func, 1), lua_setfield(L, -2, iterating.name);
  lua_remove(L, -2);
}

static void push_string_library(lua_State *L) {
  static const tl_guarded lent[] = {{"byte", TL_LUAJIT ? guard_span : NULL},
                                    {"char", tl_guard_bytes},
                                    {"find", tl_guard_find},
                                    {"format", guard_format},
                                    {"gsub", tl_guard_gsub},
                                    {"len", NULL},
                                    {"lower", tl_guard_bytes},
                                    {"match", tl_guard_match},
                                    {"rep", guard_rep},
                                    {"reverse", tl_guard_bytes},
                                    {"sub", TL_LUAJIT ? guard_span : NULL},
                                    {"upper", tl_guard_bytes},
                                    {NULL, NULL}};
  push_library(L, "string", lent, (luaL_Reg){"gmatch", each_match});
}

/* All strings share one metatable, so the method depends on who asks. Upvalues: the metered library, and Lua's. */
static int find_method(lua_State *L) {
  lua_Debug frame;
  bool is_trusted = tl_sandbox_of(L)->meter.has_trusted_code && lua_getstack(L, 1, &frame) &&
                    lua_getinfo(L, "S", &frame) && tl_frame_is_trusted(&frame);
  lua_rawget(L, lua_upvalueindex(is_trusted ? 2 : 1));
  return 1;
}

static void protect_methods(lua_State *L) {
  static const tl_guarded arithmetic[] = {
      {"__add", tl_guard_bytes}, {"__sub", tl_guard_bytes},  {"__mul", tl_guard_bytes},
      {"__div", tl_guard_bytes}, {"__idiv", tl_guard_bytes}, {"__mod", tl_guard_bytes},
      {"__pow", tl_guard_bytes}, {"__unm", tl_guard_bytes},  {NULL, NULL}};
  lua_pushliteral(L, "");
  lua_getmetatable(L, -1);
  if (!TL_LUAJIT) tl_guard_set(L, -1, arithmetic);
  push_string_library(L), lua_getglobal(L, "string");
  lua_pushcclosure(L, find_method, 2), lua_setfield(L, -2, "__index");
  lua_pushboolean(L, false), lua_setfield(L, -2, "__metatable");
  lua_pop(L, 2);
}

static void open_utf8(lua_State *L) {
  static const tl_guarded utf8[] = {{"char", tl_guard_bytes},
                                    {"codepoint", tl_guard_bytes},
                                    {"len", tl_guard_bytes},
                                    {"offset", tl_guard_bytes},
                                    {NULL, NULL}};
  push_library(L, "utf8", utf8, (luaL_Reg){"codes", each_code});
  lua_getglobal(L, "utf8"), lua_getfield(L, -1, "charpattern"), lua_setfield(L, -3, "charpattern"), lua_pop(L, 1);
  lua_setfield(L, -2, "utf8");
}

void tl_strings_open(lua_State *L) {
  push_string_library(L), lua_setfield(L, -2, "string");
  if (!TL_LUAJIT) open_utf8(L);
  protect_methods(L);
}
