/* The browser's transport: a client on the WebSockets that JavaScript holds, behind an optional simulated link. */
#include "client/connection.h"
#include "link/simulated_link.h"
#include "web/web.h"

/* A hidden page draws nothing, so the client then draws by itself. */
#define IDLE_SECONDS 0.25
/* After the thread was blocked, what arrived meanwhile is handed over within this. */
#define BACKLOG_SECONDS 0.25

TL_WASM_IMPORT(now) double js_now(void *unused);
/* The address is the token's, for a client that was given no URL; it has 4 bytes or 16. */
TL_WASM_IMPORT(dial) bool js_dial(uint32_t index, const uint8_t *address, size_t size, uint16_t port);
TL_WASM_IMPORT(send) void js_send(uint32_t index, const uint8_t *bytes, size_t size, bool may_be_lost);
TL_WASM_IMPORT(hangUp) void js_hang_up(uint32_t index);
TL_WASM_IMPORT(askForToken) void js_ask_for_token(void *unused, tl_client *client);

tl_client *tl_web_client;
static tl_client_connection *connection;

static struct {
  uint32_t url_count; /* or 0 to dial the token's addresses */
  bool is_extended;
  double woke_at, drawn_at;
  tl_memory memory;
  tl_simulated_link up, down;
  uint8_t incoming[TL_TOKEN_BYTES]; /* a token, a ticket or a message */
  uint8_t ticket[TL_TICKET_BYTES];
} self;

_Static_assert(sizeof self.incoming > TL_STREAM_MESSAGE_MAX, "a message that is too long must still look so");

/* A pause extends the timeout once for each quiet spell, since the timers of a hidden page are always late. What waited
 * through a long pause comes in later turns, and may hold the host's reason for disconnecting. */
static double wake(void) {
  tl_link_timeout *timeout = &connection->timeout;
  bool was_too_long = timeout->paused_too_long;
  double now = tl_connection_wake(connection), earliest = now + BACKLOG_SECONDS - connection->token_timeout;
  if (connection->has_paused && !self.is_extended && connection->stream.received_at < earliest)
    connection->stream.received_at = earliest, self.is_extended = true;
  connection->has_paused = false;
  if (timeout->paused_too_long && !was_too_long) timeout->deferred_until = now + connection->backlog_seconds;
  return self.woke_at = now;
}

static bool is_perfect(const tl_simulated_link *link) {
  const tl_conditions *conditions = &link->conditions;
  return !link->arrivals.count && conditions->latency + conditions->jitter + conditions->loss == 0;
}

static void run_simulated_links(double now) {
  uint8_t bytes[TL_PAYLOAD_MAX];
  size_t size;
  double arrived;
  while (tl_simulated_link_receive(&self.down, now, bytes, &size, &arrived))
    tl_client_take_packet(tl_web_client, bytes, size, arrived);
  while (tl_simulated_link_receive(&self.up, now, bytes, &size, &arrived))
    tl_stream_client_send(&connection->stream, bytes, size, now);
}

static void stream_send(void *context, const uint8_t *bytes, size_t size) {
  (void)context;
  js_send(connection->race.current, bytes, size, tl_stream_is(bytes, size, TL_STREAM_PAYLOAD));
}

static bool race_dial(void *context, uint32_t index) {
  (void)context;
  const tl_address *address = &connection->stream.token.info.addresses[index];
  return js_dial(index, address->bytes, address->family == TL_IPV6 ? 16 : 4, address->port);
}

static void race_hang_up(void *context, uint32_t index) {
  (void)context;
  js_hang_up(index);
}

static tl_status open_streams(tl_client_connection *base, const tl_public_token *token, tl_error *error) {
  (void)error;
  double now = wake();
  base->stream = (tl_stream_client){NULL, stream_send, *token, .ticket = base->ticket, .state_id = base->state_id};
  base->race = (tl_happy_eyeballs){.connection = &base->stream, .dial = race_dial, .hang_up = race_hang_up};
  base->race.count = self.url_count ? self.url_count : token->info.address_count;
  tl_happy_eyeballs_start(&base->race, now);
  if (!race_dial(NULL, 0)) tl_happy_eyeballs_closed(&base->race, 0, NULL, now);
  self.is_extended = false;
  return TL_OK;
}

static void send_payload(tl_client_connection *base, const uint8_t *bytes, size_t size) {
  if (is_perfect(&self.up))
    tl_stream_client_send(&base->stream, bytes, size, self.woke_at);
  else
    tl_simulated_link_send(&self.memory, &self.up, bytes, size, self.woke_at);
}

static void close_streams(tl_client_connection *base, bool says_goodbye) {
  if (says_goodbye) tl_stream_client_stop(&base->stream, tl_connection_now(base));
  tl_simulated_link_empty(&self.up), tl_simulated_link_empty(&self.down);
  for (uint32_t index = 0; index < base->race.dialled; index++) js_hang_up(index);
}

