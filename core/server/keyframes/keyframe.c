/* Makes keyframes: chooses how each smooth field is sent, and fills in the values. Each worker has its own pools. */
#include "server/keyframes/tracks.h"

/* ---- Pools ---- */

/* On one tick a track is marked at most once for a keyframe or a merge, and three times for review. */
enum { DIRTY_MARKS_PER_TRACK = 4, SURPLUS_MIN = 1024 };

bool tl_track_worker_init(tl_track_worker *track_worker, tl_tracks *tracks) {
  const tl_schema *schema = tracks->world->schema;
  *track_worker = (tl_track_worker){
      tracks, .keyframes = tl_allocate(tracks->world->memory, schema->kinds.count * sizeof *track_worker->keyframes)};
  for (uint32_t k = 0; track_worker->keyframes && k < schema->kinds.count; k++)
    track_worker->keyframes[k].block_size =
        (tl_keyframe_size(&schema->kinds.items[k]) + TL_CACHE_LINE - 1) / TL_CACHE_LINE * TL_CACHE_LINE;
  return track_worker->keyframes;
}

void tl_track_worker_destroy(tl_track_worker *track_worker) {
  if (!track_worker->keyframes) return;
  for (uint32_t k = 0; k < track_worker->tracks->world->schema->kinds.count; k++)
    tl_pool_destroy(&track_worker->keyframes[k]);
  tl_release_all(track_worker->keyframes, track_worker->dirty.items, track_worker->to_check.items);
}

bool tl_track_worker_begin_tick(tl_track_worker *track_worker) {
  size_t count = track_worker->tracks->all.count;
  return tl_reserve(track_worker->tracks->world->memory, &track_worker->dirty, DIRTY_MARKS_PER_TRACK * count) &&
         tl_reserve(track_worker->tracks->world->memory, &track_worker->to_check, count);
}

void tl_keyframe_free(tl_track_worker *track_worker, tl_keyframe *keyframe) {
  const tl_world *world = track_worker->tracks->world;
  TL_ASSERT(keyframe->references == 0);
  tl_keyframe_release_blobs(keyframe, tl_keyframe_kind(world, keyframe));
  tl_pool_give(&track_worker->keyframes[keyframe->kind], keyframe);
}

void tl_keyframe_pools_balance(tl_track_worker *a, tl_track_worker *b) {
  for (uint32_t k = 0; k < a->tracks->world->schema->kinds.count; k++) {
    tl_pool first = a->keyframes[k], second = b->keyframes[k];
    if (first.free_count > 4 * second.free_count + SURPLUS_MIN ||
        second.free_count > 4 * first.free_count + SURPLUS_MIN)
      a->keyframes[k] = second, b->keyframes[k] = first;
  }
}

/* ---- Filling in a keyframe ---- */

/* A gliding keyframe costs more than a step, so past this many in a period, stepping is cheaper. The gap between the
 * two thresholds stops a field from switching back and forth. */
#define ROUGH 0.55F
#define SMOOTH 0.35F
#define ROUGHNESS_GAIN 0.1F

/* How many times longer a paused field waits to come to rest while another one steps. */
enum { LINGER_SETTLES = 4 };

/* While stepping, estimates from the change of velocity how often a glide would have left the tolerance. */
static float stepping_roughness(const tl_keyframe *last, const tl_entity *entity, const tl_kind *kind,
                                const tl_tier_kind *settings) {
  double worst = 0;
  TL_EACH_BIT (f, kind->visible[last->audience] & kind->smooth) {
    const tl_field *field = &kind->fields.items[f];
    double sum = 0, tolerance = settings->fields[f].tolerance;
    if (!(tolerance > 0)) continue;
    double scale = (double)tl_keyframe_forms(last, kind)[f].grain / (1 << TL_HINT_SHIFT);
    for (unsigned i = field->lane; i < field->lane + field->width; i++) {
      double change = tl_motions(entity, kind)[i].velocity / TL_FINE - tl_keyframe_velocities(last, kind)[i] * scale;
      sum += change * change;
    }
    if (sum > 0) worst = fmax(worst, sqrt(sum) * last->period / 2 / tolerance);
  }
  return (float)sqrt(worst < 1 ? worst : 1);
}

/* Steps need interpolation, which the playback delay allows only in the fastest tier. */
TL_INLINE void choose_coding(const tl_tracks *tracks, tl_track *track, const tl_entity *entity, const tl_kind *kind,
                             const tl_tier *tier) {
  if (!track->keyframe || tier->period > tracks->rules->fastest_period) {
    track->steps = false;
    return;
  }
  /* A keyframe at rest tells nothing of how the entity moves. */
  if (tl_keyframe_is_still(track->keyframe, kind)) return;
  float periods = (float)(tracks->world->tick - track->keyframe->tick) * TL_TICK_PARTS / (float)tier->period;
  periods = periods > 1 ? periods : 1;
  float sample = track->steps && periods < 2
                     ? stepping_roughness(track->keyframe, entity, kind, &tier->kinds[kind->index])
                     : 1 / periods;
  track->roughness += (sample - track->roughness) * (ROUGHNESS_GAIN * periods < 0.5F ? ROUGHNESS_GAIN * periods : 0.5F);
  track->steps = track->roughness > (track->steps ? SMOOTH : ROUGH);
}

