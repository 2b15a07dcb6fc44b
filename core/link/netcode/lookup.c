#include "link/netcode/lookup.h"

#include <sodium.h>

/* A client takes days to cross a block, and there are millions of blocks. So more connections than this are in one only
 * by design. Those that came first keep their places. */
enum { BLOCK_BITS = 24, CONNECTIONS_PER_BLOCK = 3 };

static tl_netcode_connection *get(const tl_map *map, uint64_t key) {
  return (tl_netcode_connection *)(uintptr_t)tl_map_get(map, key);
}

tl_netcode_connection *tl_lookup_address(const tl_netcode_server *server, const tl_address *address) {
  return get(&server->by_address, tl_address_hash(address, server->hash_key));
}

void tl_netcode_prefetch_receiving(const tl_netcode_server *server, const tl_address *from) {
  const tl_netcode_connection *conn = tl_lookup_address(server, from);
  if (conn)
    tl_prefetch(&conn->session, offsetof(tl_netcode_connection, stamp) - offsetof(tl_netcode_connection, session));
}

void tl_lookup_add_address(tl_netcode_connection *conn) {
  tl_netcode_server *server = conn->server;
  uint64_t key = tl_address_hash(&conn->address, server->hash_key);
  if (!get(&server->by_address, key))
    server->version += tl_map_put(server->memory, &server->by_address, key, (uintptr_t)conn);
}

void tl_lookup_remove_address(tl_netcode_connection *conn) {
  tl_netcode_server *server = conn->server;
  uint64_t key = tl_address_hash(&conn->address, server->hash_key);
  if (get(&server->by_address, key) == conn) tl_map_remove(&server->by_address, key);
  server->version++;
}

static uint64_t block_hash(const tl_netcode_server *server, uint64_t block) {
  uint64_t hash;
  crypto_shorthash((uint8_t *)&hash, (const uint8_t *)&block, sizeof block, server->hash_key);
  return hash;
}

void tl_lookup_remove_sequence(tl_netcode_connection *conn) {
  if (!conn->block) return;
  tl_netcode_server *server = conn->server;
  uint64_t key = block_hash(server, conn->block);
  tl_netcode_connection *first = get(&server->by_block, key);
  for (tl_netcode_connection *other = first; other; other = other->next_in_block)
    if (other->next_in_block == conn) other->next_in_block = conn->next_in_block;
  if (first == conn && conn->next_in_block)
    tl_map_put(server->memory, &server->by_block, key, (uintptr_t)conn->next_in_block);
  else if (first == conn)
    tl_map_remove(&server->by_block, key);
  conn->block = 0;
  conn->next_in_block = NULL;
  server->version++;
}

void tl_lookup_add_sequence(tl_netcode_connection *conn, uint64_t sequence) {
  tl_netcode_server *server = conn->server;
  uint64_t block = sequence >> BLOCK_BITS;
  if (block == conn->block || sequence < TL_CLIENT_SEQUENCE_MIN) return;
  uint64_t key = block_hash(server, block);
  tl_netcode_connection *last = NULL;
  unsigned count = 0;
  for (tl_netcode_connection *other = get(&server->by_block, key); other; other = other->next_in_block)
    last = other, count++;
  if (count == CONNECTIONS_PER_BLOCK || !tl_map_reserve(server->memory, &server->by_block, 1)) return;
  tl_lookup_remove_sequence(conn);
  conn->block = block;
  if (last)
    last->next_in_block = conn;
  else
    tl_map_put(server->memory, &server->by_block, key, (uintptr_t)conn);
  server->version++;
}

static bool decrypt_in_block(const tl_netcode_server *server, uint64_t block, const uint8_t *bytes, size_t size,
                             tl_netcode_arrival *arrival) {
  for (tl_netcode_connection *conn = get(&server->by_block, block_hash(server, block)); conn;
       conn = conn->next_in_block) {
    if (conn == arrival->conn) continue;
    arrival->result = tl_netcode_decrypt(bytes, size, conn->up_key, &arrival->packet);
    if (arrival->result == TL_FORGED) continue;
    arrival->conn = conn;
    arrival->is_by_address = false;
    return true;
  }
  return false;
}

void tl_netcode_server_open(const tl_netcode_server *server, const tl_address *from, const uint8_t *bytes, size_t size,
                            tl_netcode_arrival *arrival) {
  arrival->version = server->version;
  arrival->conn = tl_lookup_address(server, from);
  arrival->is_by_address = true;
  arrival->result = tl_netcode_decrypt(bytes, size, arrival->conn ? arrival->conn->up_key : NULL, &arrival->packet);
  if (arrival->result != TL_FORGED || arrival->packet.type < TL_NETCODE_KEEP_ALIVE) return;
  /* The client may have crossed into this block from the one before. */
  uint64_t block = arrival->packet.sequence >> BLOCK_BITS;
  if (!decrypt_in_block(server, block, bytes, size, arrival)) decrypt_in_block(server, block - 1, bytes, size, arrival);
}
