/* Loads a policy: runs its script, has compile.lua check the result, and copies the checked tables into tl_rules. */
#include "policy/policy.h"

#include <stdio.h>

#include "lua_support/values.h"
#include "policy/mapping.h"

enum { WARNING_BYTES_MAX = 16384 };

/* By default an entity keeps its tier until it is this share past the tier's bound. */
#define MARGIN_SHARE 0.05

/* The helpers below read members of the table on top of the stack. Each read_ function also pops that table. */

static double get_number(lua_State *L, const char *name, double fallback) {
  double number = lua_getfield(L, -1, name) == LUA_TNUMBER ? lua_tonumber(L, -1) : fallback;
  return lua_pop(L, 1), number;
}

static bool get_flag(lua_State *L, const char *name) {
  bool is_set = lua_getfield(L, -1, name) != LUA_TNIL && lua_toboolean(L, -1);
  return lua_pop(L, 1), is_set;
}

/* The table keeps the string alive. */
static const char *get_string(lua_State *L, const char *name, size_t *size) {
  const char *text = lua_getfield(L, -1, name) == LUA_TSTRING ? lua_tolstring(L, -1, size) : NULL;
  return lua_pop(L, 1), text;
}

/* Pushes an item of a list, counting from 0, and returns its type. */
static int push_item(lua_State *L, const char *list, uint32_t index) {
  int type = lua_getfield(L, -1, list) == LUA_TTABLE ? lua_rawgeti(L, -1, index + 1) : (lua_pushnil(L), LUA_TNIL);
  return lua_remove(L, -2), type;
}

/* As push_item, but pushes nothing unless the item is a table. */
static bool push_table(lua_State *L, const char *list, uint32_t index) {
  return push_item(L, list, index) == LUA_TTABLE || (lua_pop(L, 1), false);
}

/* Changes only the numbers that the list has. */
static void get_numbers(lua_State *L, const char *list, double *numbers, uint32_t count) {
  for (uint32_t i = 0; i < count; i++, lua_pop(L, 1))
    if (push_item(L, list, i) == LUA_TNUMBER) numbers[i] = lua_tonumber(L, -1);
}

static void check_memory(lua_State *L, bool has_memory) {
  if (!has_memory) luaL_error(L, "out of memory");
}

static void read_view(lua_State *L, tl_view *view) {
  double radius = get_number(L, "radius", 0), size[] = {2 * radius, 2 * radius, HUGE_VAL};
  get_numbers(L, "box", size, TL_COUNT(size));
  view->shape = radius > 0 ? TL_VIEW_RADIUS : size[0] > 0 ? TL_VIEW_BOX : TL_VIEW_ALL;
  for (size_t i = 0; i < TL_COUNT(size); i++) view->reach[i] = size[i] / 2;
  tl_policy_read_keys(L, "view", view);
}

/* A bound in the field's steps. An integer may be too large for a double. */
static int64_t get_bound(lua_State *L, const char *name, const tl_field *field, int64_t none,
                         double (*inward)(double)) {
  int64_t bound = none;
  if (lua_getfield(L, -1, name) == LUA_TNUMBER || tl_lua_is_wide(L, -1)) {
    double steps = lua_tonumber(L, -1) * field->per_unit;
    bound = (int64_t)tl_bound(tl_is_smooth(field->type) ? floor(steps + 0.5) : inward(steps), -0x1p63,
                              0x1.fffffffffffffp62);
    if (tl_lua_is_integer(L, -1) && !tl_is_smooth(field->type)) bound = lua_tointeger(L, -1);
  }
  lua_pop(L, 1);
  return bound;
}

static tl_condition read_condition(lua_State *L, tl_rules *rules, const tl_kind *kind, uint32_t f) {
  const tl_field *field = &kind->fields.items[f];
  tl_condition condition = {.field = f,
                            .low = get_bound(L, "low", field, INT64_MIN, ceil),
                            .high = get_bound(L, "high", field, INT64_MAX, floor)};
  if (get_flag(L, "bit")) condition.bits = TL_BIT((unsigned)get_number(L, "bit", 0));
  size_t size = 0;
  const char *text = get_string(L, "text", &size);
  check_memory(L, tl_blob_create(&rules->memory, text, size, &condition.text));
  return lua_pop(L, 1), condition;
}

static void read_tier_kind(lua_State *L, tl_rules *rules, tl_tier *tier, const tl_kind *kind) {
  tl_tier_kind *settings = &tier->kinds[kind->index];
  settings->matches = get_flag(L, "matches");
  for (uint32_t f = 0; f < kind->fields.count; f++) {
    if (!push_table(L, "fields", f)) continue;
    tl_tier_set_tolerance(tier, kind, f, get_number(L, "tolerance", 0));
    if (get_flag(L, "immediate")) settings->immediate |= TL_BIT(f);
    for (uint32_t i = 0; settings->matches && push_table(L, "when", i); i++)
      check_memory(L, tl_tier_add_condition(rules, tier, kind, read_condition(L, rules, kind, f)));
    lua_pop(L, 1);
  }
  lua_pop(L, 1);
}

