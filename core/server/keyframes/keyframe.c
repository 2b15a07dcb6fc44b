/* Makes keyframes: chooses how each smooth field is sent, and fills in the values. A keyframe depends on little but its
 * entity's last few ticks, so two tracks that make one on the same tick nearly always make the same. */
#include "server/keyframes/tracks.h"
#include "server/keyframes/velocity.h"

/* A glide costs about twice as much as a step, so it must last longer than this many steps would. After this many in a
 * row that did not, the track steps. */
#define STEPS_IN_A_GLIDE 1.5F
enum { SHORT_GLIDES_MAX = 3 };

/* A curve is trusted to last this long. */
#define CURVE_SECONDS 0.5F

/* How many times longer a paused field waits to come to rest while another one steps. */
enum { LINGER_SETTLES = 4 };

/* What is known while one keyframe is filled in. */
typedef struct filling {
  const tl_tracks *tracks;
  const tl_entity *entity;
  const tl_kind *kind;
  const tl_tier_field *precisions;
  const tl_keyframe *last; /* or NULL */
  tl_keyframe *keyframe;
} filling;

TL_INLINE tl_moves moves_of(const filling *k, uint64_t f, unsigned width) {
  return tl_moves_of(k->tracks->world, k->entity, (size_t)f, width, k->precisions[f].tolerance);
}

/* A slow tier must not take a missed tick for a stop: the client would stand for a period, and then jump. */
TL_INLINE bool is_slow(const filling *k) { return k->keyframe->period > 2; }

/* Whether fields with a tolerance step too. Steps need interpolation, which the playback delay allows only in the
 * fastest tier. */
TL_INLINE bool chooses_steps(const filling *k, tl_track *track, const tl_tier *tier, uint64_t tolerant) {
  if (!k->last || !tolerant || tier->period > k->tracks->rules->fastest_period) return track->short_glides = 0, false;
  float step_ticks = tier->period > TL_TICK_PARTS ? (float)tier->period / TL_TICK_PARTS : 2;
  /* A glide would carry an avatar on through the next gap in its inputs. */
  tl_f32x4 mean;
  if (k->entity->owner && tolerant & 1 && tl_stutters(moves_of(k, 0, k->kind->fields.items->width), &mean))
    return track->short_glides = SHORT_GLIDES_MAX, true;
  if (track->short_glides < SHORT_GLIDES_MAX) {
    bool was_short = k->last->glides && (float)(k->keyframe->tick - k->last->tick) <= STEPS_IN_A_GLIDE * step_ticks;
    return (track->short_glides = was_short ? track->short_glides + 1 : 0) == SHORT_GLIDES_MAX;
  }
  /* An exact field that moves makes keyframes flow anyway. */
  bool glides = true;
  TL_EACH_BIT (f, k->kind->visible[track->audience] & k->kind->smooth)
    glides = glides && (tolerant >> f & 1 ? tl_would_have_glided(moves_of(k, f, k->kind->fields.items[f].width),
                                                                 4 / (step_ticks * step_ticks))
                                          : tl_keyframe_forms(k->last, k->kind)[f].mode == TL_RESTING);
  if (glides) track->short_glides = 0;
  return !glides;
}

/* The lanes that have not long stood still. */
TL_INLINE uint8_t moving_lanes(tl_field_motion m, uint32_t settle_ticks) {
  unsigned all = (1U << m.width) - 1;
  unsigned moving = tl_four_bits_of((tl_i32x4)(m.tick - m.motion->step_ticks < settle_ticks)) >> m.first & all;
  tl_i32x4 has_moved = {0};
  for (unsigned ago = 0; moving != all && ago < TL_MOTION_TICKS; ago++) has_moved |= m.motion->changes[ago] != 0;
  moving |= tl_four_bits_of(has_moved) >> m.first & all;
  return (uint8_t)(moving ? moving : all);
}

