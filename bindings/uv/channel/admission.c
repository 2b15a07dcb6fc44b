/* Keeps count of a server's connections, by address and by whether they are still handshaking, so as to limit them. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "uv/channel/internal.h"
#include "uv/file.h"

#define QUIET_SECONDS 10.0 /* between warnings */

enum { PROXIED_REQUESTS = 256 };

/* Set in a network's count once it has sent a proxy's headers. */
#define HAS_FORWARDED ((uint64_t)1 << 32)

/* A proxy opens a connection for each request that a browser has under way by HTTP/2, so proxied requests have a count
 * of their own. */
void tl_admission_count(tl_channel *channel, bool is_proxied_request) {
  TL_ASSERT(!channel->is_counted);
  tl_channel_server *server = channel->server;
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

void tl_admission_note_forwarding(tl_channel *channel, const char *forwarded_for, bool is_upgrade) {
  tl_channel_server *server = channel->server;
  if (channel->is_from_proxy && !channel->is_counted) {
    channel->remote = tl_proxies_find_client(server->options.proxies, channel->remote, forwarded_for);
    tl_admission_count(channel, !is_upgrade);
  } else if (!channel->is_from_proxy && channel->is_counted) {
    tl_map_probe(&server->counts, channel->count_key)->value |= HAS_FORWARDED;
  }
}

void tl_admission_begin_handshake(tl_channel *channel) {
  tl_channel_server *server = channel->server;
  TL_ASSERT(!channel->is_handshake && !server->newest == !server->handshakes);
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
  TL_ASSERT(server->handshakes > 0);
  channel->is_handshake = false;
  *(channel->older ? &channel->older->newer : &server->oldest) = channel->newer;
  *(channel->newer ? &channel->newer->older : &server->newest) = channel->older;
  server->handshakes--;
}

void tl_admission_remove(tl_channel *channel) {
  tl_channel_settle(channel);
  if (!channel->is_counted) return;
  tl_channel_server *server = channel->server;
  tl_map_entry *entry = tl_map_probe(&server->counts, channel->count_key);
  TL_ASSERT((uint32_t)entry->value > 0);
  if ((uint32_t)entry->value > 1)
    entry->value--;
  else
    tl_map_remove(&server->counts, channel->count_key);
}

void tl_admission_warn(tl_channel_server *server, int cause) {
  double now = tl_now();
  if (!server->options.cannot_accept || now < server->quiet_until) return;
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
  server->options.cannot_accept(server->options.context, text);
}

void tl_admission_fail_out_of_files(tl_channel *channel) {
  tl_channel_fail(channel, TL_CHANNEL_BROKE_LIMIT, "too many open files");
  tl_admission_warn(channel->server, EMFILE);
}
