#include "policy/rules.h"

#include <math.h>
#include <stdio.h>

#include "base/series.h"
#include "policy/keys.h"

#define EXACT (2.0F / TL_FINE) /* the `per_tolerance` of a field that has no tolerance */
#define REFRESH_SECONDS 0.1    /* between two routine relevance scans for one client */
#define LEVEL_SPREAD 1.25      /* reaches that differ by less than this factor share a level of the grid */
#define REACH_MIN 1e-6
#define RESCAN_SHARE 0.125 /* of the narrowest view */

tl_rules *tl_rules_create(const tl_schema *schema, double tick_rate) {
  tl_rules *rules = tl_allocate_from(schema->memory.allocator, sizeof *rules);
  if (!rules) return NULL;
  rules->memory.allocator = schema->memory.allocator;
  rules->schema = schema;
  rules->tick_rate = tick_rate;
  rules->views = tl_allocate(&rules->memory, schema->kinds.count * sizeof *rules->views);
  rules->watched = tl_allocate(&rules->memory, schema->kinds.count * sizeof *rules->watched);
  rules->mappings = tl_allocate(&rules->memory, (schema->animation_count + 1) * sizeof *rules->mappings);
  rules->kind_relevance = tl_allocate(&rules->memory, schema->kinds.count * sizeof *rules->kind_relevance);
  if (!rules->views || !rules->kind_relevance || !rules->watched || !rules->mappings ||
      !tl_clip_library_init(&rules->memory, &rules->clip_library, schema))
    return tl_rules_destroy(rules), NULL;
  tl_policy_set_defaults("policy", rules);
  for (uint32_t k = 0; k < schema->kinds.count; k++) tl_policy_set_defaults("view", &rules->views[k]);
  for (uint32_t i = 0; i < schema->animation_count; i++) tl_policy_set_defaults("animation", &rules->mappings[i]);
  return rules;
}

void tl_rules_destroy(tl_rules *rules) {
  if (!rules) return;
  for (uint32_t k = 0; k < rules->schema->kinds.count; k++)
    for (uint32_t t = 0; t < rules->tier_count; t++) tl_when_destroy(&rules->tiers[t].kinds[k].conditions);
  for (uint32_t t = 0; t < rules->tier_count; t++) tl_release(rules->tiers[t].kinds);
  tl_mappings_destroy(rules->mappings, rules->schema->animation_count);
  tl_clip_library_destroy(&rules->clip_library);
  tl_classify_cache_clear(&rules->classify_cache);
  tl_release_all(rules->kind_relevance, rules->watched, rules->authority.kinds, rules->authority.priorities.items,
                 rules->prediction.kinds, rules->views, rules);
}

tl_tier *tl_rules_add_tier(tl_rules *rules, const char *name) {
  TL_ASSERT(rules->tier_count < TL_TIERS_MAX);
  const tl_schema *schema = rules->schema;
  size_t field_count = 0;
  for (uint32_t k = 0; k < schema->kinds.count; k++) field_count += schema->kinds.items[k].fields.count;
  tl_tier_kind *kinds =
      tl_allocate(&rules->memory, schema->kinds.count * sizeof *kinds + field_count * sizeof(tl_tier_field));
  if (!kinds) return NULL;
  tl_tier_field *precision = (tl_tier_field *)(kinds + schema->kinds.count);
  for (uint32_t k = 0; k < schema->kinds.count; k++) {
    kinds[k] = (tl_tier_kind){.matches = true, .fields = precision};
    for (uint32_t f = 0; f < schema->kinds.items[k].fields.count; f++) *precision++ = (tl_tier_field){0, EXACT, 0};
  }
  tl_tier *tier = &rules->tiers[rules->tier_count++];
  *tier = (tl_tier){.within_squared = HUGE_VAL, .leave_squared = HUGE_VAL, .period = TL_TICK_PARTS, .kinds = kinds};
  tl_policy_set_defaults("tier", tier);
  snprintf(tier->name, sizeof tier->name, "%s", name);
  return tier;
}

void tl_tier_set_rate(const tl_rules *rules, tl_tier *tier, double rate) {
  TL_ASSERT(rate > 0);
  tier->period = llround(tl_bound(rules->tick_rate / rate, 1, TL_PERIOD_MAX) * TL_TICK_PARTS);
}

