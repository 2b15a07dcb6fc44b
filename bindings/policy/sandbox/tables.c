/* The script's table library, charged by the item before any is touched. */
#include "policy/sandbox/state.h"

enum { ITEM_FUEL = 3, JOINED_ITEM_FUEL = 20 };

/* A __len could give the guard one answer and the function another. */
static lua_Integer length_of_list(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  luaL_argcheck(L, luaL_getmetafield(L, 1, "__len") == LUA_TNIL, 1, "a table with __len is not a plain list");
  return (lua_Integer)lua_rawlen(L, 1);
}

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
  static const tl_guarded lent[] = {
      {"concat", guard_concat}, {"insert", guard_insert}, {"move", guard_move}, {"pack", NULL},
      {"remove", guard_remove}, {"unpack", guard_unpack}, {NULL, NULL}};
  lua_getglobal(L, "table");
  lua_newtable(L);
  tl_guard_set(L, -2, lent);
  lua_pushcfunction(L, tl_stable_sort), lua_setfield(L, -2, "sort");
  lua_setfield(L, -3, "table");
  lua_pop(L, 1);
}
