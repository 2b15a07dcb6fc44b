#include "policy/rules.h"

#include <math.h>
#include <stdio.h>

#include "base/series.h"
#include "schema/value.h"

#define EXACT 1e6F
#define REFRESH_SECONDS 0.1

/* Rounding a gliding keyframe may use up this share of the tolerance; the rest is left for drift. */
#define GLIDE_ROUNDING_SHARE 0.4

tl_rules *tl_rules_create(const tl_schema *schema, double tick_rate) {
  tl_rules *rules = tl_allocate_from(schema->memory.allocator, sizeof *rules);
  if (!rules) return NULL;
  rules->memory.allocator = schema->memory.allocator;
  rules->schema = schema;
  rules->tick_rate = tick_rate;
  rules->snap_distance = 2;
  rules->fade_time = 0.1;
  rules->rewind_max = 0.5;
  rules->views = tl_allocate(&rules->memory, schema->kinds.count * sizeof *rules->views);
  rules->watched = tl_allocate(&rules->memory, schema->kinds.count * sizeof *rules->watched);
  rules->mappings = tl_allocate(&rules->memory, schema->kinds.count * sizeof *rules->mappings);
  rules->scopes = tl_allocate(&rules->memory, schema->kinds.count * sizeof *rules->scopes);
  if (rules->views && rules->scopes && rules->watched && rules->mappings) return rules;
  tl_rules_destroy(rules);
  return NULL;
}

static void release_conditions(const tl_when *conditions) {
  for (uint32_t i = 0; i < conditions->count; i++) tl_blob_release(conditions->items[i].text);
  tl_release(conditions->items);
}

static void release_plans(tl_plan *plans, uint32_t count) {
  for (uint32_t k = 0; k < count; k++) release_conditions(&plans[k].conditions);
  tl_release(plans);
}

static void release_mappings(tl_mapping *mappings, uint32_t count) {
  for (uint32_t k = 0; mappings && k < count; k++) {
    for (uint32_t i = 0; i < mappings[k].rules.count; i++) release_conditions(&mappings[k].rules.items[i].conditions);
    tl_release(mappings[k].rules.items);
  }
  tl_release(mappings);
}

void tl_rules_destroy(tl_rules *rules) {
  if (!rules) return;
  for (uint32_t t = 0; t < rules->tier_count; t++) release_plans(rules->tiers[t].plans, rules->schema->kinds.count);
  release_mappings(rules->mappings, rules->schema->kinds.count);
  tl_clip_library_destroy(&rules->clip_library);
  tl_classify_cache_clear(&rules->classify_cache);
  tl_release(rules->scopes);
  tl_release(rules->watched);
  tl_release(rules->authority.kinds);
  tl_release(rules->authority.priorities.items);
  tl_release(rules->views);
  tl_release(rules);
}

tl_tier *tl_rules_add_tier(tl_rules *rules, const char *name) {
  const tl_schema *schema = rules->schema;
  size_t field_count = 0;
  for (uint32_t k = 0; k < schema->kinds.count; k++) field_count += schema->kinds.items[k].fields.count;
  tl_plan *plans =
      tl_allocate(&rules->memory, schema->kinds.count * sizeof *plans + field_count * sizeof(tl_precision));
  if (!plans) return NULL;
  tl_precision *precision = (tl_precision *)(plans + schema->kinds.count);
  for (uint32_t k = 0; k < schema->kinds.count; k++) {
    plans[k] = (tl_plan){.matches = true, .precisions = precision};
    for (uint32_t f = 0; f < schema->kinds.items[k].fields.count; f++) *precision++ = (tl_precision){0, 1, 1, EXACT};
  }
  tl_tier *tier = &rules->tiers[rules->tier_count++];
  *tier = (tl_tier){.within_squared = HUGE_VAL, .leave_squared = HUGE_VAL, .period = TL_TICK_PARTS, .plans = plans};
  snprintf(tier->name, sizeof tier->name, "%s", name);
  return tier;
}

void tl_tier_set_rate(const tl_rules *rules, tl_tier *tier, double rate) {
  tier->period = llround(tl_bound(rules->tick_rate / rate, 1, TL_PERIOD_MAX) * TL_TICK_PARTS);
}

/* The coarsest grain whose rounding errs by no more than `error`. An angle's must divide its circle. */
static uint16_t grain_for(const tl_field *field, double error) {
  int64_t grain = (int64_t)tl_bound(2 * error / sqrt(field->width) + 1e-9, 1, TL_GRAIN_MAX);
  if (field->type == TL_QUAT) grain = tl_clamp(grain, 1, (int64_t)(field->per_unit / 4));
  while (field->circle % grain) grain--;
  return (uint16_t)grain;
}

