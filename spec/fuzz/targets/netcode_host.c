/* netcode's server, against raw datagrams and against ones that are well sealed but hold anything. */
#include <sodium.h>

#include "../tokens.h"
#include "link/netcode/client.h"
#include "link/netcode/server.h"

/* The rest of the verb's byte chooses among the senders, and then the address that one strays to. */
enum { RAW, REQUEST, SEALED, WAIT, STRAY, ANSWER, VERBS };
enum {
  SENDERS = 4,
  CLIENTS_MAX = 2,
  TEXT_BYTES = TL_SEALED_TOKEN_BYTES - TL_MAC_BYTES,
  TEXT_AT = 1 + TL_TOKEN_ASSOCIATED_BYTES + TL_TOKEN_NONCE_BYTES
};

static const tl_address senders[SENDERS] = {
    {{127, 0, 0, 1}, 2, 1}, {{127, 0, 0, 1}, 3, 1}, {{[15] = 1}, 2, 2}, {{[10] = 255, 255, 127, 0, 0, 2}, 2, 2}};
static tl_netcode_server server;
static tl_used_tokens used_tokens;
static unsigned sessions, moves;
static size_t replied;
static tl_netcode_client *listening; /* while sowing */
static tl_bytes reply;
static tl_netcode_packet challenge; /* the last path challenge */
static const tl_netcode_connection *straying;

static void send_reply(void *context, const tl_local_address *from, const tl_address *to, const uint8_t *bytes,
                       size_t size) {
  (void)context, (void)from, (void)to;
  replied += size;
  if (straying && (*bytes & 15) == TL_NETCODE_PATH_CHALLENGE)
    tl_netcode_decrypt(bytes, size, straying->down_key, &challenge);
  reply.count = 0;
  if (listening) CHECK(tl_append(&heap, &reply, bytes, size));
}

static bool is_named(void *context, const tl_connect_info *info) {
  return (void)context, !memcmp(info->addresses, &host_address, sizeof host_address);
}

static bool has_room(void *context) { return (void)context, sessions < CLIENTS_MAX; }

static void *admit(void *context, tl_netcode_connection *peer, const uint8_t user_data[TL_USER_DATA_BYTES],
                   const uint8_t *ticket) {
  touch_bytes(user_data, TL_USER_DATA_BYTES), touch_bytes(ticket, ticket ? TL_TICKET_BYTES : 0);
  return has_room(context) ? (sessions++, peer) : NULL;
}

static void echo(void *context, void *peer, const uint8_t *bytes, size_t size) {
  (void)context;
  uint8_t datagram[TL_DATAGRAM_MAX];
  CHECK(size && size <= TL_PAYLOAD_MAX);
  tl_netcode_connection_seal(peer, bytes, size, datagram);
  ((tl_netcode_connection *)peer)->must_drop |= *bytes == 'k';
}

static void dismiss(void *context, void *peer, bool has_timed_out) {
  (void)context, (void)peer, (void)has_timed_out;
  CHECK(sessions--);
}

static void start(void) {
  used_tokens = (tl_used_tokens){0}, sessions = 0, challenge = (tl_netcode_packet){0};
  server = (tl_netcode_server){&heap,
                               {NULL, send_reply, is_named, has_room, admit, echo, dismiss, NULL},
                               host_key,
                               &used_tokens,
                               CLIENTS_MAX,
                               .handshakes_max = 3,
                               .rate_max = 8,
                               .per_address_max = 1,
                               .token_lifetime = 30};
  tl_netcode_server_start(&server);
}

static void stop(void) {
  tl_netcode_server_stop(&server);
  tl_used_tokens_destroy(&used_tokens);
}

static const tl_netcode_connection *peer_at(const tl_address *address) {
  for (uint32_t i = 0; i < server.connections.count; i++)
    if (!memcmp(&server.connections.items[i]->address, address, sizeof *address)) return server.connections.items[i];
  return NULL;
}

