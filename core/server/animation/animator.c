#include "server/animation/animator.h"

#include "server/animation/layer.h"

/* ---- Choosing the base state, by the policy's rules or function ---- */

/* Measures the speed across the ground, over the coming tick. Returns whether it has changed. */
static bool measure_speed(const tl_rules *rules, const tl_world *world, const tl_entity *entity,
                          tl_animator *animator) {
  const tl_kind *kind = tl_kind_of(world, entity);
  if (kind->position == TL_NO_FIELD || entity->flags & TL_JUMPED) return false;
  const int64_t *previous = tl_motions(world, entity)->previous;
  double x = (double)(entity->lanes[0].number - previous[0]), y = (double)(entity->lanes[1].number - previous[1]);
  float speed = (float)(sqrt(x * x + y * y) * rules->tick_rate / (kind->fields.items[0].per_unit * TL_FINE));
  if (speed < animator->speed && (uint32_t)world->tick - animator->measured < TL_LINGER_SECONDS * rules->tick_rate)
    return false;
  bool differs = speed != animator->speed;
  animator->speed = speed;
  animator->measured = (uint32_t)world->tick;
  return differs;
}

/* If the function fails, the state stays. */
static uint8_t ask_function(const tl_layer *layer, tl_mapping *mapping, double speed) {
  const tl_rules *rules = layer->server->rules;
  tl_policy_query query = {.world = layer->server->world, .entities = {layer->index}};
  uint8_t state = layer->animator->base;
  rules->choose_animation(rules->context, &query, layer->kind->animation_fields[layer->number], speed, &state);
  for (uint32_t i = 0; i < query.read_count; i++) {
    if (query.reads[i] < TL_FIELDS_MAX) mapping->fields_read |= TL_BIT(query.reads[i]);
    mapping->reads_speed |= query.reads[i] == TL_READ_SPEED;
  }
  return state;
}

/* As tl_mapping_choose does for a list of rules. */
TL_NOINLINE static uint8_t choose_by_function(tl_layer layer, tl_mapping *mapping) {
  const tl_animator *animator = layer.animator;
  uint8_t state = ask_function(&layer, mapping, animator->speed);
  bool stays = state != animator->base && animator->speed > 0 && mapping->hysteresis > 0 &&
               ask_function(&layer, mapping, tl_mapping_lenient_speed(mapping, animator->speed)) == animator->base;
  return stays ? animator->base : state;
}

/* A change to a discrete field has the function run at once. Smooth fields and speed wait for the refresh interval. */
TL_INLINE bool is_function_due(const tl_layer *layer, const tl_mapping *mapping, bool has_new_speed) {
  const tl_rules *rules = layer->server->rules;
  tl_animator *animator = layer->animator;
  uint64_t changed = layer->entity->changed & mapping->fields_read & ~tl_layer_bit(layer);
  animator->must_ask |= changed & ~layer->kind->smooth || layer->entity->flags & TL_RELEVANCE_DIRTY;
  animator->has_drifted |= changed & layer->kind->smooth || (has_new_speed && mapping->reads_speed);
  animator->must_ask |=
      animator->has_drifted && (uint32_t)layer->server->world->tick - animator->asked >= rules->refresh_ticks;
  return animator->must_ask && rules->time_spent < TL_MAPPING_SHARE;
}

/* Brings the layer's base state up to date. Returns whether the next tick must look again. */
TL_INLINE bool apply_mapping(const tl_layer *layer) {
  tl_world *world = layer->server->world;
  tl_mapping *mapping = tl_mapping_of(layer->server->rules, layer->kind, layer->number);
  if (!tl_mapping_exists(mapping)) return false;
  if (tl_layer_is_written(world, layer->index, layer->number)) {
    if (!mapping->overrides) return false;
    tl_layer_set_written(world, layer->index, layer->number, false);
  }
  tl_animator *animator = layer->animator;
  bool has_new_speed = measure_speed(layer->server->rules, world, layer->entity, animator);
  if (!mapping->is_function || is_function_due(layer, mapping, has_new_speed)) {
    uint8_t state = mapping->is_function ? choose_by_function(*layer, mapping)
                                         : tl_mapping_choose(mapping, layer->kind, layer->entity->lanes,
                                                             animator->speed, animator->base);
    tl_animator_set_base(animator, state);
    animator->must_ask = animator->has_drifted = false;
    animator->asked = (uint32_t)world->tick;
  }
  return animator->speed > 0 || animator->must_ask || animator->has_drifted;
}

/* ---- Cues ---- */

static int64_t next_tick(const tl_layer *layer) { return layer->server->world->tick + 1; }

