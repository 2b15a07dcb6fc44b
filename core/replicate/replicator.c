#include "replicate/replicator.h"

#include "replicate/animator.h"
#include "world/key_codec.h"

bool tl_replicator_init(tl_replicator *replicator, tl_world *world, tl_rules *rules) {
  *replicator = (tl_replicator){.world = world, .blank = tl_blank_key(world->memory), .reread_tick = TL_NEVER};
  replicator->workers = tl_allocate(world->memory, (size_t)tl_max(world->crew.size, 1) * sizeof(tl_worker));
  bool is_ready =
      tl_tracks_init(&replicator->tracks, world, rules->tick_rate) && replicator->blank && replicator->workers;
  replicator->tracks.is_shared = world->crew.size > 1;
  for (uint32_t i = 0; is_ready && i < tl_worker_count(replicator); i++) {
    replicator->workers[i].replicator = replicator;
    is_ready = tl_hand_init(&replicator->workers[i].hand, &replicator->tracks);
  }
  return is_ready && tl_replicator_set_rules(replicator, rules);
}

static void destroy_worker(tl_worker *worker) {
  tl_hand_destroy(&worker->hand);
  void *blocks[] = {worker->seen.items,    worker->candidates.items, worker->heap.items,
                    worker->arena.items,   worker->encoded.items,    worker->encodings.items,
                    worker->records.items, worker->outbox.items,     worker->datagrams.items};
  for (size_t i = 0; i < TL_COUNT(blocks); i++) tl_release(blocks[i]);
}

void tl_replicator_destroy(tl_replicator *replicator) {
  if (!replicator->world) return;
  while (replicator->sessions.count) tl_session_close(replicator, replicator->sessions.items[0]);
  for (uint32_t i = 0; i < tl_worker_count(replicator); i++) destroy_worker(&replicator->workers[i]);
  tl_tracks_destroy(&replicator->tracks);
  tl_map_destroy(&replicator->session_of);
  tl_sends_destroy(&replicator->sends);
  tl_arrivals_destroy(&replicator->arrivals);
  void *blocks[] = {replicator->sessions.items,  replicator->blank,      replicator->drifted.items,
                    replicator->postponed.items, replicator->workers,    replicator->errands.items,
                    replicator->deferred.items,  replicator->turns.items};
  for (size_t i = 0; i < TL_COUNT(blocks); i++) tl_release(blocks[i]);
}

bool tl_replicator_set_rules(tl_replicator *replicator, tl_rules *rules) {
  if (!tl_animator_set_rules(replicator, rules)) return false;
  replicator->must_refile |= !replicator->rules || !tl_rules_file_alike(replicator->rules, rules);
  if (replicator->rules) tl_verdicts_forget(&replicator->rules->verdicts);
  tl_tracks_set_rules(&replicator->tracks, rules);
  replicator->rules = rules;
  memset(replicator->tier_stats, 0, sizeof replicator->tier_stats);
  memset(replicator->tier_bits, 0, sizeof replicator->tier_bits);
  for (uint32_t t = 0; t < rules->tier_count; t++)
    memcpy(replicator->tier_stats[t].name, rules->tiers[t].name, sizeof rules->tiers[t].name);
  replicator->slot_count = 0;
  replicator->stirred_tick = replicator->world->tick + 1;
  replicator->stats.tiers = replicator->tier_stats;
  replicator->stats.tier_count = rules->tier_count;
  for (uint32_t i = 0; i < replicator->sessions.count; i++) {
    replicator->sessions.items[i]->has_old_rules = replicator->sessions.items[i]->wants_throttle = true;
    replicator->sessions.items[i]->report_tick = TL_NEVER;
    replicator->slot_count += replicator->sessions.items[i]->slots.count;
  }
  return true;
}

static bool find_room(tl_replicator *replicator) {
  tl_memory *memory = replicator->world->memory;
  uint32_t entities = replicator->world->entities.count, sessions = replicator->sessions.count;
  bool has_room = tl_arrivals_reserve(memory, &replicator->arrivals, entities) &&
                  tl_reserve(memory, &replicator->drifted, entities / 64 + 1) &&
                  tl_reserve(memory, &replicator->errands, entities / 64 + 1) &&
                  tl_reserve(memory, &replicator->deferred, sessions) &&
                  tl_reserve(memory, &replicator->turns, sessions);
  for (tl_worker *worker = replicator->workers; has_room && worker != replicator->workers + tl_worker_count(replicator);
       worker++)
    has_room = tl_hand_begin_tick(&worker->hand) && tl_reserve(memory, &worker->seen, entities);
  return has_room;
}

static void add_up(tl_replicator *replicator, tl_tally *tally) {
  replicator->state_bits += tally->state_bits;
  replicator->stats.wire_bytes += tally->wire_bytes;
  replicator->stats.packets += tally->packets;
  for (unsigned t = 0; t < TL_TIERS_MAX; t++) {
    replicator->tier_bits[t] += tally->tier_bits[t];
    replicator->tier_stats[t].updates += tally->tier_updates[t];
  }
  *tally = (tl_tally){0};
}

static void end_tick(tl_replicator *replicator, tl_worker *worker) {
  tl_tracks_lower_signals(&worker->hand);
  add_up(replicator, &worker->tally);
  worker->arena.count = worker->encodings.count = worker->candidates.count = 0;
}

void tl_replicator_tick(tl_replicator *replicator, double now) {
  tl_world *world = replicator->world;
  tl_worker *workers = replicator->workers;
  uint32_t count = tl_worker_count(replicator);
  if (!find_room(replicator)) return;
  replicator->now = now;
  world->tick++;
  tl_replicator_update_entities(replicator);
  tl_sends_ask_review(replicator);
  for (uint32_t i = 0; i < count; i++) tl_tracks_raise_signals(&workers[i].hand);
  tl_replicator_serve_sessions(replicator);
  tl_sends_clear(&replicator->sends);
  for (uint32_t i = 0; i < count; i++) end_tick(replicator, &workers[i]);
  for (uint32_t i = 1; i < count; i++) tl_hands_even_out(&workers[i - 1].hand, &workers[i].hand);
  for (tl_indexes *arrived = &replicator->arrivals.entities; arrived->count;)
    world->entities.items[arrived->items[--arrived->count]].flags = 0;
}
