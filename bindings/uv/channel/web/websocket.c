/* The WebSocket transport: an HTTP head each way, and then frames, as sections 5 and 7 of RFC 6455 define them. */
#include <sodium.h>

#include "base/utf8.h"
#include "uv/channel/web/web.h"

enum { CONTINUATION = 0, TEXT = 1, BINARY = 2, CLOSE = 8, PING = 9, PONG = 10 };
enum { FINAL = 0x80, RESERVED = 0x70, OPCODE = 0x0F, MASKED = 0x80, LENGTH = 0x7F, IN_16_BITS = 126, IN_64_BITS = 127 };
enum { NORMAL_CLOSURE = 1000, PROTOCOL_ERROR = 1002, UNSUPPORTED_DATA = 1003, INVALID_DATA = 1007, TOO_BIG = 1009 };
enum { MASK_BYTES = 4, CONTROL_BYTES = 125, CODE_BYTES = 2 };

/* A ping or close frame waits behind at most a batch and a fragment. With more than UNREAD_BYTES_MAX unsent, the other
 * end is pinging without reading, and gets no more pongs. */
enum { FRAGMENT_BYTES = UINT16_MAX, BATCH_BYTES = 16 << 10, UNREAD_BYTES_MAX = 256 << 10 };

typedef struct websocket_frame {
  unsigned opcode;
  bool is_final;
  uint64_t size;
  const uint8_t *mask, *payload; /* the mask may be NULL */
} websocket_frame;

static uint64_t load_big_endian(const uint8_t *bytes, size_t count) {
  uint64_t number = 0;
  while (count--) number = number << 8 | *bytes++;
  return number;
}

static void copy_masked(uint8_t *to, const uint8_t *from, size_t size, const uint8_t *mask) {
  if (!mask && size) memcpy(to, from, size);
  for (size_t i = 0; mask && i < size; i++) to[i] = from[i] ^ mask[i % MASK_BYTES];
}

static bool put_frame(tl_channel *channel, unsigned first, const uint8_t *payload, size_t size) {
  TL_ASSERT(size <= FRAGMENT_BYTES);
  size_t length_bytes = size > CONTROL_BYTES ? 2 : 0, mask_bytes = channel->target ? MASK_BYTES : 0;
  uint8_t *at = tl_fifo_extend(&channel->wire_output, 2 + length_bytes + mask_bytes + size);
  if (!at) return tl_channel_fail_memory(channel), false;
  *at++ = (uint8_t)first;
  *at++ = (uint8_t)((mask_bytes ? MASKED : 0) | (length_bytes ? IN_16_BITS : size));
  if (length_bytes) *at++ = (uint8_t)(size >> 8), *at++ = (uint8_t)size;
  if (mask_bytes) randombytes_buf(at, MASK_BYTES);
  copy_masked(at + mask_bytes, payload, size, mask_bytes ? at : NULL);
  return true;
}

static void put_close(tl_channel *channel, unsigned code, const char *reason) {
  uint8_t payload[CONTROL_BYTES] = {(uint8_t)(code >> 8), (uint8_t)code};
  size_t size = 0;
  for (; reason[size] && CODE_BYTES + size < CONTROL_BYTES; size++) payload[CODE_BYTES + size] = (uint8_t)reason[size];
  channel->has_error_reply = put_frame(channel, FINAL | CLOSE, payload, code ? CODE_BYTES + size : 0);
}

static bool refuse(tl_channel *channel, unsigned code, const char *cause) {
  tl_channel_fail(channel, TL_CHANNEL_BROKE_LIMIT, "%s", cause);
  put_close(channel, code, cause);
  return false;
}

static bool is_utf8(const uint8_t *bytes, size_t size) { return tl_utf8_span(bytes, size) == size; }

/* 1012 to 1014 were registered after the RFC. */
static bool is_valid_close_code(unsigned code) {
  return (code >= 1000 && code <= 1003) || (code >= 1007 && code <= 1014) || (code >= 3000 && code <= 4999);
}

