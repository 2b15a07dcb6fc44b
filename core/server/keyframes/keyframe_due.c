/* Decides when a track needs a new keyframe. This is the server's half of dead reckoning: it runs the client's
 * prediction, and stays silent while that is within the tier's tolerance. */
#include "server/keyframes/tracks.h"

static bool holds_exactly(const tl_keyframe *keyframe, const tl_entity *entity, const tl_field *field) {
  bool same = true;
  for (unsigned i = field->lane; i < field->lane + field->width; i++)
    same &= keyframe->lanes[i].number == tl_steps_of(field, entity->lanes[i].number);
  return same;
}

/* In tolerances, and in tolerances a tick: see tl_track. */
typedef struct error_bounds {
  float error, drift;
} error_bounds;

/* Whether what a client draws from the keyframe is within the tolerance. It also raises `found` to what it measured. */
TL_INLINE bool is_on_track(const tl_field *field, unsigned width, const tl_tracks *tracks, const tl_keyframe *keyframe,
                           const tl_entity *entity, const tl_kind *kind, tl_form form, const tl_tier_field *precision,
                           error_bounds *found) {
  const tl_lane *lanes = entity->lanes + field->lane, *sent = keyframe->lanes + field->lane;
  const tl_motion *motions = tl_motions(entity, kind) + field->lane;
  const int32_t *velocities = tl_keyframe_velocities(keyframe, kind) + field->lane;
  double scale = form.grain * tracks->per_glide, age = (double)(tracks->world->tick - keyframe->tick);
  double misses[2] = {0}, drifts[2] = {0};
  /* The second of each is for the opposite quaternion, which is the same rotation. */
  for (unsigned side = 0; side < (width == 4 ? 2U : 1U); side++) {
    for (unsigned i = 0; i < width; i++) {
      int64_t sign = side ? -1 : 1;
      double velocity = velocities[i] * scale;
      double miss = (double)(sign * lanes[i].number - sent[i].number * TL_FINE) - velocity * age;
      double drift = (double)sign * motions[i].change - velocity;
      if (width == 1 && field->circle) miss = (double)tl_short_way((int64_t)miss, field->circle * TL_FINE);
      misses[side] = i ? misses[side] + miss * miss : miss * miss;
      drifts[side] = i ? drifts[side] + drift * drift : drift * drift;
    }
  }
  bool is_opposite = width == 4 && misses[1] < misses[0];
  float drift = (float)sqrt(is_opposite ? drifts[1] : drifts[0]) * precision->per_tolerance;
  found->drift = found->drift > drift ? found->drift : drift;
  if (!(precision->tolerance > 0)) return false;
  float error = (float)sqrt(is_opposite ? misses[1] : misses[0]) * precision->per_tolerance;
  found->error = found->error > error ? found->error : error;
  return error <= 1;
}

TL_INLINE tl_keyframe_due smooth_due(const tl_field *field, unsigned width, const tl_tracks *tracks, tl_track *track,
                                     const tl_entity *entity, const tl_kind *kind, size_t f,
                                     const tl_tier_field *precision, error_bounds *found) {
  const tl_keyframe *keyframe = track->keyframe;
  tl_form form = tl_keyframe_forms(keyframe, kind)[f];
  int64_t now = tracks->world->tick;
  bool is_close = is_on_track(field, width, tracks, keyframe, entity, kind, form, precision, found);
  if (track->never_extrapolates && (int)f == kind->position &&
      tl_keyframe_has_velocity(keyframe, kind, kind->fields.items->width)) {
    if (!tl_has_velocity(field, tl_motions(entity, kind))) return TL_DUE_NOW;
    if (holds_exactly(keyframe, entity, field)) return TL_DUE_LATER;
  }
  if (form.mode == TL_RESTING && holds_exactly(keyframe, entity, field)) return TL_NOT_DUE;
  if (now - tl_step_ticks(entity, kind)[f] >= tracks->settle_ticks) return TL_DUE_NOW;
  if (form.mode == TL_GLIDING && now - keyframe->tick >= TL_GLIDE_TICKS_MAX) return TL_DUE_NOW;
  if (is_close) return TL_DUE_LATER;
  found->error = 1;
  /* Wait one tick to tell a leap from the start of a walk. A slow tier could not correct a wrong guess for a period. */
  bool is_unclear = entity->moving >> f & 1 && !tl_has_velocity(field, tl_motions(entity, kind));
  if (!is_unclear || track->was_postponed || keyframe->period == 1) return TL_DUE_NOW;
  track->was_postponed = true;
  return TL_DUE_LATER;
}