/* The cue's number is filled in here. */
static void show(const tl_layer *layer, uint8_t state, tl_cue cue) {
  cue.number = tl_state_number(&layer->server->rules->clip_library, layer->kind, layer->number, state);
  layer->entity->lanes[layer->field->lane].number = layer->animator->shown = state;
  *tl_cue_place(layer->entity, layer->field) = tl_cue_lane(cue);
  layer->entity->changed |= tl_layer_bit(layer);
  tl_world_mark(layer->server->world, layer->index, 0);
}

static void start(const tl_layer *layer, uint8_t state, uint16_t speed, bool is_logged) {
  layer->animator->continues = false;
  layer->animator->phase_rounding = 0;
  show(layer, state, (tl_cue){.tick = next_tick(layer), .speed = speed, .is_logged = is_logged});
  if (is_logged) tl_layer_send_play(layer, false);
}

/* Dates a cue of that state on the next tick, with the phase that it will have by then. */
static tl_cue carry_forward(const tl_layer *layer, uint8_t state, tl_cue cue) {
  const tl_clip *clip = tl_layer_clip(layer, state);
  double time = tl_cue_time(cue, (double)next_tick(layer), layer->server->rules->tick_rate);
  double parts = tl_clip_time(clip, fmax(0, time + layer->animator->phase_rounding)) * TL_PHASE_PARTS;
  layer->animator->phase_rounding = (float)((parts - round(parts)) / TL_PHASE_PARTS);
  return (tl_cue){next_tick(layer), (uint32_t)fmod(round(parts), TL_PHASE_LIMIT), cue.speed, cue.number, false};
}

/* The tick on which a one-shot that has this long to go gives way. */
static int64_t end_of(const tl_layer *layer, const tl_clip *clip, double seconds, uint16_t speed) {
  if (!tl_clip_ends(clip, speed)) return INT64_MAX;
  return next_tick(layer) + tl_shot_ticks(seconds, speed, layer->server->rules->tick_rate);
}

void tl_animator_restore(tl_server *server, uint32_t index, unsigned number, uint8_t state, tl_cue cue) {
  const tl_layer layer = tl_layer_of(server, index, number);
  layer.animator->phase_rounding = 0;
  /* Clients pass over a cue that is older than the last. */
  bool is_past = cue.tick < next_tick(&layer);
  if (is_past && (tl_cue_is_paced(cue) || cue.tick <= tl_layer_cue(&layer).tick))
    cue = carry_forward(&layer, state, cue);
  show(&layer, state, cue);
  if (cue.is_logged) tl_layer_send_play(&layer, layer.animator->continues);
}

/* ---- Playing states ---- */

/* Whether the game's choice of a base state stands. The first choice that a mapping overrides is noted for the log. */
static bool may_choose(const tl_layer *layer, uint8_t state) {
  tl_rules *rules = layer->server->rules;
  tl_mapping *mapping = tl_mapping_of(rules, layer->kind, layer->number);
  if (!tl_mapping_exists(mapping) || !mapping->overrides) return true;
  if (state != layer->animator->base && mapping->discard == TL_NO_DISCARD)
    mapping->discard = TL_DISCARD_UNLOGGED, rules->has_unlogged_discard = true;
  return false;
}

uint8_t tl_animator_kept_layers(const tl_server *server, uint32_t index, unsigned audience) {
  const tl_kind *kind = tl_kind_of(server->world, &server->world->entities.items[index]);
  uint8_t layers = 0;
  TL_EACH_BIT (f, kind->animations & kind->visible[audience]) {
    unsigned layer = kind->fields.items[f].layer;
    const tl_mapping *mapping = tl_mapping_of(server->rules, kind, layer);
    if (mapping->rules.count && !mapping->overrides && tl_layer_is_written(server->world, index, layer))
      layers |= (uint8_t)TL_BIT(layer);
  }
  return layers;
}

TL_NOINLINE static void take_choice(tl_layer layer) {
  tl_lane *lane = &layer.entity->lanes[layer.field->lane];
  if (may_choose(&layer, (uint8_t)lane->number)) tl_animator_set_base(layer.animator, (uint8_t)lane->number);
  lane->number = layer.animator->shown;
  if (tl_layer_cue(&layer).tick < next_tick(&layer)) layer.entity->changed &= ~tl_layer_bit(&layer);
}

/* What the game wrote to the animation field is its choice of a base state. */
TL_INLINE void take_written(const tl_layer *layer) {
  if (layer->entity->lanes[layer->field->lane].number != layer->animator->shown) take_choice(*layer);
}

