#include "policy/rules.h"
#include "world/motion.h"

/* No answer is acted on for longer than this, if what it read has changed. */
#define STALE_SECONDS 0.2

/* A tree of this many nodes takes 12 MiB. */
enum { NODES_MAX = 1 << 18 };

void tl_policy_query_note(tl_policy_query *query, tl_subject subject, unsigned readable) {
  uint16_t read = (uint16_t)(subject * TL_READABLES + readable);
  for (uint32_t i = 0; i < query->read_count; i++)
    if (query->reads[i] == read) return;
  TL_ASSERT(readable < TL_READABLES && query->read_count < TL_COUNT(query->reads));
  query->reads[query->read_count++] = read;
}

static uint64_t value_of(const tl_policy_query *query, unsigned read) {
  unsigned subject = read / TL_READABLES, readable = read % TL_READABLES;
  if (subject == TL_OF_CLIENT) {
    const char *text = readable == TL_READ_ROLE ? query->role : query->identity;
    return readable == TL_READ_ID ? query->client : tl_hash_bytes(text, strlen(text));
  }
  const tl_world *world = query->world;
  const tl_entity *entity = &world->entities.items[query->entities[subject]];
  switch (readable) {
    case TL_READ_ID: return entity->id;
    case TL_READ_OWNER: return entity->owner;
    case TL_READ_LAYER: return world->grid.places.items[query->entities[subject]].layer;
    case TL_READ_PARENT: return world->entities.items[entity->parent].id;
    case TL_READ_IS_VIEWER: return query->entities[TL_OF_ENTITY] == query->entities[TL_OF_VIEWER];
    default: break;
  }
  const tl_kind *kind = &world->schema->kinds.items[world->grid.places.items[query->entities[subject]].kind];
  if (kind->smooth >> readable & 1) return tl_mix(entity->id) + (uint64_t)entity->jumped;
  tl_lane lane = entity->lanes[kind->fields.items[readable].lane];
  if (!(kind->bulk >> readable & 1)) return (uint64_t)lane.number;
  return lane.blob ? tl_hash_bytes(lane.blob->bytes, lane.blob->size) : 0;
}

/* The first branching is by the two kinds, after which a field's index means one field. */
static uint64_t kinds_of(const tl_policy_query *query) {
  const tl_place *places = query->world->grid.places.items;
  uint32_t viewer = query->entities[TL_OF_VIEWER];
  return (uint64_t)places[query->entities[TL_OF_ENTITY]].kind << 16 | (viewer ? places[viewer].kind + 1U : 0);
}

/* Two values under one parent never share a hash key. Edges of different parents may, so an edge stores its parent. */
static uint64_t edge_key(uint32_t parent, uint64_t value) { return value + parent * 0x9E3779B97F4A7C15U; }

static uint32_t child_of(const tl_decision_tree *tree, uint32_t parent, uint64_t value) {
  uint64_t edge = tl_map_get(&tree->edges, edge_key(parent, value));
  return edge >> 32 == parent ? (uint32_t)edge : 0;
}

/* Returns the cached answer or NULL, and lists in `query` the reads on the path to it. */
TL_INLINE const tl_decision_node *find_leaf(const tl_decision_tree *tree, tl_policy_query *query) {
  uint32_t at = child_of(tree, 0, kinds_of(query)), count = 0;
  while (at && !tree->nodes.items[at].is_leaf)
    at = child_of(tree, at, value_of(query, query->reads[count++] = tree->nodes.items[at].read));
  query->read_count = count;
  return at ? &tree->nodes.items[at] : NULL;
}

static bool has_changed_since(const tl_policy_query *query, int64_t tick) {
  for (uint32_t i = 0; i < query->read_count; i++) {
    unsigned subject = query->reads[i] / TL_READABLES, field = query->reads[i] % TL_READABLES;
    if (subject == TL_OF_CLIENT || field >= TL_FIELDS_MAX) continue;
    const tl_entity *entity = &query->world->entities.items[query->entities[subject]];
    const tl_kind *kind = tl_kind_of(query->world, entity);
    if (kind->smooth >> field & 1 && tl_ticks_paused(query->world, entity, field) < query->world->tick - tick)
      return true;
  }
  return false;
}

/* Watches the discrete fields that the function read for changes. Returns whether it read a smooth field. */
static bool watch_reads(tl_rules *rules, const tl_policy_query *query) {
  bool expires = false;
  for (uint32_t i = 0; i < query->read_count; i++) {
    unsigned subject = query->reads[i] / TL_READABLES, field = query->reads[i] % TL_READABLES;
    if (subject == TL_OF_CLIENT || field >= TL_FIELDS_MAX) continue;
    const tl_kind *kind = tl_kind_of(query->world, &query->world->entities.items[query->entities[subject]]);
    expires |= kind->smooth >> field & 1;
    rules->watched[kind->index][subject] |= TL_BIT(field) & ~kind->smooth;
  }
  rules->classify_reads_smooth |= expires;
  return expires;
}

