/* LuaJIT's half of compat.h, which says what the tl_lua functions do. A function of Lua 5.4's that LuaJIT lacks is
 * defined here under its own name. One that LuaJIT has in another form is replaced by a tl_jit function and a macro. */
#pragma once

#include <limits.h>
#include <math.h>
#include <stdint.h>

typedef uint64_t lua_Unsigned;
_Static_assert(sizeof(lua_Integer) == sizeof(int64_t), "LuaJIT is supported on 64-bit systems only");

#define LUA_GNAME "_G"
#define LUA_LOADED_TABLE "_LOADED"
#define LUA_PRELOAD_TABLE "_PRELOAD"
#define LUA_MAXINTEGER INT64_MAX
#define TL_LUA_OWN_LIBRARY \
  { LUA_BITLIBNAME, luaopen_bit }

bool tl_lua_is_wide(lua_State *L, int index);
bool tl_lua_is_rounded(lua_State *L, int index);
void tl_lua_gate_open(lua_State *L, tl_lua_gate *gate, lua_CFunction handler);
int tl_lua_gate_call(lua_State *L, tl_lua_gate *gate, lua_CFunction function, void *argument);
#define tl_lua_cpcall lua_cpcall
#define tl_lua_set_globals(L) lua_setfenv(L, -2)
#define tl_lua_keep_context(L, context) ((void)0)
#define tl_lua_is_tail_call(L, frame) false

static inline void *tl_lua_context(lua_State *L) {
  void *context;
  return lua_getallocf(L, &context), context;
}

static inline void tl_lua_collect_at_once(lua_State *L) { lua_gc(L, LUA_GCSETSTEPMUL, 0); }

/* Integers */

bool tl_jit_isinteger(lua_State *L, int index);
void tl_jit_pushinteger(lua_State *L, lua_Integer integer);
lua_Integer tl_jit_tointegerx(lua_State *L, int index, int *is_integer);
lua_Integer tl_jit_checkinteger(lua_State *L, int index);
#define lua_isinteger tl_jit_isinteger
#define lua_pushinteger tl_jit_pushinteger
#define lua_tointegerx tl_jit_tointegerx
#define lua_tointeger(L, index) tl_jit_tointegerx(L, index, NULL)
#define luaL_checkinteger tl_jit_checkinteger
#define luaL_optinteger(L, index, fallback) luaL_opt(L, tl_jit_checkinteger, index, fallback)

/* Tables */

static inline int lua_absindex(lua_State *L, int index) {
  return index < 0 && index > LUA_REGISTRYINDEX ? lua_gettop(L) + 1 + index : index;
}

static inline int tl_jit_getfield(lua_State *L, int index, const char *name) {
  return lua_getfield(L, index, name), lua_type(L, -1);
}
#define lua_getfield tl_jit_getfield

static inline int tl_jit_rawget(lua_State *L, int index) { return lua_rawget(L, index), lua_type(L, -1); }
#define lua_rawget tl_jit_rawget

static inline int tl_jit_rawgeti(lua_State *L, int index, lua_Integer key) {
  if (key == (int)key) return lua_rawgeti(L, index, (int)key), lua_type(L, -1);
  index = lua_absindex(L, index);
  lua_pushinteger(L, key);
  return lua_rawget(L, index);
}
#define lua_rawgeti tl_jit_rawgeti

static inline void tl_jit_rawseti(lua_State *L, int index, lua_Integer key) {
  if (key == (int)key) return lua_rawseti(L, index, (int)key);
  index = lua_absindex(L, index);
  lua_pushinteger(L, key), lua_insert(L, -2), lua_rawset(L, index);
}
#define lua_rawseti tl_jit_rawseti

static inline int lua_geti(lua_State *L, int index, lua_Integer key) {
  index = lua_absindex(L, index);
  lua_pushinteger(L, key), lua_gettable(L, index);
  return lua_type(L, -1);
}

static inline void lua_seti(lua_State *L, int index, lua_Integer key) {
  index = lua_absindex(L, index);
  lua_pushinteger(L, key), lua_insert(L, -2), lua_settable(L, index);
}

/* An address is a number here: a light userdata may need memory, and these run where nothing may raise. */
static inline int lua_rawgetp(lua_State *L, int index, const void *key) { return lua_rawgeti(L, index, (intptr_t)key); }
static inline void lua_rawsetp(lua_State *L, int index, const void *key) { lua_rawseti(L, index, (intptr_t)key); }