static void read_tier(lua_State *L, tl_rules *rules) {
  tl_tier *tier = tl_rules_add_tier(rules, get_string(L, "name", NULL));
  if (!tier) return check_memory(L, false);
  tl_tier_set_rate(rules, tier, get_number(L, "rate", rules->tick_rate));
  double within = get_number(L, "within", HUGE_VAL);
  tier->within_squared = within * within;
  tier->leave_squared = pow(within + get_number(L, "margin", within * MARGIN_SHARE), 2);
  for (uint32_t k = 0; push_table(L, "kinds", k); k++) read_tier_kind(L, rules, tier, &rules->schema->kinds.items[k]);
  tl_policy_read_keys(L, "tier", tier);
}

static void read_predicted_kind(lua_State *L, tl_rules *rules, uint32_t k) {
  tl_predicted_kind **kinds = &rules->prediction.kinds;
  if (!*kinds && !(*kinds = tl_allocate(&rules->memory, rules->schema->kinds.count * sizeof **kinds)))
    return check_memory(L, false);
  double within = get_number(L, "within", HUGE_VAL), leave = within + get_number(L, "margin", within * MARGIN_SHARE);
  (*kinds)[k] = (tl_predicted_kind){true, TL_OWNED_OR_NOT, within * within, leave * leave};
  tl_policy_read_keys(L, "predicted", &(*kinds)[k]);
}

static void read_clip_set(lua_State *L, tl_rules *rules) {
  tl_clip_set *set = tl_clip_library_add_set(&rules->memory, &rules->clip_library);
  check_memory(L, set);
  for (uint32_t i = 0; push_table(L, "states", i); i++) {
    tl_clip clip = {0};
    uint8_t id = (uint8_t)get_number(L, "id", 0);
    snprintf(clip.name, sizeof clip.name, "%s", get_string(L, "name", NULL));
    tl_policy_read_keys(L, "state", &clip);
    for (size_t format = 0; format < TL_COUNT(clip.format_ids); format++) clip.format_ids[format]++; /* 0 is none */
    tl_clip_set_put(set, id, &clip);
  }
  lua_pop(L, 1);
}

static void read_mapping_rule(lua_State *L, tl_rules *rules, const tl_kind *kind, tl_mapping *mapping) {
  check_memory(L, tl_push(&rules->memory, &mapping->rules, (tl_mapping_rule){0}));
  tl_mapping_rule *rule = &mapping->rules.items[mapping->rules.count - 1];
  for (uint32_t f = 0; f < kind->fields.count; f++) {
    if (!push_table(L, "fields", f)) continue;
    for (uint32_t i = 0; push_table(L, "when", i); i++, rule->conditions.count++) {
      check_memory(L, tl_reserve(&rules->memory, &rule->conditions, rule->conditions.count + 1));
      rule->conditions.items[rule->conditions.count] = read_condition(L, rules, kind, f);
    }
    lua_pop(L, 1);
  }
  tl_policy_read_keys(L, "rule", rule);
}

static void read_mapping(lua_State *L, tl_rules *rules, const tl_kind *kind, unsigned layer) {
  tl_mapping *mapping = tl_mapping_of(rules, kind, layer);
  rules->clip_library.layers[kind->first_animation + layer].set = (uint8_t)get_number(L, "set", 0);
  mapping->is_function = get_flag(L, "choose");
  for (uint32_t i = 0; push_table(L, "rules", i); i++) read_mapping_rule(L, rules, kind, mapping);
  rules->has_mappings |= mapping->is_function || mapping->rules.count;
  tl_policy_read_keys(L, "animation", mapping);
}

static void read_layers(lua_State *L, tl_rules *rules, const tl_kind *kind) {
  for (unsigned layer = 0; layer < kind->animation_count; layer++)
    if (push_table(L, "layers", kind->animation_fields[layer])) read_mapping(L, rules, kind, layer);
  lua_pop(L, 1);
}

static tl_strategy get_strategy(lua_State *L, int field) {
  tl_strategy strategy =
      lua_rawgeti(L, -1, field + 1) == LUA_TFUNCTION ? TL_BY_FUNCTION : (tl_strategy)lua_tointeger(L, -1);
  TL_ASSERT(strategy < TL_STRATEGIES);
  return lua_pop(L, 1), strategy;
}

static void read_strategies(lua_State *L, const tl_kind *kind, tl_kind_authority *rule) {
  rule->strategy = get_strategy(L, TL_NO_FIELD);
  for (uint32_t f = 0; f < kind->fields.count; f++, lua_pop(L, 1)) {
    tl_field_authority *field = &rule->fields[f];
    field->strategy = get_strategy(L, (int)f);
    for (int i = 0; i < TL_WIDTH_MAX; i++) field->low[i] = -(field->high[i] = HUGE_VAL);
    if (push_item(L, "named", f) != LUA_TNIL) rule->named_fields |= TL_BIT(f);
  }
  lua_pop(L, 1);
}

