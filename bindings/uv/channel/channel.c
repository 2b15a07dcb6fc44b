/* Runs a channel on the event loop: polls its socket, frames its messages, calls its hooks, enforces its timeouts and
 * closes it. */
#include <math.h>

#include "uv/channel/internal.h"
#include "uv/segments.h"

/* Enough reads to empty a socket that has broken. */
enum { LAST_TURNS = 512 };
/* Enough reads for what came during a pause, yet few enough to end under a flood. */
enum { POLL_TURNS = 64 };

static void on_poll(uv_poll_t *poll, int status, int events);
static void on_timer(uv_timer_t *timer);

static double due(double since, double timeout) { return timeout > 0 ? since + timeout : INFINITY; }

/* The timer is only ever brought forward, so a busy channel seldom touches it. */
static void wake_by(tl_channel *channel, double deadline) {
  if (deadline >= channel->timer_due) return;
  channel->timer_due = deadline;
  tl_timer_arm(&channel->timer, on_timer, deadline);
}

static void wait_for_more(tl_channel *channel) {
  TL_ASSERT(!channel->is_closed);
  if (!channel->is_blocked || !channel->is_connected)
    channel->blocked_since = INFINITY;
  else if (isinf(channel->blocked_since))
    channel->blocked_since = tl_now();
  if (tl_channel_has_failed(channel)) wake_by(channel, 0);
  wake_by(channel, due(channel->reading_since, channel->config.read_timeout));
  wake_by(channel, due(channel->blocked_since, channel->config.write_timeout));
  /* Nothing is read while an HTTP response waits to be written. */
  int events = !channel->is_blocked ? UV_READABLE : channel->has_responded ? UV_WRITABLE : UV_READABLE | UV_WRITABLE;
  if (channel->poll && events != channel->events) uv_poll_start(channel->poll, channel->events = events, on_poll);
}

