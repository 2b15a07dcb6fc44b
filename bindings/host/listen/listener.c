#include "host/listen/listener.h"

#include <inttypes.h>
#include "host/host.h"
#include "server/inspect.h"

#include "base/crypto.h"
#include "base/error.h"
#include "link/stream_client.h"

#define REPORTS_A_SECOND 20.0

enum { HANDSHAKES = 1024, MESSAGE_BYTES = 4096, MESSAGES_A_SECOND = 4000 };

static tl_status take_seconds(double *seconds, double fallback, const char *name, tl_error *error) {
  if (!(*seconds >= 0 && *seconds <= 1e9)) return tl_fail(error, TL_INVALID, "%s must be from 0 to 1e9", name);
  if (*seconds == 0) *seconds = fallback;
  return TL_OK;
}

static tl_status take_limits(const tl_listener_kind *kind, tl_listen_options *options, tl_error *error) {
  TL_TRY(take_seconds(&options->read_timeout, 5, "read_timeout", error));
  TL_TRY(take_seconds(&options->write_timeout, 10, "write_timeout", error));
  TL_TRY(take_seconds(&options->ping_interval, 1, "ping_interval", error));
  if (!options->max_rate) options->max_rate = MESSAGES_A_SECOND;
  if (!options->max_message) options->max_message = MESSAGE_BYTES;
  if (kind->takes_tokens && options->max_message < TL_STREAM_MESSAGE_MAX)
    return tl_fail(error, TL_INVALID, "max_message must be at least %d, which clients send", TL_STREAM_MESSAGE_MAX);
  return TL_OK;
}

static tl_status check_options(const tl_host *host, const tl_listener_kind *kind, const tl_listen_options *options,
                               tl_error *error) {
  if (!options->key && kind->takes_tokens) return tl_fail(error, TL_INVALID, "listening needs a key");
  if (!host->timer) return tl_fail(error, TL_INVALID, "a simulated host cannot listen");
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
  return tl_crypto_start(error);
}

/* A listener without tokens is exempt: it speaks a fixed format, whose clients may have no TLS. */
static tl_status secure_stream(tl_listener *listener, const tl_address *local, tl_error *error) {
  const tl_listen_options *options = &listener->options;
  const tl_allocator *allocator = listener->host->memory.allocator;
  if (options->trusted_proxies)
    TL_TRY(tl_proxies_parse(allocator, options->trusted_proxies, &listener->proxies, error));
  if (options->certificate)
    return tl_certificate_open(allocator, options->certificate, options->private_key, &listener->certificate, error);
  if (options->tls_proxy || !listener->kind->takes_tokens || tl_address_is_loopback(local)) return TL_OK;
  return tl_fail(error, TL_INVALID,
                 "a stream on %s would cross the network unencrypted: give it a certificate and private_key "
                 "(--certificate, --private-key), or set tls_proxy (--tls-proxy) if a proxy adds TLS",
                 options->address);
}

static bool keep_copy(const tl_allocator *allocator, const char **text, const char *given) {
  return !given || (*text = tl_copy_string(allocator, given));
}

static tl_status start(tl_listener *listener, const tl_listen_options *options, tl_error *error) {
  const tl_allocator *allocator = listener->host->memory.allocator;
  listener->options = *options;
  listener->options.origins = listener->options.files = NULL;
  if (options->key) memcpy(listener->key, options->key, TL_KEY_BYTES);
  if (!keep_copy(allocator, &listener->options.origins, options->origins) ||
      !keep_copy(allocator, &listener->options.files, options->files))
    return tl_fail_memory(error);
  TL_TRY(tl_listener_take_lifetime(listener, error));
  TL_TRY(tl_listener_read_addresses(listener, error));
  TL_TRY(tl_listener_check_families(listener, error));
  if (options->transport != TL_UDP) TL_TRY(secure_stream(listener, &listener->local, error));
  TL_TRY(listener->kind->open(listener, &listener->local, error));
  tl_listener_note_bound(listener);
  tl_listener_start_clock(listener);
  return TL_OK;
}

static void destroy(tl_listener *listener) {
  listener->kind->close(listener);
  tl_certificate_close(listener->certificate);
  tl_release(listener->proxies);
  tl_release((void *)listener->options.origins);
  tl_release((void *)listener->options.files);
  sodium_memzero(listener->key, sizeof listener->key);
  tl_release(listener);
}

