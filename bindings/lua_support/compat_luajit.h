/* LuaJIT's half of compat.h, which says what the tl_lua functions do. A name in brackets is LuaJIT's own function. */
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
void *tl_lua_context(lua_State *L);
void tl_lua_collect_at_once(lua_State *L);
#define tl_lua_cpcall lua_cpcall
#define tl_lua_set_globals(L) lua_setfenv(L, -2)
#define tl_lua_keep_context(L, context) ((void)0)
#define tl_lua_is_tail_call(L, frame) false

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
int tl_jit_absindex(lua_State *L, int index);
int tl_jit_rawgeti(lua_State *L, int index, lua_Integer key);
void tl_jit_rawseti(lua_State *L, int index, lua_Integer key);
int tl_jit_geti(lua_State *L, int index, lua_Integer key);
void tl_jit_seti(lua_State *L, int index, lua_Integer key);
int tl_jit_rawgetp(lua_State *L, int index, const void *key);
void tl_jit_rawsetp(lua_State *L, int index, const void *key);
void tl_jit_getsubtable(lua_State *L, int index, const char *name);
lua_Integer tl_jit_len(lua_State *L, int index);
static inline int tl_jit_getfield(lua_State *L, int index, const char *name) {
  return lua_getfield(L, index, name), lua_type(L, -1);
}
static inline int tl_jit_rawget(lua_State *L, int index) { return lua_rawget(L, index), lua_type(L, -1); }
static inline size_t tl_jit_rawlen(lua_State *L, int index) {
  return lua_type(L, index) == LUA_TNUMBER ? 0 : lua_objlen(L, index);
}
#define lua_absindex tl_jit_absindex
#define lua_getfield tl_jit_getfield
#define lua_rawget tl_jit_rawget
#define lua_rawgeti(L, index, key) tl_jit_rawgeti(L, index, key)
#define lua_rawseti(L, index, key) tl_jit_rawseti(L, index, key)
#define lua_geti tl_jit_geti
#define lua_seti tl_jit_seti
#define lua_rawgetp tl_jit_rawgetp
#define lua_rawsetp tl_jit_rawsetp
#define lua_rawlen tl_jit_rawlen
#define luaL_len tl_jit_len
#define luaL_getsubtable tl_jit_getsubtable
#define lua_pushglobaltable(L) lua_pushvalue(L, LUA_GLOBALSINDEX)

/* Userdata. Its user values are a list, which is kept as its environment. */
void *tl_jit_newuserdatauv(lua_State *L, size_t size, int count);
int tl_jit_getiuservalue(lua_State *L, int index, int which);
void tl_jit_setiuservalue(lua_State *L, int index, int which);
void tl_jit_newmetatable(lua_State *L, const char *name);
void *tl_jit_checkudata(lua_State *L, int index, const char *name);
#define lua_newuserdatauv tl_jit_newuserdatauv
#define lua_getiuservalue tl_jit_getiuservalue
#define lua_setiuservalue tl_jit_setiuservalue
#define luaL_newmetatable tl_jit_newmetatable
#define luaL_checkudata tl_jit_checkudata

/* Text. A buffer from luaL_buffinitsize supports only luaL_pushresultsize. */
const char *tl_jit_tolstring(lua_State *L, int index, size_t *size);
char *tl_jit_buffinitsize(lua_State *L, luaL_Buffer *buffer, size_t size);
void tl_jit_pushresultsize(luaL_Buffer *buffer, size_t size);
#define luaL_tolstring tl_jit_tolstring
#define luaL_buffinitsize tl_jit_buffinitsize
#define luaL_pushresultsize tl_jit_pushresultsize
static inline const char *tl_jit_pushlstring(lua_State *L, const char *bytes, size_t size) {
  return lua_pushlstring(L, bytes, size), lua_tostring(L, -1);
}
static inline const char *tl_jit_pushstring(lua_State *L, const char *text) {
  return lua_pushstring(L, text), lua_tostring(L, -1);
}
#define lua_pushstring tl_jit_pushstring
#define lua_pushlstring tl_jit_pushlstring

/* The rest */
int tl_jit_typeerror(lua_State *L, int index, const char *expected);
void tl_jit_requiref(lua_State *L, const char *name, lua_CFunction open, bool is_global);
#define luaL_typeerror tl_jit_typeerror
#define luaL_argexpected(L, holds, index, expected) ((void)((holds) || tl_jit_typeerror(L, index, expected)))
#define luaL_requiref tl_jit_requiref
#define lua_load lua_loadx
#define lua_compare(L, a, b, operation) TL_JIT_##operation(L, a, b)
#define TL_JIT_LUA_OPLT lua_lessthan
