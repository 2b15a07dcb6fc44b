/* Predicts animation layers. In each pass a layer's lane holds a cue, so that steps read the state and meet priorities
 * as they do on the host. What is drawn is kept apart, in playback/predicted_layers.c, since it must not roll back. */
#include "client/state.h"

/* A step that sets the same state again within this is only holding it, and the host may know better. */
#define HOLDING_SECONDS 0.25
#define LATE_SECONDS 1.0 /* by which an input may miss its tick */

static tl_replica_layer layer_of(tl_client *client, const tl_predicted *predicted, unsigned number) {
  return (tl_replica_layer){client, predicted->replica, &tl_replica_players(predicted->replica)[number], number};
}

static bool is_visible(const tl_predicted *predicted, unsigned number) {
  return predicted->visible >> predicted->replica->kind->animation_fields[number] & 1;
}

static const tl_mapping *mapping_of(const tl_replica_layer *layer) {
  static const tl_mapping none = {0};
  const tl_mapping *mappings = layer->client->host.clips.mappings;
  return mappings ? &mappings[layer->replica->kind->first_animation + layer->number] : &none;
}

static uint8_t number_of(const tl_replica_layer *layer, uint8_t state) {
  return tl_state_number(&layer->client->host.clips, layer->replica->kind, layer->number, state);
}

static uint8_t state_of(const tl_replica_layer *layer, uint8_t number) {
  return tl_numbered_state(&layer->client->host.clips, layer->replica->kind, layer->number, number);
}

/* A ref reads as none while its target is out of view. */
static bool has_rules(const tl_replica_layer *layer) {
  const tl_predicted *predicted = layer->replica->predicted;
  const tl_kind *kind = layer->replica->kind;
  const tl_mapping *mapping = mapping_of(layer);
  return mapping->rules.count && !predicted->is_leaving && !tl_own_layer(layer)->is_kept &&
         predicted->ground_speed >= 0 && !(mapping->fields_read & (~predicted->visible | kind->unknown | kind->refs));
}

/* ---- Lanes ---- */

static int64_t *lane_in(const tl_replica_layer *layer, tl_pass pass) {
  return &layer->replica->predicted->states[pass]
              .lanes[tl_layer_field(layer->replica->kind, layer->number)->lane]
              .number;
}

/* A new entity's lane has only an id. */
static tl_cue cue_in(const tl_replica_layer *layer, tl_pass pass) {
  int64_t lane = *lane_in(layer, pass);
  return tl_cue_of(lane == (uint8_t)lane ? number_of(layer, (uint8_t)lane) : lane, layer->client->host.tick);
}

static void put(const tl_replica_layer *layer, tl_pass pass, uint8_t number, uint16_t speed) {
  int64_t tick = tl_max(layer->client->prediction.steps.tick, 1);
  *lane_in(layer, pass) = tl_cue_lane((tl_cue){.tick = tick, .speed = speed, .number = number});
}

static bool is_over(const tl_replica_layer *layer, tl_cue cue, int64_t tick) {
  const tl_clip *clip = tl_numbered_clip(layer, cue.number);
  const tl_predicted_layer *own = tl_own_layer(layer);
  /* Without ticks, a step's tick is only a guess, and the clock is better. */
  if (!layer->client->prediction.settings.has_ticks && own->shot == TL_OWN_SHOT && own->last_played == cue.number)
    return false;
  return !clip->loop && tl_clip_ends(clip, cue.speed) &&
         cue.tick + tl_shot_ticks(clip->length - (double)cue.phase / TL_PHASE_PARTS, cue.speed,
                                  layer->client->host.tick_rate) <=
             tick;
}

/* The host ends a one-shot after the tick's steps. */
void tl_layers_expire(tl_client *client, const tl_predicted *predicted) {
  tl_pass pass = client->prediction.pass;
  for (unsigned number = 0; number < predicted->replica->kind->animation_count; number++) {
    const tl_replica_layer layer = layer_of(client, predicted, number);
    const tl_predicted_layer *own = &predicted->layers[number];
    if (own->is_drawn && is_over(&layer, cue_in(&layer, pass), client->prediction.steps.tick - 1))
      put(&layer, pass, own->base, own->base_speed);
  }
}

