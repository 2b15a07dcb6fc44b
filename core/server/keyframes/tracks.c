#include "server/keyframes/tracks.h"

/* A field that has kept its step this long is at rest, and is sent exactly. */
#define SETTLE_SECONDS 0.3

enum { ROOM_FACTOR = 4 };

bool tl_tracks_init(tl_tracks *tracks, tl_world *world, double tick_rate) {
  *tracks = (tl_tracks){.world = world, .glide_shift = tl_glide_shift(tick_rate)};
  tracks->settle_ticks = tl_max(2, llround(SETTLE_SECONDS * tick_rate));
  tracks->per_glide = TL_FINE / (double)TL_BIT(tracks->glide_shift);
  tracks->prefilters = tl_allocate(world->memory, world->schema->kinds.count * sizeof *tracks->prefilters);
  return tracks->prefilters && tl_push(world->memory, &tracks->all, (tl_track){0}) &&
         tl_reserve(world->memory, &tracks->dirty_marks, 1);
}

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
  uint8_t successors[TL_TIERS_MAX] = {0};
  for (uint32_t t = 0; tracks->rules && t < tracks->rules->tier_count; t++)
    successors[t] = most_similar_tier(rules, &tracks->rules->tiers[t]);
  for (uint32_t at = 1; at < tracks->all.count; at++) {
    tracks->all.items[at].tier = successors[tracks->all.items[at].tier];
    tracks->all.items[at].error = 1;
  }
  const tl_schema *schema = tracks->world->schema;
  for (uint32_t k = 0; k < schema->kinds.count; k++)
    tl_prefilter_init(&tracks->prefilters[k], rules, &schema->kinds.items[k]);
  tracks->rules = rules;
}

void tl_tracks_destroy(tl_tracks *tracks) {
  if (!tracks->world) return;
  tl_release_all(tracks->prefilters, tracks->all.items, tracks->dirty_marks.items);
}

static void mark_track(tl_track_worker *track_worker, uint32_t track, unsigned mark) {
  TL_ASSERT(track_worker->dirty.count < track_worker->dirty.capacity);
  track_worker->dirty.items[track_worker->dirty.count++] = track << TL_DIRTY_BITS | mark;
}

void tl_tracks_ask_review(tl_track_worker *track_worker, const tl_entity *entity) {
  for (uint32_t at = entity->tracks; at; at = track_worker->tracks->all.items[at].next)
    mark_track(track_worker, at, TL_DIRTY_REVIEW);
}

void tl_tracks_raise_dirty_marks(tl_track_worker *track_worker) {
  uint8_t *dirty_marks = track_worker->tracks->dirty_marks.items;
  track_worker->tracks->has_dirty_marks |= track_worker->dirty.count;
  const tl_indexes *dirty = &track_worker->dirty;
  for (const uint32_t *at = dirty->items; at != dirty->items + dirty->count; at++)
    dirty_marks[*at >> TL_DIRTY_BITS] |= *at & (TL_BIT(TL_DIRTY_BITS) - 1);
}

TL_INLINE bool renew_keyframe(tl_track_worker *track_worker, tl_track *track, const tl_entity *entity,
                              const tl_kind *kind) {
  const tl_tracks *tracks = track_worker->tracks;
  tl_keyframe *keyframe = tl_track_make_keyframe(track_worker, track, entity, kind);
  if (!keyframe) return false;
  tl_keyframe_release(track_worker, track->keyframe);
  track->keyframe = keyframe;
  track->stale = 0;
  track->error = 1;
  track->was_postponed = false;
  int64_t now = tracks->world->tick * TL_TICK_PARTS, period = tl_tier_at(tracks->rules, track->tier)->period;
  /* The keyframe of a jump has no velocity yet, so the next may follow at once. Any other keyframe's period counts from
   * when it fell due, which may be a part of a tick ago. */
  bool is_on_time = track->next_allowed <= now && track->next_allowed > now - TL_TICK_PARTS;
  /* Tracks that began together, as when a client joins, would keep falling due on the same tick, so they are staggered.
   * The fastest tier is not, since the playback delay only just covers its period. */
  if (track->stagger && is_on_time && period > tracks->rules->fastest_period) {
    track->stagger--;
    period += TL_TICK_PARTS;
  }
  track->next_allowed = entity->jumped == tracks->world->tick ? now : (is_on_time ? track->next_allowed : now) + period;
  return true;
}

