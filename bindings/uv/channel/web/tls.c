/* Certificates and trust, for both kinds of channel. A tl_tls is OpenSSL's context. */
#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "base/error.h"
#include "uv/channel/web/web.h"
#include "uv/tcp.h"

/* Reading the system's authorities takes tens of milliseconds, so it is done once. */
static X509_STORE *system_store;
static BIO_METHOD *quiet_writer;

static SSL_CTX *context_of(tl_tls *tls) { return (SSL_CTX *)tls; }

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
  /* Or a key with a passphrase would make OpenSSL ask at the terminal. */
  SSL_CTX_set_default_passwd_cb_userdata(context, "");
  if (SSL_CTX_use_certificate_chain_file(context, certificate) != 1)
    return refuse_file(context, "a PEM certificate", certificate, error);
  if (SSL_CTX_use_PrivateKey_file(context, private_key, SSL_FILETYPE_PEM) != 1 || !SSL_CTX_check_private_key(context))
    return refuse_file(context, "the certificate's PEM private key", private_key, error);
  *tls = (tl_tls *)context;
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
  *tls = (tl_tls *)context;
  return TL_OK;
}

tl_tls *tl_tls_share(tl_tls *tls) {
  if (tls) SSL_CTX_up_ref(context_of(tls));
  return tls;
}

void tl_tls_release(tl_tls *tls) { SSL_CTX_free(context_of(tls)); }

static int write_quietly(BIO *writer, const char *bytes, int size) {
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
  quiet_writer = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "tidelock");
  if (!quiet_writer) return;
  BIO_meth_set_write(quiet_writer, write_quietly);
  BIO_meth_set_ctrl(quiet_writer, control);
}

static bool demand_name(SSL *session, const char *name) {
  SSL_set_verify(session, SSL_VERIFY_PEER, NULL);
  SSL_set_hostflags(session, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  bool is_number = X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), name);
  return (is_number || SSL_set1_host(session, name)) && SSL_set_tlsext_host_name(session, (is_number ? NULL : name));
}

bool tl_tls_start_session(tl_channel *channel) {
  static uv_once_t once = UV_ONCE_INIT;
  uv_once(&once, define_writer);
  SSL *session = channel->session = SSL_new(context_of(channel->tls));
  BIO *writer = session && quiet_writer ? BIO_new(quiet_writer) : NULL;
  if (writer) {
    BIO_set_data(writer, (void *)(intptr_t)channel->descriptor);
    BIO_set_init(writer, 1);
    SSL_set0_wbio(session, writer);
    (channel->dialling ? SSL_set_connect_state : SSL_set_accept_state)(session);
    if (SSL_set_rfd(session, channel->descriptor) &&
        (!channel->dialling || demand_name(session, channel->dialling->name)))
      return true;
  }
  tl_channel_fail(channel, TL_CHANNEL_UNTRUSTED, "TLS cannot start: %s", last_reason());
  return false;
}

void tl_tls_explain(tl_channel *channel) {
  long verdict = SSL_get_verify_result(channel->session);
  if (verdict != X509_V_OK)
    tl_channel_fail(channel, TL_CHANNEL_UNTRUSTED, "the certificate is not trusted: %s",
                    X509_verify_cert_error_string(verdict));
  else if (ERR_peek_error() && ERR_GET_LIB(ERR_peek_error()) != ERR_LIB_SYS)
    tl_channel_fail(channel, channel->has_stream ? TL_CHANNEL_BROKE_LIMIT : TL_CHANNEL_UNTRUSTED, "TLS failed: %s",
                    last_reason());
}
