/* Makes and shares libwebsockets' contexts, with as little effect on the rest of the program as it allows. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#include "base/error.h"
#include "uv/channel/web/web.h"

/* Loops may be on different threads. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static tl_web *dialling_webs;

/* The library makes its own sessions; this is the only place to reach one before it writes. */
static void watch_handshake(const SSL *session, int where, int result) {
  tl_web *web = SSL_CTX_get_app_data(SSL_get_SSL_CTX(session));
  tl_channel *channel = web->current;
  if (!channel) return;
  if (where & SSL_CB_HANDSHAKE_START && !channel->session) tl_tls_bind(channel, (SSL *)session, SSL_get_fd(session));
  if (where & SSL_CB_EXIT && result <= 0 && channel->session) tl_tls_explain(channel);
}

static void take_over(tl_web *web, SSL_CTX *context) {
  tl_tls_configure(context);
  SSL_CTX_set_app_data(context, web);
  SSL_CTX_set_info_callback(context, watch_handshake);
}

static int on_event(struct lws *peer, enum lws_callback_reasons reason, void *user, void *in, size_t size) {
  if (reason != LWS_CALLBACK_OPENSSL_LOAD_EXTRA_SERVER_VERIFY_CERTS)
    return tl_web_callback(peer, reason, user, in, size);
  tl_web *web = lws_context_user(lws_get_context(peer));
  STACK_OF(X509) *chain = NULL;
  SSL_CTX_get0_chain_certs(web->tls, &chain);
  take_over(web, user);
  return !SSL_CTX_use_cert_and_key(user, SSL_CTX_get0_certificate(web->tls), SSL_CTX_get0_privatekey(web->tls), chain,
                                   1);
}

static void destroy(tl_web *web) {
  if (web->context) lws_context_destroy(web->context);
  SSL_CTX_free(web->tls);
  free(web);
}

/* Takes over `tls`. With a loop, it is for dialling. */
static tl_status create(uv_loop_t *loop, SSL_CTX *tls, tl_web **created, tl_error *error) {
  static const struct lws_protocols protocols[] = {
      {.name = "tidelock", .callback = on_event, .rx_buffer_size = 16 << 10, .tx_packet_size = TL_FRAME_BYTES}, {0}};
  tl_web *web = calloc(1, sizeof *web);
  if (!web) return SSL_CTX_free(tls), tl_fail_memory(error);
  *web = (tl_web){.users = 1, .tls = tls, .loop = loop};
  if (tls && loop) take_over(web, tls);
  struct lws_context_creation_info info = {
      .port = loop ? CONTEXT_PORT_NO_LISTEN : CONTEXT_PORT_NO_LISTEN_SERVER,
      .protocols = protocols,
      .options = LWS_SERVER_OPTION_EXPLICIT_VHOSTS | LWS_SERVER_OPTION_SKIP_SERVER_CANONICAL_NAME,
      .user = web,
      .http_proxy_address = "", /* or it would take one from the environment */
      .max_http_header_data = TL_HTTP_HEAD_BYTES,
      .pt_serv_buf_size = 16 << 10,
      .alpn = "http/1.1",
      .provided_client_ssl_ctx = tls,
  };
  if (tls) info.options |= LWS_SERVER_OPTION_DO_SSL_GLOBAL_INIT | (loop ? 0 : LWS_SERVER_OPTION_CREATE_VHOST_SSL_CTX);
  /* It would write to stderr, and it makes the whole program ignore SIGPIPE. */
  lws_set_log_level(0, NULL);
  struct sigaction before;
  sigaction(SIGPIPE, NULL, &before);
  web->context = lws_create_context(&info);
  sigaction(SIGPIPE, &before, NULL);
  if (web->context) web->host = lws_create_vhost(web->context, &info);
  if (!web->host || lws_protocol_init(web->context)) {
    destroy(web);
    return tl_fail(error, TL_IO, "libwebsockets cannot start: out of memory or of file descriptors");
  }
  *created = web;
  return TL_OK;
}

tl_status tl_web_for_server(tl_tls *tls, tl_web **web, tl_error *error) {
  pthread_mutex_lock(&lock);
  tl_status status = create(NULL, tl_tls_context(tl_tls_share(tls)), web, error);
  pthread_mutex_unlock(&lock);
  return status;
}

static tl_status find_or_create(uv_loop_t *loop, bool uses_tls, tl_web **found, tl_error *error) {
  tl_web *web = dialling_webs;
  while (web && (web->loop != loop || !web->tls == uses_tls)) web = web->next;
  if ((*found = tl_web_share(web))) return TL_OK;
  /* This context trusts nobody; each session is given its own channel's authorities. */
  SSL_CTX *tls = uses_tls ? SSL_CTX_new(TLS_client_method()) : NULL;
  if (uses_tls && !tls) return tl_fail_memory(error);
  TL_TRY(create(loop, tls, found, error));
  (*found)->next = dialling_webs;
  dialling_webs = *found;
  return TL_OK;
}

tl_status tl_web_for_client(uv_loop_t *loop, bool uses_tls, tl_web **web, tl_error *error) {
  pthread_mutex_lock(&lock);
  tl_status status = find_or_create(loop, uses_tls, web, error);
  pthread_mutex_unlock(&lock);
  return status;
}

tl_web *tl_web_share(tl_web *web) {
  if (web) web->users++;
  return web;
}

void tl_web_release(tl_web *web) {
  if (!web || --web->users) return;
  pthread_mutex_lock(&lock);
  tl_web **at = &dialling_webs;
  while (*at && *at != web) at = &(*at)->next;
  if (*at) *at = web->next;
  destroy(web);
  pthread_mutex_unlock(&lock);
}
