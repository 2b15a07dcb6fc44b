/* WebSocket frames, as sections 5 and 7 of RFC 6455 have them. */
#include <sodium.h>

#include "base/utf8.h"
#include "uv/channel/web/web.h"

enum { CONTINUATION = 0, TEXT = 1, BINARY = 2, CLOSE = 8, PING = 9, PONG = 10 };
enum { FINAL = 0x80, RESERVED = 0x70, OPCODE = 0x0F, MASKED = 0x80, LENGTH = 0x7F, IN_16_BITS = 126, IN_64_BITS = 127 };
enum { NORMAL_CLOSURE = 1000, PROTOCOL_ERROR = 1002, UNSUPPORTED_DATA = 1003, INVALID_DATA = 1007, TOO_BIG = 1009 };
enum { MASK_BYTES = 4, CONTROL_BYTES = 125, CODE_BYTES = 2 };

/* A ping or a close waits for no more than a batch and a fragment. Past the last, the other end pings without reading.
 */
enum { FRAGMENT_BYTES = UINT16_MAX, BATCH_BYTES = 16 << 10, UNREAD_BYTES_MAX = 256 << 10 };

typedef struct frame {
  unsigned opcode;
  bool is_final;
  uint64_t size;
  const uint8_t *mask, *payload; /* the mask may be NULL */
} frame;

static uint64_t load_big_endian(const uint8_t *bytes, size_t count) {
  uint64_t number = 0;
  while (count--) number = number << 8 | *bytes++;
  return number;
}

static void copy_masked(uint8_t *to, const uint8_t *from, size_t size, const uint8_t *mask) {
  if (!mask && size) memcpy(to, from, size);
  for (size_t i = 0; mask && i < size; i++) to[i] = from[i] ^ mask[i % MASK_BYTES];
}

static bool put(tl_channel *channel, unsigned first, const uint8_t *payload, size_t size) {
  size_t length_bytes = size > CONTROL_BYTES ? 2 : 0, mask_bytes = channel->dialling ? MASK_BYTES : 0;
  uint8_t *at = tl_queue_extend(&channel->wire_output, 2 + length_bytes + mask_bytes + size);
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
  channel->has_last_words = put(channel, FINAL | CLOSE, payload, code ? CODE_BYTES + size : 0);
}

static bool refuse(tl_channel *channel, unsigned code, const char *cause) {
  tl_channel_fail(channel, TL_CHANNEL_BROKE_LIMIT, "%s", cause);
  put_close(channel, code, cause);
  return false;
}

static bool is_utf8(const uint8_t *bytes, size_t size) { return tl_utf8_span(bytes, size) == size; }

/* 1012 to 1014 were registered after the RFC. */
static bool may_be_sent(unsigned code) {
  return (code >= 1000 && code <= 1003) || (code >= 1007 && code <= 1014) || (code >= 3000 && code <= 4999);
}

static bool take_close(tl_channel *channel, const uint8_t *payload, size_t size) {
  unsigned code = size >= CODE_BYTES ? (unsigned)load_big_endian(payload, CODE_BYTES) : 0;
  if (size && !may_be_sent(code)) return refuse(channel, PROTOCOL_ERROR, "a WebSocket close code that is not valid");
  if (size && !is_utf8(payload + CODE_BYTES, size - CODE_BYTES))
    return refuse(channel, INVALID_DATA, "a WebSocket close reason that is not UTF-8");
  tl_channel_fail(channel, TL_CHANNEL_LOST, TL_CLOSED_BY_PEER);
  put_close(channel, code, "");
  return false;
}

static bool take_control(tl_channel *channel, const frame *given) {
  uint8_t payload[CONTROL_BYTES] = {0};
  size_t size = (size_t)given->size;
  copy_masked(payload, given->payload, size, given->mask);
  if (given->opcode == CLOSE) return take_close(channel, payload, size);
  channel->has_pong |= given->opcode == PONG;
  if (given->opcode != PING || channel->wire_output.size > UNREAD_BYTES_MAX) return true;
  return put(channel, FINAL | PONG, payload, size);
}

