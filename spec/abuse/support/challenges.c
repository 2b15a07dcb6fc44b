/* Answers one handshake with the challenge of another, as a player who forges a bystander's address would. */
#include <sodium.h>
#include <stdio.h>

#include "link/netcode/server.h"

typedef struct reply {
  uint8_t bytes[TL_DATAGRAM_MAX];
  size_t size;
} reply;

static void keep_reply(void *context, const tl_local_address *from, const tl_address *to, const uint8_t *bytes,
                       size_t size) {
  (void)from, (void)to;
  reply *last = context;
  memcpy(last->bytes, bytes, last->size = size);
}

static bool is_named(void *context, const tl_connect_info *info) { return context && info; }
static bool has_room(void *context) { return context; }

static void *admit(void *context, tl_netcode_connection *peer, const uint8_t user_data[TL_USER_DATA_BYTES],
                   const uint8_t *ticket) {
  (void)peer, (void)user_data, (void)ticket;
  return context;
}

static void request(tl_netcode_server *server, const tl_public_token *token, const tl_address *from,
                    tl_netcode_packet *challenge) {
  tl_netcode_server_receive(server, from, token->request, TL_REQUEST_BYTES);
  const reply *last = server->hooks.context;
  tl_netcode_open(last->bytes, last->size, token->info.down_key, &(tl_replay_window){0}, challenge);
}

static const char *respond(bool borrows) {
  const tl_address own = {{127, 0, 0, 1}, 1, 1}, bystander = {{127, 0, 0, 1}, 2, 1};
  const uint8_t key[TL_KEY_BYTES] = {0};
  reply last = {0};
  tl_memory memory = {0};
  tl_used_tokens used_tokens = {0};
  tl_netcode_server server = {.memory = &memory,
                              .hooks = {&last, keep_reply, is_named, has_room, admit, NULL, NULL, NULL},
                              .key = key,
                              .used_tokens = &used_tokens,
                              .clients_max = 2,
                              .handshakes_max = 2,
                              .token_lifetime = 30};
  tl_netcode_server_start(&server);
  tl_public_token token;
  uint8_t bytes[TL_TOKEN_BYTES];
  tl_token_write(&(tl_private_token){.info = {.address_count = 1, .addresses = {own}}}, key, 0, 30, bytes);
  tl_token_read(bytes, &token);
  tl_netcode_packet challenges[2];
  request(&server, &token, &own, &challenges[1]);
  request(&server, &token, &bystander, &challenges[0]);
  uint8_t response[TL_DATAGRAM_MAX];
  size_t size = tl_netcode_seal(TL_NETCODE_RESPONSE, 0, token.info.up_key, challenges[borrows].bytes,
                                TL_CHALLENGE_BYTES, response);
  tl_netcode_server_receive(&server, &bystander, response, size);
  bool is_admitted = server.connected.count;
  tl_netcode_server_stop(&server);
  tl_used_tokens_destroy(&used_tokens);
  return is_admitted ? "admitted" : "refused";
}

int main(void) {
  if (sodium_init() < 0) return 1;
  printf("own challenge: %s\nother's challenge: %s\n", respond(false), respond(true));
  return 0;
}
