#include <sodium.h>

#include "link/netcode/netcode.h"

/* A handshake ends by this time even if its token never times out. */
#define HANDSHAKE_SECONDS_MAX 60.0

enum { CHALLENGE_TEXT_BYTES = TL_CHALLENGE_BYTES - 8 - TL_MAC_BYTES, HANDSHAKES_MIN = 1024 };

void tl_netcode_server_start(tl_netcode_server *server) {
  randombytes_buf(server->challenge_key, sizeof server->challenge_key);
  randombytes_buf(server->hash_key, sizeof server->hash_key);
  /* Handshake packets share a key with the connection's, so they count in the upper half; and from a random start, so
   * that two hosts in one token never meet. */
  randombytes_buf(&server->sequence, sizeof server->sequence);
  server->sequence = server->sequence >> 2 | TL_BIT(63);
}

static uint64_t hash_of(const tl_netcode_server *server, const tl_address *address) {
  uint64_t hash;
  crypto_shorthash((uint8_t *)&hash, (const uint8_t *)address, sizeof *address, server->hash_key);
  return hash;
}

static tl_netcode_peer *find_peer(const tl_netcode_server *server, const tl_address *address) {
  uint64_t place = tl_map_get(&server->place_of, hash_of(server, address));
  return place ? server->peers.items[place - 1] : NULL;
}

static void remove_peer(tl_netcode_peer *peer) {
  tl_netcode_server *server = peer->server;
  tl_netcode_peer *last = server->peers.items[--server->peers.count];
  server->peers.items[last->place = peer->place] = last;
  tl_map_put(server->memory, &server->place_of, hash_of(server, &last->address), last->place + 1);
  tl_map_remove(&server->place_of, hash_of(server, &peer->address));
  if (peer->session) tl_map_remove(&server->connected, peer->client_id);
  sodium_memzero(peer, sizeof *peer);
  tl_release(server->memory, peer);
}

static void send_sealed(tl_netcode_peer *peer, tl_netcode_type type, const uint8_t *bytes, size_t size) {
  tl_netcode_server *server = peer->server;
  uint8_t datagram[TL_DATAGRAM_MAX];
  uint64_t sequence = type < TL_NETCODE_KEEP_ALIVE ? server->sequence++ : peer->sequence++;
  server->hooks.send(server->hooks.context, &peer->address, datagram,
                     tl_netcode_seal(type, sequence, peer->down_key, bytes, size, datagram));
  peer->sent_at = server->now;
}

static void send_keep_alive(tl_netcode_peer *peer) {
  uint32_t body[2] = {peer->place % peer->server->clients_max, peer->server->clients_max};
  send_sealed(peer, TL_NETCODE_KEEP_ALIVE, (const uint8_t *)body, sizeof body);
}

void tl_netcode_peer_send(tl_netcode_peer *peer, const uint8_t *bytes, size_t size) {
  if (!peer->is_confirmed) send_keep_alive(peer);
  send_sealed(peer, TL_NETCODE_PAYLOAD, bytes, size);
}

static tl_verdict deny(tl_netcode_peer *peer) {
  send_sealed(peer, TL_NETCODE_DENIED, NULL, 0);
  return TL_DENIED;
}

static void send_challenge(tl_netcode_peer *peer, const tl_private_token *token) {
  tl_netcode_server *server = peer->server;
  uint8_t body[TL_CHALLENGE_BYTES] = {0}, nonce[12], *text = body + 8;
  memcpy(body, &server->challenge_sequence, 8);
  memcpy(text, &token->client_id, 8);
  memcpy(text + 8, token->user_data, TL_USER_DATA_BYTES);
  tl_netcode_nonce(server->challenge_sequence++, nonce);
  crypto_aead_chacha20poly1305_ietf_encrypt(text, NULL, text, CHALLENGE_TEXT_BYTES, NULL, 0, NULL, nonce,
                                            server->challenge_key);
  send_sealed(peer, TL_NETCODE_CHALLENGE, body, sizeof body);
}