static const tl_client_transport browser_transport = {open_streams, send_payload, NULL, tl_streams_update,
                                                      close_streams};

static double pump(void *transport) {
  (void)transport;
  self.drawn_at = wake();
  run_simulated_links(self.drawn_at);
  return self.drawn_at;
}

/* The connection's memory goes with the module's instance. */
static void say_goodbye(void *transport) { tl_connection_close(transport, true); }

/* A negative number of attempts stands for the default. A ticket is taken from `incoming`. */
TL_WASM_EXPORT(create) bool tl_web_create(bool retries, int32_t attempts, bool has_ticket) {
  static const tl_client_driver driver = {tl_connection_send, pump, say_goodbye};
  tl_client_options options = {.transport = TL_WEBSOCKET,
                               .renew = retries && attempts ? js_ask_for_token : NULL,
                               .attempts = (uint32_t)tl_max(attempts, 0)};
  if (has_ticket) options.ticket = memcpy(self.ticket, self.incoming, TL_TICKET_BYTES);
  if (!(connection = tl_connection_create(&options, sizeof *connection, &driver, js_now))) return false;
  connection->backlog_seconds = BACKLOG_SECONDS;
  self.down.random = 1;
  return (tl_web_client = connection->client);
}

TL_WASM_EXPORT(destroy) void tl_web_destroy(void) { tl_client_destroy(tl_web_client); }
TL_WASM_EXPORT(incoming) uint8_t *tl_web_incoming(void) { return self.incoming; }
TL_WASM_EXPORT(incomingSize) size_t tl_web_incoming_size(void) { return sizeof self.incoming; }
TL_WASM_EXPORT(connection) tl_connection tl_web_connection(void) { return tl_web_client->stats.connection; }

/* Returns where the ticket is, or NULL when out of memory. */
TL_WASM_EXPORT(ticket) const uint8_t *tl_web_ticket(void) {
  return tl_client_ticket(tl_web_client, self.ticket, NULL) == TL_OK ? self.ticket : NULL;
}

/* Takes a token of that size from `incoming`, and dials if it is one and was awaited. Returns whether it is one. */
TL_WASM_EXPORT(dial) bool tl_web_dial(size_t size, uint32_t url_count) {
  tl_public_token token;
  bool is_token = size == TL_TOKEN_BYTES && tl_token_read(self.incoming, &token);
  self.url_count = (uint32_t)tl_min(url_count, TL_HAPPY_EYEBALLS_MAX);
  if (connection->transport)
    tl_client_renew(tl_web_client, is_token ? self.incoming : NULL, NULL);
  else if (is_token)
    tl_connection_start(connection, &browser_transport, &token, NULL);
  return is_token;
}

TL_WASM_EXPORT(opened) void tl_web_opened(uint32_t index) {
  tl_happy_eyeballs_opened(&connection->race, index, wake());
}
TL_WASM_EXPORT(closed) void tl_web_closed(uint32_t index) {
  tl_happy_eyeballs_closed(&connection->race, index, NULL, js_now(NULL));
}

/* Takes a message of that size from `incoming`. */
TL_WASM_EXPORT(receive) void tl_web_receive(uint32_t index, size_t message_size) {
  double now = wake();
  size_t size = tl_happy_eyeballs_receive(&connection->race, index, self.incoming, message_size, now);
  self.is_extended = false;
  bool is_delayed = size && !is_perfect(&self.down);
  if (is_delayed) tl_simulated_link_send(&self.memory, &self.down, tl_stream_body(self.incoming), size, now);
  tl_connection_take(connection, connection->stream.stage, tl_stream_body(self.incoming), is_delayed ? 0 : size, now);
}

TL_WASM_EXPORT(keepUp) void tl_web_keep_up(void) {
  if (js_now(NULL) - self.drawn_at >= IDLE_SECONDS) tl_client_frame(tl_web_client);
  double now = wake();
  run_simulated_links(now);
  tl_client_acknowledge(tl_web_client, now);
  tl_connection_keep_up(connection, now);
}

TL_WASM_EXPORT(frame) void tl_web_frame(void) {
  tl_client_frame(tl_web_client);
  /* A frame cannot wait for later turns. */
  connection->timeout.deferred_until = 0;
  tl_connection_keep_up(connection, self.woke_at);
}

TL_WASM_EXPORT(drain) bool tl_web_drain(void) { return tl_client_drain(tl_web_client); }

TL_WASM_EXPORT(simulate) void tl_web_simulate(double latency, double jitter, double loss) {
  self.up.conditions = self.down.conditions = (tl_conditions){.latency = latency, .jitter = jitter, .loss = loss};
  connection->backlog_seconds = BACKLOG_SECONDS + latency + jitter;
}
