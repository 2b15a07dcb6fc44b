/* The transport for TCP under TLS, with its certificates and trust. */
#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "base/error.h"
#include "uv/channel/web/web.h"

/* Reading the system's authorities takes tens of milliseconds, so it is done once. */
static X509_STORE *system_store;
static BIO_METHOD *writer_method;

static const char *last_reason(void) {
  unsigned long code = ERR_peek_error();
  const char *reason =
      ERR_GET_LIB(code) == ERR_LIB_SYS ? uv_strerror(-ERR_GET_REASON(code)) : ERR_reason_error_string(code);
  return reason ? reason : "unknown error";
}

static tl_status refuse_file(SSL_CTX *context, const char *what, const char *path, tl_error *error) {
  tl_describe(error, TL_IO, "cannot use %s as %s: %s", path, what, last_reason());
  ERR_clear_error();
  SSL_CTX_free(context);
  return TL_IO;
}

static SSL_CTX *create_context(void) {
  ERR_clear_error();
  SSL_CTX *context = SSL_CTX_new(TLS_method());
  if (!context) return NULL;
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
#ifdef SSL_OP_IGNORE_UNEXPECTED_EOF
  /* Messages have lengths, so one that is cut short is never taken for whole. */
  SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);
#endif
  SSL_CTX_set_mode(context, SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 0);
  return context;
}

tl_status tl_tls_for_server(const char *certificate, const char *private_key, tl_tls **tls, tl_error *error) {
  SSL_CTX *context = create_context();
  if (!context) return tl_fail_memory(error);
  /* Without this, a key with a passphrase would make OpenSSL prompt at the terminal. */
  SSL_CTX_set_default_passwd_cb_userdata(context, "");
  if (SSL_CTX_use_certificate_chain_file(context, certificate) != 1)
    return refuse_file(context, "a PEM certificate", certificate, error);
  if (SSL_CTX_use_PrivateKey_file(context, private_key, SSL_FILETYPE_PEM) != 1 || !SSL_CTX_check_private_key(context))
    return refuse_file(context, "the certificate's PEM private key", private_key, error);
  *tls = context;
  return TL_OK;
}

static void load_system_store(void) {
  system_store = X509_STORE_new();
  if (system_store) X509_STORE_set_default_paths(system_store);
}

tl_status tl_tls_for_client(const char *trusted, tl_tls **tls, tl_error *error) {
  static uv_once_t once = UV_ONCE_INIT;
  SSL_CTX *context = create_context();
  if (!context) return tl_fail_memory(error);
  if (!trusted) {
    uv_once(&once, load_system_store);
    if (system_store) SSL_CTX_set1_cert_store(context, system_store);
  } else if (SSL_CTX_load_verify_locations(context, trusted, NULL) != 1) {
    return refuse_file(context, "PEM certificates to trust", trusted, error);
  }
  *tls = context;
  return TL_OK;
}

tl_tls *tl_tls_share(tl_tls *tls) {
  if (tls) SSL_CTX_up_ref(tls);
  return tls;
}

void tl_tls_release(tl_tls *tls) { SSL_CTX_free(tls); }

static int write_without_sigpipe(BIO *writer, const char *bytes, int size) {
  BIO_clear_retry_flags(writer);
  ssize_t sent = tl_tcp_send((int)(intptr_t)BIO_get_data(writer), (const uint8_t *)bytes, (size_t)size);
  if (sent < 0 && tl_tcp_would_block()) BIO_set_retry_write(writer);
  return (int)sent;
}

static long control(BIO *writer, int command, long number, void *pointer) {
  (void)writer, (void)number, (void)pointer;
  return command == BIO_CTRL_FLUSH;
}

static void define_writer(void) {
  writer_method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "tidelock");
  if (!writer_method) return;
  BIO_meth_set_write(writer_method, write_without_sigpipe);
  BIO_meth_set_ctrl(writer_method, control);
}

static bool require_name(SSL *ssl, const char *name) {
  SSL_set_verify(ssl, SSL_VERIFY_PEER, NULL);
  SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  bool is_number = X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), name);
  return (is_number || SSL_set1_host(ssl, name)) && SSL_set_tlsext_host_name(ssl, (is_number ? NULL : name));
}

