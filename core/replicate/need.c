/* When a track needs a keyframe. */
#include "replicate/tracks.h"

static bool holds_exactly(const tl_key *key, const tl_entity *entity, const tl_field *field) {
  bool same = true;
  for (unsigned i = field->lane; i < field->lane + field->width; i++)
    same &= key->lanes[i].number == tl_steps_of(field, entity->lanes[i].number);
  return same;
}

typedef struct bounds {
  float error, drift;
} bounds;

/* Whether what a client draws from the key is within the tolerance. It also raises the bounds. */
TL_INLINE bool is_on_track(const tl_field *field, unsigned width, const tl_tracks *tracks, const tl_key *key,
                           const tl_entity *entity, const tl_kind *kind, tl_form form, const tl_precision *precision,
                           bounds *found) {
  const tl_lane *lanes = entity->lanes + field->lane, *sent = key->lanes + field->lane;
  const tl_motion *motions = tl_motions(entity, kind) + field->lane;
  const int32_t *velocities = tl_key_velocities(key, kind) + field->lane;
  double scale = form.grain * tracks->per_glide, age = (double)(tracks->world->tick - key->tick);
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

static bool tells_of_motion(const tl_key *key, const tl_kind *kind) {
  bool found = false;
  for (unsigned i = 0; i < kind->fields.items->width; i++) found |= tl_key_velocities(key, kind)[i] != 0;
  return found;
}

TL_INLINE tl_need smooth_need(const tl_field *field, unsigned width, const tl_tracks *tracks, tl_track *track,
                              const tl_entity *entity, const tl_kind *kind, size_t f, const tl_precision *precision,
                              bounds *found) {
  const tl_key *key = track->key;
  tl_form form = tl_key_forms(key, kind)[f];
  int64_t now = tracks->world->tick;
  bool is_close = is_on_track(field, width, tracks, key, entity, kind, form, precision, found);
  if (track->is_held && (int)f == kind->position && tells_of_motion(key, kind)) {
    if (!tl_has_velocity(field, tl_motions(entity, kind))) return TL_NEED_KEY;
    if (holds_exactly(key, entity, field)) return TL_NEED_WATCHING;
  }
  if (form.mode == TL_RESTING && holds_exactly(key, entity, field)) return TL_NEED_NOTHING;
  if (now - tl_step_ticks(entity, kind)[f] >= tracks->settle_ticks) return TL_NEED_KEY;
  if (form.mode == TL_GLIDING && now - key->tick >= TL_GLIDE_TICKS_MAX) return TL_NEED_KEY;
  if (is_close) return TL_NEED_WATCHING;
  found->error = 1;
  /* One more tick tells a leap from the start of a walk, which a slow tier could not put right for a whole period. */
  bool is_unclear = entity->coasting >> f & 1 && !tl_has_velocity(field, tl_motions(entity, kind));
  if (!is_unclear || track->was_postponed || key->period == 1) return TL_NEED_KEY;
  track->was_postponed = true;
  return TL_NEED_WATCHING;
}

static bool same_discrete(const tl_field *field, const tl_key *key, const tl_entity *entity) {
  tl_lane a = key->lanes[field->lane], b = entity->lanes[field->lane];
  if (field->type == TL_ANIMATION) b.number += entity->animated;
  return tl_is_bulk(field->type) ? tl_blob_equal(a.blob, b.blob) : a.number == b.number;
}

static tl_need discrete_need(const tl_tracks *tracks, tl_track *track, const tl_entity *entity, const tl_kind *kind,
                             const tl_plan *plan) {
  TL_EACH_BIT (f, track->stale) {
    const tl_field *field = &kind->fields.items[f];
    tl_lane now = entity->lanes[field->lane], sent = track->key->lanes[field->lane];
    double tolerance = plan->precisions[f].tolerance;
    if (same_discrete(field, track->key, entity))
      track->stale &= ~TL_BIT(f);
    else if (tolerance == 0 || fabs((double)now.number - (double)sent.number) > tolerance ||
             (uint32_t)tracks->world->tick - track->stale_tick >= tracks->settle_ticks)
      return TL_NEED_KEY;
  }
  return track->stale ? TL_NEED_WATCHING : TL_NEED_NOTHING;
}

static bool has_news(const tl_tracks *tracks, const tl_entity *entity, const tl_kind *kind, uint64_t fields) {
  TL_EACH_BIT (f, fields & kind->smooth)
    if (tl_step_ticks(entity, kind)[f] == tracks->world->tick) return true;
  return fields & ~kind->smooth;
}

static bool is_forced(const tl_tracks *tracks, const tl_entity *entity, const tl_kind *kind, const tl_plan *plan,
                      uint64_t changed) {
  return entity->flags & (TL_JUMPED | TL_RESTATED) || (entity->flags & TL_UNLINKED && changed & entity->unlinked) ||
         (changed & plan->immediate && has_news(tracks, entity, kind, changed & plan->immediate));
}

void tl_sieve_init(tl_sieve *sieve, const tl_rules *rules, const tl_kind *kind) {
  *sieve = (tl_sieve){.eventful = ~kind->smooth};
  for (unsigned t = 0; t < TL_TIERS_MAX; t++) {
    const tl_plan *plan = &tl_tier_at(rules, t)->plans[kind->index];
    sieve->eventful |= plan->immediate;
    for (unsigned audience = 0; audience < TL_AUDIENCES; audience++)
      TL_EACH_BIT (f, kind->visible[audience] & kind->smooth) {
        float *weight = (float *)&sieve->weights[t][audience] + tl_min((int64_t)f, TL_SWERVES - 1);
        *weight = fmaxf(*weight, plan->precisions[f].per_tolerance);
      }
  }
}

/* The error cannot grow faster than the drift, nor the drift faster than the entity swerves. So on most ticks these
 * two numbers show that the key is good without reading it. */
TL_INLINE bool is_doubtful(tl_track *track, const tl_sieve *sieve, const tl_swerves *swerves, int64_t now) {
  tl_swerves sizes = *swerves * sieve->weights[track->tier][track->audience];
  sizes += (tl_swerves){sizes[2], sizes[3], sizes[2], sizes[3]};
  track->error += track->drift += sizes[0] > sizes[1] ? sizes[0] : sizes[1];
  return (now >= track->next_allowed) & ((track->error >= 1) | !track->sure_ticks--);
}

bool tl_tracks_screen(tl_hand *hand, const tl_entity *entity, const tl_swerves *swerves) {
  const tl_tracks *tracks = hand->tracks;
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
    bool is_set_aside = is_doubtful(track, &tracks->sieves[entity->kind], swerves, now * TL_TICK_PARTS);
    if (changed | entity->flags)
      is_set_aside |=
          is_forced(tracks, entity, kind, &tl_tier_at(tracks->rules, track->tier)->plans[entity->kind], changed);
    hand->doubtful.items[hand->doubtful.count] = at;
    hand->doubtful.count += is_set_aside;
    stays_awake |= !is_set_aside;
  }
  return stays_awake;
}

