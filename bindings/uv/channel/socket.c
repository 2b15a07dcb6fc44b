/* The bottom layer of a channel: its failure state, and the transport for plain TCP. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "uv/channel/internal.h"
#include "uv/segments.h"

void tl_channel_fail(tl_channel *channel, tl_channel_fault fault, const char *format, ...) {
  if (tl_channel_has_failed(channel)) return;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(channel->cause, sizeof channel->cause, format, arguments);
  va_end(arguments);
  channel->fault = fault;
  TL_ASSERT(tl_channel_has_failed(channel));
}

bool tl_channel_check_size(tl_channel *channel, uint64_t size) {
  if (size <= channel->config.message_max) return true;
  if (!channel->error) channel->error = UV_EMSGSIZE;
  tl_channel_fail(channel, TL_CHANNEL_BROKE_LIMIT, "a message of %llu bytes is too large: the limit is %u",
                  (unsigned long long)size, channel->config.message_max);
  return false;
}

void tl_channel_fail_memory(tl_channel *channel) {
  if (!channel->error) channel->error = UV_ENOMEM;
  tl_channel_fail(channel, TL_CHANNEL_BROKE_LIMIT, "out of memory");
}

int tl_channel_error(const tl_channel *channel) {
  return !channel->error && channel->cannot_write ? UV_EPIPE : channel->error;
}

static void serve(tl_channel *channel, int events) {
  tl_stream_begin(channel);
  if (events & UV_WRITABLE) channel->is_blocked = false;
  if (!(events & UV_READABLE)) return;
  uint8_t bytes[TL_READ_BYTES];
  ssize_t size = recv(channel->descriptor, bytes, sizeof bytes, 0);
  if (size > 0 && !tl_fifo_add(tl_stream_input(channel), bytes, (size_t)size)) tl_channel_fail_memory(channel);
  if (size == 0) tl_channel_fail(channel, TL_CHANNEL_LOST, TL_CLOSED_BY_PEER);
  if (size >= 0 || tl_tcp_would_block()) return;
  channel->error = -errno;
  tl_channel_fail(channel, TL_CHANNEL_LOST, "%s", uv_strerror(channel->error));
}

/* For `has_single_reads`. Each message has a write of its own, and shares a segment only with others that fit in it
 * whole. A message that the receive window has no room for would be cut, so it waits for a later flush: no poll tells
 * when a window opens. */
static void write_messages(tl_channel *channel) {
  tl_fifo *output = &channel->output;
  tl_segment_room room = tl_segments_room(channel->descriptor);
  if (channel->is_closed) room.window = SIZE_MAX;
  channel->is_blocked = false;
  for (size_t filled = 0; output->size;) {
    size_t size = tl_channel_next_size(channel);
    if (size > room.window && room.segment > room.window) return;
    size_t next = size < output->size ? TL_LENGTH_BYTES + tl_length_read(tl_fifo_front(output) + size) : 0;
    room.window -= size < room.window ? size : room.window;
    filled += size;
    bool is_last = !next || filled + next > room.segment || next > room.window;
    ssize_t sent = tl_segments_send(channel->descriptor, tl_fifo_front(output), size, is_last);
    channel->cannot_write = sent < 0 && !tl_tcp_would_block();
    if (sent > 0) tl_channel_note_sent(channel, (size_t)sent);
    if ((channel->is_blocked = sent < (ssize_t)size)) return;
    if (is_last) filled = 0;
  }
}

static void write_queue(tl_channel *channel) {
  tl_fifo *output = tl_stream_output(channel);
  if (!output->size) return;
  if (channel->config.has_single_reads) return write_messages(channel);
  ssize_t sent = tl_tcp_send(channel->descriptor, tl_fifo_front(output), output->size);
  if (sent > 0) tl_fifo_drop(output, (size_t)sent);
  channel->cannot_write = sent < 0 && !tl_tcp_would_block();
  channel->is_blocked = output->size > 0;
}

static void release(tl_channel *channel) { tl_tcp_close(channel->descriptor); }

const tl_channel_transport tl_plain_transport = {serve, write_queue, release};
