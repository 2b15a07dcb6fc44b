/* A listener for a dialect on TCP or WebSocket. */
#include "dialects/dialect.h"
#include "host/listen/listener.h"
#include "uv/segments.h"

/* Answers to a client that sends but does not read would otherwise pile up until its write timeout. */
enum { BACKLOG_MAX = 64 << 20 };
enum { FRAMING_BYTES = 4 };

typedef struct stream_listener {
  tl_listener common;
  tl_channel_server *server;
  tl_field_map map;
} stream_listener;

typedef struct stream {
  tl_dialect_client *dialect_client;
  tl_channel *channel; /* NULL once it is lost */
  double pinged_at;
  bool awaits_pong;
  /* For a dialect that is paced: */
  uint64_t sent;       /* bytes */
  tl_ring ends;        /* what that was after each message that has yet to be delivered */
  double delivered_at; /* when the last one was, or none waited */
} stream;

static void send_message(void *transport, const uint8_t *bytes, size_t size) {
  stream *self = transport;
  if (tl_channel_backlog(self->channel) > BACKLOG_MAX || !tl_channel_send(self->channel, bytes, size))
    return tl_dialect_client_drop(self->dialect_client, "too much waits for it to read");
  if (!self->dialect_client->map->dialect->is_paced) return;
  if (!tl_ring_reserve(tl_host_memory(self->dialect_client->host), &self->ends, uint64_t, 1))
    return tl_dialect_client_drop(self->dialect_client, TL_DIALECT_NO_MEMORY);
  *tl_ring_at(&self->ends, uint64_t, self->ends.tail++) = self->sent += FRAMING_BYTES + size;
}

static void destroy(void *transport) {
  stream *self = transport;
  tl_channel_close(self->channel);
  tl_release(self->ends.items);
  tl_release(self);
}

static void *take_channel(void *context, tl_channel *channel, const tl_address *remote) {
  static const tl_passage passage = {send_message, destroy, FRAMING_BYTES};
  stream_listener *listener = context;
  tl_memory *memory = tl_host_memory(listener->common.host);
  stream *self = tl_allocate(memory, sizeof *self);
  tl_dialect_client *dialect_client = self ? tl_dialect_client_create(&listener->map, &passage, self) : NULL;
  if (!dialect_client) return tl_release(self), NULL;
  *self =
      (stream){.dialect_client = dialect_client, .channel = channel, .pinged_at = tl_now(), .delivered_at = tl_now()};
  dialect_client->listener = &listener->common;
  dialect_client->remote = *remote;
  return self;
}

static void take_message(void *owner, const uint8_t *bytes, size_t size) {
  tl_dialect_client_receive(((stream *)owner)->dialect_client, bytes, size);
}

static void lose_channel(void *owner, tl_channel_fault fault, const char *cause) {
  stream *self = owner;
  self->channel = NULL;
  tl_dialect_client_drop(self->dialect_client, fault == TL_CHANNEL_LOST ? NULL : cause);
}

static void take_pong(void *owner) {
  stream *self = owner;
  if (self->awaits_pong && self->dialect_client->session)
    tl_session_set_rtt(self->dialect_client->session, tl_now() - self->pinged_at);
  self->awaits_pong = false;
}

/* A paced client is sent too little to fill the system's buffer, so the channel's write timeout would never pass. */
static void follow_delivery(stream *self, const tl_listen_options *options, double now) {
  tl_ring *ends = &self->ends;
  uint64_t first = ends->head, waiting = first == ends->tail ? 0 : tl_channel_undelivered(self->channel);
  while (ends->head != ends->tail && *tl_ring_at(ends, uint64_t, ends->head) + waiting <= self->sent) ends->head++;
  self->dialect_client->pace.undelivered = ends->tail - ends->head;
  if (ends->head != first || !waiting) self->delivered_at = now;
  if (now - self->delivered_at > options->write_timeout)
    tl_dialect_client_drop(self->dialect_client, "it has not read its messages within write_timeout");
}

static void keep_up(stream *self, const tl_listen_options *options, double now) {
  tl_session *session = self->dialect_client->session;
  if (!session) {
    if (now - self->pinged_at > options->read_timeout)
      tl_dialect_client_drop(self->dialect_client, "it did not join within read_timeout");
    return;
  }
  tl_channel_settle(self->channel);
  tl_player_of(session)->is_blocked = tl_channel_backlog(self->channel) > 0;
  follow_delivery(self, options, now);
  if (self->awaits_pong && now - self->pinged_at > options->write_timeout)
    tl_dialect_client_drop(self->dialect_client, "it has not read its messages within write_timeout");
  if (self->awaits_pong || now - self->pinged_at < options->ping_interval || options->transport != TL_WEBSOCKET) return;
  self->awaits_pong = true;
  self->pinged_at = now;
  tl_channel_ping(self->channel);
}

static stream *stream_at(const tl_listener *listener, uint32_t place) {
  const tl_dialect_client *dialect_client = tl_dialect_client_at(listener->host, place);
  return dialect_client->listener == listener && !dialect_client->has_ended ? dialect_client->transport : NULL;
}

static void update(tl_listener *listener, double now) {
  for (uint32_t i = 0; i < tl_dialect_client_count(listener->host); i++)
    if (stream_at(listener, i)) keep_up(stream_at(listener, i), &listener->options, now);
}

static void flush(tl_listener *listener) {
  for (uint32_t i = 0; i < tl_dialect_client_count(listener->host); i++)
    if (stream_at(listener, i)) tl_channel_flush(stream_at(listener, i)->channel);
}

static void poll_channels(tl_listener *listener) {
  for (uint32_t i = 0; i < tl_dialect_client_count(listener->host); i++)
    if (stream_at(listener, i)) tl_channel_poll(stream_at(listener, i)->channel);
}

static tl_status open_server(tl_listener *common, tl_address *local, tl_error *error) {
  stream_listener *listener = (stream_listener *)common;
  tl_status status = tl_field_map_init(&listener->map, common->host, common->options.dialect, error);
  if (status != TL_OK) return status;
  tl_channel_server_options options = tl_listener_channel_options(common);
  options.config.is_text = listener->map.dialect->is_text;
  options.config.has_single_reads = listener->map.dialect->has_single_reads;
  /* Under TLS a reader gets a record whole, however many segments it took. */
  if (options.config.has_single_reads && !options.certificate)
    listener->map.update_max = TL_SEGMENT_BYTES - FRAMING_BYTES;
  options.hooks = (tl_channel_hooks){take_channel, take_message, lose_channel, take_pong};
  return tl_channel_listen(tl_host_loop(common->host), local, &options, &listener->server, error);
}

static void close_server(tl_listener *common) {
  stream_listener *listener = (stream_listener *)common;
  tl_channel_server_close(listener->server);
  tl_field_map_destroy(&listener->map);
}

const tl_listener_kind tl_dialect_stream_listener = {sizeof(stream_listener), open_server, update, flush, close_server,
                                                     poll_channels,           false};
