/* When a track needs a keyframe, and what goes in it. */
#include "replicate/tracks.h"

/* Gliding keyframes are dearer than steps: past this many in a period, stepping wins. The gap stops flapping. */
#define ROUGH 0.55F
#define SMOOTH 0.35F
#define ROUGHNESS_GAIN 0.1F

static bool has_velocity(const tl_field *field, const tl_motion *motions) {
  bool found = false;
  for (unsigned i = 0; i < field->width; i++) found |= motions[field->lane + i].velocity != 0;
  return found;
}

static bool holds_exactly(const tl_key *key, const tl_entity *entity, const tl_field *field) {
  bool same = true;
  for (unsigned i = field->lane; i < field->lane + field->width; i++)
    same &= key->lanes[i].number == tl_steps_of(field, entity->lanes[i].number);
  return same;
}

/* Whether what a client draws from the key is within the tolerance. It also raises the track's bounds. */
TL_INLINE bool is_on_track(const tl_field *field, unsigned width, const tl_tracks *tracks, tl_track *track,
                           const tl_entity *entity, const tl_kind *kind, tl_form form, const tl_precision *precision) {
  const tl_key *key = track->key;
  double scale = (double)(form.grain * TL_FINE) / (double)(1 << tracks->glide_shift),
         age = (double)(tracks->world->tick - key->tick);
  double misses[2] = {0}, drifts[2] = {0};
  /* The second of each is for the opposite quaternion, which is the same rotation. */
  for (unsigned side = 0; side < (width == 4 ? 2U : 1U); side++) {
    for (unsigned i = field->lane; i < field->lane + width; i++) {
      int64_t sign = side ? -1 : 1;
      double velocity = tl_key_velocities(key, kind)[i] * scale;
      double miss = (double)(sign * entity->lanes[i].number - key->lanes[i].number * TL_FINE) - velocity * age;
      double drift = (double)sign * tl_motions(entity, kind)[i].change - velocity;
      if (width == 1 && field->circle) miss = (double)tl_turn((int64_t)miss, field->circle * TL_FINE);
      misses[side] += miss * miss, drifts[side] += drift * drift;
    }
  }
  unsigned side = width == 4 && misses[1] < misses[0];
  float error = precision->tolerance > 0 ? (float)sqrt(misses[side]) * precision->per_tolerance : 0;
  float drift = (float)sqrt(drifts[side]) * precision->per_tolerance;
  track->error = error > track->error ? error : track->error;
  track->drift = drift > track->drift ? drift : track->drift;
  return precision->tolerance > 0 && error <= 1;
}

static tl_need smooth_need(const tl_tracks *tracks, tl_track *track, const tl_entity *entity, const tl_kind *kind,
                           unsigned f, const tl_precision *precision) {
  const tl_field *field = &kind->fields.items[f];
  const tl_key *key = track->key;
  tl_form form = tl_key_forms(key, kind)[f];
  int64_t now = tracks->world->tick;
  if (form.mode == TL_STEPPING) return TL_NEED_KEY;
  bool is_close = TL_BY_WIDTH(field, is_on_track, tracks, track, entity, kind, form, precision);
  if (form.mode == TL_RESTING && holds_exactly(key, entity, field)) return TL_NEED_NOTHING;
  if (now - tl_step_ticks(entity, kind)[f] >= tracks->settle_ticks) return TL_NEED_KEY;
  if (form.mode == TL_GLIDING && now - key->tick >= TL_GLIDE_TICKS_MAX) return TL_NEED_KEY;
  if (is_close) return TL_NEED_WATCHING;
  track->error = 1;
  /* One more tick tells a leap from the start of a walk, which a slow tier could not put right for a whole period. */
  bool is_unclear = entity->coasting >> f & 1 && !has_velocity(field, tl_motions(entity, kind));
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
  return entity->flags & (TL_JUMPED | TL_RESTATED) ||
         (changed & plan->immediate && has_news(tracks, entity, kind, changed & plan->immediate));
}

