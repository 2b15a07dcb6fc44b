/* What all kinds of listener have in common: their options, addresses and certificates, and their share of a tick. */
#include <inttypes.h>

#include "base/crypto.h"
#include "host/host.h"
#include "server/inspect.h"

#define LOG_LINES_A_SECOND 20.0
#define TOKEN_LIFETIME_SECONDS 30.0

enum { MESSAGE_BYTES = 4096, MESSAGES_A_SECOND = 4000 };

/* ---- Opening and closing ---- */

static tl_status take_seconds(double *seconds, double fallback, const char *name, tl_error *error) {
  if (!(*seconds >= 0 && *seconds <= 1e9)) return tl_fail(error, TL_INVALID, "%s must be from 0 to 1e9", name);
  if (*seconds == 0) *seconds = fallback;
  return TL_OK;
}

/* Checks the options, and fills in the defaults of their limits. */
static tl_status take_options(const tl_host *host, const tl_listener_kind *kind, tl_listen_options *options,
                              tl_error *error) {
  if (!options->key && kind->takes_tokens) return tl_fail(error, TL_INVALID, "listening needs a key");
  if (tl_host_is_simulated(host)) return tl_fail(error, TL_INVALID, "a simulated host cannot listen");
  if ((unsigned)options->transport > TL_WEBSOCKET) return tl_fail(error, TL_INVALID, "transport is not known");
  if (!options->certificate != !options->private_key)
    return tl_fail(error, TL_INVALID, "TLS needs both a certificate and its private_key");
  if (options->certificate && options->transport == TL_UDP)
    return tl_fail(error, TL_INVALID, "UDP takes no certificate");
  if ((options->origins || options->files || options->guests) && options->transport != TL_WEBSOCKET)
    return tl_fail(error, TL_INVALID, "origins, files and guests are for the websocket transport");
  if (options->guests != TL_GUESTS_NONE && options->guests != TL_GUESTS_ANY)
    return tl_fail(error, TL_INVALID, "guests must be TL_GUESTS_NONE, or TL_GUESTS_ANY for all who can reach the port");
  if ((options->tls_proxy || options->trusted_proxies) && options->transport == TL_UDP)
    return tl_fail(error, TL_INVALID, "tls_proxy and trusted_proxies are for the tcp and websocket transports");
  TL_TRY(tl_crypto_start(error));

  TL_TRY(take_seconds(&options->read_timeout, 5, "read_timeout", error));
  TL_TRY(take_seconds(&options->write_timeout, 10, "write_timeout", error));
  TL_TRY(take_seconds(&options->ping_interval, 1, "ping_interval", error));
  if (!options->max_rate) options->max_rate = MESSAGES_A_SECOND;
  if (!options->max_message) options->max_message = MESSAGE_BYTES;
  if (kind->takes_tokens && options->max_message < TL_STREAM_MESSAGE_MAX)
    return tl_fail(error, TL_INVALID, "max_message must be at least %d, which clients send", TL_STREAM_MESSAGE_MAX);
  return TL_OK;
}

/* The newest of the host's listeners that takes tokens, or NULL. */
static const tl_listener *find_token_listener(const tl_host *host) {
  const tl_listener *listener = host->listeners.first;
  while (listener && !listener->kind->takes_tokens) listener = listener->next;
  return listener;
}

/* All of a host's listeners must date a token alike. Otherwise it could connect at one before a restart, and again at
 * another after it. */
static tl_status take_token_lifetime(double *lifetime, const tl_listener *earlier, tl_error *error) {
  if (!(*lifetime >= 0 && *lifetime <= 1e10))
    return tl_fail(error, TL_INVALID, "token_lifetime must be from 0 to 1e10");
  if (*lifetime == 0) *lifetime = earlier ? earlier->options.token_lifetime : TOKEN_LIFETIME_SECONDS;
  if (!earlier || *lifetime == earlier->options.token_lifetime) return TL_OK;
  return tl_fail(error, TL_INVALID, "token_lifetime is %g at this host's first listener, and must be the same at all",
                 earlier->options.token_lifetime);
}

