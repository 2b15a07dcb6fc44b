/* Makes keyframes: chooses how each smooth field is sent, and fills in the values. A keyframe depends on little but its
 * entity's last few ticks, so two tracks that make one on the same tick nearly always make the same. */
#include "server/keyframes/tracks.h"
#include "server/keyframes/velocity.h"
#include "world/animators.h"

/* A glide costs about twice as much as a step, so it must last longer than this many steps would. After this many in a
 * row that did not, the track steps. */
#define STEPS_IN_A_GLIDE 1.5F
enum { SHORT_GLIDES_MAX = 3 };

/* A curve is trusted to last this long. */
#define CURVE_SECONDS 0.5F

/* How many times longer a paused field waits to come to rest while another one steps. */
enum { LINGER_SETTLES = 4 };

/* What is known while one keyframe is filled in. Much is copied here, or each store would have it read again. */
typedef struct filling {
  const tl_tracks *tracks;
  const tl_entity *entity;
  const tl_kind *kind;
  const tl_tier_field *precisions;
  const tl_motion *motions;
  const tl_motion_layout *layout;
  const tl_keyframe *last;   /* or NULL */
  const tl_form *last_forms; /* if there is a last */
  tl_keyframe *keyframe;
  int32_t *velocities; /* these two are the keyframe's */
  tl_form *forms;
  int64_t tick;
  uint32_t period, settle_ticks;
  unsigned move_count;
  bool is_backdated;
} filling;

TL_INLINE tl_moves moves_of(const filling *k, tl_smooth field) {
  return (tl_moves){tl_field_motion_in(k->motions, k->layout, field, k->tick), k->move_count,
                    (float)(k->precisions[field.index].tolerance * TL_FINE), k->entity->owner != 0};
}

TL_INLINE bool was_stepping(const filling *k, tl_smooth field) {
  return k->last && k->last_forms[field.index].mode == TL_STEPPING;
}

/* A slow tier must not take a missed tick for a stop: the client would stand for a period, and then jump. */
TL_INLINE bool is_slow(const filling *k) { return k->period > 2; }

/* Whether fields with a tolerance step too. Steps need interpolation, which the playback delay allows only in the
 * fastest tier. */
TL_INLINE bool chooses_steps(const filling *k, tl_track *track, const tl_tier *tier, uint64_t tolerant) {
  if (!k->last || !tolerant || tier->period > k->tracks->rules->fastest_period) return track->short_glides = 0, false;
  float step_ticks = tier->period > TL_TICK_PARTS ? (float)tier->period / TL_TICK_PARTS : 2;
  /* A glide would carry an avatar on through the next gap in its inputs. */
  tl_f32x4 mean;
  if (k->entity->owner && tolerant & 1 && tl_stutters(moves_of(k, tl_smooth_at(k->kind, 0)), &mean))
    return track->short_glides = SHORT_GLIDES_MAX, true;
  if (track->short_glides < SHORT_GLIDES_MAX) {
    bool was_short = k->last->glides && (float)(k->tick - k->last->tick) <= STEPS_IN_A_GLIDE * step_ticks;
    return (track->short_glides = was_short ? track->short_glides + 1 : 0) == SHORT_GLIDES_MAX;
  }
  /* An exact field that moves makes keyframes flow anyway. */
  bool glides = true;
  TL_EACH_BIT (f, k->kind->visible[track->audience] & k->kind->smooth)
    glides = glides && (tolerant >> f & 1
                            ? tl_would_have_glided(moves_of(k, tl_smooth_at(k->kind, f)), 4 / (step_ticks * step_ticks))
                            : k->last_forms[f].mode == TL_RESTING);
  if (glides) track->short_glides = 0;
  return !glides;
}

/* The lanes that have not long stood still. */
TL_INLINE uint8_t moving_lanes(tl_field_motion m, uint32_t settle_ticks) {
  if (m.width == 1) return 1;
  unsigned all = (1U << m.width) - 1;
  unsigned moving = tl_four_bits_of((tl_i32x4)(m.tick - m.motion->step_ticks < settle_ticks)) >> m.first & all;
  if (moving == all) return (uint8_t)all;
  tl_i32x4 has_moved = {0};
  for (unsigned ago = 0; ago < TL_MOTION_TICKS; ago++) has_moved |= (tl_i32x4)m.motion->changes[ago];
  moving |= tl_four_bits_of((tl_f32x4)has_moved != 0) >> m.first & all;
  return (uint8_t)(moving ? moving : all);
}

