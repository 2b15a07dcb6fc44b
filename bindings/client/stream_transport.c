/* A client on TCP or a WebSocket. */
#include "client/network.h"

/* Past this, a packet is lost rather than queued, and the protocol repeats what mattered in it. */
enum { BACKLOG_MAX = 1 << 16 };

static uint32_t index_of(const tl_stream_attempt *attempt) {
  return (uint32_t)(attempt - attempt->connection->attempts);
}
static tl_channel *current_channel(const tl_network_connection *self) {
  return self->attempts[self->base.race.current].channel;
}

static void send_message(void *context, const uint8_t *bytes, size_t size) {
  tl_channel *channel = current_channel(context);
  if (channel && tl_channel_send(channel, bytes, size)) tl_channel_flush(channel);
}

static void *take_channel(void *context, tl_channel *channel, const tl_address *remote) {
  (void)channel, (void)remote;
  tl_happy_eyeballs_opened(&((tl_stream_attempt *)context)->connection->base.race, index_of(context), tl_now());
  return context;
}

static void take_message(void *owner, const uint8_t *bytes, size_t size) {
  tl_network_connection *self = ((tl_stream_attempt *)owner)->connection;
  double now = tl_now();
  size = tl_happy_eyeballs_receive(&self->base.race, index_of(owner), bytes, size, now);
  tl_connection_take(&self->base, self->base.stream.stage, size ? tl_stream_body(bytes) : NULL, size, now);
}

static void lose_channel(void *owner, tl_channel_fault fault, const char *cause) {
  (void)cause;
  tl_stream_attempt *attempt = owner;
  attempt->channel = NULL;
  tl_happy_eyeballs_closed(&attempt->connection->base.race, index_of(attempt),
                           fault == TL_CHANNEL_UNTRUSTED ? "TLS_FAILED" : NULL, tl_now());
}

static void add_attempt(tl_network_connection *self, const tl_address *address) {
  if (self->base.race.count < TL_HAPPY_EYEBALLS_MAX)
    self->attempts[self->base.race.count++] = (tl_stream_attempt){self, NULL, *address};
}

static void take_other_address(void *context, const tl_address *address) {
  add_attempt(((tl_stream_attempt *)context)->connection, address);
}

static tl_status open_channel(tl_network_connection *self, tl_stream_attempt *attempt, tl_error *error) {
  char number[TL_ADDRESS_TEXT_MAX];
  tl_address_format(&attempt->address, number);
  double timeout = self->base.token_timeout > 0 ? self->base.token_timeout : 1e9;
  tl_channel_dial_options options = {
      .config = {.framing = self->base.options.transport == TL_WEBSOCKET ? TL_FRAMING_WEBSOCKET : TL_FRAMING_LENGTH,
                 .message_max = TL_STREAM_MESSAGE_MAX,
                 .read_timeout = timeout,
                 .write_timeout = timeout,
                 .allocator = self->base.options.allocator},
      .address = self->base.options.address ? self->base.options.address : number,
      .uses_tls = self->base.options.tls,
      .trusted = self->base.options.trusted,
      .context = attempt,
      .hooks = {.opened = take_channel, .message = take_message, .closed = lose_channel},
      .remote = attempt->address.family ? &attempt->address : NULL,
      .also_found = take_other_address};
  return tl_channel_dial(self->loop, &options, &attempt->channel, error);
}

static bool dial(void *context, uint32_t index) {
  tl_network_connection *self = context;
  return open_channel(self, &self->attempts[index], NULL) == TL_OK;
}

static void close_channel(void *context, uint32_t index) {
  tl_stream_attempt *attempt = &((tl_network_connection *)context)->attempts[index];
  tl_channel_close(attempt->channel);
  attempt->channel = NULL;
}

/* With an `address`, the first attempt is at whatever that resolves to. */
static tl_status start(tl_client_connection *base, const tl_public_token *token, tl_error *error) {
  tl_network_connection *self = (void *)base;
  base->stream = (tl_stream_client){self, send_message, *token, .ticket = base->ticket, .state_id = base->state_id};
  base->race = (tl_happy_eyeballs){.connection = &base->stream, .dial = dial, .hang_up = close_channel};
  if (base->options.address) add_attempt(self, &(tl_address){0});
  for (uint32_t i = 0; !base->options.address && i < token->info.address_count; i++)
    add_attempt(self, &token->info.addresses[i]);
  tl_happy_eyeballs_start(&base->race, tl_now());
  return open_channel(self, self->attempts, error);
}

static void send_payload(tl_client_connection *base, const uint8_t *bytes, size_t size) {
  tl_channel *channel = current_channel((void *)base);
  if (channel && tl_channel_backlog(channel) < BACKLOG_MAX) tl_stream_client_send(&base->stream, bytes, size, tl_now());
}

static void poll_channels(tl_client_connection *base) {
  tl_network_connection *self = (void *)base;
  for (uint32_t i = 0; i < base->race.dialled; i++)
    if (self->attempts[i].channel) tl_channel_poll(self->attempts[i].channel);
}

static void hang_up(tl_client_connection *base, bool says_goodbye) {
  if (says_goodbye) tl_stream_client_stop(&base->stream, tl_now());
  for (uint32_t i = 0; i < base->race.dialled; i++) close_channel(base, i);
}

const tl_client_transport tl_stream_transport = {start, send_payload, poll_channels, tl_streams_update, hang_up};
