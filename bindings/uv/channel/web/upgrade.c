/* Handles the HTTP head that starts a connection. Most of that is the opening handshake of a WebSocket, at both ends:
 * section 4 of RFC 6455. */
#include <errno.h>
#include <openssl/sha.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

#include "uv/channel/web/web.h"

#define KEY_SUFFIX "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
#define UPGRADE_HEADERS "Upgrade: websocket\r\nConnection: Upgrade\r\n"
#define PROTOCOL "tidelock"
#define MALFORMED_REQUEST "a malformed HTTP request"

enum { NONCE_BYTES = 16, KEY_LENGTH = 24 };

static void compute_accept(const char *key, char proof[TL_UPGRADE_PROOF_BYTES]) {
  char text[KEY_LENGTH + sizeof KEY_SUFFIX];
  uint8_t digest[SHA_DIGEST_LENGTH] = {0};
  snprintf(text, sizeof text, "%.24s" KEY_SUFFIX, key);
  SHA1((const uint8_t *)text, strlen(text), digest);
  sodium_bin2base64(proof, TL_UPGRADE_PROOF_BYTES, digest, sizeof digest, sodium_base64_VARIANT_ORIGINAL);
}

/* Sixteen bytes in base64. libsodium's decoder would refuse spare bits that are set, as in the RFC's own example. */
static bool is_key(const char *text) {
  size_t digits = strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/");
  return digits == KEY_LENGTH - 2 && !strncmp(text + digits, "==", 2) && strcspn(text, " \t") == KEY_LENGTH;
}

/* Queues strings, up to a NULL. */
static bool queue_strings(tl_channel *channel, const char *const *pieces) {
  while (*pieces && tl_fifo_add(&channel->wire_output, *pieces, strlen(*pieces))) pieces++;
  if (*pieces) tl_channel_fail_memory(channel);
  return !*pieces;
}

static void accept_upgrade(tl_channel *channel, const tl_http_head *head) {
  const tl_channel_server_options *options = &channel->server->options;
  const tl_http_request *request = &head->request;
  if (options->allows_upgrade && !options->allows_upgrade(options->context, request))
    return tl_http_reject(channel, 403, "a WebSocket from origin \"%.100s\" is not allowed%s", request->origin,
                          options->origin_advice ? options->origin_advice : "");
  if (channel->is_closed) return;
  if (!tl_http_is_listed(head->connection, "upgrade", strncasecmp))
    return tl_http_reject(channel, 400,
                          "a WebSocket request without \"Connection: Upgrade\", which a proxy must pass on");
  if (!tl_http_is_listed(head->version, "13", strncmp))
    return tl_http_reject(channel, 426, "a WebSocket request for another version than 13");
  if (strcmp(request->method, "GET") != 0 || !*request->host || !is_key(head->key))
    return tl_http_reject(channel, 400, "a malformed WebSocket request");
  char proof[TL_UPGRADE_PROOF_BYTES];
  compute_accept(head->key, proof);
  /* If the client offered only other subprotocols, none is named, and the client decides whether to go on. */
  const char *chosen =
      tl_http_is_listed(head->protocols, PROTOCOL, strncmp) ? "Sec-WebSocket-Protocol: " PROTOCOL "\r\n" : "";
  channel->is_ready =
      queue_strings(channel, (const char *[]){"HTTP/1.1 101 Switching Protocols\r\n", UPGRADE_HEADERS, chosen,
                                              "Sec-WebSocket-Accept: ", proof, "\r\n\r\n", NULL});
}

