/* Rules out most tracks on most ticks, without reading them. It follows each track's error in floats, four tracks at a
 * time, and errs toward a check. So it changes what is sent no more than the order of an entity's tracks does. */
#include "server/keyframes/tracks.h"

/* A squared error, in tolerances, from which a track is checked. The rest allows for rounding. */
#define CLOSE 0.97F

/* A log of more keyframes than this is trimmed once its entity rests. */
enum { RESTING_LOG_MAX = 2 };

typedef struct tl_screened {
  tl_i32x4 is_close;
  tl_track_group *group;
  const tl_motion *motions;
} tl_screened;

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

TL_INLINE void arm_field(const tl_field *field, unsigned width, const tl_tracks *tracks, const tl_keyframe *keyframe,
                         const tl_entity *entity, const tl_kind *kind, tl_form form, float *column) {
  double errors[TL_WIDTH_MAX], velocities[TL_WIDTH_MAX];
  tl_keyframe_error(field, width, tracks, keyframe, entity, kind, form, errors, velocities);
  for (size_t i = 0; i < width; i++) {
    column[(1 + 2 * i) * TL_GROUP_TRACKS] = (float)errors[i];
    column[(2 + 2 * i) * TL_GROUP_TRACKS] = (float)velocities[i];
  }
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
  if (awake) entity->awake_ticks = (uint32_t)tl_max(entity->awake_ticks, awake + 1);
  if (checks_next_tick) return;

  const tl_tier_field *precisions = tl_track_settings(tracks, track, entity->kind)->fields;
  float *column = (float *)group->rows + track->lane;
  for (unsigned f = 0; f < kind->smooth_count; f++) {
    const tl_field *field = &kind->fields.items[f];
    *column = kind->visible[track->audience] >> f & 1 ? precisions[f].per_tolerance * precisions[f].per_tolerance : 0;
    TL_BY_WIDTH(field, arm_field, tracks, keyframe, entity, kind, tl_keyframe_forms(keyframe, kind)[f], column);
    column += (size_t)(1 + 2 * field->width) * TL_GROUP_TRACKS;
  }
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

TL_INLINE void screen_field(const tl_field *field, unsigned width, tl_screened *all, const tl_screened *end, size_t row,
                            size_t change_offset) {
  (void)field;
  for (tl_screened *each = all; each != end; each++) {
    const float *changes = (const float *)((const char *)each->motions + change_offset);
    tl_f32x4 *rows = each->group->rows + row, squared = {0};
    for (size_t i = 0; i < width; i++) {
      tl_f32x4 error = rows[1 + 2 * i] += changes[i] - rows[2 + 2 * i];
      squared = i ? squared + error * error : error * error;
    }
    each->is_close |= squared * *rows >= CLOSE;
  }
}

/* The groups are listed breadth first, so that their cache misses overlap. NULL when out of memory. */
TL_INLINE tl_screened *list_groups(tl_track_worker *track_worker, const uint32_t *indexes, size_t count, size_t size) {
  const tl_world *world = track_worker->tracks->world;
  if (!tl_reserve(world->memory, &track_worker->screened, count + 1)) return NULL;
  tl_screened *all = track_worker->screened.items;
  size_t listed = 0, offset = world->layouts[world->entities.items[*indexes].kind].offset;
  for (size_t i = 0; i < count; i++) {
    const tl_entity *entity = &world->entities.items[indexes[i]];
    all[listed] = (tl_screened){{0}, entity->tracks, (const tl_motion *)(entity->lanes + offset)};
    listed += entity->tracks != NULL;
  }
  for (size_t first = 0, end = listed; first != end; first = end, end = listed) {
    if (!tl_reserve(world->memory, &track_worker->screened, 2 * end + 1)) return NULL;
    all = track_worker->screened.items;
    for (size_t i = first; i < end; i++) {
      all[listed] = (tl_screened){{0}, all[i].group->next, all[i].motions};
      listed += all[i].group->next != NULL;
    }
    for (size_t i = end; i < listed; i++) tl_prefetch(all[i].group, size);
  }
  return tl_reserve(world->memory, &track_worker->to_check, TL_GROUP_TRACKS * listed + 1) ? all + listed : NULL;
}

/* With no memory to screen them, the entities' tracks are checked on the next tick. */
static void put_off(const tl_world *world, const uint32_t *indexes, size_t count) {
  for (size_t i = 0; i < count; i++) {
    tl_entity *entity = &world->entities.items[indexes[i]];
    entity->awake_ticks += 2;
    for (tl_track_group *group = entity->tracks; group; group = group->next) group->deadlines = (tl_i32x4){0};
  }
}

TL_CLONED void tl_screen_run(tl_track_worker *track_worker, const uint32_t *indexes, size_t count) {
  const tl_world *world = track_worker->tracks->world;
  const tl_kind *kind = tl_kind_of(world, &world->entities.items[*indexes]);
  const tl_screened *end =
      list_groups(track_worker, indexes, count, tl_group_pool(track_worker, kind->index)->block_size);
  if (!end) return put_off(world, indexes, count);
  tl_screened *all = track_worker->screened.items;
  for (size_t f = 0, row = 0; f < kind->smooth_count; row += 1 + 2 * (size_t)kind->fields.items[f++].width) {
    size_t lane = world->layouts[kind->index].lane[f];
    size_t offset = lane / TL_MOTION_LANES * sizeof(tl_motion) + offsetof(tl_motion, changes) +
                    (uint32_t)world->tick % TL_MOTION_TICKS * sizeof(tl_f32x4) + lane % TL_MOTION_LANES * sizeof(float);
    TL_BY_WIDTH(&kind->fields.items[f], screen_field, all, end, row, offset);
  }
  /* First the groups with a track to check are gathered without a branch, as which they are cannot be predicted. */
  tl_screened *kept = all;
  for (const tl_screened *each = all; each != end; each++) {
    tl_track_group *group = each->group;
    tl_i32x4 waits = group->waits += group->waits > 0, deadlines = group->deadlines += group->deadlines > 0;
    unsigned due = tl_four_bits_of((waits == 0) & (each->is_close | (deadlines == 0))) & ((1U << group->count) - 1);
    group->renewed = 0;
    kept->group = group;
    kept->is_close[0] = (int32_t)due;
    kept += due != 0;
  }
  tl_track **to_check = track_worker->to_check.items;
  for (const tl_screened *each = all; each != kept; each++)
    for (unsigned lane = 0; lane < TL_GROUP_TRACKS; lane++) {
      *to_check = each->group->tracks[lane];
      to_check += each->is_close[0] >> lane & 1;
    }
  track_worker->to_check.count = (uint32_t)(to_check - track_worker->to_check.items);
}