static void run_opened_hook(tl_channel *channel) {
  TL_ASSERT(channel->is_ready && !channel->is_opened);
  channel->is_opened = true;
  channel->reading_since = INFINITY;
  channel->owner = channel->hooks.opened(channel->owner, channel, &channel->remote);
  if (!channel->owner) tl_channel_close(channel);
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

/* Finds the first message in `input`, and returns how many bytes it takes up there; or 0 if it is not whole yet, or
 * is too large, which fails the channel. */
static size_t peek_message(tl_channel *channel, const uint8_t **bytes, size_t *size) {
  const tl_fifo *input = &channel->input;
  TL_ASSERT(channel->partial_input <= input->size);
  if (channel->config.framing == TL_FRAMING_NEWLINE) return peek_line(channel, bytes, size);
  if (input->size - channel->partial_input < TL_LENGTH_BYTES) return 0;
  *size = tl_length_read(tl_fifo_front(input));
  *bytes = tl_fifo_front(input) + TL_LENGTH_BYTES;
  return tl_channel_check_size(channel, *size) && *size <= input->size - TL_LENGTH_BYTES ? TL_LENGTH_BYTES + *size : 0;
}

static void deliver(tl_channel *channel) {
  const uint8_t *bytes;
  for (size_t size, framed; !channel->is_closed && (framed = peek_message(channel, &bytes, &size));) {
    channel->hooks.message(channel->owner, bytes, size);
    tl_fifo_drop(&channel->input, framed);
    channel->reading_since = INFINITY;
  }
  if (!channel->input.size && !channel->is_in_message)
    channel->reading_since = INFINITY;
  else if (isinf(channel->reading_since))
    channel->reading_since = tl_now();
  if (channel->has_pong && channel->hooks.pong && !channel->is_closed) channel->hooks.pong(channel->owner);
  channel->has_pong = false;
}

static void take_turn(tl_channel *channel, int events) {
  if (channel->transport && !tl_channel_has_failed(channel)) channel->transport->serve(channel, events);
  if (channel->is_ready && !channel->is_opened && !channel->is_closed && !channel->has_responded)
    run_opened_hook(channel);
  if (channel->is_opened) deliver(channel);
}

/* Keeps a failed channel among its server's handshakes, until the other end has read the error reply and closed. */
static void linger(tl_channel *channel) {
  channel->is_opened = false;
  channel->has_responded = true;
  channel->reading_since = tl_now();
  *channel->cause = 0;
  tl_fifo_release(&channel->input);
  tl_fifo_release(&channel->output);
  if (!channel->is_handshake) tl_admission_begin_handshake(channel);
  tl_channel_flush(channel);
}

static void close_and_report(tl_channel *channel) {
  const tl_channel_server_options *options = channel->server ? &channel->server->options : NULL;
  bool was_opened = channel->is_opened, had_responded = channel->has_responded;
  tl_channel_fault fault = channel->fault;
  if (fault == TL_CHANNEL_LOST && channel->target && !channel->is_ready) fault = TL_CHANNEL_UNREACHABLE;
  char cause[sizeof channel->cause];
  memcpy(cause, channel->cause, sizeof cause);
  bool lingers = options && channel->has_error_reply && fault == TL_CHANNEL_BROKE_LIMIT && !had_responded;
  (lingers ? linger : tl_channel_close)(channel);
  if (was_opened || !options)
    channel->hooks.closed(channel->owner, fault, cause);
  else if (options->refused && !had_responded && fault != TL_CHANNEL_LOST)
    options->refused(options->context, &channel->remote, cause);
}

void tl_channel_finish_turn(tl_channel *channel) {
  if (!channel->is_closed) (tl_channel_has_failed(channel) ? close_and_report : tl_channel_flush)(channel);
}

static void on_poll(uv_poll_t *poll, int status, int events) {
  tl_channel *channel = poll->data;
  if (!channel->is_connected && !(channel->is_connected = tl_tcp_is_connected(channel->descriptor))) {
    tl_channel_fail(channel, TL_CHANNEL_UNREACHABLE, "cannot connect: %s", tl_tcp_failure(channel->descriptor));
  } else if (status < 0) {
    channel->error = status;
    for (int turn = 0; turn < LAST_TURNS && !tl_channel_has_failed(channel) && !channel->is_closed; turn++)
      take_turn(channel, UV_READABLE);
    tl_channel_fail(channel, TL_CHANNEL_LOST, "the connection broke");
  } else {
    if (events & UV_WRITABLE) channel->blocked_since = INFINITY;
    take_turn(channel, events);
  }
  tl_channel_finish_turn(channel);
}

void tl_channel_check_deadlines(tl_channel *channel) {
  double now = tl_now();
  const tl_channel_config *config = &channel->config;
  if (now >= due(channel->blocked_since, config->write_timeout))
    tl_channel_fail(channel, TL_CHANNEL_BROKE_LIMIT, "write timeout: it read nothing for %g s", config->write_timeout);
  if (now < due(channel->reading_since, config->read_timeout)) return;
  if (channel->target && !channel->is_opened)
    tl_channel_fail(channel, TL_CHANNEL_UNREACHABLE, "no answer within %g s", config->read_timeout);
  tl_channel_fail(channel, TL_CHANNEL_BROKE_LIMIT, "read timeout: %s took more than %g s",
                  channel->is_opened ? "a message" : "the handshake", config->read_timeout);
}

static int ready_events(const tl_channel *channel) {
  return channel->poll ? tl_tcp_events(channel->descriptor) & channel->events : 0;
}

void tl_channel_poll(tl_channel *channel) {
  for (int turn = 0, events = UV_READABLE; turn < POLL_TURNS && events & UV_READABLE; turn++)
    if ((events = ready_events(channel))) on_poll(channel->poll, 0, events);
}

static void on_timer(uv_timer_t *timer) {
  tl_channel *channel = timer->data;
  channel->timer_due = INFINITY;
  /* Timers run before sockets are polled, and a pause at this end is not the other's fault. */
  int events = ready_events(channel);
  if (events) on_poll(channel->poll, 0, events);
  if (channel->is_closed) return;
  tl_channel_check_deadlines(channel);
  tl_channel_finish_turn(channel);
}

tl_channel *tl_channel_create(uv_loop_t *loop, const tl_channel_config *config, const tl_channel_hooks *hooks,
                              void *context) {
  TL_ASSERT(!config->closes_at_once || config->framing != TL_FRAMING_WEBSOCKET);
  tl_channel *channel = tl_allocate_from(config->allocator, sizeof *channel);
  if (!channel) return NULL;
  *channel = (tl_channel){.descriptor = -1, .config = *config, .hooks = *hooks, .owner = context};
  channel->input = channel->output = channel->wire_input = channel->wire_output =
      (tl_fifo){.allocator = config->allocator};
  channel->reading_since = tl_now();
  channel->blocked_since = channel->timer_due = INFINITY;
  uv_timer_init(loop, &channel->timer);
  channel->timer.data = channel;
  return channel;
}

void tl_channel_start(tl_channel *channel, int descriptor) {
  TL_ASSERT(descriptor >= 0 && !channel->transport);
  channel->descriptor = descriptor;
  channel->stream = channel->tls ? &tl_tls_transport : &tl_plain_transport;
  channel->transport = tl_channel_is_websocket(channel) ? &tl_websocket_transport : channel->stream;
  channel->is_blocked = true; /* so that it gets a first turn */
  if (!channel->config.uses_system_timeout) tl_tcp_tune_for_latency(descriptor);
  channel->poll = tl_poll_create(channel->config.allocator, channel->timer.loop, descriptor, channel);
  if (!channel->poll) return tl_channel_fail_memory(channel);
  wait_for_more(channel);
}

/* A WebSocket's messages are queued behind a length too, and web/websocket.c turns them into frames. */
bool tl_channel_send(tl_channel *channel, const uint8_t *bytes, size_t size) {
  if (channel->cannot_write) return true;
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

static void write_output(tl_channel *channel) {
  if (channel->has_stream && !channel->cannot_write) channel->transport->write(channel);
  if (!channel->cannot_write) return;
  tl_fifo_drop(&channel->output, channel->output.size);
  tl_fifo_drop(&channel->wire_output, channel->wire_output.size);
  channel->is_blocked = false;
}

void tl_channel_flush(tl_channel *channel) {
  if (channel->is_closed) return;
  if (!channel->is_blocked) write_output(channel);
  wait_for_more(channel);
}

size_t tl_channel_backlog(const tl_channel *channel) { return channel->output.size + channel->wire_output.size; }

size_t tl_channel_undelivered(const tl_channel *channel) {
  return tl_channel_backlog(channel) + tl_segments_unacknowledged(channel->descriptor);
}

void tl_channel_ping(tl_channel *channel) {
  channel->is_ping_due = tl_channel_is_websocket(channel);
  if (channel->is_ping_due) tl_channel_flush(channel);
}

void tl_dial_target_release(tl_dial_target *target) {
  target->channel = NULL;
  if (target->is_looking_up) return (void)uv_cancel((uv_req_t *)&target->lookup);
  uv_freeaddrinfo(target->found);
  tl_release(target);
}

static void release_transport(tl_channel *channel) {
  if (channel->transport) channel->transport->release(channel);
  channel->transport = NULL;
}

/* The transport is released this late because an HTTP hook may close the channel while the transport is running. */
static void free_channel(uv_handle_t *timer) {
  tl_channel *channel = timer->data;
  TL_ASSERT(channel->is_closed && !channel->is_handshake);
  release_transport(channel);
  if (channel->target) tl_dial_target_release(channel->target);
  tl_tls_release(channel->tls);
  tl_fifo_release(&channel->input);
  tl_fifo_release(&channel->output);
  tl_fifo_release(&channel->wire_input);
  tl_fifo_release(&channel->wire_output);
  tl_release(channel);
}

void tl_channel_close(tl_channel *channel) {
  if (!channel || channel->is_closed) return;
  channel->is_closed = true;
  if (channel->poll && channel->is_ready && !tl_channel_has_failed(channel)) {
    tl_tcp_buffer_all(channel->descriptor);
    write_output(channel);
  }
  tl_handle_close(channel->poll);
  channel->poll = NULL;
  if (channel->config.closes_at_once) release_transport(channel);
  if (channel->server) tl_admission_remove(channel);
  uv_close((uv_handle_t *)&channel->timer, free_channel);
}
