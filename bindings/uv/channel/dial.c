/* Dials a channel: parses the address, looks the name up if need be, and connects. */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "uv/channel/internal.h"

static bool is_printable(const char *text) {
  while (*text > ' ' && *text < 127) text++;
  return !*text;
}

static bool parse(tl_dial_target *target, const char *text, bool allows_path) {
  size_t size = strcspn(text, "/?");
  if (!is_printable(text) || size >= sizeof target->authority || (text[size] && !allows_path)) return false;
  memcpy(target->authority, text, size);
  snprintf(target->path, strlen(text) + 2, "/%s", text + size + (text[size] == '/'));
  const char *name = target->authority, *colon = strrchr(name, ':');
  if (!colon || colon == name || strlen(colon) > 6 || colon[1 + strspn(colon + 1, "0123456789")]) return false;
  long port = strtol(colon + 1, NULL, 10);
  bool is_ipv6 = *name == '[' && colon[-1] == ']';
  int length = (int)(colon - name) - 2 * is_ipv6;
  if (port < 1 || port > UINT16_MAX || length < 1 || length >= (int)sizeof target->name) return false;
  snprintf(target->port, sizeof target->port, "%hu", (uint16_t)port);
  memcpy(target->name, name + is_ipv6, (size_t)length);
  return is_ipv6 || !strpbrk(target->name, ":[]");
}

static void use_found_addresses(tl_channel *channel) {
  const tl_dial_target *target = channel->target;
  channel->remote = tl_from_sockaddr((const tl_sockaddr *)target->found->ai_addr);
  for (const struct addrinfo *other = target->found->ai_next; other && target->also_found; other = other->ai_next) {
    tl_address address = tl_from_sockaddr((const tl_sockaddr *)other->ai_addr);
    if (!tl_address_equal(&address, &channel->remote)) target->also_found(channel->owner, &address);
  }
}

static void open_socket(tl_channel *channel) {
  if (channel->target->found) use_found_addresses(channel);
  int descriptor = tl_tcp_dial(&channel->remote);
  if (descriptor < 0)
    return tl_channel_fail(channel, TL_CHANNEL_UNREACHABLE, "cannot connect: %s", uv_strerror(-errno));
  tl_channel_start(channel, descriptor);
}

static void on_dial_timer(uv_timer_t *timer) {
  tl_channel *channel = timer->data;
  channel->timer_due = INFINITY;
  tl_channel_check_deadlines(channel);
  if (!channel->target->is_looking_up && !tl_channel_has_failed(channel)) open_socket(channel);
  tl_channel_finish_turn(channel);
}

/* Goes on from the loop, since hooks may run. Nothing can be due sooner, so the channel leaves its timer alone. */
static void dial_soon(tl_channel *channel) {
  TL_ASSERT(!channel->transport);
  channel->timer_due = 0;
  uv_timer_start(&channel->timer, on_dial_timer, 0, 0);
}

static void on_found(uv_getaddrinfo_t *lookup, int status, struct addrinfo *found) {
  tl_dial_target *target = lookup->data;
  tl_channel *channel = target->channel;
  target->is_looking_up = false;
  target->found = found;
  if (!channel) return tl_dial_target_release(target);
  if (channel->is_closed) return;
  if (status) tl_channel_fail(channel, TL_CHANNEL_UNREACHABLE, "cannot find %s: %s", target->name, uv_strerror(status));
  dial_soon(channel);
}

static tl_status start(tl_channel *channel, const tl_channel_dial_options *options, tl_error *error) {
  const char *text = options->address ? options->address : "";
  tl_dial_target *target = channel->target =
      tl_allocate_from(options->config.allocator, sizeof *target + strlen(text) + 2);
  if (!target) return tl_fail_memory(error);
  target->channel = channel;
  target->lookup.data = target;
  target->also_found = options->also_found;
  if (!parse(target, text, tl_channel_is_websocket(channel)))
    return tl_fail(error, TL_INVALID, "address \"%.100s\" is not of the form name:4000, 127.0.0.1:4000 or [::1]:4000",
                   text);
  uv_loop_t *loop = channel->timer.loop;
  if (options->uses_tls) TL_TRY(tl_tls_for_client(options->trusted, &channel->tls, error));
  if (tl_channel_is_websocket(channel)) TL_TRY(tl_websocket_check_built(error));
  /* A numeric address needs no lookup, and so no thread. */
  struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICHOST};
  if (options->remote) {
    channel->remote = *options->remote;
  } else if (getaddrinfo(target->name, target->port, &hints, &target->found)) {
    hints.ai_flags = 0;
    int failure = uv_getaddrinfo(loop, &target->lookup, on_found, target->name, target->port, &hints);
    if (failure) return tl_fail(error, TL_IO, "cannot look up %s: %s", target->name, uv_strerror(failure));
    target->is_looking_up = true;
  }
  dial_soon(channel);
  return TL_OK;
}

tl_status tl_channel_dial(uv_loop_t *loop, const tl_channel_dial_options *options, tl_channel **dialled,
                          tl_error *error) {
  tl_channel *channel = tl_channel_create(loop, &options->config, &options->hooks, options->context);
  if (!channel) return tl_fail_memory(error);
  tl_status status = start(channel, options, error);
  if (status != TL_OK) return tl_channel_close(channel), status;
  *dialled = channel;
  return TL_OK;
}