/* The lists are walked abreast and without branches, so that their misses overlap. */
TL_CLONED void tl_tracks_screen_movers(tl_hand *hand, const tl_sieve *sieve, const tl_swerves *swerves,
                                       tl_mover *movers, size_t count) {
  tl_track *all = hand->tracks->all.items;
  int64_t now = hand->tracks->world->tick * TL_TICK_PARTS;
  uint32_t *doubtful = hand->doubtful.items + hand->doubtful.count;
  for (tl_mover *end = movers + count, *kept; end != movers; end = kept) {
    kept = movers;
    for (const tl_mover *mover = movers; mover != end; mover++) {
      tl_track *track = &all[ *doubtful = mover->track];
      doubtful += is_doubtful(track, sieve, &swerves[mover->swerves], now);
      uint32_t next = track->next;
      __builtin_prefetch(&all[next]);
      *kept = (tl_mover){next, mover->swerves};
      kept += next != 0;
    }
  }
  hand->doubtful.count = (uint32_t)(doubtful - hand->doubtful.items);
}

TL_CLONED tl_need tl_track_need(const tl_tracks *tracks, tl_track *track, const tl_entity *entity,
                                const tl_kind *kind) {
  const tl_plan *plan = &tl_tier_at(tracks->rules, track->tier)->plans[entity->kind];
  uint64_t visible = kind->visible[track->audience];
  track->error = 1;
  if (is_forced(tracks, entity, kind, plan, entity->changed & visible)) return TL_NEED_KEY;
  tl_need need = track->stale ? discrete_need(tracks, track, entity, kind, plan) : TL_NEED_NOTHING;
  if (need == TL_NEED_KEY) return need;
  bounds found = {0};
  int64_t sure_ticks = tl_min(tracks->settle_ticks / 2, UINT8_MAX);
  TL_EACH_BIT (f, visible & kind->smooth) {
    if (tl_key_forms(track->key, kind)[f].mode == TL_STEPPING) return TL_NEED_KEY;
    tl_need own = TL_BY_WIDTH(&kind->fields.items[f], smooth_need, tracks, track, entity, kind, (size_t)f,
                              &plan->precisions[f], &found);
    if (own == TL_NEED_KEY) return own;
    if (own == TL_NEED_NOTHING) continue;
    need = own;
    sure_ticks =
        tl_clamp(tl_step_ticks(entity, kind)[f] + tracks->settle_ticks - tracks->world->tick - 1, 0, sure_ticks);
  }
  if (need == TL_NEED_NOTHING || track->stale) return need;
  track->error = found.error;
  track->drift = found.drift;
  /* Coming to rest is noticed on its very tick, and not when the bounds, which hidden fields sway, next run out. */
  track->sure_ticks = (uint8_t)sure_ticks;
  return need;
}

bool tl_key_is_settled(const tl_tracks *tracks, const tl_key *key, const tl_entity *entity) {
  const tl_kind *kind = tl_kind_of(tracks->world, entity);
  if (entity->coasting & kind->visible[key->audience] || key->jumped != entity->jumped || key->owner != entity->owner ||
      !tl_key_is_still(key, kind))
    return false;
  TL_EACH_BIT (f, kind->visible[key->audience]) {
    const tl_field *field = &kind->fields.items[f];
    if (!(kind->smooth >> f & 1 ? holds_exactly(key, entity, field) : same_discrete(field, key, entity))) return false;
  }
  return true;
}
