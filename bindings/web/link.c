/* A client on the WebSockets that JavaScript holds. */
#include "link/happy_eyeballs.h"
#include "link/simulated_link.h"
#include "web/web.h"

/* A hidden page draws nothing, so the client then draws by itself. */
#define IDLE_SECONDS 0.25
/* After the thread was blocked, what arrived meanwhile is handed over within this. */
#define BACKLOG_SECONDS 0.25

TL_WASM_IMPORT(now) double js_now(void);
/* The address is the token's, for a client that was given no URL; it has 4 bytes or 16. */
TL_WASM_IMPORT(dial) bool js_dial(uint32_t index, const uint8_t *address, size_t size, uint16_t port);
TL_WASM_IMPORT(send) void js_send(uint32_t index, const uint8_t *bytes, size_t size, bool may_be_lost);
TL_WASM_IMPORT(hangUp) void js_hang_up(uint32_t index);
TL_WASM_IMPORT(askForToken) void js_ask_for_token(void);

tl_client *tl_web_client;

static struct {
  tl_stream_client stream;
  tl_happy_eyeballs race;
  tl_link_timeout timeout;
  bool has_started, has_stream, is_extended;
  uint32_t attempts_max;
  double woke_at, drawn_at, judged_after;
  tl_memory memory;
  tl_simulated_link up, down;
  uint8_t incoming[TL_TOKEN_BYTES]; /* a token or a message */
} self;

_Static_assert(sizeof self.incoming > TL_STREAM_MESSAGE_MAX, "a message that is too long must still look so");

/* A pause extends the timeout once for each quiet spell, since the timers of a hidden page are always late. */
static double wake(void) {
  double now = js_now(), earliest = now + BACKLOG_SECONDS - self.stream.token.info.timeout;
  double backlog = BACKLOG_SECONDS + self.down.conditions.latency + self.down.conditions.jitter;
  bool was_too_long = self.timeout.paused_too_long;
  if (tl_timeout_wake(&self.timeout, tl_web_client, now, backlog) && !self.is_extended &&
      self.stream.received_at < earliest)
    self.stream.received_at = earliest, self.is_extended = true;
  if (self.timeout.paused_too_long && !was_too_long) self.judged_after = now + backlog;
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
    tl_stream_client_send(&self.stream, bytes, size, now);
}

static void empty_link(tl_simulated_link *link) {
  tl_simulated_link_destroy(link);
  *link = (tl_simulated_link){.conditions = link->conditions, .random = link->random};
}

/* What waited through a pause comes in later turns, and may hold the host's reason for disconnecting. Only a frame
 * cannot wait. */
static void watch_stream(double now, bool is_frame) {
  if (!self.has_stream) return;
  tl_happy_eyeballs_update(&self.race, now);
  if (self.stream.stage == TL_ESTABLISHED && (is_frame || now >= self.judged_after) &&
      tl_timeout_has_expired(&self.timeout, tl_web_client, now))
    tl_stream_client_lose(&self.stream, "TIMED_OUT");
  if (tl_web_client->stats.connection == TL_DISCONNECTED) tl_stream_client_stop(&self.stream, now);
  if (self.stream.stage != TL_ENDED) return;
  self.has_stream = false;
  empty_link(&self.up), empty_link(&self.down);
  for (uint32_t index = 0; index < self.race.dialled; index++) js_hang_up(index);
  tl_client_lose_link(tl_web_client, self.stream.reason, now);
}

static void stream_send(void *context, const uint8_t *bytes, size_t size) {
  (void)context;
  js_send(self.race.current, bytes, size, tl_stream_is(bytes, size, TL_STREAM_PAYLOAD));
}

static bool race_dial(void *context, uint32_t index) {
  (void)context;
  const tl_address *address = &self.stream.token.info.addresses[index];
  return js_dial(index, address->bytes, address->family == TL_IPV6 ? 16 : 4, address->port);
}

static void race_hang_up(void *context, uint32_t index) {
  (void)context;
  js_hang_up(index);
}

static void send_packet(void *transport, const uint8_t *bytes, size_t size) {
  (void)transport;
  if (is_perfect(&self.up))
    tl_stream_client_send(&self.stream, bytes, size, self.woke_at);
  else if (self.stream.stage == TL_ESTABLISHED)
    tl_simulated_link_send(&self.memory, &self.up, bytes, size, self.woke_at);
}

static double pump(void *transport) {
  (void)transport;
  self.drawn_at = wake();
  run_simulated_links(self.drawn_at);
  return self.drawn_at;
}