TL_INLINE void fill_lanes(const tl_field *field, unsigned width, const tl_tracks *tracks, tl_keyframe *keyframe,
                          const tl_entity *entity, const tl_kind *kind, tl_form form) {
  const tl_lane *lanes = entity->lanes + field->lane;
  const tl_motion *motions = tl_motions(entity, kind) + field->lane;
  tl_lane *sent = keyframe->lanes + field->lane;
  int32_t *velocities = tl_keyframe_velocities(keyframe, kind) + field->lane;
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
    if (TL_UNLIKELY(fabs(velocity) > TL_VELOCITY_MAX)) velocity = copysign(TL_VELOCITY_MAX, velocity);
    velocities[i] = (int32_t)floor(velocity + 0.5);
  }
}

TL_INLINE void fill_smooth(const tl_tracks *tracks, tl_keyframe *keyframe, const tl_entity *entity, const tl_kind *kind,
                           unsigned f, tl_form form) {
  tl_keyframe_forms(keyframe, kind)[f] = form;
  TL_BY_WIDTH(&kind->fields.items[f], fill_lanes, tracks, keyframe, entity, kind, form);
}

TL_INLINE void fill_smooth_fields(const tl_tracks *tracks, const tl_track *track, tl_keyframe *keyframe,
                                  const tl_entity *entity, const tl_kind *kind, const tl_tier_kind *settings) {
  const int64_t *step_ticks = tl_step_ticks(entity, kind);
  int64_t since = track->keyframe ? track->keyframe->tick : keyframe->tick - 2;
  uint64_t fields = kind->visible[keyframe->audience] & kind->smooth, gliding = 0, stepping = 0, lingering = 0;
  TL_EACH_BIT (f, fields) {
    int64_t paused = keyframe->tick - step_ticks[f];
    if (paused >= tracks->settle_ticks) {
      if (paused < LINGER_SETTLES * tracks->settle_ticks && track->keyframe)
        lingering |= (uint64_t)(tl_keyframe_forms(track->keyframe, kind)[f].mode == TL_STEPPING) << f;
      continue;
    }
    bool moves = tl_has_velocity(&kind->fields.items[f], tl_motions(entity, kind));
    if (settings->fields[f].tolerance > 0 && !track->steps)
      gliding |= (uint64_t)moves << f;
    else if (moves && step_ticks[f] > since)
      stepping |= TL_BIT(f);
    else if (track->keyframe && tl_keyframe_forms(track->keyframe, kind)[f].mode == TL_STEPPING)
      lingering |= TL_BIT(f);
  }
  /* While keyframes flow anyway, a field that pauses is cheaper left stepping than stopped and started. */
  if (stepping) stepping |= lingering;
  keyframe->glides = gliding != 0;
  TL_EACH_BIT (f, fields) {
    tl_form form = {0};
    if (gliding >> f & 1) form = (tl_form){settings->fields[f].glide_grain, TL_GLIDING};
    if (stepping >> f & 1) form = (tl_form){settings->fields[f].step_grain, TL_STEPPING};
    fill_smooth(tracks, keyframe, entity, kind, (unsigned)f, form);
  }
}

static void fill_without_extrapolation(const tl_tracks *tracks, tl_keyframe *keyframe, const tl_entity *entity,
                                       const tl_kind *kind) {
  uint64_t fields = kind->visible[keyframe->audience] & kind->smooth;
  TL_EACH_BIT (f, fields) fill_smooth(tracks, keyframe, entity, kind, (unsigned)f, (tl_form){0});
  for (unsigned i = 0; kind->position != TL_NO_FIELD && fields & 1 && i < kind->fields.items->width; i++)
    tl_keyframe_velocities(keyframe, kind)[i] =
        (int32_t)tl_bound(tl_motions(entity, kind)[i].velocity, -TL_VELOCITY_MAX, TL_VELOCITY_MAX);
}

TL_INLINE void fill_discrete_fields(tl_keyframe *keyframe, const tl_entity *entity, const tl_kind *kind) {
  TL_EACH_BIT (f, kind->visible[keyframe->audience] & ~kind->smooth) {
    unsigned lane = kind->fields.items[f].lane;
    keyframe->lanes[lane] = entity->lanes[lane];
    if ((int)f == kind->animation) keyframe->lanes[lane].number += entity->animated;
    if (kind->bulk >> f & 1 && tl_blob_size(tl_blob_retain(keyframe->lanes[lane].blob)) > kind->inline_max)
      keyframe->apart |= TL_BIT(f);
  }
}

