#include "server/keyframes/tracks.h"

#include "server/keyframes/screen.h"

/* A field that has kept its step this long is at rest, and is sent exactly. */
#define SETTLE_SECONDS 0.3

/* A client whose acknowledgements take longer than this keeps its own baselines. */
#define LOG_SECONDS 0.6
enum { LOG_TICKS_MAX = 128 };

bool tl_tracks_init(tl_tracks *tracks, tl_world *world, double tick_rate) {
  *tracks = (tl_tracks){.world = world, .glide_shift = tl_glide_shift(tick_rate), .usual_lag = 1};
  tracks->settle_ticks = (uint32_t)tl_max(2, llround(SETTLE_SECONDS * tick_rate));
  tracks->awake_ticks = (uint32_t)tl_max(tracks->settle_ticks, TL_MOTION_TICKS);
  tracks->log_ticks = tl_clamp(llround(LOG_SECONDS * tick_rate), 4, LOG_TICKS_MAX);
  tracks->eventful = tl_allocate(world->memory, world->schema->kinds.count * sizeof *tracks->eventful);
  return tracks->eventful;
}

void tl_tracks_destroy(tl_tracks *tracks) { tl_release_all(tracks->eventful, tracks->watched.items); }

/* In matching old tiers to new ones, a different name counts as much as a rate that is this many times slower. */
#define RENAMED 2.72

static double times_apart(double a, double b) { return a > b ? a / b : b / a; }

static uint8_t most_similar_tier(const tl_rules *rules, const tl_tier *old) {
  uint8_t best = 0;
  double least = HUGE_VAL;
  for (uint8_t t = 0; t < rules->tier_count; t++) {
    const tl_tier *tier = &rules->tiers[t];
    double bounds = times_apart(fmin(tier->within_squared, 1e30) + 1e-9, fmin(old->within_squared, 1e30) + 1e-9);
    double difference =
        times_apart((double)tier->period, (double)old->period) * bounds * (strcmp(tier->name, old->name) ? RENAMED : 1);
    if (difference < least) least = difference, best = t;
  }
  return best;
}

void tl_tracks_set_rules(tl_tracks *tracks, const tl_rules *rules) {
  for (uint32_t t = 0; tracks->rules && t < tracks->rules->tier_count; t++)
    tracks->successors[t] = most_similar_tier(rules, &tracks->rules->tiers[t]);
  for (size_t word = 0; word < tracks->watched.capacity; word++)
    TL_EACH_BIT (bit, tracks->watched.items[word])
      TL_EACH_TRACK(group, lane, &tracks->world->entities.items[64 * word + bit]) {
        group->tracks[lane]->tier = tracks->successors[group->tracks[lane]->tier];
        group->keys[lane] = tl_track_key(group->tracks[lane]);
        group->deadlines[lane] = 0;
      }
  const tl_schema *schema = tracks->world->schema;
  for (uint32_t k = 0; k < schema->kinds.count; k++) {
    tracks->eventful[k] = ~schema->kinds.items[k].smooth;
    for (uint32_t t = 0; t < rules->tier_count; t++) tracks->eventful[k] |= rules->tiers[t].kinds[k].immediate;
  }
  tracks->rules = rules;
}

/* ---- Viewers ---- */

static tl_slot_page *page_of(tl_viewer_ref viewer) { return (tl_slot_page *)(viewer - viewer % 64); }

static void mark_all(const tl_tracks *tracks, const tl_viewer_ref *viewer, size_t count, tl_mark mark) {
  const tl_viewer_ref *end = viewer + count;
  if (tracks->is_shared)
    for (; viewer != end; viewer++) TL_ATOMIC_OR(&page_of(*viewer)->marks[mark], TL_BIT(*viewer % 64));
  else
    for (; viewer != end; viewer++) page_of(*viewer)->marks[mark] |= TL_BIT(*viewer % 64);
}

static void mark_viewers(const tl_tracks *tracks, const tl_track *track, tl_mark mark) {
  mark_all(tracks, track->viewers, track->viewer_count, mark);
}

