/* Asks for replicas and keyframes before they are needed. Lists are walked abreast, so that their misses overlap. */
#include "client/client.h"

/* A node's size is a guess, as its kind cannot be read before its replica has come. */
enum { NODE_BYTES = 4 * TL_CACHE_LINE, NODE_HEAD_BYTES = 2 * TL_CACHE_LINE };
enum { SLOTS_MAX = 256, TRIMMED_NODES = 3, PLAYED_NODES = 8 };

void tl_client_prefetch_slots(const tl_client *client) {
  tl_prefetch(client->slots.items, (size_t)tl_min(client->slots.capacity, SLOTS_MAX) * sizeof(tl_replica_slot));
}

void tl_client_prefetch_slot(const tl_client *client, uint32_t slot) {
  if (!tl_replica_in(client, slot)) return;
  tl_prefetch(client->slots.items[slot].replica, sizeof(tl_replica) + TL_CACHE_LINE);
  tl_prefetch(client->slots.items[slot].newest, NODE_BYTES);
}

/* It uses up the array. */
static void walk_abreast(const tl_node **nodes, uint32_t count, int depth) {
  for (uint32_t i = 0; i < count; i++) tl_prefetch(nodes[i], NODE_HEAD_BYTES);
  for (uint32_t kept; count && --depth; count = kept) {
    kept = 0;
    for (uint32_t i = 0; i < count; i++)
      if (nodes[i]->newer) tl_prefetch(nodes[kept++] = nodes[i]->newer, NODE_HEAD_BYTES);
  }
}

void tl_client_prefetch_past(const tl_client *client) {
  const tl_node *nodes[TL_PREFETCH_BATCH];
  uint32_t count = 0;
  for (uint32_t i = 0; i < client->updates.count && count < TL_PREFETCH_BATCH; i++) {
    const tl_replica *replica = tl_replica_in(client, client->updates.items[i].slot);
    if (replica) nodes[count++] = replica->oldest;
  }
  walk_abreast(nodes, count, TRIMMED_NODES);
}

void tl_client_prefetch_noted(const tl_client *client, uint32_t first) {
  const tl_node *nodes[TL_PREFETCH_BATCH];
  uint32_t count = (uint32_t)tl_min(client->noted.count - first, TL_PREFETCH_BATCH);
  for (uint32_t i = 0; i < count; i++) tl_prefetch(client->noted.items[first + i], sizeof(tl_replica));
  for (uint32_t i = 0; i < count; i++) nodes[i] = client->noted.items[first + i]->oldest;
  walk_abreast(nodes, count, PLAYED_NODES);
}
