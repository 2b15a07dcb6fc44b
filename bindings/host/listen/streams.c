/* The native protocol's TCP and WebSocket listener. A client greets it with a token, and then both exchange payloads
 * and pings. protocol/stream.h has the layouts. */
#include <sodium.h>

#include "host/backlog.h"
#include "host/host.h"

typedef struct connection {
  tl_listener *listener;
  tl_channel *channel; /* NULL once the connection has ended; the next update frees it */
  tl_session *session; /* NULL until the client is admitted */
  tl_address remote;
  tl_quota quota;
  tl_backlog backlog;
  double timeout, heard_at, pinged_at;
  uint8_t ping[TL_PING_BYTES - 1]; /* the body of the last ping */
  bool awaits_pong, must_hang_up;

  /* From the greeting, once its token has been verified. */
  tl_token_stamp stamp;
  int32_t token_timeout;
  uint8_t ticket[TL_TICKET_BYTES], user_data[TL_USER_DATA_BYTES];
  tl_handshake handshake; /* which points to those two */
  bool is_early;          /* the token is not valid yet, so the client waits */
} connection;

typedef struct stream_listener {
  tl_listener common;
  tl_channel_server *server;
  TL_ARRAY(connection *) connections;
} stream_listener;

/* False when out of memory. */
static bool send_message(connection *self, tl_stream_message type, const uint8_t *body, size_t size) {
  uint8_t message[TL_STREAM_MESSAGE_MAX];
  return tl_channel_send(self->channel, message, tl_stream_write(message, type, body, size));
}

/* ---- Ending a connection ---- */

static void say_goodbye(connection *self, tl_disconnect_reason reason) {
  if (!self->channel) return;
  send_message(self, TL_STREAM_GOODBYE, &(uint8_t){(uint8_t)reason}, 1);
  tl_channel_close(self->channel);
  self->channel = NULL;
}

static void disconnect(connection *self, bool was_accident) {
  tl_session *session = self->session;
  self->session = NULL;
  if (session) tl_host_disconnect(self->listener->host, session, was_accident);
}

static void drop(connection *self, tl_disconnect_reason reason, const char *cause) {
  say_goodbye(self, reason);
  tl_listener_report(self->listener, &self->remote, self->session, cause);
  disconnect(self, reason == TL_REASON_TIMED_OUT);
}

static void drop_as_malformed(connection *self) {
  tl_host_counters(self->listener->host)->malformed++;
  drop(self, TL_REASON_MALFORMED_MESSAGE, "it sent what is not a Tidelock message");
}

/* For a token that is stale or early. */
static void drop_as_untimely(connection *self, tl_netcode_result result) {
  char cause[TL_TOKEN_CAUSE_MAX];
  tl_listener_explain_token(self->listener, result, &self->stamp, cause);
  drop(self, TL_REASON_TOKEN_REFUSED, cause);
}

static void lose_channel(void *owner, tl_channel_fault fault, const char *cause) {
  connection *self = owner;
  self->channel = NULL;
  if (fault != TL_CHANNEL_LOST) tl_listener_report(self->listener, &self->remote, self->session, cause);
  disconnect(self, true);
}

/* ---- The connection as a session's transport ---- */

static void send_payload(void *transport, const uint8_t *bytes, size_t size) {
  send_message(transport, TL_STREAM_PAYLOAD, bytes, size);
}

static void hang_up(void *transport) { ((connection *)transport)->must_hang_up = true; }

static void detach(void *transport) {
  ((connection *)transport)->session = NULL;
  say_goodbye(transport, TL_REASON_REPLACED);
}

/* ---- Admitting a client ---- */

static void admit(connection *self) {
  static const tl_transport_kind kind = {.send = send_payload, .hang_up = hang_up, .detach = detach, .is_stream = true};
  tl_host *host = self->listener->host;
  bool is_resumed = false;
  if (tl_used_tokens_reserve(&host->memory, &host->listeners.used_tokens))
    self->session = tl_host_connect(host, &self->handshake, &kind, self, &is_resumed);
  if (!self->session) {
    tl_host_counters(host)->denied++;
    drop(self, TL_REASON_SERVER_FULL, "the host is full");
    return;
  }
  tl_used_tokens_add(&host->memory, &host->listeners.used_tokens, &self->stamp, tl_now());
  self->timeout = self->token_timeout > 0 ? self->token_timeout : HUGE_VAL;
  self->heard_at = tl_now();
  tl_channel_settle(self->channel);
  send_message(self, TL_STREAM_GREETING, &(uint8_t){is_resumed ? TL_GREETING_RESUMED : 0}, 1);
}