TL_INLINE void fill_lanes(const tl_field *field, unsigned width, const filling *k, tl_field_motion m, tl_form form) {
  int64_t grain = tl_grain(form), circle = width == 1 ? field->circle : 0;
  for (unsigned i = 0; i < width; i++) {
    int64_t fine = k->entity->lanes[field->lane + i].number;
    if (TL_UNLIKELY(k->keyframe->is_backdated)) {
      fine -= (int64_t)tl_field_change(m, 0)[m.first + i];
      if (circle) fine = tl_modulo(fine, circle * TL_FINE);
    }
    int64_t steps = grain == 1 || !(form.moving >> i & 1) ? (fine + TL_FINE / 2) >> TL_FINE_BITS
                                                          : tl_divide(fine, grain * TL_FINE) * grain;
    k->keyframe->lanes[field->lane + i].number = circle && steps >= circle ? 0 : steps;
  }
}

/* `scale` is from fine steps a tick to the keyframe's unit. */
TL_INLINE void fill_velocities(const tl_field *field, unsigned width, const filling *k, tl_field_motion m,
                               unsigned lanes, tl_f32x4 velocity, double scale) {
  for (unsigned i = 0; i < width; i++)
    tl_keyframe_velocities(k->keyframe, k->kind)[field->lane + i] =
        lanes >> i & 1
            ? (int32_t)floor(tl_bound(velocity[m.first + i] * scale, -TL_VELOCITY_MAX, TL_VELOCITY_MAX) + 0.5)
            : 0;
}

TL_INLINE void fill_resting(const tl_field *field, unsigned width, const filling *k, size_t f) {
  tl_form form = tl_keyframe_forms(k->keyframe, k->kind)[f] =
      (tl_form){k->precisions[f].whole_tolerance, TL_RESTING, 0};
  fill_lanes(field, width, k, moves_of(k, f, width).motion, form);
}

/* Only the first step carries a velocity. A client takes later ones from the steps themselves. */
TL_INLINE void fill_stepping(const tl_field *field, unsigned width, const filling *k, size_t f) {
  tl_moves moves = moves_of(k, f, width);
  tl_form form = tl_keyframe_forms(k->keyframe, k->kind)[f] =
      (tl_form){k->precisions[f].whole_tolerance, TL_STEPPING, moving_lanes(moves.motion, 2 * k->tracks->settle_ticks)};
  fill_lanes(field, width, k, moves.motion, form);
  if (!k->last || tl_keyframe_forms(k->last, k->kind)[f].mode != TL_STEPPING)
    fill_velocities(field, width, k, moves.motion, form.moving, tl_velocity(moves),
                    (double)(1 << TL_HINT_SHIFT) / (double)(tl_grain(form) * TL_FINE));
}

/* Returns false, with nothing filled in, if the field has no velocity. */
TL_INLINE bool fill_gliding(const tl_field *field, unsigned width, const filling *k, size_t f) {
  tl_moves moves = moves_of(k, f, width);
  float horizon = CURVE_SECONDS * (float)k->tracks->rules->tick_rate;
  tl_f32x4 velocity;
  if (!is_slow(k) || !tl_stutters(moves, &velocity)) velocity = tl_aim(moves, horizon);
  if (tl_is_zero(velocity)) return false;
  tl_form form = tl_keyframe_forms(k->keyframe, k->kind)[f] =
      (tl_form){k->precisions[f].whole_tolerance, TL_GLIDING, moving_lanes(moves.motion, k->tracks->settle_ticks)};
  fill_lanes(field, width, k, moves.motion, form);
  /* The glide also makes up for the rounding of where it starts. */
  for (unsigned i = 0; i < width; i++) {
    int64_t rounding = k->entity->lanes[field->lane + i].number - k->keyframe->lanes[field->lane + i].number * TL_FINE;
    if (width == 1 && field->circle) rounding = tl_short_way(rounding, field->circle * TL_FINE);
    velocity[moves.motion.first + i] += (float)rounding / horizon;
  }
  fill_velocities(field, width, k, moves.motion, form.moving, velocity,
                  (double)(1 << k->tracks->glide_shift) / (double)(tl_grain(form) * TL_FINE));
  return true;
}

typedef enum stepping { STOPS, LINGERS, STEPS } stepping;

