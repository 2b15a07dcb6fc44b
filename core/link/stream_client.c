#include "link/stream_client.h"

static void say(tl_stream_client *connection, tl_stream_message type, const uint8_t *body, size_t size, double now) {
  uint8_t message[TL_STREAM_MESSAGE_MAX];
  message[0] = (uint8_t)type;
  if (size) memcpy(message + 1, body, size);
  connection->sent_at = now;
  connection->send(connection->context, message, 1 + size);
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

/* Anyone who overhears a UDP request has the sealed part. The key shows that the token was handed to this client. */
void tl_stream_client_greet(tl_stream_client *connection, double now) {
  if (connection->stage > TL_RESPONDING) return;
  uint8_t message[TL_GREETING_BYTES + TL_TICKET_BYTES] = {0, TL_PROTOCOL_VERSION & 255, TL_PROTOCOL_VERSION >> 8};
  memcpy(message + TL_GREETING_REQUEST_AT, connection->token.request, TL_REQUEST_BYTES);
  memcpy(message + TL_GREETING_KEY_AT, connection->token.info.up_key, TL_KEY_BYTES);
  if (connection->ticket) memcpy(message + TL_GREETING_BYTES, connection->ticket, TL_TICKET_BYTES);
  connection->stage = TL_RESPONDING;
  say(connection, TL_STREAM_GREETING, message + 1, (connection->ticket ? sizeof message : TL_GREETING_BYTES) - 1, now);
}

const char *tl_stream_read_goodbye(const uint8_t *bytes, size_t size) {
  return size > 1 && bytes[0] == TL_STREAM_GOODBYE ? tl_disconnect_code(bytes[1]) : NULL;
}

size_t tl_stream_client_receive(tl_stream_client *connection, const uint8_t *bytes, size_t size, double now) {
  if (connection->stage == TL_ENDED) return 0;
  connection->received_at = now;
  bool is_established = connection->stage == TL_ESTABLISHED;
  if (is_established && size > 1 && size <= TL_STREAM_MESSAGE_MAX && bytes[0] == TL_STREAM_PAYLOAD) return size - 1;
  const char *goodbye = tl_stream_read_goodbye(bytes, size);
  if (is_established && size == TL_PING_BYTES && bytes[0] == TL_STREAM_PING)
    say(connection, TL_STREAM_PONG, bytes + 1, size - 1, now);
  else if (connection->stage == TL_RESPONDING && size && bytes[0] == TL_STREAM_GREETING)
    connection->stage = TL_ESTABLISHED;
  else
    tl_stream_client_lose(connection, goodbye ? goodbye : "MALFORMED_MESSAGE");
  return 0;
}

void tl_stream_client_send(tl_stream_client *connection, const uint8_t *bytes, size_t size, double now) {
  if (connection->stage == TL_ESTABLISHED) say(connection, TL_STREAM_PAYLOAD, bytes, size, now);
}

bool tl_stream_client_is_silent(const tl_stream_client *connection, double now) {
  return connection->token.info.timeout > 0 && now - connection->received_at > connection->token.info.timeout;
}

void tl_stream_client_update(tl_stream_client *connection, double now) {
  if (tl_stream_client_is_silent(connection, now))
    tl_stream_client_lose(connection, connection->stage == TL_ESTABLISHED ? "TIMED_OUT" : NULL);
  else if (connection->stage == TL_ESTABLISHED && now - connection->sent_at >= TL_NETCODE_KEEP_ALIVE_SECONDS)
    say(connection, TL_STREAM_PAYLOAD, NULL, 0, now);
}

void tl_stream_client_stop(tl_stream_client *connection, double now) {
  if (connection->stage == TL_RESPONDING || connection->stage == TL_ESTABLISHED)
    say(connection, TL_STREAM_GOODBYE, NULL, 0, now);
  tl_stream_client_lose(connection, "CLOSED");
}
