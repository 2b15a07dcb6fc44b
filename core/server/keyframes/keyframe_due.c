/* Decides when a track needs a new keyframe. This is the server's half of dead reckoning: it runs the client's
 * prediction, and stays silent while that is within the tier's tolerance. */
#include "server/keyframes/tracks.h"
#include "server/keyframes/velocity.h"
#include "world/animators.h"

#define WAITING_TOLERANCES 1.5

TL_INLINE bool holds_exactly(tl_smooth field, const tl_keyframe *keyframe, const tl_entity *entity) {
  bool same = true;
  for (unsigned i = field.lane; i < field.lane + field.width; i++)
    same &= keyframe->lanes[i].number == tl_whole_steps(entity->lanes[i].number, field.circle);
  return same;
}

TL_INLINE tl_keyframe_due smooth_due(tl_smooth field, const tl_tracks *tracks, const tl_track *track,
                                     const tl_entity *entity, const tl_kind *kind, double tolerance) {
  const tl_keyframe *keyframe = track->keyframe;
  tl_form form = tl_keyframe_forms(keyframe, kind)[field.index];
  tl_moves moves = tl_moves_of(tracks->world, entity, field, tolerance);
  if (TL_UNLIKELY(track->never_extrapolates) && (int)field.index == kind->position &&
      tl_keyframe_has_velocity(keyframe, kind, field.width)) {
    if (tl_is_zero(tl_velocity(moves))) return TL_DUE_NOW;
    if (holds_exactly(field, keyframe, entity)) return TL_DUE_LATER;
  }
  if (form.mode == TL_RESTING && holds_exactly(field, keyframe, entity)) return TL_NOT_DUE;
  tl_keyframe_due due = tolerance > 0 ? TL_DUE_SOON : TL_DUE_NOW;
  if (track->was_postponed && keyframe->period == 1) due = TL_DUE_NOW;
  if (tl_field_paused(moves.motion) >= tracks->settle_ticks) return due;
  if (form.mode == TL_GLIDING && tracks->world->tick - keyframe->tick >= TL_GLIDE_TICKS_MAX) return due;
  double errors[TL_WIDTH_MAX], velocities[TL_WIDTH_MAX];
  double squared = tl_keyframe_error(field, tracks, keyframe, entity, kind, form, errors, velocities);
  if (tolerance > 0 && squared <= tl_square(tolerance * TL_FINE)) return TL_DUE_LATER;
  /* Glides that have barely drifted are corrected on even ticks, so that they share packets. A client spreads a small
   * correction over two ticks, which hides the wait. */
  if (keyframe->period == 1 && tracks->world->tick % 2 && form.mode == TL_GLIDING &&
      squared <= tl_square(WAITING_TOLERANCES * tolerance * TL_FINE))
    return TL_DUE_NEXT_TICK;
  /* A slow tier could not correct a wrong guess for a period, so it waits a tick to tell a leap from the start of a
   * walk. Any other would only date the leap wrongly, and an avatar whose inputs come in bursts leaps all the time. */
  bool is_unclear = keyframe->period > 2 && !track->was_postponed && !tl_is_zero(tl_field_change(moves.motion, 0)) &&
                    tl_is_zero(tl_velocity(moves));
  return is_unclear ? TL_DUE_NEXT_TICK : due;
}

static bool same_discrete(const tl_field *field, const tl_keyframe *keyframe, const tl_entity *entity) {
  tl_lane a = keyframe->lanes[field->lane], b = entity->lanes[field->lane];
  if (field->type == TL_ANIMATION) b.number = tl_animation_lane(entity, field);
  return tl_is_bulk(field->type) ? tl_blob_equal(a.blob, b.blob) : a.number == b.number;
}

