/* Answers one handshake with the challenge of another, as a player who forges a bystander's address would. Other token
 * services give a player the same client id each time, so both handshakes have one. */
#include <sodium.h>
#include <stdio.h>

#include "link/netcode/netcode.h"

typedef struct reply {
  uint8_t bytes[TL_DATAGRAM_MAX];
  size_t size;
} reply;

static void keep_reply(void *context, const tl_address *to, const uint8_t *bytes, size_t size) {
  (void)to;
  reply *last = context;
  memcpy(last->bytes, bytes, last->size = size);
}

static bool is_named(void *context, const tl_grant *grant) { return context && grant; }
static bool has_room(void *context) { return context; }

static void *admit(void *context, tl_netcode_peer *peer, const uint8_t user_data[TL_USER_DATA_BYTES],
                   const uint8_t *ticket) {
  (void)peer, (void)user_data, (void)ticket;
  return context;
}

/* Only client ids have eight bytes. */
static void draw(void *const bytes, const size_t size) {
  randombytes_sysrandom_implementation.buf(bytes, size);
  if (size == sizeof(uint64_t)) memset(bytes, 1, size);
}

static tl_grant request(tl_netcode_server *server, const tl_address *from, tl_opened *challenge) {
  tl_private_token token = {.grant = {.address_count = 1, .addresses = {*from}}};
  tl_public_token read;
  uint8_t bytes[TL_TOKEN_BYTES];
  tl_token_write(&token, server->key, 0, 30, bytes);
  tl_token_read(bytes, &read);
  tl_netcode_server_receive(server, from, read.request, TL_REQUEST_BYTES);
  const reply *last = server->hooks.context;
  tl_netcode_open(last->bytes, last->size, token.grant.down_key, &(tl_replay){0}, challenge);
  return token.grant;
}

static const char *respond(bool borrows) {
  const tl_address own = {{127, 0, 0, 1}, 1, 1}, bystander = {{127, 0, 0, 1}, 2, 1};
  const uint8_t key[TL_KEY_BYTES] = {0};
  reply last = {0};
  tl_memory memory = {0};
  tl_spent spent = {0};
  tl_netcode_server server = {.memory = &memory,
                              .hooks = {&last, keep_reply, is_named, has_room, admit, NULL, NULL},
                              .key = key,
                              .spent = &spent,
                              .clients_max = 2,
                              .handshakes_max = 2};
  tl_netcode_server_start(&server);
  tl_opened challenges[2];
  request(&server, &own, &challenges[1]);
  tl_grant grant = request(&server, &bystander, &challenges[0]);
  uint8_t response[TL_DATAGRAM_MAX];
  size_t size =
      tl_netcode_seal(TL_NETCODE_RESPONSE, 0, grant.up_key, challenges[borrows].bytes, TL_CHALLENGE_BYTES, response);
  tl_netcode_server_receive(&server, &bystander, response, size);
  bool is_admitted = server.connected.count;
  tl_netcode_server_stop(&server);
  tl_spent_destroy(&spent);
  return is_admitted ? "admitted" : "refused";
}

int main(void) {
  static randombytes_implementation source;
  source = randombytes_sysrandom_implementation;
  source.buf = draw;
  if (randombytes_set_implementation(&source) || sodium_init() < 0) return 1;
  printf("own challenge: %s\nother's challenge: %s\n", respond(false), respond(true));
  return 0;
}