static inline int luaL_getsubtable(lua_State *L, int index, const char *name) {
  index = lua_absindex(L, index);
  if (lua_getfield(L, index, name) == LUA_TTABLE) return true;
  lua_pop(L, 1), lua_newtable(L);
  lua_pushvalue(L, -1), lua_setfield(L, index, name);
  return false;
}

static inline size_t lua_rawlen(lua_State *L, int index) {
  return lua_type(L, index) == LUA_TNUMBER ? 0 : lua_objlen(L, index);
}

static inline lua_Integer luaL_len(lua_State *L, int index) {
  if (!luaL_callmeta(L, index, "__len")) return (lua_Integer)lua_rawlen(L, index);
  int is_integer;
  lua_Integer length = lua_tointegerx(L, -1, &is_integer);
  if (!is_integer) luaL_error(L, "object length is not an integer");
  return lua_pop(L, 1), length;
}

#define lua_pushglobaltable(L) lua_pushvalue(L, LUA_GLOBALSINDEX)

/* Text */

static inline const char *tl_jit_pushlstring(lua_State *L, const char *bytes, size_t size) {
  return lua_pushlstring(L, bytes, size), lua_tostring(L, -1);
}
#define lua_pushlstring tl_jit_pushlstring

static inline const char *tl_jit_pushstring(lua_State *L, const char *text) {
  return lua_pushstring(L, text), lua_tostring(L, -1);
}
#define lua_pushstring tl_jit_pushstring

/* This buffer supports only luaL_pushresultsize. */
static inline char *luaL_buffinitsize(lua_State *L, luaL_Buffer *buffer, size_t size) {
  buffer->L = L;
  return buffer->p = lua_newuserdata(L, size);
}

static inline void luaL_pushresultsize(luaL_Buffer *buffer, size_t size) {
  lua_pushlstring(buffer->L, buffer->p, size);
  lua_remove(buffer->L, -2);
}

/* These two name a userdata by its `__name`, as Lua 5.4 does. */
const char *tl_jit_tolstring(lua_State *L, int index, size_t *size);
int tl_jit_typeerror(lua_State *L, int index, const char *expected);
#define luaL_tolstring tl_jit_tolstring
#define luaL_typeerror tl_jit_typeerror
#define luaL_argexpected(L, holds, index, expected) ((void)((holds) || tl_jit_typeerror(L, index, expected)))

/* Userdata. Its user values are a list, which is kept as its environment. */

/* The list of user values is allocated first, so that no userdata is ever without one. */
static inline void *lua_newuserdatauv(lua_State *L, size_t size, int count) {
  if (!count) return lua_newuserdata(L, size);
  lua_createtable(L, count, 0);
  void *block = lua_newuserdata(L, size);
  lua_insert(L, -2), lua_setfenv(L, -2);
  return block;
}

static inline int lua_getiuservalue(lua_State *L, int index, int which) {
  lua_getfenv(L, index);
  int type = lua_rawgeti(L, -1, which);
  return lua_remove(L, -2), type;
}

static inline void lua_setiuservalue(lua_State *L, int index, int which) {
  lua_getfenv(L, index), lua_insert(L, -2);
  lua_rawseti(L, -2, which), lua_pop(L, 1);
}

static inline int tl_jit_newmetatable(lua_State *L, const char *name) {
  bool is_new = !luaL_getsubtable(L, LUA_REGISTRYINDEX, name);
  lua_pushstring(L, name), lua_setfield(L, -2, "__name");
  return is_new;
}
#define luaL_newmetatable tl_jit_newmetatable

static inline void *tl_jit_checkudata(lua_State *L, int index, const char *name) {
  void *block = luaL_testudata(L, index, name);
  luaL_argexpected(L, block, index, name);
  return block;
}
#define luaL_checkudata tl_jit_checkudata

/* The rest */

static inline void luaL_requiref(lua_State *L, const char *name, lua_CFunction open, bool is_global) {
  lua_pushcfunction(L, open), lua_pushstring(L, name), lua_call(L, 1, 1);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  lua_pushvalue(L, -2), lua_setfield(L, -2, name), lua_pop(L, 1);
  if (is_global) lua_pushvalue(L, -1), lua_setglobal(L, name);
}

#define lua_load lua_loadx
#define lua_compare(L, a, b, operation) TL_JIT_##operation(L, a, b)
#define TL_JIT_LUA_OPLT lua_lessthan
