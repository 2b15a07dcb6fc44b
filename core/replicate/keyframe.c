/* What goes in a keyframe. */
#include "replicate/tracks.h"

/* Gliding keyframes are dearer than steps: past this many in a period, stepping wins. The gap stops flapping. */
#define ROUGH 0.55F
#define SMOOTH 0.35F
#define ROUGHNESS_GAIN 0.1F

/* How many times longer a paused field waits to come to rest while another one steps. */
enum { LINGER_SETTLES = 4 };

/* While stepping, estimates from the change of velocity how often a glide would have left the tolerance. */
static float stepping_roughness(const tl_key *last, const tl_entity *entity, const tl_kind *kind, const tl_plan *plan) {
  double worst = 0;
  TL_EACH_BIT (f, kind->visible[last->audience] & kind->smooth) {
    const tl_field *field = &kind->fields.items[f];
    double sum = 0, tolerance = plan->precisions[f].tolerance;
    if (!(tolerance > 0)) continue;
    double scale = (double)tl_key_forms(last, kind)[f].grain / (1 << TL_HINT_SHIFT);
    for (unsigned i = field->lane; i < field->lane + field->width; i++) {
      double change = tl_motions(entity, kind)[i].velocity / TL_FINE - tl_key_velocities(last, kind)[i] * scale;
      sum += change * change;
    }
    if (sum > 0) worst = fmax(worst, sqrt(sum) * last->period / 2 / tolerance);
  }
  return (float)sqrt(worst < 1 ? worst : 1);
}

/* Steps need interpolation, which the playback delay allows only in the fastest tier. */
TL_INLINE void choose_coding(const tl_tracks *tracks, tl_track *track, const tl_entity *entity, const tl_kind *kind,
                             const tl_tier *tier) {
  if (!track->key || tier->period > tracks->rules->fastest_period) {
    track->steps = false;
    return;
  }
  /* A rest tells nothing of how the entity moves. */
  if (tl_key_is_still(track->key, kind)) return;
  float periods = (float)(tracks->world->tick - track->key->tick) * TL_TICK_PARTS / (float)tier->period;
  periods = periods > 1 ? periods : 1;
  float sample = track->steps && periods < 2 ? stepping_roughness(track->key, entity, kind, &tier->plans[kind->index])
                                             : 1 / periods;
  track->roughness += (sample - track->roughness) * (ROUGHNESS_GAIN * periods < 0.5F ? ROUGHNESS_GAIN * periods : 0.5F);
  track->steps = track->roughness > (track->steps ? SMOOTH : ROUGH);
}

TL_INLINE void fill_lanes(const tl_field *field, unsigned width, const tl_tracks *tracks, tl_key *key,
                          const tl_entity *entity, const tl_kind *kind, tl_form form) {
  const tl_lane *lanes = entity->lanes + field->lane;
  const tl_motion *motions = tl_motions(entity, kind) + field->lane;
  tl_lane *sent = key->lanes + field->lane;
  int32_t *velocities = tl_key_velocities(key, kind) + field->lane;
  int64_t grain = form.grain ? form.grain : 1, circle = field->circle;
  for (unsigned i = 0; i < width; i++) {
    int64_t fine = lanes[i].number;
    int64_t steps = grain == 1 ? (fine + TL_FINE / 2) >> TL_FINE_BITS : tl_divide(fine, grain * TL_FINE) * grain;
    sent[i].number = width == 1 && steps == circle ? 0 : steps;
  }
  if (form.mode == TL_RESTING) return;
  double per_velocity =
      (double)(1 << (form.mode == TL_GLIDING ? tracks->glide_shift : TL_HINT_SHIFT)) / (double)(grain * TL_FINE);
  for (unsigned i = 0; i < width; i++) {
    double velocity = motions[i].velocity * per_velocity;
    if (__builtin_expect(fabs(velocity) > TL_VELOCITY_MAX, 0)) velocity = copysign(TL_VELOCITY_MAX, velocity);
    velocities[i] = (int32_t)floor(velocity + 0.5);
  }
}

TL_INLINE void fill_smooth(const tl_tracks *tracks, tl_key *key, const tl_entity *entity, const tl_kind *kind,
                           unsigned f, tl_form form) {
  tl_key_forms(key, kind)[f] = form;
  TL_BY_WIDTH(&kind->fields.items[f], fill_lanes, tracks, key, entity, kind, form);
}

TL_INLINE void fill_smooth_fields(const tl_tracks *tracks, const tl_track *track, tl_key *key, const tl_entity *entity,
                                  const tl_kind *kind, const tl_plan *plan) {
  const int64_t *step_ticks = tl_step_ticks(entity, kind);
  int64_t since = track->key ? track->key->tick : key->tick - 2;
  uint64_t fields = kind->visible[key->audience] & kind->smooth, gliding = 0, stepping = 0, lingering = 0;
  TL_EACH_BIT (f, fields) {
    int64_t paused = key->tick - step_ticks[f];
    if (paused >= tracks->settle_ticks) {
      if (paused < LINGER_SETTLES * tracks->settle_ticks && track->key)
        lingering |= (uint64_t)(tl_key_forms(track->key, kind)[f].mode == TL_STEPPING) << f;
      continue;
    }
    bool moves = tl_has_velocity(&kind->fields.items[f], tl_motions(entity, kind));
    if (plan->precisions[f].tolerance > 0 && !track->steps)
      gliding |= (uint64_t)moves << f;
    else if (moves && step_ticks[f] > since)
      stepping |= TL_BIT(f);
    else if (track->key && tl_key_forms(track->key, kind)[f].mode == TL_STEPPING)
      lingering |= TL_BIT(f);
  }
  /* While keyframes flow anyway, a field that pauses is cheaper left stepping than stopped and started. */
  if (stepping) stepping |= lingering;
  key->glides = gliding != 0;
  TL_EACH_BIT (f, fields) {
    tl_form form = {0};
    if (gliding >> f & 1) form = (tl_form){plan->precisions[f].glide_grain, TL_GLIDING};
    if (stepping >> f & 1) form = (tl_form){plan->precisions[f].step_grain, TL_STEPPING};
    fill_smooth(tracks, key, entity, kind, (unsigned)f, form);
  }
}

