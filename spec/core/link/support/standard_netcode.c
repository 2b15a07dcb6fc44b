/* Connects each of Tidelock's two ends of netcode to the other end as the standard describes it. That end is written
 * here from the standard alone, on libsodium, and ignores all that the standard says to ignore. */
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

#include "link/netcode/client.h"
#include "link/netcode/server.h"

enum { CHALLENGE = 2, RESPONSE, KEEP_ALIVE, PAYLOAD, DISCONNECT, INBOX_MAX = 64 };

typedef struct message {
  int type;
  size_t size;
  uint8_t bytes[1280];
} message;

static const tl_address host = {{127, 0, 0, 1}, 1, 1}, home = {{127, 0, 0, 1}, 2, 1}, away = {{127, 0, 0, 1}, 3, 1};
static const uint8_t key[TL_KEY_BYTES] = {1}, ticket[TL_TICKET_BYTES] = {2};
static message inbox[INBOX_MAX];
static int inbox_count, ignored;

/* ---- The standard's packets ---- */

static void describe(uint8_t prefix, uint64_t sequence, uint8_t associated[22], uint8_t nonce[12]) {
  memcpy(associated, "NETCODE 1.02\0TIDELOCK", 22);
  associated[21] = prefix;
  for (int i = 0; i < 12; i++) nonce[i] = (uint8_t)(i < 4 ? 0 : sequence >> 8 * (i - 4));
}

static message write_standard(int type, uint64_t sequence, const uint8_t *with, const uint8_t *body, size_t size) {
  message out = {0};
  uint8_t associated[22], nonce[12];
  size_t length = 0;
  for (uint64_t rest = sequence; rest || !length; rest >>= 8) out.bytes[++length] = (uint8_t)rest;
  out.bytes[0] = (uint8_t)(length << 4 | (unsigned)type);
  describe(out.bytes[0], sequence, associated, nonce);
  crypto_aead_chacha20poly1305_ietf_encrypt(out.bytes + 1 + length, NULL, body, size, associated, 22, NULL, nonce,
                                            with);
  out.size = 1 + length + size + 16;
  return out;
}

/* The type is 0 if the packet is to be ignored. */
static message read_standard(const message *in, const uint8_t *with) {
  static const size_t sizes[] = {[CHALLENGE] = 308, [RESPONSE] = 308, [KEEP_ALIVE] = 8, [DISCONNECT] = 0};
  size_t length = in->bytes[0] >> 4;
  message out = {in->bytes[0] & 15, in->size - 1 - length - 16, {0}};
  if (!out.type || out.type >= 7 || length < 1 || length > 8 || in->size < 1 + length + 16)
    return ignored++, (message){0};
  uint64_t sequence = 0;
  for (size_t i = length; i; i--) sequence = sequence << 8 | in->bytes[i];
  uint8_t associated[22], nonce[12];
  describe(in->bytes[0], sequence, associated, nonce);
  if (crypto_aead_chacha20poly1305_ietf_decrypt(out.bytes, NULL, NULL, in->bytes + 1 + length, out.size + 16,
                                                associated, 22, nonce, with) ||
      (out.type == PAYLOAD ? out.size < 1 || out.size > 1200 : out.size != sizes[out.type]))
    return ignored++, (message){0};
  return out;
}

/* The last packet of that type that Tidelock has sent. The inbox is emptied. */
static message take(int type, const uint8_t *with) {
  message found = {0};
  for (int i = 0; i < inbox_count; i++) {
    message next = inbox[i].bytes[0] ? read_standard(&inbox[i], with) : (message){0};
    if (next.type == type) found = next;
  }
  inbox_count = 0;
  return found;
}

/* ---- Tidelock's ends ---- */

static void post(void *context, const tl_address *to, const uint8_t *bytes, size_t size) {
  (void)context, (void)to;
  if (inbox_count == INBOX_MAX) abort();
  memcpy(inbox[inbox_count].bytes, bytes, size);
  inbox[inbox_count++].size = size;
}

static void reply(void *context, const tl_local_address *from, const tl_address *to, const uint8_t *bytes,
                  size_t size) {
  (void)from, post(context, to, bytes, size);
}

static bool is_named(void *context, const tl_connect_info *info) { return (void)context, info; }
static bool has_room(void *context) { return (void)context, true; }

static void *admit(void *context, tl_netcode_connection *conn, const uint8_t user_data[TL_USER_DATA_BYTES],
                   const uint8_t *given) {
  (void)context, (void)user_data;
  conn->is_resumed = given && conn->state_id && !memcmp(given, ticket, sizeof ticket);
  return conn;
}

