/* A host's life, and its clients' comings and goings. */
#include "host/host.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/error.h"
#include "host/rewind.h"

enum { ENTITIES_DEFAULT = 1000000, CLIENTS_DEFAULT = 16384, ENTITIES_MAX = 1 << 26, CLIENTS_MAX = 1 << 20 };

static tl_status take_options(tl_host *host, const tl_host_options *given, tl_error *error) {
  tl_host_options options;
  TL_TRY(tl_options_read(&options, sizeof options, given, error));
  if (options.tick_rate == 0) options.tick_rate = 60;
  if (!options.max_entities) options.max_entities = ENTITIES_DEFAULT;
  if (!options.max_clients) options.max_clients = CLIENTS_DEFAULT;
  if (!(options.tick_rate >= 1 && options.tick_rate <= 1000))
    return tl_fail(error, TL_INVALID, "tick_rate must be from 1 to 1000, got %g", options.tick_rate);
  if (options.max_entities > ENTITIES_MAX)
    return tl_fail(error, TL_INVALID, "max_entities is at most %d", ENTITIES_MAX);
  if (options.max_clients > CLIENTS_MAX) return tl_fail(error, TL_INVALID, "max_clients is at most %d", CLIENTS_MAX);
  if (options.policy && !(options.policy = tl_copy_string(&host->memory, options.policy))) return tl_fail_memory(error);
  host->options = options;
  return TL_OK;
}

static tl_status start(tl_host *host, const tl_host_options *given, tl_error *error) {
  TL_TRY(take_options(host, given, error));
  TL_TRY(tl_world_init(&host->world, &host->memory, host->options.schema, host->options.max_entities, error));
  TL_TRY(tl_host_load_policy(host, host->policies, error));
  host->policies[0]->version = ++host->last_version;
  if (!tl_replicator_init(&host->replicator, &host->world, host->policies[0]->rules)) return tl_fail_memory(error);
  TL_TRY(tl_host_copy_types(host, error));
  tl_host_check_policy(host);
  host->loop = host->options.loop ? host->options.loop : tl_loop_create();
  if (!host->loop) return tl_fail(error, TL_IO, "cannot create an event loop");
  return tl_ticker_start(host, error);
}

tl_status tl_host_create(const tl_host_options *options, tl_host **host, tl_error *error) {
  *host = tl_allocate(&(tl_memory){0}, sizeof **host);
  if (!*host) return tl_fail_memory(error);
  tl_status status = start(*host, options, error);
  if (status != TL_OK) tl_host_destroy(*host), *host = NULL;
  return status;
}

void tl_host_destroy(tl_host *host) {
  if (!host) return;
  tl_listeners_close(host);
  tl_ticker_stop(host);
  if (!host->options.loop) tl_loop_destroy(host->loop);
  tl_replicator_destroy(&host->replicator);
  for (size_t i = 0; i < TL_POLICIES_KEPT; i++) tl_policy_destroy(host->policies[i]);
  tl_release(&host->memory, host->watched_paths.items);
  tl_host_destroy_history(host);
  tl_host_destroy_authority(host);
  tl_release(&host->memory, host->event_bytes.items);
  tl_unpacked_destroy(&host->memory, &host->unpacked);
  tl_schema_destroy(host->input_types);
  tl_schema_destroy(host->event_types);
  tl_world_destroy(&host->world);
  tl_release(&host->memory, (void *)host->options.policy);
  tl_release(&(tl_memory){0}, host);
}

void tl_host_log(tl_host *host, const char *format, ...) {
  char line[sizeof(tl_error) + 256];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(line, sizeof line, format, arguments);
  va_end(arguments);
  /* A script's text must not steer the terminal, nor pass for a line of its own: only indented lines may follow. */
  for (char *at = line; *at; at++)
    if (((unsigned char)*at < ' ' && *at != '\t' && (*at != '\n' || at[1] != '\t')) || *at == 127) *at = '?';
  if (host->options.log)
    host->options.log(host->options.context, line);
  else
    fprintf(stderr, "tidelock: %s\n", line);
}

void tl_host_log_rarely(tl_host *host, const char *what, const char *message) {
  if (host->world.tick < host->quiet_until) return;
  host->quiet_until = host->world.tick + (int64_t)host->options.tick_rate;
  tl_host_log(host, "%s: %s", what, message);
}

bool tl_host_has_room(const tl_host *host) { return host->replicator.sessions.count < host->options.max_clients; }

tl_client_info tl_host_client_info(const tl_host *host, const tl_session *session) {
  return (tl_client_info){session->id, tl_world_find(&host->world, session->avatar_id) ? session->avatar_id : 0,
                          session->identity, session->role};
}

tl_session *tl_host_admit(tl_host *host, const char *identity, const char *role, tl_id avatar, void *transport,
                          void (*send)(void *transport, const uint8_t *bytes, size_t size),
                          void (*hang_up)(void *transport)) {
  tl_session *session = tl_host_has_room(host) ? tl_session_open(&host->replicator, identity, role) : NULL;
  if (!session) return NULL;
  session->transport = transport;
  session->send = send;
  session->hang_up = hang_up;
  if (avatar) tl_host_set_avatar(host, session->id, avatar, NULL);
  tl_client_info info = tl_host_client_info(host, session);
  tl_id offered = host->options.join ? host->options.join(host->options.context, host, &info) : 0;
  tl_error error;
  if (offered && !avatar && tl_host_set_avatar(host, session->id, offered, &error) != TL_OK)
    tl_host_log(host, "join: the avatar is not valid: %s", error.message);
  return session;
}

void tl_host_dismiss(tl_host *host, tl_session *session) {
  tl_client_info info = tl_host_client_info(host, session);

  if (host->options.leave) host->options.leave(host->options.context, host, &info);
  tl_host_despawn_belongings(host, session);
  tl_host_forget_client(host, session->id);
  tl_session_close(&host->replicator, session);
}

const tl_host_stats *tl_host_statistics(tl_host *host) {
  const tl_replicator *replicator = &host->replicator;
  tl_host_stats *stats = &host->stats;
  *stats = replicator->stats;
  stats->ticks = (uint64_t)host->world.tick;
  stats->entities = host->world.live_count;
  stats->clients = replicator->sessions.count;
  stats->state_bytes = tl_whole_bytes(replicator->state_bits);
  stats->policy_calls = host->retired_calls + host->policies[0]->calls;
  stats->policy_error = host->policy_error.status == TL_OK ? NULL : host->policy_error.message;
  stats->allocations = host->memory.allocations;
  for (size_t t = 0; t < stats->tier_count; t++)
    host->replicator.tier_stats[t].state_bytes = tl_whole_bytes(replicator->tier_bits[t]);
  return stats;
}
