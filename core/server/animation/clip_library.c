/* Brings in a policy's animation clips: sends them to the clients, and gives entities their states' new ids. */
#include "protocol/animation_rules.h"
#include "server/animation/animator.h"
#include "server/animation/layer.h"
#include "server/animation/state_numbers.h"

/* The stock states need no telling of, even for prediction. */
static bool sends_rules(const tl_rules *rules) {
  return (rules->predicts || rules->prediction.kinds) && rules->schema->animation_count &&
         (rules->has_mappings || rules->clip_library.set_count);
}

static bool begin_message(const tl_server *server, tl_session *session, const tl_rules *rules, tl_writer *writer) {
  const tl_schema *schema = server->world->schema;
  size_t size = tl_clip_library_bytes_max(&rules->clip_library, schema);
  if (sends_rules(rules)) size += tl_animation_rules_bytes_max(&rules->clip_library, rules->mappings, schema);
  return tl_sender_begin(server->world->memory, &session->link.sender, TL_MESSAGE_ANIMATIONS, size, writer);
}

static bool send_clip_library(const tl_server *server, tl_session *session, tl_rules *rules) {
  tl_writer writer;
  if (!begin_message(server, session, rules, &writer)) return false;
  tl_code_clip_library(TL_WRITING(&writer), NULL, &rules->clip_library, server->world->schema);
  if (sends_rules(rules)) {
    tl_put(&writer, 0, (unsigned)(-writer.bits % 8));
    tl_code_animation_rules(TL_WRITING(&writer), NULL, &rules->clip_library, rules->mappings, server->world->schema);
  }
  tl_sender_finish(&session->link.sender, &writer);
  return true;
}

bool tl_animator_greet(const tl_server *server, tl_session *session) {
  const tl_clip_library *clip_library = &server->rules->clip_library;
  bool is_stock = !clip_library->set_count && !sends_rules(server->rules);
  for (uint32_t i = 0; i < server->world->schema->animation_count; i++)
    is_stock &= !tl_layer_is_renumbered(&clip_library->layers[i]);
  return is_stock || send_clip_library(server, session, server->rules);
}

static bool are_alike(const tl_clip *a, const tl_clip *b) {
  return !strcmp(a->name, b->name) && a->loop == b->loop && a->length == b->length && a->speed == b->speed &&
         a->blend == b->blend && a->fps == b->fps;
}

static bool play_alike(const tl_clip_library *a, const tl_clip_library *b, const tl_schema *schema) {
  if (a->set_count != b->set_count) return false;
  for (uint32_t i = 0; i < schema->animation_count; i++)
    if (a->layers[i].set != b->layers[i].set || memcmp(a->layers[i].to_id, b->layers[i].to_id, TL_STATES_MAX) != 0)
      return false;
  for (uint32_t s = 0; s < a->set_count; s++)
    for (unsigned state = 0; state < TL_STATES_MAX; state++)
      if (!are_alike(&a->sets[s]->clips[state], &b->sets[s]->clips[state])) return false;
  return true;
}

/* States are matched by name. Returns -1 for a state that is gone. */
static int new_id(const tl_layer *layer, const tl_clip_library *new, uint8_t state) {
  const char *name = tl_value_name(layer->field, state);
  const tl_clip *clip = tl_find_clip(new, layer->kind, layer->number, state);
  if (!name || (clip && !strcmp(name, clip->name))) return state;
  return tl_state_named(new, layer->kind, layer->number, name);
}

/* A state that is still there keeps its number, so clients see no change. */
static void move_to_new_ids(const tl_layer *layer, const tl_clip_library *new) {
  tl_animator *animator = layer->animator;
  tl_lane *lane = &layer->entity->lanes[layer->field->lane];
  int shown = new_id(layer, new, animator->shown), base = new_id(layer, new, animator->base);
  int64_t *place = tl_cue_place(layer->entity, layer->field), before = *place;
  tl_cue cue = tl_layer_cue(layer);
  uint8_t number = tl_state_number(new, layer->kind, layer->number, (uint8_t)tl_max(shown, 0));
  /* No message will tell of this number, so the keyframe must. */
  if (before && (number != cue.number || shown < 0))
    *place = tl_cue_lane((tl_cue){.tick = cue.tick, .speed = TL_USUAL_SPEED, .number = number});
  if (shown != animator->shown || *place != before) {
    layer->entity->changed |= tl_layer_bit(layer);
    tl_world_mark(layer->server->world, layer->index, 0);
  }
  animator->has_shot &= shown >= 0;
  animator->shown = (uint8_t)tl_max(shown, 0);
  animator->base = (uint8_t)tl_max(base, 0);
  if (base < 0) animator->base_haste = 0;
  lane->number = tl_max(new_id(layer, new, (uint8_t)lane->number), 0);
}

static bool tell_sessions(const tl_server *server, tl_rules *rules) {
  tl_writer writer;
  /* Room is reserved for every client first, so that either all are told or none is. */
  for (uint32_t i = 0; i < server->sessions.count; i++)
    if (!begin_message(server, server->sessions.items[i], rules, &writer)) return false;
  for (uint32_t i = 0; i < server->sessions.count; i++) send_clip_library(server, server->sessions.items[i], rules);
  return true;
}

bool tl_animator_set_rules(tl_server *server, tl_rules *rules) {
  tl_world *world = server->world;
  tl_clip_library *new = &rules->clip_library;
  const tl_clip_library *old = server->rules ? &server->rules->clip_library : new;
  /* Before the first tick or client, nobody knows the old numbers. */
  if (old != new && (world->tick || server->sessions.count)) tl_keep_state_numbers(new, old, world->schema);
  bool differs = !play_alike(old, new, world->schema);
  bool is_news = differs || sends_rules(rules) || (server->rules && sends_rules(server->rules));
  if (is_news && !tell_sessions(server, rules)) return false;
  for (uint32_t index = 1; (differs || rules->has_mappings) && index < world->entities.count; index++) {
    const tl_entity *entity = &world->entities.items[index];
    for (unsigned number = 0; entity->lanes && number < tl_kind_of(world, entity)->animation_count; number++) {
      const tl_layer layer = tl_layer_of(server, index, number);
      if (differs) move_to_new_ids(&layer, new);
      layer.animator->must_ask = true;
      tl_bit_set(world->animation_dirty.items, index);
    }
  }
  tl_clip_library_name_fields(new, world->schema);
  return true;
}
