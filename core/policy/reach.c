/* Sorts a policy's views and tiers into the grid's levels, by how far away each can show an entity. */
#include <math.h>

#include "policy/rules.h"

/* Reaches that differ by less than this factor share a level. */
#define LEVEL_SPREAD 1.25
#define REACH_MIN 1e-6
#define LEAP_SHARE 0.125

/* Across the ground. */
static double view_reach(const tl_view *view) {
  return view->shape == TL_VIEW_ALL ? HUGE_VAL : fmax(fmax(view->reach[0], view->reach[1]), REACH_MIN);
}

static double view_corner_squared(const tl_view *view) {
  double squared = tl_square(view->reach[0]);
  return view->shape == TL_VIEW_BOX ? squared + tl_square(view->reach[1]) + tl_square(view->reach[2]) : squared;
}

/* What only its owner sees from afar is found in the owner's list, and needs no level. */
static bool has_level(const tl_tier *tier) { return tier->always && tier->owned != TL_OWNED; }

static double tier_reach(const tl_tier *tier) { return fmax(sqrt(tier->within_squared), REACH_MIN); }

static double widest_below(const tl_rules *rules, double bound) {
  double widest = 0;
  for (const tl_view *view = rules->views; view < rules->views + rules->schema->kinds.count; view++)
    if (view_reach(view) < bound) widest = fmax(widest, view_reach(view));
  for (const tl_tier *tier = rules->tiers; tier < rules->tiers + rules->tier_count; tier++)
    if (has_level(tier) && tier_reach(tier) < bound) widest = fmax(widest, tier_reach(tier));
  return widest;
}

/* The narrowest that reaches so far. It will look as far as `squared` in any direction. */
static uint8_t level_for(tl_rules *rules, double reach, double squared) {
  uint8_t level = TL_LEVEL_LAYER;
  while (level + 1U < rules->level_count && rules->levels[level + 1].reach >= reach) level++;
  rules->levels[level].farthest_squared = fmax(rules->levels[level].farthest_squared, squared);
  return level;
}

static void measure_tier(tl_rules *rules, unsigned t) {
  tl_tier *tier = &rules->tiers[t];
  double squared = tier->within_squared;
  for (uint32_t k = 0; k < rules->schema->kinds.count; k++) {
    if (!tier->plans[k].matches) continue;
    rules->scopes[k].always |= 1U << t;
    if (rules->views[k].shape != TL_VIEW_ALL) squared = fmax(squared, view_corner_squared(&rules->views[k]));
  }
  tier->level = has_level(tier) ? level_for(rules, tier_reach(tier), squared) : TL_LEVELS;
  rules->shows_owned |= !has_level(tier);
  rules->shows_owned_within |= !has_level(tier) && isfinite(tier->within_squared);
}

void tl_rules_measure_reach(tl_rules *rules) {
  rules->levels[TL_LEVEL_LAYER] = (tl_level){HUGE_VAL, HUGE_VAL};
  for (rules->level_count = 1; rules->level_count < TL_LEVELS; rules->level_count++) {
    double reach = widest_below(rules, rules->levels[rules->level_count - 1].reach / LEVEL_SPREAD);
    if (reach == 0) break;
    rules->levels[rules->level_count].reach = reach;
  }
  rules->leap = HUGE_VAL;
  for (uint32_t k = 0; k < rules->schema->kinds.count; k++) {
    const tl_view *view = &rules->views[k];
    bool has_position = rules->schema->kinds.items[k].position != TL_NO_FIELD;
    rules->scopes[k].level = level_for(rules, has_position ? view_reach(view) : HUGE_VAL, view_corner_squared(view));
    rules->has_view |= view->shape != TL_VIEW_ALL;
    rules->leap = fmin(rules->leap, LEAP_SHARE * view_reach(view));
    for (const tl_tier *tier = rules->tiers; tier < rules->tiers + rules->tier_count; tier++)
      rules->scopes[k].freezes |= tier->keep == TL_KEEP_FROZEN && (tier->plans[k].matches || rules->classify);
  }
  rules->uses_distance |= rules->has_view;
  for (unsigned t = 0; t < rules->tier_count; t++)
    if (rules->tiers[t].always) measure_tier(rules, t);
}