/* Gives a field its form, and its lanes. */
TL_INLINE tl_form fill_lanes(const filling *k, tl_smooth field, tl_mode mode, uint8_t moving) {
  tl_form form = {k->precisions[field.index].whole_tolerance, (uint8_t)mode, moving};
  tl_field_motion m = moves_of(k, field).motion;
  int64_t grain = moving && form.tolerance ? tl_grain(form) : 1, fine[TL_WIDTH_MAX];
  for (unsigned i = 0; i < field.width; i++) fine[i] = k->entity->lanes[field.lane + i].number;
  for (unsigned i = 0; k->is_backdated && i < field.width; i++) {
    fine[i] -= (int64_t)tl_field_change(m, 0)[m.first + i];
    if (field.circle) fine[i] = tl_modulo(fine[i], field.circle * TL_FINE);
  }
  for (unsigned i = 0; i < field.width; i++) {
    int64_t steps = grain == 1 || !(moving >> i & 1) ? (fine[i] + TL_FINE / 2) >> TL_FINE_BITS
                                                     : tl_divide(fine[i], grain * TL_FINE) * grain;
    k->keyframe->lanes[field.lane + i].number = field.circle && steps >= field.circle ? 0 : steps;
  }
  return k->forms[field.index] = form;
}

/* `scale` is from fine steps a tick to the keyframe's unit. */
TL_INLINE void fill_velocities(const filling *k, tl_smooth field, unsigned lanes, tl_f32x4 velocity, double scale) {
  unsigned first = moves_of(k, field).motion.first;
  for (unsigned i = 0; i < field.width; i++)
    k->velocities[field.lane + i] =
        lanes >> i & 1 ? (int32_t)floor(tl_bound(velocity[first + i] * scale, -TL_VELOCITY_MAX, TL_VELOCITY_MAX) + 0.5)
                       : 0;
}

/* Only the first step carries a velocity. A client takes later ones from the steps themselves. */
TL_INLINE void fill_stepping(const filling *k, tl_smooth field) {
  tl_moves moves = moves_of(k, field);
  tl_form form = fill_lanes(k, field, TL_STEPPING, moving_lanes(moves.motion, 2 * k->settle_ticks));
  if (!was_stepping(k, field))
    fill_velocities(k, field, form.moving, tl_velocity(moves),
                    (double)(1 << TL_HINT_SHIFT) / (double)(tl_grain(form) * TL_FINE));
}

/* Returns false, with nothing filled in, if the field has no velocity. */
TL_INLINE bool fill_gliding(const filling *k, tl_smooth field) {
  tl_moves moves = moves_of(k, field);
  if (tl_field_paused(moves.motion) >= k->settle_ticks) return false;
  float horizon = CURVE_SECONDS * (float)k->tracks->rules->tick_rate;
  tl_f32x4 velocity;
  if (!is_slow(k) || !tl_stutters(moves, &velocity)) velocity = tl_aim(moves, horizon);
  if (tl_is_zero(velocity)) return false;
  tl_form form = fill_lanes(k, field, TL_GLIDING, moving_lanes(moves.motion, k->settle_ticks));
  /* The glide also makes up for the rounding of where it starts. */
  tl_f32x4 roundings = {0};
  for (unsigned i = 0; i < field.width; i++) {
    int64_t rounding = k->entity->lanes[field.lane + i].number - k->keyframe->lanes[field.lane + i].number * TL_FINE;
    roundings[moves.motion.first + i] =
        (float)(field.circle ? tl_short_way(rounding, field.circle * TL_FINE) : rounding);
  }
  fill_velocities(k, field, form.moving, velocity + roundings / horizon,
                  (double)(1 << k->tracks->glide_shift) / (double)(tl_grain(form) * TL_FINE));
  return true;
}

