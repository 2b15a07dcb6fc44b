#include "policy/sandbox.h"

#include <stdio.h>

#include "base/error.h"
#include "lua_support/embedded.h"
#include "lua_support/spelling.h"
#include "lua_support/values.h"
#include "policy/keys.h"
#include "policy/sandbox/state.h"
#include "schema/field_types.h"

/* Hints are metered, as a rule can cause any number of them by catching its errors. */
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

static int list_keys(lua_State *L) {
  lua_newtable(L);
  for (const tl_policy_key *key = tl_policy_keys; key->name; key++) {
    lua_createtable(L, 0, 6);
    tl_lua_set_string(L, "section", key->section), tl_lua_set_string(L, "name", key->name);
    tl_lua_set_string(L, "type", key->type), tl_lua_set_string(L, "choices", key->choices);
    tl_lua_set_number(L, "low", key->low);
    if (key->high != 0) tl_lua_set_number(L, "high", key->high);
    lua_rawseti(L, -2, key - tl_policy_keys + 1);
  }
  return 1;
}

int tl_lua_field_types(lua_State *L) {
  lua_newtable(L);
  for (const tl_field_type *row = tl_field_types; row < tl_field_types + tl_field_type_count; row++) {
    lua_createtable(L, 0, 4);
    tl_lua_set_string(L, "name", row->name);
    tl_lua_set_string(L, "class", tl_class_names[tl_lowest_bit(row->type_class)]);
    tl_lua_set_integer(L, "width", row->width);
    tl_lua_set_boolean(L, "is_binary", row->traits & TL_TYPE_BINARY);
    lua_pushvalue(L, -1), lua_setfield(L, -3, row->name);
    lua_rawseti(L, -2, row - tl_field_types + 1);
  }
  return 1;
}

/* Pushes "policy.native": what built-in code may ask of the sandbox. native.d.lua describes it. */
static void push_native(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"nearest", tl_spelling_nearest},    {"hint", hint},       {"list_keys", list_keys},
      {"field_types", tl_lua_field_types}, {"refusal", refusal}, {"inspect", inspect},
      {"index_of", tl_tables_index_of},    {NULL, NULL}};
  lua_newtable(L);
  luaL_setfuncs(L, functions, 0);
  tl_lua_set_boolean(L, "is_recorded", tl_sandbox_is_recorded(tl_sandbox_of(L)));
  tl_environment_push_values(L), lua_setfield(L, -2, "globals");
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
  tl_environment_open(L);
  tl_files_open(L);
  tl_lua_gate_open(L, &tl_sandbox_of(L)->gate, tl_sandbox_error_handler);
  return 0;
}

static void format_limit(char words[TL_REFUSAL_MAX], const char *before, uint32_t bytes, const char *after) {
  bool is_round = bytes % (1 << 20) == 0;
  snprintf(words, TL_REFUSAL_MAX, "%s %u %s%s", before, is_round ? bytes >> 20 : bytes, is_round ? "MiB" : "bytes",
           after);
}

tl_status tl_sandbox_create(const char *path, tl_policy_limits limits, tl_sandbox **made, tl_error *error) {
  tl_sandbox *sandbox = tl_allocate_from(limits.allocator, sizeof *sandbox);
  if (!sandbox) return tl_fail_memory(error);
  sandbox->limits = limits;
  format_limit(sandbox->file_too_large, "larger than", limits.source, "");
  format_limit(sandbox->files_too_large, "the policy's files are larger than", limits.source, " in all");
  format_limit(sandbox->out_of_memory, "the policy runs out of memory (it may use", limits.memory, ")");
  sandbox->meter.is_trusted = true;
  sandbox->files[sandbox->file_count++] = tl_copy_string(limits.allocator, path);
  sandbox->locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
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
  if (sandbox->locale) freelocale(sandbox->locale);
  for (size_t i = 0; i < sandbox->file_count; i++) tl_release(sandbox->files[i]);
  tl_release(sandbox);
}

tl_status tl_sandbox_call(tl_sandbox *sandbox, lua_CFunction function, void *argument, int64_t fuel, tl_error *error) {
  lua_State *L = sandbox->L;
  TL_ASSERT(!lua_getstack(L, 0, &(lua_Debug){0})); /* Calls do not nest. */
  sandbox->is_syntax_error = sandbox->lacks_memory = false;
  sandbox->failure.status = TL_OK;
  tl_meter_start(sandbox, fuel, TL_FRAME_ADDRESS());
  /* Lua compares and converts text by the C library's locale, which the embedding program may have set. */
  locale_t own_locale = uselocale(sandbox->locale);
  int result = tl_lua_gate_call(L, &sandbox->gate, function, argument);
  uselocale(own_locale);
  lua_settop(L, 0);
  const char *stopped = sandbox->meter.stopped;
  if (result == LUA_OK && !stopped) return TL_OK;
  /* No handler has run, for want of memory or of stack. */
  if (TL_LUAJIT && sandbox->failure.status == TL_OK && (stopped || result == LUA_ERRERR))
    tl_sandbox_report(sandbox, stopped ? stopped : "stack overflow");
  if (sandbox->failure.status != TL_OK) return tl_fail(error, TL_BAD_POLICY, "%s", sandbox->failure.message);
  return tl_fail(error, TL_BAD_POLICY, "%s: %s", sandbox->files[0], stopped ? stopped : "out of memory");
}

tl_status tl_sandbox_trace(tl_sandbox *sandbox, lua_CFunction function, void *argument, int64_t fuel,
                           char line[TL_PLACE_MAX], tl_error *error) {
  TL_ASSERT(!sandbox->traced_line);
  *(sandbox->traced_line = line) = 0;
  tl_status status = tl_sandbox_call(sandbox, function, argument, fuel, error);
  sandbox->traced_line = NULL;
  return status;
}

const char *tl_sandbox_listed(tl_sandbox *sandbox, int reference, unsigned index) {
  lua_State *L = sandbox->L;
  lua_rawgeti(L, LUA_REGISTRYINDEX, reference);
  TL_ASSERT(lua_istable(L, -1));
  const char *text = lua_rawgeti(L, -1, index) == LUA_TSTRING ? lua_tostring(L, -1) : NULL;
  lua_pop(L, 2);
  return text;
}

void tl_sandbox_allow_undefined_globals(tl_sandbox *sandbox) { sandbox->allows_undefined = true; }

int64_t tl_sandbox_burnt(const tl_sandbox *sandbox) { return sandbox->meter.burnt; }

bool tl_sandbox_lacked_memory(const tl_sandbox *sandbox) { return sandbox->lacks_memory; }

const char *tl_sandbox_file(const tl_sandbox *sandbox, size_t index) {
  return index < sandbox->file_count ? sandbox->files[index] : NULL;
}

void tl_sandbox_push_trusted(lua_State *L, const char *name) {
  tl_meter *meter = &tl_sandbox_of(L)->meter;
  meter->has_trusted_code = meter->is_trusted = true;
  if (!luaL_getsubtable(L, LUA_REGISTRYINDEX, "policy.modules")) {
    tl_lua_add_private(L, tl_policy_scripts);
    push_native(L);
    lua_setfield(L, -2, "policy.native");
  }
  tl_lua_require_private(L, -1, name);
  lua_remove(L, -2);
}
