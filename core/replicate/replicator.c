#include "replicate/replicator.h"
#include "world/key_codec.h"

bool tl_replicator_init(tl_replicator *replicator, tl_world *world, tl_rules *rules) {
  *replicator = (tl_replicator){.world = world, .blank = tl_blank_key(world->memory)};
  for (uint32_t k = 0; k < world->schema->kinds.count; k++)
    replicator->has_team_fields |= (world->schema->kinds.items[k].audiences & TL_AS_TEAM) != 0;
  bool has_tracks = tl_tracks_init(&replicator->tracks, world, rules->tick_rate);
  return tl_replicator_set_rules(replicator, rules) && has_tracks && replicator->blank;
}

void tl_replicator_destroy(tl_replicator *replicator) {
  if (!replicator->world) return;
  tl_memory *memory = replicator->world->memory;
  while (replicator->sessions.count) tl_session_close(replicator, replicator->sessions.items[0]);
  tl_tracks_destroy(&replicator->tracks);
  tl_rules_destroy(replicator->rules);
  tl_map_destroy(memory, &replicator->session_of);
  void *blocks[] = {replicator->sessions.items,  replicator->blank,         replicator->arrivals.items,
                    replicator->seen.items,      replicator->heap.items,    replicator->arena.items,
                    replicator->encodings.items, replicator->records.items, replicator->outbox.items,
                    replicator->datagrams.items};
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
  if (!fit_grid(replicator->world, rules)) return tl_rules_destroy(rules), false;
  tl_rules_destroy(replicator->rules);
  replicator->tracks.rules = replicator->rules = rules;
  memset(replicator->tier_stats, 0, sizeof replicator->tier_stats);
  memset(replicator->tier_bits, 0, sizeof replicator->tier_bits);
  for (uint32_t t = 0; t < rules->tier_count; t++)
    memcpy(replicator->tier_stats[t].name, rules->tiers[t].name, sizeof rules->tiers[t].name);
  replicator->stats.tiers = replicator->tier_stats;
  replicator->stats.tier_count = rules->tier_count;
  for (uint32_t i = 0; i < replicator->sessions.count; i++) {
    replicator->sessions.items[i]->must_refresh = true;
    replicator->sessions.items[i]->report_tick = TL_NEVER;
  }
  return true;
}

static void update_entity(tl_replicator *replicator, uint32_t index) {
  tl_world *world = replicator->world;
  tl_entity *entity = &world->entities.items[index];
  if (entity->flags & TL_DESPAWNED) {
    tl_bit_clear(world->awake.items, index);
    if (entity->tracks)
      tl_tracks_update(&replicator->tracks, index);
    else
      tl_world_reclaim(world, index);
    return;
  }
  int team = tl_kind_of(world, entity)->team;
  if (replicator->has_team_fields && team != TL_NO_FIELD && entity->changed >> team & 1) entity->flags |= TL_ARRIVED;
  tl_world_advance(world, index);
  if (!tl_tracks_update(&replicator->tracks, index) && !entity->coasting) tl_bit_clear(world->awake.items, index);
  if (entity->flags & TL_ARRIVED) replicator->arrivals.items[replicator->arrivals.count++] = index;
  entity->changed = 0;
  entity->flags &= TL_ARRIVED;
}

void tl_replicator_tick(tl_replicator *replicator, double now) {
  tl_world *world = replicator->world;
  uint32_t words = (world->entities.count + 63) / 64;
  if (!tl_reserve(world->memory, &replicator->arrivals, world->entities.count) ||
      !tl_reserve(world->memory, &replicator->seen, words))
    return;
  replicator->now = now;
  world->tick++;
  for (uint32_t word = 0; word < words && word < world->awake.capacity; word++)
    TL_EACH_BIT (bit, world->awake.items[word]) update_entity(replicator, word * 64 + (uint32_t)bit);

  for (uint32_t i = 0; i < replicator->sessions.count; i++) {
    tl_session_update_view(replicator, replicator->sessions.items[i]);
    tl_session_write(replicator, replicator->sessions.items[i]);
  }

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
