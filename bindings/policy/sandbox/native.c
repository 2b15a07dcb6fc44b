/* The module "policy.native": what built-in code may ask of the sandbox. native.d.lua describes it. */
#include "lua_support/spelling.h"
#include "policy/sandbox/state.h"

/* A rule can ask for one as often as it likes, by catching its error. */
static int hint(lua_State *L) {
  if (!tl_sandbox_of(L)->meter.is_trusted)
    tl_meter_burn_spelling(L, lua_type(L, 1) == LUA_TSTRING ? lua_tostring(L, 1) : "", lua_rawlen(L, 2));
  return tl_spelling_hint(L);
}

static int refusal(lua_State *L) {
  tl_environment_push_refusal(L, luaL_checkstring(L, 1), lua_tostring(L, 2));
  return 1;
}

static int inspect(lua_State *L) {
  lua_Debug about;
  luaL_checktype(L, 1, LUA_TFUNCTION);
  lua_pushvalue(L, 1);
  if (!lua_getinfo(L, ">S", &about) || !tl_frame_is_script(&about)) return 0;
  lua_pushstring(L, about.source + 1);
  lua_pushinteger(L, about.linedefined), lua_pushinteger(L, about.lastlinedefined);
  lua_newtable(L);
  const char *name;
  for (int i = 1; (name = lua_getupvalue(L, 1, i)); i++) lua_setfield(L, -2, name);
  lua_newtable(L);
  lua_pushvalue(L, 1);
  for (int i = 1; (name = lua_getlocal(L, NULL, i)); i++) lua_pushstring(L, name), lua_rawseti(L, -3, i);
  lua_pop(L, 1);
  return 5;
}

int tl_native_open(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"nearest", tl_spelling_nearest}, {"hint", hint}, {"refusal", refusal}, {"inspect", inspect},
      {"index_of", tl_get_index},       {NULL, NULL}};
  lua_newtable(L);
  luaL_setfuncs(L, functions, 0);
  lua_pushboolean(L, tl_sandbox_is_recorded(tl_sandbox_of(L))), lua_setfield(L, -2, "is_recorded");
  tl_environment_push_values(L), lua_setfield(L, -2, "globals");
  return 1;
}