static bool same_discrete(const tl_field *field, const tl_keyframe *keyframe, const tl_entity *entity) {
  tl_lane a = keyframe->lanes[field->lane], b = entity->lanes[field->lane];
  if (field->type == TL_ANIMATION) b.number += entity->animated;
  return tl_is_bulk(field->type) ? tl_blob_equal(a.blob, b.blob) : a.number == b.number;
}

static tl_keyframe_due discrete_due(const tl_tracks *tracks, tl_track *track, const tl_entity *entity,
                                    const tl_kind *kind, const tl_tier_kind *settings) {
  TL_EACH_BIT (f, track->stale) {
    const tl_field *field = &kind->fields.items[f];
    tl_lane now = entity->lanes[field->lane], sent = track->keyframe->lanes[field->lane];
    double tolerance = settings->fields[f].tolerance;
    if (same_discrete(field, track->keyframe, entity))
      track->stale &= ~TL_BIT(f);
    else if (tolerance == 0 || fabs((double)now.number - (double)sent.number) > tolerance ||
             (uint32_t)tracks->world->tick - track->stale_tick >= tracks->settle_ticks)
      return TL_DUE_NOW;
  }
  return track->stale ? TL_DUE_LATER : TL_NOT_DUE;
}

static bool has_new_step(const tl_tracks *tracks, const tl_entity *entity, const tl_kind *kind, uint64_t fields) {
  TL_EACH_BIT (f, fields & kind->smooth)
    if (tl_step_ticks(entity, kind)[f] == tracks->world->tick) return true;
  return fields & ~kind->smooth;
}

static bool is_forced(const tl_tracks *tracks, const tl_entity *entity, const tl_kind *kind,
                      const tl_tier_kind *settings, uint64_t changed) {
  return entity->flags & (TL_JUMPED | TL_FORCE_KEYFRAME) ||
         (entity->flags & TL_REFS_CLEARED && changed & entity->cleared_refs) ||
         (changed & settings->immediate && has_new_step(tracks, entity, kind, changed & settings->immediate));
}

void tl_prefilter_init(tl_prefilter *prefilter, const tl_rules *rules, const tl_kind *kind) {
  *prefilter = (tl_prefilter){.eventful = ~kind->smooth};
  for (unsigned t = 0; t < TL_TIERS_MAX; t++) {
    const tl_tier_kind *settings = &tl_tier_at(rules, t)->kinds[kind->index];
    prefilter->eventful |= settings->immediate;
    for (unsigned audience = 0; audience < TL_AUDIENCES; audience++)
      TL_EACH_BIT (f, kind->visible[audience] & kind->smooth) {
        float *weight = (float *)&prefilter->weights[t][audience] + tl_min((int64_t)f, TL_ACCELERATIONS - 1);
        *weight = fmaxf(*weight, settings->fields[f].per_tolerance);
      }
  }
}

/* The error cannot grow faster than the drift, nor the drift faster than the entity accelerates. So on most ticks these
 * two bounds show that the keyframe is still good, and it need not be read. */
TL_INLINE bool may_be_due(tl_track *track, const tl_prefilter *prefilter, const tl_accelerations *accelerations,
                          int64_t now) {
  tl_accelerations sizes = *accelerations * prefilter->weights[track->tier][track->audience];
  sizes += (tl_accelerations){sizes[2], sizes[3], sizes[2], sizes[3]};
  track->error += track->drift += sizes[0] > sizes[1] ? sizes[0] : sizes[1];
  return (now >= track->next_allowed) & ((track->error >= 1) | !track->sure_ticks--);
}

