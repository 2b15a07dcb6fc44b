/* HTTP and WebSocket, above the carrier for TCP or for TLS. libwebsockets parses the head of each request, and is given
   no connection: it takes unmasked frames, ends without a close code, and caps the descriptors that it will serve. */
#pragma once

#include <libwebsockets.h>
#include <openssl/ssl.h>

#include "uv/channel/internal.h"

enum { TL_HTTP_HEAD_BYTES = 16 << 10 };

#define TL_MALFORMED_REQUEST "a malformed HTTP request"

/* context.c. Calls `take` once with the parsed head, unless that is malformed. False if the library cannot try. */
typedef void tl_head_taker(void *context, struct lws *head);
bool tl_web_parse(tl_web *web, const uint8_t *bytes, size_t size, tl_head_taker *take, void *context);

/* http.c. The first answers the request whose head is at the front of `wire_input`. The second fails the channel, and
   tells the other end the status. */
void tl_http_take_request(tl_channel *channel, size_t size);
TL_PRINTF(3) void tl_http_reject(tl_channel *channel, int status, const char *format, ...);

/* upgrade.c: the opening handshake. Each of these makes the channel ready or fails it, but for the asking. */
typedef struct tl_upgrade_request {
  const char *connection, *key, *version, *protocols; /* headers; "" if absent */
} tl_upgrade_request;

bool tl_upgrade_is_offered(const char *upgrade_header);
void tl_upgrade_grant(tl_channel *channel, const tl_http_request *request, const tl_upgrade_request *upgrade);
void tl_upgrade_ask(tl_channel *channel);
void tl_upgrade_take_answer(tl_channel *channel, size_t size);

/* frames.c: from `wire_input` to `input`, and from `output` to `wire_output`. The second takes a bounded amount. */
void tl_frames_take(tl_channel *channel);
void tl_frames_make(tl_channel *channel);
void tl_frames_close(tl_channel *channel); /* a normal closure */

/* tls.c. Gives the channel a session, whose writes raise no SIGPIPE; or fails it. */
bool tl_tls_start_session(tl_channel *channel);

/* Fails the channel if OpenSSL has noted an error. */
void tl_tls_explain(tl_channel *channel);