static void read_write_rule(lua_State *L, const tl_kind *kind, tl_kind_authority *rule) {
  rule->has_rule = true;
  for (uint32_t f = 0; push_table(L, "fields", f); f++, lua_pop(L, 1)) {
    if (get_flag(L, "writable") && kind->fields.items[f].options.to != TL_TO_HOST) rule->writable |= TL_BIT(f);
    get_numbers(L, "low", rule->fields[f].low, TL_WIDTH_MAX);
    get_numbers(L, "high", rule->fields[f].high, TL_WIDTH_MAX);
  }
  tl_policy_read_keys(L, "write", rule);
}

static void read_rules(lua_State *L, tl_rules *rules) {
  const tl_schema *schema = rules->schema;
  size_t field_count = 0;
  for (uint32_t k = 0; k < schema->kinds.count; k++) field_count += schema->kinds.items[k].fields.count;
  tl_kind_authority *kinds = rules->authority.kinds =
      tl_allocate(&rules->memory, schema->kinds.count * sizeof *kinds + field_count * sizeof *kinds->fields);
  if (!kinds) return check_memory(L, false);
  tl_field_authority *fields = (tl_field_authority *)(kinds + schema->kinds.count);
  for (uint32_t t = 0; push_table(L, "tiers", t); t++) read_tier(L, rules);
  for (uint32_t i = 0; push_table(L, "clip_sets", i); i++) read_clip_set(L, rules);
  for (uint32_t k = 0; k < schema->kinds.count; fields += schema->kinds.items[k++].fields.count) {
    kinds[k].fields = fields;
    if (push_table(L, "views", k)) read_view(L, &rules->views[k]);
    if (push_table(L, "mappings", k)) read_layers(L, rules, &schema->kinds.items[k]);
    if (push_table(L, "predicted", k)) read_predicted_kind(L, rules, k);
    if (push_table(L, "strategies", k)) read_strategies(L, &schema->kinds.items[k], &kinds[k]);
    if (push_table(L, "writes", k)) read_write_rule(L, &schema->kinds.items[k], &kinds[k]);
  }
  for (uint32_t i = 0; push_table(L, "priorities", i); i++, lua_pop(L, 1)) {
    tl_priority priority = {.priority = get_number(L, "priority", 0)};
    snprintf(priority.name, sizeof priority.name, "%s", get_string(L, "name", NULL));
    check_memory(L, tl_push(&rules->memory, &rules->authority.priorities, priority));
  }
  const char *steady_input = get_string(L, "steady_input", NULL);
  snprintf(rules->prediction.input, sizeof rules->prediction.input, "%s", steady_input ? steady_input : "");
  tl_policy_read_keys(L, "policy", rules);
}

static void push_field(lua_State *L, const tl_field *field) {
  lua_createtable(L, 0, 3);
  tl_lua_set_string(L, "name", field->name);
  tl_lua_set_string(L, "type", tl_field_types[field->type].name);
  if (field->options.has_min) tl_lua_set_number(L, "min", field->options.min);
  if (field->options.has_max) tl_lua_set_number(L, "max", field->options.max);
  if (!field->options.value_count) return;
  tl_lua_push_strings(L, field->options.values, field->options.value_count);
  lua_setfield(L, -2, "values");
}

void tl_policy_push_schema(lua_State *L, const tl_schema *schema) {
  lua_newtable(L);
  for (uint32_t k = 0; k < schema->kinds.count; k++) {
    const tl_kind *kind = &schema->kinds.items[k];
    lua_newtable(L);
    tl_lua_set_string(L, "name", kind->name);
    if (kind->animation != TL_NO_FIELD) tl_lua_set_integer(L, "main_layer", (unsigned)kind->animation + 1);
    for (uint32_t f = 0; f < kind->fields.count; f++) push_field(L, &kind->fields.items[f]), lua_rawseti(L, -2, f + 1);
    lua_rawseti(L, -2, k + 1);
  }
}

size_t tl_policy_add_paths(const tl_policy *policy, const char *paths[TL_POLICY_PATHS_MAX], size_t count) {
  if (!policy || !policy->sandbox) return count;
  const char *path;
  for (size_t i = 0; count < TL_POLICY_PATHS_MAX && (path = tl_sandbox_file(policy->sandbox, i)); i++) {
    size_t known = 0;
    while (known < count && strcmp(paths[known], path) != 0) known++;
    if (known == count) paths[count++] = path;
  }
  return count;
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
  tl_policy_bind(L, policy);
  for (uint32_t i = 0; push_item(L, "warnings", i) == LUA_TSTRING; i++, lua_pop(L, 1))
    tl_policy_warn(policy, lua_tostring(L, -1));
  lua_pop(L, 1);
  read_rules(L, policy->rules);
  TL_ASSERT(lua_gettop(L) == 1);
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
  tl_rules_destroy(policy->rules);
  tl_release_all(policy->warnings.items, policy);
}
