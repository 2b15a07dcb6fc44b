/* A listener for a dialect on TCP or WebSocket. */
#include "host/dialect/dialect.h"
#include "host/listen/listener.h"
#include "uv/segments.h"

/* Answers to a client that sends but does not read would otherwise pile up until its write timeout. */
enum { BACKLOG_MAX = 64 << 20 };
enum { FRAMING_BYTES = 4 };

typedef struct stream_listener {
  tl_listener common;
  tl_channel_server *server;
  tl_phrasebook book;
} stream_listener;

typedef struct stream {
  tl_foreigner *foreigner;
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
    return tl_foreigner_drop(self->foreigner, "too much waits for it to read");
  if (!self->foreigner->book->dialect->is_paced) return;
  if (!tl_ring_reserve(&self->foreigner->host->memory, &self->ends, uint64_t, 1))
    return tl_foreigner_drop(self->foreigner, TL_FOREIGNER_NO_MEMORY);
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
  tl_memory *memory = &listener->common.host->memory;
  stream *self = tl_allocate(memory, sizeof *self);
  tl_foreigner *foreigner = self ? tl_foreigner_create(&listener->book, &passage, self) : NULL;
  if (!foreigner) return tl_release(self), NULL;
  *self = (stream){.foreigner = foreigner, .channel = channel, .pinged_at = tl_now(), .delivered_at = tl_now()};
  foreigner->listener = &listener->common;
  foreigner->remote = *remote;
  return self;
}

static void take_message(void *owner, const uint8_t *bytes, size_t size) {
  tl_foreigner_receive(((stream *)owner)->foreigner, bytes, size);
}

static void lose_channel(void *owner, tl_channel_fault fault, const char *cause) {
  stream *self = owner;
  self->channel = NULL;
  tl_foreigner_drop(self->foreigner, fault == TL_CHANNEL_LOST ? NULL : cause);
}

static void take_pong(void *owner) {
  stream *self = owner;
  if (self->awaits_pong && self->foreigner->session) self->foreigner->session->rtt = tl_now() - self->pinged_at;
  self->awaits_pong = false;
}

/* A paced client is sent too little to fill the system's buffer, so the channel's write timeout would never pass. */
static void follow_delivery(stream *self, const tl_listen_options *options, double now) {
  tl_ring *ends = &self->ends;
  uint64_t first = ends->head, waiting = first == ends->tail ? 0 : tl_channel_undelivered(self->channel);
  while (ends->head != ends->tail && *tl_ring_at(ends, uint64_t, ends->head) + waiting <= self->sent) ends->head++;
  self->foreigner->pace.undelivered = ends->tail - ends->head;
  if (ends->head != first || !waiting) self->delivered_at = now;
  if (now - self->delivered_at > options->write_timeout)
    tl_foreigner_drop(self->foreigner, "it has not read its messages within write_timeout");
}

static void keep_up(stream *self, const tl_listen_options *options, double now) {
  tl_session *session = self->foreigner->session;
  if (!session) {
    if (now - self->pinged_at > options->read_timeout)
      tl_foreigner_drop(self->foreigner, "it did not join within read_timeout");
    return;
  }
  tl_channel_settle(self->channel);
  session->is_blocked = tl_channel_backlog(self->channel) > 0;
  follow_delivery(self, options, now);
  if (self->awaits_pong && now - self->pinged_at > options->write_timeout)
    tl_foreigner_drop(self->foreigner, "it has not read its messages within write_timeout");
  if (self->awaits_pong || now - self->pinged_at < options->ping_interval || options->transport != TL_WEBSOCKET) return;
  self->awaits_pong = true;
  self->pinged_at = now;
  tl_channel_ping(self->channel);
}

static stream *stream_at(const tl_listener *listener, uint32_t place) {
  const tl_foreigner *foreigner = listener->host->foreigners.items[place];
  return foreigner->listener == listener && !foreigner->has_ended ? foreigner->transport : NULL;
}

static void update(tl_listener *listener, double now) {
  for (uint32_t i = 0; i < listener->host->foreigners.count; i++)
    if (stream_at(listener, i)) keep_up(stream_at(listener, i), &listener->options, now);
}

static void flush(tl_listener *listener) {
  for (uint32_t i = 0; i < listener->host->foreigners.count; i++)
    if (stream_at(listener, i)) tl_channel_flush(stream_at(listener, i)->channel);
}

static void poll_channels(tl_listener *listener) {
  for (uint32_t i = 0; i < listener->host->foreigners.count; i++)
    if (stream_at(listener, i)) tl_channel_poll(stream_at(listener, i)->channel);
}

static tl_status open_server(tl_listener *common, tl_address *local, tl_error *error) {
  stream_listener *listener = (stream_listener *)common;
  tl_status status = tl_phrasebook_init(&listener->book, common->host, common->options.dialect, error);
  if (status != TL_OK) return status;
  tl_channel_server_options options = tl_listener_channel_options(common);
  options.terms.is_text = listener->book.dialect->is_text;
  options.terms.has_single_reads = listener->book.dialect->has_single_reads;
  /* Under TLS a reader gets a record whole, however many segments it took. */
  if (options.terms.has_single_reads && !options.certificate)
    listener->book.update_max = TL_SEGMENT_BYTES - FRAMING_BYTES;
  options.hooks = (tl_channel_hooks){take_channel, take_message, lose_channel, take_pong};
  return tl_channel_listen(common->host->loop, local, &options, &listener->server, error);
}

static void close_server(tl_listener *common) {
  stream_listener *listener = (stream_listener *)common;
  tl_channel_server_close(listener->server);
  tl_phrasebook_destroy(&listener->book);
}

const tl_listener_kind tl_foreign_stream_listener = {
    sizeof(stream_listener), open_server, update, flush, close_server, poll_channels};