void tl_tier_set_tolerance(tl_tier *tier, const tl_kind *kind, unsigned f, double tolerance) {
  TL_ASSERT(f < kind->fields.count && tolerance >= 0);
  const tl_field *field = &kind->fields.items[f];
  if (!(field->type_class & TL_NUMERIC_CLASSES)) return;
  /* Unit quaternions that are an angle apart lie this far from each other. */
  if (field->type_class == TL_CLASS_ROTATION) tolerance = 2 * tl_sine(fmin(tolerance, 180) * TL_PI / 720);
  double steps = tolerance * field->per_unit;
  /* Within the rounding of a single step there is nothing to save. */
  if (steps < (field->type_class == TL_CLASS_INTEGER ? 1 : sqrt(field->width))) steps = 0;
  /* A quaternion that is rounded too coarsely has no direction left. */
  double most = fmin(field->type_class == TL_CLASS_ROTATION ? field->per_unit / 4 : HUGE_VAL, TL_TOLERANCE_MAX);
  if (field->circle) most = fmin(most, (double)field->circle / 4);
  tl_tier_kind *settings = &tier->kinds[kind->index];
  settings->fields[f] =
      (tl_tier_field){steps, steps > 0 ? (float)(1 / (steps * TL_FINE)) : EXACT, (uint16_t)fmin(steps + 1e-9, most)};
  settings->tolerant = (settings->tolerant & ~TL_BIT(f)) | (uint64_t)(settings->fields[f].whole_tolerance != 0) << f;
}

bool tl_tier_add_condition(tl_rules *rules, tl_tier *tier, const tl_kind *kind, tl_condition condition) {
  TL_ASSERT(tier >= rules->tiers && tier < rules->tiers + rules->tier_count && condition.field < kind->fields.count);
  tl_tier_kind *settings = &tier->kinds[kind->index];
  if (!tl_push(&rules->memory, &settings->conditions, condition)) return tl_blob_release(condition.text), false;
  rules->watched[kind->index][TL_OF_ENTITY] |= TL_BIT(condition.field) & ~kind->smooth;
  tl_kind_relevance *kind_relevance = &rules->kind_relevance[kind->index];
  kind_relevance->conditional |= 1U << (tier - rules->tiers);
  kind_relevance->smooth_tested |= TL_BIT(condition.field) & kind->smooth;
  rules->tests_smooth |= kind_relevance->smooth_tested != 0;
  return true;
}

static bool has_tier_for(const tl_rules *rules, uint32_t kind) {
  for (const tl_tier *tier = rules->tiers; tier < rules->tiers + rules->tier_count; tier++)
    if (tier->kinds[kind].matches && !tier->kinds[kind].conditions.count && tier->owned == TL_OWNED_OR_NOT) return true;
  return false;
}

/* Adds a tier for the kinds of which some entity could match no other tier. */
static bool add_default_tier(tl_rules *rules) {
  uint64_t left_out[TL_KINDS_MAX / 64] = {0};
  bool is_needed = false;
  for (uint32_t k = 0; k < rules->schema->kinds.count; k++)
    if (!has_tier_for(rules, k)) tl_bit_set(left_out, k), is_needed = true;
  tl_tier *tier = is_needed ? tl_rules_add_tier(rules, "default") : NULL;
  for (uint32_t k = 0; tier && k < rules->schema->kinds.count; k++) tier->kinds[k].matches = tl_bit_test(left_out, k);
  if (tier) tier->is_fallback = true;
  return tier || !is_needed;
}

/* Unless the tiers by distance have weights of their own, each weighs less than the one inside it, and the less the
 * slower it is. So a client that is short of bytes loses far detail first. */
static void fill_weights(tl_rules *rules) {
  const tl_tier *inner = NULL;
  bool is_weighed = false;
  for (const tl_tier *tier = rules->tiers; tier < rules->tiers + rules->tier_count; tier++)
    is_weighed |= isfinite(tier->within_squared) && tier->weight > 0;
  for (tl_tier *tier = rules->tiers; tier < rules->tiers + rules->tier_count; tier++) {
    bool is_outer = inner && !is_weighed && tier->within_squared > inner->within_squared;
    if (tier->weight == 0)
      tier->weight = is_outer ? inner->weight * fmin((double)inner->period / (double)tier->period, 1) / 4 : 1;
    tier->weight = fmax(tier->weight, 0.001);
    if (isfinite(tier->within_squared)) inner = tier;
    rules->max_weight = fmax(rules->max_weight, tier->weight);
  }
}

/* If any field goes only to a team, a change of an avatar's team changes what its client sees. */
static void watch_teams(tl_rules *rules) {
  const tl_kind *kinds = rules->schema->kinds.items, *end = kinds + rules->schema->kinds.count;
  bool has_team_fields = false;
  for (const tl_kind *kind = kinds; kind < end; kind++) has_team_fields |= (kind->audiences & TL_AS_TEAM) != 0;
  for (const tl_kind *kind = kinds; has_team_fields && kind < end; kind++)
    if (kind->team != TL_NO_FIELD) rules->watched[kind->index][TL_OF_VIEWER] |= TL_BIT(kind->team);
}

static bool add_predicted_tier(tl_rules *rules) {
  rules->predicted_tier = (uint8_t)rules->tier_count;
  tl_tier *tier = tl_rules_add_tier(rules, "predicted");
  if (!tier) return false;
  for (uint32_t k = 0; k < rules->schema->kinds.count; k++) tier->kinds[k].matches = false;
  tier->weight = 4 * rules->max_weight;
  return true;
}

/* How far a view reaches across the ground. */
static double view_reach(const tl_view *view) {
  return view->shape == TL_VIEW_ALL ? HUGE_VAL : fmax(fmax(view->reach[0], view->reach[1]), REACH_MIN);
}

