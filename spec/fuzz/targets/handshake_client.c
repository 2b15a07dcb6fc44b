/* Any token, and then a hostile host's side of netcode and of the greeting on a stream. Nothing leaves the process. */
#include "../tokens.h"
#include "link/line.h"
#include "uv/address.h"

enum { TOKEN, RAW, SEALED, LINE, WAIT, VERBS };

/* Of the sealed part, which only the host can read, a seed has nothing. */
enum { SEALED_AT = TL_PREAMBLE_BYTES + 16, GRANT_AT = SEALED_AT + TL_SEALED_PART_BYTES };

typedef struct ends {
  tl_netcode_client netcode;
  tl_line line;
  double now;
} ends;

static void discard_message(void *context, const uint8_t *bytes, size_t size) {
  (void)context, touch_bytes(bytes, size);
}

static void discard_datagram(void *context, const tl_address *to, const uint8_t *bytes, size_t size) {
  char text[TL_ADDRESS_TEXT_MAX];
  tl_address parsed;
  tl_address_format(to, text);
  CHECK(tl_address_parse(text, &parsed, NULL) == TL_OK && !memcmp(&parsed, to, sizeof parsed));
  discard_message(context, bytes, size);
}

static void take_token(ends *client, const pieces *piece) {
  uint8_t bytes[TL_TOKEN_BYTES] = {0};
  for (size_t i = 0; i < piece->size && i + TL_SEALED_PART_BYTES < sizeof bytes; i++)
    bytes[i < SEALED_AT ? i : i + TL_SEALED_PART_BYTES] = piece->body[i];
  tl_public_token token;
  if (!tl_token_read(bytes, &token)) return;
  const uint8_t *ticket = piece->verb / VERBS % 2 ? host_key : NULL;
  client->netcode = (tl_netcode_client){NULL, discard_datagram, ticket, .token = token};
  client->line = (tl_line){NULL, discard_message, token, .ticket = ticket};
  tl_netcode_client_start(&client->netcode, client->now);
  tl_line_start(&client->line, client->now);
  tl_line_greet(&client->line, client->now);
}

static void take_datagram(ends *client, const uint8_t *bytes, size_t size) {
  tl_netcode_client *netcode = &client->netcode;
  tl_opened payload;
  tl_netcode_client_receive(netcode, &netcode->token.grant.addresses[netcode->address_index], bytes, size, client->now,
                            &payload);
  CHECK(payload.size <= TL_PAYLOAD_MAX);
  if (payload.size) tl_netcode_client_send(netcode, payload.bytes, payload.size, client->now);
}

static void run(const uint8_t *bytes, size_t size) {
  ends client = {0};
  EACH_PIECE(piece, bytes, size) {
    uint8_t datagram[TL_DATAGRAM_MAX];
    unsigned verb = piece.verb % VERBS;
    if (verb == TOKEN) take_token(&client, &piece);
    if (!client.line.send) continue;
    if (verb == RAW) take_datagram(&client, piece.body, piece.size);
    if (verb == SEALED)
      take_datagram(&client, datagram, seal_piece(&piece, client.netcode.token.grant.down_key, datagram));
    size_t payload = verb == LINE ? tl_line_receive(&client.line, piece.body, piece.size, client.now) : 0;
    if (payload) tl_line_send(&client.line, piece.body + 1, payload, client.now);
    if (verb != WAIT) continue;
    client.now += (double)piece_word(&piece, 0, 1) / 8;
    tl_netcode_client_update(&client.netcode, client.now);
    tl_line_update(&client.line, client.now);
  }
  touch_text(client.netcode.reason), touch_text(client.line.reason);
  if (client.line.send) tl_netcode_client_stop(&client.netcode, client.now), tl_line_stop(&client.line, client.now);
}

static void sow(void) {
  static const struct {
    tl_netcode_type type;
    size_t size;
  } said[] = {{TL_NETCODE_DENIED, 1},
              {TL_NETCODE_CHALLENGE, TL_CHALLENGE_BYTES},
              {TL_NETCODE_KEEP_ALIVE, 8},
              {TL_NETCODE_PAYLOAD, 20},
              {TL_NETCODE_DISCONNECT, 0}};
  for (unsigned is_raw = 0; is_raw < 2; is_raw++) {
    uint8_t bytes[TL_TOKEN_BYTES], datagram[TL_DATAGRAM_MAX];
    tl_public_token token = make_token(30, bytes);
    memmove(bytes + SEALED_AT, bytes + GRANT_AT, sizeof bytes - GRANT_AT);
    sow_piece(TOKEN + VERBS * is_raw, bytes, SEALED_AT + 128);
    for (size_t i = 0; i < TL_COUNT(said); i++) {
      size_t size = tl_netcode_seal(said[i].type, i, token.grant.down_key, bytes, said[i].size, datagram);
      is_raw ? sow_piece(RAW, datagram, size) : sow_opened(SEALED, datagram, size, token.grant.down_key);
      sow_piece(LINE, (uint8_t[TL_PING_BYTES]){(uint8_t)(i == TL_LINE_PONG ? TL_LINE_PING : i), 1}, TL_PING_BYTES);
      sow_piece(WAIT, (uint8_t[]){5}, 1);
    }
    end_seed();
  }
}

const fuzz_target handshake_client_target = {"handshake_client", run, sow};
