/* The carrier for WebSocket, and for an HTTP request until it has been read. */
#include <fcntl.h>
#include <openssl/err.h>

#include "uv/channel/web/web.h"
#include "uv/tcp.h"

/* OPCODE_CLOSE is what lws_write takes for it, though the library's header has no name for it. */
enum { READS_PER_TURN = 4, OPCODE_CLOSE = 4 };

/* The library knows a frame's length as soon as it has read it, but only tells when asked. */
static bool admits_rest(tl_channel *channel, size_t arrived) {
  size_t kept = channel->unfinished ? channel->unfinished - TL_LENGTH_BYTES : 0;
  return tl_channel_admits(channel, kept + arrived + lws_remaining_packet_payload(channel->peer));
}

static void take_piece(tl_channel *channel, const void *bytes, size_t size) {
  if (*channel->cause || !admits_rest(channel, size)) return;
  tl_queue *input = &channel->input;
  size_t header = channel->unfinished ? 0 : TL_LENGTH_BYTES;
  uint8_t *room = tl_queue_extend(input, header + size);
  if (!room) return tl_channel_fail(channel, TL_CHANNEL_BROKE_LIMIT, "out of memory");
  if (size) memcpy(room + header, bytes, size);
  channel->unfinished += header + size;
  if (!lws_is_final_fragment(channel->peer)) return;
  tl_length_write(tl_queue_front(input) + input->size - channel->unfinished, channel->unfinished - TL_LENGTH_BYTES);
  channel->unfinished = 0;
}

/* The library ends a connection in the same way, whether the other end left or sent what it cannot read. */
static void explain_end(tl_channel *channel) {
  int descriptor = channel->descriptor;
  if (tl_tcp_events(descriptor) & UV_DISCONNECT || !recv(descriptor, &(char){0}, 1, MSG_PEEK) ||
      (channel->session && SSL_get_shutdown(channel->session) & SSL_RECEIVED_SHUTDOWN))
    tl_channel_fail(channel, TL_CHANNEL_LOST, TL_CLOSED_BY_PEER);
  else
    tl_channel_fail(channel, TL_CHANNEL_BROKE_LIMIT, "a malformed %s",
                    channel->is_ready ? "WebSocket frame" : "HTTP request");
}

int tl_web_callback(struct lws *peer, enum lws_callback_reasons reason, void *user, void *in, size_t size) {
  (void)user;
  tl_web *web = peer ? lws_context_user(lws_get_context(peer)) : NULL;
  tl_channel *channel = web ? web->current : NULL;
  if (!channel) return 0;
  switch (reason) {
    case LWS_CALLBACK_HTTP: tl_http_answer(channel); break;
    case LWS_CALLBACK_HTTP_CONFIRM_UPGRADE:
      if (!strcasecmp(in, "websocket")) return tl_http_allows_upgrade(channel) ? 0 : -1;
      *(char *)in = 0; /* an offer of HTTP/2 is passed over, and the request is answered as it is */
      break;
    case LWS_CALLBACK_ESTABLISHED:
    case LWS_CALLBACK_CLIENT_ESTABLISHED: channel->is_ready = !*channel->cause; break;
    case LWS_CALLBACK_RECEIVE:
    case LWS_CALLBACK_CLIENT_RECEIVE: take_piece(channel, in, size); break;
    case LWS_CALLBACK_RECEIVE_PONG:
    case LWS_CALLBACK_CLIENT_RECEIVE_PONG: channel->has_pong = true; break;
    case LWS_CALLBACK_WS_PEER_INITIATED_CLOSE: tl_channel_fail(channel, TL_CHANNEL_LOST, TL_CLOSED_BY_PEER); break;
    case LWS_CALLBACK_CLIENT_CONNECTION_ERROR:
      if (lws_http_client_http_response(peer))
        tl_channel_fail(channel, TL_CHANNEL_UNREACHABLE, "the WebSocket upgrade was answered with HTTP status %u",
                        lws_http_client_http_response(peer));
      tl_channel_fail(channel, TL_CHANNEL_UNREACHABLE, "no WebSocket upgrade: %s", in ? (char *)in : "no answer");
      break;
    case LWS_CALLBACK_CLOSED:
    case LWS_CALLBACK_CLIENT_CLOSED:
    case LWS_CALLBACK_CLOSED_HTTP:
      if (!channel->is_answered && !channel->is_closed) explain_end(channel);
      break;
    case LWS_CALLBACK_WSI_DESTROY:
      tl_channel_unwatch(channel);
      channel->peer = NULL;
      channel->session = NULL;
      break;
    default: break;
  }
  return 0;
}