static void fill_held_fields(const tl_tracks *tracks, tl_key *key, const tl_entity *entity, const tl_kind *kind) {
  uint64_t fields = kind->visible[key->audience] & kind->smooth;
  TL_EACH_BIT (f, fields) fill_smooth(tracks, key, entity, kind, (unsigned)f, (tl_form){0});
  for (unsigned i = 0; kind->position != TL_NO_FIELD && fields & 1 && i < kind->fields.items->width; i++)
    tl_key_velocities(key, kind)[i] =
        (int32_t)tl_bound(tl_motions(entity, kind)[i].velocity, -TL_VELOCITY_MAX, TL_VELOCITY_MAX);
}

TL_INLINE void fill_discrete_fields(tl_key *key, const tl_entity *entity, const tl_kind *kind) {
  TL_EACH_BIT (f, kind->visible[key->audience] & ~kind->smooth) {
    unsigned lane = kind->fields.items[f].lane;
    key->lanes[lane] = entity->lanes[lane];
    if ((int)f == kind->animation) key->lanes[lane].number += entity->animated;
    if (kind->bulk >> f & 1 && tl_blob_size(tl_blob_retain(key->lanes[lane].blob)) > kind->inline_max)
      key->apart |= TL_BIT(f);
  }
}

TL_CLONED tl_key *tl_track_make_key(tl_hand *hand, tl_track *track, const tl_entity *entity, const tl_kind *kind) {
  const tl_tracks *tracks = hand->tracks;
  const tl_world *world = tracks->world;
  const tl_tier *tier = tl_tier_at(tracks->rules, track->tier);
  tl_key *key = tl_pool_take(world->memory, &hand->keys[kind->index]);
  if (!key) return NULL;
  memset(key, 0, hand->keys[kind->index].block_size);
  key->references = 1;
  key->tick = world->tick;
  key->jumped = entity->jumped;
  key->owner = entity->owner;
  key->parent = world->entities.items[entity->parent].id;
  key->kind = kind->index;
  key->tier = track->tier;
  key->audience = track->audience;
  key->period = tl_whole_ticks(tier->period);
  if (track->is_held) {
    fill_held_fields(tracks, key, entity, kind);
  } else {
    choose_coding(tracks, track, entity, kind, tier);
    fill_smooth_fields(tracks, track, key, entity, kind, &tier->plans[kind->index]);
  }
  fill_discrete_fields(key, entity, kind);
  return key;
}

static void come_to_rest(const tl_tracks *tracks, tl_key *key, const tl_kind *kind, int64_t tick) {
  for (unsigned f = 0; f < kind->smooth_count; f++) {
    const tl_field *field = &kind->fields.items[f];
    tl_form *form = &tl_key_forms(key, kind)[f];
    for (unsigned i = field->lane; i < field->lane + field->width; i++) {
      int64_t *steps = &key->lanes[i].number;
      if (form->mode == TL_GLIDING)
        *steps += tl_glide(tl_key_velocities(key, kind)[i], form->grain, tick - key->tick, tracks->glide_shift);
      *steps = field->circle ? tl_modulo(*steps, field->circle) : tl_clamp(*steps, -TL_STEPS_MAX, TL_STEPS_MAX);
      tl_key_velocities(key, kind)[i] = 0;
    }
    *form = (tl_form){0};
  }
  key->glides = false;
  key->tick = tick;
}

tl_key *tl_key_at_rest(tl_hand *hand, const tl_key *moving, int64_t tick) {
  const tl_world *world = hand->tracks->world;
  const tl_kind *kind = &world->schema->kinds.items[moving->kind];
  tl_key *key = tl_pool_take(world->memory, &hand->keys[kind->index]);
  if (!key) return NULL;
  memcpy(key, moving, hand->keys[kind->index].block_size);
  key->references = 1;
  TL_EACH_BIT (f, kind->bulk) tl_blob_retain(key->lanes[kind->fields.items[f].lane].blob);
  come_to_rest(hand->tracks, key, kind, tick);
  return key;
}

/* The entity's own motion is not used: it has lost its parent, and may have been moved out of sight on this tick. */
void tl_tracks_finish(tl_hand *hand, uint32_t at) {
  const tl_world *world = hand->tracks->world;
  tl_track *track = &hand->tracks->all.items[at];
  const tl_entity *entity = &world->entities.items[track->entity];
  const tl_kind *kind = tl_kind_of(world, entity);
  tl_key *key = track->key->tick < entity->died ? tl_key_at_rest(hand, track->key, entity->died) : NULL;
  if (!key) return;
  tl_key_release_blobs(key, kind);
  key->apart = 0;
  /* What was written for a new owner or team is not for the old one. */
  key->audience &= (uint8_t)~entity->lost_audiences;
  TL_EACH_BIT (f, kind->visible[track->key->audience] & ~kind->visible[key->audience]) {
    const tl_field *field = &kind->fields.items[f];
    memset(&key->lanes[field->lane], 0, (kind->smooth >> f & 1 ? field->width : 1) * sizeof *key->lanes);
  }
  fill_discrete_fields(key, entity, kind);
  if (!tl_key_differs_discretely(key, track->key, kind)) return tl_hand_release_key(hand, key);
  tl_hand_release_key(hand, track->key);
  track->key = key;
}
