#include "replicate/tracks.h"

/* A field that has kept its step this long is at rest, and is sent exactly. */
#define SETTLE_SECONDS 0.3

enum { ROOM_FACTOR = 4 };

bool tl_tracks_init(tl_tracks *tracks, tl_world *world, double tick_rate) {
  *tracks = (tl_tracks){.world = world, .glide_shift = tl_glide_shift(tick_rate)};
  tracks->settle_ticks = tl_max(2, llround(SETTLE_SECONDS * tick_rate));
  tracks->per_glide = TL_FINE / (double)TL_BIT(tracks->glide_shift);
  tracks->sieves = tl_allocate(world->memory, world->schema->kinds.count * sizeof *tracks->sieves);
  return tracks->sieves && tl_push(world->memory, &tracks->all, (tl_track){0}) &&
         tl_reserve(world->memory, &tracks->signals, 1);
}

/* A tier of another name is as unlike as one that is this many times slower. */
#define RENAMED 2.72

static double times_apart(double a, double b) { return a > b ? a / b : b / a; }

static uint8_t likest_tier(const tl_rules *rules, const tl_tier *old) {
  uint8_t best = 0;
  double least = HUGE_VAL;
  for (uint8_t t = 0; t < rules->tier_count; t++) {
    const tl_tier *tier = &rules->tiers[t];
    double bounds = times_apart(fmin(tier->within_squared, 1e30) + 1e-9, fmin(old->within_squared, 1e30) + 1e-9);
    double unlikeness =
        times_apart((double)tier->period, (double)old->period) * bounds * (strcmp(tier->name, old->name) ? RENAMED : 1);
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
    tracks->all.items[at].error = 1;
  }
  const tl_schema *schema = tracks->world->schema;
  for (uint32_t k = 0; k < schema->kinds.count; k++) tl_sieve_init(&tracks->sieves[k], rules, &schema->kinds.items[k]);
  tracks->rules = rules;
}

void tl_tracks_destroy(tl_tracks *tracks) {
  if (!tracks->world) return;
  tl_release(tracks->sieves);
  tl_release(tracks->all.items);
  tl_release(tracks->signals.items);
}

static void signal_track(tl_hand *hand, uint32_t track, unsigned signal) {
  hand->signalled.items[hand->signalled.count++] = track << TL_SIGNAL_BITS | signal;
}

void tl_tracks_ask_review(tl_hand *hand, const tl_entity *entity) {
  for (uint32_t at = entity->tracks; at; at = hand->tracks->all.items[at].next)
    signal_track(hand, at, TL_SIGNAL_REVIEW);
}

void tl_tracks_raise_signals(tl_hand *hand) {
  uint8_t *signals = hand->tracks->signals.items;
  hand->tracks->has_signals |= hand->signalled.count;
  for (const uint32_t *at = hand->signalled.items; at != hand->signalled.items + hand->signalled.count; at++)
    signals[*at >> TL_SIGNAL_BITS] |= *at & (TL_BIT(TL_SIGNAL_BITS) - 1);
}

TL_INLINE bool renew_key(tl_hand *hand, tl_track *track, const tl_entity *entity, const tl_kind *kind) {
  const tl_tracks *tracks = hand->tracks;
  tl_key *key = tl_track_make_key(hand, track, entity, kind);
  if (!key) return false;
  tl_hand_release_key(hand, track->key);
  track->key = key;
  track->stale = 0;
  track->error = 1;
  track->was_postponed = false;
  int64_t now = tracks->world->tick * TL_TICK_PARTS, period = tl_tier_at(tracks->rules, track->tier)->period;
  /* The keyframe of a jump has no velocity yet, so the next may follow at once. The part of a tick by which an
   * ordinary one came late is given back. */
  bool is_on_time = track->next_allowed <= now && track->next_allowed > now - TL_TICK_PARTS;
  /* Tracks that began together, as when a client joins, would go on falling due on one tick. They part a tick at a
   * time, but not in the fastest tier, whose steps the playback only just waits for. */
  if (track->stagger && is_on_time && period > tracks->rules->fastest_period) {
    track->stagger--;
    period += TL_TICK_PARTS;
  }
  track->next_allowed = entity->jumped == tracks->world->tick ? now : (is_on_time ? track->next_allowed : now) + period;
  return true;
}

/* The followers' viewers count as the leader's at once, and each finds its own way there on this tick. */
static void merge_followers(tl_hand *hand, uint32_t at) {
  tl_track *all = hand->tracks->all.items, *leader = &all[at];
  for (uint32_t *link = &leader->next; *link;) {
    tl_track *other = &all[*link];
    if (other->tier != leader->tier || other->audience != leader->audience || other->is_held != leader->is_held) {
      link = &other->next;
      continue;
    }
    signal_track(hand, *link, TL_SIGNAL_MERGE);
    leader->viewers += other->viewers;
    *link = other->next;
    other->merges = true;
    other->next = at;
  }
}