/* Merges the younger tracks of the same tier and audience into this one. Their viewers count as its own at once, and
 * each client moves its slot over later on this tick. */
static void merge_followers(tl_track_worker *track_worker, uint32_t at) {
  tl_track *all = track_worker->tracks->all.items, *leader = &all[at];
  for (uint32_t *link = &leader->next; *link;) {
    tl_track *other = &all[*link];
    if (other->tier != leader->tier || other->audience != leader->audience ||
        other->never_extrapolates != leader->never_extrapolates) {
      link = &other->next;
      continue;
    }
    mark_track(track_worker, *link, TL_DIRTY_MERGE);
    leader->viewers += other->viewers;
    *link = other->next;
    other->merges = true;
    other->next = at;
  }
}

void tl_tracks_update(tl_track_worker *track_worker) {
  const tl_tracks *tracks = track_worker->tracks;
  for (uint32_t i = 0; i < track_worker->to_check.count; i++)
    tl_prefetch_keyframe(tracks->all.items[track_worker->to_check.items[i]].keyframe);
  for (uint32_t i = 0; i < track_worker->to_check.count; i++) {
    uint32_t at = track_worker->to_check.items[i];
    tl_track *track = &tracks->all.items[at];
    const tl_entity *entity = &tracks->world->entities.items[track->entity];
    const tl_kind *kind = tl_kind_of(tracks->world, entity);
    tl_keyframe_due due = track->merges ? TL_NOT_DUE : tl_track_keyframe_due(tracks, track, entity, kind);
    if (due != TL_NOT_DUE) tl_bit_set(tracks->world->awake.items, track->entity);
    if (due != TL_DUE_NOW || !renew_keyframe(track_worker, track, entity, kind)) continue;
    mark_track(track_worker, at, TL_DIRTY_KEYFRAME);
    merge_followers(track_worker, at);
  }
  track_worker->to_check.count = 0;
}

void tl_tracks_prefetch(const tl_tracks *tracks, uint32_t *entities, uint32_t entity_count, bool with_keyframes) {
  const tl_track *all = tracks->all.items;
  TL_ASSERT(entity_count <= 64);
  uint32_t *cursors = entities, count = 0;
  for (uint32_t i = 0; i < entity_count; i++) {
    const tl_entity *entity = &tracks->world->entities.items[entities[i]];
    tl_prefetch(entity->lanes, (size_t)2 * TL_CACHE_LINE);
    cursors[count] = entity->tracks;
    count += entity->tracks != 0;
  }
  /* The lists are walked in step, so that their cache misses overlap. */
  while (count) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i++) TL_PREFETCH(&all[cursors[i]]);
    for (uint32_t i = 0; with_keyframes && i < count; i++) TL_PREFETCH(all[cursors[i]].keyframe);
    for (uint32_t i = 0; i < count; i++) cursors[i] = all[cursors[i]].next;
    for (uint32_t i = 0; i < count; i++) cursors[kept] = cursors[i], kept += cursors[i] != 0;
    count = kept;
  }
}

static uint32_t new_track(tl_tracks *tracks) {
  uint32_t at = tracks->first_free;
  if (at) return tracks->first_free = tracks->all.items[at].next, at;
  tl_memory *memory = tracks->world->memory;
  size_t count = (size_t)tracks->all.count + 1;
  /* Moving the array makes a tick slow, while room that is never used costs only address space. */
  size_t room = count > tracks->all.capacity ? ROOM_FACTOR * count : count;
  if (count > UINT32_MAX >> TL_DIRTY_BITS || !tl_reserve(memory, &tracks->all, room) ||
      !tl_reserve(memory, &tracks->dirty_marks, count))
    return 0;
  return tracks->all.count++;
}

static void free_track(tl_track_worker *track_worker, uint32_t at) {
  tl_tracks *tracks = track_worker->tracks;
  tl_keyframe_release(track_worker, tracks->all.items[at].keyframe);
  tracks->all.items[at] = (tl_track){.next = tracks->first_free};
  /* A mark that was left would apply to the next track with this number. */
  tracks->dirty_marks.items[at] = 0;
  tracks->first_free = at;
}

