/* Creates and destroys a host: checks its options, and connects its server to the game's callbacks and the policy. */
#include "host/host.h"

#include "base/crypto.h"
#include "formats/actor.h"
#include "uv/thread.h"
#include "world/history.h"

/* ---- The server's hooks ---- */

static void take_input(void *context, tl_session *session, tl_unpacked *message) {
  tl_host *host = context;
  const tl_state *input = &message->state_buffer.state;
  TL_NOTIFY(host, input, session, message);
  tl_session_clear_refs(host->server, session, message, true);
  if (host->options.step) {
    tl_host_step_avatar(host, tl_player_of(session)->avatar_id, input, tl_session_input_tick(host->server, session),
                        tl_session_input_sequence(session));
    tl_session_clear_refs(host->server, session, message, true); /* The step may have despawned a target. */
  }
  tl_client_info client = tl_session_info(host->server, session);
  if (host->options.input) host->options.input(host->options.context, host, &client, input);
}

static bool fill_input(void *host, tl_session *session, const tl_state *input, int64_t tick) {
  return tl_host_step_avatar(host, tl_player_of(session)->avatar_id, input, tick, 0);
}

static void take_event(void *context, tl_session *session, tl_unpacked *message) {
  tl_host *host = context;
  tl_client_info client = tl_session_info(host->server, session);
  TL_NOTIFY(host, event, session, message);
  tl_session_clear_refs(host->server, session, message, false);
  if (host->options.event) host->options.event(host->options.context, host, &client, &message->state_buffer.state);
}

static void tell_of_avatar(void *context, const tl_client_info *client) {
  const tl_host *host = context;
  if (host->avatar_changed) host->avatar_changed(host->options.context, client);
}

/* On simulated time, the simulation closes its own sessions. */
static void let_go(void *host, tl_session *session) {
  const tl_player *player = tl_player_of(session);
  if (!tl_host_is_simulated(host) && player->transport_kind) player->transport_kind->hang_up(player->transport);
}

static void take_ticket(void *host, tl_session *session, const uint8_t *ticket) {
  tl_host_take_ticket(host, session, ticket);
}

static void log_error(void *host, const char *what, const char *message) { tl_host_log_rarely(host, what, message); }

static tl_answer check_write(void *host, const tl_kind *kind, const tl_state *entity, const tl_client_info *client,
                             const tl_field_value **fields, size_t *count) {
  tl_policy *policy = tl_host_policy(host);
  if (tl_policy_check_write(policy, kind, entity, client, fields, count)) return TL_ANSWER_DONE;
  return policy->has_failed || policy->is_out_of_memory ? TL_ANSWER_STALE : TL_ANSWER_INVALID_STATE;
}

static tl_outcome resolve(void *host, const tl_kind *kind, int field, const tl_contender *held,
                          const tl_contender *incoming, tl_value *merged) {
  tl_outcome outcome;
  return tl_policy_resolve(tl_host_policy(host), kind, field, held, incoming, &outcome, merged) ? outcome : TL_KEPT;
}

static bool awaits_rollback(void *host) {
  return tl_host_policy(host)->has_failed && tl_host_policy(host)->has_fallback;
}

/* ---- Options ---- */

static tl_status take_count(uint32_t *count, const char *name, uint32_t fallback, uint32_t least, uint32_t most,
                            tl_error *error) {
  if (!*count) *count = fallback;
  if (*count < least) return tl_fail(error, TL_INVALID, "%s is at least %u", name, least);
  return *count > most ? tl_fail(error, TL_INVALID, "%s is at most %u", name, most) : TL_OK;
}

static tl_status take_fuel(double seconds, const char *name, int64_t *fuel, tl_error *error) {
  if (seconds == 0) return TL_OK;
  if (!(seconds >= 0.0001 && seconds <= 60))
    return tl_fail(error, TL_INVALID, "%s must be from 0.0001 to 60, got %g", name, seconds);
  *fuel = llround(seconds * 1000 * TL_FUEL_PER_MS);
  return TL_OK;
}

