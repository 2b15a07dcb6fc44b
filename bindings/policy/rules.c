/* Copies a checked policy from Lua tables into rules. */
#include "policy/policy.h"

/* By default an entity keeps its tier until it is this share past the tier's bound. */
#define MARGIN_SHARE 0.05

double tl_policy_number(lua_State *L, const char *name, double fallback) {
  double number = lua_getfield(L, -1, name) == LUA_TNUMBER ? lua_tonumber(L, -1) : fallback;
  lua_pop(L, 1);
  return number;
}

bool tl_policy_flag(lua_State *L, const char *name) {
  lua_getfield(L, -1, name);
  bool is_set = lua_toboolean(L, -1);
  lua_pop(L, 1);
  return is_set;
}

static void read_view(lua_State *L, tl_view *view) {
  double radius = tl_policy_number(L, "radius", 0);
  view->shape = radius > 0 ? TL_VIEW_RADIUS : tl_policy_flag(L, "width") ? TL_VIEW_BOX : TL_VIEW_ALL;
  view->margin = tl_policy_number(L, "margin", 0);
  view->reach[0] = tl_policy_number(L, "width", 2 * radius) / 2;
  view->reach[1] = tl_policy_number(L, "depth", 2 * radius) / 2;
  view->reach[2] = tl_policy_number(L, "height", HUGE_VAL) / 2;
}

/* A bound in the field's steps. An integer may be too large for a double. */
static int64_t bound_at(lua_State *L, const char *name, const tl_field *field, int64_t none, double (*inward)(double)) {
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

tl_condition tl_policy_read_condition(lua_State *L, tl_rules *rules, const tl_kind *kind, uint32_t f) {
  const tl_field *field = &kind->fields.items[f];
  tl_condition condition = {.field = f,
                            .low = bound_at(L, "low", field, INT64_MIN, ceil),
                            .high = bound_at(L, "high", field, INT64_MAX, floor)};
  if (tl_policy_flag(L, "bit")) condition.bits = TL_BIT((unsigned)tl_policy_number(L, "bit", 0));
  size_t size = 0;
  const char *text = lua_getfield(L, -1, "text") == LUA_TSTRING ? lua_tolstring(L, -1, &size) : NULL;
  if (!tl_blob_create(&rules->memory, text, size, &condition.text)) luaL_error(L, "out of memory");
  lua_pop(L, 1);
  return condition;
}

static void read_plan(lua_State *L, tl_rules *rules, tl_tier *tier, const tl_kind *kind) {
  tl_plan *plan = &tier->plans[kind->index];
  plan->matches = tl_policy_flag(L, "matches");
  lua_getfield(L, -1, "fields");
  for (uint32_t f = 0, top = (uint32_t)lua_gettop(L); f < kind->fields.count; f++, lua_settop(L, (int)top)) {
    if (lua_rawgeti(L, -1, f + 1) != LUA_TTABLE) continue;
    tl_tier_set_tolerance(tier, kind, f, tl_policy_number(L, "tolerance", 0));
    if (tl_policy_flag(L, "immediate")) plan->immediate |= TL_BIT(f);
    if (!plan->matches || lua_getfield(L, -1, "when") != LUA_TTABLE) continue;
    for (int i = 1; lua_rawgeti(L, -1, i) == LUA_TTABLE; i++, lua_pop(L, 1))
      if (!tl_tier_add_condition(rules, tier, kind, tl_policy_read_condition(L, rules, kind, f)))
        luaL_error(L, "out of memory");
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
  tl_tier_set_rate(rules, tier, tl_policy_number(L, "rate", rules->tick_rate));
  double within = tl_policy_number(L, "within", HUGE_VAL);
  tier->within_squared = within * within;
  tier->leave_squared = pow(within + tl_policy_number(L, "margin", within * MARGIN_SHARE), 2);
  tier->weight = tl_policy_number(L, "weight", 0);
  tier->keep = lua_getfield(L, -1, "keep") == LUA_TSTRING ? TL_KEEP_LIVE
               : lua_toboolean(L, -1)                     ? TL_KEEP_FROZEN
                                                          : TL_KEEP_NOT;
  lua_pop(L, 1);
  if (lua_getfield(L, -1, "owned") != LUA_TNIL) tier->owned = lua_toboolean(L, -1) ? TL_OWNED : TL_NOT_OWNED;
  lua_pop(L, 1);
  tier->always = tl_policy_flag(L, "always");
  lua_getfield(L, -1, "plans");
  for (uint32_t k = 0; k < rules->schema->kinds.count; k++, lua_pop(L, 1)) {
    lua_rawgeti(L, -1, k + 1);
    read_plan(L, rules, tier, &rules->schema->kinds.items[k]);
  }
  lua_pop(L, 1);
}

void tl_policy_read_throttle(lua_State *L, tl_throttle *throttle) {
  *throttle = (tl_throttle){tl_policy_number(L, "budget", 0),    tl_policy_number(L, "down_rate", 0),
                            tl_policy_number(L, "up_rate", 0),   tl_policy_number(L, "refresh", 0),
                            tl_policy_number(L, "delay_min", 0), tl_policy_number(L, "delay_max", 0)};
}

void tl_policy_read_rules(lua_State *L, tl_rules *rules) {
  int top = lua_gettop(L);
  rules->snap_distance = tl_policy_number(L, "snap_distance", rules->snap_distance);
  rules->fade_time = tl_policy_number(L, "fade_time", rules->fade_time);
  rules->rewind_max = tl_policy_number(L, "rewind_max", rules->rewind_max);
  lua_getfield(L, top, "views");
  for (uint32_t k = 0; k < rules->schema->kinds.count; k++, lua_pop(L, 1))
    if (lua_rawgeti(L, -1, k + 1) == LUA_TTABLE) read_view(L, &rules->views[k]);
  lua_getfield(L, top, "tiers");
  for (int t = 1; t < TL_TIERS_MAX - 1 && lua_rawgeti(L, -1, t) == LUA_TTABLE; t++, lua_pop(L, 1)) read_tier(L, rules);
  if (lua_getfield(L, top, "throttle") == LUA_TTABLE) tl_policy_read_throttle(L, &rules->throttle);
  lua_getfield(L, top, "animation");
  tl_policy_read_animation(L, rules);
  lua_settop(L, top);
}