/* ---- Steps ---- */

static void note_change(const tl_replica_layer *layer, tl_layer_aspect aspect) {
  const tl_prediction *prediction = &layer->client->prediction;
  tl_own_layer(layer)->changes[aspect] =
      (tl_own_change){prediction->progress[TL_PRESENT].inputs, prediction->steps.tick, INT64_MAX};
}

void tl_layers_play(tl_client *client, const tl_predicted *predicted, const tl_play_request *play, bool continues) {
  const tl_prediction *prediction = &client->prediction;
  const tl_replica_layer layer = layer_of(client, predicted, play->layer);
  tl_predicted_layer *own = tl_own_layer(&layer);
  if (prediction->is_guessing || !is_visible(predicted, play->layer)) return;
  tl_cue old = cue_in(&layer, prediction->pass);
  if (is_over(&layer, old, prediction->steps.tick))
    old = (tl_cue){prediction->steps.tick, .speed = own->base_speed, .number = own->base};
  tl_cue cue = {tl_max(prediction->steps.tick, 1), 0, play->speed,
                continues ? old.number : number_of(&layer, play->state), true};
  const tl_clip *clip = tl_numbered_clip(&layer, cue.number);
  if (continues ? old.speed == cue.speed
                : !clip->loop && clip->priority < tl_numbered_clip(&layer, old.number)->priority)
    return;
  if (continues) {
    double time = tl_clip_time(clip, tl_cue_time(old, (double)cue.tick, client->host.tick_rate));
    cue.phase = (uint32_t)fmod(round(time * TL_PHASE_PARTS), TL_PHASE_LIMIT);
  }
  *lane_in(&layer, prediction->pass) = tl_cue_lane(cue);
  if (prediction->pass != TL_PRESENT) return;
  tl_effects_play(client, predicted->id, play->layer, cue, continues);
  note_change(&layer, continues ? TL_SPEED_ASPECT : TL_SHOT_ASPECT);
  if (continues || !clip->loop) return;
  note_change(&layer, TL_BASE_ASPECT);
  own->is_kept = play->state && !mapping_of(&layer)->overrides;
}

void tl_layers_set(tl_client *client, const tl_predicted *predicted, unsigned number, uint8_t state,
                   bool is_written_back) {
  const tl_replica_layer layer = layer_of(client, predicted, number);
  tl_predicted_layer *own = tl_own_layer(&layer);
  tl_pass pass = client->prediction.pass;
  uint8_t old = cue_in(&layer, pass).number, new = number_of(&layer, state);
  bool was_base = tl_numbered_clip(&layer, old)->loop || old == own->base;
  if (mapping_of(&layer)->overrides || (new == old && (is_written_back || !was_base))) return;
  if (was_base && new != old) put(&layer, pass, new, TL_USUAL_SPEED);
  if (pass != TL_PRESENT) return;
  bool is_held = own->is_drawn && new == own->last_set && client->playback.now < own->set_at + HOLDING_SECONDS;
  own->last_set = new, own->set_at = client->playback.now;
  if (is_held) return;
  tl_layer_set_base(own, new);
  own->is_kept = true;
  note_change(&layer, TL_BASE_ASPECT);
}

/* ---- What the host says ---- */

