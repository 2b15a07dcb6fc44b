/* The carrier for HTTP and WebSocket: a head each way, and then frames or an end. */
#include "uv/channel/web/web.h"

/* With the empty line that ends it; 0 until that has come. The first `seen` bytes were searched before. */
static size_t measure_head(const tl_queue *wire, size_t seen) {
  const uint8_t *bytes = tl_queue_front(wire);
  for (size_t at = seen < 2 ? 2 : seen; at < wire->size && at < TL_HTTP_HEAD_BYTES; at++)
    if (bytes[at] == '\n' && bytes[at - (bytes[at - 1] == '\r' ? 2 : 1)] == '\n') return at + 1;
  return 0;
}

static void take_head(tl_channel *channel, size_t seen) {
  tl_queue *wire = &channel->wire_input;
  size_t size = measure_head(wire, seen);
  /* What is not HTTP at all, as TLS is not, may never have an empty line. */
  uint8_t first = *tl_queue_front(wire);
  if (!size && wire->size < TL_HTTP_HEAD_BYTES && first >= 'A' && first <= 'Z') return;
  if (size)
    (channel->dialling ? tl_upgrade_take_answer : tl_http_take_request)(channel, size);
  else if (channel->dialling)
    tl_channel_fail(channel, TL_CHANNEL_UNREACHABLE, "no WebSocket upgrade: the answer is not HTTP");
  else
    tl_http_reject(channel, wire->size < TL_HTTP_HEAD_BYTES ? 400 : 431, TL_MALFORMED_REQUEST);
  tl_queue_drop(wire, size);
}

static void serve(tl_channel *channel, int events) {
  tl_queue *wire = &channel->wire_input;
  size_t seen = wire->size;
  channel->is_in_message = false;
  tl_stream_of(channel)->serve(channel, events);
  if (channel->has_stream && channel->dialling && !*channel->dialling->proof) tl_upgrade_ask(channel);
  if (!channel->is_ready && !channel->is_answered && wire->size > seen) take_head(channel, seen);
  if (channel->is_answered)
    tl_queue_drop(wire, wire->size);
  else if (channel->is_ready && !channel->is_closed)
    tl_frames_take(channel);
  channel->is_in_message |= wire->size > 0;
}

/* Closing while the other end still sends would reset the connection, and the answer could be lost. */
static void write_answer(tl_channel *channel) {
  if (channel->is_shut) return;
  tl_stream_of(channel)->write(channel);
  if (channel->wire_output.size && !channel->cannot_write) return;
  channel->is_shut = true;
  if (channel->session && !channel->cannot_write) SSL_shutdown(channel->session);
  shutdown(channel->descriptor, SHUT_WR);
  channel->reading_since = tl_now();
}

static void write_queue(tl_channel *channel) {
  if (channel->is_answered) return write_answer(channel);
  bool has_messages;
  do {
    if ((has_messages = channel->is_ready && !*channel->cause)) tl_frames_make(channel);
    if (channel->wire_output.size) tl_stream_of(channel)->write(channel);
  } while (has_messages && channel->output.size && !channel->wire_output.size);
}

static void release(tl_channel *channel) {
  if (channel->has_stream && !channel->is_answered && !channel->cannot_write) {
    write_queue(channel);
    if (channel->is_ready && !*channel->cause && !channel->wire_output.size) {
      tl_frames_close(channel);
      tl_stream_of(channel)->write(channel);
    }
  }
  tl_stream_of(channel)->release(channel);
}

tl_status tl_web_check_built(tl_error *error) { return (void)error, TL_OK; }

const tl_carrier *tl_web_carrier(void) {
  static const tl_carrier carrier = {serve, write_queue, release};
  return &carrier;
}