static const tl_netcode_connection *session_at(const tl_address *address) {
  for (uint32_t i = 0; i < server.connections.count; i++)
    if (server.connections.items[i]->session && tl_address_equal(&server.connections.items[i]->address, address))
      return server.connections.items[i];
  return NULL;
}

static void receive(const tl_address *from, const uint8_t *bytes, size_t size) {
  bool is_proven = session_at(from);
  replied = 0;
  tl_netcode_server_receive(&server, from, bytes, size);
  CHECK(is_proven || replied <= size);
}

/* Sends a packet of the client at `home` from another address. An answer repeats the last challenge. */
static void stray(const tl_address *home, const tl_address *from, pieces *piece, bool answers) {
  if (!(straying = session_at(home))) return;
  uint8_t datagram[TL_DATAGRAM_MAX];
  uint64_t client_id = straying->client_id;
  if (answers && piece->size >= 9 + TL_PATH_CHALLENGE_BYTES)
    memcpy(piece->body + 9, challenge.bytes, TL_PATH_CHALLENGE_BYTES);
  receive(from, datagram, seal_piece(piece, straying->up_key, datagram));
  straying = NULL;
  bool has_moved = false;
  for (uint32_t i = 0; i < server.connections.count; i++)
    has_moved |= server.connections.items[i]->client_id == client_id && server.connections.items[i]->session &&
                 !tl_address_equal(&server.connections.items[i]->address, home);
  CHECK(!has_moved || (piece_word(piece, 0, 1) & 15) == TL_NETCODE_PATH_RESPONSE);
  moves += has_moved;
}

static void check_indexes(void) {
  uint64_t counted = 0, chained = 0, indexed = 0;
  for (uint32_t i = 0; i < server.per_network.capacity; i++) {
    CHECK(server.per_network.entries[i].value <= server.per_address_max);
    counted += server.per_network.entries[i].value;
  }
  for (uint32_t i = 0; i < server.by_block.capacity; i++)
    for (const tl_netcode_connection *conn = (void *)(uintptr_t)server.by_block.entries[i].value; conn;
         conn = conn->next_in_block)
      CHECK(conn->session), chained++;
  for (uint32_t i = 0; i < server.connections.count; i++) indexed += server.connections.items[i]->block != 0;
  CHECK(counted == sessions && chained == indexed);
}

/* The body is an expiry of one byte, and the private part of a token. */
static void request(const tl_address *from, const pieces *piece) {
  uint8_t bytes[TL_REQUEST_BYTES] = {0}, *text = bytes + TEXT_AT;
  tl_writer writer = {.bytes = bytes, .bits = 8};
  tl_put_preamble(&writer);
  tl_put_wide(&writer, piece_word(piece, 0, 1), 64);
  if (piece->size) memcpy(text, piece->body + 1, (size_t)tl_min((int64_t)piece->size - 1, TEXT_BYTES));
  crypto_aead_xchacha20poly1305_ietf_encrypt(text, NULL, text, TEXT_BYTES, bytes + 1, TL_TOKEN_ASSOCIATED_BYTES, NULL,
                                             text - TL_TOKEN_NONCE_BYTES, host_key);
  receive(from, bytes, sizeof bytes);
}

static void run(const uint8_t *bytes, size_t size) {
  start();
  EACH_PIECE(piece, bytes, size) {
    const tl_address *from = &senders[piece.verb / VERBS % SENDERS];
    uint8_t datagram[TL_DATAGRAM_MAX];
    switch (piece.verb % VERBS) {
      case RAW: receive(from, piece.body, piece.size); break;
      case REQUEST: request(from, &piece); break;
      case SEALED:
        receive(from, datagram, seal_piece(&piece, peer_at(from) ? peer_at(from)->up_key : host_key, datagram));
        break;
      case STRAY:
      case ANSWER:
        stray(from, &senders[piece.verb / VERBS / SENDERS % SENDERS], &piece, piece.verb % VERBS == ANSWER);
        break;
      default:
        server.clock.now = server.now += (double)piece_word(&piece, 0, 1) / 8;
        tl_netcode_server_update(&server);
        tl_used_tokens_expire(&used_tokens, server.clock.now, server.now);
    }
    CHECK(server.connected.count == sessions && server.by_address.count <= server.connections.count);
    CHECK(server.newest_of.count <= server.connections.count - sessions);
    check_indexes();
  }
  stop();
}