static void service(tl_channel *channel, short events) {
  if (!channel->peer) return;
  channel->web->current = channel;
  bool has_ended = lws_service_fd(channel->web->context, &(struct lws_pollfd){channel->descriptor, events, events});
  channel->web->current = NULL;
  /* It would keep the socket, to wait for the other end's own goodbye. */
  if (has_ended && channel->peer) explain_end(channel);
}

/* Ends the library's part without a word to the other end. Gives a descriptor for the same socket, or -1. */
static int take_socket(tl_channel *channel) {
  tl_channel_unwatch(channel);
  int descriptor = fcntl(channel->descriptor, F_DUPFD_CLOEXEC, 0);
  service(channel, LWS_POLLHUP);
  return descriptor;
}

static void hand_to_answer(tl_channel *channel) {
  SSL *session = channel->session;
  if (session) SSL_up_ref(session);
  int descriptor = take_socket(channel);
  if (descriptor < 0) {
    SSL_free(session);
    return tl_channel_fail(channel, TL_CHANNEL_BROKE_LIMIT, "out of file descriptors");
  }
  channel->carrier = &tl_answer_carrier;
  if (session && tl_tls_bind(channel, session, descriptor)) SSL_set_rfd(session, descriptor);
  tl_channel_watch(channel, descriptor);
}

static void note_backlog(tl_channel *channel) {
  channel->is_blocked = lws_partial_buffered(channel->peer);
  if (!channel->is_blocked) channel->held = 0;
}

/* Lets the library write what it owes: the rest of a frame, a pong, a close. */
static void offer_writing(tl_channel *channel) {
  bool was_blocked = channel->is_blocked;
  service(channel, LWS_POLLOUT);
  if (was_blocked) service(channel, LWS_POLLOUT);
  if (channel->peer) note_backlog(channel);
}

static void serve(tl_channel *channel, int events) {
  ERR_clear_error();
  if (!channel->is_ready && events & UV_WRITABLE) service(channel, channel->server ? LWS_POLLIN : LWS_POLLOUT);
  /* Bytes that came with the upgrade wait inside the library, where polling cannot see them. */
  for (int reads = 0; channel->peer && !channel->is_answered && !channel->is_closed && !*channel->cause; reads++) {
    bool has_leftovers = reads < 2 * READS_PER_TURN && !lws_service_adjust_timeout(channel->web->context, 1, 0);
    if (!has_leftovers && (reads >= READS_PER_TURN || !(events & UV_READABLE))) break;
    service(channel, LWS_POLLIN);
    if (channel->peer) events = tl_tcp_events(channel->descriptor);
  }
  if (channel->is_closed) return;
  if (channel->peer && channel->is_answered) return hand_to_answer(channel);
  if (channel->peer && !channel->is_ready) channel->is_blocked = channel->session && SSL_want_write(channel->session);
  if (channel->peer && channel->is_ready && admits_rest(channel, 0)) {
    channel->is_in_message = lws_remaining_packet_payload(channel->peer) || tl_tls_is_in_record(channel->session);
    if (!(events & UV_DISCONNECT)) offer_writing(channel);
  }
  if (!channel->peer) tl_channel_fail(channel, TL_CHANNEL_LOST, TL_CLOSED_BY_PEER);
}

/* After a write has failed the library reads no more, and a goodbye may be waiting; so the socket is asked first. */
static void write_frame(tl_channel *channel, const void *bytes, size_t size, int kind) {
  uint8_t frame[LWS_PRE + TL_FRAME_BYTES];
  memcpy(frame + LWS_PRE, bytes, size);
  channel->cannot_write = tl_tcp_events(channel->descriptor) & UV_DISCONNECT ||
                          lws_write(channel->peer, frame + LWS_PRE, size, (enum lws_write_protocol)kind) < 0;
  channel->held = size + 1;
  note_backlog(channel);
}

