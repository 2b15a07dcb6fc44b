/* Hands a policy's table to the checker in compile.lua, and copies the plain result into rules. */
#include "lua/policy/policy.h"

#include <math.h>

#include "base/error.h"
#include "lua/policy/sandbox.h"
#include "lua/values.h"

enum { LOAD_FUEL = 20000000 };

typedef struct compilation {
  const char *path;
  tl_rules *rules;
} compilation;

static void push_field(lua_State *L, const tl_field *field) {
  lua_createtable(L, 0, 3);
  tl_lua_set_string(L, "name", field->name);
  tl_lua_set_string(L, "type", tl_type_names[field->type]);
  if (!field->options.value_count) return;
  lua_newtable(L);
  for (size_t i = 0; i < field->options.value_count; i++)
    lua_pushstring(L, field->options.values[i]), lua_rawseti(L, -2, (lua_Integer)i + 1);
  lua_setfield(L, -2, "values");
}

static void push_schema(lua_State *L, const tl_schema *schema) {
  lua_newtable(L);
  for (uint32_t k = 0; k < schema->kinds.count; k++) {
    const tl_kind *kind = &schema->kinds.items[k];
    lua_newtable(L);
    tl_lua_set_string(L, "name", kind->name);
    for (uint32_t f = 0; f < kind->fields.count; f++) push_field(L, &kind->fields.items[f]), lua_rawseti(L, -2, f + 1);
    lua_rawseti(L, -2, k + 1);
  }
}

/* These read the table on top of the stack. */
static double number_at(lua_State *L, const char *name, double fallback) {
  double number = lua_getfield(L, -1, name) == LUA_TNUMBER ? lua_tonumber(L, -1) : fallback;
  lua_pop(L, 1);
  return number;
}

static bool flag_at(lua_State *L, const char *name) {
  lua_getfield(L, -1, name);
  bool is_set = lua_toboolean(L, -1);
  lua_pop(L, 1);
  return is_set;
}

static void read_view(lua_State *L, tl_view *view) {
  double radius = number_at(L, "radius", 0);
  view->shape = radius > 0 ? TL_VIEW_RADIUS : flag_at(L, "width") ? TL_VIEW_BOX : TL_VIEW_ALL;
  view->margin = number_at(L, "margin", 0);
  view->reach[0] = number_at(L, "width", 2 * radius) / 2;
  view->reach[1] = number_at(L, "depth", 2 * radius) / 2;
  view->reach[2] = number_at(L, "height", HUGE_VAL) / 2;
}

static void read_plan(lua_State *L, tl_tier *tier, const tl_kind *kind) {
  for (uint32_t f = 0; f < kind->fields.count; f++, lua_pop(L, 1)) {
    if (lua_rawgeti(L, -1, f + 1) != LUA_TTABLE) continue;
    tl_tier_set_tolerance(tier, kind, f, number_at(L, "tolerance", 0));
    if (flag_at(L, "immediate")) tier->plans[kind->index].immediate |= TL_BIT(f);
  }
}

static void read_tier(lua_State *L, tl_rules *rules) {
  lua_getfield(L, -1, "name");
  tl_tier *tier = tl_rules_add_tier(rules, lua_tostring(L, -1));
  lua_pop(L, 1);
  if (!tier) {
    luaL_error(L, "out of memory");
    return;
  }
  tl_tier_set_rate(rules, tier, number_at(L, "rate", rules->tick_rate));
  tier->within_squared = pow(number_at(L, "within", HUGE_VAL), 2);
  tier->weight = number_at(L, "weight", 1);
  tier->always = flag_at(L, "always");
  lua_getfield(L, -1, "plans");
  for (uint32_t k = 0; k < rules->schema->kinds.count; k++, lua_pop(L, 1)) {
    tier->plans[k].matches = lua_rawgeti(L, -1, k + 1) == LUA_TTABLE;
    if (tier->plans[k].matches) read_plan(L, tier, &rules->schema->kinds.items[k]);
  }
  lua_pop(L, 1);
}

static int compile(lua_State *L) {
  const compilation *job = lua_touserdata(L, 1);
  tl_rules *rules = job->rules;
  tl_sandbox_push_trusted(L, "policy.compile");
  tl_sandbox_run_script(L);
  lua_pushstring(L, job->path);
  push_schema(L, rules->schema);
  lua_call(L, 4, 1);
  lua_getfield(L, -1, "views");
  for (uint32_t k = 0; k < rules->schema->kinds.count; k++, lua_pop(L, 1))
    if (lua_rawgeti(L, -1, k + 1) == LUA_TTABLE) read_view(L, &rules->views[k]);
  lua_getfield(L, -2, "tiers");
  for (int t = 1; t < TL_TIERS_MAX && lua_rawgeti(L, -1, t) == LUA_TTABLE; t++, lua_pop(L, 1)) read_tier(L, rules);
  return 0;
}

tl_status tl_policy_compile(const char *path, tl_rules *rules, tl_error *error) {
  tl_sandbox *sandbox;
  TL_TRY(tl_sandbox_create(path, &sandbox, error));
  tl_status status = tl_sandbox_call(sandbox, compile, &(compilation){path, rules}, LOAD_FUEL, error);
  tl_sandbox_destroy(sandbox);
  return status;
}
