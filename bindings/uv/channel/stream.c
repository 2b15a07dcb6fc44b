/* The carrier for plain TCP. */
#include <errno.h>

#include "uv/channel/internal.h"
#include "uv/tcp.h"

static void serve(tl_channel *channel, int events) {
  channel->is_ready = true;
  if (events & UV_WRITABLE) channel->is_blocked = false;
  if (!(events & UV_READABLE)) return;
  uint8_t bytes[TL_READ_BYTES];
  ssize_t size = recv(channel->descriptor, bytes, sizeof bytes, 0);
  if (size > 0 && !tl_queue_add(&channel->input, bytes, (size_t)size))
    tl_channel_fail(channel, TL_CHANNEL_BROKE_LIMIT, "out of memory");
  if (size == 0) tl_channel_fail(channel, TL_CHANNEL_LOST, TL_CLOSED_BY_PEER);
  if (size < 0 && !tl_tcp_would_block()) tl_channel_fail(channel, TL_CHANNEL_LOST, "%s", uv_strerror(-errno));
}

static void write_queue(tl_channel *channel) {
  tl_queue *output = &channel->output;
  if (!output->size) return;
  ssize_t sent = tl_tcp_send(channel->descriptor, tl_queue_front(output), output->size);
  if (sent > 0) tl_queue_drop(output, (size_t)sent);
  channel->cannot_write = sent < 0 && !tl_tcp_would_block();
  channel->is_blocked = output->size > 0;
}

static void release(tl_channel *channel) { tl_tcp_close(channel->descriptor); }

const tl_carrier tl_stream_carrier = {serve, write_queue, release};