static void write_fragment(tl_channel *channel) {
  tl_queue *output = &channel->output;
  int kind = channel->unsent ? LWS_WRITE_CONTINUATION : channel->terms.is_text ? LWS_WRITE_TEXT : LWS_WRITE_BINARY;
  size_t header = channel->unsent ? 0 : TL_LENGTH_BYTES;
  if (header) channel->unsent = tl_length_read(tl_queue_front(output));
  size_t size = channel->unsent < TL_FRAME_BYTES ? channel->unsent : TL_FRAME_BYTES;
  channel->unsent -= size;
  write_frame(channel, tl_queue_front(output) + header, size, kind | (channel->unsent ? LWS_WRITE_NO_FIN : 0));
  tl_queue_drop(output, header + size);
}

static bool can_write(const tl_channel *channel) {
  return channel->peer && channel->is_ready && !channel->is_blocked && !channel->cannot_write;
}

static void write_queue(tl_channel *channel) {
  ERR_clear_error();
  /* The library does not report a pong that is empty. */
  if (channel->owes_ping && can_write(channel))
    write_frame(channel, "?", 1, LWS_WRITE_PING), channel->owes_ping = false;
  const tl_queue *output = &channel->output;
  if (!output->size || !can_write(channel)) return;
  /* The library writes each frame by itself, but they can share packets. */
  bool has_several = channel->unsent || output->size > TL_LENGTH_BYTES + tl_length_read(tl_queue_front(output));
  if (has_several) tl_tcp_cork(channel->descriptor, true);
  while (output->size && can_write(channel)) write_fragment(channel);
  if (has_several) tl_tcp_cork(channel->descriptor, false);
}

static void release(tl_channel *channel) {
  if (channel->peer && channel->is_ready && !*channel->cause) {
    if (channel->is_blocked) offer_writing(channel);
    write_queue(channel);
    if (can_write(channel)) write_frame(channel, "\x03\xe8", 2, OPCODE_CLOSE); /* 1000, a normal closure */
  }
  int descriptor = channel->peer ? take_socket(channel) : -1;
  if (descriptor >= 0) tl_tcp_close(descriptor);
  ERR_clear_error();
}

static const tl_carrier carrier = {serve, write_queue, release};

static void begin(tl_channel *channel, struct lws *peer) {
  channel->web->current = NULL;
  channel->peer = peer;
  channel->carrier = &carrier;
  if (peer)
    tl_channel_watch(channel, lws_get_socket_fd(peer));
  else
    tl_channel_fail(channel, TL_CHANNEL_LOST, TL_CLOSED_BY_PEER);
}

void tl_web_adopt(tl_channel *channel, int descriptor) {
  channel->web->current = channel;
  begin(channel, lws_adopt_socket_vhost(channel->web->host, descriptor));
}

void tl_web_dial(tl_channel *channel) {
  /* Given a name, the library would block to look it up. */
  char number[INET6_ADDRSTRLEN];
  uv_inet_ntop(channel->remote.family == TL_IPV6 ? AF_INET6 : AF_INET, channel->remote.bytes, number, sizeof number);
  struct lws_client_connect_info info = {
      .context = channel->web->context,
      .vhost = channel->web->host,
      .address = number,
      .port = channel->remote.port,
      .host = channel->dialling->authority,
      .path = channel->dialling->path,
      .alpn = "http/1.1",
      .ssl_connection = LCCSCF_HTTP_NO_FOLLOW_REDIRECT,
  };
  /* tl_tls_bind demands the name, as the library misreads an IPv6 address. */
  if (channel->tls) info.ssl_connection |= LCCSCF_USE_SSL | LCCSCF_SKIP_SERVER_CERT_HOSTNAME_CHECK;
  channel->web->current = channel;
  struct lws *peer = lws_client_connect_via_info(&info);
  if (!peer) tl_channel_fail(channel, TL_CHANNEL_UNREACHABLE, "cannot connect to %s", number);
  begin(channel, peer);
}