static void mark_listed(tl_track_worker *track_worker, tl_mark mark) {
  tl_viewer_list *list = &track_worker->to_mark[mark];
  mark_all(track_worker->tracks, list->viewers, list->count, mark);
  list->count = 0;
}

TL_INLINE void mark_later(tl_track_worker *track_worker, const tl_track *track, tl_mark mark) {
  tl_viewer_list *list = &track_worker->to_mark[mark];
  if (track->viewer_count > TL_LISTED_VIEWERS_MAX) return mark_viewers(track_worker->tracks, track, mark);
  if (list->count + track->viewer_count > TL_LISTED_VIEWERS_MAX) mark_listed(track_worker, mark);
  list->viewers[list->count] = *track->viewers;
  for (size_t at = 0; track->viewer_capacity > 1 && at < track->viewer_count; at += TL_VIEWERS_MIN)
    memcpy(list->viewers + list->count + at, track->viewers + at, TL_VIEWERS_MIN * sizeof *list->viewers);
  list->count += track->viewer_count;
}

void tl_tracks_mark(const tl_tracks *tracks, const tl_entity *entity, tl_mark mark) {
  TL_EACH_TRACK(group, lane, entity) mark_viewers(tracks, group->tracks[lane], mark);
}

void tl_tracks_mark_seeing(const tl_tracks *tracks, const tl_entity *entity, uint64_t fields, tl_mark mark) {
  const uint64_t *visible = tl_kind_of(tracks->world, entity)->visible;
  TL_EACH_TRACK(group, lane, entity) {
    if (visible[group->tracks[lane]->audience] & fields) mark_viewers(tracks, group->tracks[lane], mark);
  }
}

static void add_viewer(tl_track *track, tl_viewer_ref viewer) {
  TL_ASSERT(track->viewer_count < track->viewer_capacity);
  page_of(viewer)->places[viewer % 64] = track->viewer_count;
  track->viewers[track->viewer_count++] = viewer;
}

/* ---- Keyframes ---- */

/* Tracks whose keyframes flow at the full rate drift to times that depend on the entity alone. There they meet and
 * merge, and entities that began together stop falling due on the same tick. */
static int64_t drift_to_grid(const tl_entity *entity, int64_t time, int64_t period) {
  if (period == TL_TICK_PARTS) return 0;
  int64_t phase = (int64_t)(tl_mix(entity->id) >> 44) * TL_TICK_PARTS;
  return tl_min(tl_modulo(phase - time, period), TL_TICK_PARTS);
}

TL_INLINE bool renew_keyframe(tl_track_worker *track_worker, tl_track *track, const tl_entity *entity,
                              const tl_kind *kind) {
  const tl_tracks *tracks = track_worker->tracks;
  tl_keyframe *keyframe = tl_track_make_keyframe(track_worker, track, entity, kind);
  if (!keyframe) return false;
  /* The keyframe of a jump has no velocity yet, so the next may follow at once. So may the first change that a new
   * viewer sees of an entity at rest. */
  bool is_free = entity->jumped == tracks->world->tick || !(track->keyframe || keyframe->glides || keyframe->steps);
  tl_track_append(track_worker, track, keyframe);
  track->stale = 0;
  track->was_postponed = track->is_forced = false;
  int64_t now = tracks->world->tick * TL_TICK_PARTS, period = tl_tier_at(tracks->rules, track->tier)->period;
  /* A period counts from when the keyframe fell due, which may be a part of a tick ago. */
  if (!is_free && track->next_allowed <= now && track->next_allowed > now - TL_TICK_PARTS)
    track->next_allowed += period + drift_to_grid(entity, track->next_allowed, period);
  else
    track->next_allowed = is_free ? now : now + period;
  return true;
}

/* Whether two tracks with the same tier and audience will go on alike. A keyframe at rest may be older than a viewer,
 * whose record then dates it anew. */
