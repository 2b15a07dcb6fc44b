#include "replicate/replicator.h"

#include "animation/animator.h"
#include "world/key_codec.h"

/* Views move to new rules a few at a time, so that no tick is stretched. */
#define MIGRATION_SECONDS 0.33
enum { MIGRATED_SLOTS_MIN = 4096, CACHED_BYTES_MAX = 1 << 19, PLACES_PER_VIEWER = 32 };

bool tl_replicator_init(tl_replicator *replicator, tl_world *world, tl_rules *rules) {
  *replicator = (tl_replicator){.world = world, .blank = tl_blank_key(world->memory)};

  bool has_tracks = tl_tracks_init(&replicator->tracks, world, rules->tick_rate);
  return tl_replicator_set_rules(replicator, rules) && has_tracks && replicator->blank;
}

void tl_replicator_destroy(tl_replicator *replicator) {
  if (!replicator->world) return;
  tl_memory *memory = replicator->world->memory;
  while (replicator->sessions.count) tl_session_close(replicator, replicator->sessions.items[0]);
  tl_tracks_destroy(&replicator->tracks);
  tl_map_destroy(memory, &replicator->session_of);
  void *blocks[] = {replicator->sessions.items, replicator->blank,           replicator->arrivals.items,
                    replicator->spots.items,    replicator->seen.items,      replicator->heap.items,
                    replicator->arena.items,    replicator->encodings.items, replicator->records.items,
                    replicator->outbox.items,   replicator->datagrams.items};
  for (size_t i = 0; i < TL_COUNT(blocks); i++) tl_release(memory, blocks[i]);
}

static bool is_seen_from_anywhere(const tl_rules *rules, uint32_t kind) {
  bool found = rules->views[kind].shape == TL_VIEW_ALL;
  for (uint32_t t = 0; t < rules->tier_count; t++)
    found |= rules->tiers[t].always && rules->tiers[t].plans[kind].matches;
  return found;
}

static bool fit_grid(tl_world *world, const tl_rules *rules) {
  uint64_t everywhere[TL_COUNT(world->everywhere)] = {0};
  for (uint32_t k = 0; k < world->schema->kinds.count; k++)
    if (is_seen_from_anywhere(rules, k)) tl_bit_set(everywhere, k);
  double cells_per_unit = rules->reach > 0 ? 2 / rules->reach : 0;
  if (cells_per_unit == world->grid.cells_per_unit && !memcmp(everywhere, world->everywhere, sizeof everywhere))
    return true;
  if (!tl_world_refile(world)) return false;
  /* The first filing found the memory, so this one cannot fail. */
  memcpy(world->everywhere, everywhere, sizeof everywhere);
  world->grid.cells_per_unit = cells_per_unit;
  return tl_world_refile(world);
}

bool tl_replicator_set_rules(tl_replicator *replicator, tl_rules *rules) {
  if (!fit_grid(replicator->world, rules)) return false;
  if (!tl_animator_set_rules(replicator, rules)) return fit_grid(replicator->world, replicator->rules), false;
  tl_tracks_set_rules(&replicator->tracks, rules);
  replicator->rules = rules;
  memset(replicator->tier_stats, 0, sizeof replicator->tier_stats);
  memset(replicator->tier_bits, 0, sizeof replicator->tier_bits);
  for (uint32_t t = 0; t < rules->tier_count; t++)
    memcpy(replicator->tier_stats[t].name, rules->tiers[t].name, sizeof rules->tiers[t].name);
  replicator->slot_count = 0;
  replicator->stats.tiers = replicator->tier_stats;
  replicator->stats.tier_count = rules->tier_count;
  for (uint32_t i = 0; i < replicator->sessions.count; i++) {
    replicator->sessions.items[i]->has_old_rules = replicator->sessions.items[i]->wants_throttle = true;
    replicator->sessions.items[i]->report_tick = TL_NEVER;
    replicator->slot_count += replicator->sessions.items[i]->slots.count;
  }
  return true;
}