/* Gives the channel an SSL object whose writes raise no SIGPIPE, or fails the channel. */
static bool start_ssl(tl_channel *channel) {
  static uv_once_t once = UV_ONCE_INIT;
  uv_once(&once, define_writer);
  SSL *ssl = channel->ssl = SSL_new(channel->tls);
  BIO *writer = ssl && writer_method ? BIO_new(writer_method) : NULL;
  if (writer) {
    BIO_set_data(writer, (void *)(intptr_t)channel->descriptor);
    BIO_set_init(writer, 1);
    SSL_set0_wbio(ssl, writer);
    (channel->target ? SSL_set_connect_state : SSL_set_accept_state)(ssl);
    if (SSL_set_rfd(ssl, channel->descriptor) && (!channel->target || require_name(ssl, channel->target->name)))
      return true;
  }
  tl_channel_fail(channel, TL_CHANNEL_UNTRUSTED, "TLS cannot start: %s", last_reason());
  return false;
}

/* Fails the channel if OpenSSL has recorded an error. */
static void fail_on_ssl_error(tl_channel *channel) {
  long result = SSL_get_verify_result(channel->ssl);
  if (result != X509_V_OK)
    tl_channel_fail(channel, TL_CHANNEL_UNTRUSTED, "the certificate is not trusted: %s",
                    X509_verify_cert_error_string(result));
  else if (ERR_peek_error() && ERR_GET_LIB(ERR_peek_error()) != ERR_LIB_SYS)
    tl_channel_fail(channel, channel->has_stream ? TL_CHANNEL_BROKE_LIMIT : TL_CHANNEL_UNTRUSTED, "TLS failed: %s",
                    last_reason());
}

/* ---- The transport ---- */

/* A read takes a whole record, so that nothing waits inside OpenSSL where polling cannot see it. */
enum { RECORD_BYTES = SSL3_RT_MAX_PLAIN_LENGTH };

/* Handles an OpenSSL call that did not finish: it either waits for the socket, or has failed. */
static void handle_ssl_result(tl_channel *channel, int result) {
  int cause = SSL_get_error(channel->ssl, result);
  if (cause == SSL_ERROR_WANT_WRITE) channel->is_blocked = true;
  if (cause == SSL_ERROR_WANT_WRITE || cause == SSL_ERROR_WANT_READ) return;
  fail_on_ssl_error(channel);
  tl_channel_fail(channel, TL_CHANNEL_LOST, TL_CLOSED_BY_PEER);
  ERR_clear_error();
}

static bool do_handshake(tl_channel *channel) {
  if (!channel->ssl && !start_ssl(channel)) return false;
  int result = SSL_do_handshake(channel->ssl);
  if (result != 1) handle_ssl_result(channel, result);
  return result == 1;
}

static bool is_in_record(const SSL *ssl) { return !strcmp(SSL_rstate_string(ssl), "RB"); }

static void serve(tl_channel *channel, int events) {
  ERR_clear_error();
  if (events & UV_WRITABLE) channel->is_blocked = false;
  if (!channel->has_stream && !do_handshake(channel)) return;
  tl_stream_begin(channel);
  if (!(events & UV_READABLE)) return;
  uint8_t bytes[RECORD_BYTES];
  /* A small record counts for more than its size, as each takes a decryption. */
  for (int cost = 0, size; cost < TL_READ_BYTES; cost += size + 256) {
    size = SSL_read(channel->ssl, bytes, sizeof bytes);
    if (size <= 0) {
      handle_ssl_result(channel, size);
      break;
    }
    if (!tl_fifo_add(tl_stream_input(channel), bytes, (size_t)size)) return tl_channel_fail_memory(channel);
  }
  channel->is_in_message = is_in_record(channel->ssl);
}

static void write_queue(tl_channel *channel) {
  TL_ASSERT(channel->has_stream && channel->ssl);
  tl_fifo *output = tl_stream_output(channel);
  while (output->size) {
    ERR_clear_error();
    size_t size = channel->config.has_single_reads ? tl_channel_next_size(channel) : output->size;
    int sent = SSL_write(channel->ssl, tl_fifo_front(output), size < RECORD_BYTES ? (int)size : RECORD_BYTES);
    if (sent <= 0) {
      channel->cannot_write = SSL_get_error(channel->ssl, sent) != SSL_ERROR_WANT_WRITE;
      ERR_clear_error();
      break;
    }
    if (channel->config.has_single_reads)
      tl_channel_note_sent(channel, (size_t)sent);
    else
      tl_fifo_drop(output, (size_t)sent);
  }
  channel->is_blocked = output->size > 0;
}

static void release(tl_channel *channel) {
  if (channel->has_stream && !channel->is_write_shut && !tl_channel_has_failed(channel) && !channel->is_blocked)
    SSL_shutdown(channel->ssl);
  ERR_clear_error();
  SSL_free(channel->ssl);
  channel->ssl = NULL;
  tl_tcp_close(channel->descriptor);
}

const tl_channel_transport tl_tls_transport = {serve, write_queue, release};
