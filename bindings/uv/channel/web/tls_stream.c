/* The carrier for TCP under TLS. */
#include <openssl/err.h>

#include "uv/channel/web/web.h"
#include "uv/tcp.h"

/* A read takes a whole record, so that nothing waits inside OpenSSL where polling cannot see it. */
enum { RECORD_BYTES = SSL3_RT_MAX_PLAIN_LENGTH };

static void note_stop(tl_channel *channel, int result) {
  int cause = SSL_get_error(channel->session, result);
  if (cause == SSL_ERROR_WANT_WRITE) channel->is_blocked = true;
  if (cause == SSL_ERROR_WANT_WRITE || cause == SSL_ERROR_WANT_READ) return;
  tl_tls_explain(channel);
  tl_channel_fail(channel, TL_CHANNEL_LOST, TL_CLOSED_BY_PEER);
  ERR_clear_error();
}

static bool shake_hands(tl_channel *channel) {
  if (!channel->session && !tl_tls_start_session(channel)) return false;
  int result = SSL_do_handshake(channel->session);
  if (result != 1) note_stop(channel, result);
  return result == 1;
}

static bool is_in_record(const SSL *session) { return !strcmp(SSL_rstate_string(session), "RB"); }

static void serve(tl_channel *channel, int events) {
  ERR_clear_error();
  if (events & UV_WRITABLE) channel->is_blocked = false;
  if (!channel->has_stream && !shake_hands(channel)) return;
  tl_stream_begin(channel);
  if (!(events & UV_READABLE)) return;
  uint8_t bytes[RECORD_BYTES];
  /* A small record counts for more than its size, as each takes a decryption. */
  for (int spent = 0, size; spent < TL_READ_BYTES; spent += size + 256) {
    size = SSL_read(channel->session, bytes, sizeof bytes);
    if (size <= 0) {
      note_stop(channel, size);
      break;
    }
    if (!tl_queue_add(tl_stream_input(channel), bytes, (size_t)size)) return tl_channel_fail_memory(channel);
  }
  channel->is_in_message = is_in_record(channel->session);
}

static void write_queue(tl_channel *channel) {
  tl_queue *output = tl_stream_output(channel);
  while (output->size) {
    ERR_clear_error();
    size_t size = channel->terms.has_single_reads ? tl_channel_next_size(channel) : output->size;
    int sent = SSL_write(channel->session, tl_queue_front(output), size < RECORD_BYTES ? (int)size : RECORD_BYTES);
    if (sent <= 0) {
      channel->cannot_write = SSL_get_error(channel->session, sent) != SSL_ERROR_WANT_WRITE;
      ERR_clear_error();
      break;
    }
    if (channel->terms.has_single_reads)
      tl_channel_note_sent(channel, (size_t)sent);
    else
      tl_queue_drop(output, (size_t)sent);
  }
  channel->is_blocked = output->size > 0;
}

static void release(tl_channel *channel) {
  if (channel->has_stream && !channel->is_shut && !*channel->cause && !channel->is_blocked)
    SSL_shutdown(channel->session);
  ERR_clear_error();
  SSL_free(channel->session);
  channel->session = NULL;
  tl_tcp_close(channel->descriptor);
}

const tl_carrier *tl_tls_carrier(void) {
  static const tl_carrier carrier = {serve, write_queue, release};
  return &carrier;
}
