/* Joins a UDP socket, the netcode server and a host. */
#include <sodium.h>
#include <stdio.h>
#include <time.h>

#include "base/error.h"
#include "host/host.h"

struct tl_listener {
  tl_listener *next;
  tl_host *host;
  tl_socket *socket;
  tl_netcode_server server;
  char bound[TL_ADDRESS_TEXT_MAX];
};

static void send_datagram(void *context, const tl_address *to, const uint8_t *bytes, size_t size) {
  tl_socket_send(((tl_listener *)context)->socket, to, bytes, size);
}

static bool has_room(void *context) { return tl_host_has_room(((tl_listener *)context)->host); }

static void send_payload(void *peer, const uint8_t *bytes, size_t size) { tl_netcode_peer_send(peer, bytes, size); }

static void hang_up(void *peer) { ((tl_netcode_peer *)peer)->is_unwanted = true; }

static void *admit(void *context, tl_netcode_peer *peer, const uint8_t user_data[TL_USER_DATA_BYTES]) {
  char identity[TL_IDENTITY_MAX + 1] = {0}, role[TL_ROLE_MAX + 1] = {0};
  memcpy(identity, user_data, TL_IDENTITY_MAX);
  memcpy(role, user_data + TL_USER_DATA_ROLE_AT, TL_ROLE_MAX);
  return tl_host_admit(((tl_listener *)context)->host, identity, *role ? role : "player", 0, peer, send_payload,
                       hang_up);
}

static void take_payload(void *context, void *session, const uint8_t *bytes, size_t size) {
  tl_listener *listener = context;
  tl_session_receive(&listener->host->replicator, session, bytes, size, listener->server.now);
}

static void dismiss(void *context, void *session) { tl_host_dismiss(((tl_listener *)context)->host, session); }

static void set_time(tl_listener *listener, double now) {
  listener->server.now = now;
  listener->server.unix_time = (uint64_t)time(NULL);
}

static void take_datagram(void *context, const tl_address *from, const uint8_t *bytes, size_t size) {
  tl_listener *listener = context;
  tl_host_stats *stats = &listener->host->replicator.stats;
  listener->host->reads++;
  set_time(listener, tl_now());
  tl_verdict verdict = tl_netcode_server_receive(&listener->server, from, bytes, size);
  stats->malformed += verdict == TL_MALFORMED;
  stats->forged += verdict == TL_FORGED;
  stats->replayed += verdict == TL_REPLAYED;
  stats->denied += verdict == TL_DENIED;
}

static tl_status read_addresses(const tl_listen_options *options, tl_address *local, tl_address *public,
                                tl_error *error) {
  TL_TRY(tl_address_parse(options->address ? options->address : "127.0.0.1:4000", local, error));
  if (options->public_address) return tl_address_parse(options->public_address, public, error);
  if (sodium_is_zero(local->bytes, sizeof local->bytes))
    return tl_fail(error, TL_INVALID, "listening on %s needs the public address that tokens will name",
                   options->address);
  *public = *local;
  return TL_OK;
}

tl_status tl_host_listen(tl_host *host, const tl_listen_options *given, const char **bound, tl_error *error) {
  tl_listen_options options;
  tl_address local, public;
  TL_TRY(tl_options_read(&options, sizeof options, given, error));
  if (!options.key) return tl_fail(error, TL_INVALID, "listening needs a key");
  if (!host->timer) return tl_fail(error, TL_INVALID, "a simulated host cannot listen");
  if (sodium_init() < 0) return tl_fail(error, TL_IO, "libsodium cannot start");
  TL_TRY(read_addresses(&options, &local, &public, error));
  tl_listener *listener = tl_allocate(&host->memory, sizeof *listener);
  if (!listener) return tl_fail_memory(error);
  tl_status status = tl_socket_open(host->loop, &local, take_datagram, listener, &listener->socket, error);
  if (status != TL_OK) return tl_release(&host->memory, listener), status;
  if (!public.port) public.port = local.port;
  listener->server = (tl_netcode_server){.memory = &host->memory,
                                         .hooks = {listener, send_datagram, has_room, admit, take_payload, dismiss},
                                         .address = public,
                                         .clients_max = host->options.max_clients};
  memcpy(listener->server.key, options.key, TL_KEY_BYTES);
  tl_netcode_server_start(&listener->server);
  tl_address_format(&local, listener->bound);
  listener->host = host;
  listener->next = host->listeners;
  host->listeners = listener;
  if (bound) *bound = listener->bound;
  return TL_OK;
}

void tl_listeners_update(tl_host *host, double now) {
  for (tl_listener *listener = host->listeners; listener; listener = listener->next) {
    set_time(listener, now);
    tl_netcode_server_update(&listener->server);
  }
}

void tl_listeners_close(tl_host *host) {
  while (host->listeners) {
    tl_listener *listener = host->listeners;
    host->listeners = listener->next;
    tl_netcode_server_stop(&listener->server);
    tl_handle_close(listener->socket);
    tl_release(&host->memory, listener);
  }
}
