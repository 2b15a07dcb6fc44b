/* What a policy would compile to: a view, tiers with tolerances, a budget, and animation by speed. */
#include "portable.h"

static void add_tier(tl_rules *rules, const char *name, double within, double rate, double coarseness) {
  const tl_kind *kind = rules->schema->kinds.items;
  tl_tier *tier = tl_rules_add_tier(rules, name);
  tier->within_squared = within * within;
  tier->leave_squared = (within + 1) * (within + 1);
  tl_tier_set_rate(rules, tier, rate);
  for (unsigned f = 0; f < kind->smooth_count; f++) {
    tl_type type = kind->fields.items[f].type;
    tl_tier_set_tolerance(tier, kind, f, coarseness * (type == TL_ANGLE || type == TL_QUAT ? 3 : 0.05));
  }
}

static void add_animation(tl_rules *rules) {
  static const tl_clip CLIPS[] = {{.name = "idle", .loop = true, .blend = 0.2, .fps = 30},
                                  {.name = "walk", .loop = true, .blend = 0.2, .fps = 30, .speed = 1.5, .length = 0.9},
                                  {.name = "run", .loop = true, .blend = 0.3, .fps = 24, .speed = 6, .length = 0.7},
                                  {.name = "attack", .blend = 0.05, .fps = 30, .length = 0.6}};
  static const tl_mapping_rule CHOICES[] = {{.faster_than = 5, .state = 2}, {.faster_than = 1, .state = 1}};
  tl_clip_set *set = tl_clip_library_add_set(&rules->memory, &rules->clip_library);
  for (size_t i = 0; i < TL_COUNT(CLIPS); i++) tl_clip_set_put(set, (uint8_t)i, &CLIPS[i]);
  for (size_t i = 0; i < TL_COUNT(CHOICES); i++) (void)tl_push(&rules->memory, &rules->mappings->rules, CHOICES[i]);
  rules->clip_library.layers->set = 1;
  rules->mappings->hysteresis = 0.1;
  rules->has_mappings = true;
}

tl_rules *create_rules(const tl_schema *schema, double tick_rate, double coarseness) {
  tl_rules *rules = tl_rules_create(schema, tick_rate);
  rules->predicts = true;
  rules->throttle.budget = 30000 / coarseness;
  *rules->views = (tl_view){TL_VIEW_RADIUS, {45, 45, 45}, 3};
  add_tier(rules, "exact", 14 / coarseness, 60, 0);
  add_tier(rules, "near", 28 / coarseness, 30, coarseness);
  add_tier(rules, "far", 48, 7, 6 * coarseness);
  add_animation(rules);
  tl_rules_finish(rules);
  return rules;
}
