/* A line is the protocol on a stream of messages, in netcode's place. Each message starts with its type.
 * docs/protocol.md has the layouts. This is the client's end; it does no I/O and needs no cryptography. */
#pragma once

#include "link/netcode/netcode.h"

typedef enum tl_stream_message {
  TL_STREAM_GREETING, /* from the host, with no body, it says that the client is admitted */
  TL_STREAM_PAYLOAD,
  TL_STREAM_PING,
  TL_STREAM_PONG,
  TL_STREAM_GOODBYE
} tl_stream_message;

enum {
  TL_GREETING_REQUEST_AT = 3,
  TL_GREETING_KEY_AT = TL_GREETING_REQUEST_AT + TL_REQUEST_BYTES,
  TL_GREETING_BYTES = TL_GREETING_KEY_AT + TL_KEY_BYTES, /* a ticket may follow */
  TL_PING_BYTES = 5,
  TL_STREAM_MESSAGE_MAX = 1 + TL_PAYLOAD_MAX
};

typedef struct tl_stream_client {
  void *context;
  void (*send)(void *context, const uint8_t *bytes, size_t size);
  tl_public_token token;
  const uint8_t *ticket; /* or NULL */
  tl_stage stage;        /* requesting until the stream opens */
  const char *reason;    /* once ended */
  double received_at, sent_at;
} tl_stream_client;

/* The caller has set context, send, token and ticket, and begins to open the stream. */
void tl_stream_client_start(tl_stream_client *connection, double now);
void tl_stream_client_greet(tl_stream_client *connection, double now); /* once a stream is open */

/* Returns the size of the payload, which starts at the message's second byte; 0 if it carried none. */
size_t tl_stream_client_receive(tl_stream_client *connection, const uint8_t *bytes, size_t size, double now);
void tl_stream_client_send(tl_stream_client *connection, const uint8_t *bytes, size_t size, double now);

/* The code that a goodbye gives, or NULL for any other message. */
const char *tl_stream_read_goodbye(const uint8_t *bytes, size_t size);

/* Whether nothing has come for the token's timeout. */
bool tl_stream_client_is_silent(const tl_stream_client *connection, double now);

/* Take in what has arrived first, or a pause of the caller's own looks like the host's silence. */
void tl_stream_client_update(tl_stream_client *connection, double now);

/* The stream ended or never opened. `reason` is NULL, or a code that lasts. */
void tl_stream_client_lose(tl_stream_client *connection, const char *reason);

/* Says goodbye, so that the host keeps no place for the client. */
void tl_stream_client_stop(tl_stream_client *connection, double now);
