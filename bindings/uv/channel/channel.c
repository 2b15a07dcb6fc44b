/* A channel's life on the loop: its hooks, its timeouts and its end. */
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "uv/channel/internal.h"
#include "uv/segments.h"
#include "uv/tcp.h"

/* Enough to read all that the system can hold for a socket that has broken. */
enum { LAST_TURNS = 512 };
/* Enough for what waited through a pause, and yet an end under a flood. */
enum { POLL_TURNS = 64 };

static void on_poll(uv_poll_t *poll, int status, int events);
static void on_timer(uv_timer_t *timer);

void tl_channel_fail(tl_channel *channel, tl_channel_fault fault, const char *format, ...) {
  if (*channel->cause) return;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(channel->cause, sizeof channel->cause, format, arguments);
  va_end(arguments);
  channel->fault = fault;
}

bool tl_channel_admits(tl_channel *channel, uint64_t size) {
  if (size <= channel->terms.message_max) return true;
  tl_channel_fail(channel, TL_CHANNEL_BROKE_LIMIT, "a message of %llu bytes is too large: the limit is %u",
                  (unsigned long long)size, channel->terms.message_max);
  return false;
}

void tl_channel_end(tl_channel *channel) {
  const tl_channel_server_options *options = channel->server ? tl_server_options(channel->server) : NULL;
  bool was_opened = channel->is_opened, was_answered = channel->is_answered;
  tl_channel_fault fault = channel->fault;
  if (fault == TL_CHANNEL_LOST && channel->dialling && !channel->is_ready) fault = TL_CHANNEL_UNREACHABLE;
  char cause[sizeof channel->cause];
  memcpy(cause, channel->cause, sizeof cause);
  bool lingers = options && channel->has_last_words && fault == TL_CHANNEL_BROKE_LIMIT && !was_answered;
  (lingers ? tl_server_linger : tl_channel_close)(channel);
  if (was_opened || !options)
    channel->hooks.closed(channel->owner, fault, cause);
  else if (options->refused && !was_answered && fault != TL_CHANNEL_LOST)
    options->refused(options->context, &channel->remote, cause);
}

static double due(double since, double timeout) { return timeout > 0 ? since + timeout : INFINITY; }

/* The timer is only ever brought forward, so a busy channel seldom touches it. */
static void wake_by(tl_channel *channel, double deadline) {
  if (deadline >= channel->timer_due) return;
  channel->timer_due = deadline;
  tl_timer_arm(&channel->timer, on_timer, deadline);
}

void tl_channel_wake(tl_channel *channel) {
  channel->timer_due = 0;
  uv_timer_start(&channel->timer, on_timer, 0, 0);
}

static void wait_for_more(tl_channel *channel) {
  if (!channel->is_blocked || !channel->is_connected)
    channel->blocked_since = INFINITY;
  else if (isinf(channel->blocked_since))
    channel->blocked_since = tl_now();
  if (*channel->cause) wake_by(channel, 0);
  wake_by(channel, due(channel->reading_since, channel->terms.read_timeout));
  wake_by(channel, due(channel->blocked_since, channel->terms.write_timeout));
  /* An HTTP request is not read from while its answer is on the way. */
  int events = !channel->is_blocked ? UV_READABLE : channel->is_answered ? UV_WRITABLE : UV_READABLE | UV_WRITABLE;
  if (channel->poll && events != channel->events) uv_poll_start(channel->poll, channel->events = events, on_poll);
}

static void announce(tl_channel *channel) {
  channel->is_opened = true;
  channel->reading_since = INFINITY;
  channel->owner = channel->hooks.opened(channel->owner, channel, &channel->remote);
  if (!channel->owner) tl_channel_close(channel);
}

static void deliver(tl_channel *channel) {
  tl_queue *input = &channel->input;
  while (!channel->is_closed && input->size - channel->unfinished >= TL_LENGTH_BYTES) {
    size_t size = tl_length_read(tl_queue_front(input));
    if (!tl_channel_admits(channel, size) || input->size - TL_LENGTH_BYTES < size) break;
    channel->hooks.message(channel->owner, tl_queue_front(input) + TL_LENGTH_BYTES, size);
    tl_queue_drop(input, TL_LENGTH_BYTES + size);
    channel->reading_since = INFINITY;
  }
  if (!input->size && !channel->is_in_message)
    channel->reading_since = INFINITY;
  else if (isinf(channel->reading_since))
    channel->reading_since = tl_now();
  if (channel->has_pong && channel->hooks.pong && !channel->is_closed) channel->hooks.pong(channel->owner);
  channel->has_pong = false;
}

static void take_turn(tl_channel *channel, int events) {
  if (channel->carrier && !*channel->cause) channel->carrier->serve(channel, events);
  if (channel->is_ready && !channel->is_opened && !channel->is_closed && !channel->is_answered) announce(channel);
  if (channel->is_opened) deliver(channel);
}

static void finish_turn(tl_channel *channel) {
  if (channel->is_closed) return;
  if (*channel->cause)
    tl_channel_end(channel);
  else
    tl_channel_flush(channel);
}

