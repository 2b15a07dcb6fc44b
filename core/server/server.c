/* Creates a server, changes its rules, and runs the steps of a tick in order. */
#include "protocol/keyframe_codec.h"
#include "server/animation/animator.h"
#include "server/interest/interest.h"

tl_server *tl_server_create(tl_world *world, tl_rules *rules, const tl_server_options *options) {
  tl_server *server = tl_allocate_from(world->memory->allocator, sizeof *server);
  if (!server) return NULL;
  server->world = world;
  server->hooks = options->hooks;
  server->input_types = options->input_types;
  server->event_types = options->event_types;
  server->max_event = options->max_event;
  server->smooth_read_tick = TL_NEVER;
  server->blank = tl_blank_keyframe(world->memory);
  server->workers = tl_allocate(world->memory, (size_t)tl_max(world->thread_pool.size, 1) * sizeof(tl_worker));
  bool is_ready = tl_tracks_init(&server->tracks, world, rules->tick_rate) && server->blank && server->workers;
  server->tracks.is_shared = world->thread_pool.size > 1;
  for (uint32_t i = 0; is_ready && i < tl_worker_count(server); i++) {
    server->workers[i].server = server;
    is_ready = tl_track_worker_init(&server->workers[i].track_worker, &server->tracks);
  }
  return is_ready && tl_server_set_rules(server, rules) ? server : (tl_server_destroy(server), NULL);
}

static void destroy_worker(tl_worker *worker) {
  tl_track_worker_destroy(&worker->track_worker);
  tl_release_all(worker->seen.items, worker->candidates.items, worker->heap.items, worker->arena.items,
                 worker->postponed.items, worker->encodings.items, worker->records.items, worker->outbox.items,
                 worker->datagrams.items, worker->chosen.items, worker->picked_by.items, worker->sorting.items);
}

void tl_server_destroy(tl_server *server) {
  if (!server) return;
  while (server->sessions.count) tl_session_close(server, server->sessions.items[0]);
  for (uint32_t i = 0; i < tl_worker_count(server); i++) destroy_worker(&server->workers[i]);
  tl_tracks_destroy(&server->tracks);
  tl_map_destroy(&server->session_of);
  tl_broadcasts_destroy(&server->broadcasts);
  tl_arrivals_destroy(&server->arrivals);
  tl_authority_destroy(server);
  tl_unpacked_destroy(&server->unpacked);
  tl_unpacked_destroy(&server->made_up);
  tl_release_all(server->sessions.items, server->blank, server->smooth_changed.items, server->workers,
                 server->deferred_entities.items, server->is_deferred.items, server->pass_order.items,
                 server->departures.items, server);
}

bool tl_server_set_rules(tl_server *server, tl_rules *rules) {
  if (!tl_animator_set_rules(server, rules)) return false;
  server->must_rebuild_levels |= !server->rules || !tl_rules_have_same_levels(server->rules, rules);
  if (server->rules) tl_classify_cache_clear(&server->rules->classify_cache);
  tl_tracks_set_rules(&server->tracks, rules);
  server->rules = rules;
  tl_server_update_prediction(server);
  memset(server->tier_stats, 0, sizeof server->tier_stats);
  memset(server->tier_bits, 0, sizeof server->tier_bits);
  for (uint32_t t = 0; t < rules->tier_count; t++)
    memcpy(server->tier_stats[t].name, rules->tiers[t].name, sizeof rules->tiers[t].name);
  server->motion_tick = server->world->tick + 1;
  server->stats.tiers = server->tier_stats;
  server->stats.tier_count = rules->tier_count;
  for (uint32_t i = 0; i < server->sessions.count; i++) {
    server->sessions.items[i]->interest.has_old_rules = server->sessions.items[i]->scheduler.wants_throttle = true;
    server->sessions.items[i]->scheduler.report_tick = TL_NEVER;
    const tl_client_view *view = &server->sessions.items[i]->view;
    for (const tl_kept *kept = view->kept.items; kept != view->kept.items + view->kept.count; kept++)
      view->slots.items[kept->slot].track->tier = server->tracks.successors[view->slots.items[kept->slot].track->tier];
  }
  return true;
}

