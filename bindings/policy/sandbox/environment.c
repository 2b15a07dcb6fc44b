/* The script's globals. It sees them through an empty table, so that every write can be refused later. */
#include <string.h>

#include "lua_support/spelling.h"
#include "policy/sandbox/state.h"

enum { LEVELS_SEARCHED = 8 };

static const char ENVIRONMENT[] = "policy.environment";

static bool is_among(const char *name, const char *const *names) {
  while (*names && strcmp(name, *names) != 0) names++;
  return *names;
}

static bool is_withheld(const char *name) {
  static const char *const withheld[] = {"io",     "os",        "debug",          "package", "load",       "loadfile",
                                         "dofile", "coroutine", "collectgarbage", "rawset",  "loadstring", NULL};
  static const char *const withheld_by_luajit[] = {"ffi",    "jit",    "getfenv", "setfenv", "newproxy",
                                                   "module", "gcinfo", "utf8",    NULL};
  return is_among(name, withheld) || (TL_LUAJIT && is_among(name, withheld_by_luajit));
}

void tl_environment_push_refusal(lua_State *L, const char *name, const char *meant) {
  if (is_withheld(name))
    lua_pushfstring(L, "\"%s\" is not available in a policy", name);
  else if (meant)
    lua_pushfstring(L, "undefined global \"%s\" (did you mean \"%s\"?)", name, meant);
  else
    lua_pushfstring(L, "undefined global \"%s\"", name);
}

static void offer(lua_State *L, tl_spelling *spelling, const char *name) {
  tl_meter_burn_spelling(L, spelling->word, 1);
  if (*name != '(') tl_spelling_offer(spelling, name);
}

/* Among the globals at index 1, and the locals of the script's innermost calls. */
static const char *find_meant(lua_State *L, const char *name) {
  tl_spelling spelling = {.word = name};
  for (lua_pushnil(L); lua_next(L, 1); lua_pop(L, 1))
    offer(L, &spelling, lua_type(L, -2) == LUA_TSTRING ? lua_tostring(L, -2) : "");
  lua_Debug frame;
  const char *local;
  for (int level = 1; level <= LEVELS_SEARCHED && lua_getstack(L, level, &frame); level++) {
    if (!lua_getinfo(L, "S", &frame) || !tl_frame_is_script(&frame)) continue;
    for (int slot = 1; (local = lua_getlocal(L, &frame, slot)); slot++, lua_pop(L, 1)) offer(L, &spelling, local);
  }
  return spelling.nearest;
}

/* As nil, `radius = l00` would mean no limit. */
static int read_missing(lua_State *L) {
  tl_meter_burn(L, 10);
  if (lua_type(L, 2) != LUA_TSTRING) return 0;
  const char *name = lua_tostring(L, 2);
  const tl_sandbox *sandbox = tl_sandbox_of(L);
  bool is_excused = tl_sandbox_is_recorded(sandbox) || (sandbox->excuses_globals && !sandbox->is_sealed);
  if (is_excused && !is_withheld(name)) return 0;
  tl_environment_push_refusal(L, name, find_meant(L, name));
  return luaL_error(L, "%s", lua_tostring(L, -1));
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

void tl_environment_push_values(lua_State *L) {
  tl_environment_push(L);
  luaL_getmetafield(L, -1, "__index");
  lua_remove(L, -2);
}

void tl_sandbox_excuse_globals(tl_sandbox *sandbox) { sandbox->excuses_globals = true; }

void tl_sandbox_seal(lua_State *L) {
  tl_sandbox_of(L)->is_sealed = true;
  tl_environment_push(L);
  lua_getmetatable(L, -1);
  lua_pushcfunction(L, refuse_write), lua_setfield(L, -2, "__newindex");
  lua_pop(L, 2);
  lua_gc(L, LUA_GCCOLLECT, 0); /* Or some tick would clear up after the load. */
}
