/* The host's end of the protocol on TCP and WebSocket. */
#include <sodium.h>

#include "host/host.h"
#include "host/listen/listener.h"
#include "link/stream_client.h"

/* What is over the rate counts as lost, until the sender is this many seconds' worth ahead. */
#define FLOOD_SECONDS 5.0

typedef struct stream_listener stream_listener;

/* A token that has been shown to be the client's, and for this host. */
typedef struct applicant {
  tl_token_stamp stamp;
  int32_t timeout;
  bool has_ticket;
  uint8_t ticket[TL_TICKET_BYTES], user_data[TL_USER_DATA_BYTES];
} applicant;

typedef struct connection {
  stream_listener *listener;
  tl_channel *channel; /* NULL once it has ended; the next update frees it */
  tl_session *session;
  applicant *early; /* while its token is not yet due */
  tl_address remote;
  tl_quota quota;
  tl_backlog backlog;
  double timeout, heard_at, pinged_at;
  uint8_t ping[TL_PING_BYTES];
  bool awaits_pong, is_unwanted;
} connection;

struct stream_listener {
  tl_listener common;
  tl_channel_server *server;
  TL_ARRAY(connection *) connections;
};

static tl_host *host_of(const connection *self) { return self->listener->common.host; }

static void say_goodbye(connection *self, tl_disconnect_reason reason) {
  if (!self->channel) return;
  tl_channel_send(self->channel, (uint8_t[]){TL_STREAM_GOODBYE, (uint8_t)reason}, 2);
  tl_channel_close(self->channel);
  self->channel = NULL;
}

static void disconnect(connection *self, bool was_accident) {
  tl_session *session = self->session;
  self->session = NULL;
  if (session) tl_host_disconnect(host_of(self), session, was_accident);
}

static void drop(connection *self, tl_disconnect_reason reason, const char *cause) {
  say_goodbye(self, reason);
  tl_listener_report(&self->listener->common, &self->remote, self->session, cause);
  disconnect(self, reason == TL_REASON_TIMED_OUT);
}

static void send_payload(void *transport, const uint8_t *bytes, size_t size) {
  uint8_t message[TL_STREAM_MESSAGE_MAX];
  message[0] = TL_STREAM_PAYLOAD;
  memcpy(message + 1, bytes, size);
  tl_channel_send(((connection *)transport)->channel, message, 1 + size);
}

static void hang_up(void *transport) { ((connection *)transport)->is_unwanted = true; }

static void detach(void *transport) {
  ((connection *)transport)->session = NULL;
  say_goodbye(transport, TL_REASON_REPLACED);
}

static void admit(connection *self, const applicant *token) {
  static const tl_transport_kind transport_kind = {
      .send = send_payload, .hang_up = hang_up, .detach = detach, .is_stream = true};
  tl_host *host = host_of(self);
  if (!tl_used_tokens_reserve(&host->memory, &host->used_tokens) ||
      !(self->session =
            tl_host_connect(host, token->user_data, token->has_ticket ? token->ticket : NULL, &transport_kind, self))) {
    tl_host_counters(host)->denied++;
    drop(self, TL_REASON_SERVER_FULL, "the host is full");
    return;
  }
  tl_used_tokens_add(&host->memory, &host->used_tokens, &token->stamp, tl_now());
  self->timeout = token->timeout > 0 ? token->timeout : HUGE_VAL;
  self->heard_at = tl_now();
  tl_channel_settle(self->channel);
  tl_channel_send(self->channel, (uint8_t[]){TL_STREAM_GREETING}, 1);
}

static void drop_as_untimely(connection *self, tl_netcode_result result, const tl_token_stamp *stamp) {
  char cause[TL_TOKEN_CAUSE_MAX];
  tl_listener_explain_token(&self->listener->common, result, stamp, cause);
  drop(self, TL_REASON_TOKEN_REFUSED, cause);
}

/* Admits the client or drops it, and returns true; or returns false if its token is not yet due. */
static bool decide(connection *self, const applicant *token) {
  tl_host *host = host_of(self);
  tl_netcode_result result =
      tl_token_check(&token->stamp, &host->used_tokens, tl_listener_clock(&self->listener->common));
  if (result == TL_EARLY) return false;
  tl_host_counters(host)->replayed += result != TL_ACCEPTED;
  if (result == TL_ACCEPTED)
    admit(self, token);
  else if (result == TL_EXPIRED)
    drop(self, TL_REASON_TOKEN_EXPIRED, "its token has expired");
  else if (result == TL_STALE)
    drop_as_untimely(self, result, &token->stamp);
  else
    drop(self, TL_REASON_TOKEN_REFUSED, "its token has been used");
  return true;
}

