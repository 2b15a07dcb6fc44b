/* Provides Lua 5.4's C API, as far as Tidelock uses it, on both 5.4 and LuaJIT. Include this in place of Lua's headers.
 * Under LuaJIT an integer is a number if it is nearer to 0 than 2^53, and else "wide": a decimal string. */
#pragma once

#include <lauxlib.h>
#include <lualib.h>
#include <stdbool.h>

/* Makes protected calls without allocating. Under LuaJIT even pushing a C function allocates, and so may raise. */
typedef struct tl_lua_gate {
  lua_CFunction handler, function;
  void *argument;
  int handler_reference, entry_reference;
} tl_lua_gate;

#if LUA_VERSION_NUM == 501
enum { TL_LUAJIT = true };
#include "lua_support/compat_luajit.h"
#else
enum { TL_LUAJIT = false };

static inline bool tl_lua_is_wide(lua_State *L, int index) { return (void)L, (void)index, false; }

/* Whether the value is a number so large that it may not be the integer that was meant. */
static inline bool tl_lua_is_rounded(lua_State *L, int index) { return (void)L, (void)index, false; }

/* May raise. The gate must not move afterwards. `handler` is the message handler of its calls. */
static inline void tl_lua_gate_open(lua_State *L, tl_lua_gate *gate, lua_CFunction handler) {
  (void)L, gate->handler = handler;
}

/* Calls `function` with `argument` as a light userdata. Leaves the handler on the stack, and above it any error. */
static inline int tl_lua_gate_call(lua_State *L, tl_lua_gate *gate, lua_CFunction function, void *argument) {
  lua_pushcfunction(L, gate->handler);
  lua_pushcfunction(L, function);
  lua_pushlightuserdata(L, argument);
  return lua_pcall(L, 1, 0, -3);
}

static inline int tl_lua_cpcall(lua_State *L, lua_CFunction function, void *argument) {
  lua_pushcfunction(L, function);
  lua_pushlightuserdata(L, argument);
  return lua_pcall(L, 1, 0, 0);
}

/* Pops a table, and makes it the globals of the chunk below it. */
static inline void tl_lua_set_globals(lua_State *L) { lua_setupvalue(L, -2, 1); }

/* One pointer kept with a state. It must be the context of the state's allocator, which is where LuaJIT finds it. */
static inline void tl_lua_keep_context(lua_State *L, void *context) { *(void **)lua_getextraspace(L) = context; }
static inline void *tl_lua_context(lua_State *L) { return *(void **)lua_getextraspace(L); }

/* Has the collector finish each cycle in one step. 30 is the step size, as a power of two. */
static inline void tl_lua_collect_at_once(lua_State *L) { lua_gc(L, LUA_GCINC, 0, 0, 30); }

static inline bool tl_lua_is_tail_call(lua_State *L, lua_Debug *frame) {
  return lua_getinfo(L, "t", frame) && frame->istailcall;
}

/* The standard library that only this Lua has: utf8 here, and bit under LuaJIT. */
#define TL_LUA_OWN_LIBRARY \
  { LUA_UTF8LIBNAME, luaopen_utf8 }
#endif

/* Whether the value is an integer, as a number or as a wide string. */
static inline bool tl_lua_is_integer(lua_State *L, int index) {
  return lua_isinteger(L, index) || tl_lua_is_wide(L, index);
}

#define TL_LUA_ROUNDED "may have lost digits as a number: give it as a decimal string"
