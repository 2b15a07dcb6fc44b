#include <sodium.h>

#include "link/netcode/server.h"

/* A handshake ends by this time even if its token never times out. */
#define HANDSHAKE_SECONDS_MAX 60.0

/* The keys of an ended connection are kept this long, so that packets still in flight are not counted as forged. */
enum { LINGER_SECONDS = 1 };

/* Whoever overhears a request can repeat it from any number of addresses. */
enum { HANDSHAKES_PER_TOKEN = 4 };

/* A challenge holds the client id, the user data and the token's mac. */
enum { CHALLENGE_TEXT_BYTES = TL_CHALLENGE_BYTES - 8 - TL_MAC_BYTES, CHALLENGE_MAC_AT = 8 + TL_USER_DATA_BYTES };

void tl_netcode_server_start(tl_netcode_server *server) {
  randombytes_buf(server->challenge_key, sizeof server->challenge_key);
  randombytes_buf(server->hash_key, sizeof server->hash_key);
  /* Handshake packets use the same key as the connection's packets, so their sequence numbers come from the upper half
   * of the range. The start is random, so that two listeners, or two runs of one, never reuse a nonce. */
  randombytes_buf(&server->sequence, sizeof server->sequence);
  server->sequence = server->sequence >> 2 | TL_BIT(63);
}

static tl_netcode_peer *find_peer(const tl_netcode_server *server, const tl_address *address) {
  uint64_t index = tl_map_get(&server->place_of, tl_address_hash(address, server->hash_key));
  return index ? server->peers.items[index - 1] : NULL;
}

static void uncount(tl_netcode_peer *peer) {
  TL_ASSERT(tl_map_get(&peer->server->connected, peer->client_id));
  tl_netcode_server *server = peer->server;
  tl_map_count(server->memory, &server->per_network, tl_network_hash(&peer->address, server->hash_key), -1);
  tl_map_remove(&server->connected, peer->client_id);
}

static void linger(tl_netcode_peer *peer) {
  peer->began = peer->server->now;
  peer->timeout = LINGER_SECONDS;
}

void tl_netcode_peer_retire(tl_netcode_peer *peer) {
  TL_ASSERT(peer->session);
  uncount(peer);
  peer->session = NULL;
  linger(peer);
}

static tl_netcode_peer *newest_handshake(const tl_netcode_server *server, uint64_t mac) {
  return (tl_netcode_peer *)(uintptr_t)tl_map_get(&server->newest_of, mac);
}

/* Takes the connection off its token's list of handshakes, if it is there. */
static void unlink_handshake(tl_netcode_peer *peer) {
  tl_netcode_server *server = peer->server;
  tl_netcode_peer *newest = newest_handshake(server, peer->stamp.mac);
  for (tl_netcode_peer *newer = newest; newer; newer = newer->older)
    if (newer->older == peer) newer->older = peer->older;
  if (newest != peer) return;
  tl_map_remove(&server->newest_of, peer->stamp.mac);
  if (peer->older) tl_map_put(server->memory, &server->newest_of, peer->stamp.mac, (uintptr_t)peer->older);
}

static void remove_peer(tl_netcode_peer *peer) {
  TL_ASSERT(peer->server->peers.items[peer->index] == peer);
  tl_netcode_server *server = peer->server;
  tl_netcode_peer *last = server->peers.items[--server->peers.count];
  server->peers.items[last->index = peer->index] = last;
  tl_map_put(server->memory, &server->place_of, tl_address_hash(&last->address, server->hash_key), last->index + 1);
  tl_map_remove(&server->place_of, tl_address_hash(&peer->address, server->hash_key));
  if (peer->session) uncount(peer);
  unlink_handshake(peer);
  sodium_memzero(peer, sizeof *peer);
  tl_release(peer);
}

static size_t seal(tl_netcode_peer *peer, tl_netcode_type type, const uint8_t *bytes, size_t size,
                   uint8_t datagram[TL_DATAGRAM_MAX]) {
  uint64_t sequence = type < TL_NETCODE_KEEP_ALIVE ? peer->server->sequence++ : peer->sequence++;
  peer->sent_at = peer->server->now;
  return tl_netcode_seal(type, sequence, peer->down_key, bytes, size, datagram);
}