/* How a field that does not glide goes on. */
TL_INLINE stepping stepping_of(const tl_field *field, unsigned width, const filling *k, size_t f) {
  (void)field;
  tl_moves moves = moves_of(k, f, width);
  int64_t paused = tl_field_paused(moves.motion), settle_ticks = k->tracks->settle_ticks;
  bool was_stepping = k->last && tl_keyframe_forms(k->last, k->kind)[f].mode == TL_STEPPING;
  int64_t since = was_stepping ? k->tracks->world->tick - k->last->tick : tl_max(k->last ? k->keyframe->period : 0, 2);
  if (paused < tl_min(since, settle_ticks) &&
      (k->keyframe->is_backdated || !tl_is_zero(was_stepping ? tl_field_change(moves.motion, 0) : tl_velocity(moves))))
    return STEPS;
  tl_f32x4 mean;
  if (is_slow(k) && paused < tl_min(TL_STUTTER_TICKS, settle_ticks) && (was_stepping || tl_stutters(moves, &mean)))
    return STEPS;
  return was_stepping && paused < LINGER_SETTLES * settle_ticks ? LINGERS : STOPS;
}

TL_INLINE void fill_smooth_fields(const filling *k, uint64_t fields, uint64_t may_glide) {
  const tl_field *all = k->kind->fields.items;
  uint64_t gliding = 0, steps = 0, lingering = 0;
  TL_EACH_BIT (f, fields & ~may_glide) {
    stepping found = TL_BY_WIDTH(&all[f], stepping_of, k, (size_t)f);
    steps |= (uint64_t)(found == STEPS) << f;
    lingering |= (uint64_t)(found == LINGERS) << f;
  }
  /* While keyframes flow anyway, a field that pauses is cheaper left stepping than stopped and started. */
  if (steps) steps |= lingering;
  TL_EACH_BIT (f, may_glide)
    if (tl_field_paused(moves_of(k, f, all[f].width).motion) < k->tracks->settle_ticks)
      gliding |= (uint64_t)TL_BY_WIDTH(&all[f], fill_gliding, k, (size_t)f) << f;
  TL_EACH_BIT (f, steps) TL_BY_WIDTH(&all[f], fill_stepping, k, (size_t)f);
  TL_EACH_BIT (f, fields & ~gliding & ~steps) TL_BY_WIDTH(&all[f], fill_resting, k, (size_t)f);
  k->keyframe->glides = gliding;
  k->keyframe->steps = steps;
}

/* Steps follow one another anyway, and a slower tier is allowed its errors. */
TL_INLINE uint8_t sharpness_of(const filling *k, const tl_tier *tier, uint64_t tolerant) {
  if (k->kind->position == TL_NO_FIELD || !(tolerant & 1) || k->keyframe->steps ||
      tier->period > k->tracks->rules->fastest_period)
    return 0;
  tl_moves moves = moves_of(k, 0, k->kind->fields.items->width);
  tl_f32x4 change = tl_field_change(moves.motion, 0) - tl_field_change(moves.motion, 2);
  double sharpness = sqrtf(tl_dot4(change, change)) * k->tracks->rules->tick_rate / 4 / moves.tolerance;
  return moves.count > 2 ? (uint8_t)fmin(sharpness, UINT8_MAX) : 0;
}

static void fill_without_extrapolation(const filling *k, uint64_t fields) {
  const tl_field *all = k->kind->fields.items;
  TL_EACH_BIT (f, fields) fill_resting(&all[f], all[f].width, k, (size_t)f);
  if (k->kind->position == TL_NO_FIELD || !(fields & 1)) return;
  tl_moves moves = moves_of(k, 0, all->width);
  moves.tolerance = 0;
  fill_velocities(all, all->width, k, moves.motion, 15, tl_velocity(moves), 1);
}

/* Whether a client that draws straight from the last keyframe to this one is within the tolerance on the tick between.
 */
static bool covers_skipped_tick(const filling *k, uint64_t fields) {
  TL_EACH_BIT (f, fields) {
    const tl_field *field = &k->kind->fields.items[f];
    tl_moves moves = moves_of(k, f, field->width);
    double before[TL_WIDTH_MAX], after[TL_WIDTH_MAX], velocities[TL_WIDTH_MAX], squared = 0;
    tl_keyframe_error(field, field->width, k->tracks, k->last, k->entity, k->kind, (tl_form){0}, before, velocities);
    tl_keyframe_error(field, field->width, k->tracks, k->keyframe, k->entity, k->kind, (tl_form){0}, after, velocities);
    tl_f32x4 change = tl_field_change(moves.motion, 0);
    for (unsigned i = 0; i < field->width; i++)
      squared += tl_square((before[i] + after[i]) / 2 - change[moves.motion.first + i]);
    if (squared > tl_square(moves.tolerance)) return false;
  }
  return true;
}