static void screen_entity(tl_replicator *replicator, uint32_t index) {
  tl_world *world = replicator->world;
  tl_entity *entity = &world->entities.items[index];
  if (entity->flags & TL_DESPAWNED) {
    tl_tracks_screen(&replicator->tracks, entity, NULL);
    if (!entity->tracks) tl_world_reclaim(world, index);
    return;
  }
  const uint64_t *watched = replicator->rules->watched[entity->kind];
  if (entity->changed & watched[TL_OF_ENTITY]) entity->flags |= TL_ALTERED;
  if (entity->changed & watched[TL_OF_VIEWER]) entity->flags |= TL_ARRIVED;
  tl_swerves swerves;
  tl_world_advance(world, index, &swerves);
  if (tl_tracks_screen(&replicator->tracks, entity, &swerves) || entity->coasting)
    tl_bit_set(world->awake.items, index);
  if (entity->flags & (TL_ARRIVED | TL_ALTERED)) replicator->arrivals.items[replicator->arrivals.count++] = index;
}

static void update_entities(tl_replicator *replicator, uint32_t word) {
  tl_world *world = replicator->world;
  uint64_t awake = world->awake.items[word];
  world->awake.items[word] = 0;
  TL_EACH_BIT (bit, awake) screen_entity(replicator, word * 64 + (uint32_t)bit);
  tl_tracks_update(&replicator->tracks);
  TL_EACH_BIT (bit, awake) {
    tl_entity *entity = &world->entities.items[word * 64 + (uint32_t)bit];
    entity->changed = 0;
    entity->flags &= TL_ARRIVED | TL_ALTERED | TL_DESPAWNED;
  }
}

/* Children are decided with their parents. Each arrival's spot lets a view pass over it quickly. */
static void gather_arrivals(tl_replicator *replicator) {
  tl_world *world = replicator->world;
  tl_entity *entities = world->entities.items;
  tl_indexes *arrivals = &replicator->arrivals;
  for (uint32_t i = 0; i < arrivals->count; i++) {
    for (uint32_t child = entities[arrivals->items[i]].first_child; child; child = entities[child].next_sibling) {
      if (entities[child].flags & (TL_ARRIVED | TL_ALTERED)) continue;
      entities[child].flags |= TL_ALTERED;
      arrivals->items[arrivals->count++] = child;
      tl_tracks_ask_review(&replicator->tracks, &entities[child]);
    }
  }
  replicator->spots.count = 0;
  for (uint32_t i = 0; i < arrivals->count; i++) {
    uint32_t index = arrivals->items[i];
    tl_place *place = &world->grid.places.items[index];
    bool is_unbounded = place->bucket == TL_BUCKET_EVERYWHERE || place->has_children || entities[index].parent;
    /* One that only altered, and was hidden from nobody, has no new viewers to find. */
    if (!is_unbounded && !place->was_refused && !(entities[index].flags & TL_ARRIVED)) continue;
    place->was_refused = false;
    replicator->spots.items[replicator->spots.count++] =
        (tl_arrival_spot){{place->at[0], place->at[1], place->at[2]},
                          is_unbounded ? HUGE_VAL : replicator->rules->farthest_squared,
                          index};
  }
}

static void update_views(tl_replicator *replicator) {
  tl_session **sessions = replicator->sessions.items;
  uint32_t count = replicator->sessions.count, first = replicator->first_turn;
  replicator->migration_left =
      tl_max(MIGRATED_SLOTS_MIN,
             (int64_t)((double)replicator->slot_count / (MIGRATION_SECONDS * replicator->rules->tick_rate)));
  tl_verdicts_begin_tick(replicator->rules, replicator->world->tick);
  /* With many viewers, their refreshes will read most places, and fetching those in order is far quicker. */
  size_t place_bytes = replicator->world->entities.count * sizeof(tl_place);
  if (place_bytes <= CACHED_BYTES_MAX && count * PLACES_PER_VIEWER > replicator->world->entities.count)
    tl_prefetch(replicator->world->grid.places.items, place_bytes);
  for (uint32_t i = 0; i < count; i++) {
    uint32_t turn = (first + i) % count;
    if (turn + 4 < count) tl_prefetch(&sessions[turn + 4]->pacer, (size_t)4 * TL_CACHE_LINE);
    bool had_time = replicator->rules->time_spent < 0.5;
    tl_session_update_throttle(replicator, sessions[turn]);
    tl_session_update_view(replicator, sessions[turn]);
    if (had_time && replicator->rules->time_spent >= 0.5) replicator->first_turn = turn + 1;
  }
}

