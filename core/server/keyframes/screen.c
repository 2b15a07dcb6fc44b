#include "server/keyframes/screen.h"

/* A log of more keyframes than this is trimmed once its entity rests. */
enum { RESTING_LOG_MAX = 2 };

static void set_watched(const tl_tracks *tracks, uint32_t index, bool is_watched) {
  uint64_t *word = &tracks->watched.items[index / 64], bit = TL_BIT(index % 64);
  is_watched ? TL_ATOMIC_OR(word, bit) : TL_ATOMIC_AND(word, ~bit);
}

bool tl_screen_add(tl_track_worker *track_worker, tl_entity *entity, tl_track *track) {
  tl_track_group *group = entity->tracks;
  if (!group || group->count == TL_GROUP_TRACKS) {
    tl_pool *pool = tl_group_pool(track_worker, entity->kind);
    if (!(group = tl_pool_take(track_worker->tracks->world->memory, pool))) return false;
    memset(group, 0, pool->block_size);
    if (!(group->next = entity->tracks)) set_watched(track_worker->tracks, track->entity, true);
    entity->tracks = group;
  }
  track->group = group;
  track->lane = group->count++;
  group->tracks[track->lane] = track;
  group->keys[track->lane] = tl_track_key(track);
  group->renewed &= (uint8_t)~TL_BIT(track->lane);
  return true;
}

/* The last track of the first group fills the gap. */
void tl_screen_remove(tl_track_worker *track_worker, tl_entity *entity, const tl_track *track) {
  tl_track_group *first = entity->tracks, *group = track->group;
  tl_pool *pool = tl_group_pool(track_worker, entity->kind);
  unsigned lane = track->lane, last = --first->count;
  TL_ASSERT(group->tracks[lane] == track);
  tl_track *moved = group->tracks[lane] = first->tracks[last];
  moved->group = group;
  moved->lane = (uint8_t)lane;
  group->keys[lane] = first->keys[last];
  group->renewed = (uint8_t)((group->renewed & ~TL_BIT(lane)) | ((unsigned)first->renewed >> last & 1U) << lane);
  group->waits[lane] = first->waits[last];
  group->deadlines[lane] = first->deadlines[last];
  for (size_t row = 0; row < (pool->block_size - sizeof *group) / sizeof *group->rows; row++)
    group->rows[row][lane] = first->rows[row][last];
  if (first->count) return;
  if (!(entity->tracks = first->next)) set_watched(track_worker->tracks, track->entity, false);
  tl_pool_give(pool, first);
}

TL_INLINE void arm_field(tl_smooth field, const tl_tracks *tracks, const tl_track *track, const tl_entity *entity,
                         const tl_kind *kind, const tl_tier_field *precisions) {
  const tl_keyframe *keyframe = track->keyframe;
  float *column = (float *)(track->group->rows + tl_screen_row(field)) + track->lane;
  float share = kind->visible[track->audience] >> field.index & 1 ? precisions[field.index].per_tolerance : 0;
  double errors[TL_WIDTH_MAX], velocities[TL_WIDTH_MAX];
  tl_keyframe_error(field, tracks, keyframe, entity, kind, tl_keyframe_forms(keyframe, kind)[field.index], errors,
                    velocities);
  *column = share * share;
  for (size_t i = 0; i < field.width; i++) {
    column[(1 + 2 * i) * TL_GROUP_TRACKS] = (float)errors[i];
    column[(2 + 2 * i) * TL_GROUP_TRACKS] = (float)velocities[i];
  }
}

static void keep_awake(const tl_tracks *tracks, tl_entity *entity, int64_t ticks) {
  if (!entity->awake_ticks) tl_tracks_wake(tracks, (size_t)(entity - tracks->world->entities.items));
  entity->awake_ticks = (uint32_t)tl_max(entity->awake_ticks, ticks);
}

static bool has_long_log(const tl_track *track, const tl_kind *kind) {
  const tl_keyframe *keyframe = track->oldest;
  for (int length = kind->bulk ? 1 : RESTING_LOG_MAX; keyframe && length; length--) keyframe = keyframe->newer;
  return keyframe;
}

TL_CLONED void tl_screen_arm(const tl_tracks *tracks, const tl_track *track, tl_entity *entity, const tl_kind *kind,
                             bool checks_next_tick) {
  const tl_keyframe *keyframe = track->keyframe;
  tl_track_group *group = track->group;
  int64_t tick = tracks->world->tick, deadline = INT32_MAX;
  int64_t wait = (int64_t)tl_whole_ticks(tl_max(track->next_allowed - tick * TL_TICK_PARTS, 0)), awake = wait;
  checks_next_tick |= keyframe->steps || track->stale ||
                      (track->never_extrapolates && tl_keyframe_has_velocity(keyframe, kind, kind->smooth_lanes));
  if (checks_next_tick)
    deadline = 1, awake = tl_max(wait, 1);
  else if (keyframe->glides)
    deadline = tl_max(keyframe->tick + TL_GLIDE_TICKS_MAX - tick, 1);
  else if (has_long_log(track, kind))
    deadline = tracks->log_ticks + 2, awake = tl_max(wait, deadline);
  ((int32_t *)&group->waits)[track->lane] = (int32_t)wait;
  ((int32_t *)&group->deadlines)[track->lane] = (int32_t)deadline;
  if (awake > entity->awake_ticks) keep_awake(tracks, entity, awake);
  if (checks_next_tick) return;

  tl_narrowed room;
  const tl_tier_field *precisions =
      tl_track_precisions(track, tl_tier_at(tracks->rules, track->tier), kind, &room)->fields;
  TL_EACH_SMOOTH(field, kind, kind->smooth, arm_field(field, tracks, track, entity, kind, precisions));
}

void tl_screen_note_changes(const tl_tracks *tracks, const tl_entity *entity, bool settles) {
  const tl_kind *kind = tl_kind_of(tracks->world, entity);
  if (!(entity->flags | (entity->changed & tracks->eventful[entity->kind]))) {
    for (tl_track_group *group = entity->tracks; settles && group; group = group->next)
      group->deadlines = (tl_i32x4){0};
    return;
  }
  TL_EACH_TRACK(group, lane, entity) {
    tl_track *track = group->tracks[lane];
    uint64_t discrete = entity->changed & kind->visible[track->audience] & ~kind->smooth & ~kind->refs;
    track->stale |= discrete;
    if (discrete) track->stale_tick = (uint32_t)tracks->world->tick;
    bool is_forced = tl_track_is_forced(tracks, track, entity, kind);
    if (is_forced) group->waits[lane] = 0, track->is_forced = true;
    if (is_forced || discrete || settles) group->deadlines[lane] = 0;
  }
}

void tl_screen_list(tl_track_worker *track_worker, tl_entity *entity, tl_track_group *group, unsigned lanes) {
  size_t count = track_worker->to_check.count;
  if (!tl_reserve(track_worker->tracks->world->memory, &track_worker->to_check, count + TL_GROUP_TRACKS)) {
    group->deadlines = (tl_i32x4){0};
    return keep_awake(track_worker->tracks, entity, 2);
  }
  for (unsigned lane = 0; lane < TL_GROUP_TRACKS; lane++) {
    track_worker->to_check.items[count] = group->tracks[lane];
    count += lanes >> lane & 1;
  }
  track_worker->to_check.count = (uint32_t)count;
}
