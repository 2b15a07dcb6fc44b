/* The client's end of a connection over TCP or WebSocket, where it takes the place of netcode: greeting, payloads,
 * keep-alives and goodbye. protocol/stream.h has the layouts. It does no I/O and needs no cryptography. */
#pragma once

#include "link/netcode/token.h"

typedef struct tl_stream_client {
  void *context;
  void (*send)(void *context, const uint8_t *bytes, size_t size);
  tl_public_token token;
  const uint8_t *ticket; /* or NULL */
  uint32_t state_id;     /* of the state that it still holds from an earlier connection, or 0 */
  bool is_resumed;       /* once established: the host goes on from that state */
  tl_stage stage;        /* requesting until the stream opens */
  const char *reason;    /* once ended */
  double received_at, sent_at;
} tl_stream_client;

/* The caller has set context, send, token, ticket and state_id, and begins to open the stream. */
void tl_stream_client_start(tl_stream_client *connection, double now);
void tl_stream_client_greet(tl_stream_client *connection, double now); /* once a stream is open */

/* Returns the size of the payload, which starts at the message's second byte; 0 if it carried none. */
size_t tl_stream_client_receive(tl_stream_client *connection, const uint8_t *bytes, size_t size, double now);
void tl_stream_client_send(tl_stream_client *connection, const uint8_t *bytes, size_t size, double now);

/* Whether nothing has come for the token's timeout. */
bool tl_stream_client_is_silent(const tl_stream_client *connection, double now);

/* Sends keep-alives, and times out. Receive what has arrived first, or a pause of the caller's own looks like the
 * host's silence. */
void tl_stream_client_update(tl_stream_client *connection, double now);

/* The stream ended or never opened. `reason` is NULL, or a static string. */
void tl_stream_client_lose(tl_stream_client *connection, const char *reason);

/* Says goodbye, so that the host keeps no reconnect slot for the client. */
void tl_stream_client_stop(tl_stream_client *connection, double now);