static bool take_data(tl_channel *channel, const frame *given) {
  tl_queue *input = &channel->input;
  size_t header = given->opcode == CONTINUATION ? 0 : TL_LENGTH_BYTES, size = (size_t)given->size;
  uint8_t *room = tl_queue_extend(input, header + size);
  if (!room) return tl_channel_fail_memory(channel), false;
  copy_masked(room + header, given->payload, size, given->mask);
  channel->unfinished += header + size;
  if (header) channel->is_taking_text = given->opcode == TEXT;
  if (!given->is_final) return true;
  uint8_t *message = tl_queue_front(input) + input->size - channel->unfinished;
  size = channel->unfinished - TL_LENGTH_BYTES;
  if (channel->is_taking_text && !is_utf8(message + TL_LENGTH_BYTES, size))
    return refuse(channel, INVALID_DATA, "a text message that is not UTF-8");
  if (channel->is_taking_text != channel->terms.is_text)
    return refuse(
        channel, UNSUPPORTED_DATA,
        channel->is_taking_text ? "a text message, where all are binary" : "a binary message, where all are text");
  tl_length_write(message, size);
  channel->unfinished = 0;
  return true;
}

/* What is wrong with a frame that starts with these two bytes; or NULL. */
static const char *fault_of(const tl_channel *channel, const uint8_t *start) {
  unsigned opcode = start[0] & OPCODE;
  if (start[0] & RESERVED || (opcode > BINARY && opcode < CLOSE) || opcode > PONG) return "a malformed WebSocket frame";
  if (channel->dialling && start[1] & MASKED) return "a WebSocket frame that is masked";
  if (!channel->dialling && !(start[1] & MASKED)) return "a WebSocket frame that is not masked";
  if (opcode >= CLOSE && (!(start[0] & FINAL) || (start[1] & LENGTH) > CONTROL_BYTES))
    return "a WebSocket control frame that is fragmented or too long";
  if (opcode < CLOSE && (opcode == CONTINUATION) != (channel->unfinished > 0))
    return "a WebSocket fragment out of order";
  return NULL;
}

static bool admits(tl_channel *channel, const frame *given) {
  if (given->opcode >= CLOSE) return true;
  if (given->size > INT64_MAX) return refuse(channel, PROTOCOL_ERROR, "a malformed WebSocket frame");
  size_t kept = channel->unfinished ? channel->unfinished - TL_LENGTH_BYTES : 0;
  if (tl_channel_admits(channel, kept + given->size)) return true;
  put_close(channel, TOO_BIG, channel->cause);
  return false;
}

/* Returns whether another may follow. */
static bool take_frame(tl_channel *channel) {
  tl_queue *wire = &channel->wire_input;
  if (wire->size < 2) return false;
  const uint8_t *start = tl_queue_front(wire);
  const char *fault = fault_of(channel, start);
  if (fault) return refuse(channel, PROTOCOL_ERROR, fault);
  unsigned length = start[1] & LENGTH;
  size_t length_bytes = length == IN_64_BITS ? 8 : length == IN_16_BITS ? 2 : 0;
  if (wire->size < 2 + length_bytes) return false;
  frame given = {start[0] & OPCODE, start[0] & FINAL, length_bytes ? load_big_endian(start + 2, length_bytes) : length,
                 .mask = start[1] & MASKED ? start + 2 + length_bytes : NULL};
  size_t header = 2 + length_bytes + (given.mask ? MASK_BYTES : 0);
  if (!admits(channel, &given) || wire->size < header + given.size) return false;
  given.payload = start + header;
  bool goes_on = (given.opcode >= CLOSE ? take_control : take_data)(channel, &given);
  tl_queue_drop(wire, header + (size_t)given.size);
  return goes_on;
}

void tl_frames_take(tl_channel *channel) {
  while (take_frame(channel)) continue;
}

static bool put_fragment(tl_channel *channel) {
  unsigned opcode = channel->unsent ? CONTINUATION : channel->terms.is_text ? TEXT : BINARY;
  size_t header = channel->unsent ? 0 : TL_LENGTH_BYTES;
  size_t left = tl_channel_next_size(channel) - header;
  size_t size = left < FRAGMENT_BYTES ? left : FRAGMENT_BYTES;
  if (!put(channel, (size == left ? FINAL : 0) | opcode, tl_queue_front(&channel->output) + header, size)) return false;
  tl_channel_note_sent(channel, header + size);
  return true;
}

void tl_frames_make(tl_channel *channel) {
  if (channel->owes_ping) channel->owes_ping = !put(channel, FINAL | PING, NULL, 0);
  while (channel->output.size && channel->wire_output.size < BATCH_BYTES && put_fragment(channel)) continue;
}

void tl_frames_close(tl_channel *channel) { put_close(channel, NORMAL_CLOSURE, ""); }