static bool read_close(tl_channel *channel, const uint8_t *payload, size_t size) {
  unsigned code = size >= CODE_BYTES ? (unsigned)load_big_endian(payload, CODE_BYTES) : 0;
  if (size && !is_valid_close_code(code))
    return refuse(channel, PROTOCOL_ERROR, "a WebSocket close code that is not valid");
  if (size && !is_utf8(payload + CODE_BYTES, size - CODE_BYTES))
    return refuse(channel, INVALID_DATA, "a WebSocket close reason that is not UTF-8");
  tl_channel_fail(channel, TL_CHANNEL_LOST, TL_CLOSED_BY_PEER);
  put_close(channel, code, "");
  return false;
}

static bool read_control(tl_channel *channel, const websocket_frame *frame) {
  TL_ASSERT(frame->size <= CONTROL_BYTES);
  uint8_t payload[CONTROL_BYTES] = {0};
  size_t size = (size_t)frame->size;
  copy_masked(payload, frame->payload, size, frame->mask);
  if (frame->opcode == CLOSE) return read_close(channel, payload, size);
  channel->has_pong |= frame->opcode == PONG;
  if (frame->opcode != PING || channel->wire_output.size > UNREAD_BYTES_MAX) return true;
  return put_frame(channel, FINAL | PONG, payload, size);
}

static bool read_data(tl_channel *channel, const websocket_frame *frame) {
  tl_fifo *input = &channel->input;
  size_t header = frame->opcode == CONTINUATION ? 0 : TL_LENGTH_BYTES, size = (size_t)frame->size;
  uint8_t *room = tl_fifo_extend(input, header + size);
  if (!room) return tl_channel_fail_memory(channel), false;
  copy_masked(room + header, frame->payload, size, frame->mask);
  channel->partial_input += header + size;
  if (header) channel->is_receiving_text = frame->opcode == TEXT;
  if (!frame->is_final) return true;
  uint8_t *message = tl_fifo_front(input) + input->size - channel->partial_input;
  size = channel->partial_input - TL_LENGTH_BYTES;
  if (channel->is_receiving_text && !is_utf8(message + TL_LENGTH_BYTES, size))
    return refuse(channel, INVALID_DATA, "a text message that is not UTF-8");
  if (channel->is_receiving_text != channel->config.is_text)
    return refuse(
        channel, UNSUPPORTED_DATA,
        channel->is_receiving_text ? "a text message, where all are binary" : "a binary message, where all are text");
  tl_length_write(message, size);
  channel->partial_input = 0;
  return true;
}

/* What is wrong with a frame that starts with these two bytes; or NULL. */
static const char *find_fault(const tl_channel *channel, const uint8_t *start) {
  unsigned opcode = start[0] & OPCODE;
  if (start[0] & RESERVED || (opcode > BINARY && opcode < CLOSE) || opcode > PONG) return "a malformed WebSocket frame";
  if (channel->target && start[1] & MASKED) return "a WebSocket frame that is masked";
  if (!channel->target && !(start[1] & MASKED)) return "a WebSocket frame that is not masked";
  if (opcode >= CLOSE && (!(start[0] & FINAL) || (start[1] & LENGTH) > CONTROL_BYTES))
    return "a WebSocket control frame that is fragmented or too long";
  if (opcode < CLOSE && (opcode == CONTINUATION) != (channel->partial_input > 0))
    return "a WebSocket fragment out of order";
  return NULL;
}

static bool check_frame_size(tl_channel *channel, const websocket_frame *frame) {
  if (frame->opcode >= CLOSE) return true;
  if (frame->size > INT64_MAX) return refuse(channel, PROTOCOL_ERROR, "a malformed WebSocket frame");
  size_t kept = channel->partial_input ? channel->partial_input - TL_LENGTH_BYTES : 0;
  if (tl_channel_check_size(channel, kept + frame->size)) return true;
  put_close(channel, TOO_BIG, channel->cause);
  return false;
}

