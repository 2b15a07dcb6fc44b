/* A host's life, and its totals. */
#include "host/host.h"

#include "base/error.h"
#include "host/rewind.h"
#include "uv/thread.h"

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
  options.inputs = options.events = NULL;
  host->options = options;
  return TL_OK;
}

static tl_status copy_types(const tl_host *host, const tl_schema *given, const char *what, tl_schema **copy,
                            tl_error *error) {
  if (!given || !given->kinds.count) return TL_OK;
  tl_status status = tl_schema_copy(host->memory.allocator, given, TL_EVENT_BYTES_MAX, copy, error);
  if (status != TL_OK) tl_error_prefix(error, "%s: ", what);
  return status;
}

/* The options then name the host's own copies of the schemas, or NULL for one with no kinds. */
static tl_status start_server(tl_host *host, tl_host_options *options, const tl_host_options *given, tl_error *error) {
  tl_schema *inputs = NULL, *events = NULL;
  tl_status status = copy_types(host, given->inputs, "inputs", &inputs, error);
  if (status == TL_OK) status = copy_types(host, given->events, "events", &events, error);
  options->schema = host->world.schema;
  options->inputs = inputs;
  options->events = events;
  TL_TRY(status);
  if (options->step && !inputs) return tl_fail(error, TL_INVALID, "a step needs inputs");
  options->keeps_history |= inputs != NULL;
  host->server = tl_server_create(&host->world, host->policies[0]->rules,
                                  &(tl_server_options){inputs, events, options->max_event, tl_host_server_hooks(host)});
  return host->server ? TL_OK : tl_fail_memory(error);
}

static tl_status start(tl_host *host, const tl_host_options *given, tl_error *error) {
  TL_TRY(take_options(host, *given, error));
  TL_TRY(tl_world_init(&host->world, &host->memory, host->options.schema, host->options.max_entities, error));
  host->world.state_max = host->options.max_state;
  TL_TRY(tl_thread_pool_start(&host->memory, &host->world.thread_pool, host->options.threads, error));
  TL_TRY(tl_host_load_policy(host, host->policies, error));
  host->policies[0]->version = ++host->last_version;
  TL_TRY(start_server(host, &host->options, given, error));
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
  if (host->server) tl_host_drain_fully(host);
  TL_NOTIFY(host, destroy);
  tl_attachments_destroy(host);
  tl_listeners_close(host);
  tl_ticker_stop(host);
  if (!host->options.loop) tl_loop_destroy(host->loop);
  tl_server_destroy(host->server);
  for (size_t i = 0; i < TL_POLICIES_KEPT; i++) tl_policy_destroy(host->policies[i]);
  tl_release(host->watched_paths.items);
  tl_release(host->explainer);
  tl_host_destroy_history(host);
  tl_release(host->event_bytes.items);
  tl_schema_destroy((tl_schema *)host->options.inputs);
  tl_schema_destroy((tl_schema *)host->options.events);
  tl_thread_pool_stop(&host->world.thread_pool);
  tl_world_destroy(&host->world);
  tl_release((void *)host->options.policy);
  tl_release(host);
}

const tl_host_stats *tl_host_statistics(tl_host *host) {
  tl_host_stats *stats = &host->stats;
  tl_server_statistics(host->server, stats);
  stats->policy_calls = host->retired_calls + host->policies[0]->calls;
  stats->policy_error = host->policy_error.status == TL_OK ? NULL : host->policy_error.message;
  return stats;
}
