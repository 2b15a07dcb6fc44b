/* The script's globals. It sees them through an empty table, so that every write can be refused later. */
#include <string.h>

#include "lua/policy/sandbox/state.h"

static const char ENVIRONMENT[] = "policy.environment";

static bool is_among(const char *name, const char *const *names) {
  while (*names && strcmp(name, *names) != 0) names++;
  return *names;
}

static int read_missing(lua_State *L) {
  static const char *const withheld[] = {"io",     "os",        "debug",          "package", "load",       "loadfile",
                                         "dofile", "coroutine", "collectgarbage", "rawset",  "loadstring", NULL};
  static const char *const withheld_by_luajit[] = {"ffi",    "jit",    "getfenv", "setfenv", "newproxy",
                                                   "module", "gcinfo", "utf8",    NULL};
  const char *name = lua_type(L, 2) == LUA_TSTRING ? lua_tostring(L, 2) : "";
  tl_meter_burn(L, 10);
  if (is_among(name, withheld) || (TL_LUAJIT && is_among(name, withheld_by_luajit)))
    return luaL_error(L, "\"%s\" is not available in a policy", name);
  return 0;
}

static int refuse_write(lua_State *L) {
  tl_push_text(L, 2);
  return luaL_error(L, "a rule may not set the global \"%s\" (is \"local\" missing?)", lua_tostring(L, -1));
}

/* Lends a library whose functions take numbers. */
static void open_numeric(lua_State *L, const char *library) {
  static const tl_guarded any = {"", tl_guard_bytes};
  lua_newtable(L);
  lua_getglobal(L, library);
  for (lua_pushnil(L); lua_next(L, -2);) {
    if (lua_isfunction(L, -1)) tl_guard_wrap(L, &any);
    const char *name = lua_tostring(L, -2);
    if (!strcmp(name, "random") || !strcmp(name, "randomseed"))
      lua_pop(L, 1);
    else
      lua_setfield(L, -4, name);
  }
  lua_pop(L, 1);
  lua_setfield(L, -2, library);
}

void tl_environment_open(lua_State *L) {
  if (TL_LUAJIT) tl_luajit_complete_libraries(L);
  lua_newtable(L);
  int environment = lua_gettop(L);
  lua_newtable(L);
  lua_pushboolean(L, false), lua_setfield(L, -2, "__metatable");

  lua_newtable(L);
  tl_basics_open(L);
  tl_strings_open(L);
  tl_tables_open(L);
  open_numeric(L, "math");
  if (TL_LUAJIT) open_numeric(L, "bit");
  lua_pushvalue(L, environment), lua_setfield(L, -2, "_G");
  lua_newtable(L);
  lua_pushcfunction(L, read_missing), lua_setfield(L, -2, "__index");
  lua_setmetatable(L, -2);

  lua_pushvalue(L, -1), lua_setfield(L, -3, "__index");
  lua_setfield(L, -2, "__newindex");
  lua_setmetatable(L, environment);
  lua_setfield(L, LUA_REGISTRYINDEX, ENVIRONMENT);
}

void tl_environment_push(lua_State *L) { lua_getfield(L, LUA_REGISTRYINDEX, ENVIRONMENT); }

void tl_sandbox_seal(lua_State *L) {
  tl_sandbox_of(L)->is_sealed = true;
  tl_environment_push(L);
  lua_getmetatable(L, -1);
  lua_pushcfunction(L, refuse_write), lua_setfield(L, -2, "__newindex");
  lua_pop(L, 2);
  lua_gc(L, LUA_GCCOLLECT, 0); /* Or some tick would clear up after the load. */
}