static void hold(connection *self, const applicant *token) {
  tl_listener_warn_of_token(&self->listener->common, &self->remote, TL_EARLY, &token->stamp);
  self->early = tl_allocate(&host_of(self)->memory, sizeof *self->early);
  if (self->early)
    *self->early = *token;
  else
    drop(self, TL_REASON_SERVER_FULL, "out of memory");
}

static void keep_holding(connection *self, double now) {
  if (decide(self, self->early)) {
    tl_release(self->early);
    self->early = NULL;
  } else if (now - self->heard_at > self->timeout) {
    tl_host_counters(host_of(self))->denied++;
    drop_as_untimely(self, TL_EARLY, &self->early->stamp);
  }
}

static void take_token(connection *self, const uint8_t *greeting, const uint8_t *ticket) {
  const tl_listener *listener = &self->listener->common;
  tl_host_stats *stats = tl_host_counters(listener->host);
  tl_private_token token;
  applicant shown = {.has_ticket = ticket};
  if (tl_request_open(greeting + TL_GREETING_REQUEST_AT, TL_REQUEST_BYTES, listener->key,
                      listener->options.token_lifetime, &token, &shown.stamp) != TL_ACCEPTED ||
      sodium_memcmp(token.info.up_key, greeting + TL_GREETING_KEY_AT, TL_KEY_BYTES)) {
    stats->forged++, drop(self, TL_REASON_TOKEN_REFUSED, "its token was not made with this key");
  } else if (!tl_host_is_named(listener->host, &token.info)) {
    stats->forged++, drop(self, TL_REASON_TOKEN_REFUSED, "its token is for another address");
  } else {
    shown.timeout = token.info.timeout;
    memcpy(shown.user_data, token.user_data, TL_USER_DATA_BYTES);
    if (ticket) memcpy(shown.ticket, ticket, TL_TICKET_BYTES);
    if (!decide(self, &shown)) hold(self, &shown);
  }
  sodium_memzero(&token, sizeof token);
}

static void drop_as_malformed(connection *self) {
  tl_host_counters(host_of(self))->malformed++;
  drop(self, TL_REASON_MALFORMED_MESSAGE, "it sent what is not a Tidelock message");
}

static void take_greeting(connection *self, const uint8_t *bytes, size_t size) {
  bool is_greeting = size >= TL_GREETING_REQUEST_AT && bytes[0] == TL_STREAM_GREETING;
  if (is_greeting && tl_load_le(bytes + 1, 2) != TL_PROTOCOL_VERSION)
    drop(self, TL_REASON_WRONG_VERSION, "it speaks another version of the protocol");
  else if (is_greeting && (size == TL_GREETING_BYTES || size == TL_GREETING_BYTES + TL_TICKET_BYTES))
    take_token(self, bytes, size > TL_GREETING_BYTES ? bytes + TL_GREETING_BYTES : NULL);
  else
    drop_as_malformed(self);
}

static void take_message(void *owner, const uint8_t *bytes, size_t size) {
  connection *self = owner;
  tl_host *host = host_of(self);
  double now = self->heard_at = tl_now();
  double rate = self->listener->common.options.max_rate;
  double ahead = tl_backlog_excuses(&self->backlog, rate, now) ? 0 : tl_quota_spend(&self->quota, rate, now);
  host->reads++;
  if (!self->session && !self->early) {
    take_greeting(self, bytes, size);
  } else if (ahead > FLOOD_SECONDS) {
    drop(self, TL_REASON_RATE_LIMITED, "it sends more messages than max_rate");
  } else if (self->session && size && size <= TL_STREAM_MESSAGE_MAX && bytes[0] == TL_STREAM_PAYLOAD) {
    tl_host_counters(host)->limited += ahead > 1;
    if (size > 1 && ahead <= 1) tl_session_receive(host->server, self->session, bytes + 1, size - 1, now);
  } else if (self->session && size == TL_PING_BYTES && bytes[0] == TL_STREAM_PONG) {
    self->awaits_pong &= memcmp(bytes + 1, self->ping + 1, size - 1) != 0;
  } else if (size && bytes[0] == TL_STREAM_GOODBYE) {
    tl_channel_close(self->channel);
    self->channel = NULL;
    disconnect(self, false);
  } else {
    drop_as_malformed(self);
  }
}