/* Whether the entity on the last tick is known exactly, and differed only in its smooth fields. */
static bool may_backdate(const filling *k, const tl_track *track, uint64_t fields) {
  TL_EACH_BIT (f, fields) {
    tl_f32x4 change = tl_field_change(moves_of(k, f, k->kind->fields.items[f].width).motion, 0);
    if (tl_dot4(change, change) >= 0x1p48F) return false;
  }
  return track->group && !track->stale && !track->is_forced;
}

TL_INLINE void fill_discrete(tl_keyframe *keyframe, const tl_kind *kind, uint64_t f, const tl_lane *lanes) {
  unsigned lane = kind->fields.items[f].lane;
  keyframe->lanes[lane] = lanes[lane];
  if (kind->bulk >> f & 1 && tl_blob_size(tl_blob_retain(lanes[lane].blob)) > kind->inline_max)
    keyframe->apart |= TL_BIT(f);
}

/* Refs stay as they were in the last keyframe, if there is one. */
TL_INLINE void fill_discrete_fields(tl_keyframe *keyframe, const tl_entity *entity, const tl_kind *kind,
                                    const tl_keyframe *last) {
  uint64_t visible = kind->visible[keyframe->audience];
  TL_EACH_BIT (f, visible & ~kind->smooth & ~kind->refs) {
    fill_discrete(keyframe, kind, f, entity->lanes);
    if ((int)f == kind->animation) keyframe->lanes[kind->fields.items[f].lane].number += entity->animated;
  }
  TL_EACH_BIT (f, last ? visible & kind->refs : 0) fill_discrete(keyframe, kind, f, last->lanes);
}

void tl_keyframe_set_refs(tl_keyframe *keyframe, const tl_kind *kind, uint64_t fields, const tl_lane *lanes) {
  keyframe->apart &= ~fields;
  TL_EACH_BIT (f, fields) {
    if (kind->bulk >> f & 1) tl_blob_release(keyframe->lanes[kind->fields.items[f].lane].blob);
    fill_discrete(keyframe, kind, f, lanes);
  }
}

TL_CLONED tl_keyframe *tl_track_make_keyframe(tl_track_worker *track_worker, tl_track *track, const tl_entity *entity,
                                              const tl_kind *kind) {
  const tl_tracks *tracks = track_worker->tracks;
  const tl_world *world = tracks->world;
  const tl_tier *tier = tl_tier_at(tracks->rules, track->tier);
  tl_keyframe *keyframe = tl_keyframe_create(track_worker, kind, NULL);
  if (!keyframe) return NULL;
  keyframe->jumped = entity->jumped;
  keyframe->owner = entity->owner;
  keyframe->parent = world->entities.items[entity->parent].id;
  keyframe->tier = track->tier;
  keyframe->audience = track->audience;
  keyframe->period = tl_whole_ticks(tier->period);
  fill_discrete_fields(keyframe, entity, kind, track->keyframe);

  const filling k = {tracks, entity, kind, tier->kinds[kind->index].fields, track->keyframe, keyframe};
  uint64_t fields = kind->visible[track->audience] & kind->smooth, tolerant = 0;
  if (track->never_extrapolates) return fill_without_extrapolation(&k, fields), keyframe;
  TL_EACH_BIT (f, fields) tolerant |= (uint64_t)(k.precisions[f].whole_tolerance != 0) << f;
  uint8_t short_glides = track->short_glides;
  uint64_t may_glide = chooses_steps(&k, track, tier, tolerant) ? 0 : tolerant;
  for (;; may_glide = 0) {
    fill_smooth_fields(&k, fields, may_glide);
    keyframe->sharpness = sharpness_of(&k, tier, tolerant);
    bool has_skipped = k.last && k.last->steps && k.last->period == 1 && keyframe->tick == k.last->tick + 2;
    if (!has_skipped || covers_skipped_tick(&k, tolerant) || !may_backdate(&k, track, fields)) return keyframe;
    /* The tick that was skipped gets the keyframe instead, which still reaches clients before they draw it. */
    keyframe->tick--;
    keyframe->is_backdated = true;
    track->short_glides = short_glides;
    memset(tl_keyframe_velocities(keyframe, kind), 0, kind->smooth_lanes * sizeof(int32_t));
  }
}