tl_status tl_host_add_listener(tl_host *host, const tl_listener_kind *kind, tl_listen_options options,
                               const char **bound, tl_error *error) {
  TL_TRY(check_options(host, kind, &options, error));
  bool has_write_timeout = options.write_timeout != 0;
  TL_TRY(take_limits(kind, &options, error));
  tl_listener *listener = tl_allocate(&host->memory, kind->size);
  if (!listener) return tl_fail_memory(error);
  listener->host = host;
  listener->kind = kind;
  listener->has_write_timeout = has_write_timeout;
  tl_status status = start(listener, &options, error);
  if (status != TL_OK) return destroy(listener), status;
  listener->next = host->listeners;
  host->listeners = listener;
  if (bound) *bound = listener->bound;
  return TL_OK;
}

void tl_listener_report(tl_listener *listener, const tl_address *remote, const tl_session *session, const char *cause) {
  tl_host *host = listener->host;
  tl_host_counters(host)->dropped++;
  if (tl_quota_spend(&host->reports, REPORTS_A_SECOND, tl_now()) > 1) return;
  char address[TL_ADDRESS_TEXT_MAX];
  tl_address_format(remote, address);
  if (session)
    tl_host_log(host, TL_LOG_WARNING, "dropped client %" PRIu64 " (\"%s\") at %s: %s", tl_player_of(session)->id,
                tl_player_of(session)->identity, address, cause);
  else
    tl_host_log(host, TL_LOG_WARNING, "dropped a connection from %s: %s", address, cause);
}

static void report_refusal(void *listener, const tl_address *remote, const char *cause) {
  tl_listener_report(listener, remote, NULL, cause);
}

static void report_shortage(void *context, const char *cause) {
  const tl_listener *listener = context;
  tl_host_log(listener->host, TL_LOG_ERROR, "%s cannot take more connections: %s", listener->bound, cause);
}

tl_channel_server_options tl_listener_channel_options(tl_listener *listener) {
  const tl_listen_options *options = &listener->options;
  return (tl_channel_server_options){
      .config = {.framing = options->transport == TL_WEBSOCKET ? TL_FRAMING_WEBSOCKET : TL_FRAMING_LENGTH,
                 .message_max = options->max_message,
                 .read_timeout = options->read_timeout,
                 .write_timeout = options->write_timeout,
                 .allocator = listener->host->memory.allocator},
      .certificate = listener->certificate,
      .handshakes_max = options->max_handshakes ? options->max_handshakes : HANDSHAKES,
      .per_address_max = options->max_per_address ? options->max_per_address : TL_PER_ADDRESS_DEFAULT,
      .exempts_loopback = !options->max_per_address,
      .context = listener,
      .refused = report_refusal,
      .cannot_accept = report_shortage,
      .allows_upgrade = tl_site_allows_origin,
      .request = tl_site_answer,
      .proxies = listener->proxies,
      .proxy_advice = "; if it is your proxy, list it in trusted_proxies (--trusted-proxies)",
      .origin_advice = TL_ORIGIN_ADVICE};
}

/* Each client is looked at once a second, and is warned of again only after it has recovered. */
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
    if (player->is_late && !was_late && tl_quota_spend(&host->reports, REPORTS_A_SECOND, tl_now()) <= 1)
      tl_host_log(host, TL_LOG_WARNING,
                  "warning: client %" PRIu64 " (\"%s\") has a high latency: a round trip takes %.0f ms", player->id,
                  player->identity, rtt * 1000);
  }
}

void tl_listeners_poll(tl_host *host) {
  for (tl_listener *listener = host->listeners; listener; listener = listener->next) listener->kind->poll(listener);
}

void tl_listeners_update(tl_host *host, double now) {
  for (tl_listener *listener = host->listeners; listener; listener = listener->next) {
    listener->kind->update(listener, now);
    tl_listener_follow_certificate(listener, now);
  }
  tl_used_tokens_expire(&host->used_tokens, tl_token_now(), now);
  tl_reconnect_slots_update(host, now);
  warn_of_latency(host);
}

void tl_listeners_flush(tl_host *host) {
  for (tl_listener *listener = host->listeners; listener; listener = listener->next)
    if (listener->kind->flush) listener->kind->flush(listener);
}

void tl_listeners_close(tl_host *host) {
  while (host->listeners) {
    tl_listener *listener = host->listeners;
    host->listeners = listener->next;
    destroy(listener);
  }
  tl_used_tokens_destroy(&host->used_tokens);
  tl_reconnect_slots_destroy(host);
}
