/* What the HTTP and WebSocket layers of a channel share. They run on top of plain TCP or TLS. */
#pragma once

#include <openssl/ssl.h>

#include "uv/channel/internal.h"

enum { TL_HTTP_HEAD_BYTES = 16 << 10 };

/* A parsed request line and headers. Absent headers are "". */
typedef struct tl_http_head {
  tl_http_request request; /* its path is "" if it is malformed */
  bool is_upgrade;
  const char *connection, *key, *version, *protocols; /* the headers of a WebSocket upgrade */
  char text[2 * TL_HTTP_HEAD_BYTES]; /* holds the strings, which all come from a buffer of TL_HTTP_HEAD_BYTES */
  int used;
} tl_http_head;

/* ---- http.c ---- */

/* Whether a header's comma-separated value, which ends with its line, has that word. */
bool tl_http_is_listed(const char *list, const char *word, int (*compare)(const char *, const char *, size_t));

/* Parses the first `size` bytes of `wire_input`. False, with errno, if the parser lacks the resources to try. */
bool tl_http_parse(tl_channel *channel, size_t size, tl_http_head *head);

/* Hands a request that is not an upgrade to the server's owner, and makes sure that it gets a response. */
void tl_http_serve(tl_channel *channel, const tl_http_request *request);

/* Fails the channel, and queues a response with that status. */
TL_PRINTF(3) void tl_http_reject(tl_channel *channel, int status, const char *format, ...);

/* ---- upgrade.c ---- */

/* Queues a dialled channel's request to upgrade. */
void tl_upgrade_request(tl_channel *channel);

/* Handles the HTTP head in `wire_input`, if it is whole. The channel is then ready, has failed or has responded. The
 * first `seen` bytes were searched for the head's end before. */
void tl_upgrade_read_head(tl_channel *channel, size_t seen);
