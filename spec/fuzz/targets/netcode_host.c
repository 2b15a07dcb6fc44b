/* netcode's server, against raw datagrams and against ones that are well sealed but hold anything. */
#include <sodium.h>

#include "../tokens.h"
#include "link/netcode/client.h"
#include "link/netcode/server.h"

/* The rest of the verb's byte chooses among the senders. */
enum { RAW, REQUEST, SEALED, WAIT, VERBS };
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
static unsigned sessions;
static size_t replied;
static tl_netcode_client *listening; /* while sowing */
static tl_bytes reply;

static void send_reply(void *context, const tl_local_address *from, const tl_address *to, const uint8_t *bytes,
                       size_t size) {
  (void)context, (void)from, (void)to;
  replied += size;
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
  used_tokens = (tl_used_tokens){0}, sessions = 0;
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

static void receive(const tl_address *from, const uint8_t *bytes, size_t size) {
  bool is_proven = peer_at(from) && peer_at(from)->session;
  replied = 0;
  tl_netcode_server_receive(&server, from, bytes, size);
  CHECK(is_proven || replied <= size);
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
      default:
        server.clock.now = server.now += (double)piece_word(&piece, 0, 1) / 8;
        tl_netcode_server_update(&server);
        tl_used_tokens_expire(&used_tokens, server.clock.now, server.now);
    }
    CHECK(server.connected.count == sessions && server.by_address.count <= server.connections.count);
    CHECK(server.newest_of.count <= server.connections.count - sessions);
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

static void sow_visit(unsigned sender, bool leaves) {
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
}

static void sow(void) {
  for (unsigned sender = 0; sender < SENDERS; sender++) start(), sow_visit(sender, true), stop(), end_seed();
  start();
  for (unsigned sender = 0; sender < SENDERS; sender++) sow_visit(sender, false);
  stop(), end_seed();
}

const fuzz_target netcode_host_target = {"netcode_host", run, sow};