/* The token is spent from here on: only this handshake may present it again. */
static tl_netcode_peer *add_peer(tl_netcode_server *server, const tl_address *from, const tl_private_token *token,
                                 tl_spent_token spent) {
  tl_memory *memory = server->memory;
  if (server->peers.count - server->connected.count >= server->clients_max + HANDSHAKES_MIN ||
      !tl_reserve(memory, &server->peers, server->peers.count + 1) ||
      !tl_reserve(memory, &server->spent, server->spent.count + 1) || !tl_map_reserve(memory, &server->place_of, 1) ||
      !tl_map_reserve(memory, &server->spent_macs, 1))
    return NULL;
  tl_netcode_peer *peer = tl_allocate(memory, sizeof *peer);
  if (!peer) return NULL;
  *peer = (tl_netcode_peer){.server = server,
                            .address = *from,
                            .client_id = token->client_id,
                            .token_mac = spent.mac,
                            .place = server->peers.count,
                            .timeout = token->grant.timeout,
                            .began = server->now};
  memcpy(peer->up_key, token->grant.up_key, TL_KEY_BYTES);
  memcpy(peer->down_key, token->grant.down_key, TL_KEY_BYTES);
  server->peers.items[server->peers.count++] = peer;
  server->spent.items[server->spent.count++] = spent;
  tl_map_put(memory, &server->place_of, hash_of(server, from), server->peers.count);
  tl_map_put(memory, &server->spent_macs, spent.mac, 1);
  return peer;
}

static bool names_this_server(const tl_netcode_server *server, const tl_grant *grant) {
  for (uint32_t i = 0; i < grant->address_count; i++)
    if (!memcmp(&grant->addresses[i], &server->address, sizeof server->address)) return true;
  return false;
}

static tl_verdict take_request(tl_netcode_server *server, tl_netcode_peer *peer, const tl_address *from,
                               const uint8_t *bytes, size_t size) {
  tl_private_token token;
  tl_spent_token spent;
  tl_verdict verdict = tl_request_open(bytes, size, server->key, server->unix_time, &token, &spent.expires);
  if (verdict != TL_ACCEPTED) return verdict;
  if (!names_this_server(server, &token.grant)) return TL_FORGED;
  if ((peer && peer->session) || tl_map_get(&server->connected, token.client_id)) return TL_REPLAYED;
  memcpy(&spent.mac, bytes + size - sizeof spent.mac, sizeof spent.mac);
  if (!peer || peer->token_mac != spent.mac) {
    if (tl_map_get(&server->spent_macs, spent.mac)) return TL_REPLAYED;
    if (peer) remove_peer(peer);
    if (!(peer = add_peer(server, from, &token, spent))) return TL_DENIED;
  }
  if (!server->hooks.has_room(server->hooks.context)) return deny(peer);
  send_challenge(peer, &token);
  return TL_ACCEPTED;
}

static tl_verdict take_response(tl_netcode_peer *peer, const uint8_t *body) {
  tl_netcode_server *server = peer->server;
  uint8_t text[CHALLENGE_TEXT_BYTES], nonce[12];
  uint64_t sequence;
  memcpy(&sequence, body, sizeof sequence);
  tl_netcode_nonce(sequence, nonce);
  if (crypto_aead_chacha20poly1305_ietf_decrypt(text, NULL, NULL, body + 8, TL_CHALLENGE_BYTES - 8, NULL, 0, nonce,
                                                server->challenge_key) ||
      memcmp(text, &peer->client_id, sizeof peer->client_id) != 0)
    return TL_FORGED;
  if (peer->session) return peer->is_confirmed ? TL_REPLAYED : TL_ACCEPTED;
  if (tl_map_get(&server->connected, peer->client_id)) return TL_REPLAYED;
  if (!server->hooks.has_room(server->hooks.context) || !tl_map_reserve(server->memory, &server->connected, 1) ||
      !(peer->session = server->hooks.connect(server->hooks.context, peer, text + 8)))
    return deny(peer);
  tl_map_put(server->memory, &server->connected, peer->client_id, 1);
  peer->received_at = server->now;
  send_keep_alive(peer);
  return TL_ACCEPTED;
}