static tl_keyframe_due discrete_due(const tl_tracks *tracks, tl_track *track, const tl_entity *entity,
                                    const tl_kind *kind, const tl_tier *tier) {
  TL_EACH_BIT (f, track->stale) {
    const tl_field *field = &kind->fields.items[f];
    tl_lane now = entity->lanes[field->lane], sent = track->keyframe->lanes[field->lane];
    double tolerance = tier->kinds[kind->index].fields[f].tolerance;
    if (same_discrete(field, track->keyframe, entity))
      track->stale &= ~TL_BIT(f);
    else if (tolerance == 0 || fabs((double)now.number - (double)sent.number) > tolerance ||
             (uint32_t)tracks->world->tick - track->stale_tick >= tracks->settle_ticks)
      return tier->period > tracks->rules->fastest_period ? TL_DUE_SOON : TL_DUE_NOW;
  }
  return track->stale ? TL_DUE_LATER : TL_NOT_DUE;
}

bool tl_track_is_forced(const tl_tracks *tracks, const tl_track *track, const tl_entity *entity, const tl_kind *kind) {
  uint64_t changed = entity->changed & kind->visible[track->audience] & ~kind->refs;
  if (entity->flags & (TL_JUMPED | TL_FORCE_KEYFRAME)) return true;
  changed &= tl_track_settings(tracks, track, entity->kind)->immediate;
  TL_EACH_BIT (f, changed & kind->smooth)
    if (!tl_ticks_paused(tracks->world, entity, f)) return true;
  return changed & ~kind->smooth;
}

/* The playback delay has room for a step on every second tick, since a client draws straight between two. The tick
 * between them is judged once both are known: see tl_track_make_keyframe. */
TL_INLINE bool may_skip_step(const tl_tracks *tracks, const tl_track *track, const tl_entity *entity,
                             const tl_kind *kind, const tl_tier *tier) {
  if (tier->period > TL_TICK_PARTS || tracks->world->tick != track->keyframe->tick + 1) return false;
  tl_narrowed room;
  const tl_tier_field *precisions = tl_track_precisions(track, tier, kind, &room)->fields;
  TL_EACH_SMOOTH(field, kind, kind->visible[track->audience] & kind->smooth, {
    if (!precisions[field.index].whole_tolerance &&
        (tl_keyframe_forms(track->keyframe, kind)[field.index].mode != TL_RESTING ||
         !holds_exactly(field, track->keyframe, entity)))
      return false;
  });
  return true;
}

TL_CLONED tl_keyframe_due tl_track_keyframe_due(const tl_tracks *tracks, tl_track *track, const tl_entity *entity,
                                                const tl_kind *kind) {
  const tl_tier *tier = tl_tier_at(tracks->rules, track->tier);
  if (track->is_forced) return TL_DUE_NOW;
  tl_keyframe_due due = track->stale ? discrete_due(tracks, track, entity, kind, tier) : TL_NOT_DUE;
  if (track->keyframe->steps)
    return due < TL_DUE_SOON && may_skip_step(tracks, track, entity, kind, tier) ? TL_DUE_NEXT_TICK : TL_DUE_NOW;
  tl_narrowed room;
  const tl_tier_field *precisions = tl_track_precisions(track, tier, kind, &room)->fields;
  TL_EACH_SMOOTH(field, kind, due == TL_DUE_NOW ? 0 : kind->visible[track->audience] & kind->smooth, {
    tl_keyframe_due own = smooth_due(field, tracks, track, entity, kind, precisions[field.index].tolerance);
    due = own > due ? own : due;
  });
  return due;
}

bool tl_keyframe_is_settled(const tl_tracks *tracks, const tl_keyframe *keyframe, const tl_entity *entity) {
  const tl_kind *kind = tl_kind_of(tracks->world, entity);
  if (keyframe->jumped != entity->jumped || keyframe->owner != entity->owner || keyframe->glides || keyframe->steps)
    return false;
  TL_EACH_BIT (f, kind->visible[keyframe->audience] & ~kind->refs) {
    tl_smooth field = tl_smooth_at(kind, f);
    if (kind->smooth >> f & 1 ? !holds_exactly(field, keyframe, entity) ||
                                    !tl_is_zero(tl_field_change(tl_field_motion_of(tracks->world, entity, field), 0))
                              : !same_discrete(&kind->fields.items[f], keyframe, entity))
      return false;
  }
  return true;
}