static void send_sealed(tl_netcode_peer *peer, tl_netcode_type type, const uint8_t *bytes, size_t size) {
  const tl_netcode_hooks *hooks = &peer->server->hooks;
  uint8_t datagram[TL_DATAGRAM_MAX];
  hooks->send(hooks->context, &peer->local, &peer->address, datagram, seal(peer, type, bytes, size, datagram));
}

static void send_keep_alive(tl_netcode_peer *peer) {
  uint32_t body[2] = {peer->index % peer->server->clients_max, peer->server->clients_max};
  send_sealed(peer, TL_NETCODE_KEEP_ALIVE, (const uint8_t *)body, sizeof body);
}

size_t tl_netcode_peer_seal(tl_netcode_peer *peer, const uint8_t *bytes, size_t size,
                            uint8_t datagram[TL_DATAGRAM_MAX]) {
  if (!peer->is_confirmed) send_keep_alive(peer);
  return seal(peer, TL_NETCODE_PAYLOAD, bytes, size, datagram);
}

/* Tells the client of a denial, or of an expired or stale token; other results get no answer. A denial with a body is
 * not in the standard, whose clients ignore it. */
static tl_netcode_result refuse(tl_netcode_server *server, const tl_address *to, const uint8_t key[TL_KEY_BYTES],
                                tl_netcode_result result) {
  if (result != TL_DENIED && result != TL_EXPIRED && result != TL_STALE) return result;
  uint8_t datagram[TL_DATAGRAM_MAX], reason = result == TL_STALE ? TL_REASON_TOKEN_REFUSED : TL_REASON_TOKEN_EXPIRED;
  size_t size = tl_netcode_seal(TL_NETCODE_DENIED, server->sequence++, key, &reason, result != TL_DENIED, datagram);
  server->hooks.send(server->hooks.context, &server->local, to, datagram, size);
  return result;
}

/* A denied client gives up, so a late copy of its response must not connect and use up the token. */
static tl_netcode_result deny(tl_netcode_peer *peer) {
  TL_ASSERT(!peer->session);
  peer->first_challenge = peer->server->challenge_sequence;
  linger(peer);
  return refuse(peer->server, &peer->address, peer->down_key, TL_DENIED);
}

/* The challenge is bound to the client's address. Otherwise a player could get one at home, and answer it from a forged
 * address. */
static void send_challenge(tl_netcode_peer *peer, const tl_private_token *token) {
  tl_netcode_server *server = peer->server;
  uint8_t body[TL_CHALLENGE_BYTES] = {0}, nonce[12], *text = body + 8;
  memcpy(body, &server->challenge_sequence, 8);
  memcpy(text, &token->client_id, 8);
  memcpy(text + 8, token->user_data, TL_USER_DATA_BYTES);
  memcpy(text + CHALLENGE_MAC_AT, &peer->stamp.mac, 8);
  tl_netcode_nonce(server->challenge_sequence++, nonce);
  crypto_aead_chacha20poly1305_ietf_encrypt(text, NULL, text, CHALLENGE_TEXT_BYTES, (const uint8_t *)&peer->address,
                                            sizeof peer->address, NULL, nonce, server->challenge_key);
  send_sealed(peer, TL_NETCODE_CHALLENGE, body, sizeof body);
}

/* When a token has too many handshakes, the newest makes way. So copies of a request neither undo a handshake that came
 * before them, nor shut out a client that comes after. */
static void limit_handshakes(const tl_netcode_server *server, uint64_t mac) {
  tl_netcode_peer *newest = newest_handshake(server, mac);
  unsigned count = 0;
  for (const tl_netcode_peer *peer = newest; peer; peer = peer->older) count++;
  TL_ASSERT(count <= HANDSHAKES_PER_TOKEN);
  if (count == HANDSHAKES_PER_TOKEN) remove_peer(newest);
}

