/* Runs a policy's script, and hands its table to the checker in compile.lua. */
#include "policy/policy.h"

#include "base/error.h"
#include "lua_support/values.h"
#include "policy/authority.h"

enum { WARNING_BYTES_MAX = 16384 };

static void push_field(lua_State *L, const tl_field *field) {
  lua_createtable(L, 0, 3);
  tl_lua_set_string(L, "name", field->name);
  tl_lua_set_string(L, "type", tl_type_names[field->type]);
  if (field->options.has_min) tl_lua_set_number(L, "min", field->options.min);
  if (field->options.has_max) tl_lua_set_number(L, "max", field->options.max);
  if (!field->options.value_count) return;
  lua_newtable(L);
  for (size_t i = 0; i < field->options.value_count; i++)
    lua_pushstring(L, field->options.values[i]), lua_rawseti(L, -2, (lua_Integer)i + 1);
  lua_setfield(L, -2, "values");
}

void tl_policy_push_schema(lua_State *L, const tl_schema *schema) {
  lua_newtable(L);
  for (uint32_t k = 0; k < schema->kinds.count; k++) {
    const tl_kind *kind = &schema->kinds.items[k];
    lua_newtable(L);
    tl_lua_set_string(L, "name", kind->name);
    for (uint32_t f = 0; f < kind->fields.count; f++) push_field(L, &kind->fields.items[f]), lua_rawseti(L, -2, f + 1);
    lua_rawseti(L, -2, k + 1);
  }
}

void tl_policy_warn(tl_policy *policy, const char *text) {
  if (policy->warnings.count < WARNING_BYTES_MAX)
    tl_append(&policy->rules->memory, &policy->warnings, text, strlen(text) + 1);
}

static int compile(lua_State *L) {
  tl_policy *policy = lua_touserdata(L, 1);
  tl_sandbox_push_trusted(L, "policy.compile");
  tl_sandbox_run_script(L);
  tl_sandbox_seal(L);
  tl_policy_push_schema(L, policy->rules->schema);
  lua_call(L, 3, 1);
  tl_policy_read_rules(L, policy->rules);
  tl_policy_read_authority(L, policy);
  tl_policy_bind(L, policy);
  lua_getfield(L, -1, "warnings");
  for (int i = 1; lua_rawgeti(L, -1, i) == LUA_TSTRING; i++, lua_pop(L, 1)) tl_policy_warn(policy, lua_tostring(L, -1));
  return 0;
}

static tl_status load(const char *path, const tl_policy_file *files, size_t count, const tl_schema *schema,
                      double tick_rate, bool predicts, tl_policy_limits limits, tl_policy **loaded, tl_error *error) {
  tl_policy *policy = *loaded = tl_allocate_from(schema->memory.allocator, sizeof *policy);
  if (!policy || !(policy->rules = tl_rules_create(schema, tick_rate))) return tl_fail_memory(error);
  policy->rules->predicts = predicts;
  policy->call_fuel = limits.call_fuel;
  limits.allocator = schema->memory.allocator;
  if (path) {
    TL_TRY(tl_sandbox_create(path, limits, &policy->sandbox, error));
    tl_sandbox_give_files(policy->sandbox, files, count);
    TL_TRY(tl_sandbox_call(policy->sandbox, compile, policy, limits.load_fuel, error));
  }
  return tl_rules_finish(policy->rules) ? TL_OK : tl_fail_memory(error);
}

tl_status tl_policy_load(const char *path, const tl_schema *schema, double tick_rate, bool predicts,
                         tl_policy_limits limits, tl_policy **loaded, tl_error *error) {
  return load(path, NULL, 0, schema, tick_rate, predicts, limits, loaded, error);
}

tl_status tl_policy_load_given(const tl_policy_file *files, size_t count, const tl_schema *schema, double tick_rate,
                               tl_policy_limits limits, tl_policy **loaded, tl_error *error) {
  return load(count ? files[0].name : NULL, files, count, schema, tick_rate, false, limits, loaded, error);
}

void tl_policy_destroy(tl_policy *policy) {
  if (!policy) return;
  tl_sandbox_destroy(policy->sandbox);
  tl_release(policy->warnings.items);
  tl_rules_destroy(policy->rules);
  tl_release(policy);
}