typedef enum stepping { STOPS, LINGERS, STEPS } stepping;

/* How a field that does not glide goes on. */
TL_INLINE stepping stepping_of(const filling *k, tl_smooth field) {
  tl_moves moves = moves_of(k, field);
  int64_t paused = tl_field_paused(moves.motion), settle_ticks = k->settle_ticks;
  bool has_stepped = was_stepping(k, field);
  int64_t since = has_stepped ? k->tick - k->last->tick : tl_max(k->last ? k->period : 0, 2);
  if (paused < tl_min(since, settle_ticks) &&
      (k->is_backdated || !tl_is_zero(has_stepped ? tl_field_change(moves.motion, 0) : tl_velocity(moves))))
    return STEPS;
  tl_f32x4 mean;
  if (is_slow(k) && paused < tl_min(TL_STUTTER_TICKS, settle_ticks) && (has_stepped || tl_stutters(moves, &mean)))
    return STEPS;
  return has_stepped && paused < LINGER_SETTLES * settle_ticks ? LINGERS : STOPS;
}

TL_INLINE void fill_smooth_fields(const filling *k, uint64_t fields, uint64_t may_glide) {
  uint64_t gliding = 0, steps = 0, lingering = 0;
  TL_EACH_SMOOTH(field, k->kind, fields, {
    if (may_glide >> field.index & 1) {
      gliding |= (uint64_t)fill_gliding(k, field) << field.index;
    } else {
      stepping found = stepping_of(k, field);
      steps |= (uint64_t)(found == STEPS) << field.index;
      lingering |= (uint64_t)(found == LINGERS) << field.index;
    }
  });
  /* While keyframes flow anyway, a field that pauses is cheaper left stepping than stopped and started. */
  if (steps) steps |= lingering;
  TL_EACH_SMOOTH(field, k->kind, fields & ~gliding, {
    if (steps >> field.index & 1)
      fill_stepping(k, field);
    else
      fill_lanes(k, field, TL_RESTING, 0);
  });
  k->keyframe->glides = gliding;
  k->keyframe->steps = steps;
}

/* Steps follow one another anyway, and a slower tier is allowed its errors. */
TL_INLINE uint8_t sharpness_of(const filling *k, const tl_tier *tier, uint64_t tolerant) {
  if (!(tolerant & 1) || k->kind->position == TL_NO_FIELD || k->keyframe->steps ||
      tier->period > k->tracks->rules->fastest_period)
    return 0;
  tl_moves moves = moves_of(k, tl_smooth_at(k->kind, 0));
  tl_f32x4 change = tl_field_change(moves.motion, 0) - tl_field_change(moves.motion, 2);
  double sharpness = sqrtf(tl_dot4(change, change)) * k->tracks->rules->tick_rate / 4 / moves.tolerance;
  return moves.count > 2 ? (uint8_t)(sharpness < UINT8_MAX ? sharpness : UINT8_MAX) : 0;
}

TL_NOINLINE static void fill_without_extrapolation(filling k, uint64_t fields) {
  TL_EACH_BIT (f, fields) fill_lanes(&k, tl_smooth_at(k.kind, f), TL_RESTING, 0);
  if (k.kind->position == TL_NO_FIELD || !(fields & 1)) return;
  tl_moves moves = moves_of(&k, tl_smooth_at(k.kind, 0));
  moves.tolerance = 0;
  fill_velocities(&k, tl_smooth_at(k.kind, 0), 15, tl_velocity(moves), 1);
}

/* Whether a client that draws straight from the last keyframe to this one is within the tolerance on the tick between.
 */
static bool covers_skipped_tick(const filling *k, uint64_t fields) {
  TL_EACH_BIT (f, fields) {
    tl_smooth field = tl_smooth_at(k->kind, f);
    tl_moves moves = moves_of(k, field);
    double before[TL_WIDTH_MAX], after[TL_WIDTH_MAX], velocities[TL_WIDTH_MAX], squared = 0;
    tl_keyframe_error(field, k->tracks, k->last, k->entity, k->kind, (tl_form){0}, before, velocities);
    tl_keyframe_error(field, k->tracks, k->keyframe, k->entity, k->kind, (tl_form){0}, after, velocities);
    tl_f32x4 change = tl_field_change(moves.motion, 0);
    for (unsigned i = 0; i < field.width; i++)
      squared += tl_square((before[i] + after[i]) / 2 - change[moves.motion.first + i]);
    if (squared > tl_square(moves.tolerance)) return false;
  }
  return true;
}