/* Reads one frame from `wire_input`, and returns whether another may follow. */
static bool read_frame(tl_channel *channel) {
  tl_fifo *wire = &channel->wire_input;
  if (wire->size < 2) return false;
  const uint8_t *start = tl_fifo_front(wire);
  const char *fault = find_fault(channel, start);
  if (fault) return refuse(channel, PROTOCOL_ERROR, fault);
  unsigned length = start[1] & LENGTH;
  size_t length_bytes = length == IN_64_BITS ? 8 : length == IN_16_BITS ? 2 : 0;
  if (wire->size < 2 + length_bytes) return false;
  websocket_frame frame = {start[0] & OPCODE, start[0] & FINAL,
                           length_bytes ? load_big_endian(start + 2, length_bytes) : length,
                           .mask = start[1] & MASKED ? start + 2 + length_bytes : NULL};
  size_t header = 2 + length_bytes + (frame.mask ? MASK_BYTES : 0);
  if (!check_frame_size(channel, &frame) || wire->size < header + frame.size) return false;
  frame.payload = start + header;
  bool goes_on = (frame.opcode >= CLOSE ? read_control : read_data)(channel, &frame);
  tl_fifo_drop(wire, header + (size_t)frame.size);
  return goes_on;
}

static bool put_fragment(tl_channel *channel) {
  unsigned opcode = channel->partial_output ? CONTINUATION : channel->config.is_text ? TEXT : BINARY;
  size_t header = channel->partial_output ? 0 : TL_LENGTH_BYTES;
  size_t left = tl_channel_next_size(channel) - header;
  size_t size = left < FRAGMENT_BYTES ? left : FRAGMENT_BYTES;
  if (!put_frame(channel, (size == left ? FINAL : 0) | opcode, tl_fifo_front(&channel->output) + header, size))
    return false;
  tl_channel_note_sent(channel, header + size);
  return true;
}

/* Turns a bounded amount of `output` into frames in `wire_output`. */
static void put_frames(tl_channel *channel) {
  if (channel->is_ping_due) channel->is_ping_due = !put_frame(channel, FINAL | PING, NULL, 0);
  while (channel->output.size && channel->wire_output.size < BATCH_BYTES && put_fragment(channel)) continue;
}

/* ---- The transport ---- */

static void serve(tl_channel *channel, int events) {
  tl_fifo *wire = &channel->wire_input;
  size_t seen = wire->size;
  channel->is_in_message = false;
  channel->stream->serve(channel, events);
  if (channel->has_stream && channel->target && !*channel->target->proof) tl_upgrade_request(channel);
  if (!channel->is_ready && !channel->has_responded && wire->size > seen) tl_upgrade_read_head(channel, seen);
  if (channel->has_responded)
    tl_fifo_drop(wire, wire->size);
  else if (channel->is_ready && !channel->is_closed)
    while (read_frame(channel)) continue;
  channel->is_in_message |= wire->size > 0;
}

/* Shuts down only the sending side. Closing while the other end still sends would reset the connection, and the
 * response could be lost. */
static void write_response(tl_channel *channel) {
  if (channel->is_write_shut) return;
  channel->stream->write(channel);
  if (channel->wire_output.size && !channel->cannot_write) return;
  channel->is_write_shut = true;
  if (channel->ssl && !channel->cannot_write) SSL_shutdown(channel->ssl);
  shutdown(channel->descriptor, SHUT_WR);
  channel->reading_since = tl_now();
}

static void write_queue(tl_channel *channel) {
  if (channel->has_responded) return write_response(channel);
  bool has_messages;
  do {
    if ((has_messages = channel->is_ready && !tl_channel_has_failed(channel))) put_frames(channel);
    if (channel->wire_output.size) channel->stream->write(channel);
  } while (has_messages && channel->output.size && !channel->wire_output.size);
}

static void release(tl_channel *channel) {
  if (channel->has_stream && !channel->has_responded && !channel->cannot_write) {
    write_queue(channel);
    if (channel->is_ready && !tl_channel_has_failed(channel) && !channel->wire_output.size) {
      put_close(channel, NORMAL_CLOSURE, "");
      channel->stream->write(channel);
    }
  }
  channel->stream->release(channel);
}

tl_status tl_websocket_check_built(tl_error *error) { return (void)error, TL_OK; }

const tl_channel_transport tl_websocket_transport = {serve, write_queue, release};