void tl_layers_confirm(tl_client *client, const tl_predicted *predicted, uint8_t kept) {
  const tl_prediction *prediction = &client->prediction;
  const tl_prediction_snapshot *snapshot = &prediction->snapshot;
  for (unsigned number = 0; number < predicted->replica->kind->animation_count; number++) {
    const tl_replica_layer layer = layer_of(client, predicted, number);
    tl_predicted_layer *own = tl_own_layer(&layer);
    bool is_ahead = false;
    for (tl_own_change *change = own->changes; change < own->changes + TL_ASPECTS; change++) {
      bool is_past =
          change->inputs <= snapshot->inputs && (!prediction->settings.has_ticks || change->tick <= snapshot->tick);
      if (is_past && change->confirmed == INT64_MAX) change->confirmed = snapshot->tick;
      is_ahead |= change->confirmed == INT64_MAX;
    }
    /* An animation causes no replay, so this is how steps come to see what only the host plays. */
    if (!is_ahead)
      *lane_in(&layer, TL_PRESENT) =
          tl_node_keyframe(predicted->news)->lanes[tl_layer_field(layer.replica->kind, number)->lane].number;
    int64_t *confirmed = &own->changes[TL_BASE_ASPECT].confirmed;
    if (*confirmed == INT64_MAX || own->is_kept == (kept >> number & 1)) continue;
    own->is_kept = !own->is_kept;
    if (own->is_kept) *confirmed = snapshot->tick;
  }
}

/* No snapshot will confirm a change now, and its input may come late. */
void tl_layers_leave(const tl_client *client, const tl_predicted *predicted, int64_t tick) {
  for (unsigned number = 0; number < predicted->replica->kind->animation_count; number++)
    for (size_t i = 0; i < TL_ASPECTS; i++) {
      int64_t *confirmed = &predicted->layers[number].changes[i].confirmed;
      *confirmed = tick + (*confirmed == INT64_MAX ? (int64_t)(LATE_SECONDS * client->host.tick_rate) : 0);
    }
}

/* Whether the host's rules chose that state, where the client runs them too. They may choose it more often than the
 * client's did, when inputs are late. The same state as a one-shot would have had a duration. */
static bool is_rules_choice(const tl_replica_layer *layer, const tl_play_message *play) {
  const tl_mapping *mapping = mapping_of(layer);
  const tl_clip *clip = tl_numbered_clip(layer, play->cue.number);
  if (!tl_drawn_layer(layer->replica, layer->number) || !has_rules(layer) || play->duration || clip->loop ||
      !tl_clip_ends(clip, play->cue.speed))
    return false;
  for (uint32_t i = 0; i < mapping->rules.count; i++)
    if (mapping->rules.items[i].state == state_of(layer, play->cue.number)) return true;
  return false;
}

bool tl_layers_answer(tl_client *client, const tl_play_message *play) {
  const tl_replica *replica = tl_replica_find(client, play->id);
  int field = replica && play->field == TL_NO_FIELD ? replica->kind->animation : play->field;
  if (!replica || field == TL_NO_FIELD || !(replica->kind->animations >> field & 1)) return false;
  const tl_replica_layer layer = {client, replica, NULL, replica->kind->fields.items[field].layer};
  /* A change of speed also tells of a looping state that began on its tick. */
  return tl_effects_answer_play(client, replica, layer.number, play->cue, play->continues) ||
         is_rules_choice(&layer, play) ||
         (!play->continues && tl_numbered_clip(&layer, play->cue.number)->loop &&
          tl_effects_answer_play(client, replica, layer.number, play->cue, true));
}

/* ---- Base states ---- */

void tl_layers_measure(const tl_client *client, tl_predicted *predicted) {
  const tl_kind *kind = predicted->replica->kind;
  if (!kind->animation_count || kind->position == TL_NO_FIELD) return;
  double now = predicted->moved_at = client->playback.now;
  /* The host's is a float too, which matters at a threshold. */
  double speed = (float)(sqrt(tl_dot(predicted->velocity, predicted->velocity, 2)) * client->host.tick_rate /
                         kind->fields.items[0].per_unit);
  if (speed >= predicted->ground_speed || now - predicted->speed_at >= TL_LINGER_SECONDS - 1e-9)
    predicted->ground_speed = speed, predicted->speed_at = now;
}