static void come_to_rest(const tl_tracks *tracks, tl_keyframe *keyframe, const tl_kind *kind, int64_t tick) {
  for (unsigned f = 0; f < kind->smooth_count; f++) {
    const tl_field *field = &kind->fields.items[f];
    tl_form *form = &tl_keyframe_forms(keyframe, kind)[f];
    for (unsigned i = field->lane; i < field->lane + field->width; i++) {
      int64_t *steps = &keyframe->lanes[i].number;
      if (form->mode == TL_GLIDING)
        *steps += tl_glide(tl_keyframe_velocities(keyframe, kind)[i], tl_grain(*form), tick - keyframe->tick,
                           tracks->glide_shift);
      *steps = field->circle ? tl_modulo(*steps, field->circle) : tl_clamp(*steps, -TL_STEPS_MAX, TL_STEPS_MAX);
      tl_keyframe_velocities(keyframe, kind)[i] = 0;
    }
    *form = (tl_form){form->tolerance, TL_RESTING, 0};
  }
  keyframe->glides = keyframe->steps = keyframe->is_backdated = false;
  keyframe->sharpness = 0;
  keyframe->tick = tick;
}

tl_keyframe *tl_keyframe_at_rest(tl_track_worker *track_worker, const tl_keyframe *moving, int64_t tick) {
  const tl_world *world = track_worker->tracks->world;
  const tl_kind *kind = tl_keyframe_kind(world, moving);
  tl_keyframe *keyframe = tl_keyframe_create(track_worker, kind, moving);
  if (!keyframe) return NULL;
  keyframe->tick = moving->tick;
  come_to_rest(track_worker->tracks, keyframe, kind, tick);
  return keyframe;
}

/* The entity's own motion is not used: it has lost its parent, and may have been moved out of sight on this tick. */
tl_keyframe *tl_track_last_keyframe(tl_track_worker *track_worker, const tl_track *track) {
  const tl_world *world = track_worker->tracks->world;
  const tl_entity *entity = &world->entities.items[track->entity];
  const tl_kind *kind = tl_kind_of(world, entity);
  TL_ASSERT(entity->flags & TL_DESPAWNED);
  tl_keyframe *keyframe = tl_keyframe_at_rest(track_worker, track->keyframe, entity->died);
  if (!keyframe) return NULL;
  tl_keyframe_release_blobs(keyframe, kind);
  keyframe->apart = 0;
  /* What was written for a new owner or team is not for the old one. */
  keyframe->audience &= (uint8_t)~entity->lost_audiences;
  TL_EACH_BIT (f, kind->visible[track->keyframe->audience] & ~kind->visible[keyframe->audience]) {
    const tl_field *field = &kind->fields.items[f];
    memset(&keyframe->lanes[field->lane], 0, (kind->smooth >> f & 1 ? field->width : 1) * sizeof *keyframe->lanes);
    if (kind->smooth >> f & 1) tl_keyframe_forms(keyframe, kind)[f] = (tl_form){0};
  }
  fill_discrete_fields(keyframe, entity, kind, track->keyframe);
  return keyframe;
}

void tl_track_finish(tl_track_worker *track_worker, tl_track *track) {
  const tl_world *world = track_worker->tracks->world;
  if (track->keyframe->tick >= world->entities.items[track->entity].died) return;
  tl_keyframe *keyframe = tl_track_last_keyframe(track_worker, track);
  if (!keyframe || !tl_keyframe_differs_discretely(keyframe, track->keyframe, tl_keyframe_kind(world, keyframe)))
    return tl_keyframe_release(track_worker, keyframe);
  tl_track_append(track_worker, track, keyframe);
}