/* Even a refusal gets a response, or a proxy would take the host for broken and send it nobody for a while. */
static void read_request(tl_channel *channel, size_t size) {
  if (tl_channel_has_failed(channel)) return;
  tl_http_head head = {.request.path = ""};
  if (!tl_http_parse(channel, size, &head)) {
    if (errno == EMFILE) tl_admission_fail_out_of_files(channel);
    tl_http_reject(channel, 503, "no room to read its request");
  } else if (tl_channel_has_failed(channel)) {
    tl_http_reject(channel, 429, "too many connections");
  } else if (!*head.request.path) {
    tl_http_reject(channel, 400, MALFORMED_REQUEST);
  } else if (head.is_upgrade) {
    accept_upgrade(channel, &head);
  } else {
    tl_http_serve(channel, &head.request);
  }
}

void tl_upgrade_request(tl_channel *channel) {
  tl_dial_target *target = channel->target;
  uint8_t nonce[NONCE_BYTES];
  char key[KEY_LENGTH + 1];
  randombytes_buf(nonce, sizeof nonce);
  compute_accept(sodium_bin2base64(key, sizeof key, nonce, sizeof nonce, sodium_base64_VARIANT_ORIGINAL),
                 target->proof);
  queue_strings(
      channel, (const char *[]){"GET ", target->path, " HTTP/1.1\r\nHost: ", target->authority, "\r\n", UPGRADE_HEADERS,
                                "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: ", key, "\r\n\r\n", NULL});
}

/* Returns what follows `name`, which includes its colon; or "". */
static const char *find_header(const char *head, const char *name) {
  while ((head = strchr(head, '\n')))
    if (!strncasecmp(++head, name, strlen(name))) return head + strlen(name);
  return "";
}

static void read_response(tl_channel *channel, size_t size) {
  static const char version[] = "HTTP/1.";
  char *head = (char *)tl_fifo_front(&channel->wire_input);
  head[size - 1] = 0;
  long status = strncmp(head, version, sizeof version - 1) ? 0 : strtol(head + strcspn(head, " "), NULL, 10);
  if (status > 0 && status != 101)
    tl_channel_fail(channel, TL_CHANNEL_UNREACHABLE, "the WebSocket upgrade was answered with HTTP status %ld", status);
  else if (status != 101 || !tl_http_is_listed(find_header(head, "Upgrade:"), "websocket", strncasecmp) ||
           !tl_http_is_listed(find_header(head, "Connection:"), "upgrade", strncasecmp) ||
           !tl_http_is_listed(find_header(head, "Sec-WebSocket-Accept:"), channel->target->proof, strncmp) ||
           *find_header(head, "Sec-WebSocket-Extensions:") || *find_header(head, "Sec-WebSocket-Protocol:"))
    tl_channel_fail(channel, TL_CHANNEL_UNREACHABLE, "no WebSocket upgrade: the answer is not what was asked for");
  else
    channel->is_ready = true;
}

/* The size of the head with the empty line that ends it, or 0 until that line has come. */
static size_t measure_head(const tl_fifo *wire, size_t seen) {
  const uint8_t *bytes = tl_fifo_front(wire);
  for (size_t at = seen < 2 ? 2 : seen; at < wire->size && at < TL_HTTP_HEAD_BYTES; at++)
    if (bytes[at] == '\n' && bytes[at - (bytes[at - 1] == '\r' ? 2 : 1)] == '\n') return at + 1;
  return 0;
}

void tl_upgrade_read_head(tl_channel *channel, size_t seen) {
  tl_fifo *wire = &channel->wire_input;
  size_t size = measure_head(wire, seen);
  /* What is not HTTP at all, as TLS is not, may never have an empty line. */
  uint8_t first = *tl_fifo_front(wire);
  if (!size && wire->size < TL_HTTP_HEAD_BYTES && first >= 'A' && first <= 'Z') return;
  if (size)
    (channel->target ? read_response : read_request)(channel, size);
  else if (channel->target)
    tl_channel_fail(channel, TL_CHANNEL_UNREACHABLE, "no WebSocket upgrade: the answer is not HTTP");
  else
    tl_http_reject(channel, wire->size < TL_HTTP_HEAD_BYTES ? 400 : 431, MALFORMED_REQUEST);
  tl_fifo_drop(wire, size);
}
