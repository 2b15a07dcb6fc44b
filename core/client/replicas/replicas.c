/* The store of replicas, and of the keyframes that they keep as baselines and for playback. */
#include "client/state.h"

/* A client that does not draw keeps no more of the past than this. */
#define HISTORY_SECONDS 4.0

bool tl_replicas_start(tl_client *client) {
  const tl_schema *schema = client->host.schema;
  tl_kind_pools *pools = client->replicas.pools = tl_allocate(&client->memory, schema->kinds.count * sizeof *pools);
  for (uint32_t k = 0; pools && k < schema->kinds.count; k++) {
    const tl_kind *kind = &schema->kinds.items[k];
    size_t slopes = sizeof(double) * kind->smooth_lanes, ramps = sizeof(double) * kind->smooth_count;
    pools[k].nodes.block_size = sizeof(tl_node) + tl_keyframe_size(kind) + slopes + ramps;
    pools[k].replicas.block_size = sizeof(tl_replica) + slopes + kind->animation_count * sizeof(tl_animation_player);
  }
  return pools;
}

void tl_node_release(tl_client *client, tl_node *node) {
  if (!node) return;
  const tl_keyframe *keyframe = tl_node_keyframe(node);
  tl_keyframe_release_blobs(keyframe, &client->host.schema->kinds.items[keyframe->kind]);
  tl_pool_give(&client->replicas.pools[keyframe->kind].nodes, node);
}

static void drop_oldest(tl_client *client, tl_replica *replica) {
  tl_node *node = replica->oldest;
  TL_ASSERT(!node->older && (node->newer || node == replica->newest));
  replica->oldest = node->newer;
  if (node->newer) node->newer->older = NULL;
  tl_node_release(client, node);
}

bool tl_replica_reserve_bulk(tl_client *client, tl_replica *replica) {
  if (replica->bulk) return true;
  replica->bulk = tl_allocate(&client->memory, replica->kind->fields.count * sizeof *replica->bulk);
  if (replica->bulk) tl_replica_show_bulk(replica);
  return replica->bulk;
}

void tl_replica_show_bulk(tl_replica *replica) {
  const tl_kind *kind = replica->kind;
  const tl_keyframe *keyframe = tl_node_keyframe(replica->newest);
  TL_EACH_BIT (f, kind->bulk) {
    tl_bulk_field *bulk = &replica->bulk[f];
    if (!(keyframe->apart >> f & 1)) {
      tl_blob_assign(&bulk->shown, keyframe->lanes[kind->fields.items[f].lane].blob);
      /* A hidden field may come back unchanged, and then nothing is streamed again. */
      bulk->shown_tick = kind->visible[keyframe->audience] >> f & 1 ? keyframe->tick : TL_NEVER;
    } else if (bulk->streamed && bulk->streamed_tick >= bulk->shown_tick) {
      tl_blob_assign(&bulk->shown, bulk->streamed);
      bulk->shown_tick = bulk->streamed_tick;
    } else {
      continue;
    }
    replica->awaited &= ~TL_BIT(f);
  }
}

/* A slot has one message in flight at a time, so the host knows of the last value or of the one before it. */
uint64_t tl_replica_bulk_checksum(uint64_t sum, const tl_replica *replica, uint64_t apart, int64_t acknowledged) {
  TL_EACH_BIT (f, apart) {
    const tl_bulk_field *bulk = replica->bulk ? &replica->bulk[f] : &(tl_bulk_field){0};
    sum = tl_mix(sum ^ (bulk->sequence <= acknowledged ? bulk->hash : bulk->earlier_hash));
  }
  return sum;
}

void tl_replica_trim(tl_client *client, tl_replica *replica, int64_t acknowledged) {
  double needed_from =
      fmax(client->playback.tick, (double)client->host.tick - HISTORY_SECONDS * client->host.tick_rate);
  for (const tl_node *second; (second = replica->oldest->newer) && second->newer;) {
    if (second->newer->sequence > acknowledged || (double)tl_node_keyframe(second)->tick > needed_from) break;
    drop_oldest(client, replica);
  }
}

const tl_node *tl_replica_baseline(const tl_replica *replica, int64_t acknowledged) {
  if (!replica) return NULL;
  if (replica->newest->sequence <= acknowledged) return replica->newest;
  const tl_node *base = replica->oldest;
  while (base->newer && base->newer->sequence <= acknowledged) base = base->newer;
  return base->sequence <= acknowledged ? base : NULL;
}

void tl_replica_mark_dirty(tl_client *client, tl_replica *replica) {
  TL_ASSERT(replica->is_dirty || client->replicas.dirty.count < client->replicas.dirty.capacity);
  if (!replica->is_dirty) client->replicas.dirty.items[client->replicas.dirty.count++] = replica;
  replica->is_dirty = true;
}