static double view_corner_squared(const tl_view *view) {
  double squared = tl_square(view->reach[0]);
  return view->shape == TL_VIEW_BOX ? squared + tl_square(view->reach[1]) + tl_square(view->reach[2]) : squared;
}

/* A tier with `always` needs a level, unless it shows only owned entities, which are found in the owner's list. */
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

/* Returns the narrowest level that has this reach, and raises its `farthest_squared` to `squared`. */
static uint8_t level_for(tl_rules *rules, double reach, double squared) {
  TL_ASSERT(rules->level_count > TL_LEVEL_LAYER && rules->level_count <= TL_LEVELS);
  uint8_t level = TL_LEVEL_LAYER;
  while (level + 1U < rules->level_count && rules->levels[level + 1].reach >= reach) level++;
  rules->levels[level].farthest_squared = fmax(rules->levels[level].farthest_squared, squared);
  return level;
}

static void measure_tier(tl_rules *rules, unsigned t) {
  tl_tier *tier = &rules->tiers[t];
  double squared = tier->within_squared;
  for (uint32_t k = 0; k < rules->schema->kinds.count; k++) {
    if (!tier->kinds[k].matches) continue;
    rules->kind_relevance[k].always |= 1U << t;
    if (rules->views[k].shape != TL_VIEW_ALL) squared = fmax(squared, view_corner_squared(&rules->views[k]));
  }
  tier->level = has_level(tier) ? level_for(rules, tier_reach(tier), squared) : TL_LEVELS;
  rules->shows_owned |= !has_level(tier);
  rules->shows_owned_within |= !has_level(tier) && isfinite(tier->within_squared);
}

/* Sorts the views and tiers into the grid's levels, by how far away each can show an entity. */
static void assign_levels(tl_rules *rules) {
  rules->levels[TL_LEVEL_LAYER] = (tl_level){HUGE_VAL, HUGE_VAL};
  for (rules->level_count = 1; rules->level_count < TL_LEVELS; rules->level_count++) {
    double reach = widest_below(rules, rules->levels[rules->level_count - 1].reach / LEVEL_SPREAD);
    if (reach == 0) break;
    rules->levels[rules->level_count].reach = reach;
  }
  rules->rescan_distance = HUGE_VAL;
  for (uint32_t k = 0; k < rules->schema->kinds.count; k++) {
    const tl_view *view = &rules->views[k];
    bool has_position = rules->schema->kinds.items[k].position != TL_NO_FIELD;
    rules->kind_relevance[k].level =
        level_for(rules, has_position ? view_reach(view) : HUGE_VAL, view_corner_squared(view));
    rules->has_view |= view->shape != TL_VIEW_ALL;
    rules->rescan_distance = fmin(rules->rescan_distance, RESCAN_SHARE * view_reach(view));
    for (const tl_tier *tier = rules->tiers; tier < rules->tiers + rules->tier_count; tier++)
      rules->kind_relevance[k].freezes |= tier->keep == TL_KEEP_FROZEN && (tier->kinds[k].matches || rules->classify);
  }
  rules->uses_distance |= rules->has_view;
  for (unsigned t = 0; t < rules->tier_count; t++)
    if (rules->tiers[t].always) measure_tier(rules, t);
}

static void lengthen_cycle(tl_rules *rules, int64_t period) {
  enum { CYCLE_MAX = 16 };
  int64_t cycle = rules->cycle;
  while (cycle <= CYCLE_MAX && cycle * TL_TICK_PARTS % period) cycle += rules->cycle;
  if (cycle <= CYCLE_MAX) rules->cycle = cycle;
}

bool tl_rules_finish(tl_rules *rules) {
  TL_ASSERT(!rules->level_count); /* It is called once. */
  if (!add_default_tier(rules)) return false;
  rules->refresh_ticks = (int64_t)fmax(1, REFRESH_SECONDS * rules->tick_rate);
  rules->fastest_period = INT64_MAX;
  rules->cycle = 1;
  rules->view_decides_alone = !rules->classify;
  for (const tl_tier *tier = rules->tiers; tier < rules->tiers + rules->tier_count; tier++) {
    /* The fallback is seldom used, and must not shorten the delay that the policy's own tiers need. */
    if (!tier->is_fallback || rules->tier_count == 1)
      rules->fastest_period = tl_min(rules->fastest_period, tier->period);
    lengthen_cycle(rules, tier->period);
    rules->uses_distance |= isfinite(tier->within_squared) != 0;
    rules->view_decides_alone &= !tier->always && !tier->keep;
  }
  for (uint32_t k = 0; rules->prediction.kinds && k < rules->schema->kinds.count; k++)
    rules->uses_distance |= rules->prediction.kinds[k].is_named && isfinite(rules->prediction.kinds[k].within_squared);
  fill_weights(rules);
  watch_teams(rules);
  assign_levels(rules);
  rules->predicted_tier = TL_TIERS_MAX;
  return !(rules->predicts || rules->prediction.kinds) || add_predicted_tier(rules);
}