static void insert_answer(tl_rules *rules, const tl_policy_query *query, tl_decision_node leaf) {
  tl_decision_tree *tree = &rules->classify_cache.tree;
  uint32_t more = query->read_count + 2;
  if (tree->nodes.count + more > NODES_MAX) {
    tl_decision_tree full = *tree;
    *tree = rules->classify_cache.old_tree;
    rules->classify_cache.old_tree = full;
    tree->nodes.count = 0;
    tl_map_clear(&tree->edges);
  }
  if (!tl_reserve(&rules->memory, &tree->nodes, tree->nodes.count + more) ||
      !tl_map_reserve(&rules->memory, &tree->edges, more))
    return;
  TL_ASSERT(leaf.is_leaf && tree->nodes.count + more <= NODES_MAX);
  uint32_t parent = 0;
  uint64_t value = kinds_of(query);
  for (uint32_t i = 0; i <= query->read_count; i++) {
    tl_decision_node wanted = i < query->read_count ? (tl_decision_node){.read = query->reads[i]} : leaf;
    uint32_t at = child_of(tree, parent, value);
    /* After reading a smooth field, the function may take a different branch than it did last time. */
    if (!at || tree->nodes.items[at].is_leaf != wanted.is_leaf || tree->nodes.items[at].read != wanted.read) {
      at = ++tree->nodes.count;
      tl_map_put(&rules->memory, &tree->edges, edge_key(parent, value), (uint64_t)parent << 32 | at);
    }
    tree->nodes.items[parent = at] = wanted;
    if (!wanted.is_leaf) value = value_of(query, wanted.read);
  }
}

static bool find_answer(tl_rules *rules, tl_policy_query *query, tl_decision_node *leaf) {
  const tl_decision_node *found = find_leaf(&rules->classify_cache.tree, query);
  if (found) return *leaf = *found, true;
  found = find_leaf(&rules->classify_cache.old_tree, query);
  if (found) insert_answer(rules, query, *leaf = *found);
  return found;
}

static int64_t until_refresh(const tl_rules *rules, const tl_policy_query *query) {
  return rules->refresh_ticks - tl_ticks_since_refresh(rules, query->world->tick, query->client);
}

unsigned tl_classify(tl_rules *rules, tl_policy_query *query, uint8_t *classify_flags) {
  tl_classify_cache *cache = &rules->classify_cache;
  int64_t tick = query->world->tick;
  tl_decision_node leaf;
  if (find_answer(rules, query, &leaf)) {
    if (leaf.expires) *classify_flags |= TL_CLASSIFY_EXPIRES;
    if (!leaf.expires || !has_changed_since(query, leaf.answered)) return leaf.result;
    int64_t age = tick - leaf.answered;
    if (age < leaf.lifetime) return cache->stale_tick = tick, leaf.result;
    if (rules->time_spent >= TL_RENEWAL_SHARE) {
      *classify_flags |= TL_CLASSIFY_IS_DUE;
      cache->stale_tick = tick;
      /* The entity may not be classified again until the routine refresh. */
      if ((double)(age + until_refresh(rules, query)) <= STALE_SECONDS * rules->tick_rate + 1e-6) return leaf.result;
      return TL_CLASSIFY_WAIT;
    }
  }
  if (rules->time_spent >= 1) return *classify_flags |= TL_CLASSIFY_IS_MISSING, TL_CLASSIFY_WAIT;
  query->read_count = 0;
  unsigned result = rules->classify(rules->context, query);
  if (result == TL_CLASSIFY_WAIT) return *classify_flags |= TL_CLASSIFY_IS_MISSING, result;
  TL_ASSERT(result < rules->tier_count || result == TL_CLASSIFY_NONE || result == TL_NO_TIER);
  tl_decision_node answer = {.answered = tick,
                             .lifetime = (uint8_t)until_refresh(rules, query),
                             .result = (uint8_t)result,
                             .is_leaf = true,
                             .expires = watch_reads(rules, query)};
  if (answer.expires) *classify_flags |= TL_CLASSIFY_EXPIRES;
  insert_answer(rules, query, answer);
  return result;
}

bool tl_classify_is_cached(const tl_classify_cache *cache, tl_policy_query *query) {
  const tl_decision_node *leaf = find_leaf(&cache->tree, query);
  return leaf && !leaf->expires;
}

void tl_classify_cache_clear(tl_classify_cache *cache) {
  tl_map_destroy(&cache->tree.edges);
  tl_map_destroy(&cache->old_tree.edges);
  tl_release_all(cache->tree.nodes.items, cache->old_tree.nodes.items);
  cache->tree = cache->old_tree = (tl_decision_tree){0};
}
