#include "link/netcode/server.h"

#include <sodium.h>

#include "link/netcode/lookup.h"

/* A handshake ends by this time even if its token never times out. */
#define HANDSHAKE_SECONDS_MAX 60.0

/* The keys of an ended connection are kept this long, so that packets still in flight are not counted as forged. */
enum { LINGER_SECONDS = 1 };

/* Whoever overhears a request can repeat it from any number of addresses. */
enum { HANDSHAKES_PER_TOKEN = 4 };

/* A packet from a new address that is further than this behind the client's newest says nothing of where it is now. */
enum { STRAY_AGE_MAX = 128 };

/* A challenge holds the client id, the user data and the token's mac. */
enum { CHALLENGE_TEXT_BYTES = TL_CHALLENGE_BYTES - 8 - TL_MAC_BYTES, CHALLENGE_MAC_AT = 8 + TL_USER_DATA_BYTES };

void tl_netcode_server_start(tl_netcode_server *server) {
  randombytes_buf(server->challenge_key, sizeof server->challenge_key);
  randombytes_buf(server->hash_key, sizeof server->hash_key);
  randombytes_buf(server->validator.key, sizeof server->validator.key);
  /* Handshake packets use the same key as the connection's packets, so their sequence numbers come from the upper half
   * of the range. The start is random, so that two listeners, or two runs of one, never reuse a nonce. */
  randombytes_buf(&server->sequence, sizeof server->sequence);
  server->sequence = server->sequence >> 2 | TL_BIT(63);
  server->challenge_sequence = TL_FIRST_CHALLENGE;
}

static void uncount(tl_netcode_connection *conn) {
  TL_ASSERT(tl_map_get(&conn->server->connected, conn->client_id));
  tl_netcode_server *server = conn->server;
  tl_map_count(server->memory, &server->per_network, tl_network_hash(&conn->address, server->hash_key), -1);
  tl_map_remove(&server->connected, conn->client_id);
  tl_lookup_remove_sequence(conn);
}

static void linger(tl_netcode_connection *conn) {
  conn->began = conn->server->now;
  conn->timeout = LINGER_SECONDS;
}

void tl_netcode_connection_end(tl_netcode_connection *conn) {
  TL_ASSERT(conn->session);
  uncount(conn);
  conn->session = NULL;
  linger(conn);
}

static tl_netcode_connection *newest_handshake(const tl_netcode_server *server, uint64_t mac) {
  return (tl_netcode_connection *)(uintptr_t)tl_map_get(&server->newest_of, mac);
}

/* Takes the connection off its token's list of handshakes, if it is there. */
static void unlink_handshake(tl_netcode_connection *conn) {
  tl_netcode_server *server = conn->server;
  tl_netcode_connection *newest = newest_handshake(server, conn->stamp.mac);
  for (tl_netcode_connection *newer = newest; newer; newer = newer->older)
    if (newer->older == conn) newer->older = conn->older;
  if (newest != conn) return;
  tl_map_remove(&server->newest_of, conn->stamp.mac);
  if (conn->older) tl_map_put(server->memory, &server->newest_of, conn->stamp.mac, (uintptr_t)conn->older);
}

static void remove_connection(tl_netcode_connection *conn) {
  TL_ASSERT(conn->server->connections.items[conn->index] == conn);
  tl_netcode_server *server = conn->server;
  tl_netcode_connection *last = server->connections.items[--server->connections.count];
  server->connections.items[last->index = conn->index] = last;
  tl_lookup_remove_address(conn);
  if (conn->session) uncount(conn);
  unlink_handshake(conn);
  sodium_memzero(conn, sizeof *conn);
  tl_release(conn);
}

static size_t seal(tl_netcode_connection *conn, tl_netcode_type type, const uint8_t *bytes, size_t size,
                   uint8_t datagram[TL_DATAGRAM_MAX]) {
  uint64_t sequence = type < TL_NETCODE_KEEP_ALIVE ? conn->server->sequence++ : conn->sequence++;
  conn->sent_at = conn->server->now;
  return tl_netcode_seal(type, sequence, conn->down_key, bytes, size, datagram);
}