static bool have_same_future(const tl_tracks *tracks, const tl_track *a, const tl_track *b, const tl_kind *kind) {
  const tl_keyframe *first = a->keyframe, *second = b->keyframe;
  int64_t now = tracks->world->tick * TL_TICK_PARTS;
  if (tl_max(a->next_allowed, now) != tl_max(b->next_allowed, now) || a->stale != b->stale ||
      (a->stale && a->stale_tick != b->stale_tick) || a->short_glides != b->short_glides ||
      a->was_postponed != b->was_postponed || a->is_forced != b->is_forced ||
      !tl_is_same_narrowing(a->narrowing, b->narrowing))
    return false;
  return (first->tick == second->tick || !(first->glides || first->steps)) &&
         !memcmp(&first->period, &second->period, tl_keyframe_size(kind) - offsetof(tl_keyframe, period));
}

/* The viewers count as the leader's at once. Each client moves its slot over later on this tick. */
static void merge(tl_track_worker *track_worker, tl_entity *entity, tl_track *leader, tl_track *follower) {
  if (!tl_track_reserve_viewers(track_worker, leader, leader->viewer_count + follower->viewer_count)) return;
  mark_viewers(track_worker->tracks, follower, TL_MARK_MERGE);
  for (uint32_t i = 0; i < follower->viewer_count; i++) add_viewer(leader, follower->viewers[i]);
  tl_screen_remove(track_worker, entity, follower);
  follower->has_merged = true;
  follower->leader = leader;
  follower->next_merged = track_worker->merged;
  track_worker->merged = follower;
}

/* For a track that has just made a keyframe. The one with more viewers leads. */
static void merge_with_equal(tl_track_worker *track_worker, tl_entity *entity, const tl_kind *kind, tl_track *track) {
  uint8_t key = track->group->keys[track->lane];
  for (const tl_track_group *group = entity->tracks; group; group = group->next)
    TL_EACH_BIT (lane, group->renewed & ((1U << group->count) - 1)) {
      tl_track *other = group->tracks[lane];
      if (group->keys[lane] != key || !have_same_future(track_worker->tracks, track, other, kind)) continue;
      bool leads = track->viewer_count > other->viewer_count;
      track->group->renewed |= (uint8_t)TL_BIT(track->lane);
      return merge(track_worker, entity, leads ? track : other, leads ? other : track);
    }
  track->group->renewed |= (uint8_t)TL_BIT(track->lane);
}

/* What trimming a log reads. */
static void prefetch_links(const tl_keyframe *keyframe) {
  TL_PREFETCH(keyframe);
  TL_PREFETCH((const void *)((uintptr_t)keyframe + offsetof(tl_keyframe, sharpness)));
}

TL_INLINE void prefetch_from_track(const tl_world *world, const tl_track *track) {
  const tl_entity *entity = &world->entities.items[track->entity];
  TL_PREFETCH(&entity->owner);
  TL_PREFETCH(track->viewers);
  TL_PREFETCH(track->viewers + track->viewer_count - 1);
  tl_prefetch(tl_motions(world, entity)->changes, sizeof(tl_f32x4[TL_MOTION_TICKS]));
  tl_prefetch_keyframe(track->keyframe);
  prefetch_links(track->oldest);
  tl_prefetch_keyframe(track->base);
}

TL_INLINE void prefetch_from_log(const tl_track_worker *track_worker, const tl_track *track) {
  if (!track->oldest || track->oldest == track->keyframe) return;
  prefetch_links(track->oldest->newer);
  tl_prefetch_keyframe(track->base->newer);
  TL_PREFETCH(tl_next_fit_chunk_of(track->oldest, track_worker->keyframes[track->oldest->kind].block_size,
                                   track->oldest->place));
}

TL_INLINE void update_track(tl_track_worker *track_worker, tl_track *track) {
  const tl_tracks *tracks = track_worker->tracks;
  tl_entity *entity = &tracks->world->entities.items[track->entity];
  const tl_kind *kind = tl_kind_of(tracks->world, entity);
  tl_keyframe_due due = tl_track_keyframe_due(tracks, track, entity, kind);
  tl_track_trim(track_worker, track);
  track->was_postponed |= due == TL_DUE_NEXT_TICK;
  bool is_renewed = due >= TL_DUE_SOON && renew_keyframe(track_worker, track, entity, kind);
  tl_screen_arm(tracks, track, entity, kind, !is_renewed && due >= TL_DUE_NEXT_TICK);
  if (!is_renewed) return;
  mark_later(track_worker, track, due == TL_DUE_NOW || track->keyframe->steps ? TL_MARK_URGENT : TL_MARK_KEYFRAME);
  merge_with_equal(track_worker, entity, kind, track);
  if (!track->has_merged) tl_track_encode(tracks, track, kind);
}