static void warm_session(const tl_session *session) {
  tl_prefetch(session->watched.items, (size_t)tl_min(session->slots.count + 16, 1024) * sizeof *session->watched.items);
  __builtin_prefetch(session->pending.items);
  __builtin_prefetch(tl_ring_at(&session->packets, tl_sent_packet, session->packets.head));
  __builtin_prefetch(tl_ring_at(&session->packets, tl_sent_packet, session->packets.tail));
  if (!session->flights.capacity) return;
  tl_prefetch(tl_ring_at(&session->flights, tl_flight, session->flights.head), (size_t)3 * TL_CACHE_LINE);
  tl_prefetch(tl_ring_at(&session->flights, tl_flight, session->flights.tail), (size_t)3 * TL_CACHE_LINE);
}

/* A pipeline: each stage prefetches for the next, which reaches that session a turn later. */
static void serve_sessions(tl_replicator *replicator) {
  tl_session **sessions = replicator->sessions.items;
  uint32_t count = replicator->sessions.count;
  for (uint32_t i = 0; i < count + 4; i++) {
    if (i < count) tl_prefetch(sessions[i], offsetof(tl_session, eye_room));
    if (i - 1 < count) warm_session(sessions[i - 1]);
    if (i - 2 < count) tl_session_warm_flights(sessions[i - 2]), tl_session_find_signals(replicator, sessions[i - 2]);
    if (i - 3 < count) {
      tl_session_settle(replicator, sessions[i - 3]);
      tl_session_take_signals(replicator, sessions[i - 3]);
      tl_session_warm_pending(replicator, sessions[i - 3]);
    }
    if (i - 4 < count) tl_session_write(replicator, sessions[i - 4]);
  }
  tl_replicator_release_retired(replicator);
}

void tl_replicator_tick(tl_replicator *replicator, double now) {
  tl_world *world = replicator->world;
  uint32_t words = (uint32_t)tl_min((world->entities.count + 63) / 64, world->awake.capacity);
  if (!tl_reserve(world->memory, &replicator->arrivals, world->entities.count) ||
      !tl_reserve(world->memory, &replicator->spots, world->entities.count) ||
      !tl_reserve(world->memory, &replicator->seen, words + 1))
    return;
  replicator->now = now;
  world->tick++;
  for (uint32_t word = 0; word < words; word++) {
    uint32_t ahead[64], count = 0;
    TL_EACH_BIT (bit, word + 1 < words ? world->awake.items[word + 1] : 0)
      ahead[count++] = (word + 1) * 64 + (uint32_t)bit;
    if (count) tl_tracks_warm(&replicator->tracks, ahead, count, false);
    if (world->awake.items[word]) update_entities(replicator, word);
  }
  gather_arrivals(replicator);
  update_views(replicator);
  serve_sessions(replicator);

  while (replicator->arrivals.count)
    world->entities.items[replicator->arrivals.items[--replicator->arrivals.count]].flags = 0;
  tl_tracks_clear_signals(&replicator->tracks);
  replicator->arena.count = replicator->encodings.count = 0;
}

void tl_replicator_flush(tl_replicator *replicator) {
  for (uint32_t i = 0; i < replicator->datagrams.count; i++) {
    const tl_datagram *datagram = &replicator->datagrams.items[i];
    datagram->session->send(datagram->session->transport, replicator->outbox.items + datagram->offset, datagram->size);
  }
  replicator->datagrams.count = replicator->outbox.count = 0;
}
