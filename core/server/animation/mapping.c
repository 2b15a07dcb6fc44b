/* Chooses an entity's base state by the policy's rules or function. */
#include "server/animation/animator.h"
#include "server/internal.h"

/* A speed stands this long against lower ones, so that a stall of a tick or two is no stop. */
#define LINGER_SECONDS 0.1

/* Across the ground, over the tick to come. Returns whether it differs from the actor's last. */
static bool measure_speed(const tl_rules *rules, const tl_world *world, const tl_entity *entity, tl_animator *actor) {
  const tl_kind *kind = tl_kind_of(world, entity);
  if (kind->position == TL_NO_FIELD || entity->flags & TL_JUMPED) return false;
  const tl_motion *motions = tl_motions(entity, kind);
  double x = (double)(entity->lanes[0].number - motions[0].previous);
  double y = (double)(entity->lanes[1].number - motions[1].previous);
  float speed = (float)(sqrt(x * x + y * y) * rules->tick_rate / (kind->fields.items[0].per_unit * TL_FINE));
  if (speed < actor->speed && (uint32_t)world->tick - actor->measured < LINGER_SECONDS * rules->tick_rate) return false;
  bool differs = speed != actor->speed;
  actor->speed = speed;
  actor->measured = (uint32_t)world->tick;
  return differs;
}

static uint8_t match_rules(const tl_mapping *mapping, const tl_entity *entity, const tl_kind *kind, double speed) {
  for (const tl_mapping_rule *rule = mapping->rules.items; rule < mapping->rules.items + mapping->rules.count; rule++)
    if (speed > rule->faster_than && tl_when_holds(&rule->conditions, kind, entity->lanes)) return rule->state;
  return 0;
}

/* If the function fails, the state stays. */
static uint8_t ask_function(tl_rules *rules, tl_mapping *mapping, tl_world *world, uint32_t index, double speed) {
  tl_policy_query query = {.world = world, .entities = {index}};
  uint8_t state = world->animators.items[index].base;
  rules->choose_animation(rules->context, &query, speed, &state);
  for (uint32_t i = 0; i < query.read_count; i++) {
    if (query.reads[i] < TL_FIELDS_MAX) mapping->fields_read |= TL_BIT(query.reads[i]);
    mapping->reads_speed |= query.reads[i] == TL_READ_SPEED;
  }
  return state;
}

static uint8_t choose(tl_rules *rules, tl_mapping *mapping, tl_world *world, uint32_t index, double speed) {
  const tl_entity *entity = &world->entities.items[index];
  return mapping->is_function ? ask_function(rules, mapping, world, index, speed)
                              : match_rules(mapping, entity, tl_kind_of(world, entity), speed);
}

/* A discrete field acts at once; what changes all the time is looked at no more often than a view is. */
static bool is_function_due(const tl_rules *rules, const tl_mapping *mapping, const tl_world *world,
                            const tl_entity *entity, tl_animator *actor, bool has_new_speed) {
  const tl_kind *kind = tl_kind_of(world, entity);
  uint64_t news = entity->changed & mapping->fields_read & ~TL_BIT(kind->animation);
  actor->must_ask |= news & ~kind->smooth || entity->flags & TL_RELEVANCE_DIRTY;
  actor->has_drifted |= news & kind->smooth || (has_new_speed && mapping->reads_speed);
  actor->must_ask |= actor->has_drifted && (uint32_t)world->tick - actor->asked >= rules->refresh_ticks;
  return actor->must_ask && rules->time_spent < TL_MAPPING_SHARE;
}

bool tl_mapping_apply(tl_rules *rules, tl_world *world, uint32_t index) {
  const tl_entity *entity = &world->entities.items[index];
  tl_mapping *mapping = &rules->mappings[entity->kind];
  if (!tl_mapping_exists(mapping)) return false;
  if (tl_bit_test(world->animation_written.items, index)) {
    if (!mapping->overrides) return false;
    tl_bit_clear(world->animation_written.items, index);
  }
  tl_animator *actor = &world->animators.items[index];
  bool has_new_speed = measure_speed(rules, world, entity, actor);
  if (!mapping->is_function || is_function_due(rules, mapping, world, entity, actor, has_new_speed)) {
    uint8_t state = choose(rules, mapping, world, index, actor->speed);
    /* Hysteresis: a state stays for as long as a little more speed would still choose it. */
    bool may_stay = state != actor->base && actor->speed > 0 && mapping->hysteresis > 0;
    if (!may_stay || choose(rules, mapping, world, index, actor->speed / (1 - mapping->hysteresis)) != actor->base)
      actor->base = state;
    actor->must_ask = actor->has_drifted = false;
    actor->asked = (uint32_t)world->tick;
  }
  return actor->speed > 0 || actor->must_ask || actor->has_drifted;
}