/* Checks the host's copy of its options, and fills in their defaults. */
static tl_status take_options(tl_host_options *options, tl_policy_limits *limits, tl_error *error) {
  if (options->tick_rate == 0) options->tick_rate = 60;
  if (options->grace == 0) options->grace = 30;
  if (options->latency_warning == 0) options->latency_warning = 0.5;
  if (!(options->tick_rate >= 1 && options->tick_rate <= 1000))
    return tl_fail(error, TL_INVALID, "tick_rate must be from 1 to 1000, got %g", options->tick_rate);

  TL_TRY(take_count(&options->max_entities, "max_entities", 1000000, 1, 1 << 26, error));
  TL_TRY(take_count(&options->max_clients, "max_clients", 16384, 1, 1 << 20, error));
  TL_TRY(take_count(&options->max_fields, "max_fields", TL_FIELDS_MAX, 1, TL_FIELDS_MAX, error));
  TL_TRY(take_count(&options->max_state, "max_state", TL_BLOB_MAX, 1, TL_BLOB_MAX, error));
  TL_TRY(take_count(&options->max_event, "max_event", TL_EVENT_BYTES_MAX, 1, TL_EVENT_BYTES_MAX, error));
  TL_TRY(take_count(&options->max_json_depth, "max_json_depth", TL_ACTOR_DEPTH_MAX, 1, TL_ACTOR_DEPTH_MAX, error));
  for (uint32_t k = 0; options->schema && k < options->schema->kinds.count; k++) {
    const tl_kind *kind = &options->schema->kinds.items[k];
    if (kind->fields.count > options->max_fields)
      return tl_fail(error, TL_LIMIT, "%s: a kind has at most %u fields", kind->name, options->max_fields);
  }

  *limits = TL_POLICY_LIMITS;
  TL_TRY(take_count(&options->max_policy_source, "max_policy_source", limits->source, 1, 16 << 20, error));
  TL_TRY(take_count(&options->max_policy_memory, "max_policy_memory", limits->memory, 1 << 20, 1 << 30, error));
  limits->source = options->max_policy_source;
  limits->memory = options->max_policy_memory;
  TL_TRY(take_fuel(options->max_policy_load, "max_policy_load", &limits->load_fuel, error));
  TL_TRY(take_fuel(options->max_policy_call, "max_policy_call", &limits->call_fuel, error));

  if (options->threads <= TL_THREAD_POOL_MAX) return TL_OK;
  return tl_fail(error, TL_INVALID, "threads is at most %d", TL_THREAD_POOL_MAX);
}

/* Copies a schema of inputs or events. One with no kinds is left as NULL. */
static tl_status copy_types(const tl_host *host, const tl_schema *given, const char *what, const tl_schema **copy,
                            tl_error *error) {
  if (!given || !given->kinds.count) return TL_OK;
  tl_status status = tl_schema_copy(host->memory.allocator, given, TL_EVENT_BYTES_MAX, (tl_schema **)copy, error);
  if (status != TL_OK) tl_error_prefix(error, "%s: ", what);
  return status;
}

/* ---- Ids ---- */

static void draw_key(tl_id_source *source) {
  _Static_assert(sizeof source->key == crypto_shorthash_siphash24_KEYBYTES, "the key is SipHash's");
  source->hash = crypto_shorthash_siphash24;
  randombytes_buf(source->key, sizeof source->key);
  tl_id_source_hide(source);
}

void tl_host_repeat_ids(tl_host *host) {
  tl_id_source *sources[] = {&host->world.ids, tl_server_client_ids(host->server)};
  for (size_t i = 0; i < TL_COUNT(sources); i++) sources[i]->is_secret &= sources[i]->count != 0;
}

