#include "lua/policy/sandbox.h"

#include <lualib.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "lua/embedded.h"
#include "lua/policy/sandbox/state.h"

/* A step this large (as a power of two) finishes each collection at once. When a gradual one ends depends on the order
   of hash tables, which would leak into what is allocated, and so into fuel. */
enum { WHOLE_COLLECTION = 30 };

static int require_trusted(lua_State *L) {
  const char *name = luaL_checkstring(L, 1);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  int loaded = lua_gettop(L);
  if (lua_getfield(L, loaded, name) != LUA_TNIL) return 1;
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
  lua_getfield(L, -1, name);
  lua_call(L, 0, 1);
  lua_pushvalue(L, -1);
  lua_setfield(L, loaded, name);
  return 1;
}

/* The state's real globals are for trusted code alone. */
static int open_libraries(lua_State *L) {
  static const luaL_Reg libraries[] = {{LUA_GNAME, luaopen_base},
                                       {"math", luaopen_math},
                                       {"string", luaopen_string},
                                       {"table", luaopen_table},
                                       {"utf8", luaopen_utf8}};
  for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++)
    luaL_requiref(L, libraries[i].name, libraries[i].func, true);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
  tl_scripts_preload(L, tl_policy_scripts);
  lua_register(L, "require", require_trusted);
  tl_environment_open(L);
  return 0;
}

tl_status tl_sandbox_create(const char *path, tl_sandbox **made, tl_error *error) {
  tl_sandbox *sandbox = calloc(1, sizeof *sandbox);
  if (!sandbox) return tl_fail_memory(error);
  sandbox->meter.is_trusted = true;
  sandbox->files[sandbox->file_count++] = strdup(path);
  if (sandbox->files[0]) sandbox->L = lua_newstate(tl_meter_resize, sandbox);
  if (!sandbox->L) return tl_sandbox_destroy(sandbox), tl_fail_memory(error);
  *(tl_sandbox **)lua_getextraspace(sandbox->L) = sandbox;
  lua_gc(sandbox->L, LUA_GCINC, 0, 0, WHOLE_COLLECTION);
  lua_pushcfunction(sandbox->L, open_libraries);
  if (lua_pcall(sandbox->L, 0, 0, 0) != LUA_OK) return tl_sandbox_destroy(sandbox), tl_fail_memory(error);
  *made = sandbox;
  return TL_OK;
}

void tl_sandbox_destroy(tl_sandbox *sandbox) {
  if (!sandbox) return;
  if (sandbox->L) lua_close(sandbox->L);
  for (size_t i = 0; i < sandbox->file_count; i++) free(sandbox->files[i]);
  free(sandbox);
}

tl_status tl_sandbox_call(tl_sandbox *sandbox, lua_CFunction function, void *argument, int64_t fuel, tl_error *error) {
  lua_State *L = sandbox->L;
  sandbox->is_syntax_error = false;
  sandbox->failure.status = TL_OK;
  tl_meter_start(sandbox, fuel);
  lua_pushcfunction(L, tl_report_error);
  lua_pushcfunction(L, function);
  lua_pushlightuserdata(L, argument);
  int result = lua_pcall(L, 1, 0, 1);
  lua_settop(L, 0);
  const char *stopped = sandbox->meter.stopped;
  if (result == LUA_OK && !stopped) return TL_OK;
  if (sandbox->failure.status != TL_OK) return tl_fail(error, TL_BAD_POLICY, "%s", sandbox->failure.message);
  return tl_fail(error, TL_BAD_POLICY, "%s: %s", sandbox->files[0], stopped ? stopped : "out of memory");
}

int64_t tl_sandbox_burnt(const tl_sandbox *sandbox) { return sandbox->meter.burnt; }

const char *tl_sandbox_file(const tl_sandbox *sandbox, size_t index) {
  return index < sandbox->file_count ? sandbox->files[index] : NULL;
}

void tl_sandbox_push_trusted(lua_State *L, const char *name) {
  tl_meter *meter = &tl_sandbox_of(L)->meter;
  meter->has_trusted_code = meter->is_trusted = true;
  lua_pushcfunction(L, require_trusted);
  lua_pushstring(L, name);
  lua_call(L, 1, 1);
}
