/* Accepts connections, and bounds how many there are. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/crypto.h"
#include "base/error.h"
#include "base/map.h"
#include "uv/channel/internal.h"
#include "uv/open_files.h"
#include "uv/tcp.h"

#define PAUSE_SECONDS 0.1
#define QUIET_SECONDS 10.0 /* between warnings */

enum { ACCEPTS_PER_TURN = 32, PROXIED_REQUESTS = 256 };

/* No connection gets the last descriptors, so that a full host can still reload its policy and parse a request. */
enum { RESERVED_FILES = 8 };

/* Set in a network's count once it has sent a proxy's headers. */
#define HAS_FORWARDED ((uint64_t)1 << 32)

struct tl_channel_server {
  uv_timer_t timer; /* ends a pause in accepting */
  uv_poll_t *poll;  /* NULL once closed */
  int descriptor;
  tl_channel_server_options options;
  tl_web *web;
  tl_channel *oldest, *newest;
  uint32_t handshakes;
  double quiet_until;
  tl_memory memory;
  tl_map counts; /* of connections, by network */
  uint8_t secret[crypto_shorthash_KEYBYTES];
};

const tl_channel_server_options *tl_server_options(const tl_channel_server *server) { return &server->options; }
tl_web *tl_server_web(const tl_channel_server *server) { return server->web; }

/* A proxy makes a connection of each request that a browser has under way by HTTP/2, so those are counted apart. */
static void count_address(tl_channel_server *server, tl_channel *channel, bool is_proxied_request) {
  const tl_channel_server_options *options = &server->options;
  uint32_t limit = options->per_address_max;
  if (!limit || tl_proxies_include(options->proxies, &channel->remote)) return;
  if (is_proxied_request && limit < PROXIED_REQUESTS) limit = PROXIED_REQUESTS;
  channel->count_key = tl_network_hash(&channel->remote, server->secret) + is_proxied_request;
  uint64_t count = tl_map_get(&server->counts, channel->count_key);
  if ((uint32_t)count >= limit)
    tl_channel_fail(channel, TL_CHANNEL_BROKE_LIMIT, "too many %s from this address: the limit is %u%s",
                    is_proxied_request ? "requests at once" : "connections", limit,
                    count & HAS_FORWARDED && options->proxy_advice ? options->proxy_advice : "");
  else if (!(channel->is_counted = tl_map_put(&server->memory, &server->counts, channel->count_key, count + 1)))
    tl_channel_fail_memory(channel);
}

void tl_server_take_forwarding(tl_channel *channel, const char *forwarded_for, bool is_upgrade) {
  tl_channel_server *server = channel->server;
  if (channel->is_from_proxy && !channel->is_counted) {
    channel->remote = tl_proxies_find_client(server->options.proxies, channel->remote, forwarded_for);
    count_address(server, channel, !is_upgrade);
  } else if (!channel->is_from_proxy && channel->is_counted) {
    tl_map_probe(&server->counts, channel->count_key)->value |= HAS_FORWARDED;
  }
}

static void begin_handshake(tl_channel_server *server, tl_channel *channel) {
  channel->is_handshake = true;
  channel->older = server->newest;
  channel->newer = NULL;
  *(server->newest ? &server->newest->newer : &server->oldest) = channel;
  server->newest = channel;
  server->handshakes++;
}

void tl_channel_settle(tl_channel *channel) {
  if (!channel->is_handshake) return;
  tl_channel_server *server = channel->server;
  channel->is_handshake = false;
  *(channel->older ? &channel->older->newer : &server->oldest) = channel->newer;
  *(channel->newer ? &channel->newer->older : &server->newest) = channel->older;
  server->handshakes--;
}

void tl_server_forget(tl_channel *channel) {
  tl_channel_settle(channel);
  if (!channel->is_counted) return;
  tl_channel_server *server = channel->server;
  tl_map_entry *entry = tl_map_probe(&server->counts, channel->count_key);
  if ((uint32_t)entry->value > 1)
    entry->value--;
  else
    tl_map_remove(&server->counts, channel->count_key);
}

void tl_server_linger(tl_channel *channel) {
  channel->is_opened = false;
  channel->is_answered = true;
  channel->reading_since = tl_now();
  *channel->cause = 0;
  tl_queue_release(&channel->input);
  tl_queue_release(&channel->output);
  if (!channel->is_handshake) begin_handshake(channel->server, channel);
  tl_channel_flush(channel);
}