enum { STAGE_TRACKS = 2, PIPELINE_TRACKS = 3 * STAGE_TRACKS };

/* A pipeline: each stage fetches what the next reads, a few tracks ahead, so that cache misses overlap with the work.
 */
TL_CLONED static void run_pipeline(tl_track_worker *track_worker, size_t end) {
  tl_track **all = track_worker->to_check.items;
  size_t count = track_worker->to_check.count;
  for (size_t i = track_worker->fetched; i < end; i++) {
    size_t second = i - STAGE_TRACKS, third = second - STAGE_TRACKS, last = third - STAGE_TRACKS;
    if (i < count) tl_prefetch(all[i], sizeof **all);
    if (second < count) prefetch_from_track(track_worker->tracks->world, all[second]);
    if (third < count) prefetch_from_log(track_worker, all[third]);
    if (last < count) update_track(track_worker, all[last]);
  }
  track_worker->fetched = (uint32_t)count;
}

void tl_tracks_update(tl_track_worker *track_worker) { run_pipeline(track_worker, track_worker->to_check.count); }

void tl_tracks_finish_updates(tl_track_worker *track_worker) {
  run_pipeline(track_worker, (size_t)track_worker->to_check.count + PIPELINE_TRACKS);
  for (tl_mark mark = 0; mark < TL_COUNT(track_worker->to_mark); mark++) mark_listed(track_worker, mark);
  track_worker->to_check.count = track_worker->fetched = 0;
}

/* ---- Joining and leaving ---- */

static tl_track *new_track(tl_track_worker *track_worker, uint32_t index, unsigned tier, unsigned audience) {
  tl_track *track = tl_pool_take(track_worker->tracks->world->memory, &track_worker->pools[TL_POOL_TRACKS]);
  if (track)
    *track = (tl_track){.viewers = &track->only_viewer,
                        .viewer_capacity = 1,
                        .next_allowed = TL_NEVER,
                        .entity = index,
                        .tier = (uint8_t)tier,
                        .audience = audience % TL_AUDIENCES,
                        .never_extrapolates = audience & TL_NO_EXTRAPOLATION};
  return track;
}

static tl_entity *lock_entity(const tl_tracks *tracks, uint32_t index) {
  tl_entity *entity = &tracks->world->entities.items[index];
  if (tracks->is_shared) tl_lock(&entity->is_locked);
  return entity;
}

static void remove_viewer(tl_track_worker *track_worker, tl_entity *entity, tl_track *track, tl_viewer_ref viewer) {
  if (!track) return;
  uint32_t place = page_of(viewer)->places[viewer % 64];
  TL_ASSERT(!track->has_merged && place < track->viewer_count && track->viewers[place] == viewer);
  tl_viewer_ref last = track->viewers[place] = track->viewers[--track->viewer_count];
  page_of(last)->places[last % 64] = place;
  if (track->viewer_count) return;
  if (track->group)
    tl_screen_remove(track_worker, entity, track);
  else
    track_worker->tracks->world->links.items[track->entity].frozen_tracks--;
  /* Waking a despawned entity has the next tick reclaim it, if it has no tracks left. */
  if (entity->flags & TL_DESPAWNED) tl_tracks_wake(track_worker->tracks, track->entity);
  tl_track_free(track_worker, track);
}

/* Gives a new track its place, or else finds an equal one with room. NULL when out of memory. */
static tl_track *place_track(tl_track_worker *track_worker, tl_entity *entity, tl_track *track, const tl_track *from) {
  const tl_tracks *tracks = track_worker->tracks;
  const tl_kind *kind = tl_kind_of(tracks->world, entity);
  uint8_t key = tl_track_key(track);
  TL_EACH_TRACK(group, lane, entity) {
    tl_track *other = group->tracks[lane];
    /* A viewer knows the keyframe that it holds by its address. */
    if (group->keys[lane] == key && other != from && (track->oldest || other->keyframe == track->keyframe) &&
        have_same_future(tracks, track, other, kind) &&
        tl_track_reserve_viewers(track_worker, other, other->viewer_count + 1))
      return other;
  }
  if (!tl_screen_add(track_worker, entity, track)) return NULL;
  tl_screen_arm(tracks, track, entity, kind, !track->oldest);
  return track;
}