/* Shows the base state, unless a one-shot goes on. Returns whether the next tick must look again. */
TL_NOINLINE static bool settle(tl_layer layer) {
  tl_animator *animator = layer.animator;
  const int64_t *cue = tl_cue_place(layer.entity, layer.field);
  const tl_clip *base = tl_layer_clip(&layer, animator->base);
  bool goes_on = animator->has_shot ? animator->shot_ends > next_tick(&layer) &&
                                          tl_layer_clip(&layer, animator->shown)->priority >= base->priority
                                    : animator->base == animator->shown && *cue;
  if (!goes_on) {
    animator->has_shot = false;
    start(&layer, animator->base, tl_base_speed(animator), !base->loop && *cue);
  } else if (tl_lane_is_paced(*cue) && next_tick(&layer) - tl_layer_cue(&layer).tick >= TL_CUE_RENEWAL_TICKS) {
    animator->continues = true;
    show(&layer, animator->shown, carry_forward(&layer, animator->shown, tl_layer_cue(&layer)));
  }
  return tl_lane_is_paced(*cue) || (animator->has_shot && animator->shot_ends != INT64_MAX);
}

bool tl_animator_play(tl_server *server, uint32_t index, unsigned number, uint8_t state, uint16_t speed) {
  const tl_layer layer = tl_layer_of(server, index, number);
  tl_animator *animator = layer.animator;
  const tl_clip *clip = tl_layer_clip(&layer, state);
  take_written(&layer);
  uint8_t rival = animator->has_shot && animator->shot_ends > next_tick(&layer) ? animator->shown : animator->base;
  if (!clip->loop && clip->priority < tl_layer_clip(&layer, rival)->priority) return false;
  animator->has_shot = !clip->loop;
  animator->shot_ends = end_of(&layer, clip, clip->length, speed);
  if (clip->loop) {
    /* State 0 is how a game ends a one-shot that holds, so it gives the layer back to the mapping. */
    tl_layer_set_written(server->world, index, number, state && may_choose(&layer, state));
    animator->base = state, animator->base_haste = (int16_t)(speed - TL_USUAL_SPEED), animator->must_ask = true;
  }
  start(&layer, state, speed, true);
  tl_bit_set(server->world->animation_dirty.items, index);
  return true;
}

void tl_animator_set_speed(tl_server *server, uint32_t index, unsigned number, uint16_t speed) {
  const tl_layer layer = tl_layer_of(server, index, number);
  tl_animator *animator = layer.animator;
  take_written(&layer);
  settle(layer);
  tl_cue old = tl_layer_cue(&layer);
  if (old.speed == speed) return;
  tl_cue cue = carry_forward(&layer, animator->shown, old);
  const tl_clip *clip = tl_layer_clip(&layer, animator->shown);
  if (animator->has_shot)
    animator->shot_ends = end_of(&layer, clip, clip->length - (double)cue.phase / TL_PHASE_PARTS, speed);
  else
    animator->base_haste = (int16_t)(speed - TL_USUAL_SPEED);
  animator->continues |= old.tick != cue.tick;
  cue.speed = speed, cue.is_logged = true;
  show(&layer, animator->shown, cue);
  /* This cue hides any that the tick had from keyframes. If no message told of that start, this one does. */
  tl_layer_send_play(&layer, animator->continues || old.is_logged);
  tl_bit_set(server->world->animation_dirty.items, index);
}

/* ---- The tick ---- */

/* These three return whether the next tick must look again. */
TL_INLINE bool animate_layer(const tl_layer *layer) {
  const tl_animator *animator = layer->animator;
  bool is_unsettled = apply_mapping(layer);
  int64_t cue = *tl_cue_place(layer->entity, layer->field);
  if (!animator->has_shot && animator->base == animator->shown && cue && !tl_lane_is_paced(cue)) return is_unsettled;
  return settle(*layer) || is_unsettled;
}

/* One layer's rules may test another's state. They see a change to a later layer on the next tick. */
TL_NOINLINE static bool animate_layers(tl_server *server, uint32_t index, const tl_kind *kind) {
  bool looks_again = false;
  for (unsigned number = 0; number < kind->animation_count; number++) {
    const tl_layer layer = tl_layer_of(server, index, number);
    take_written(&layer);
  }
  for (unsigned number = 0; number < kind->animation_count; number++) {
    const tl_layer layer = tl_layer_of(server, index, number);
    uint8_t before = layer.animator->shown;
    looks_again |= animate_layer(&layer);
    for (unsigned earlier = 0; earlier < number && layer.animator->shown != before; earlier++) {
      if (tl_mapping_of(server->rules, kind, earlier)->fields_read & tl_layer_bit(&layer))
        tl_animator_of(server->world, index, earlier)->must_ask = true;
      looks_again = true;
    }
  }
  return looks_again;
}

static bool animate(tl_server *server, uint32_t index) {
  const tl_entity *entity = &server->world->entities.items[index];
  const tl_kind *kind = tl_kind_of(server->world, entity);
  if (!tl_is_live(entity) || !kind->animation_count) return false;
  if (TL_UNLIKELY(kind->animation_count > 1)) return animate_layers(server, index, kind);
  const tl_layer layer = tl_layer_of(server, index, 0);
  take_written(&layer);
  return animate_layer(&layer);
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