static void on_poll(uv_poll_t *poll, int status, int events) {
  tl_channel *channel = poll->data;
  if (!channel->is_connected && !(channel->is_connected = tl_tcp_is_connected(channel->descriptor))) {
    tl_channel_fail(channel, TL_CHANNEL_UNREACHABLE, "cannot connect: %s", tl_tcp_failure(channel->descriptor));
  } else if (status < 0) {
    for (int turn = 0; turn < LAST_TURNS && !*channel->cause && !channel->is_closed; turn++)
      take_turn(channel, UV_READABLE);
    tl_channel_fail(channel, TL_CHANNEL_LOST, "the connection broke");
  } else {
    if (events & UV_WRITABLE) channel->blocked_since = INFINITY;
    take_turn(channel, events);
  }
  finish_turn(channel);
}

static void check_deadlines(tl_channel *channel, double now) {
  const tl_channel_terms *terms = &channel->terms;
  if (now >= due(channel->blocked_since, terms->write_timeout))
    tl_channel_fail(channel, TL_CHANNEL_BROKE_LIMIT, "write timeout: it read nothing for %g s", terms->write_timeout);
  if (now < due(channel->reading_since, terms->read_timeout)) return;
  if (channel->dialling && !channel->is_opened)
    tl_channel_fail(channel, TL_CHANNEL_UNREACHABLE, "no answer within %g s", terms->read_timeout);
  tl_channel_fail(channel, TL_CHANNEL_BROKE_LIMIT, "read timeout: %s took more than %g s",
                  channel->is_opened ? "a message" : "the handshake", terms->read_timeout);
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
  check_deadlines(channel, tl_now());
  if (channel->dialling && !channel->carrier && !*channel->cause) tl_dial_connect(channel);
  finish_turn(channel);
}

tl_channel *tl_channel_create(uv_loop_t *loop, const tl_channel_terms *terms, const tl_channel_hooks *hooks,
                              void *context) {
  tl_channel *channel = tl_allocate_from(terms->allocator, sizeof *channel);
  if (!channel) return NULL;
  *channel = (tl_channel){.descriptor = -1, .terms = *terms, .hooks = *hooks, .owner = context};
  channel->input = channel->output = channel->wire_input = channel->wire_output =
      (tl_queue){.allocator = terms->allocator};
  channel->reading_since = tl_now();
  channel->blocked_since = channel->timer_due = INFINITY;
  uv_timer_init(loop, &channel->timer);
  channel->timer.data = channel;
  return channel;
}

void tl_channel_start(tl_channel *channel, int descriptor) {
  channel->descriptor = descriptor;
  channel->carrier = channel->terms.is_websocket ? tl_web_carrier() : tl_stream_of(channel);
  channel->is_blocked = true; /* so that it gets a first turn */
  tl_tcp_suit_players(descriptor);
  uv_poll_t *poll = tl_allocate_from(channel->terms.allocator, sizeof *poll);
  if (!poll || uv_poll_init_socket(channel->timer.loop, poll, descriptor)) {
    tl_release(poll);
    return tl_channel_fail_memory(channel);
  }
  poll->data = channel;
  channel->poll = poll;
  channel->events = 0;
  wait_for_more(channel);
}

void tl_channel_unwatch(tl_channel *channel) {
  tl_handle_close(channel->poll);
  channel->poll = NULL;
}

bool tl_channel_send(tl_channel *channel, const uint8_t *bytes, size_t size) {
  if (channel->cannot_write) return true;
  uint8_t *frame = size <= UINT32_MAX ? tl_queue_extend(&channel->output, TL_LENGTH_BYTES + size) : NULL;
  if (!frame) return false;
  tl_length_write(frame, size);
  if (size) memcpy(frame + TL_LENGTH_BYTES, bytes, size);
  return true;
}

static void write_output(tl_channel *channel) {
  if (channel->has_stream && !channel->cannot_write) channel->carrier->write(channel);
  if (!channel->cannot_write) return;
  tl_queue_drop(&channel->output, channel->output.size);
  tl_queue_drop(&channel->wire_output, channel->wire_output.size);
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
  channel->owes_ping = channel->terms.is_websocket;
  if (channel->owes_ping) tl_channel_flush(channel);
}

/* The carrier is released here, where it cannot be in the middle of a turn. */
static void free_channel(uv_handle_t *timer) {
  tl_channel *channel = timer->data;
  if (channel->carrier) channel->carrier->release(channel);
  tl_dial_forget(channel);
  tl_tls_release(channel->tls);
  tl_queue_release(&channel->input);
  tl_queue_release(&channel->output);
  tl_queue_release(&channel->wire_input);
  tl_queue_release(&channel->wire_output);
  tl_release(channel);
}

void tl_channel_close(tl_channel *channel) {
  if (!channel || channel->is_closed) return;
  channel->is_closed = true;
  if (channel->poll && channel->is_ready && !*channel->cause) {
    tl_tcp_take_all(channel->descriptor);
    write_output(channel);
  }
  tl_channel_unwatch(channel);
  if (channel->server) tl_server_forget(channel);
  uv_close((uv_handle_t *)&channel->timer, free_channel);
}