void tl_tracks_lower_dirty_marks(tl_track_worker *track_worker) {
  const tl_indexes *dirty = &track_worker->dirty;
  for (const uint32_t *at = dirty->items; at != dirty->items + dirty->count; at++) {
    track_worker->tracks->dirty_marks.items[*at >> TL_DIRTY_BITS] = 0;
    if (*at & TL_DIRTY_MERGE) free_track(track_worker, *at >> TL_DIRTY_BITS);
  }
  track_worker->dirty.count = 0;
  track_worker->tracks->has_dirty_marks = false;
}

uint32_t tl_tracks_join(tl_track_worker *track_worker, uint32_t index, unsigned tier, unsigned audience,
                        int64_t earliest, tl_keyframe *held) {
  tl_tracks *tracks = track_worker->tracks;
  tl_world *world = tracks->world;
  tl_entity *entity = &world->entities.items[index];
  const tl_kind *kind = tl_kind_of(world, entity);
  bool never_extrapolates = audience & TL_NO_EXTRAPOLATION;
  audience %= TL_AUDIENCES;
  TL_ASSERT(tier < tracks->rules->tier_count);
  uint32_t last = 0;
  for (uint32_t at = entity->tracks; at; last = at, at = tracks->all.items[at].next) {
    tl_track *track = &tracks->all.items[at];
    if (track->tier != tier || track->audience != audience || track->never_extrapolates != never_extrapolates) continue;
    if (track->keyframe == held || track->keyframe->tick >= earliest ||
        tl_keyframe_is_settled(tracks, track->keyframe, entity))
      return track->viewers++, at;
  }
  uint32_t at = new_track(tracks);
  if (!at) return 0;
  tl_track *track = &tracks->all.items[at];
  *track = (tl_track){.entity = index,
                      .viewers = 1,
                      .error = 1,
                      .tier = (uint8_t)tier,
                      .audience = (uint8_t)audience,
                      .never_extrapolates = never_extrapolates};
  track->stagger = (uint8_t)(tl_mix(entity->id) %
                             (uint64_t)tl_clamp(tracks->rules->tiers[tier].period / TL_TICK_PARTS, 1, UINT8_MAX));
  if (held) {
    track->keyframe = tl_keyframe_retain(track_worker, held);
    track->stale = kind->visible[audience] & ~kind->smooth;
    track->next_allowed = held->tick * TL_TICK_PARTS + held->period * TL_TICK_PARTS;
  } else if (!renew_keyframe(track_worker, track, entity, kind)) {
    return free_track(track_worker, at), 0;
  }
  *(last ? &tracks->all.items[last].next : &entity->tracks) = at;
  tl_world_mark(world, index, 0);
  return at;
}

uint32_t tl_tracks_freeze(tl_track_worker *track_worker, uint32_t from, tl_keyframe *keyframe) {
  tl_tracks *tracks = track_worker->tracks;
  uint32_t at = new_track(tracks);
  if (!at) return 0;
  tl_track *all = tracks->all.items;
  all[at] = (tl_track){.entity = all[from].entity,
                       .viewers = 1,
                       .tier = all[from].tier,
                       .audience = keyframe->audience,
                       .is_frozen = true,
                       .keyframe = tl_keyframe_retain(track_worker, keyframe)};
  tracks->world->links.items[all[at].entity].frozen_tracks++;
  return at;
}

void tl_tracks_leave(tl_track_worker *track_worker, uint32_t at) {
  const tl_tracks *tracks = track_worker->tracks;
  tl_track *all = tracks->all.items;
  TL_ASSERT(!at || (all[at].viewers > 0 && !all[at].merges));
  if (!at || --all[at].viewers) return;
  uint32_t index = all[at].entity;
  tl_entity *entity = &tracks->world->entities.items[index];
  if (all[at].is_frozen) {
    tracks->world->links.items[index].frozen_tracks--;
  } else {
    uint32_t *link = &entity->tracks;
    while (*link != at) link = &all[*link].next;
    *link = all[at].next;
  }
  free_track(track_worker, at);
  /* Waking a despawned entity has the next tick reclaim it, if it has no tracks left. */
  if (entity->flags & TL_DESPAWNED) tl_world_mark(tracks->world, index, 0);
}