static void drop_peer(tl_netcode_peer *peer) {
  if (peer->session) peer->server->hooks.disconnect(peer->server->hooks.context, peer->session);
  remove_peer(peer);
}

tl_verdict tl_netcode_server_receive(tl_netcode_server *server, const tl_address *from, const uint8_t *bytes,
                                     size_t size) {
  tl_netcode_peer *peer = find_peer(server, from);
  if (size && bytes[0] == TL_NETCODE_REQUEST) return take_request(server, peer, from, bytes, size);
  tl_opened opened;
  tl_verdict verdict = tl_netcode_open(bytes, size, peer ? peer->up_key : NULL, peer ? &peer->replay : NULL, &opened);
  if (verdict != TL_ACCEPTED || !peer) return verdict;
  if (opened.type == TL_NETCODE_RESPONSE) return take_response(peer, opened.bytes);
  if (opened.type < TL_NETCODE_KEEP_ALIVE) return TL_MALFORMED;
  if (!peer->session) return TL_ACCEPTED;
  peer->received_at = server->now;
  peer->is_confirmed = true;
  if (opened.type == TL_NETCODE_PAYLOAD)
    server->hooks.receive(server->hooks.context, peer->session, opened.bytes, opened.size);
  if (opened.type == TL_NETCODE_DISCONNECT) {
    /* The keys stay a moment, so that the other copies of the goodbye are not taken for forgeries. */
    server->hooks.disconnect(server->hooks.context, peer->session);
    tl_map_remove(&server->connected, peer->client_id);
    peer->session = NULL;
    peer->client_id = ~peer->client_id;
    peer->token_mac = ~peer->token_mac;
    peer->began = server->now;
    peer->timeout = 1;
  }
  return TL_ACCEPTED;
}

static void say_goodbye(tl_netcode_peer *peer) {
  for (int copy = 0; peer->session && copy < TL_DISCONNECT_COPIES; copy++)
    send_sealed(peer, TL_NETCODE_DISCONNECT, NULL, 0);
}

static bool has_timed_out(const tl_netcode_peer *peer, double now) {
  if (!peer->session) return now - peer->began > (peer->timeout > 0 ? peer->timeout : HANDSHAKE_SECONDS_MAX);
  return peer->timeout > 0 && now - peer->received_at > peer->timeout;
}

void tl_netcode_server_update(tl_netcode_server *server) {
  for (uint32_t i = server->peers.count; i--;) {
    tl_netcode_peer *peer = server->peers.items[i];
    if (peer->is_unwanted) say_goodbye(peer);
    if (peer->is_unwanted || has_timed_out(peer, server->now))
      drop_peer(peer);
    else if (peer->session && server->now - peer->sent_at >
                                  (peer->is_confirmed ? TL_NETCODE_KEEP_ALIVE_SECONDS : TL_NETCODE_RESEND_SECONDS))
      send_keep_alive(peer);
  }
  for (uint32_t i = server->spent.count; i--;) {
    if (server->spent.items[i].expires > server->unix_time) continue;
    tl_map_remove(&server->spent_macs, server->spent.items[i].mac);
    server->spent.items[i] = server->spent.items[--server->spent.count];
  }
}

void tl_netcode_server_stop(tl_netcode_server *server) {
  while (server->peers.count) {
    tl_netcode_peer *peer = server->peers.items[0];
    say_goodbye(peer);
    remove_peer(peer);
  }
  tl_release(server->memory, server->peers.items);
  tl_release(server->memory, server->spent.items);
  tl_map_destroy(server->memory, &server->place_of);
  tl_map_destroy(server->memory, &server->connected);
  tl_map_destroy(server->memory, &server->spent_macs);
  sodium_memzero(server->key, sizeof server->key);
}
