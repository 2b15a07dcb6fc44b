#include "link/line.h"

static void say(tl_line *line, tl_line_type type, const uint8_t *body, size_t size, double now) {
  uint8_t message[TL_LINE_MESSAGE_MAX];
  message[0] = (uint8_t)type;
  if (size) memcpy(message + 1, body, size);
  line->sent_at = now;
  line->send(line->context, message, 1 + size);
}

void tl_line_lose(tl_line *line, const char *reason) {
  if (line->stage == TL_ENDED) return;
  line->reason = reason ? reason : line->stage == TL_ESTABLISHED ? "CONNECTION_LOST" : "NO_ANSWER";
  line->stage = TL_ENDED;
}

void tl_line_start(tl_line *line, double now) {
  line->stage = TL_REQUESTING;
  line->received_at = now;
}

/* Anyone who overhears a UDP request has the sealed part. The key shows that the token was handed to this client. */
void tl_line_greet(tl_line *line, double now) {
  if (line->stage > TL_RESPONDING) return;
  uint8_t message[TL_GREETING_BYTES + TL_TICKET_BYTES] = {0, TL_PROTOCOL_VERSION & 255, TL_PROTOCOL_VERSION >> 8};
  memcpy(message + TL_GREETING_REQUEST_AT, line->token.request, TL_REQUEST_BYTES);
  memcpy(message + TL_GREETING_KEY_AT, line->token.grant.up_key, TL_KEY_BYTES);
  if (line->ticket) memcpy(message + TL_GREETING_BYTES, line->ticket, TL_TICKET_BYTES);
  line->stage = TL_RESPONDING;
  say(line, TL_LINE_GREETING, message + 1, (line->ticket ? sizeof message : TL_GREETING_BYTES) - 1, now);
}

const char *tl_line_read_goodbye(const uint8_t *bytes, size_t size) {
  return size > 1 && bytes[0] == TL_LINE_GOODBYE ? tl_ending_code(bytes[1]) : NULL;
}

size_t tl_line_receive(tl_line *line, const uint8_t *bytes, size_t size, double now) {
  if (line->stage == TL_ENDED) return 0;
  line->received_at = now;
  bool is_established = line->stage == TL_ESTABLISHED;
  if (is_established && size > 1 && size <= TL_LINE_MESSAGE_MAX && bytes[0] == TL_LINE_PAYLOAD) return size - 1;
  const char *goodbye = tl_line_read_goodbye(bytes, size);
  if (is_established && size == TL_PING_BYTES && bytes[0] == TL_LINE_PING)
    say(line, TL_LINE_PONG, bytes + 1, size - 1, now);
  else if (line->stage == TL_RESPONDING && size && bytes[0] == TL_LINE_GREETING)
    line->stage = TL_ESTABLISHED;
  else
    tl_line_lose(line, goodbye ? goodbye : "MALFORMED_MESSAGE");
  return 0;
}

void tl_line_send(tl_line *line, const uint8_t *bytes, size_t size, double now) {
  if (line->stage == TL_ESTABLISHED) say(line, TL_LINE_PAYLOAD, bytes, size, now);
}

bool tl_line_is_silent(const tl_line *line, double now) {
  return line->token.grant.timeout > 0 && now - line->received_at > line->token.grant.timeout;
}

void tl_line_update(tl_line *line, double now) {
  if (tl_line_is_silent(line, now))
    tl_line_lose(line, line->stage == TL_ESTABLISHED ? "TIMED_OUT" : NULL);
  else if (line->stage == TL_ESTABLISHED && now - line->sent_at >= TL_NETCODE_KEEP_ALIVE_SECONDS)
    say(line, TL_LINE_PAYLOAD, NULL, 0, now);
}

void tl_line_stop(tl_line *line, double now) {
  if (line->stage == TL_RESPONDING || line->stage == TL_ESTABLISHED) say(line, TL_LINE_GOODBYE, NULL, 0, now);
  tl_line_lose(line, "CLOSED");
}