bool tl_tier_set_tolerance(tl_tier *tier, const tl_kind *kind, unsigned f, double tolerance) {
  const tl_field *field = &kind->fields.items[f];
  if (!tl_is_smooth(field->type) && field->type != TL_INT) return false;
  /* Unit quaternions that are an angle apart lie this far from each other. */
  if (field->type == TL_QUAT) tolerance = 2 * tl_sine(fmin(tolerance, 180) * TL_PI / 720);
  double steps = tolerance * field->per_unit;
  /* Within the rounding of a single step there is nothing to save. */
  if (steps < (field->type == TL_INT ? 1 : sqrt(field->width))) steps = 0;
  tier->plans[kind->index].precisions[f] =
      (tl_precision){steps, grain_for(field, steps * GLIDE_ROUNDING_SHARE), grain_for(field, steps),
                     steps > 0 ? (float)(1 / (steps * TL_FINE)) : EXACT};
  return true;
}

bool tl_tier_add_condition(tl_rules *rules, tl_tier *tier, const tl_kind *kind, tl_condition condition) {
  tl_plan *plan = &tier->plans[kind->index];
  if (!tl_push(&rules->memory, &plan->conditions, condition)) return tl_blob_release(condition.text), false;
  rules->watched[kind->index][TL_OF_ENTITY] |= TL_BIT(condition.field) & ~kind->smooth;
  tl_scope *scope = &rules->scopes[kind->index];
  scope->conditional |= 1U << (tier - rules->tiers);
  scope->smooth_tested |= TL_BIT(condition.field) & kind->smooth;
  rules->tests_smooth |= scope->smooth_tested != 0;
  return true;
}

static bool meets(const tl_condition *condition, const tl_field *field, tl_lane lane) {
  if (tl_is_text(field->type)) return tl_blob_equal(lane.blob, condition->text);
  if (condition->bits) return ((uint64_t)lane.number & condition->bits) != 0;
  int64_t value = tl_is_smooth(field->type) ? tl_steps_of(field, lane.number) : lane.number;
  return value >= condition->low && value <= condition->high;
}

bool tl_when_holds(const tl_when *conditions, const tl_kind *kind, const tl_lane *lanes) {
  uint64_t asked = 0, met = 0;
  for (uint32_t i = 0; i < conditions->count; i++) {
    const tl_condition *condition = &conditions->items[i];
    const tl_field *field = &kind->fields.items[condition->field];
    asked |= TL_BIT(condition->field);
    met |= (uint64_t)meets(condition, field, lanes[field->lane]) << condition->field;
  }
  return asked == met;
}

static bool has_tier_for(const tl_rules *rules, uint32_t kind) {
  for (const tl_tier *tier = rules->tiers; tier < rules->tiers + rules->tier_count; tier++)
    if (tier->plans[kind].matches && !tier->plans[kind].conditions.count && tier->owned == TL_OWNED_OR_NOT) return true;
  return false;
}

static bool add_default_tier(tl_rules *rules) {
  uint64_t left_out[TL_KINDS_MAX / 64] = {0};
  bool is_needed = false;
  for (uint32_t k = 0; k < rules->schema->kinds.count; k++)
    if (!has_tier_for(rules, k)) tl_bit_set(left_out, k), is_needed = true;
  tl_tier *tier = is_needed ? tl_rules_add_tier(rules, "default") : NULL;
  for (uint32_t k = 0; tier && k < rules->schema->kinds.count; k++) tier->plans[k].matches = tl_bit_test(left_out, k);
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
    rules->heaviest = fmax(rules->heaviest, tier->weight);
  }
}

static void watch_teams(tl_rules *rules) {
  const tl_kind *kinds = rules->schema->kinds.items, *end = kinds + rules->schema->kinds.count;
  bool has_team_fields = false;
  for (const tl_kind *kind = kinds; kind < end; kind++) has_team_fields |= (kind->audiences & TL_AS_TEAM) != 0;
  for (const tl_kind *kind = kinds; has_team_fields && kind < end; kind++)
    if (kind->team != TL_NO_FIELD) rules->watched[kind->index][TL_OF_VIEWER] |= TL_BIT(kind->team);
}

static bool add_avatar_tier(tl_rules *rules) {
  rules->avatar_tier = (uint8_t)rules->tier_count;
  tl_tier *tier = tl_rules_add_tier(rules, "predicted");
  if (!tier) return false;
  for (uint32_t k = 0; k < rules->schema->kinds.count; k++) tier->plans[k].matches = false;
  tier->weight = 4 * rules->heaviest;
  return true;
}

bool tl_rules_finish(tl_rules *rules) {
  if (!add_default_tier(rules)) return false;
  rules->refresh_ticks = (int64_t)fmax(1, REFRESH_SECONDS * rules->tick_rate);
  rules->fastest_period = INT64_MAX;
  rules->view_decides_alone = !rules->classify;
  for (const tl_tier *tier = rules->tiers; tier < rules->tiers + rules->tier_count; tier++) {
    /* The fallback is seldom used, and must not shorten the delay that the policy's own tiers need. */
    if (!tier->is_fallback || rules->tier_count == 1)
      rules->fastest_period = tl_min(rules->fastest_period, tier->period);
    rules->uses_distance |= isfinite(tier->within_squared) != 0;
    rules->view_decides_alone &= !tier->always && !tier->keep;
  }
  fill_weights(rules);
  watch_teams(rules);
  tl_rules_measure_reach(rules);
  return !rules->predicts || add_avatar_tier(rules);
}
