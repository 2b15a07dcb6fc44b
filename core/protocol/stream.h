/* The layouts on TCP and WebSocket, which take the place of netcode's. A stream message is a byte for its type and
 * then a body. On TCP the channel puts a length before each. docs/protocol.md describes them. */
#pragma once

#include "protocol/disconnect_reason.h"
#include "protocol/packet.h"
#include "tidelock/token.h"

typedef enum tl_stream_message {
  TL_STREAM_GREETING, /* from the host it admits the client, and its body is a byte of flags */
  TL_STREAM_PAYLOAD,
  TL_STREAM_PING,
  TL_STREAM_PONG,   /* repeats the body of the last ping */
  TL_STREAM_GOODBYE /* from the host, its body is a byte for the disconnect reason */
} tl_stream_message;

enum {
  TL_STATE_ID_BYTES = 4,
  TL_REQUEST_BYTES = 1078, /* netcode's connection request */
  TL_GREETING_REQUEST_AT = 3,
  TL_GREETING_KEY_AT = TL_GREETING_REQUEST_AT + TL_REQUEST_BYTES,
  TL_GREETING_BYTES =
      TL_GREETING_KEY_AT + TL_KEY_BYTES, /* a ticket and a state id may follow, and then bytes to be skipped */
  TL_GREETING_STATE_AT = TL_GREETING_BYTES + TL_TICKET_BYTES,
  TL_TICKETED_GREETING_BYTES = TL_GREETING_STATE_AT + TL_STATE_ID_BYTES,
  TL_GREETING_RESUMED = 1, /* the host's flag: it goes on from the state that the client holds */
  TL_PING_BYTES = 5,
  TL_STREAM_MESSAGE_MAX = 1 + TL_PAYLOAD_MAX
};

/* What the two ends build up on a connection, and on those that resume it, is named after that connection's keys. So a
 * client never resumes a session that has started over without it: for another process, or for a handshake whose answer
 * was lost. It is never 0. */
static inline uint32_t tl_state_id(const uint8_t up_key[TL_KEY_BYTES], const uint8_t down_key[TL_KEY_BYTES]) {
  enum { AT = TL_KEY_BYTES - TL_STATE_ID_BYTES };
  return (uint32_t)(tl_load_le(up_key + AT, TL_STATE_ID_BYTES) ^ tl_load_le(down_key + AT, TL_STATE_ID_BYTES)) | 1;
}

/* Returns the message's size. */
static inline size_t tl_stream_write(uint8_t *message, tl_stream_message type, const uint8_t *body, size_t size) {
  TL_ASSERT(size < TL_STREAM_MESSAGE_MAX);
  message[0] = (uint8_t)type;
  if (size) memcpy(message + 1, body, size);
  return 1 + size;
}

static inline const uint8_t *tl_stream_body(const uint8_t *message) { return message + 1; }

static inline bool tl_stream_is(const uint8_t *message, size_t size, tl_stream_message type) {
  return size && message[0] == type;
}

/* Either end skips such a message, which a later release has added. */
static inline bool tl_stream_is_unknown(const uint8_t *message, size_t size) {
  return size && message[0] > TL_STREAM_GOODBYE;
}

/* The code of the reason that a host's goodbye gives, or NULL for any other message. */
static inline const char *tl_goodbye_read(const uint8_t *message, size_t size) {
  return size > 1 && message[0] == TL_STREAM_GOODBYE ? tl_disconnect_code(message[1]) : NULL;
}

/* A client's first message. Anyone who overhears a UDP request has all of it but the key. */
typedef struct tl_greeting {
  const uint8_t *request, *up_key;
  const uint8_t *ticket; /* or NULL */
  uint32_t state_id;     /* of the state that the client still holds, or 0 */
} tl_greeting;

/* Returns the message's size. */
static inline size_t tl_greeting_write(uint8_t message[TL_STREAM_MESSAGE_MAX], tl_greeting greeting) {
  message[0] = TL_STREAM_GREETING;
  tl_store_le(message + 1, TL_PROTOCOL_VERSION, 2);
  memcpy(message + TL_GREETING_REQUEST_AT, greeting.request, TL_REQUEST_BYTES);
  memcpy(message + TL_GREETING_KEY_AT, greeting.up_key, TL_KEY_BYTES);
  if (!greeting.ticket) return TL_GREETING_BYTES;
  memcpy(message + TL_GREETING_BYTES, greeting.ticket, TL_TICKET_BYTES);
  tl_store_le(message + TL_GREETING_STATE_AT, greeting.state_id, TL_STATE_ID_BYTES);
  return TL_TICKETED_GREETING_BYTES;
}

/* The greeting points into the message. On false, `reason` is a wrong version or a malformed message. */
static inline bool tl_greeting_read(const uint8_t *message, size_t size, tl_greeting *greeting,
                                    tl_disconnect_reason *reason) {
  bool has_version = size >= TL_GREETING_REQUEST_AT && message[0] == TL_STREAM_GREETING;
  bool is_current = has_version && tl_load_le(message + 1, 2) == TL_PROTOCOL_VERSION;
  *reason = has_version && !is_current ? TL_REASON_WRONG_VERSION : TL_REASON_MALFORMED_MESSAGE;
  if (!is_current || (size != TL_GREETING_BYTES && size < TL_TICKETED_GREETING_BYTES)) return false;
  *greeting = (tl_greeting){message + TL_GREETING_REQUEST_AT, message + TL_GREETING_KEY_AT, NULL, 0};
  if (size == TL_GREETING_BYTES) return true;
  greeting->ticket = message + TL_GREETING_BYTES;
  greeting->state_id = (uint32_t)tl_load_le(message + TL_GREETING_STATE_AT, TL_STATE_ID_BYTES);
  return true;
}