TL_CLONED tl_keyframe *tl_track_make_keyframe(tl_track_worker *track_worker, tl_track *track, const tl_entity *entity,
                                              const tl_kind *kind) {
  const tl_tracks *tracks = track_worker->tracks;
  const tl_world *world = tracks->world;
  const tl_tier *tier = tl_tier_at(tracks->rules, track->tier);
  tl_keyframe *keyframe = tl_pool_take(world->memory, &track_worker->keyframes[kind->index]);
  if (!keyframe) return NULL;
  memset(keyframe, 0, track_worker->keyframes[kind->index].block_size);
  keyframe->references = 1;
  keyframe->tick = world->tick;
  keyframe->jumped = entity->jumped;
  keyframe->owner = entity->owner;
  keyframe->parent = world->entities.items[entity->parent].id;
  keyframe->kind = kind->index;
  keyframe->tier = track->tier;
  keyframe->audience = track->audience;
  keyframe->period = tl_whole_ticks(tier->period);
  if (track->never_extrapolates) {
    fill_without_extrapolation(tracks, keyframe, entity, kind);
  } else {
    choose_coding(tracks, track, entity, kind, tier);
    fill_smooth_fields(tracks, track, keyframe, entity, kind, &tier->kinds[kind->index]);
  }
  fill_discrete_fields(keyframe, entity, kind);
  return keyframe;
}

static void come_to_rest(const tl_tracks *tracks, tl_keyframe *keyframe, const tl_kind *kind, int64_t tick) {
  for (unsigned f = 0; f < kind->smooth_count; f++) {
    const tl_field *field = &kind->fields.items[f];
    tl_form *form = &tl_keyframe_forms(keyframe, kind)[f];
    for (unsigned i = field->lane; i < field->lane + field->width; i++) {
      int64_t *steps = &keyframe->lanes[i].number;
      if (form->mode == TL_GLIDING)
        *steps += tl_glide(tl_keyframe_velocities(keyframe, kind)[i], form->grain, tick - keyframe->tick,
                           tracks->glide_shift);
      *steps = field->circle ? tl_modulo(*steps, field->circle) : tl_clamp(*steps, -TL_STEPS_MAX, TL_STEPS_MAX);
      tl_keyframe_velocities(keyframe, kind)[i] = 0;
    }
    *form = (tl_form){0};
  }
  keyframe->glides = false;
  keyframe->tick = tick;
}

tl_keyframe *tl_keyframe_at_rest(tl_track_worker *track_worker, const tl_keyframe *moving, int64_t tick) {
  const tl_world *world = track_worker->tracks->world;
  const tl_kind *kind = tl_keyframe_kind(world, moving);
  tl_keyframe *keyframe = tl_pool_take(world->memory, &track_worker->keyframes[kind->index]);
  if (!keyframe) return NULL;
  memcpy(keyframe, moving, track_worker->keyframes[kind->index].block_size);
  keyframe->references = 1;
  TL_EACH_BIT (f, kind->bulk) tl_blob_retain(keyframe->lanes[kind->fields.items[f].lane].blob);
  come_to_rest(track_worker->tracks, keyframe, kind, tick);
  return keyframe;
}

/* The entity's own motion is not used: it has lost its parent, and may have been moved out of sight on this tick. */
void tl_tracks_finish(tl_track_worker *track_worker, uint32_t at) {
  const tl_world *world = track_worker->tracks->world;
  tl_track *track = &track_worker->tracks->all.items[at];
  const tl_entity *entity = &world->entities.items[track->entity];
  const tl_kind *kind = tl_kind_of(world, entity);
  TL_ASSERT(entity->flags & TL_DESPAWNED);
  tl_keyframe *keyframe =
      track->keyframe->tick < entity->died ? tl_keyframe_at_rest(track_worker, track->keyframe, entity->died) : NULL;
  if (!keyframe) return;
  tl_keyframe_release_blobs(keyframe, kind);
  keyframe->apart = 0;
  /* What was written for a new owner or team is not for the old one. */
  keyframe->audience &= (uint8_t)~entity->lost_audiences;
  TL_EACH_BIT (f, kind->visible[track->keyframe->audience] & ~kind->visible[keyframe->audience]) {
    const tl_field *field = &kind->fields.items[f];
    memset(&keyframe->lanes[field->lane], 0, (kind->smooth >> f & 1 ? field->width : 1) * sizeof *keyframe->lanes);
  }
  fill_discrete_fields(keyframe, entity, kind);
  if (!tl_keyframe_differs_discretely(keyframe, track->keyframe, kind))
    return tl_keyframe_release(track_worker, keyframe);
  tl_keyframe_release(track_worker, track->keyframe);
  track->keyframe = keyframe;
}
