/* Stands in for web/ in a build that has only plain TCP. */
#include "base/error.h"
#include "uv/channel/internal.h"

#ifndef TIDELOCK_WEB

static tl_status lack(const char *what, tl_error *error) {
  return tl_fail(error, TL_INVALID, "this build has no %s: it needs libwebsockets, OpenSSL and -DTIDELOCK_WEB=ON",
                 what);
}

/* Creating anything fails, so the other functions have nothing to do. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

tl_status tl_tls_for_server(const char *certificate, const char *private_key, tl_tls **tls, tl_error *error) {
  return lack("TLS", error);
}
tl_status tl_tls_for_client(const char *trusted, tl_tls **tls, tl_error *error) { return lack("TLS", error); }
tl_status tl_http_parser_create(tl_http_parser **parser, tl_error *error) { return lack("WebSocket", error); }
tl_status tl_websocket_check_built(tl_error *error) { return lack("WebSocket", error); }

const tl_channel_transport tl_tls_transport = {0}, tl_websocket_transport = {0};
tl_tls *tl_tls_share(tl_tls *tls) { return NULL; }

void tl_tls_release(tl_tls *tls) {}
void tl_http_parser_destroy(tl_http_parser *parser) {}
void tl_http_respond(tl_http_exchange *exchange, int status, const char *content_type, const char *const *headers,
                     const void *body, size_t size) {}

#endif