void tl_tracks_update(tl_hand *hand) {
  const tl_tracks *tracks = hand->tracks;
  for (uint32_t i = 0; i < hand->doubtful.count; i++) tl_prefetch_key(tracks->all.items[hand->doubtful.items[i]].key);
  for (uint32_t i = 0; i < hand->doubtful.count; i++) {
    uint32_t at = hand->doubtful.items[i];
    tl_track *track = &tracks->all.items[at];
    const tl_entity *entity = &tracks->world->entities.items[track->entity];
    const tl_kind *kind = tl_kind_of(tracks->world, entity);
    tl_need need = track->merges ? TL_NEED_NOTHING : tl_track_need(tracks, track, entity, kind);
    if (need != TL_NEED_NOTHING) tl_bit_set(tracks->world->awake.items, track->entity);
    if (need != TL_NEED_KEY || !renew_key(hand, track, entity, kind)) continue;
    signal_track(hand, at, TL_SIGNAL_KEY);
    merge_followers(hand, at);
  }
  hand->doubtful.count = 0;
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
    for (uint32_t i = 0; i < count; i++) __builtin_prefetch(&all[cursors[i]]);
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
  if (count > UINT32_MAX >> TL_SIGNAL_BITS || !tl_reserve(memory, &tracks->all, room) ||
      !tl_reserve(memory, &tracks->signals, count))
    return 0;
  return tracks->all.count++;
}

static void free_track(tl_hand *hand, uint32_t at) {
  tl_tracks *tracks = hand->tracks;
  tl_hand_release_key(hand, tracks->all.items[at].key);
  tracks->all.items[at] = (tl_track){.next = tracks->first_free};
  /* A signal that is left would reach the next user of this number. */
  tracks->signals.items[at] = 0;
  tracks->first_free = at;
}

void tl_tracks_lower_signals(tl_hand *hand) {
  for (const uint32_t *at = hand->signalled.items; at != hand->signalled.items + hand->signalled.count; at++) {
    hand->tracks->signals.items[*at >> TL_SIGNAL_BITS] = 0;
    if (*at & TL_SIGNAL_MERGE) free_track(hand, *at >> TL_SIGNAL_BITS);
  }
  hand->signalled.count = 0;
  hand->tracks->has_signals = false;
}

uint32_t tl_tracks_join(tl_hand *hand, uint32_t index, unsigned tier, unsigned audience, int64_t earliest,
                        tl_key *held) {
  tl_tracks *tracks = hand->tracks;
  tl_world *world = tracks->world;
  tl_entity *entity = &world->entities.items[index];
  const tl_kind *kind = tl_kind_of(world, entity);
  bool is_held = audience & TL_AS_HOLDER;
  audience %= TL_AUDIENCES;
  uint32_t last = 0;
  for (uint32_t at = entity->tracks; at; last = at, at = tracks->all.items[at].next) {
    tl_track *track = &tracks->all.items[at];
    if (track->tier != tier || track->audience != audience || track->is_held != is_held) continue;
    if (track->key == held || track->key->tick >= earliest || tl_key_is_settled(tracks, track->key, entity))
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
                      .is_held = is_held};
  track->stagger = (uint8_t)(tl_mix(entity->id) %
                             (uint64_t)tl_clamp(tracks->rules->tiers[tier].period / TL_TICK_PARTS, 1, UINT8_MAX));
  if (held) {
    track->key = tl_hand_retain_key(hand, held);
    track->stale = kind->visible[audience] & ~kind->smooth;
    track->next_allowed = held->tick * TL_TICK_PARTS + held->period * TL_TICK_PARTS;
  } else if (!renew_key(hand, track, entity, kind)) {
    return free_track(hand, at), 0;
  }
  *(last ? &tracks->all.items[last].next : &entity->tracks) = at;
  tl_world_mark(world, index, 0);
  return at;
}

uint32_t tl_tracks_freeze(tl_hand *hand, uint32_t from, tl_key *key) {
  tl_tracks *tracks = hand->tracks;
  uint32_t at = new_track(tracks);
  if (!at) return 0;
  tl_track *all = tracks->all.items;
  all[at] = (tl_track){.entity = all[from].entity,
                       .viewers = 1,
                       .tier = all[from].tier,
                       .audience = key->audience,
                       .is_frozen = true,
                       .key = tl_hand_retain_key(hand, key)};
  tracks->world->ties.items[all[at].entity].frozen_tracks++;
  return at;
}

void tl_tracks_leave(tl_hand *hand, uint32_t at) {
  const tl_tracks *tracks = hand->tracks;
  tl_track *all = tracks->all.items;
  if (!at || --all[at].viewers) return;
  uint32_t index = all[at].entity;
  tl_entity *entity = &tracks->world->entities.items[index];
  if (all[at].is_frozen) {
    tracks->world->ties.items[index].frozen_tracks--;
  } else {
    uint32_t *link = &entity->tracks;
    while (*link != at) link = &all[*link].next;
    *link = all[at].next;
  }
  free_track(hand, at);
  /* Woken, a despawned entity with no tracks is reclaimed. */
  if (entity->flags & TL_DESPAWNED) tl_world_mark(tracks->world, index, 0);
}