static void say_goodbye(void *transport) {
  (void)transport;
  if (self.has_stream) tl_stream_client_stop(&self.stream, js_now());
}

TL_WASM_EXPORT(create) bool tl_web_create(bool retries, int32_t attempts) {
  static const tl_client_driver driver = {send_packet, pump, say_goodbye};
  self.attempts_max = !retries ? 0 : attempts < 0 ? TL_ATTEMPTS_DEFAULT : (uint32_t)attempts;
  self.down.random = 1;
  return (tl_web_client = tl_client_create(NULL, &driver, &self));
}

TL_WASM_EXPORT(destroy) void tl_web_destroy(void) { tl_client_destroy(tl_web_client); }
TL_WASM_EXPORT(incoming) uint8_t *tl_web_incoming(void) { return self.incoming; }
TL_WASM_EXPORT(incomingSize) size_t tl_web_incoming_size(void) { return sizeof self.incoming; }
TL_WASM_EXPORT(connection) tl_connection tl_web_connection(void) { return tl_web_client->stats.connection; }

/* Takes a token of that size from `incoming`, and dials if it is one and was awaited. With no URLs it goes to the
 * token's addresses. */
TL_WASM_EXPORT(dial) bool tl_web_dial(size_t size, uint32_t url_count) {
  bool is_first = !self.has_started;
  self.has_started = true;
  if (!is_first && !tl_client_accept_token(tl_web_client)) return false;
  double now = wake();
  self.stream = (tl_stream_client){.send = stream_send, .ticket = self.stream.ticket};
  if (size != TL_TOKEN_BYTES || !tl_token_read(self.incoming, &self.stream.token))
    return tl_client_lose_link(tl_web_client, "NO_TOKEN", now), false;
  if (is_first && self.attempts_max)
    self.stream.ticket = tl_client_allow_retries(tl_web_client, self.attempts_max, &self.stream.token);
  self.race = (tl_happy_eyeballs){.connection = &self.stream, .dial = race_dial, .hang_up = race_hang_up};
  self.race.count =
      url_count ? (uint32_t)tl_min(url_count, TL_HAPPY_EYEBALLS_MAX) : self.stream.token.info.address_count;
  tl_happy_eyeballs_start(&self.race, now);
  if (!race_dial(NULL, 0)) tl_happy_eyeballs_closed(&self.race, 0, NULL, now);
  self.is_extended = false;
  return self.has_stream = true;
}

TL_WASM_EXPORT(opened) void tl_web_opened(uint32_t index) { tl_happy_eyeballs_opened(&self.race, index, wake()); }
TL_WASM_EXPORT(closed) void tl_web_closed(uint32_t index) {
  tl_happy_eyeballs_closed(&self.race, index, NULL, js_now());
}

/* Takes a message of that size from `incoming`. */
TL_WASM_EXPORT(receive) void tl_web_receive(uint32_t index, size_t message_size) {
  double now = wake();
  bool was_established = self.stream.stage == TL_ESTABLISHED;
  size_t size = tl_happy_eyeballs_receive(&self.race, index, self.incoming, message_size, now);
  self.is_extended = false;
  if (!was_established && self.stream.stage == TL_ESTABLISHED)
    tl_client_gain_link(tl_web_client, &self.timeout, self.stream.token.info.timeout, true, now);
  if (size && is_perfect(&self.down))
    tl_client_take_packet(tl_web_client, self.incoming + 1, size, now);
  else if (size)
    tl_simulated_link_send(&self.memory, &self.down, self.incoming + 1, size, now);
  tl_timeout_hear(&self.timeout, tl_web_client, now);
}

TL_WASM_EXPORT(keepUp) void tl_web_keep_up(void) {
  if (js_now() - self.drawn_at >= IDLE_SECONDS) tl_client_frame(tl_web_client);
  double now = wake();
  run_simulated_links(now);
  tl_client_acknowledge(tl_web_client, now);
  watch_stream(now, false);
  if (tl_client_wants_token(tl_web_client, now)) js_ask_for_token();
}

TL_WASM_EXPORT(frame) void tl_web_frame(void) {
  tl_client_frame(tl_web_client);
  watch_stream(self.woke_at, true);
}

TL_WASM_EXPORT(drain) bool tl_web_drain(void) { return tl_client_drain(tl_web_client); }

TL_WASM_EXPORT(simulate) void tl_web_simulate(double latency, double jitter, double loss) {
  self.up.conditions = self.down.conditions = (tl_conditions){.latency = latency, .jitter = jitter, .loss = loss};
}