static void send_sealed(tl_netcode_connection *conn, tl_netcode_type type, const uint8_t *bytes, size_t size) {
  const tl_netcode_hooks *hooks = &conn->server->hooks;
  uint8_t datagram[TL_DATAGRAM_MAX];
  hooks->send(hooks->context, &conn->local, &conn->address, datagram, seal(conn, type, bytes, size, datagram));
}

static void send_keep_alive(tl_netcode_connection *conn) {
  uint32_t body[2] = {conn->is_resumed ? TL_KEEP_ALIVE_RESUMED : 0, conn->server->clients_max};
  send_sealed(conn, TL_NETCODE_KEEP_ALIVE, (const uint8_t *)body, sizeof body);
}

size_t tl_netcode_connection_seal(tl_netcode_connection *conn, const uint8_t *bytes, size_t size,
                                  uint8_t datagram[TL_DATAGRAM_MAX]) {
  if (!conn->is_confirmed) send_keep_alive(conn);
  return seal(conn, TL_NETCODE_PAYLOAD, bytes, size, datagram);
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
static tl_netcode_result deny(tl_netcode_connection *conn) {
  TL_ASSERT(!conn->session);
  conn->first_challenge = conn->server->challenge_sequence;
  linger(conn);
  return refuse(conn->server, &conn->address, conn->down_key, TL_DENIED);
}

/* The challenge is bound to the client's address. Otherwise a player could get one at home, and answer it from a forged
 * address. */
static void send_challenge(tl_netcode_connection *conn, const tl_private_token *token) {
  tl_netcode_server *server = conn->server;
  uint8_t body[TL_CHALLENGE_BYTES] = {0}, nonce[12], *text = body + 8;
  memcpy(body, &server->challenge_sequence, 8);
  memcpy(text, &token->client_id, 8);
  memcpy(text + 8, token->user_data, TL_USER_DATA_BYTES);
  memcpy(text + CHALLENGE_MAC_AT, &conn->stamp.mac, 8);
  tl_netcode_nonce(server->challenge_sequence++, nonce);
  crypto_aead_chacha20poly1305_ietf_encrypt(text, NULL, text, CHALLENGE_TEXT_BYTES, (const uint8_t *)&conn->address,
                                            sizeof conn->address, NULL, nonce, server->challenge_key);
  send_sealed(conn, TL_NETCODE_CHALLENGE, body, sizeof body);
}

/* When a token has too many handshakes, the newest makes way. So copies of a request neither undo a handshake that came
 * before them, nor shut out a client that comes after. */
static void limit_handshakes(const tl_netcode_server *server, uint64_t mac) {
  tl_netcode_connection *newest = newest_handshake(server, mac);
  unsigned count = 0;
  for (const tl_netcode_connection *conn = newest; conn; conn = conn->older) count++;
  TL_ASSERT(count <= HANDSHAKES_PER_TOKEN);
  if (count == HANDSHAKES_PER_TOKEN) remove_connection(newest);
}

static tl_netcode_connection *add_connection(tl_netcode_server *server, const tl_address *from,
                                             const tl_private_token *token, const tl_token_stamp *stamp) {
  tl_memory *memory = server->memory;
  limit_handshakes(server, stamp->mac);
  if (server->connections.count - server->connected.count >= server->handshakes_max ||
      !tl_reserve(memory, &server->connections, server->connections.count + 1) ||
      !tl_map_reserve(memory, &server->by_address, 1) || !tl_map_reserve(memory, &server->newest_of, 1))
    return NULL;
  tl_netcode_connection *conn = tl_allocate(memory, sizeof *conn);
  if (!conn) return NULL;
  *conn = (tl_netcode_connection){.server = server,
                                  .address = *from,
                                  .stamp = *stamp,
                                  .older = newest_handshake(server, stamp->mac),
                                  .client_id = token->client_id,
                                  .index = server->connections.count};
  tl_map_put(memory, &server->newest_of, stamp->mac, (uintptr_t)conn);
  memcpy(conn->up_key, token->info.up_key, TL_KEY_BYTES);
  memcpy(conn->down_key, token->info.down_key, TL_KEY_BYTES);
  server->connections.items[server->connections.count++] = conn;
  tl_lookup_add_address(conn);
  return conn;
}

static tl_netcode_result take_request(tl_netcode_server *server, tl_netcode_connection *conn, const tl_address *from,
                                      const uint8_t *bytes, size_t size) {
  const tl_netcode_hooks *hooks = &server->hooks;
  tl_private_token token;
  tl_token_stamp stamp;
  tl_netcode_result result = tl_request_open(bytes, size, server->key, server->token_lifetime, &token, &stamp);
  if (result != TL_ACCEPTED) return result;
  if (!hooks->lists_this_host(hooks->context, &token.info)) return TL_FORGED;
  bool is_repeated = conn && conn->stamp.mac == stamp.mac;
  if (conn && conn->session) return is_repeated && !conn->is_confirmed ? TL_ACCEPTED : TL_REPLAYED;
  result = tl_token_check(&stamp, server->used_tokens, server->clock);
  if ((result == TL_STALE || result == TL_EARLY) && hooks->bad_token_time)
    hooks->bad_token_time(hooks->context, from, result, &stamp);
  if (result != TL_ACCEPTED) return refuse(server, from, token.info.down_key, result);
  if (tl_map_get(&server->connected, token.client_id)) return TL_REPLAYED;
  if (!hooks->has_room(hooks->context))
    return is_repeated ? deny(conn) : refuse(server, from, token.info.down_key, TL_DENIED);
  if (!is_repeated) {
    if (conn) remove_connection(conn);
    if (!(conn = add_connection(server, from, &token, &stamp))) return TL_DENIED;
  }
  conn->local = server->local;
  conn->began = server->now;
  conn->timeout = token.info.timeout;
  send_challenge(conn, &token);
  return TL_ACCEPTED;
}

/* Only now is the token used up: its holder has shown that it has the keys, and is at that address. */
static void use_up_token(tl_netcode_connection *conn) {
  TL_ASSERT(conn->session);
  tl_netcode_server *server = conn->server;
  tl_used_tokens_add(server->memory, server->used_tokens, &conn->stamp, server->now);
  unlink_handshake(conn);
  for (tl_netcode_connection *other; (other = newest_handshake(server, conn->stamp.mac));) remove_connection(other);
}

static bool is_network_full(const tl_netcode_server *server, uint64_t network) {
  return server->per_address_max && tl_map_get(&server->per_network, network) >= server->per_address_max;
}

static tl_netcode_result take_response(tl_netcode_connection *conn, const tl_netcode_packet *response) {
  tl_netcode_server *server = conn->server;
  const uint8_t *body = response->bytes;
  const uint8_t *ticket = response->size > TL_CHALLENGE_BYTES ? body + TL_CHALLENGE_BYTES : NULL;
  uint8_t text[CHALLENGE_TEXT_BYTES], nonce[12];
  uint64_t sequence;
  memcpy(&sequence, body, sizeof sequence);
  tl_netcode_nonce(sequence, nonce);
  if (crypto_aead_chacha20poly1305_ietf_decrypt(text, NULL, NULL, body + 8, TL_CHALLENGE_BYTES - 8,
                                                (const uint8_t *)&conn->address, sizeof conn->address, nonce,
                                                server->challenge_key) ||
      memcmp(text + CHALLENGE_MAC_AT, &conn->stamp.mac, sizeof conn->stamp.mac) != 0)
    return TL_FORGED;
  if (conn->session) return conn->is_confirmed ? TL_REPLAYED : TL_ACCEPTED;
  tl_netcode_result result = tl_token_check(&conn->stamp, server->used_tokens, server->clock);
  if (result != TL_ACCEPTED) return refuse(server, &conn->address, conn->down_key, result);
  if (tl_map_get(&server->connected, conn->client_id)) return TL_REPLAYED;
  if (sequence < conn->first_challenge) return refuse(server, &conn->address, conn->down_key, TL_DENIED);
  conn->local = server->local;
  conn->state_id = ticket ? (uint32_t)tl_load_le(body + TL_RESPONSE_STATE_AT, TL_STATE_ID_BYTES) : 0;
  conn->is_resumed = false;
  uint64_t network = tl_network_hash(&conn->address, server->hash_key);
  if (is_network_full(server, network) || !tl_map_reserve(server->memory, &server->connected, 1) ||
      !tl_map_reserve(server->memory, &server->per_network, 1) ||
      !tl_used_tokens_reserve(server->memory, server->used_tokens) ||
      !(conn->session = server->hooks.connect(server->hooks.context, conn, text + 8, ticket)))
    return deny(conn);
  use_up_token(conn);
  tl_map_count(server->memory, &server->per_network, network, 1);
  tl_map_put(server->memory, &server->connected, conn->client_id, 1);
  tl_lookup_add_sequence(conn, response->sequence);
  conn->path.client_id = conn->client_id;
  conn->received_at = server->now;
  send_keep_alive(conn);
  return TL_ACCEPTED;
}

static void drop_connection(tl_netcode_connection *conn) {
  if (conn->session) conn->server->hooks.disconnect(conn->server->hooks.context, conn->session, !conn->must_drop);
  remove_connection(conn);
}

static void move_connection(tl_netcode_connection *conn, const tl_address *to) {
  tl_netcode_server *server = conn->server;
  tl_map_count(server->memory, &server->per_network, tl_network_hash(to, server->hash_key), 1);
  tl_map_count(server->memory, &server->per_network, tl_network_hash(&conn->address, server->hash_key), -1);
  tl_lookup_remove_address(conn);
  conn->address = *to;
  conn->local = server->local;
  conn->received_at = server->now;
  tl_lookup_add_address(conn);
}

/* Handles the address of an authentic packet of `size` bytes that did not come from the connection's. */
static void follow_stray(tl_netcode_connection *conn, const tl_address *from, const tl_netcode_packet *stray,
                         size_t size) {
  tl_netcode_server *server = conn->server;
  uint64_t network = tl_network_hash(from, server->hash_key);
  if (conn->replay.next - stray->sequence > STRAY_AGE_MAX || stray->type == TL_NETCODE_DISCONNECT ||
      (network != tl_network_hash(&conn->address, server->hash_key) && is_network_full(server, network)) ||
      !tl_map_reserve(server->memory, &server->per_network, 1))
    return;
  if (tl_path_validate(&server->validator, &conn->path, &conn->address, from, stray, server->now))
    return move_connection(conn, from);
  uint8_t body[TL_PATH_CHALLENGE_BYTES], datagram[TL_DATAGRAM_MAX];
  if (tl_wire_size(sizeof body, conn->sequence) > size ||
      !tl_path_challenge(&server->validator, &conn->path, from, stray, server->now, body))
    return;
  size = tl_netcode_seal(TL_NETCODE_PATH_CHALLENGE, conn->sequence++, conn->down_key, body, sizeof body, datagram);
  server->hooks.send(server->hooks.context, &server->local, from, datagram, size);
}

/* The contents of a packet count once, from whatever address. Only the connection's own address keeps it alive, as that
 * is where the host sends. */
static tl_netcode_result take_packet(tl_netcode_server *server, const tl_address *from, size_t size,
                                     const tl_netcode_arrival *arrival) {
  tl_netcode_connection *conn = arrival->conn;
  const tl_netcode_packet *packet = &arrival->packet;
  bool is_fresh = tl_replay_take(&conn->replay, packet->sequence);
  if (!conn->session) return is_fresh ? TL_ACCEPTED : TL_REPLAYED;
  if (arrival->is_by_address || tl_address_equal(from, &conn->address)) {
    if (tl_path_confirm(&conn->path, packet->sequence) || is_fresh) conn->received_at = server->now;
    if (!arrival->is_by_address) tl_lookup_add_address(conn);
  } else {
    follow_stray(conn, from, packet, size);
  }
  if (!is_fresh) return TL_REPLAYED;
  tl_lookup_add_sequence(conn, conn->replay.next - 1);
  conn->is_confirmed = true;
  if (packet->type == TL_NETCODE_PAYLOAD && tl_quota_spend(&conn->quota, server->rate_max, server->now) > 1)
    return TL_LIMITED;
  if (packet->type == TL_NETCODE_PAYLOAD)
    server->hooks.receive(server->hooks.context, conn->session, packet->bytes, packet->size);
  if (packet->type == TL_NETCODE_DISCONNECT) {
    server->hooks.disconnect(server->hooks.context, conn->session, false);
    tl_netcode_connection_end(conn);
  }
  return TL_ACCEPTED;
}

tl_netcode_result tl_netcode_server_take(tl_netcode_server *server, const tl_address *from, const uint8_t *bytes,
                                         size_t size, tl_netcode_arrival *arrival) {
  if (arrival->version != server->version) tl_netcode_server_open(server, from, bytes, size, arrival);
  if (size && bytes[0] == TL_NETCODE_REQUEST) return take_request(server, arrival->conn, from, bytes, size);
  if (arrival->result != TL_ACCEPTED) return arrival->result;
  tl_netcode_type type = arrival->packet.type;
  if (type == TL_NETCODE_RESPONSE) return take_response(arrival->conn, &arrival->packet);
  if (type < TL_NETCODE_KEEP_ALIVE || type == TL_NETCODE_PATH_CHALLENGE) return TL_MALFORMED;
  return take_packet(server, from, size, arrival);
}

tl_netcode_result tl_netcode_server_receive(tl_netcode_server *server, const tl_address *from, const uint8_t *bytes,
                                            size_t size) {
  tl_netcode_arrival arrival;
  tl_netcode_server_open(server, from, bytes, size, &arrival);
  return tl_netcode_server_take(server, from, bytes, size, &arrival);
}

static void send_disconnects(tl_netcode_connection *conn) {
  for (int copy = 0; conn->session && copy < TL_DISCONNECT_COPIES; copy++)
    send_sealed(conn, TL_NETCODE_DISCONNECT, NULL, 0);
}

static bool has_timed_out(const tl_netcode_connection *conn, double now) {
  if (!conn->session) return now - conn->began > (conn->timeout > 0 ? conn->timeout : HANDSHAKE_SECONDS_MAX);
  return conn->timeout > 0 && now - conn->received_at > conn->timeout;
}

void tl_netcode_server_update(tl_netcode_server *server) {
  for (uint32_t i = server->connections.count; i--;) {
    tl_netcode_connection *conn = server->connections.items[i];
    if (conn->must_drop) send_disconnects(conn);
    if (conn->must_drop || has_timed_out(conn, server->now))
      drop_connection(conn);
    else if (conn->session && server->now - conn->sent_at >
                                  (conn->is_confirmed ? TL_NETCODE_KEEP_ALIVE_SECONDS : TL_NETCODE_RESEND_SECONDS))
      send_keep_alive(conn);
  }
}

void tl_netcode_server_stop(tl_netcode_server *server) {
  while (server->connections.count) {
    tl_netcode_connection *conn = server->connections.items[0];
    send_disconnects(conn);
    remove_connection(conn);
  }
  tl_release(server->connections.items);
  tl_map_destroy(&server->by_address);
  tl_map_destroy(&server->by_block);
  tl_map_destroy(&server->newest_of);
  tl_map_destroy(&server->connected);
  tl_map_destroy(&server->per_network);
}
