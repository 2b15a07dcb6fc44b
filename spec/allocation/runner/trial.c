#include "trial.h"

#include <fcntl.h>
#include <stdio.h>

#include "famine.h"
#include "lua/module.h"
#include "uv/loop.h"

enum { DESCRIPTORS_MAX = 64 };

/* As pcall, with the famine on or off meanwhile. */
static int call_with(lua_State *L, bool is_armed) {
  bool was_armed = atomic_exchange(&famine->is_armed, is_armed);
  int result = lua_pcall(L, lua_gettop(L) - 1, LUA_MULTRET, 0);
  famine->is_armed = was_armed;
  lua_pushboolean(L, result == LUA_OK);
  lua_insert(L, 1);
  return lua_gettop(L);
}

static int hungry(lua_State *L) { return call_with(L, true); }
static int fed(lua_State *L) { return call_with(L, false); }
static int refusals(lua_State *L) { return lua_pushinteger(L, famine->refusals), 1; }
static int now(lua_State *L) { return lua_pushnumber(L, tl_now()), 1; }

static int open_runner(lua_State *L) {
  static const luaL_Reg functions[] = {{"hungry", hungry},       {"fed", fed}, {"refusals", refusals}, {"now", now},
                                       {"embed", embedder_play}, {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}

static int run_script(lua_State *L) {
  char **script = lua_touserdata(L, 1);
  luaL_openlibs(L);
  luaL_requiref(L, "runner", open_runner, false);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
  lua_pushcfunction(L, luaopen_tidelock);
  lua_setfield(L, -2, "tidelock");
  if (luaL_loadfile(L, script[0]) != LUA_OK) return lua_error(L);
  int count = 0;
  while (script[count + 1]) lua_pushstring(L, script[++count]);
  lua_call(L, count, 0);
  return 0;
}

static int count_descriptors(void) {
  int count = 0;
  for (int descriptor = 0; descriptor < DESCRIPTORS_MAX; descriptor++) count += fcntl(descriptor, F_GETFD) != -1;
  return count;
}

static bool is_none(long count, const char *what) {
  if (count) fprintf(stderr, "%ld %s\n", count, what);
  return !count;
}

bool trial_run(char **script) {
  famine->is_armed = false;
  famine->requests = famine->refusals = famine->live = famine->unprotected = famine->frame_count = 0;
  /* libuv keeps a pipe from its first loop on. */
  tl_loop_destroy(tl_loop_create(NULL));
  int descriptors = count_descriptors();
  lua_State *L = famine_new_state();
  if (!L) return false;
  lua_pushcfunction(L, run_script);
  lua_pushlightuserdata(L, script);
  bool is_sound = lua_pcall(L, 1, 0, 0) == LUA_OK;
  if (!is_sound) fprintf(stderr, "%s\n", lua_isstring(L, -1) ? lua_tostring(L, -1) : "an error that is no string");
  /* Letting go must need no memory. */
  famine->is_armed = famine->lasts && famine->refusals;
  lua_close(L);
  famine->is_armed = false;
  is_sound &= is_none(famine->live, "blocks leaked");
  is_sound &= is_none(count_descriptors() - descriptors, "descriptors leaked");
  return is_none(famine->unprotected, "allocations by a policy outside a protected call") && is_sound;
}