void tl_host_hide_ids(tl_host *host) {
  if (tl_host_is_simulated(host)) return;
  tl_id_source_hide(&host->world.ids);
  tl_id_source_hide(tl_server_client_ids(host->server));
}

/* ---- Creating and destroying ---- */

/* After a failure at any step, tl_host_destroy frees what has been made. */
static tl_status start(tl_host *host, const tl_host_options *given, tl_error *error) {
  tl_host_options *options = &host->options;
  *options = *given;
  options->policy = NULL; /* These three are freed with the host, so they must never point to the caller's. */
  options->inputs = options->events = NULL;
  TL_TRY(take_options(options, &host->policies.limits, error));
  if (given->policy && !(options->policy = tl_copy_string(options->allocator, given->policy)))
    return tl_fail_memory(error);

  TL_TRY(tl_world_init(&host->world, &host->memory, given->schema, options->max_entities, error));
  host->world.state_max = options->max_state;
  options->schema = host->world.schema;
  TL_TRY(tl_thread_pool_start(&host->memory, &host->world.thread_pool, options->threads, error));
  TL_TRY(copy_types(host, given->inputs, "inputs", &options->inputs, error));
  TL_TRY(tl_policies_load(host, &host->policies.versions[0], error));
  tl_host_policy(host)->version = ++host->policies.last_version;

  TL_TRY(copy_types(host, given->events, "events", &options->events, error));
  if (options->step && !options->inputs) return tl_fail(error, TL_INVALID, "a step needs inputs");
  tl_host_start_simulation(host);
  options->keeps_history |= options->inputs != NULL;
  tl_server_hooks hooks = {host,        take_input, take_event,      tell_of_avatar, let_go,    log_error,
                           check_write, resolve,    awaits_rollback, take_ticket,    fill_input};
  host->server = tl_server_create(&host->world, tl_host_policy(host)->rules,
                                  &(tl_server_options){options->inputs, options->events, options->max_event, hooks});
  if (!host->server) return tl_fail_memory(error);
  TL_TRY(tl_crypto_start(error));
  draw_key(&host->world.ids);
  draw_key(tl_server_client_ids(host->server));
  tl_policies_check(host);

  if (!(host->loop = options->loop)) TL_TRY(tl_loop_open(options->allocator, &host->loop, error));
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
  if (status == TL_OK) return TL_OK;
  tl_host_destroy(*host);
  *host = NULL;
  return status;
}

void tl_host_destroy(tl_host *host) {
  if (!host) return;
  if (host->server) tl_ticker_drain(host);
  TL_NOTIFY(host, destroy);
  tl_attachments_destroy(host);
  tl_listeners_close(host);
  tl_ticker_stop(host);
  if (!host->options.loop) tl_loop_destroy(host->loop);
  tl_server_destroy(host->server);
  for (size_t i = 0; i < TL_POLICIES_KEPT; i++) tl_policy_destroy(host->policies.versions[i]);
  tl_step_world_destroy(&host->steps);
  tl_release_all(host->simulated.unsorted.items, host->simulated.sorted.items);
  tl_history_destroy(host->history, &host->world);
  tl_bodies_destroy(&host->bodies);
  tl_schema_destroy((tl_schema *)host->options.inputs);
  tl_schema_destroy((tl_schema *)host->options.events);
  tl_thread_pool_stop(&host->world.thread_pool);
  tl_world_destroy(&host->world);
  tl_release_all(host->policies.watched_paths.items, host->explainer, host->event_bytes.items, host->findings.all.items,
                 host->findings.hits.items, (void *)host->options.policy, host);
}

const tl_host_stats *tl_host_statistics(tl_host *host) {
  tl_server_statistics(host->server, &host->stats);
  host->stats.policy_calls = host->policies.earlier_calls + tl_host_policy(host)->calls;
  host->stats.policy_error = host->policies.error.status == TL_OK ? NULL : host->policies.error.message;
  return &host->stats;
}