static tl_netcode_peer *add_peer(tl_netcode_server *server, const tl_address *from, const tl_private_token *token,
                                 const tl_token_stamp *stamp) {
  tl_memory *memory = server->memory;
  limit_handshakes(server, stamp->mac);
  if (server->peers.count - server->connected.count >= server->handshakes_max ||
      !tl_reserve(memory, &server->peers, server->peers.count + 1) || !tl_map_reserve(memory, &server->place_of, 1) ||
      !tl_map_reserve(memory, &server->newest_of, 1))
    return NULL;
  tl_netcode_peer *peer = tl_allocate(memory, sizeof *peer);
  if (!peer) return NULL;
  *peer = (tl_netcode_peer){.server = server,
                            .address = *from,
                            .stamp = *stamp,
                            .older = newest_handshake(server, stamp->mac),
                            .client_id = token->client_id,
                            .index = server->peers.count};
  tl_map_put(memory, &server->newest_of, stamp->mac, (uintptr_t)peer);
  memcpy(peer->up_key, token->info.up_key, TL_KEY_BYTES);
  memcpy(peer->down_key, token->info.down_key, TL_KEY_BYTES);
  server->peers.items[server->peers.count++] = peer;
  tl_map_put(memory, &server->place_of, tl_address_hash(from, server->hash_key), server->peers.count);
  return peer;
}

static tl_netcode_result take_request(tl_netcode_server *server, tl_netcode_peer *peer, const tl_address *from,
                                      const uint8_t *bytes, size_t size) {
  const tl_netcode_hooks *hooks = &server->hooks;
  tl_private_token token;
  tl_token_stamp stamp;
  tl_netcode_result result = tl_request_open(bytes, size, server->key, server->token_lifetime, &token, &stamp);
  if (result != TL_ACCEPTED) return result;
  if (!hooks->is_named(hooks->context, &token.info)) return TL_FORGED;
  bool is_repeated = peer && peer->stamp.mac == stamp.mac;
  if (peer && peer->session) return is_repeated && !peer->is_confirmed ? TL_ACCEPTED : TL_REPLAYED;
  result = tl_token_judge(&stamp, server->spent, server->clock);
  if ((result == TL_STALE || result == TL_EARLY) && hooks->untimely)
    hooks->untimely(hooks->context, from, result, &stamp);
  if (result != TL_ACCEPTED) return refuse(server, from, token.info.down_key, result);
  if (tl_map_get(&server->connected, token.client_id)) return TL_REPLAYED;
  if (!hooks->has_room(hooks->context))
    return is_repeated ? deny(peer) : refuse(server, from, token.info.down_key, TL_DENIED);
  if (!is_repeated) {
    if (peer) remove_peer(peer);
    if (!(peer = add_peer(server, from, &token, &stamp))) return TL_DENIED;
  }
  peer->local = server->local;
  peer->began = server->now;
  peer->timeout = token.info.timeout;
  send_challenge(peer, &token);
  return TL_ACCEPTED;
}

/* Only now is the token used up: its holder has shown that it has the keys, and is at that address. */
static void use_up_token(tl_netcode_peer *peer) {
  TL_ASSERT(peer->session);
  tl_netcode_server *server = peer->server;
  tl_spent_add(server->memory, server->spent, &peer->stamp, server->now);
  unlink_handshake(peer);
  for (tl_netcode_peer *other; (other = newest_handshake(server, peer->stamp.mac));) remove_peer(other);
}

