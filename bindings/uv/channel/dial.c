/* Finds the addresses of a name, and connects to one. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "uv/channel/internal.h"
#include "uv/system_address.h"
#include "uv/tcp.h"

static bool is_printable(const char *text) {
  while (*text > ' ' && *text < 127) text++;
  return !*text;
}

static bool parse(tl_dialling *dialling, const char *text, bool allows_path) {
  size_t size = strcspn(text, "/?");
  if (!is_printable(text) || size >= sizeof dialling->authority || (text[size] && !allows_path)) return false;
  memcpy(dialling->authority, text, size);
  snprintf(dialling->path, strlen(text) + 2, "/%s", text + size + (text[size] == '/'));
  const char *name = dialling->authority, *colon = strrchr(name, ':');
  if (!colon || colon == name || strlen(colon) > 6 || colon[1 + strspn(colon + 1, "0123456789")]) return false;
  long port = strtol(colon + 1, NULL, 10);
  bool is_six = *name == '[' && colon[-1] == ']';
  int length = (int)(colon - name) - 2 * is_six;
  if (port < 1 || port > UINT16_MAX || length < 1 || length >= (int)sizeof dialling->name) return false;
  snprintf(dialling->port, sizeof dialling->port, "%hu", (uint16_t)port);
  memcpy(dialling->name, name + is_six, (size_t)length);
  return is_six || !strpbrk(dialling->name, ":[]");
}

static void take_found(tl_channel *channel) {
  const tl_dialling *dialling = channel->dialling;
  channel->remote = from_system((const system_address *)dialling->found->ai_addr);
  for (const struct addrinfo *other = dialling->found->ai_next; other && dialling->also_found; other = other->ai_next) {
    tl_address address = from_system((const system_address *)other->ai_addr);
    if (!tl_address_equal(&address, &channel->remote)) dialling->also_found(channel->owner, &address);
  }
}

void tl_dial_connect(tl_channel *channel) {
  if (channel->dialling->is_looking_up) return;
  if (channel->dialling->found) take_found(channel);
  int descriptor = tl_tcp_dial(&channel->remote);
  if (descriptor < 0)
    return tl_channel_fail(channel, TL_CHANNEL_UNREACHABLE, "cannot connect: %s", uv_strerror(-errno));
  tl_channel_start(channel, descriptor);
}

static void free_dialling(tl_dialling *dialling) {
  uv_freeaddrinfo(dialling->found);
  tl_release(dialling);
}

static void on_found(uv_getaddrinfo_t *lookup, int status, struct addrinfo *found) {
  tl_dialling *dialling = lookup->data;
  tl_channel *channel = dialling->channel;
  dialling->is_looking_up = false;
  dialling->found = found;
  if (!channel) return free_dialling(dialling);
  if (channel->is_closed) return;
  if (status)
    tl_channel_fail(channel, TL_CHANNEL_UNREACHABLE, "cannot find %s: %s", dialling->name, uv_strerror(status));
  tl_channel_wake(channel);
}

void tl_dial_forget(tl_channel *channel) {
  tl_dialling *dialling = channel->dialling;
  if (!dialling) return;
  if (!dialling->is_looking_up) return free_dialling(dialling);
  dialling->channel = NULL;
  uv_cancel((uv_req_t *)&dialling->lookup);
}

static tl_status start(tl_channel *channel, const tl_channel_dial_options *options, tl_error *error) {
  const char *text = options->address ? options->address : "";
  tl_dialling *dialling = channel->dialling =
      tl_allocate_from(options->terms.allocator, sizeof *dialling + strlen(text) + 2);
  if (!dialling) return tl_fail_memory(error);
  dialling->channel = channel;
  dialling->lookup.data = dialling;
  dialling->also_found = options->also_found;
  if (!parse(dialling, text, options->terms.is_websocket))
    return tl_fail(error, TL_INVALID, "address \"%.100s\" is not of the form name:4000, 127.0.0.1:4000 or [::1]:4000",
                   text);
  uv_loop_t *loop = channel->timer.loop;
  if (options->uses_tls) TL_TRY(tl_tls_for_client(options->trusted, &channel->tls, error));
  if (options->terms.is_websocket) TL_TRY(tl_web_check_built(error));
  /* A number needs no lookup, and so no thread. */
  struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICHOST};
  if (options->remote) {
    channel->remote = *options->remote;
  } else if (getaddrinfo(dialling->name, dialling->port, &hints, &dialling->found)) {
    hints.ai_flags = 0;
    int failure = uv_getaddrinfo(loop, &dialling->lookup, on_found, dialling->name, dialling->port, &hints);
    if (failure) return tl_fail(error, TL_IO, "cannot look up %s: %s", dialling->name, uv_strerror(failure));
    dialling->is_looking_up = true;
  }
  tl_channel_wake(channel);
  return TL_OK;
}

tl_status tl_channel_dial(uv_loop_t *loop, const tl_channel_dial_options *options, tl_channel **dialled,
                          tl_error *error) {
  tl_channel *channel = tl_channel_create(loop, &options->terms, &options->hooks, options->context);
  if (!channel) return tl_fail_memory(error);
  tl_status status = start(channel, options, error);
  if (status == TL_OK)
    *dialled = channel;
  else
    tl_channel_close(channel);
  return status;
}