/* Whether the entity on the last tick is known exactly, and differed only in its smooth fields. */
static bool may_backdate(const filling *k, const tl_track *track, uint64_t fields) {
  TL_EACH_BIT (f, fields) {
    tl_f32x4 change = tl_field_change(moves_of(k, tl_smooth_at(k->kind, f)).motion, 0);
    if (tl_dot4(change, change) >= 0x1p48F) return false;
  }
  return track->group && !track->stale && !track->is_forced;
}

/* For a keyframe two ticks after a step. If the tick between would be drawn wrongly, that tick gets the keyframe
 * instead, which still reaches clients before they draw it. */
TL_NOINLINE static void backdate_if_needed(filling k, tl_track *track, uint64_t tolerant, uint8_t short_glides) {
  uint64_t fields = k.kind->visible[track->audience] & k.kind->smooth;
  if (covers_skipped_tick(&k, tolerant) || !may_backdate(&k, track, fields)) return;
  k.keyframe->tick--;
  k.keyframe->is_backdated = k.is_backdated = true;
  track->short_glides = short_glides;
  memset(k.velocities, 0, k.kind->smooth_lanes * sizeof *k.velocities);
  fill_smooth_fields(&k, fields, 0);
  k.keyframe->sharpness = sharpness_of(&k, tl_tier_at(k.tracks->rules, track->tier), tolerant);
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
  const tl_lane *from = TL_DISCRETE_LANES(kind, entity->lanes);
  tl_lane *to = TL_DISCRETE_LANES(kind, keyframe->lanes);
  TL_EACH_BIT (f, visible & ~(kind->smooth | kind->refs | kind->bulk | kind->animations)) to[f] = from[f];
  TL_EACH_BIT (f, visible & kind->animations) to[f].number = tl_animation_lane(entity, &kind->fields.items[f]);
  if (TL_LIKELY(!(kind->bulk | kind->refs))) return;
  TL_EACH_BIT (f, visible & kind->bulk & ~kind->refs) fill_discrete(keyframe, kind, f, entity->lanes);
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

  const tl_keyframe *last = track->keyframe;
  tl_narrowed room;
  const tl_tier_kind *settings = tl_track_precisions(track, tier, kind, &room);
  const filling k = {.tracks = tracks,
                     .entity = entity,
                     .kind = kind,
                     .precisions = settings->fields,
                     .motions = tl_motions(world, entity),
                     .layout = &world->layouts[entity->kind],
                     .last = last,
                     .last_forms = tl_keyframe_forms(last ? last : keyframe, kind),
                     .keyframe = keyframe,
                     .velocities = tl_keyframe_velocities(keyframe, kind),
                     .forms = tl_keyframe_forms(keyframe, kind),
                     .tick = world->tick,
                     .period = keyframe->period,
                     .settle_ticks = tracks->settle_ticks,
                     .move_count = (unsigned)tl_min(world->tick - entity->jumped, TL_MOTION_TICKS),
                     .is_backdated = false};
  uint64_t fields = kind->visible[track->audience] & kind->smooth, tolerant = fields & settings->tolerant;
  if (TL_UNLIKELY(track->never_extrapolates)) return fill_without_extrapolation(k, fields), keyframe;
  uint8_t short_glides = track->short_glides;
  fill_smooth_fields(&k, fields, chooses_steps(&k, track, tier, tolerant) ? 0 : tolerant);
  keyframe->sharpness = sharpness_of(&k, tier, tolerant);
  if (TL_UNLIKELY(tolerant && last && last->steps && last->period == 1 && k.tick == last->tick + 2))
    backdate_if_needed(k, track, tolerant, short_glides);
  return keyframe;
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