/* The error cannot grow faster than the drift, nor the drift faster than the entity swerves. So on most ticks these
 * two numbers show that the key is good without reading it. */
bool tl_track_is_doubtful(const tl_tracks *tracks, tl_track *track, const tl_entity *entity,
                          const tl_swerves *swerves) {
  const tl_kind *kind = tl_kind_of(tracks->world, entity);
  const tl_plan *plan = &tl_tier_at(tracks->rules, track->tier)->plans[entity->kind];
  uint64_t visible = kind->visible[track->audience], changed = entity->changed & visible;
  int64_t now = tracks->world->tick;
  if (changed & ~kind->smooth) track->stale |= changed & ~kind->smooth, track->stale_tick = (uint32_t)now;
  if (is_forced(tracks, entity, kind, plan, changed)) return true;
  if (now * TL_TICK_PARTS < track->next_allowed) return false;
  float swerve = 0;
  TL_EACH_BIT (f, swerves->fields & visible) {
    float size = swerves->sizes[f] * plan->precisions[f].per_tolerance;
    swerve = size > swerve ? size : swerve;
  }
  track->error += track->drift += swerve;
  return (track->stale != 0) | (track->error >= 1) | !track->sure_ticks--;
}

tl_need tl_track_need(const tl_tracks *tracks, tl_track *track, const tl_entity *entity, const tl_kind *kind) {
  const tl_plan *plan = &tl_tier_at(tracks->rules, track->tier)->plans[entity->kind];
  uint64_t visible = kind->visible[track->audience];
  track->error = track->drift = 0;
  track->sure_ticks = 0;
  if (is_forced(tracks, entity, kind, plan, entity->changed & visible)) return TL_NEED_KEY;
  tl_need need = track->stale ? discrete_need(tracks, track, entity, kind, plan) : TL_NEED_NOTHING;
  TL_EACH_BIT (f, visible & kind->smooth) {
    if (need == TL_NEED_KEY) return need;
    need = (tl_need)tl_max(need, smooth_need(tracks, track, entity, kind, (unsigned)f, &plan->precisions[f]));
  }
  /* Coming to rest is noticed when this runs out. */
  if (need == TL_NEED_WATCHING) track->sure_ticks = (uint8_t)tl_min(tracks->settle_ticks / 2, UINT8_MAX);
  return need;
}

bool tl_key_is_settled(const tl_tracks *tracks, const tl_key *key, const tl_entity *entity) {
  const tl_kind *kind = tl_kind_of(tracks->world, entity);
  if (entity->coasting || key->jumped != entity->jumped || key->owner != entity->owner || !tl_key_is_still(key, kind))
    return false;
  TL_EACH_BIT (f, kind->visible[key->audience]) {
    const tl_field *field = &kind->fields.items[f];
    if (!(kind->smooth >> f & 1 ? holds_exactly(key, entity, field) : same_discrete(field, key, entity))) return false;
  }
  return true;
}

/* While stepping, estimates from the change of velocity how often a glide would have left the tolerance. */
static float stepping_roughness(const tl_key *last, const tl_entity *entity, const tl_kind *kind, const tl_plan *plan) {
  double worst = 0;
  TL_EACH_BIT (f, kind->visible[last->audience] & kind->smooth) {
    const tl_field *field = &kind->fields.items[f];
    double sum = 0, tolerance = plan->precisions[f].tolerance;
    double scale = (double)tl_key_forms(last, kind)[f].grain / (1 << TL_HINT_SHIFT);
    for (unsigned i = field->lane; tolerance > 0 && i < field->lane + field->width; i++) {
      double change = tl_motions(entity, kind)[i].velocity / TL_FINE - tl_key_velocities(last, kind)[i] * scale;
      sum += change * change;
    }
    if (sum > 0) worst = fmax(worst, sqrt(sum) * last->period / 2 / tolerance);
  }
  return (float)sqrt(fmin(worst, 1));
}

