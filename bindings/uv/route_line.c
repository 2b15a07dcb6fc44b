/* A client on TCP or a WebSocket. */
#include "uv/route.h"

/* Past this, a packet is lost rather than queued, and the protocol repeats what mattered in it. */
enum { BACKLOG_MAX = 1 << 16 };

static void send_message(void *context, const uint8_t *bytes, size_t size) {
  tl_channel *channel = ((tl_dialler *)context)->channel;
  if (channel && tl_channel_send(channel, bytes, size)) tl_channel_flush(channel);
}

static void *take_channel(void *context, tl_channel *channel, const tl_address *remote) {
  (void)channel, (void)remote;
  tl_line_greet(&((tl_dialler *)context)->line, tl_now());
  return context;
}

static void take_message(void *owner, const uint8_t *bytes, size_t size) {
  tl_dialler *self = owner;
  double now = tl_now();
  size = tl_line_receive(&self->line, bytes, size, now);
  tl_dialler_take(self, self->line.stage, size ? bytes + 1 : NULL, size, now);
}

static void lose_channel(void *owner, tl_channel_fault fault, const char *cause) {
  (void)cause;
  tl_dialler *self = owner;
  self->channel = NULL;
  tl_line_lose(&self->line, fault == TL_CHANNEL_UNTRUSTED ? "TLS_FAILED" : NULL);
}

static tl_status dial(tl_dialler *self, const tl_public_token *token, tl_error *error) {
  char named[TL_ADDRESS_TEXT_MAX];
  tl_address_format(token->grant.addresses, named);
  double timeout = token->grant.timeout > 0 ? token->grant.timeout : 1e9;
  tl_channel_dial_options options = {
      .terms = {.is_websocket = self->options.transport == TL_WEBSOCKET,
                .message_max = TL_LINE_MESSAGE_MAX,
                .read_timeout = timeout,
                .write_timeout = timeout,
                .allocator = self->options.allocator},
      .address = self->options.address ? self->options.address : named,
      .uses_tls = self->options.tls,
      .trusted = self->options.trusted,
      .context = self,
      .hooks = {.opened = take_channel, .message = take_message, .closed = lose_channel}};
  self->line = (tl_line){self, send_message, *token, .ticket = self->ticket};
  tl_line_start(&self->line, tl_now());
  return tl_channel_dial(self->loop, &options, &self->channel, error);
}

static void send_payload(tl_dialler *self, const uint8_t *bytes, size_t size) {
  if (self->channel && tl_channel_backlog(self->channel) < BACKLOG_MAX)
    tl_line_send(&self->line, bytes, size, tl_now());
}

static void poll_channel(tl_dialler *self) {
  if (self->channel) tl_channel_poll(self->channel);
}

static const char *update(tl_dialler *self, double now) {
  tl_line_update(&self->line, now);
  return self->line.reason;
}

static void hang_up(tl_dialler *self, bool says_goodbye) {
  if (says_goodbye) tl_line_stop(&self->line, tl_now());
  tl_channel_close(self->channel);
  self->channel = NULL;
}

const tl_route tl_line_route = {dial, send_payload, poll_channel, update, hang_up};
