/* Marks where messages end in a channel's queues: by a length before each, or by a newline after each. A WebSocket's
 * messages are queued with lengths, and web/websocket.c turns them into frames and back. */
#include "uv/channel/internal.h"

bool tl_framing_add(tl_channel *channel, const uint8_t *bytes, size_t size) {
  bool is_line = channel->config.framing == TL_FRAMING_NEWLINE;
  uint8_t *frame = size <= UINT32_MAX ? tl_fifo_extend(&channel->output, size + (is_line ? 1 : TL_LENGTH_BYTES)) : NULL;
  if (!frame) return false;
  if (is_line)
    frame[size] = '\n';
  else
    tl_length_write(frame, size);
  if (size) memcpy(frame + (is_line ? 0 : TL_LENGTH_BYTES), bytes, size);
  return true;
}

/* `partial_input` spares searching the start of a long line again on each read. */
static size_t peek_line(tl_channel *channel, const uint8_t **bytes, size_t *size) {
  const tl_fifo *input = &channel->input;
  if (input->size == channel->partial_input) return 0;
  *bytes = tl_fifo_front(input);
  const uint8_t *newline = memchr(*bytes + channel->partial_input, '\n', input->size - channel->partial_input);
  *size = newline ? (size_t)(newline - *bytes) : input->size;
  channel->partial_input = newline ? 0 : input->size;
  return tl_channel_check_size(channel, *size) && newline ? *size + 1 : 0;
}

size_t tl_framing_peek(tl_channel *channel, const uint8_t **bytes, size_t *size) {
  const tl_fifo *input = &channel->input;
  TL_ASSERT(channel->partial_input <= input->size);
  if (channel->config.framing == TL_FRAMING_NEWLINE) return peek_line(channel, bytes, size);
  if (input->size - channel->partial_input < TL_LENGTH_BYTES) return 0;
  *size = tl_length_read(tl_fifo_front(input));
  *bytes = tl_fifo_front(input) + TL_LENGTH_BYTES;
  return tl_channel_check_size(channel, *size) && *size <= input->size - TL_LENGTH_BYTES ? TL_LENGTH_BYTES + *size : 0;
}
