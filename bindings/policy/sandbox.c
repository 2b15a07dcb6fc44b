#include "policy/sandbox.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "lua_support/embedded.h"
#include "policy/sandbox/state.h"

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

/* The state's real globals are for trusted code alone. LuaJIT compiles nothing until its `jit` library is opened, and
   must not: no hook fires in compiled code. */
static int open_libraries(lua_State *L) {
  static const luaL_Reg libraries[] = {{LUA_GNAME, luaopen_base},
                                       {"math", luaopen_math},
                                       {"string", luaopen_string},
                                       {"table", luaopen_table},
                                       TL_LUA_OWN_LIBRARY};
  for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++)
    luaL_requiref(L, libraries[i].name, libraries[i].func, true);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
  tl_scripts_preload(L, tl_policy_scripts);
  lua_pushcfunction(L, tl_native_open), lua_setfield(L, -2, "policy.native");
  lua_register(L, "require", require_trusted);
  tl_environment_open(L);
  tl_lua_gate_open(L, &tl_sandbox_of(L)->gate, tl_report_error);
  return 0;
}

static void word_refusal(char words[TL_REFUSAL_MAX], const char *before, uint32_t bytes, const char *after) {
  bool is_round = bytes % (1 << 20) == 0;
  snprintf(words, TL_REFUSAL_MAX, "%s %u %s%s", before, is_round ? bytes >> 20 : bytes, is_round ? "MiB" : "bytes",
           after);
}

tl_status tl_sandbox_create(const char *path, tl_policy_limits limits, tl_sandbox **made, tl_error *error) {
  tl_sandbox *sandbox = tl_allocate_from(limits.allocator, sizeof *sandbox);
  if (!sandbox) return tl_fail_memory(error);
  sandbox->limits = limits;
  word_refusal(sandbox->file_too_large, "larger than", limits.source, "");
  word_refusal(sandbox->files_too_large, "the policy's files are larger than", limits.source, " in all");
  word_refusal(sandbox->out_of_memory, "the policy runs out of memory (it may use", limits.memory, ")");
  sandbox->meter.is_trusted = true;
  sandbox->files[sandbox->file_count++] = tl_copy_string(limits.allocator, path);
  sandbox->locale = tl_locale_create();
  if (sandbox->files[0] && sandbox->locale) sandbox->L = lua_newstate(tl_meter_resize, sandbox);
  if (!sandbox->L) return tl_sandbox_destroy(sandbox), tl_fail_memory(error);
  tl_lua_keep_context(sandbox->L, sandbox);
  /* When a gradual collection ends depends on the order of hash tables, which would leak into what is allocated, and so
     into fuel. */
  tl_lua_collect_at_once(sandbox->L);
  if (tl_lua_cpcall(sandbox->L, open_libraries, NULL) != LUA_OK)
    return tl_sandbox_destroy(sandbox), tl_fail_memory(error);
  *made = sandbox;
  return TL_OK;
}

void tl_sandbox_destroy(tl_sandbox *sandbox) {
  if (!sandbox) return;
  if (sandbox->L) lua_close(sandbox->L);
  tl_locale_destroy(sandbox->locale);
  for (size_t i = 0; i < sandbox->file_count; i++) tl_release(sandbox->files[i]);
  tl_release(sandbox);
}

tl_status tl_sandbox_call(tl_sandbox *sandbox, lua_CFunction function, void *argument, int64_t fuel, tl_error *error) {
  lua_State *L = sandbox->L;
  sandbox->is_syntax_error = false;
  sandbox->failure.status = TL_OK;
  tl_meter_start(sandbox, fuel, TL_FRAME_ADDRESS());
  void *own_locale = tl_locale_swap(sandbox->locale);
  int result = tl_lua_gate_call(L, &sandbox->gate, function, argument);
  tl_locale_swap(own_locale);
  lua_settop(L, 0);
  const char *stopped = sandbox->meter.stopped;
  if (result == LUA_OK && !stopped) return TL_OK;
  /* No handler has run, for want of memory or of stack. */
  if (TL_LUAJIT && sandbox->failure.status == TL_OK && (stopped || result == LUA_ERRERR))
    tl_report(sandbox, stopped ? stopped : "stack overflow");
  if (sandbox->failure.status != TL_OK) return tl_fail(error, TL_BAD_POLICY, "%s", sandbox->failure.message);
  return tl_fail(error, TL_BAD_POLICY, "%s: %s", sandbox->files[0], stopped ? stopped : "out of memory");
}

tl_status tl_sandbox_trace(tl_sandbox *sandbox, lua_CFunction function, void *argument, int64_t fuel,
                           char line[TL_PLACE_MAX], tl_error *error) {
  *(sandbox->traced_line = line) = 0;
  tl_status status = tl_sandbox_call(sandbox, function, argument, fuel, error);
  sandbox->traced_line = NULL;
  return status;
}

const char *tl_sandbox_listed(tl_sandbox *sandbox, int reference, unsigned index) {
  lua_State *L = sandbox->L;
  lua_rawgeti(L, LUA_REGISTRYINDEX, reference);
  const char *text = lua_rawgeti(L, -1, index) == LUA_TSTRING ? lua_tostring(L, -1) : NULL;
  lua_pop(L, 2);
  return text;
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