static void sow_request(unsigned verb, const uint8_t *bytes) {
  uint8_t body[1 + TEXT_BYTES] = {bytes[1 + TL_PREAMBLE_BYTES]};
  CHECK(!crypto_aead_xchacha20poly1305_ietf_decrypt(body + 1, NULL, NULL, bytes + TEXT_AT, TL_SEALED_TOKEN_BYTES,
                                                    bytes + 1, TL_TOKEN_ASSOCIATED_BYTES,
                                                    bytes + TEXT_AT - TL_TOKEN_NONCE_BYTES, host_key));
  sow_piece(verb, body, 128);
}

/* The last sender's datagrams are sown as they are, and the others' opened. */
static void overhear(void *sender, const tl_address *to, const uint8_t *bytes, size_t size) {
  (void)to;
  unsigned verb = VERBS * (unsigned)((const tl_address *)sender - senders);
  if (sender == &senders[SENDERS - 1])
    sow_piece(verb + RAW, bytes, size);
  else if (*bytes == TL_NETCODE_REQUEST)
    sow_request(verb + REQUEST, bytes);
  else
    sow_opened(verb + SEALED, bytes, size, listening->token.info.up_key);
  receive(sender, bytes, size);
}

/* Returns the client's next sequence. */
static uint64_t sow_visit(unsigned sender, bool leaves) {
  uint8_t token[TL_TOKEN_BYTES];
  tl_netcode_client client = {(void *)&senders[sender], overhear, sender % 2 ? host_key : NULL,
                              .token = make_token(30, token)};
  listening = &client;
  tl_netcode_client_start(&client, 0);
  for (int step = 0; step < 2; step++)
    tl_netcode_client_receive(&client, &host_address, reply.items, reply.count, 0, &(tl_netcode_packet){0});
  CHECK(client.stage == TL_ESTABLISHED || !leaves);
  tl_netcode_client_send(&client, (const uint8_t *)"hello", 5, 0);
  sow_piece(WAIT, (uint8_t[]){5}, 1);
  if (leaves) tl_netcode_client_stop(&client, 0);
  listening = NULL;
  return client.sequence;
}

static void sow_move(unsigned sender, unsigned to, uint64_t sequence, uint8_t flags) {
  uint8_t body[9 + 8] = {TL_NETCODE_KEEP_ALIVE, [9] = flags, [9 + TL_PATH_CHALLENGE_BYTES] = flags};
  for (unsigned verb = STRAY; verb <= ANSWER; verb++, sequence++) {
    pieces piece = {.body = body, .size = verb == STRAY ? sizeof body : 9 + TL_PATH_RESPONSE_BYTES};
    if (verb == ANSWER) body[0] = TL_NETCODE_PATH_RESPONSE;
    memcpy(body + 1, &sequence, sizeof sequence);
    sow_piece(verb + VERBS * (sender + SENDERS * to), body, piece.size);
    stray(&senders[sender], &senders[to], &piece, verb == ANSWER);
  }
}

static void sow(void) {
  for (unsigned sender = 0; sender < SENDERS; sender++) start(), sow_visit(sender, true), stop(), end_seed();
  for (int flags = 0; flags <= TL_CLIENT_CUT_OFF; flags++) {
    start(), moves = 0;
    uint64_t sequence = sow_visit(0, false);
    sow_move(0, 2, sequence, (uint8_t)flags), sow_move(2, 1, sequence + TL_BIT(24), 0);
    CHECK(moves == 2);
    stop(), end_seed();
  }
  start();
  for (unsigned sender = 0; sender < SENDERS; sender++) sow_visit(sender, false);
  stop(), end_seed();
}

const fuzz_target netcode_host_target = {"netcode_host", run, sow};
