#include "server/animation/animator.h"

#include "server/state.h"

/* ---- Choosing the base state, by the policy's rules or function ---- */

/* A speed is kept this long before a lower one replaces it, so that a stall of a tick or two is not a stop. */
#define LINGER_SECONDS 0.1

/* Measures the speed across the ground, over the coming tick. Returns whether it has changed. */
static bool measure_speed(const tl_rules *rules, const tl_world *world, const tl_entity *entity,
                          tl_animator *animator) {
  const tl_kind *kind = tl_kind_of(world, entity);
  if (kind->position == TL_NO_FIELD || entity->flags & TL_JUMPED) return false;
  const int64_t *previous = tl_motions(world, entity)->previous;
  double x = (double)(entity->lanes[0].number - previous[0]), y = (double)(entity->lanes[1].number - previous[1]);
  float speed = (float)(sqrt(x * x + y * y) * rules->tick_rate / (kind->fields.items[0].per_unit * TL_FINE));
  if (speed < animator->speed && (uint32_t)world->tick - animator->measured < LINGER_SECONDS * rules->tick_rate)
    return false;
  bool differs = speed != animator->speed;
  animator->speed = speed;
  animator->measured = (uint32_t)world->tick;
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

/* A change to a discrete field has the function run at once. Smooth fields and speed wait for the refresh interval. */
static bool is_function_due(const tl_rules *rules, const tl_mapping *mapping, const tl_world *world,
                            const tl_entity *entity, tl_animator *animator, bool has_new_speed) {
  const tl_kind *kind = tl_kind_of(world, entity);
  uint64_t changed = entity->changed & mapping->fields_read & ~TL_BIT(kind->animation);
  animator->must_ask |= changed & ~kind->smooth || entity->flags & TL_RELEVANCE_DIRTY;
  animator->has_drifted |= changed & kind->smooth || (has_new_speed && mapping->reads_speed);
  animator->must_ask |= animator->has_drifted && (uint32_t)world->tick - animator->asked >= rules->refresh_ticks;
  return animator->must_ask && rules->time_spent < TL_MAPPING_SHARE;
}

/* Brings the entity's base state up to date. Returns whether the next tick must look again. */
static bool apply_mapping(tl_rules *rules, tl_world *world, uint32_t index) {
  const tl_entity *entity = &world->entities.items[index];
  tl_mapping *mapping = &rules->mappings[entity->kind];
  if (!tl_mapping_exists(mapping)) return false;
  if (tl_bit_test(world->animation_written.items, index)) {
    if (!mapping->overrides) return false;
    tl_bit_clear(world->animation_written.items, index);
  }
  tl_animator *animator = &world->animators.items[index];
  bool has_new_speed = measure_speed(rules, world, entity, animator);
  if (!mapping->is_function || is_function_due(rules, mapping, world, entity, animator, has_new_speed)) {
    uint8_t state = choose(rules, mapping, world, index, animator->speed);
    /* Hysteresis: a state stays for as long as a little more speed would still choose it. */
    bool may_stay = state != animator->base && animator->speed > 0 && mapping->hysteresis > 0;
    if (!may_stay ||
        choose(rules, mapping, world, index, animator->speed / (1 - mapping->hysteresis)) != animator->base)
      animator->base = state;
    animator->must_ask = animator->has_drifted = false;
    animator->asked = (uint32_t)world->tick;
  }
  return animator->speed > 0 || animator->must_ask || animator->has_drifted;
}

/* ---- Playing states ---- */

static const tl_clip *clip_of(const tl_server *server, const tl_kind *kind, uint8_t state) {
  return tl_clip_of(&server->rules->clip_library, kind, state);
}

/* A private animation goes only to a client whose keyframes have it, and not on a tick that may change the teams. */
static bool is_told_as_teammate(const tl_world *world, const tl_session *session, uint32_t index) {
  const tl_entity *entity = &world->entities.items[index];
  const tl_kind *kind = tl_kind_of(world, entity);
  const tl_entity *subjects[] = {entity, &world->entities.items[session->player.avatar]};
  for (size_t i = 0; i < TL_COUNT(subjects); i++) {
    int team = tl_kind_of(world, subjects[i])->team;
    if (team != TL_NO_FIELD && subjects[i]->changed >> team & 1) return false;
  }
  uint64_t slot = tl_slot_of(session, index);
  return slot && kind->visible[tl_slot_at(session, slot - 1)->audience] >> kind->animation & 1;
}

static void send_play(tl_server *server, uint32_t index) {
  tl_world *world = server->world;
  const tl_entity *entity = &world->entities.items[index];
  const tl_animator *animator = &world->animators.items[index];
  int64_t tick = world->tick + 1;
  /* A return to a state that does not loop gets a message of its own. */
  bool returns = animator->has_shot && animator->shot_ends != INT64_MAX &&
                 clip_of(server, tl_kind_of(world, entity), animator->base)->loop;
  tl_play_message play = {entity->id, tick, animator->shown, returns ? animator->shot_ends - tick : 0, animator->base};
  tl_writer writer = {.bytes = (uint8_t[TL_MESSAGE_HEAD_ROOM]){0}};
  tl_code_message_type(TL_WRITING(&writer), TL_MESSAGE_PLAY);
  tl_code_play(TL_WRITING(&writer), &play);
  tl_blob *message;
  if (!server->sessions.count || !tl_blob_create(world->memory, writer.bytes, tl_whole_bytes(writer.bits), &message))
    return;
  const tl_kind *kind = tl_kind_of(world, entity);
  if (kind->visible[0] >> kind->animation & 1) {
    tl_server_send(server, NULL, message, entity->id, false);
  } else if (kind->visible[TL_AS_OWNER] >> kind->animation & 1) {
    tl_session *owner = tl_session_find(server, entity->owner);
    if (owner) tl_server_send(server, owner, message, entity->id, false);
  } else {
    for (uint32_t i = 0; i < server->sessions.count; i++)
      if (is_told_as_teammate(world, server->sessions.items[i], index))
        tl_server_send(server, server->sessions.items[i], message, entity->id, false);
  }
  tl_blob_release(message);
}

void tl_animator_start(tl_server *server, uint32_t index, uint8_t state, bool is_logged) {
  tl_world *world = server->world;
  tl_entity *entity = &world->entities.items[index];
  const tl_kind *kind = tl_kind_of(world, entity);
  TL_ASSERT(kind->animation != TL_NO_FIELD);
  entity->lanes[kind->fields.items[kind->animation].lane].number = world->animators.items[index].shown = state;
  entity->animated = tl_animated(world->tick + 1, is_logged);
  entity->changed |= TL_BIT(kind->animation);
  tl_world_mark(world, index, 0);
  if (is_logged) send_play(server, index);
}

/* Whether the game's choice of a base state stands. The first choice that a mapping overrides is noted for the log. */
static bool may_choose(tl_rules *rules, const tl_kind *kind, const tl_animator *animator, uint8_t state) {
  tl_mapping *mapping = &rules->mappings[kind->index];
  if (!tl_mapping_exists(mapping) || !mapping->overrides) return true;
  if (state != animator->base && mapping->discard == TL_NO_DISCARD)
    mapping->discard = TL_DISCARD_UNLOGGED, rules->has_unlogged_discard = true;
  return false;
}

/* What the game wrote to the animation field is its choice of a base state. */
static void take_written(tl_server *server, uint32_t index) {
  tl_entity *entity = &server->world->entities.items[index];
  tl_animator *animator = &server->world->animators.items[index];
  const tl_kind *kind = tl_kind_of(server->world, entity);
  tl_lane *lane = &entity->lanes[kind->fields.items[kind->animation].lane];
  if (lane->number == animator->shown) return;
  if (may_choose(server->rules, kind, animator, (uint8_t)lane->number)) animator->base = (uint8_t)lane->number;
  lane->number = animator->shown;
  if (tl_animation_began(entity->animated) <= server->world->tick) entity->changed &= ~TL_BIT(kind->animation);
}

bool tl_animator_play(tl_server *server, uint32_t index, uint8_t state) {
  tl_world *world = server->world;
  tl_animator *animator = &world->animators.items[index];
  const tl_kind *kind = tl_kind_of(world, &world->entities.items[index]);
  const tl_clip *clip = clip_of(server, kind, state);
  int64_t tick = world->tick + 1;
  take_written(server, index);
  uint8_t rival = animator->has_shot && animator->shot_ends > tick ? animator->shown : animator->base;
  if (!clip->loop && clip->priority < clip_of(server, kind, rival)->priority) return false;
  animator->has_shot = !clip->loop;
  animator->shot_ends =
      clip->hold || clip->length == 0 ? INT64_MAX : tick + tl_max(1, llround(tl_ticks_in(server, clip->length)));
  if (clip->loop) {
    /* State 0 is how a game ends a one-shot that holds, so it gives the entity back to the mapping. */
    if (state && may_choose(server->rules, kind, animator, state))
      tl_bit_set(world->animation_written.items, index);
    else
      tl_bit_clear(world->animation_written.items, index);
    animator->base = state, animator->must_ask = true;
  }
  tl_animator_start(server, index, state, true);
  tl_bit_set(world->animation_dirty.items, index);
  return true;
}

/* Returns whether the next tick must look again. */
static bool animate(tl_server *server, uint32_t index) {
  tl_world *world = server->world;
  const tl_entity *entity = &world->entities.items[index];
  const tl_kind *kind = tl_kind_of(world, entity);
  if (!tl_is_live(entity) || kind->animation == TL_NO_FIELD) return false;
  tl_animator *animator = &world->animators.items[index];
  take_written(server, index);
  bool is_unsettled = apply_mapping(server->rules, world, index);
  if (!animator->has_shot && animator->base == animator->shown && entity->animated) return is_unsettled;
  const tl_clip *base = clip_of(server, kind, animator->base);
  if (animator->has_shot && animator->shot_ends > world->tick + 1 &&
      clip_of(server, kind, animator->shown)->priority >= base->priority)
    return is_unsettled || animator->shot_ends != INT64_MAX;
  animator->has_shot = false;
  tl_animator_start(server, index, animator->base, !base->loop && entity->animated);
  return is_unsettled;
}

void tl_animator_tick(tl_server *server) {
  tl_world *world = server->world;
  tl_rules *rules = server->rules;
  uint32_t words = (uint32_t)tl_min((world->entities.count + 63) / 64, world->animation_dirty.capacity);
  rules->time_spent = 0;
  for (uint32_t i = 0, word = words ? server->first_animated % words : 0; i < words;
       i++, word = word + 1 < words ? word + 1 : 0) {
    uint64_t due = world->animation_dirty.items[word] | (rules->has_mappings ? world->awake.items[word] : 0), again = 0;
    if (!due) continue;
    bool had_time = rules->time_spent < TL_MAPPING_SHARE;
    TL_EACH_BIT (bit, due) again |= (uint64_t)animate(server, word * 64 + (uint32_t)bit) << bit;
    world->animation_dirty.items[word] = again;
    /* Entities that had to wait for the mapping function go first on the next tick. */
    if (had_time && rules->time_spent >= TL_MAPPING_SHARE) server->first_animated = word + (i == 0);
  }
}
