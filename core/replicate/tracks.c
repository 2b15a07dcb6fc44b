#include "replicate/tracks.h"

/* A field that has kept its step this long is at rest, and is sent exactly. */
#define SETTLE_SECONDS 0.3

enum { ROOM_FACTOR = 4 };

bool tl_tracks_init(tl_tracks *tracks, tl_world *world, double tick_rate) {
  *tracks = (tl_tracks){.world = world, .glide_shift = tl_glide_shift(tick_rate)};
  tracks->settle_ticks = tl_max(2, llround(SETTLE_SECONDS * tick_rate));
  tracks->keys = tl_allocate(world->memory, world->schema->kinds.count * sizeof *tracks->keys);
  for (uint32_t k = 0; tracks->keys && k < world->schema->kinds.count; k++)
    tracks->keys[k].block_size =
        (tl_key_size(&world->schema->kinds.items[k]) + TL_CACHE_LINE - 1) / TL_CACHE_LINE * TL_CACHE_LINE;
  return tracks->keys && tl_push(world->memory, &tracks->all, (tl_track){0}) &&
         tl_reserve(world->memory, &tracks->signals, 1);
}

static uint8_t likest_tier(const tl_rules *rules, const tl_tier *old) {
  uint8_t best = 0;
  double least = HUGE_VAL;
  for (uint8_t t = 0; t < rules->tier_count; t++) {
    const tl_tier *tier = &rules->tiers[t];
    double bounds = fabs(log((fmin(tier->within_squared, 1e30) + 1e-9) / (fmin(old->within_squared, 1e30) + 1e-9)));
    double unlikeness =
        fabs(log((double)tier->period / (double)old->period)) + bounds + (strcmp(tier->name, old->name) != 0);
    if (unlikeness < least) least = unlikeness, best = t;
  }
  return best;
}

void tl_tracks_set_rules(tl_tracks *tracks, const tl_rules *rules) {
  uint8_t successors[TL_TIERS_MAX] = {0};
  for (uint32_t t = 0; tracks->rules && t < tracks->rules->tier_count; t++)
    successors[t] = likest_tier(rules, &tracks->rules->tiers[t]);
  for (uint32_t at = 1; at < tracks->all.count; at++) {
    tracks->all.items[at].tier = successors[tracks->all.items[at].tier];
    tracks->all.items[at].sure_ticks = 0;
  }
  tracks->rules = rules;
}

void tl_tracks_destroy(tl_tracks *tracks) {
  if (!tracks->world) return;
  tl_memory *memory = tracks->world->memory;
  for (uint32_t k = 0; tracks->keys && k < tracks->world->schema->kinds.count; k++)
    tl_pool_destroy(memory, &tracks->keys[k]);
  tl_release(memory, tracks->keys);
  tl_release(memory, tracks->all.items);
  tl_release(memory, tracks->signals.items);
  tl_release(memory, tracks->signalled.items);
  tl_release(memory, tracks->doubtful.items);
}

void tl_tracks_free_key(tl_tracks *tracks, tl_key *key) {
  tl_key_release_blobs(tracks->world->memory, key, &tracks->world->schema->kinds.items[key->kind]);
  tl_pool_give(&tracks->keys[key->kind], key);
}

static void signal_track(tl_tracks *tracks, uint32_t track, unsigned signal) {
  if (!tracks->signals.items[track]) tracks->signalled.items[tracks->signalled.count++] = track;
  tracks->signals.items[track] |= (uint8_t)signal;
}

void tl_tracks_ask_review(tl_tracks *tracks, const tl_entity *entity) {
  for (uint32_t at = entity->tracks; at; at = tracks->all.items[at].next) signal_track(tracks, at, TL_SIGNAL_REVIEW);
}

void tl_tracks_clear_signals(tl_tracks *tracks) {
  while (tracks->signalled.count) tracks->signals.items[tracks->signalled.items[--tracks->signalled.count]] = 0;
}

static bool renew_key(tl_tracks *tracks, tl_track *track, const tl_entity *entity, const tl_kind *kind) {
  tl_key *key = tl_track_make_key(tracks, track, entity, kind);
  if (!key) return false;
  tl_tracks_release_key(tracks, track->key);
  track->key = key;
  track->stale = 0;
  track->sure_ticks = 0;
  track->was_postponed = false;
  int64_t now = tracks->world->tick * TL_TICK_PARTS, period = tl_tier_at(tracks->rules, track->tier)->period;
  /* The keyframe of a jump has no velocity yet, so the next may follow at once. The part of a tick by which an
   * ordinary one came late is given back. */
  bool is_on_time = track->next_allowed <= now && track->next_allowed > now - TL_TICK_PARTS;
  track->next_allowed = entity->jumped == tracks->world->tick ? now : (is_on_time ? track->next_allowed : now) + period;
  return true;
}

static void merge_followers(tl_tracks *tracks, uint32_t leader) {
  tl_track *all = tracks->all.items;
  for (uint32_t at = all[leader].next; at; at = all[at].next) {
    if (all[at].tier != all[leader].tier || all[at].audience != all[leader].audience) continue;
    all[at].merges = true;
    signal_track(tracks, at, TL_SIGNAL_REVIEW);
  }
}