static void *take_channel(void *context, tl_channel *channel, const tl_address *remote) {
  stream_listener *listener = context;
  tl_memory *memory = &listener->common.host->memory;
  connection *self = tl_reserve(memory, &listener->connections, listener->connections.count + 1)
                         ? tl_allocate(memory, sizeof *self)
                         : NULL;
  if (!self) return NULL;
  *self = (connection){listener, channel, .remote = *remote, .timeout = listener->common.options.read_timeout};
  self->heard_at = self->pinged_at = tl_now();
  return listener->connections.items[listener->connections.count++] = self;
}

static void lose_channel(void *owner, tl_channel_fault fault, const char *cause) {
  connection *self = owner;
  self->channel = NULL;
  if (fault != TL_CHANNEL_LOST) tl_listener_report(&self->listener->common, &self->remote, self->session, cause);
  disconnect(self, true);
}

/* The system's buffers hide for long that a client has stopped reading, but it cannot echo what it has not read. */
static void ping(connection *self, double now) {
  self->ping[0] = TL_STREAM_PING;
  randombytes_buf(self->ping + 1, sizeof self->ping - 1);
  self->awaits_pong = tl_channel_send(self->channel, self->ping, sizeof self->ping);
  self->pinged_at = now;
}

/* A token with a long timeout is for a client that may be busy for that long, and reads nothing meanwhile. */
static double pong_timeout(const connection *self) {
  const tl_listener *listener = &self->listener->common;
  return listener->has_write_timeout || isinf(self->timeout) ? listener->options.write_timeout
                                                             : fmax(listener->options.write_timeout, self->timeout);
}

static void let_go(connection *self) {
  const char *cause = tl_session_kick_cause(self->session);
  if (cause) return drop(self, TL_REASON_KICKED, cause);
  say_goodbye(self, TL_REASON_HOST_CLOSED);
  disconnect(self, false);
}

static void keep_up(connection *self, double now) {
  const tl_listen_options *options = &self->listener->common.options;
  if (self->is_unwanted && self->session) {
    let_go(self);
  } else if (self->early) {
    keep_holding(self, now);
  } else if (now - self->heard_at > self->timeout) {
    drop(self, TL_REASON_TIMED_OUT, self->session ? "it has fallen silent" : "it sent no token within read_timeout");
  } else if (self->awaits_pong && now - self->pinged_at > pong_timeout(self)) {
    drop(self, TL_REASON_TIMED_OUT, "it has not read its messages within write_timeout");
  } else if (self->session) {
    tl_player_of(self->session)->is_blocked = tl_channel_backlog(self->channel) > 0;
    if (!self->awaits_pong && now - self->pinged_at >= options->ping_interval) ping(self, now);
  }
}

static void free_connection(connection *self) {
  tl_release(self->early);
  tl_release(self);
}

static void update(tl_listener *common, double now) {
  stream_listener *listener = (stream_listener *)common;
  for (uint32_t i = listener->connections.count; i--;) {
    connection *self = listener->connections.items[i];
    if (self->channel) keep_up(self, now);
    if (self->channel) continue;
    listener->connections.items[i] = listener->connections.items[--listener->connections.count];
    free_connection(self);
  }
}

static void flush(tl_listener *common) {
  const stream_listener *listener = (stream_listener *)common;
  for (uint32_t i = 0; i < listener->connections.count; i++)
    if (listener->connections.items[i]->channel) tl_channel_flush(listener->connections.items[i]->channel);
}

static void poll_channels(tl_listener *common) {
  const stream_listener *listener = (stream_listener *)common;
  for (uint32_t i = 0; i < listener->connections.count; i++)
    if (listener->connections.items[i]->channel) tl_channel_poll(listener->connections.items[i]->channel);
}

static tl_status open_server(tl_listener *common, tl_address *local, tl_error *error) {
  tl_channel_server_options options = tl_listener_channel_options(common);
  options.hooks = (tl_channel_hooks){.opened = take_channel, .message = take_message, .closed = lose_channel};
  return tl_channel_listen(common->host->loop, local, &options, &((stream_listener *)common)->server, error);
}

static void close_server(tl_listener *common) {
  stream_listener *listener = (stream_listener *)common;
  for (uint32_t i = 0; i < listener->connections.count; i++) {
    say_goodbye(listener->connections.items[i], TL_REASON_HOST_CLOSED);
    free_connection(listener->connections.items[i]);
  }
  tl_release(listener->connections.items);
  tl_channel_server_close(listener->server);
}

const tl_listener_kind tl_stream_listener = {sizeof(stream_listener), open_server, update, flush, close_server,
                                             poll_channels,           true};
