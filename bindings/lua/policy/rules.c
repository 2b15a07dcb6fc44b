/* Copies a checked policy from Lua tables into rules. */
#include "lua/policy/policy.h"

/* By default an entity keeps its tier until it is this share past the tier's bound. */
#define MARGIN_SHARE 0.05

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

/* A bound in the field's steps. An integer may be too large for a double. */
static int64_t bound_at(lua_State *L, const char *name, const tl_field *field, int64_t none, double (*inward)(double)) {
  int64_t bound = none;
  if (lua_getfield(L, -1, name) == LUA_TNUMBER) {
    double steps = lua_tonumber(L, -1) * field->per_unit;
    bound = (int64_t)tl_bound(tl_is_smooth(field->type) ? floor(steps + 0.5) : inward(steps), -0x1p63,
                              0x1.fffffffffffffp62);
    if (lua_isinteger(L, -1) && !tl_is_smooth(field->type)) bound = lua_tointeger(L, -1);
  }
  lua_pop(L, 1);
  return bound;
}

static void read_condition(lua_State *L, tl_rules *rules, tl_tier *tier, const tl_kind *kind, uint32_t f) {
  const tl_field *field = &kind->fields.items[f];
  tl_condition condition = {.field = f,
                            .low = bound_at(L, "low", field, INT64_MIN, ceil),
                            .high = bound_at(L, "high", field, INT64_MAX, floor)};
  if (flag_at(L, "bit")) condition.bits = TL_BIT((unsigned)number_at(L, "bit", 0));
  size_t size = 0;
  const char *text = lua_getfield(L, -1, "text") == LUA_TSTRING ? lua_tolstring(L, -1, &size) : NULL;
  if (!tl_blob_create(&rules->memory, text, size, &condition.text) ||
      !tl_tier_add_condition(rules, tier, kind, condition))
    luaL_error(L, "out of memory");
  lua_pop(L, 1);
}

static void read_plan(lua_State *L, tl_rules *rules, tl_tier *tier, const tl_kind *kind) {
  tl_plan *plan = &tier->plans[kind->index];
  plan->matches = flag_at(L, "matches");
  lua_getfield(L, -1, "fields");
  for (uint32_t f = 0, top = (uint32_t)lua_gettop(L); f < kind->fields.count; f++, lua_settop(L, (int)top)) {
    if (lua_rawgeti(L, -1, f + 1) != LUA_TTABLE) continue;
    tl_tier_set_tolerance(tier, kind, f, number_at(L, "tolerance", 0));
    if (flag_at(L, "immediate")) plan->immediate |= TL_BIT(f);
    if (!plan->matches || lua_getfield(L, -1, "when") != LUA_TTABLE) continue;
    for (int i = 1; lua_rawgeti(L, -1, i) == LUA_TTABLE; i++, lua_pop(L, 1)) read_condition(L, rules, tier, kind, f);
  }
  lua_pop(L, 1);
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
  double within = number_at(L, "within", HUGE_VAL);
  tier->within_squared = within * within;
  tier->leave_squared = pow(within + number_at(L, "margin", within * MARGIN_SHARE), 2);
  tier->weight = number_at(L, "weight", 0);
  tier->keep = flag_at(L, "keep");
  if (lua_getfield(L, -1, "owned") != LUA_TNIL) tier->owned = lua_toboolean(L, -1) ? TL_OWNED : TL_NOT_OWNED;
  lua_pop(L, 1);
  tier->always = flag_at(L, "always");
  lua_getfield(L, -1, "plans");
  for (uint32_t k = 0; k < rules->schema->kinds.count; k++, lua_pop(L, 1)) {
    lua_rawgeti(L, -1, k + 1);
    read_plan(L, rules, tier, &rules->schema->kinds.items[k]);
  }
  lua_pop(L, 1);
}

void tl_policy_read_throttle(lua_State *L, tl_throttle *throttle) {
  *throttle = (tl_throttle){number_at(L, "budget", 0),  number_at(L, "down_rate", 0), number_at(L, "up_rate", 0),
                            number_at(L, "refresh", 0), number_at(L, "delay_min", 0), number_at(L, "delay_max", 0)};
}

void tl_policy_read_rules(lua_State *L, tl_rules *rules) {
  int top = lua_gettop(L);
  rules->snap_distance = number_at(L, "snap_distance", rules->snap_distance);
  rules->fade_time = number_at(L, "fade_time", rules->fade_time);
  rules->rewind_max = number_at(L, "rewind_max", rules->rewind_max);
  lua_getfield(L, top, "views");
  for (uint32_t k = 0; k < rules->schema->kinds.count; k++, lua_pop(L, 1))
    if (lua_rawgeti(L, -1, k + 1) == LUA_TTABLE) read_view(L, &rules->views[k]);
  lua_getfield(L, top, "tiers");
  for (int t = 1; t < TL_TIERS_MAX - 1 && lua_rawgeti(L, -1, t) == LUA_TTABLE; t++, lua_pop(L, 1)) read_tier(L, rules);
  if (lua_getfield(L, top, "throttle") == LUA_TTABLE) tl_policy_read_throttle(L, &rules->throttle);
  lua_settop(L, top);
}
