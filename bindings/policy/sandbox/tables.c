/* What the script may do with tables: setmetatable, pairs, next and the table library.
 *
 * Traversal and sorting are deterministic here. Lua's own depend on a random seed, on addresses and on the clock. */
#include <limits.h>

#include "policy/sandbox/state.h"

enum { COPY_FUEL = 100, STEP_FUEL = 8, ITEM_FUEL = 3, JOINED_ITEM_FUEL = 20, EMPTY_BYTES_PER_FUEL = 256 };

/* Lua would follow a chain of thousands of tables in one instruction, so each link is a metered call. */
static int read_through(lua_State *L) {
  tl_meter_burn(L, STEP_FUEL);
  lua_gettable(L, lua_upvalueindex(1));
  return 1;
}

static int write_through(lua_State *L) {
  tl_meter_burn(L, STEP_FUEL);
  lua_settable(L, lua_upvalueindex(1));
  return 0;
}

static int push_member(lua_State *L, const char *name) {
  lua_pushstring(L, name);
  return lua_rawget(L, 2);
}

static void copy_method(lua_State *L, const char *name, lua_CFunction through) {
  int type = push_member(L, name);
  if (type == LUA_TTABLE && through)
    lua_pushcclosure(L, through, 1);
  else if (type != LUA_TFUNCTION && type != LUA_TNIL)
    luaL_error(L, "%s must be a function", name);
  lua_setfield(L, 3, name);
}

/* A table gets a checked copy of its metatable, so that the script cannot add a metamethod afterwards. */
static void push_copy(lua_State *L) {
  /* These would run the script, or unbounded work, where no fuel is counted. */
  static const char *const refused[] = {"__gc", "__close", "__mode"};
  static const char *const methods[] = {
      "__add",  "__sub", "__mul", "__div", "__mod", "__pow", "__unm", "__idiv", "__band",   "__bor",   "__bxor",
      "__bnot", "__shl", "__shr", "__eq",  "__lt",  "__le",  "__len", "__call", "__concat", "__pairs", "__tostring"};
  for (size_t i = 0; i < sizeof refused / sizeof *refused; i++, lua_pop(L, 1))
    if (push_member(L, refused[i]) != LUA_TNIL) luaL_error(L, "%s is not available in a policy", refused[i]);
  lua_newtable(L);
  for (size_t i = 0; i < sizeof methods / sizeof *methods; i++) copy_method(L, methods[i], NULL);
  copy_method(L, "__index", read_through);
  copy_method(L, "__newindex", write_through);
  /* getmetatable returns `__metatable`, so that holds the original. Slot 1 marks the copy as not really protected. */
  if (push_member(L, "__metatable") == LUA_TNIL) {
    lua_copy(L, 2, -1);
    lua_pushboolean(L, true), lua_rawseti(L, 3, 1);
  }
  lua_setfield(L, 3, "__metatable");
}

static int set_metatable(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  luaL_argexpected(L, lua_isnil(L, 2) || lua_istable(L, 2), 2, "nil or table");
  tl_meter_burn(L, COPY_FUEL);
  if (lua_getmetatable(L, 1) && lua_rawgeti(L, -1, 1) == LUA_TNIL)
    return luaL_error(L, "cannot change a protected metatable");
  lua_settop(L, 2);
  if (lua_istable(L, 2)) push_copy(L);
  lua_setmetatable(L, 1);
  lua_settop(L, 1);
  return 1;
}

int tl_tables_index_of(lua_State *L) {
  if (luaL_getmetafield(L, 1, "__index") == LUA_TNIL) return 0;
  if (lua_tocfunction(L, -1) == read_through) lua_getupvalue(L, -1, 1);
  return 1;
}

/* Whether the value on top of the stack goes before the one below it. */
typedef bool sort_comparison(lua_State *L);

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
static void merge(lua_State *L, lua_Integer start, lua_Integer middle, lua_Integer end, sort_comparison *precedes) {
  TL_ASSERT(start < middle && middle <= end);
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
static void sort_list(lua_State *L, lua_Integer count, sort_comparison *precedes) {
  lua_createtable(L, (int)count, 0);
  for (lua_Integer run = 1, past = count + 1; run < count; run *= 2, lua_insert(L, -2)) {
    tl_meter_burn(L, (double)count * STEP_FUEL);
    for (lua_Integer start = 1; start < past; start += 2 * run)
      merge(L, start, start + run < past ? start + run : past, start + 2 * run < past ? start + 2 * run : past,
            precedes);
  }
  lua_pop(L, 1);
}

static int stable_sort(lua_State *L) {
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

static int ordered_next(lua_State *L) {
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

static int ordered_pairs(lua_State *L) {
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

/* A __len could give the guard one answer and the function another. */
static lua_Integer length_of_list(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  luaL_argcheck(L, luaL_getmetafield(L, 1, "__len") == LUA_TNIL, 1, "a table with __len is not a plain list");
  return (lua_Integer)lua_rawlen(L, 1);
}

/* The table library is charged by the item, before any item is touched. */
static void charge_items(lua_State *L, lua_Integer first, lua_Integer last, double each) {
  if (first <= last) tl_meter_burn(L, each * ((double)((lua_Unsigned)last - (lua_Unsigned)first) + 1));
}

static void guard_concat(lua_State *L) {
  lua_Integer length = length_of_list(L);
  tl_guard_bytes(L);
  tl_guard_narrow(L, 3, 4);
  charge_items(L, luaL_optinteger(L, 3, 1), luaL_optinteger(L, 4, length), JOINED_ITEM_FUEL);
}

static void guard_insert(lua_State *L) {
  lua_Integer length = length_of_list(L);
  if (lua_gettop(L) != 3) return;
  lua_Integer position = luaL_checkinteger(L, 2);
  /* LuaJIT would shift all the way down to any position. */
  if (TL_LUAJIT) luaL_argcheck(L, position > 0 && position <= length + 1, 2, "position out of bounds");
  if (position > 0) charge_items(L, position, length, ITEM_FUEL);
}

static void guard_move(lua_State *L) { charge_items(L, luaL_checkinteger(L, 2), luaL_checkinteger(L, 3), ITEM_FUEL); }

static void guard_remove(lua_State *L) {
  lua_Integer length = length_of_list(L), position = luaL_optinteger(L, 2, length);
  if (position > 0) charge_items(L, position, length, ITEM_FUEL);
}

static void guard_unpack(lua_State *L) {
  lua_Integer length = length_of_list(L);
  tl_guard_narrow(L, 2, 3);
  charge_items(L, luaL_optinteger(L, 2, 1), luaL_optinteger(L, 3, length), ITEM_FUEL);
}

void tl_tables_open(lua_State *L) {
  static const tl_guarded guarded[] = {
      {"concat", guard_concat}, {"insert", guard_insert}, {"move", guard_move}, {"pack", NULL},
      {"remove", guard_remove}, {"unpack", guard_unpack}, {NULL, NULL}};
  static const luaL_Reg globals[] = {
      {"next", ordered_next}, {"pairs", ordered_pairs}, {"setmetatable", set_metatable}, {NULL, NULL}};
  lua_getglobal(L, "table");
  lua_newtable(L);
  tl_guard_set(L, -2, guarded);
  lua_pushcfunction(L, stable_sort), lua_setfield(L, -2, "sort");
  lua_setfield(L, -3, "table");
  lua_pop(L, 1);
  luaL_setfuncs(L, globals, 0);
}
