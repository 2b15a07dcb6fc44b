/* pairs, next and table.sort with one outcome. Lua's own depend on a random seed, on addresses and on the clock. */
#include <limits.h>

#include "policy/sandbox/state.h"

enum { STEP_FUEL = 8, EMPTY_BYTES_PER_FUEL = 256 };

/* Whether the value on top of the stack goes before the one below it. */
typedef bool comparison(lua_State *L);

/* Booleans, then numbers, then strings. */
static bool key_precedes(lua_State *L, int a, int b) {
  if (lua_type(L, a) != lua_type(L, b)) return lua_type(L, a) < lua_type(L, b);
  return lua_isboolean(L, a) ? lua_toboolean(L, a) < lua_toboolean(L, b) : lua_compare(L, a, b, LUA_OPLT);
}

static bool by_key(lua_State *L) { return key_precedes(L, -1, -2); }

static bool by_value(lua_State *L) {
  if (lua_type(L, -1) == LUA_TSTRING) tl_meter_burn(L, (double)lua_rawlen(L, -1) / 2);
  return lua_compare(L, -1, -2, LUA_OPLT);
}

static bool by_function(lua_State *L) {
  lua_pushvalue(L, 2), lua_pushvalue(L, -2), lua_pushvalue(L, -4);
  tl_meter_burn(L, STEP_FUEL);
  lua_call(L, 2, 1);
  bool precedes = lua_toboolean(L, -1);
  lua_pop(L, 1);
  return precedes;
}

/* Only the keys' number and size are charged, not the comparisons: those depend on the order they came in. */
static void charge_key(lua_State *L, int index, int times) {
  int type = lua_type(L, index);
  if (type != LUA_TBOOLEAN && type != LUA_TNUMBER && type != LUA_TSTRING)
    luaL_error(L, "cannot go through a table that has a %s as a key: its order would be random", lua_typename(L, type));
  tl_meter_burn(L, times * (STEP_FUEL + (type == LUA_TSTRING ? (double)lua_rawlen(L, index) / 2 : 0)));
}

/* Merges two runs of the list below the top of the stack into the list on top. */
static void merge(lua_State *L, lua_Integer start, lua_Integer middle, lua_Integer end, comparison *precedes) {
  int to = lua_gettop(L), from = to - 1;
  for (lua_Integer at = start, left = start, right = middle; at < end; at++, lua_settop(L, to)) {
    lua_rawgeti(L, from, left), lua_rawgeti(L, from, right);
    if (right < end && (left == middle || precedes(L)))
      right++;
    else
      left++, lua_pop(L, 1);
    lua_rawseti(L, to, at);
  }
}

/* Replaces the list on top of the stack with a sorted one. */
static void sort_list(lua_State *L, lua_Integer count, comparison *precedes) {
  lua_createtable(L, (int)count, 0);
  for (lua_Integer run = 1, past = count + 1; run < count; run *= 2, lua_insert(L, -2)) {
    tl_meter_burn(L, (double)count * STEP_FUEL);
    for (lua_Integer start = 1; start < past; start += 2 * run)
      merge(L, start, start + run < past ? start + run : past, start + 2 * run < past ? start + 2 * run : past,
            precedes);
  }
  lua_pop(L, 1);
}

int tl_stable_sort(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  if (!lua_isnoneornil(L, 2)) luaL_checktype(L, 2, LUA_TFUNCTION);
  lua_settop(L, 2);
  if (TL_LUAJIT) tl_meter_check_depth(L);
  lua_Integer count = luaL_len(L, 1);
  if (count < 2) return 0;
  tl_meter_burn(L, (double)count * STEP_FUEL);
  luaL_argcheck(L, count < INT_MAX, 1, "too long a list");
  lua_createtable(L, (int)count, 0);
  for (lua_Integer i = 1; i <= count; i++) lua_geti(L, 1, i), lua_rawseti(L, 3, i);
  sort_list(L, count, lua_isnil(L, 2) ? by_value : by_function);
  for (lua_Integer i = 1; i <= count; i++) lua_rawgeti(L, 3, i), lua_seti(L, 1, i);
  return 0;
}

/* A table that was once large has empty slots to skip, and no table is larger than the largest block. */
static void begin_traversal(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  tl_meter_burn(L, STEP_FUEL + (double)tl_sandbox_of(L)->meter.largest_block / EMPTY_BYTES_PER_FUEL);
}

int tl_ordered_next(lua_State *L) {
  enum { AFTER = 2, BEST, KEY };
  begin_traversal(L);
  lua_settop(L, AFTER);
  if (!lua_isnil(L, AFTER)) charge_key(L, AFTER, 1);
  for (lua_settop(L, KEY); lua_next(L, 1);) {
    lua_pop(L, 1);
    charge_key(L, KEY, 2);
    if (key_precedes(L, AFTER, KEY) && (lua_isnil(L, BEST) || key_precedes(L, KEY, BEST))) lua_copy(L, KEY, BEST);
  }
  if (lua_isnil(L, BEST)) return 1;
  lua_pushvalue(L, BEST), lua_rawget(L, 1);
  return 2;
}

/* Upvalues: the table, its sorted keys, and how many are done. A key that has been cleared meanwhile is skipped. */
static int next_pair(lua_State *L) {
  for (lua_Integer at = lua_tointeger(L, lua_upvalueindex(3)) + 1;; at++, lua_pop(L, 2)) {
    if (lua_rawgeti(L, lua_upvalueindex(2), at) == LUA_TNIL) return 1;
    charge_key(L, -1, 1);
    lua_pushinteger(L, at), lua_replace(L, lua_upvalueindex(3));
    lua_pushvalue(L, -1);
    if (lua_rawget(L, lua_upvalueindex(1)) != LUA_TNIL) return 2;
  }
}

int tl_ordered_pairs(lua_State *L) {
  luaL_checkany(L, 1);
  lua_settop(L, 1);
  if (TL_LUAJIT) tl_meter_check_depth(L);
  if (luaL_getmetafield(L, 1, "__pairs") != LUA_TNIL) return lua_insert(L, 1), lua_call(L, 1, 3), 3;
  begin_traversal(L);
  lua_newtable(L);
  lua_Integer count = 0;
  for (lua_pushnil(L); lua_next(L, 1);) {
    charge_key(L, -2, 4);
    lua_copy(L, -2, -1), lua_rawseti(L, 2, ++count);
  }
  sort_list(L, count, by_key);
  lua_pushinteger(L, 0);
  lua_pushcclosure(L, next_pair, 3);
  return 1;
}
