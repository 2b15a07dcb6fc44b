/* The opening handshake of a WebSocket, at both ends: section 4 of RFC 6455. */
#include <openssl/sha.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

#include "uv/channel/web/web.h"

#define KEY_SUFFIX "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
#define UPGRADE_HEADERS "Upgrade: websocket\r\nConnection: Upgrade\r\n"
#define PROTOCOL "tidelock"

enum { NONCE_BYTES = 16, KEY_LENGTH = 24 };

static void prove(const char *key, char proof[TL_UPGRADE_PROOF_BYTES]) {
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

/* In a header's value, which ends with its line. */
static bool is_listed(const char *list, const char *word, int (*compare)(const char *, const char *, size_t)) {
  for (size_t size; *(list += strspn(list, ", \t")) && *list != '\r' && *list != '\n'; list += size)
    if ((size = strcspn(list, ", \t\r\n")) == strlen(word) && !compare(list, word, size)) return true;
  return false;
}

/* The pieces end with NULL. */
static bool say(tl_channel *channel, const char *const *pieces) {
  while (*pieces && tl_queue_add(&channel->wire_output, *pieces, strlen(*pieces))) pieces++;
  if (*pieces) tl_channel_fail_memory(channel);
  return !*pieces;
}

bool tl_upgrade_is_offered(const char *upgrade_header) { return is_listed(upgrade_header, "websocket", strncasecmp); }

void tl_upgrade_grant(tl_channel *channel, const tl_http_request *request, const tl_upgrade_request *upgrade) {
  if (!is_listed(upgrade->connection, "upgrade", strncasecmp))
    return tl_http_reject(channel, 400,
                          "a WebSocket request without \"Connection: Upgrade\", which a proxy must pass on");
  if (!is_listed(upgrade->version, "13", strncmp))
    return tl_http_reject(channel, 426, "a WebSocket request for another version than 13");
  if (strcmp(request->method, "GET") != 0 || !*request->host || !is_key(upgrade->key))
    return tl_http_reject(channel, 400, "a malformed WebSocket request");
  char proof[TL_UPGRADE_PROOF_BYTES];
  prove(upgrade->key, proof);
  /* A client that offered only others hears of none, and decides for itself whether to go on. */
  const char *chosen =
      is_listed(upgrade->protocols, PROTOCOL, strncmp) ? "Sec-WebSocket-Protocol: " PROTOCOL "\r\n" : "";
  channel->is_ready = say(channel, (const char *[]){"HTTP/1.1 101 Switching Protocols\r\n", UPGRADE_HEADERS, chosen,
                                                    "Sec-WebSocket-Accept: ", proof, "\r\n\r\n", NULL});
}

void tl_upgrade_ask(tl_channel *channel) {
  tl_dialling *dialling = channel->dialling;
  uint8_t nonce[NONCE_BYTES];
  char key[KEY_LENGTH + 1];
  randombytes_buf(nonce, sizeof nonce);
  prove(sodium_bin2base64(key, sizeof key, nonce, sizeof nonce, sodium_base64_VARIANT_ORIGINAL), dialling->proof);
  say(channel,
      (const char *[]){"GET ", dialling->path, " HTTP/1.1\r\nHost: ", dialling->authority, "\r\n", UPGRADE_HEADERS,
                       "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: ", key, "\r\n\r\n", NULL});
}

/* `name` has its colon. Gives what follows it, or "". */
static const char *find_header(const char *head, const char *name) {
  while ((head = strchr(head, '\n')))
    if (!strncasecmp(++head, name, strlen(name))) return head + strlen(name);
  return "";
}

void tl_upgrade_take_answer(tl_channel *channel, size_t size) {
  static const char version[] = "HTTP/1.";
  char *head = (char *)tl_queue_front(&channel->wire_input);
  head[size - 1] = 0;
  long status = strncmp(head, version, sizeof version - 1) ? 0 : strtol(head + strcspn(head, " "), NULL, 10);
  if (status > 0 && status != 101)
    tl_channel_fail(channel, TL_CHANNEL_UNREACHABLE, "the WebSocket upgrade was answered with HTTP status %ld", status);
  else if (status != 101 || !tl_upgrade_is_offered(find_header(head, "Upgrade:")) ||
           !is_listed(find_header(head, "Connection:"), "upgrade", strncasecmp) ||
           !is_listed(find_header(head, "Sec-WebSocket-Accept:"), channel->dialling->proof, strncmp) ||
           *find_header(head, "Sec-WebSocket-Extensions:") || *find_header(head, "Sec-WebSocket-Protocol:"))
    tl_channel_fail(channel, TL_CHANNEL_UNREACHABLE, "no WebSocket upgrade: the answer is not what was asked for");
  else
    channel->is_ready = true;
}