static void warn_of_shortage(tl_channel_server *server, int cause) {
  double now = tl_now();
  if (!server->options.starved || now < server->quiet_until) return;
  server->quiet_until = now + QUIET_SECONDS;
  char text[256];
  if (cause == EMFILE)
    snprintf(text, sizeof text,
             "the process may have only %" PRIu64
             " open files; raise the hard limit (ulimit -Hn, systemd's LimitNOFILE or docker's --ulimit nofile)",
             tl_open_files_limit());
  else
    snprintf(text, sizeof text, "%s",
             cause == ENFILE ? "the system is out of open files; raise fs.file-max" : uv_strerror(-cause));
  server->options.starved(server->options.context, text);
}

void tl_server_starve(tl_channel *channel) {
  tl_channel_fail(channel, TL_CHANNEL_BROKE_LIMIT, "too many open files");
  warn_of_shortage(channel->server, EMFILE);
}

static void admit(tl_channel_server *server, int descriptor, tl_address remote) {
  const tl_channel_server_options *options = &server->options;
  tl_channel *channel = tl_channel_create(server->timer.loop, &options->terms, &options->hooks, options->context);
  if (!channel) return (void)close(descriptor);
  channel->server = server;
  channel->remote = remote;
  channel->is_connected = true;
  channel->is_from_proxy = tl_proxies_include(options->proxies, &channel->remote);
  channel->tls = tl_tls_share(tl_certificate_tls(options->certificate));
  begin_handshake(server, channel);
  if (!options->exempts_loopback || !tl_address_is_loopback(&channel->remote)) count_address(server, channel, false);
  if ((uint64_t)descriptor + RESERVED_FILES >= tl_open_files_limit()) tl_server_starve(channel);
  if (*channel->cause)
    close(descriptor);
  else
    tl_channel_start(channel, descriptor);
  if (!*channel->cause) {
    if (!options->handshakes_max || server->handshakes <= options->handshakes_max) return;
    channel = server->oldest;
    tl_channel_fail(channel, TL_CHANNEL_BROKE_LIMIT, "too many handshakes at once: the limit is %u",
                    options->handshakes_max);
  }
  tl_channel_end(channel);
}

static void accept_some(uv_poll_t *poll, int status, int events);

static void resume(uv_timer_t *timer) {
  uv_poll_start(((tl_channel_server *)timer->data)->poll, UV_READABLE, accept_some);
}

static void accept_some(uv_poll_t *poll, int status, int events) {
  (void)events;
  tl_channel_server *server = poll->data;
  /* A burst must not push out its own first members before they have had a few turns. */
  uint32_t limit = server->options.handshakes_max;
  uint32_t turns = limit && limit / 8 < ACCEPTS_PER_TURN ? limit / 8 + 1 : ACCEPTS_PER_TURN;
  while (turns-- && server->poll) {
    tl_address remote;
    int descriptor = status < 0 ? -1 : tl_tcp_accept(server->descriptor, &remote);
    if (descriptor >= 0) {
      admit(server, descriptor, remote);
    } else if (status == 0 && (tl_tcp_would_block() || errno == ECONNABORTED)) {
      return;
    } else {
      /* Out of descriptors, the listener stays readable, and would spin. */
      int cause = status < 0 ? -status : errno;
      uv_poll_stop(poll);
      tl_timer_arm(&server->timer, resume, tl_now() + PAUSE_SECONDS);
      return warn_of_shortage(server, cause);
    }
  }
}

static tl_status start(tl_channel_server *server, tl_address *address, tl_error *error) {
  const tl_channel_server_options *options = &server->options;
  TL_TRY(tl_crypto_start(error));
  crypto_shorthash_keygen(server->secret);
  if (options->terms.is_websocket) TL_TRY(tl_web_create(&server->web, error));
  TL_TRY(
      tl_tcp_serve(options->terms.allocator, server->timer.loop, address, &server->descriptor, &server->poll, error));
  server->poll->data = server;
  resume(&server->timer);
  return TL_OK;
}

tl_status tl_channel_listen(uv_loop_t *loop, tl_address *address, const tl_channel_server_options *options,
                            tl_channel_server **opened, tl_error *error) {
  tl_channel_server *server = tl_allocate_from(options->terms.allocator, sizeof *server);
  if (!server) return tl_fail_memory(error);
  uv_timer_init(loop, &server->timer);
  server->timer.data = server;
  server->options = *options;
  server->memory.allocator = options->terms.allocator;
  tl_status status = start(server, address, error);
  if (status == TL_OK)
    *opened = server;
  else
    tl_channel_server_close(server);
  return status;
}

static void free_server(uv_handle_t *timer) {
  tl_channel_server *server = timer->data;
  tl_web_destroy(server->web);
  tl_map_destroy(&server->counts);
  tl_release(server);
}

void tl_channel_server_close(tl_channel_server *server) {
  if (!server) return;
  while (server->oldest) tl_channel_close(server->oldest);
  tl_handle_close(server->poll);
  if (server->poll) close(server->descriptor);
  server->poll = NULL;
  uv_close((uv_handle_t *)&server->timer, free_server);
}