/* Steps need interpolation, which the playback delay allows only in the fastest tier. */
static void choose_coding(const tl_tracks *tracks, tl_track *track, const tl_entity *entity, const tl_kind *kind,
                          const tl_tier *tier) {
  if (!track->key || tier->period > tracks->rules->fastest_period) {
    track->steps = false;
    return;
  }
  float periods = fmaxf(1, (float)(tracks->world->tick - track->key->tick) * TL_TICK_PARTS / (float)tier->period);
  float sample = track->steps && periods < 2 ? stepping_roughness(track->key, entity, kind, &tier->plans[kind->index])
                                             : 1 / periods;
  track->roughness += (sample - track->roughness) * fminf(ROUGHNESS_GAIN * periods, 0.5F);
  track->steps = track->roughness > (track->steps ? SMOOTH : ROUGH);
}

static void fill_smooth(const tl_tracks *tracks, tl_key *key, const tl_entity *entity, const tl_kind *kind, unsigned f,
                        tl_form form) {
  const tl_field *field = &kind->fields.items[f];
  tl_key_forms(key, kind)[f] = form;
  int64_t grain = form.grain ? form.grain : 1;
  double per_velocity =
      (double)(1 << (form.mode == TL_GLIDING ? tracks->glide_shift : TL_HINT_SHIFT)) / (double)(grain * TL_FINE);
  for (unsigned i = field->lane; i < field->lane + field->width; i++) {
    int64_t fine = entity->lanes[i].number;
    int64_t steps = grain == 1 ? tl_steps_of(field, fine) : tl_divide(fine, grain * TL_FINE) * grain;
    key->lanes[i].number = steps == field->circle ? 0 : steps;
    if (form.mode == TL_RESTING) continue;
    double velocity = tl_bound(tl_motions(entity, kind)[i].velocity * per_velocity, -TL_VELOCITY_MAX, TL_VELOCITY_MAX);
    tl_key_velocities(key, kind)[i] = (int32_t)tl_floor(velocity + 0.5);
  }
}

static void fill_smooth_fields(const tl_tracks *tracks, const tl_track *track, tl_key *key, const tl_entity *entity,
                               const tl_kind *kind, const tl_plan *plan) {
  const int64_t *step_ticks = tl_step_ticks(entity, kind);
  int64_t since = track->key ? track->key->tick : key->tick - 2;
  uint64_t fields = kind->visible[key->audience] & kind->smooth, gliding = 0, stepping = 0, lingering = 0;
  TL_EACH_BIT (f, fields) {
    if (key->tick - step_ticks[f] >= tracks->settle_ticks) continue;
    bool moves = has_velocity(&kind->fields.items[f], tl_motions(entity, kind));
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

tl_key *tl_track_make_key(tl_tracks *tracks, tl_track *track, const tl_entity *entity, const tl_kind *kind) {
  const tl_world *world = tracks->world;
  const tl_tier *tier = tl_tier_at(tracks->rules, track->tier);
  tl_key *key = tl_pool_take(world->memory, &tracks->keys[kind->index]);
  if (!key) return NULL;
  memset(key, 0, tracks->keys[kind->index].block_size);
  key->references = 1;
  key->tick = world->tick, key->jumped = entity->jumped;
  key->owner = entity->owner, key->parent = world->entities.items[entity->parent].id;
  key->kind = kind->index, key->tier = track->tier, key->audience = track->audience;
  key->period = tl_whole_ticks(tier->period) & 0xFFFFFF;
  choose_coding(tracks, track, entity, kind, tier);
  fill_smooth_fields(tracks, track, key, entity, kind, &tier->plans[kind->index]);
  TL_EACH_BIT (f, kind->visible[key->audience] & ~kind->smooth) {
    unsigned lane = kind->fields.items[f].lane;
    key->lanes[lane] = entity->lanes[lane];
    if ((int)f == kind->animation) key->lanes[lane].number += entity->animated;
    if (kind->bulk >> f & 1 && tl_blob_size(tl_blob_retain(key->lanes[lane].blob)) > kind->inline_max)
      key->apart |= TL_BIT(f);
  }
  return key;
}