bool tl_tracks_screen(tl_tracks *tracks, const tl_entity *entity, const tl_swerves *swerves) {
  if (entity->flags & (TL_ARRIVED | TL_ALTERED | TL_DESPAWNED)) tl_tracks_ask_review(tracks, entity);
  if (entity->flags & TL_DESPAWNED) return false;
  bool stays_awake = false;
  for (uint32_t at = entity->tracks; at; at = tracks->all.items[at].next) {
    tl_track *track = &tracks->all.items[at];
    if (tl_track_is_doubtful(tracks, track, entity, swerves))
      tracks->doubtful.items[tracks->doubtful.count++] = at, tl_prefetch_key(track->key);
    else
      stays_awake = true;
  }
  return stays_awake;
}

void tl_tracks_update(tl_tracks *tracks) {
  for (uint32_t i = 0; i < tracks->doubtful.count; i++) {
    uint32_t at = tracks->doubtful.items[i];
    tl_track *track = &tracks->all.items[at];
    const tl_entity *entity = &tracks->world->entities.items[track->entity];
    const tl_kind *kind = tl_kind_of(tracks->world, entity);
    tl_need need = track->merges ? TL_NEED_NOTHING : tl_track_need(tracks, track, entity, kind);
    if (need != TL_NEED_NOTHING) tl_bit_set(tracks->world->awake.items, track->entity);
    if (need != TL_NEED_KEY || !renew_key(tracks, track, entity, kind)) continue;
    signal_track(tracks, at, TL_SIGNAL_KEY);
    merge_followers(tracks, at);
  }
  tracks->doubtful.count = 0;
}

void tl_tracks_warm(const tl_tracks *tracks, uint32_t *entities, uint32_t entity_count, bool with_keys) {
  const tl_track *all = tracks->all.items;
  uint32_t *cursors = entities, count = 0;
  for (uint32_t i = 0; i < entity_count; i++) {
    const tl_entity *entity = &tracks->world->entities.items[entities[i]];
    tl_prefetch(entity->lanes, (size_t)2 * TL_CACHE_LINE);
    cursors[count] = entity->tracks;
    count += entity->tracks != 0;
  }
  /* The lists are walked abreast, so that their misses overlap. */
  while (count) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i++)
      __builtin_prefetch(&all[cursors[i]]), __builtin_prefetch(&all[cursors[i]].roughness);
    for (uint32_t i = 0; with_keys && i < count; i++) __builtin_prefetch(all[cursors[i]].key);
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
  /* Moving the array stretches a tick, while room that is never used costs only addresses. */
  size_t room = count > tracks->all.capacity ? ROOM_FACTOR * count : count;
  if (!tl_reserve(memory, &tracks->all, room) || !tl_reserve(memory, &tracks->signals, count) ||
      !tl_reserve(memory, &tracks->signalled, count) || !tl_reserve(memory, &tracks->doubtful, count))
    return 0;
  return tracks->all.count++;
}

static void free_track(tl_tracks *tracks, uint32_t at) {
  tl_tracks_release_key(tracks, tracks->all.items[at].key);
  tracks->all.items[at] = (tl_track){.next = tracks->first_free};
  /* A signal that is left would reach the next user of this number. */
  tracks->signals.items[at] = 0;
  tracks->first_free = at;
}

uint32_t tl_tracks_join(tl_tracks *tracks, uint32_t index, unsigned tier, unsigned audience, int64_t earliest,
                        tl_key *held) {
  tl_world *world = tracks->world;
  tl_entity *entity = &world->entities.items[index];
  const tl_kind *kind = tl_kind_of(world, entity);
  uint32_t last = 0;
  for (uint32_t at = entity->tracks; at; last = at, at = tracks->all.items[at].next) {
    tl_track *track = &tracks->all.items[at];
    if (track->tier != tier || track->audience != audience || track->merges) continue;
    if (track->key == held || track->key->tick >= earliest || tl_key_is_settled(tracks, track->key, entity))
      return track->viewers++, at;
  }
  uint32_t at = new_track(tracks);
  if (!at) return 0;
  tl_track *track = &tracks->all.items[at];
  *track = (tl_track){.entity = index, .viewers = 1, .tier = (uint8_t)tier, .audience = (uint8_t)audience};
  if (held) {
    track->key = held;
    held->references++;
    track->stale = kind->visible[audience] & ~kind->smooth;
    track->next_allowed = held->tick * TL_TICK_PARTS + held->period * TL_TICK_PARTS;
  } else if (!renew_key(tracks, track, entity, kind)) {
    return free_track(tracks, at), 0;
  }
  *(last ? &tracks->all.items[last].next : &entity->tracks) = at;
  tl_world_mark(world, index, 0);
  return at;
}

void tl_tracks_leave(tl_tracks *tracks, uint32_t at) {
  tl_track *all = tracks->all.items;
  if (!at || --all[at].viewers) return;
  uint32_t index = all[at].entity;
  tl_entity *entity = &tracks->world->entities.items[index];
  uint32_t *link = &entity->tracks;
  while (*link != at) link = &all[*link].next;
  *link = all[at].next;
  free_track(tracks, at);
  /* Woken, a despawned entity with no tracks is reclaimed. */
  if (entity->flags & TL_DESPAWNED) tl_world_mark(tracks->world, index, 0);
}