/* No token can name a wildcard such as 0.0.0.0, so a stream that binds one borrows an earlier listener's addresses. */
static tl_status take_public_addresses(tl_listener *listener, const tl_listener *earlier, tl_error *error) {
  const tl_listen_options *options = &listener->options;
  if (options->public_address)
    return tl_address_parse_list(options->public_address, listener->public, TL_TOKEN_ADDRESSES_MAX,
                                 &listener->public_count, error);
  listener->public[0] = listener->local;
  listener->public_count = 1;
  if (!tl_address_is_any(&listener->local)) return TL_OK;
  if (!earlier || options->transport == TL_UDP)
    return tl_fail(error, TL_INVALID, "listening on %s needs the public address that tokens will name",
                   options->address);
  memcpy(listener->public, earlier->public, sizeof listener->public);
  listener->public_count = earlier->public_count;
  return TL_OK;
}

static bool covers_ipv4_of(const tl_address *six, const tl_address *four) {
  return six->family == TL_IPV6 && tl_address_is_any(six) && four->family == TL_IPV4 && four->port == six->port;
}

static tl_status check_families(const tl_listener *listener, tl_error *error) {
  for (const tl_listener *other = listener->host->listeners.first; other; other = other->next)
    if ((other->options.transport == TL_UDP) == (listener->options.transport == TL_UDP) &&
        (covers_ipv4_of(&other->local, &listener->local) || covers_ipv4_of(&listener->local, &other->local)))
      return tl_fail(error, TL_IO, "cannot listen on %s beside %s: [::] serves IPv4 too, so listen on it alone",
                     listener->options.address ? listener->options.address : "the default address", other->bound);
  return TL_OK;
}

/* A stream needs TLS unless it is on loopback. A dialect's listener is exempt, since its clients may have no TLS. */
static tl_status secure_stream(tl_listener *listener, tl_error *error) {
  const tl_listen_options *options = &listener->options;
  const tl_allocator *allocator = listener->host->memory.allocator;
  if (options->trusted_proxies)
    TL_TRY(tl_proxies_parse(allocator, options->trusted_proxies, &listener->proxies, error));
  if (options->certificate)
    return tl_certificate_open(allocator, options->certificate, options->private_key, &listener->certificate, error);
  if (options->tls_proxy || !listener->kind->takes_tokens || tl_address_is_loopback(&listener->local)) return TL_OK;
  return tl_fail(error, TL_INVALID,
                 "a stream on %s would cross the network unencrypted: give it a certificate and private_key "
                 "(--certificate, --private-key), or set tls_proxy (--tls-proxy) if a proxy adds TLS",
                 options->address);
}

static tl_status start(tl_listener *listener, const tl_listen_options *given, tl_error *error) {
  const tl_allocator *allocator = listener->host->memory.allocator;
  tl_listen_options *options = &listener->options;
  *options = *given;
  options->origins = given->origins ? tl_copy_string(allocator, given->origins) : NULL;
  options->files = given->files ? tl_copy_string(allocator, given->files) : NULL;
  if ((given->origins && !options->origins) || (given->files && !options->files)) return tl_fail_memory(error);
  if (given->key) memcpy(listener->key, given->key, TL_KEY_BYTES);

  const tl_listener *earlier = find_token_listener(listener->host);
  TL_TRY(take_token_lifetime(&options->token_lifetime, earlier, error));
  TL_TRY(tl_address_parse(options->address ? options->address : "127.0.0.1:4000", &listener->local, error));
  if (listener->kind->takes_tokens) TL_TRY(take_public_addresses(listener, earlier, error));
  TL_TRY(check_families(listener, error));
  if (options->transport != TL_UDP) TL_TRY(secure_stream(listener, error));
  TL_TRY(listener->kind->open(listener, &listener->local, error));

  for (uint32_t i = 0; i < listener->public_count; i++)
    if (!listener->public[i].port) listener->public[i].port = listener->local.port;
  tl_address_format(&listener->local, listener->bound);
  listener->running_since = tl_now();
  listener->bound_at = tl_token_now();
  return TL_OK;
}

static void destroy(tl_listener *listener) {
  listener->kind->close(listener);
  tl_certificate_close(listener->certificate);
  sodium_memzero(listener->key, sizeof listener->key);
  tl_release_all(listener->proxies, (void *)listener->options.origins, (void *)listener->options.files, listener);
}

