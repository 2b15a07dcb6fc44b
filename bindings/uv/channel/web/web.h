/* libwebsockets speaks HTTP and WebSocket on a channel's socket, but the channel does the polling and keeps the time.
   So the library runs only when asked to, for one channel at a time, and lets go of a connection at once. */
#pragma once

#include <libwebsockets.h>
#include <openssl/ssl.h>

#include "uv/channel/internal.h"

enum { TL_HTTP_HEAD_BYTES = 16 << 10, TL_FRAME_BYTES = 1 << 16 };

struct tl_web {
  struct lws_context *context;
  struct lws_vhost *host;
  tl_channel *current; /* whom the library's callbacks are about */
  uint32_t users;
  SSL_CTX *tls;
  uv_loop_t *loop; /* only for dialled channels */
  tl_web *next;
};

/* websocket.c */
int tl_web_callback(struct lws *peer, enum lws_callback_reasons reason, void *user, void *in, size_t size);

/* http.c */
bool tl_http_allows_upgrade(tl_channel *channel);
void tl_http_answer(tl_channel *channel);

/* Sends the answer in `output` on a socket that the library has let go of, then waits for the other end to close. */
extern const tl_carrier tl_answer_carrier;

/* tls.c */
static inline SSL_CTX *tl_tls_context(tl_tls *tls) { return (SSL_CTX *)tls; }
void tl_tls_configure(SSL_CTX *context);

/* Makes a session the channel's: says whom it must trust, and keeps its writes from raising SIGPIPE. */
bool tl_tls_bind(tl_channel *channel, SSL *session, int descriptor);

/* Fails the channel if OpenSSL has noted an error. */
void tl_tls_explain(tl_channel *channel);
bool tl_tls_is_in_record(const SSL *session);