/* Admits the client or drops it, unless its token is not valid yet. */
static void check_token(connection *self) {
  tl_host *host = self->listener->host;
  tl_token_clock clock = tl_listener_clock(self->listener);
  tl_netcode_result result = tl_token_check(&self->stamp, &host->listeners.used_tokens, clock);
  self->is_early = result == TL_EARLY;
  if (self->is_early) return;
  tl_host_counters(host)->replayed += result != TL_ACCEPTED;
  if (result == TL_ACCEPTED)
    admit(self);
  else if (result == TL_EXPIRED)
    drop(self, TL_REASON_TOKEN_EXPIRED, "its token has expired");
  else if (result == TL_STALE)
    drop_as_untimely(self, result);
  else
    drop(self, TL_REASON_TOKEN_REFUSED, "its token has been used");
}

static void take_token(connection *self, const tl_greeting *greeting) {
  tl_listener *listener = self->listener;
  tl_private_token token;
  bool is_genuine = tl_request_open(greeting->request, TL_REQUEST_BYTES, listener->key,
                                    listener->options.token_lifetime, &token, &self->stamp) == TL_ACCEPTED &&
                    !sodium_memcmp(token.info.up_key, greeting->up_key, TL_KEY_BYTES);
  if (is_genuine && tl_host_is_named(listener->host, &token.info)) {
    self->token_timeout = token.info.timeout;
    memcpy(self->user_data, token.user_data, TL_USER_DATA_BYTES);
    self->handshake =
        (tl_handshake){self->user_data, NULL, greeting->state_id, tl_state_id(token.info.up_key, token.info.down_key)};
    if (greeting->ticket) self->handshake.ticket = memcpy(self->ticket, greeting->ticket, TL_TICKET_BYTES);
    check_token(self);
    if (self->is_early) tl_listener_warn_of_token(listener, &self->remote, TL_EARLY, &self->stamp);
  } else {
    tl_host_counters(listener->host)->forged++;
    drop(self, TL_REASON_TOKEN_REFUSED,
         is_genuine ? "its token is for another address" : "its token was not made with this key");
  }
  sodium_memzero(&token, sizeof token);
}

static void take_greeting(connection *self, const uint8_t *bytes, size_t size) {
  tl_greeting greeting;
  tl_disconnect_reason reason;
  if (tl_greeting_read(bytes, size, &greeting, &reason))
    take_token(self, &greeting);
  else if (reason == TL_REASON_WRONG_VERSION)
    drop(self, reason, "it speaks another version of the protocol");
  else
    drop_as_malformed(self);
}

/* ---- Receiving ---- */

static void *take_channel(void *context, tl_channel *channel, const tl_address *remote) {
  stream_listener *listener = context;
  tl_memory *memory = &listener->common.host->memory;
  if (!tl_reserve(memory, &listener->connections, listener->connections.count + 1)) return NULL;
  connection *self = tl_allocate(memory, sizeof *self);
  if (!self) return NULL;
  *self = (connection){&listener->common, channel, .remote = *remote, .timeout = listener->common.options.read_timeout};
  self->heard_at = self->pinged_at = tl_now();
  return listener->connections.items[listener->connections.count++] = self;
}

static void take_message(void *owner, const uint8_t *bytes, size_t size) {
  connection *self = owner;
  tl_host *host = self->listener->host;
  double now = self->heard_at = tl_now(), rate = self->listener->options.max_rate;
  double ahead = tl_backlog_spend(&self->backlog, &self->quota, rate, now);
  tl_host_note_read(host);
  if (!self->session && !self->is_early) {
    take_greeting(self, bytes, size);
  } else if (ahead > TL_FLOOD_SECONDS) {
    drop(self, TL_REASON_RATE_LIMITED, "it sends more messages than max_rate");
  } else if (self->session && size <= TL_STREAM_MESSAGE_MAX && tl_stream_is(bytes, size, TL_STREAM_PAYLOAD)) {
    tl_host_counters(host)->limited += ahead > 1;
    if (size > 1 && ahead <= 1) tl_session_receive(host->server, self->session, bytes + 1, size - 1, now);
  } else if (self->session && size >= TL_PING_BYTES && tl_stream_is(bytes, size, TL_STREAM_PONG)) {
    self->awaits_pong &= memcmp(bytes + 1, self->ping, sizeof self->ping) != 0;
  } else if (tl_stream_is(bytes, size, TL_STREAM_GOODBYE)) {
    tl_channel_close(self->channel);
    self->channel = NULL;
    disconnect(self, false);
  } else if (!self->session || !tl_stream_is_unknown(bytes, size)) {
    drop_as_malformed(self);
  }
}

