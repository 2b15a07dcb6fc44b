/* A client on TCP or a WebSocket. */
#include "client/transport.h"

/* Past this, a packet is lost rather than queued, and the protocol repeats what mattered in it. */
enum { BACKLOG_MAX = 1 << 16 };

static uint32_t index_of(const tl_candidate *candidate) {
  return (uint32_t)(candidate - candidate->dialler->candidates);
}
static tl_channel *current_channel(const tl_dialler *self) { return self->candidates[self->race.current].channel; }

static void send_message(void *context, const uint8_t *bytes, size_t size) {
  tl_channel *channel = current_channel(context);
  if (channel && tl_channel_send(channel, bytes, size)) tl_channel_flush(channel);
}

static void *take_channel(void *context, tl_channel *channel, const tl_address *remote) {
  (void)channel, (void)remote;
  tl_happy_eyeballs_opened(&((tl_candidate *)context)->dialler->race, index_of(context), tl_now());
  return context;
}

static void take_message(void *owner, const uint8_t *bytes, size_t size) {
  tl_dialler *self = ((tl_candidate *)owner)->dialler;
  double now = tl_now();
  size = tl_happy_eyeballs_receive(&self->race, index_of(owner), bytes, size, now);
  tl_dialler_take(self, self->connection.stage, size ? bytes + 1 : NULL, size, now);
}

static void lose_channel(void *owner, tl_channel_fault fault, const char *cause) {
  (void)cause;
  tl_candidate *candidate = owner;
  candidate->channel = NULL;
  tl_happy_eyeballs_closed(&candidate->dialler->race, index_of(candidate),
                           fault == TL_CHANNEL_UNTRUSTED ? "TLS_FAILED" : NULL, tl_now());
}

static void add_candidate(tl_dialler *self, const tl_address *address) {
  if (self->race.count < TL_HAPPY_EYEBALLS_MAX)
    self->candidates[self->race.count++] = (tl_candidate){self, NULL, *address};
}

static void take_other_address(void *context, const tl_address *address) {
  add_candidate(((tl_candidate *)context)->dialler, address);
}

static tl_status open_channel(tl_dialler *self, tl_candidate *candidate, tl_error *error) {
  char number[TL_ADDRESS_TEXT_MAX];
  tl_address_format(&candidate->address, number);
  double timeout = self->timeout > 0 ? self->timeout : 1e9;
  tl_channel_dial_options options = {
      .config = {.framing = self->options.transport == TL_WEBSOCKET ? TL_FRAMING_WEBSOCKET : TL_FRAMING_LENGTH,
                 .message_max = TL_STREAM_MESSAGE_MAX,
                 .read_timeout = timeout,
                 .write_timeout = timeout,
                 .allocator = self->options.allocator},
      .address = self->options.address ? self->options.address : number,
      .uses_tls = self->options.tls,
      .trusted = self->options.trusted,
      .context = candidate,
      .hooks = {.opened = take_channel, .message = take_message, .closed = lose_channel},
      .remote = candidate->address.family ? &candidate->address : NULL,
      .also_found = take_other_address};
  return tl_channel_dial(self->loop, &options, &candidate->channel, error);
}

static bool dial(void *context, uint32_t index) {
  tl_dialler *self = context;
  return open_channel(self, &self->candidates[index], NULL) == TL_OK;
}

static void close_channel(void *context, uint32_t index) {
  tl_candidate *candidate = &((tl_dialler *)context)->candidates[index];
  tl_channel_close(candidate->channel);
  candidate->channel = NULL;
}

/* With an `address`, the first candidate is whatever that is found to be. */
static tl_status start(tl_dialler *self, const tl_public_token *token, tl_error *error) {
  self->connection = (tl_stream_client){self, send_message, *token, .ticket = self->ticket};
  self->race = (tl_happy_eyeballs){.connection = &self->connection, .dial = dial, .hang_up = close_channel};
  if (self->options.address) add_candidate(self, &(tl_address){0});
  for (uint32_t i = 0; !self->options.address && i < token->info.address_count; i++)
    add_candidate(self, &token->info.addresses[i]);
  tl_happy_eyeballs_start(&self->race, tl_now());
  return open_channel(self, self->candidates, error);
}

static void send_payload(tl_dialler *self, const uint8_t *bytes, size_t size) {
  if (current_channel(self) && tl_channel_backlog(current_channel(self)) < BACKLOG_MAX)
    tl_stream_client_send(&self->connection, bytes, size, tl_now());
}

static void poll_channels(tl_dialler *self) {
  for (uint32_t i = 0; i < self->race.dialled; i++)
    if (self->candidates[i].channel) tl_channel_poll(self->candidates[i].channel);
}

static const char *update(tl_dialler *self, double now) {
  tl_happy_eyeballs_update(&self->race, now);
  return self->connection.reason;
}

static void hang_up(tl_dialler *self, bool says_goodbye) {
  if (says_goodbye) tl_stream_client_stop(&self->connection, tl_now());
  for (uint32_t i = 0; i < self->race.dialled; i++) close_channel(self, i);
}

const tl_route tl_stream_route = {start, send_payload, poll_channels, update, hang_up};