static tl_netcode_result take_response(tl_netcode_peer *peer, const uint8_t *body, const uint8_t *ticket) {
  tl_netcode_server *server = peer->server;
  uint8_t text[CHALLENGE_TEXT_BYTES], nonce[12];
  uint64_t sequence;
  memcpy(&sequence, body, sizeof sequence);
  tl_netcode_nonce(sequence, nonce);
  if (crypto_aead_chacha20poly1305_ietf_decrypt(text, NULL, NULL, body + 8, TL_CHALLENGE_BYTES - 8,
                                                (const uint8_t *)&peer->address, sizeof peer->address, nonce,
                                                server->challenge_key) ||
      memcmp(text + CHALLENGE_MAC_AT, &peer->stamp.mac, sizeof peer->stamp.mac) != 0)
    return TL_FORGED;
  if (peer->session) return peer->is_confirmed ? TL_REPLAYED : TL_ACCEPTED;
  tl_netcode_result result = tl_token_judge(&peer->stamp, server->spent, server->clock);
  if (result != TL_ACCEPTED) return refuse(server, &peer->address, peer->down_key, result);
  if (tl_map_get(&server->connected, peer->client_id)) return TL_REPLAYED;
  if (sequence < peer->first_challenge) return refuse(server, &peer->address, peer->down_key, TL_DENIED);
  peer->local = server->local;
  uint64_t network = tl_network_hash(&peer->address, server->hash_key);
  if ((server->per_address_max && tl_map_get(&server->per_network, network) >= server->per_address_max) ||
      !tl_map_reserve(server->memory, &server->connected, 1) ||
      !tl_map_reserve(server->memory, &server->per_network, 1) || !tl_spent_reserve(server->memory, server->spent) ||
      !(peer->session = server->hooks.connect(server->hooks.context, peer, text + 8, ticket)))
    return deny(peer);
  use_up_token(peer);
  tl_map_count(server->memory, &server->per_network, network, 1);
  tl_map_put(server->memory, &server->connected, peer->client_id, 1);
  peer->received_at = server->now;
  send_keep_alive(peer);
  return TL_ACCEPTED;
}

static void drop_peer(tl_netcode_peer *peer) {
  if (peer->session) peer->server->hooks.disconnect(peer->server->hooks.context, peer->session, !peer->is_unwanted);
  remove_peer(peer);
}

tl_netcode_result tl_netcode_server_receive(tl_netcode_server *server, const tl_address *from, const uint8_t *bytes,
                                            size_t size) {
  tl_netcode_peer *peer = find_peer(server, from);
  if (size && bytes[0] == TL_NETCODE_REQUEST) return take_request(server, peer, from, bytes, size);
  tl_opened opened;
  tl_netcode_result result =
      tl_netcode_open(bytes, size, peer ? peer->up_key : NULL, peer ? &peer->replay : NULL, &opened);
  if (result != TL_ACCEPTED || !peer) return result;
  if (opened.type == TL_NETCODE_RESPONSE)
    return take_response(peer, opened.bytes,
                         opened.size > TL_CHALLENGE_BYTES ? opened.bytes + TL_CHALLENGE_BYTES : NULL);
  if (opened.type < TL_NETCODE_KEEP_ALIVE) return TL_MALFORMED;
  if (!peer->session) return TL_ACCEPTED;
  peer->received_at = server->now;
  peer->is_confirmed = true;
  if (opened.type == TL_NETCODE_PAYLOAD && tl_quota_spend(&peer->quota, server->rate_max, server->now) > 1)
    return TL_LIMITED;
  if (opened.type == TL_NETCODE_PAYLOAD)
    server->hooks.receive(server->hooks.context, peer->session, opened.bytes, opened.size);
  if (opened.type == TL_NETCODE_DISCONNECT) {
    server->hooks.disconnect(server->hooks.context, peer->session, false);
    tl_netcode_peer_retire(peer);
  }
  return TL_ACCEPTED;
}

static void send_disconnects(tl_netcode_peer *peer) {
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
    if (peer->is_unwanted) send_disconnects(peer);
    if (peer->is_unwanted || has_timed_out(peer, server->now))
      drop_peer(peer);
    else if (peer->session && server->now - peer->sent_at >
                                  (peer->is_confirmed ? TL_NETCODE_KEEP_ALIVE_SECONDS : TL_NETCODE_RESEND_SECONDS))
      send_keep_alive(peer);
  }
}

void tl_netcode_server_stop(tl_netcode_server *server) {
  while (server->peers.count) {
    tl_netcode_peer *peer = server->peers.items[0];
    send_disconnects(peer);
    remove_peer(peer);
  }
  tl_release(server->peers.items);
  tl_map_destroy(&server->place_of);
  tl_map_destroy(&server->newest_of);
  tl_map_destroy(&server->connected);
  tl_map_destroy(&server->per_network);
}
