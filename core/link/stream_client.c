#include "link/stream_client.h"

static void send_message(tl_stream_client *connection, tl_stream_message type, const uint8_t *body, size_t size,
                         double now) {
  uint8_t message[TL_STREAM_MESSAGE_MAX];
  connection->sent_at = now;
  connection->send(connection->context, message, tl_stream_write(message, type, body, size));
}

void tl_stream_client_lose(tl_stream_client *connection, const char *reason) {
  if (connection->stage == TL_ENDED) return;
  connection->reason = reason ? reason : connection->stage == TL_ESTABLISHED ? "CONNECTION_LOST" : "NO_ANSWER";
  connection->stage = TL_ENDED;
}

void tl_stream_client_start(tl_stream_client *connection, double now) {
  connection->stage = TL_REQUESTING;
  connection->received_at = now;
}

/* Anyone who overhears a UDP request has the token's sealed part. The key shows that the token was issued to this
 * client. */
void tl_stream_client_greet(tl_stream_client *connection, double now) {
  if (connection->stage > TL_RESPONDING) return;
  uint8_t message[TL_STREAM_MESSAGE_MAX];
  tl_greeting greeting = {connection->token.request, connection->token.info.up_key, connection->ticket,
                          connection->state_id};
  connection->stage = TL_RESPONDING;
  connection->sent_at = now;
  connection->send(connection->context, message, tl_greeting_write(message, greeting));
}

size_t tl_stream_client_receive(tl_stream_client *connection, const uint8_t *bytes, size_t size, double now) {
  if (connection->stage == TL_ENDED) return 0;
  connection->received_at = now;
  bool is_established = connection->stage == TL_ESTABLISHED;
  if (is_established && size > 1 && size <= TL_STREAM_MESSAGE_MAX && bytes[0] == TL_STREAM_PAYLOAD) return size - 1;
  const char *goodbye = tl_goodbye_read(bytes, size);
  if (is_established && size >= TL_PING_BYTES && bytes[0] == TL_STREAM_PING)
    send_message(connection, TL_STREAM_PONG, bytes + 1, TL_PING_BYTES - 1, now);
  else if (connection->stage == TL_RESPONDING && tl_stream_is(bytes, size, TL_STREAM_GREETING))
    connection->stage = TL_ESTABLISHED, connection->is_resumed = size > 1 && bytes[1] & TL_GREETING_RESUMED;
  else if (!tl_stream_is_unknown(bytes, size))
    tl_stream_client_lose(connection, goodbye ? goodbye : "MALFORMED_MESSAGE");
  return 0;
}

void tl_stream_client_send(tl_stream_client *connection, const uint8_t *bytes, size_t size, double now) {
  if (connection->stage == TL_ESTABLISHED) send_message(connection, TL_STREAM_PAYLOAD, bytes, size, now);
}

bool tl_stream_client_is_silent(const tl_stream_client *connection, double now) {
  return connection->token.info.timeout > 0 && now - connection->received_at > connection->token.info.timeout;
}

void tl_stream_client_update(tl_stream_client *connection, double now) {
  if (tl_stream_client_is_silent(connection, now))
    tl_stream_client_lose(connection, connection->stage == TL_ESTABLISHED ? "TIMED_OUT" : NULL);
  else if (connection->stage == TL_ESTABLISHED && now - connection->sent_at >= TL_NETCODE_KEEP_ALIVE_SECONDS)
    send_message(connection, TL_STREAM_PAYLOAD, NULL, 0, now);
}

void tl_stream_client_stop(tl_stream_client *connection, double now) {
  if (connection->stage == TL_RESPONDING || connection->stage == TL_ESTABLISHED)
    send_message(connection, TL_STREAM_GOODBYE, NULL, 0, now);
  tl_stream_client_lose(connection, "CLOSED");
}
