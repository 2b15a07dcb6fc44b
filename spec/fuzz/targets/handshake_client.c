/* Any token, and then a hostile host's side of netcode and of the greeting on a stream. Nothing leaves the process. */
#include "../tokens.h"
#include "link/happy_eyeballs.h"
#include "link/netcode/client.h"
#include "uv/address.h"

/* What is left of a verb chooses the address. */
enum { TOKEN, RAW, SEALED, LINE, WAIT, CLOSE, VERBS };

/* Of the sealed part, which only the host can read, a seed has nothing. */
enum { SEALED_AT = TL_PREAMBLE_BYTES + 16, GRANT_AT = SEALED_AT + TL_SEALED_PART_BYTES };

typedef struct ends {
  tl_netcode_client netcode;
  tl_stream_client line;
  tl_happy_eyeballs race;
  enum { ABSENT, OPENING, OPEN } streams[TL_HAPPY_EYEBALLS_MAX];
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

static bool dial(void *context, uint32_t index) {
  ends *client = context;
  CHECK(index < client->race.count && client->streams[index] == ABSENT);
  client->streams[index] = OPENING;
  return true;
}

static void hang_up(void *context, uint32_t index) {
  ends *client = context;
  CHECK(client->streams[index] != ABSENT);
  client->streams[index] = ABSENT;
}

static void take_token(ends *client, const pieces *piece) {
  uint8_t bytes[TL_TOKEN_BYTES] = {0};
  for (size_t i = 0; i < piece->size && i + TL_SEALED_PART_BYTES < sizeof bytes; i++)
    bytes[i < SEALED_AT ? i : i + TL_SEALED_PART_BYTES] = piece->body[i];
  tl_public_token token;
  if (!tl_token_read(bytes, &token)) return;
  const uint8_t *ticket = piece->verb / VERBS % 2 ? host_key : NULL;
  client->netcode = (tl_netcode_client){NULL, discard_datagram, ticket, .token = token};
  client->line = (tl_stream_client){client, discard_message, token, .ticket = ticket};
  client->race = (tl_happy_eyeballs){&client->line, dial, hang_up, .count = token.info.address_count};
  memset(client->streams, 0, sizeof client->streams);
  tl_netcode_client_start(&client->netcode, client->now);
  dial(client, 0);
  tl_happy_eyeballs_start(&client->race, client->now);
}

static void take_message(ends *client, uint32_t index, const pieces *piece) {
  if (client->streams[index] == OPENING) {
    client->streams[index] = OPEN;
    tl_happy_eyeballs_opened(&client->race, index, client->now);
  }
  if (client->streams[index] != OPEN) return;
  size_t payload = tl_happy_eyeballs_receive(&client->race, index, piece->body, piece->size, client->now);
  if (payload) tl_stream_client_send(&client->line, piece->body + 1, payload, client->now);
  for (uint32_t i = 0; client->line.stage == TL_ESTABLISHED && i < client->race.count; i++)
    CHECK(client->streams[i] == (i == client->race.current ? OPEN : ABSENT));
}

static void take_datagram(ends *client, uint32_t index, const uint8_t *bytes, size_t size) {
  tl_netcode_client *netcode = &client->netcode;
  tl_netcode_packet payload;
  tl_netcode_client_receive(netcode, &netcode->token.info.addresses[index], bytes, size, client->now, &payload);
  CHECK(payload.size <= TL_PAYLOAD_MAX && netcode->address_index < netcode->token.info.address_count);
  if (payload.size) tl_netcode_client_send(netcode, payload.bytes, payload.size, client->now);
}

static void run(const uint8_t *bytes, size_t size) {
  ends client = {0};
  EACH_PIECE(piece, bytes, size) {
    uint8_t datagram[TL_DATAGRAM_MAX];
    unsigned verb = piece.verb % VERBS;
    if (verb == TOKEN) take_token(&client, &piece);
    if (!client.line.send) continue;
    uint32_t index = piece.verb / VERBS % client.race.count;
    if (verb == RAW) take_datagram(&client, index, piece.body, piece.size);
    if (verb == SEALED)
      take_datagram(&client, index, datagram, seal_piece(&piece, client.netcode.token.info.down_key, datagram));
    if (verb == LINE) take_message(&client, index, &piece);
    if (verb == CLOSE && client.streams[index] != ABSENT)
      hang_up(&client, index), tl_happy_eyeballs_closed(&client.race, index, NULL, client.now);
    if (verb != WAIT) continue;
    client.now += (double)piece_word(&piece, 0, 1) / 8;
    tl_netcode_client_update(&client.netcode, client.now);
    tl_happy_eyeballs_update(&client.race, client.now);
  }
  touch_text(client.netcode.reason), touch_text(client.line.reason);
  if (client.line.send)
    tl_netcode_client_stop(&client.netcode, client.now), tl_stream_client_stop(&client.line, client.now);
}

static void sow(void) {
  static const struct {
    tl_netcode_type type;
    size_t size;
  } said[] = {
      {TL_NETCODE_DENIED, 1},   {TL_NETCODE_CHALLENGE, TL_CHALLENGE_BYTES},           {TL_NETCODE_KEEP_ALIVE, 8},
      {TL_NETCODE_PAYLOAD, 20}, {TL_NETCODE_PATH_CHALLENGE, TL_PATH_CHALLENGE_BYTES}, {TL_NETCODE_DISCONNECT, 0}};
  for (unsigned is_raw = 0; is_raw < 2; is_raw++) {
    uint8_t bytes[TL_TOKEN_BYTES], datagram[TL_DATAGRAM_MAX];
    tl_public_token token = make_token(30, bytes);
    memmove(bytes + SEALED_AT, bytes + GRANT_AT, sizeof bytes - GRANT_AT);
    sow_piece(TOKEN + VERBS * is_raw, bytes, SEALED_AT + 128);
    if (is_raw) sow_piece(WAIT, (uint8_t[]){3}, 1), sow_text(CLOSE + VERBS, "");
    /* The second seed's challenge is a Tidelock host's. */
    if (is_raw) memcpy(bytes, &(uint64_t){TL_FIRST_CHALLENGE}, 8);
    for (size_t i = 0; i < TL_COUNT(said); i++) {
      size_t size = tl_netcode_seal(said[i].type, i, token.info.down_key, bytes, said[i].size, datagram);
      unsigned address = said[i].type == TL_NETCODE_PATH_CHALLENGE ? VERBS * is_raw : 0;
      is_raw ? sow_piece(RAW + address, datagram, size) : sow_opened(SEALED, datagram, size, token.info.down_key);
      sow_piece(LINE, (uint8_t[TL_PING_BYTES]){(uint8_t)(i == TL_STREAM_PONG ? TL_STREAM_PING : i), 1}, TL_PING_BYTES);
      sow_piece(WAIT, (uint8_t[]){5}, 1);
    }
    end_seed();
  }
}

const fuzz_target handshake_client_target = {"handshake_client", run, sow};
