/* A host's life, and its totals. */
#include "host/host.h"

#include "base/error.h"
#include "host/rewind.h"
#include "replay/recording.h"
#include "uv/thread_pool.h"

static tl_status take_options(tl_host *host, tl_host_options options, tl_error *error) {
  if (options.tick_rate == 0) options.tick_rate = 60;
  if (options.grace == 0) options.grace = 30;
  if (options.latency_warning == 0) options.latency_warning = 0.5;
  if (!(options.tick_rate >= 1 && options.tick_rate <= 1000))
    return tl_fail(error, TL_INVALID, "tick_rate must be from 1 to 1000, got %g", options.tick_rate);
  TL_TRY(tl_host_take_limits(host, &options, error));
  if (options.threads > TL_THREAD_POOL_MAX)
    return tl_fail(error, TL_INVALID, "threads is at most %d", TL_THREAD_POOL_MAX);
  if (options.policy && !(options.policy = tl_copy_string(host->memory.allocator, options.policy)))
    return tl_fail_memory(error);
  host->options = options;
  return TL_OK;
}

static tl_status start(tl_host *host, const tl_host_options *given, tl_error *error) {
  TL_TRY(take_options(host, *given, error));
  TL_TRY(tl_world_init(&host->world, &host->memory, host->options.schema, host->options.max_entities, error));
  host->world.state_max = host->options.max_state;
  TL_TRY(tl_thread_pool_start(&host->memory, &host->world.thread_pool, host->options.threads, error));
  TL_TRY(tl_host_load_policy(host, host->policies, error));
  host->policies[0]->version = ++host->last_version;
  if (!tl_server_init(&host->server, &host->world, host->policies[0]->rules)) return tl_fail_memory(error);
  TL_TRY(tl_host_copy_types(host, error));
  tl_host_check_policy(host);
  tl_watch_memory();
  host->loop = host->options.loop ? host->options.loop : tl_loop_create(host->memory.allocator);
  if (!host->loop)
    return tl_memory_ran_out() ? tl_fail_memory(error) : tl_fail(error, TL_IO, "cannot create an event loop");
  return tl_ticker_start(host, error);
}

tl_status tl_host_create(const tl_host_options *given, tl_host **host, tl_error *error) {
  tl_host_options options;
  *host = NULL;
  TL_TRY(tl_options_read(&options, sizeof options, given, error));
  TL_TRY(tl_allocator_check(options.allocator, error));
  if (!(*host = tl_allocate_from(options.allocator, sizeof **host))) return tl_fail_memory(error);
  (*host)->memory.allocator = options.allocator;
  tl_status status = start(*host, &options, error);
  if (status != TL_OK) tl_host_destroy(*host), *host = NULL;
  return status;
}

void tl_host_destroy(tl_host *host) {
  if (!host) return;
  tl_host_drain_fully(host);
  tl_dialect_clients_destroy(host);
  tl_attachments_destroy(host);
  tl_listeners_close(host);
  tl_ticker_stop(host);
  if (!host->options.loop) tl_loop_destroy(host->loop);
  tl_server_destroy(&host->server);
  for (size_t i = 0; i < TL_POLICIES_KEPT; i++) tl_policy_destroy(host->policies[i]);
  tl_release(host->watched_paths.items);
  tl_release(host->departures.items);
  tl_release(host->explainer);
  tl_host_destroy_history(host);
  tl_host_destroy_authority(host);
  tl_release(host->event_bytes.items);
  tl_unpacked_destroy(&host->unpacked);
  tl_schema_destroy(host->input_types);
  tl_schema_destroy(host->event_types);
  tl_thread_pool_stop(&host->world.thread_pool);
  tl_world_destroy(&host->world);
  tl_release((void *)host->options.policy);
  tl_release(host);
}

const tl_host_stats *tl_host_statistics(tl_host *host) {
  const tl_server *server = &host->server;
  tl_host_stats *stats = &host->stats;
  *stats = server->stats;
  stats->ticks = (uint64_t)host->world.tick;
  stats->entities = host->world.live_count;
  stats->clients = server->sessions.count;
  stats->state_bytes = tl_whole_bytes(server->state_bits);
  stats->policy_calls = host->retired_calls + host->policies[0]->calls;
  stats->policy_error = host->policy_error.status == TL_OK ? NULL : host->policy_error.message;
  stats->allocations = host->memory.allocations;
  for (size_t t = 0; t < stats->tier_count; t++)
    host->server.tier_stats[t].state_bytes = tl_whole_bytes(server->tier_bits[t]);
  return stats;
}
