/* Listens on a socket, and makes a channel of each connection that is within the limits. */
#include <errno.h>
#include <unistd.h>

#include "base/crypto.h"
#include "uv/channel/internal.h"
#include "uv/file.h"

#define PAUSE_SECONDS 0.1

enum { ACCEPTS_PER_TURN = 32 };

/* No connection gets the last descriptors, so that a full host can still reload its policy and parse a request. */
enum { RESERVED_FILES = 8 };

static void admit(tl_channel_server *server, int descriptor, tl_address remote) {
  const tl_channel_server_options *options = &server->options;
  tl_channel *channel = tl_channel_create(server->timer.loop, &options->config, &options->hooks, options->context);
  if (!channel) return (void)close(descriptor);
  channel->server = server;
  channel->remote = remote;
  channel->is_connected = true;
  channel->is_from_proxy = tl_proxies_include(options->proxies, &channel->remote);
  channel->tls = tl_tls_share(tl_certificate_tls(options->certificate));
  tl_admission_begin_handshake(channel);
  if (!options->exempts_loopback || !tl_address_is_loopback(&channel->remote)) tl_admission_count(channel, false);
  if (!options->owner_sets_limits && (uint64_t)descriptor + RESERVED_FILES >= tl_open_files_limit())
    tl_admission_fail_out_of_files(channel);
  if (tl_channel_has_failed(channel))
    close(descriptor);
  else
    tl_channel_start(channel, descriptor);
  if (!tl_channel_has_failed(channel)) {
    if (!options->handshakes_max || server->handshakes <= options->handshakes_max) return;
    channel = server->oldest;
    tl_channel_fail(channel, TL_CHANNEL_BROKE_LIMIT, "too many handshakes at once: the limit is %u",
                    options->handshakes_max);
  }
  tl_channel_finish_turn(channel);
}

static void accept_some(uv_poll_t *poll, int status, int events);

static void resume(uv_timer_t *timer) {
  uv_poll_start(((tl_channel_server *)timer->data)->poll, UV_READABLE, accept_some);
}

static void accept_some(uv_poll_t *poll, int status, int events) {
  (void)events;
  tl_channel_server *server = poll->data;
  /* The first connections of a burst must get a few turns before later ones push them out. */
  uint32_t limit = server->options.handshakes_max;
  uint32_t turns = limit && limit / 8 < ACCEPTS_PER_TURN ? limit / 8 + 1 : ACCEPTS_PER_TURN;
  if (server->options.owner_sets_limits) turns = 1;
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
      if (server->options.out_of_files && (cause == EMFILE || cause == ENFILE))
        server->options.out_of_files(server->options.context);
      return tl_admission_warn(server, cause);
    }
  }
}

static tl_status start(tl_channel_server *server, tl_address *address, tl_error *error) {
  const tl_channel_server_options *options = &server->options;
  TL_TRY(tl_crypto_start(error));
  crypto_shorthash_keygen(server->secret);
  if (options->config.framing == TL_FRAMING_WEBSOCKET) TL_TRY(tl_http_parser_create(&server->parser, error));
  server->descriptor = tl_tcp_listen(address);
  if (server->descriptor < 0) return tl_fail_at_address(error, "listen on", address, uv_translate_sys_error(errno));
  server->poll = tl_poll_create(options->config.allocator, server->timer.loop, server->descriptor, server);
  if (!server->poll) return close(server->descriptor), tl_fail_memory(error);
  resume(&server->timer);
  return TL_OK;
}

tl_status tl_channel_listen(uv_loop_t *loop, tl_address *address, const tl_channel_server_options *options,
                            tl_channel_server **opened, tl_error *error) {
  tl_channel_server *server = tl_allocate_from(options->config.allocator, sizeof *server);
  if (!server) return tl_fail_memory(error);
  uv_timer_init(loop, &server->timer);
  server->timer.data = server;
  server->options = *options;
  server->memory.allocator = options->config.allocator;
  tl_status status = start(server, address, error);
  if (status != TL_OK) return tl_channel_server_close(server), status;
  *opened = server;
  return TL_OK;
}

static void free_server(uv_handle_t *timer) {
  tl_channel_server *server = timer->data;
  TL_ASSERT(!server->handshakes);
  tl_http_parser_destroy(server->parser);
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