bool tl_tracks_prefilter(tl_track_worker *track_worker, const tl_entity *entity,
                         const tl_accelerations *accelerations) {
  const tl_tracks *tracks = track_worker->tracks;
  const tl_kind *kind = tl_kind_of(tracks->world, entity);
  int64_t now = tracks->world->tick;
  bool stays_awake = false;
  for (uint32_t at = entity->tracks; at; at = tracks->all.items[at].next) {
    tl_track *track = &tracks->all.items[at];
    uint64_t changed = entity->changed & kind->visible[track->audience];
    if (changed & ~kind->smooth) {
      track->stale |= changed & ~kind->smooth;
      track->stale_tick = (uint32_t)now;
      track->error = 1;
    }
    bool needs_check = may_be_due(track, &tracks->prefilters[entity->kind], accelerations, now * TL_TICK_PARTS);
    if (changed | entity->flags)
      needs_check |=
          is_forced(tracks, entity, kind, &tl_tier_at(tracks->rules, track->tier)->kinds[entity->kind], changed);
    track_worker->to_check.items[track_worker->to_check.count] = at;
    track_worker->to_check.count += needs_check;
    stays_awake |= !needs_check;
  }
  return stays_awake;
}

/* The lists are walked in step and without branches, so that their cache misses overlap. */
TL_CLONED void tl_tracks_prefilter_movers(tl_track_worker *track_worker, const tl_prefilter *prefilter,
                                          const tl_accelerations *accelerations, tl_mover *movers, size_t count) {
  tl_track *all = track_worker->tracks->all.items;
  int64_t now = track_worker->tracks->world->tick * TL_TICK_PARTS;
  uint32_t *to_check = track_worker->to_check.items + track_worker->to_check.count;
  for (tl_mover *end = movers + count, *kept; end != movers; end = kept) {
    kept = movers;
    for (const tl_mover *mover = movers; mover != end; mover++) {
      tl_track *track = &all[ *to_check = mover->track];
      to_check += may_be_due(track, prefilter, &accelerations[mover->accelerations], now);
      uint32_t next = track->next;
      TL_PREFETCH(&all[next]);
      *kept = (tl_mover){next, mover->accelerations};
      kept += next != 0;
    }
  }
  track_worker->to_check.count = (uint32_t)(to_check - track_worker->to_check.items);
}

TL_CLONED tl_keyframe_due tl_track_keyframe_due(const tl_tracks *tracks, tl_track *track, const tl_entity *entity,
                                                const tl_kind *kind) {
  const tl_tier_kind *settings = &tl_tier_at(tracks->rules, track->tier)->kinds[entity->kind];
  uint64_t visible = kind->visible[track->audience];
  track->error = 1;
  if (is_forced(tracks, entity, kind, settings, entity->changed & visible)) return TL_DUE_NOW;
  tl_keyframe_due due = track->stale ? discrete_due(tracks, track, entity, kind, settings) : TL_NOT_DUE;
  if (due == TL_DUE_NOW) return due;
  error_bounds found = {0};
  int64_t sure_ticks = tl_min(tracks->settle_ticks / 2, UINT8_MAX);
  TL_EACH_BIT (f, visible & kind->smooth) {
    if (tl_keyframe_forms(track->keyframe, kind)[f].mode == TL_STEPPING) return TL_DUE_NOW;
    tl_keyframe_due own = TL_BY_WIDTH(&kind->fields.items[f], smooth_due, tracks, track, entity, kind, (size_t)f,
                                      &settings->fields[f], &found);
    if (own == TL_DUE_NOW) return own;
    if (own == TL_NOT_DUE) continue;
    due = own;
    sure_ticks =
        tl_clamp(tl_step_ticks(entity, kind)[f] + tracks->settle_ticks - tracks->world->tick - 1, 0, sure_ticks);
  }
  if (due == TL_NOT_DUE || track->stale) return due;
  track->error = found.error;
  track->drift = found.drift;
  /* Coming to rest must be noticed on its exact tick. Hidden fields affect the bounds, so they must not time it. */
  track->sure_ticks = (uint8_t)sure_ticks;
  return due;
}

bool tl_keyframe_is_settled(const tl_tracks *tracks, const tl_keyframe *keyframe, const tl_entity *entity) {
  const tl_kind *kind = tl_kind_of(tracks->world, entity);
  if (entity->moving & kind->visible[keyframe->audience] || keyframe->jumped != entity->jumped ||
      keyframe->owner != entity->owner || !tl_keyframe_is_still(keyframe, kind))
    return false;
  TL_EACH_BIT (f, kind->visible[keyframe->audience]) {
    const tl_field *field = &kind->fields.items[f];
    if (!(kind->smooth >> f & 1 ? holds_exactly(keyframe, entity, field) : same_discrete(field, keyframe, entity)))
      return false;
  }
  return true;
}