tl_replica *tl_replica_create(tl_client *client, tl_id id, const tl_kind *kind, uint32_t slot, int64_t began) {
  tl_memory *memory = &client->memory;
  tl_replicas *replicas = &client->replicas;
  uint32_t index = replicas->all.count;
  if (!tl_reserve(memory, &replicas->slots, slot + 1) || !tl_reserve(memory, &replicas->all, index + 1) ||
      !tl_reserve(memory, &replicas->dirty, index + 1) ||
      !tl_reserve(memory, &client->playback.heap, 2 * (size_t)index + 2) ||
      !tl_map_reserve(memory, &replicas->index_of, 1))
    return NULL;
  tl_replica *replica = tl_pool_take(memory, &replicas->pools[kind->index].replicas);
  if (!replica) return NULL;
  memset(replica->corrections, 0, replicas->pools[kind->index].replicas.block_size - sizeof *replica);
  *replica = (tl_replica){.id = id, .kind = kind, .slot = slot, .index = index, .began = began, .ended = INT64_MAX};
  replicas->all.items[replicas->all.count++] = replica;

  /* The lifetimes of one id are kept newest first. The end of one may arrive after the start of the next. */
  tl_replica *newest = tl_replica_find(client, id), **link = &newest;
  while (*link && (*link)->began > began) link = &(*link)->earlier;
  replica->earlier = *link;
  *link = replica;
  tl_map_put(memory, &replicas->index_of, id, newest->index + 1);
  return replica;
}

tl_replica *tl_replica_create_provisional(tl_client *client, tl_id id, const tl_kind *kind, unsigned audience) {
  tl_pool *pool = &client->replicas.pools[kind->index].nodes;
  tl_node *node = tl_pool_take(&client->memory, pool);
  if (!node) return NULL;
  tl_keyframe *keyframe = tl_node_keyframe(memset(node, 0, pool->block_size));
  keyframe->kind = kind->index, keyframe->audience = (uint8_t)audience, keyframe->tick = client->host.tick;
  tl_replica *replica = tl_replica_create(client, id, kind, 0, client->host.tick);
  if (!replica) return tl_node_release(client, node), NULL;
  replica->oldest = replica->newest = node;
  replica->born = TL_NEVER;
  replica->is_provisional = true;
  return replica;
}

bool tl_replica_adopt(tl_client *client, tl_replica *replica, uint32_t slot, int64_t began) {
  if (!tl_reserve(&client->memory, &client->replicas.slots, slot + 1)) return false;
  drop_oldest(client, replica);
  replica->newest = NULL;
  replica->slot = slot, replica->began = began;
  replica->is_provisional = false;
  return true;
}

void tl_replica_end_provisional(tl_client *client, tl_replica *replica) {
  replica->ended = replica->began;
  replica->is_missed = !replica->is_announced;
  tl_replica_mark_dirty(client, replica);
}

static void unlink_replica(tl_client *client, tl_replica *replica) {
  tl_replica *newest = tl_replica_find(client, replica->id), **link = &newest;
  while (*link && *link != replica) link = &(*link)->earlier;
  TL_ASSERT(*link == replica);
  *link = replica->earlier;
  if (newest)
    tl_map_put(&client->memory, &client->replicas.index_of, replica->id, newest->index + 1);
  else
    tl_map_remove(&client->replicas.index_of, replica->id);
}

void tl_replica_destroy(tl_client *client, tl_replica *replica) {
  TL_ASSERT(client->replicas.all.items[replica->index] == replica);
  tl_predicted_destroy(client, replica->predicted);
  unlink_replica(client, replica);
  tl_replica *last = client->replicas.all.items[--client->replicas.all.count];
  if (tl_replica_find(client, last->id) == last)
    tl_map_put(&client->memory, &client->replicas.index_of, last->id, replica->index + 1);
  client->replicas.all.items[last->index = replica->index] = last;
  while (replica->oldest) drop_oldest(client, replica);
  for (uint32_t f = 0; replica->bulk && f < replica->kind->fields.count; f++) {
    tl_blob_release(replica->bulk[f].streamed);
    tl_blob_release(replica->bulk[f].shown);
  }
  tl_release(replica->bulk);
  tl_release(replica->last_pose);
  if (replica->written) tl_release(replica->written->smoothing);
  tl_release(replica->written);
  for (unsigned i = 0; i < replica->kind->animation_count; i++) tl_release(tl_replica_players(replica)[i].starts.items);
  tl_pool_give(&client->replicas.pools[replica->kind->index].replicas, replica);
}

void tl_replicas_destroy(tl_client *client) {
  tl_replicas *replicas = &client->replicas;
  while (replicas->all.count) tl_replica_destroy(client, replicas->all.items[0]);
  TL_ASSERT(!replicas->index_of.count);
  for (uint32_t k = 0; replicas->pools && k < client->host.schema->kinds.count; k++) {
    tl_pool_destroy(&replicas->pools[k].nodes);
    tl_pool_destroy(&replicas->pools[k].replicas);
  }
  tl_map_destroy(&replicas->index_of);
  void *blocks[] = {replicas->pools, replicas->slots.items, replicas->all.items, replicas->dirty.items};
  for (size_t i = 0; i < TL_COUNT(blocks); i++) tl_release(blocks[i]);
}

void tl_nodes_prefetch(const tl_node **nodes, uint32_t count, int depth) {
  enum { NODE_HEAD_BYTES = 2 * TL_CACHE_LINE };
  for (uint32_t i = 0; i < count; i++) tl_prefetch(nodes[i], NODE_HEAD_BYTES);
  for (uint32_t kept; count && --depth; count = kept) {
    kept = 0;
    for (uint32_t i = 0; i < count; i++)
      if (nodes[i]->newer) tl_prefetch(nodes[kept++] = nodes[i]->newer, NODE_HEAD_BYTES);
  }
}