/* ---- Each tick ---- */

/* The system's buffers hide for a long time that a client has stopped reading. A ping shows it, since the client cannot
 * echo random bytes that it has not read. */
static void ping(connection *self, double now) {
  randombytes_buf(self->ping, sizeof self->ping);
  self->awaits_pong = send_message(self, TL_STREAM_PING, self->ping, sizeof self->ping);
  self->pinged_at = now;
}

/* A token with a long timeout is for a client that may be busy for that long, and reads nothing meanwhile. */
static double pong_timeout(const connection *self) {
  double timeout = self->listener->options.write_timeout;
  return self->listener->has_write_timeout || isinf(self->timeout) ? timeout : fmax(timeout, self->timeout);
}

static void update_connection(connection *self, double now) {
  if (self->must_hang_up && self->session) {
    const char *kick_cause = tl_session_kick_cause(self->session);
    if (kick_cause) return drop(self, TL_REASON_KICKED, kick_cause);
    say_goodbye(self, TL_REASON_HOST_CLOSED);
    disconnect(self, false);
  } else if (self->is_early) {
    check_token(self);
    if (!self->is_early || now - self->heard_at <= self->timeout) return;
    tl_host_counters(self->listener->host)->denied++;
    drop_as_untimely(self, TL_EARLY);
  } else if (now - self->heard_at > self->timeout) {
    drop(self, TL_REASON_TIMED_OUT, self->session ? "it has fallen silent" : "it sent no token within read_timeout");
  } else if (self->awaits_pong && now - self->pinged_at > pong_timeout(self)) {
    drop(self, TL_REASON_TIMED_OUT, "it has not read its messages within write_timeout");
  } else if (self->session) {
    tl_player_of(self->session)->is_blocked = tl_channel_backlog(self->channel) > 0;
    if (!self->awaits_pong && now - self->pinged_at >= self->listener->options.ping_interval) ping(self, now);
  }
}

/* ---- The listener ---- */

static void update(tl_listener *common, double now) {
  stream_listener *listener = (stream_listener *)common;
  for (uint32_t i = listener->connections.count; i--;) {
    connection *self = listener->connections.items[i];
    if (self->channel) update_connection(self, now);
    if (self->channel) continue;
    listener->connections.items[i] = listener->connections.items[--listener->connections.count];
    tl_release(self);
  }
}

static void for_each_channel(const stream_listener *listener, void (*visit)(tl_channel *channel)) {
  for (uint32_t i = 0; i < listener->connections.count; i++)
    if (listener->connections.items[i]->channel) visit(listener->connections.items[i]->channel);
}

static void flush(tl_listener *common) { for_each_channel((stream_listener *)common, tl_channel_flush); }
static void poll_channels(tl_listener *common) { for_each_channel((stream_listener *)common, tl_channel_poll); }

static tl_status open_server(tl_listener *common, tl_address *local, tl_error *error) {
  tl_channel_server_options options = tl_listener_channel_options(common);
  options.hooks = (tl_channel_hooks){.opened = take_channel, .message = take_message, .closed = lose_channel};
  return tl_channel_listen(common->host->loop, local, &options, &((stream_listener *)common)->server, error);
}

static void close_server(tl_listener *common) {
  stream_listener *listener = (stream_listener *)common;
  for (uint32_t i = 0; i < listener->connections.count; i++) {
    say_goodbye(listener->connections.items[i], TL_REASON_HOST_CLOSED);
    tl_release(listener->connections.items[i]);
  }
  tl_release(listener->connections.items);
  tl_channel_server_close(listener->server);
}

const tl_listener_kind tl_stream_listener = {sizeof(stream_listener), open_server,         update, flush, close_server,
                                             poll_channels,           .takes_tokens = true};