tl_status tl_host_add_listener(tl_host *host, const tl_listener_kind *kind, tl_listen_options options,
                               const char **bound, tl_error *error) {
  bool has_write_timeout = options.write_timeout != 0;
  TL_TRY(take_options(host, kind, &options, error));
  tl_listener *listener = tl_allocate(&host->memory, kind->size);
  if (!listener) return tl_fail_memory(error);
  *listener = (tl_listener){.host = host, .kind = kind, .has_write_timeout = has_write_timeout};
  tl_status status = start(listener, &options, error);
  if (status != TL_OK) {
    destroy(listener);
    return status;
  }
  listener->next = host->listeners.first;
  host->listeners.first = listener;
  if (bound) *bound = listener->bound;
  return TL_OK;
}

void tl_listeners_close(tl_host *host) {
  while (host->listeners.first) {
    tl_listener *listener = host->listeners.first;
    host->listeners.first = listener->next;
    destroy(listener);
  }
  tl_used_tokens_destroy(&host->listeners.used_tokens);
  tl_map_destroy(&host->listeners.clients_by_ticket);
  tl_map_destroy(&host->listeners.takeover_counts);
  tl_release(host->listeners.reconnect_slots.items);
}

/* ---- What listeners log ---- */

static bool may_log(tl_host *host) {
  return tl_quota_spend(&host->listeners.log_quota, LOG_LINES_A_SECOND, tl_now()) <= 1;
}

void tl_listener_report(tl_listener *listener, const tl_address *remote, const tl_session *session, const char *cause) {
  tl_host *host = listener->host;
  tl_host_counters(host)->dropped++;
  if (!may_log(host)) return;
  char address[TL_ADDRESS_TEXT_MAX];
  tl_address_format(remote, address);
  if (session)
    tl_host_log(host, TL_LOG_WARNING, "dropped client %" PRIu64 " (\"%s\") at %s: %s", tl_player_of(session)->id,
                tl_player_of(session)->identity, address, cause);
  else
    tl_host_log(host, TL_LOG_WARNING, "dropped a connection from %s: %s", address, cause);
}

/* Checks each client once a second, and warns of it again only after it has recovered. */
static void warn_of_latency(tl_host *host) {
  double most = host->options.latency_warning;
  uint32_t stride = (uint32_t)host->options.tick_rate;
  for (uint32_t i = (uint32_t)(host->world.tick % stride); most > 0 && i < tl_server_session_count(host->server);
       i += stride) {
    tl_session *session = tl_server_session(host->server, i);
    tl_player *player = tl_player_of(session);
    double rtt = tl_session_inspect(session).rtt;
    bool was_late = player->is_late;
    player->is_late = rtt > most * (was_late ? 0.8 : 1);
    if (player->is_late && !was_late && may_log(host))
      tl_host_log(host, TL_LOG_WARNING,
                  "warning: client %" PRIu64 " (\"%s\") has a high latency: a round trip takes %.0f ms", player->id,
                  player->identity, rtt * 1000);
  }
}

/* Reads a certificate's files again if they have changed, or in any case if `is_forced`. */
static void renew_certificate(const tl_listener *listener, double now, bool is_forced) {
  if (!listener->certificate) return;
  tl_error error;
  tl_renewal renewal = (is_forced ? tl_certificate_reread : tl_certificate_update)(listener->certificate, now, &error);
  if (renewal == TL_RENEWAL_DONE)
    tl_host_log(listener->host, TL_LOG_INFO, "reloaded the certificate for %s", listener->bound);
  else if (renewal == TL_RENEWAL_FAILED)
    tl_host_log(listener->host, TL_LOG_ERROR, "%s (the old certificate stays for %s)", error.message, listener->bound);
}

void tl_host_reread_certificates(tl_host *host) {
  for (tl_listener *each = host->listeners.first; each; each = each->next) renew_certificate(each, tl_now(), true);
}

/* ---- Each tick ---- */

void tl_listeners_poll(tl_host *host) {
  for (tl_listener *each = host->listeners.first; each; each = each->next) each->kind->poll(each);
}

void tl_listeners_update(tl_host *host, double now) {
  for (tl_listener *each = host->listeners.first; each; each = each->next) {
    each->kind->update(each, now);
    renew_certificate(each, now, false);
  }
  tl_used_tokens_expire(&host->listeners.used_tokens, tl_token_now(), now);
  tl_reconnect_slots_update(host, now);
  warn_of_latency(host);
}

void tl_listeners_flush(tl_host *host) {
  for (tl_listener *each = host->listeners.first; each; each = each->next)
    if (each->kind->flush) each->kind->flush(each);
}