/* The rules take lanes as the host's world has them. */
static uint8_t choose(const tl_replica_layer *layer) {
  const tl_predicted *predicted = layer->replica->predicted;
  const tl_kind *kind = layer->replica->kind;
  const tl_mapping *mapping = mapping_of(layer);
  tl_lane lanes[TL_KIND_LANES_MAX];
  TL_EACH_BIT (f, mapping->fields_read) {
    const tl_field *field = &kind->fields.items[f];
    tl_lane *lane = &lanes[field->lane];
    *lane = predicted->states[TL_SHOWN].lanes[field->lane];
    if (kind->smooth >> f & 1) lane->number = (int64_t)((uint64_t)lane->number * TL_FINE);
    if (!(kind->animations >> f & 1)) continue;
    const tl_predicted_layer *other = tl_drawn_layer(layer->replica, field->layer);
    lane->number =
        other ? tl_numbered_state(&layer->client->host.clips, kind, field->layer, other->drawn.shown.cue.number)
              : tl_animation_state(field, lane->number);
  }
  uint8_t base = state_of(layer, tl_own_layer(layer)->base);
  return number_of(layer, tl_mapping_choose(mapping, kind, lanes, predicted->ground_speed, base));
}

/* ---- Showing ---- */

static void show(const tl_replica_layer *layer) {
  tl_predicted_layer *own = tl_own_layer(layer);
  const tl_cue *drawn = &own->drawn.shown.cue;
  uint8_t old_base = own->base, old = drawn->number;
  bool is_ruled = has_rules(layer);
  /* The speed of a tick is known only at its end. */
  const double *moved = layer->replica->predicted->moved;
  if (is_ruled && moved[0] == 0 && moved[1] == 0) tl_layer_set_base(own, choose(layer));
  /* To the replica's own player, a base state that does not loop is a one-shot, and has a play message. */
  bool loops = tl_numbered_clip(layer, own->base)->loop;
  if (own->base != old_base && !(loops && tl_numbered_clip(layer, old_base)->loop)) note_change(layer, TL_BASE_ASPECT);
  tl_layer_draw(layer, is_ruled);
  if (layer->replica->predicted->is_leaving) return;
  if (!loops && !own->shot && drawn->number != old)
    tl_effects_play(layer->client, layer->replica->id, layer->number, *drawn, false);
  tl_cue present = cue_in(layer, TL_PRESENT);
  bool is_base = tl_numbered_clip(layer, present.number)->loop || (present.number == old_base && old_base != own->base);
  if (is_base && (present.number != own->base || present.speed != own->base_speed))
    put(layer, TL_PRESENT, own->base, own->base_speed);
  put(layer, TL_SHOWN, drawn->number, TL_USUAL_SPEED);
}

/* An animation event never comes before its entity. */
static void choose_drawn(tl_client *client, tl_predicted *predicted) {
  const tl_replica *replica = predicted->replica;
  bool is_still = client->playback.now - predicted->moved_at >= fmax(TL_LINGER_SECONDS, 1.5 / client->host.tick_rate);
  if (is_still || replica->kind->position == TL_NO_FIELD) predicted->ground_speed = 0;
  for (unsigned number = 0; number < replica->kind->animation_count; number++) {
    const tl_replica_layer layer = layer_of(client, predicted, number);
    tl_predicted_layer *own = &predicted->layers[number];
    if (!is_visible(predicted, number) || !replica->is_announced || replica->is_withdrawn)
      own->is_drawn = false;
    else if (!own->is_drawn && tl_shown_state(replica) && (layer.player->has_begun || replica->is_provisional))
      tl_layer_take_over(&layer);
  }
}

void tl_layers_show(tl_client *client) {
  const tl_predicted_list *entities = &client->prediction.entities;
  uint32_t count = entities->count && client->host.schema->animation_count ? entities->count : 0;
  for (uint32_t i = 0; i < count; i++) choose_drawn(client, entities->items[i]);
  tl_effects_deliver(client);
  for (uint32_t i = 0; i < count; i++)
    for (unsigned number = 0; number < entities->items[i]->replica->kind->animation_count; number++) {
      const tl_replica_layer layer = layer_of(client, entities->items[i], number);
      if (tl_own_layer(&layer)->is_drawn) show(&layer);
    }
}

bool tl_layers_are_drawn(const tl_predicted *predicted) {
  for (unsigned number = 0; number < predicted->replica->kind->animation_count; number++)
    if (predicted->layers[number].is_drawn) return true;
  return false;
}