/* False when out of memory. */
static bool give_first_keyframe(tl_track_worker *track_worker, tl_track *track, const tl_track *from,
                                tl_track_start start) {
  const tl_world *world = track_worker->tracks->world;
  const tl_entity *entity = &world->entities.items[start.entity];
  const tl_kind *kind = tl_kind_of(world, entity);
  if (!start.held) {
    if (!renew_keyframe(track_worker, track, entity, kind)) return false;
    if (from)
      tl_keyframe_set_refs(track->keyframe, kind, kind->refs & kind->visible[track->audience], from->keyframe->lanes);
    return true;
  }
  track->keyframe = tl_keyframe_retain(track_worker, start.held);
  track->is_forced = from->is_forced;
  track->stale = from->stale;
  track->stale_tick = from->stale_tick;
  track->next_allowed =
      start.changed_refs ? from->next_allowed : (start.held_tick + start.held->period) * TL_TICK_PARTS;
  if (!start.changed_refs) return true;
  track->short_glides = from->short_glides;
  /* Tracks that are shared may differ in how long ago that time was, which must not show. */
  if (track->next_allowed <= world->tick * TL_TICK_PARTS) track->next_allowed = TL_NEVER;
  if (start.held_tick == world->tick) {
    tl_keyframe *copy = tl_keyframe_create(track_worker, kind, start.held);
    if (!copy) return false;
    tl_track_append(track_worker, track, copy);
  } else if (!renew_keyframe(track_worker, track, entity, kind)) {
    return false;
  }
  tl_keyframe_set_refs(track->keyframe, kind, start.changed_refs, start.lanes);
  return true;
}

tl_track *tl_tracks_join(tl_track_worker *track_worker, tl_track *from, tl_viewer_ref viewer, tl_track_start start) {
  const tl_tracks *tracks = track_worker->tracks;
  TL_ASSERT(start.tier < tracks->rules->tier_count);
  tl_track *track = new_track(track_worker, start.entity, start.tier, start.audience);
  if (!track) return NULL;
  track->narrowing = start.narrowing;
  tl_entity *entity = &tracks->world->entities.items[start.entity];
  if (!give_first_keyframe(track_worker, track, from, start)) return tl_track_free(track_worker, track), NULL;
  lock_entity(tracks, start.entity);
  tl_track *joined = place_track(track_worker, entity, track, from);
  if (joined) remove_viewer(track_worker, entity, from, viewer), add_viewer(joined, viewer);
  tl_unlock(&entity->is_locked);
  if (joined == track) return track;
  /* Nothing has seen its keyframe, so that need not keep its address. When many clients join, these would be many. */
  if (track->oldest) tl_keyframe_discard(track_worker, track->oldest), track->oldest = track->keyframe = NULL;
  tl_track_free(track_worker, track);
  return joined;
}

tl_track *tl_tracks_freeze(tl_track_worker *track_worker, tl_track *from, tl_viewer_ref viewer, tl_keyframe *keyframe) {
  tl_track *track = new_track(track_worker, from->entity, from->tier, keyframe->audience);
  if (!track) return NULL;
  track->keyframe = tl_keyframe_retain(track_worker, keyframe);
  tl_entity *entity = lock_entity(track_worker->tracks, track->entity);
  track_worker->tracks->world->links.items[track->entity].frozen_tracks++;
  remove_viewer(track_worker, entity, from, viewer);
  add_viewer(track, viewer);
  tl_unlock(&entity->is_locked);
  return track;
}

void tl_tracks_leave(tl_track_worker *track_worker, tl_track *track, tl_viewer_ref viewer) {
  if (!track) return;
  tl_entity *entity = lock_entity(track_worker->tracks, track->entity);
  remove_viewer(track_worker, entity, track, viewer);
  tl_unlock(&entity->is_locked);
}
