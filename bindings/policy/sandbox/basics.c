/* The script's basic functions. */
#include "policy/sandbox/state.h"

enum { TEXT_FUEL = 30, CATCH_FUEL = 100 };

void tl_push_text(lua_State *L, int index) {
  tl_meter_burn(L, TEXT_FUEL);
  bool has_address = lua_type(L, index) > LUA_TSTRING || lua_islightuserdata(L, index);
  if (!has_address)
    luaL_tolstring(L, index, NULL);
  else if (!luaL_callmeta(L, index, "__tostring"))
    lua_pushstring(L, luaL_typename(L, index));
  else if (!lua_isstring(L, -1))
    luaL_error(L, "'__tostring' must return a string");
}

static int to_string(lua_State *L) {
  luaL_checkany(L, 1);
  tl_push_text(L, 1);
  return 1;
}

/* Calls the function at `index` with all above it. Running out of fuel or memory cannot be caught. */
static bool try_call(lua_State *L, int index) {
  tl_sandbox *sandbox = tl_sandbox_of(L);
  tl_meter_burn(L, 10 + lua_gettop(L));
  int result = lua_pcall(L, lua_gettop(L) - index, LUA_MULTRET, 0);
  luaL_checkstack(L, 2, "too many results");
  if (result == LUA_OK) return true;
  if (result == LUA_ERRMEM) tl_meter_stop(L, "the policy runs out of memory");
  sandbox->is_syntax_error = false;
  /* To word an error, Lua reads through the code of the function that failed. */
  tl_meter_burn(L, CATCH_FUEL + (double)sandbox->meter.largest_block / TL_BYTES_PER_FUEL);
  return false;
}

static int protected_call(lua_State *L) {
  luaL_checkany(L, 1);
  lua_pushboolean(L, try_call(L, 1));
  lua_insert(L, 1);
  return lua_gettop(L);
}

/* The handler runs after the stack has unwound, as an ordinary call: inside a failing hook nothing would meter it. */
static int handled_call(lua_State *L) {
  luaL_checktype(L, 2, LUA_TFUNCTION);
  lua_pushvalue(L, 1), lua_copy(L, 2, 1), lua_replace(L, 2);
  bool is_ok = try_call(L, 2);
  if (!is_ok) lua_pushvalue(L, 1), lua_insert(L, 2), try_call(L, 2), lua_settop(L, 2);
  lua_pushboolean(L, is_ok), lua_replace(L, 1);
  return lua_gettop(L);
}

static int print_nothing(lua_State *L) {
  (void)L;
  return 0;
}

static void guard_first_bytes(lua_State *L) {
  if (lua_type(L, 1) == LUA_TSTRING) tl_meter_burn(L, (double)lua_rawlen(L, 1));
}

void tl_basics_open(lua_State *L) {
  static const tl_guarded lent[] = {{"assert", NULL},
                                    {"error", tl_guard_bytes},
                                    {"getmetatable", NULL},
                                    {"ipairs", NULL},
                                    {"rawequal", tl_guard_bytes},
                                    {"rawget", tl_guard_bytes},
                                    {"rawlen", NULL},
                                    {"select", guard_first_bytes},
                                    {"tonumber", tl_guard_bytes},
                                    {"type", NULL},
                                    {NULL, NULL}};
  static const luaL_Reg own[] = {
      {"next", tl_ordered_next}, {"pairs", tl_ordered_pairs},   {"pcall", protected_call},
      {"print", print_nothing},  {"require", tl_files_require}, {"setmetatable", tl_set_metatable},
      {"tostring", to_string},   {"xpcall", handled_call},      {NULL, NULL}};
  lua_pushglobaltable(L), lua_insert(L, -2);
  tl_guard_set(L, -2, lent);
  lua_remove(L, -2);
  luaL_setfuncs(L, own, 0);
}
