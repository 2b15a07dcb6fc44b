/* Stands in for web/ in a build that has only plain TCP. */
#include "base/error.h"
#include "uv/channel/internal.h"

#ifndef TIDELOCK_WEB

static tl_status lack(const char *what, tl_error *error) {
  return tl_fail(error, TL_INVALID, "this build has no %s: it needs libwebsockets, OpenSSL and -DTIDELOCK_WEB=ON",
                 what);
}

/* Nothing can be made, so nothing else has work to do. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

tl_status tl_tls_for_server(const char *certificate, const char *private_key, tl_tls **tls, tl_error *error) {
  return lack("TLS", error);
}
tl_status tl_tls_for_client(const char *trusted, tl_tls **tls, tl_error *error) { return lack("TLS", error); }
tl_status tl_web_create(tl_web **web, tl_error *error) { return lack("WebSocket", error); }
tl_status tl_web_check_built(tl_error *error) { return lack("WebSocket", error); }

tl_tls *tl_tls_share(tl_tls *tls) { return NULL; }
const tl_carrier *tl_web_carrier(void) { return NULL; }
const tl_carrier *tl_tls_carrier(void) { return NULL; }
void tl_tls_release(tl_tls *tls) {}
void tl_web_destroy(tl_web *web) {}
void tl_http_respond(tl_http_exchange *exchange, int status, const char *content_type, const char *const *headers,
                     const void *body, size_t size) {}

#endif