static bool reserve_for_tick(tl_server *server) {
  tl_memory *memory = server->world->memory;
  uint32_t entities = server->world->entities.count, sessions = server->sessions.count;
  bool has_room = tl_arrivals_reserve(memory, &server->arrivals, entities) &&
                  tl_reserve(memory, &server->smooth_changed, entities / 64 + 1) &&
                  tl_reserve(memory, &server->deferred_entities, entities / 64 + 1) &&
                  tl_reserve(memory, &server->tracks.watched, entities / 64 + 1) &&
                  tl_reserve(memory, &server->is_deferred, sessions) &&
                  tl_reserve(memory, &server->pass_order, sessions);
  for (tl_worker *worker = server->workers; has_room && worker != server->workers + tl_worker_count(server); worker++)
    has_room = tl_reserve(memory, &worker->seen, (size_t)entities * TL_BLOCK_SPOTS) &&
               tl_reserve(memory, &worker->picked_by, server->broadcasts.all.count) &&
               tl_reserve(memory, &worker->encodings, (size_t)tl_min(64 * (int64_t)sessions, TL_ENCODINGS));
  return has_room;
}

static void add_up(tl_server *server, tl_send_counts *counts) {
  server->state_bits += counts->state_bits;
  server->stats.wire_bytes += counts->wire_bytes;
  server->stats.packets += counts->packets;
  for (unsigned t = 0; t < TL_TIERS_MAX; t++) {
    server->tier_bits[t] += counts->tier_bits[t];
    server->tier_stats[t].updates += counts->tier_updates[t];
  }
  *counts = (tl_send_counts){0};
}

/* The next tick trims the tracks' logs to the oldest horizon, and encodes keyframes for the commonest. */
static void gather_horizons(tl_server *server) {
  tl_tracks *tracks = &server->tracks;
  tl_worker *end = server->workers + tl_worker_count(server);
  /* It catches up slowly, so that a log drops one keyframe for each that it gains, which can be prefetched. */
  tracks->oldest_horizon = tl_clamp(tracks->oldest_horizon + 1 + (server->world->tick % 16 == 0),
                                    server->world->tick - tracks->log_ticks, server->world->tick);
  for (const tl_worker *worker = server->workers; worker != end; worker++)
    tracks->oldest_horizon = tl_min(tracks->oldest_horizon, worker->oldest_horizon);
  for (uint32_t lag = 1, most = 0; lag <= tracks->log_ticks; lag++) {
    uint32_t clients = 0;
    for (const tl_worker *worker = server->workers; worker != end; worker++) clients += worker->lags[lag];
    if (clients > most) most = clients, tracks->usual_lag = lag;
  }
}

static void end_tick(tl_server *server, tl_worker *worker) {
  tl_track_worker_end_tick(&worker->track_worker);
  add_up(server, &worker->counts);
  tl_worker_empty_arena(worker);
  tl_empty_and_trim(&worker->candidates);
  memset(worker->lags, 0, sizeof worker->lags);
}

void tl_server_tick(tl_server *server, double now) {
  tl_world *world = server->world;
  tl_worker *workers = server->workers;
  uint32_t count = tl_worker_count(server);
  TL_ASSERT(!workers->heap.count && !workers->postponed.count);
  if (!server->is_mute) tl_departures_update(server, now);
  if (!reserve_for_tick(server)) return;
  server->now = now;
  world->tick++;
  tl_server_update_entities(server);
  tl_broadcasts_ask_review(server);
  for (uint32_t i = 0; i < count; i++) workers[i].oldest_horizon = world->tick;
  server->tracks.keeps_addresses = true;
  tl_server_serve_sessions(server);
  server->tracks.keeps_addresses = false;
  gather_horizons(server);
  tl_broadcasts_end_tick(server);
  for (uint32_t i = 0; i < count; i++) end_tick(server, &workers[i]);
  for (uint32_t i = 1; i < count; i++) tl_track_pools_balance(&workers[i - 1].track_worker, &workers[i].track_worker);
  for (tl_indexes *arrived = &server->arrivals.entities; arrived->count;)
    world->entities.items[arrived->items[--arrived->count]].flags = 0;
}

/* A queued event may be about a hidden entity, and must then not earn its client more packets. So a tick that sends
 * nothing drops such events first. A client that stays has that tick in any case, and learns nothing from it. */
void tl_server_begin_closing(tl_server *server) {
  server->is_closing = true;
  server->is_mute = tl_departures_may_be_needed(server);
  if (server->is_mute) tl_server_tick(server, server->now);
  server->is_mute = false;
  tl_departures_begin_for_all(server);
}

double tl_server_now(const tl_server *server) { return server->now; }

tl_host_stats *tl_server_counters(tl_server *server) { return &server->stats; }

void tl_server_statistics(tl_server *server, tl_host_stats *stats) {
  *stats = server->stats;
  stats->ticks = (uint64_t)server->world->tick;
  stats->entities = server->world->live_count;
  stats->clients = server->sessions.count;
  stats->state_bytes = (server->state_bits + 7) / 8;
  stats->allocations = server->world->memory->allocations;
  for (size_t t = 0; t < stats->tier_count; t++) server->tier_stats[t].state_bytes = (server->tier_bits[t] + 7) / 8;
}