static void echo(void *context, void *conn, const uint8_t *bytes, size_t size) {
  uint8_t datagram[TL_DATAGRAM_MAX];
  post(context, NULL, datagram, tl_netcode_connection_seal(conn, bytes, size, datagram));
}

static tl_memory memory;
static tl_used_tokens used_tokens;
static tl_netcode_server server = {&memory,
                                   {NULL, reply, is_named, has_room, admit, echo, NULL, NULL},
                                   key,
                                   &used_tokens,
                                   .clients_max = 8,
                                   .handshakes_max = 8,
                                   .rate_max = 10000,
                                   .token_lifetime = 30};

static tl_public_token issue(void) {
  uint8_t bytes[TL_TOKEN_BYTES];
  tl_public_token token;
  tl_token_write(&(tl_private_token){.info = {5, 1, .addresses = {host}}}, key, 0, 30, bytes);
  tl_token_read(bytes, &token);
  return token;
}

static void to_server(const tl_address *from, message in) {
  tl_netcode_server_receive(&server, from, in.bytes, in.size);
}

static size_t to_client(tl_netcode_client *client, message in) {
  tl_netcode_packet payload;
  tl_netcode_client_receive(client, &host, in.bytes, in.size, 0, &payload);
  return payload.size;
}

/* ---- The meetings ---- */

static void play_standard_client(void) {
  tl_public_token token = issue();
  const uint8_t *up = token.info.up_key, *down = token.info.down_key;
  uint64_t sequence = 0;
  tl_netcode_server_receive(&server, &home, token.request, TL_REQUEST_BYTES);
  to_server(&home, write_standard(RESPONSE, sequence++, up, take(CHALLENGE, down).bytes, 308));
  message keep_alive = take(KEEP_ALIVE, down);
  int echoes = 0;
  for (size_t size = 1; size <= 1200; size++) {
    uint8_t body[1200];
    randombytes_buf(body, size);
    to_server(&home, write_standard(PAYLOAD, sequence++, up, body, size));
    message back = take(PAYLOAD, down);
    echoes += back.size == size && !memcmp(back.bytes, body, size);
  }
  to_server(&away, write_standard(KEEP_ALIVE, sequence, up, keep_alive.bytes, 8));
  printf("a standard client: %s, index %d of %d, %d echoes, %d ignored, %d replies to a new address\n",
         keep_alive.type ? "connected" : "refused", keep_alive.bytes[0], keep_alive.bytes[4], echoes, ignored,
         inbox_count);
}

/* Its client index is the number that would tell a Tidelock host's client that it has resumed. */
static void play_standard_server(const uint8_t *held) {
  tl_netcode_client client = {NULL, post, held, .state_id = held != NULL, .token = issue()};
  const uint8_t *up = client.token.info.up_key, *down = client.token.info.down_key;
  uint8_t challenge[308] = {0};
  randombytes_buf(challenge + 8, 300);
  tl_netcode_client_start(&client, 0);
  to_client(&client, write_standard(CHALLENGE, TL_BIT(63), down, challenge, sizeof challenge));
  if (!memcmp(take(RESPONSE, up).bytes, challenge, sizeof challenge))
    to_client(&client, write_standard(KEEP_ALIVE, 0, down, (uint8_t[8]){1, [4] = 2}, 8));
  size_t size = to_client(&client, write_standard(PAYLOAD, 1, down, challenge, 5));
  tl_netcode_client_update(&client, 2);
  bool keeps_alive = take(KEEP_ALIVE, up).type;
  printf("%s a ticket, at a standard server: %s, %s, %zu bytes, %d ignored\n", held ? "with" : "without",
         client.stage == TL_ESTABLISHED && keeps_alive ? "connected" : "refused", client.is_resumed ? "resumed" : "new",
         size, ignored);
}

static void play_both(bool has_state) {
  tl_netcode_client client = {NULL, post, ticket, has_state, .token = issue()};
  tl_address from = {{127, 0, 0, 1}, (uint16_t)(10 + has_state), 1};
  tl_netcode_client_start(&client, 0);
  for (int step = 0; step < 4 && inbox_count; step++) {
    message next = inbox[--inbox_count];
    step % 2 ? (void)to_client(&client, next) : to_server(&from, next);
  }
  printf("%s its state, at a Tidelock host: %s, %s\n", has_state ? "with" : "without",
         client.stage == TL_ESTABLISHED ? "connected" : "refused", client.is_resumed ? "resumed" : "new");
}

int main(void) {
  if (sodium_init() < 0) return 1;
  tl_netcode_server_start(&server);
  play_standard_client();
  play_standard_server(NULL), play_standard_server(ticket);
  play_both(false), play_both(true);
  tl_netcode_server_stop(&server);
  tl_used_tokens_destroy(&used_tokens);
  return 0;
}
