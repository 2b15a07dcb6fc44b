#include "policy/rules.h"

/* No answer is acted on for longer than this, if what it read has changed. */
#define STALE_SECONDS 0.2

/* In one tree, which then takes 12 MiB. */
enum { BRANCHES_MAX = 1 << 18 };

void tl_question_note(tl_question *question, tl_subject subject, unsigned readable) {
  uint16_t read = (uint16_t)(subject * TL_READABLES + readable);
  for (uint32_t i = 0; i < question->read_count; i++)
    if (question->reads[i] == read) return;
  question->reads[question->read_count++] = read;
}

static uint64_t value_of(const tl_question *question, unsigned read) {
  unsigned subject = read / TL_READABLES, readable = read % TL_READABLES;
  if (subject == TL_OF_CLIENT) {
    const char *text = readable == TL_READ_ROLE ? question->role : question->identity;
    return readable == TL_READ_ID ? question->client : tl_hash_bytes(text, strlen(text));
  }
  const tl_world *world = question->world;
  const tl_entity *entity = &world->entities.items[question->entities[subject]];
  switch (readable) {
    case TL_READ_ID: return entity->id;
    case TL_READ_OWNER: return entity->owner;
    case TL_READ_LAYER: return world->grid.places.items[question->entities[subject]].layer;
    case TL_READ_PARENT: return world->entities.items[entity->parent].id;
    case TL_READ_SAMENESS: return question->entities[TL_OF_ENTITY] == question->entities[TL_OF_VIEWER];
    default: break;
  }
  const tl_kind *kind = &world->schema->kinds.items[world->grid.places.items[question->entities[subject]].kind];
  if (kind->smooth >> readable & 1) return tl_mix(entity->id) + (uint64_t)entity->jumped;
  tl_lane lane = entity->lanes[kind->fields.items[readable].lane];
  if (!(kind->bulk >> readable & 1)) return (uint64_t)lane.number;
  return lane.blob ? tl_hash_bytes(lane.blob->bytes, lane.blob->size) : 0;
}

/* The first branching is by the two kinds, after which a field's index means one field. */
static uint64_t kinds_of(const tl_question *question) {
  const tl_place *places = question->world->grid.places.items;
  uint32_t viewer = question->entities[TL_OF_VIEWER];
  return (uint64_t)places[question->entities[TL_OF_ENTITY]].kind << 16 | (viewer ? places[viewer].kind + 1U : 0);
}

/* For one parent, no two values share a key; an edge names its parent, to tell apart those of two that do. */
static uint64_t edge_key(uint32_t parent, uint64_t value) { return value + parent * 0x9E3779B97F4A7C15U; }

static uint32_t child_of(const tl_tree *tree, uint32_t parent, uint64_t value) {
  uint64_t edge = tl_map_get(&tree->edges, edge_key(parent, value));
  return edge >> 32 == parent ? (uint32_t)edge : 0;
}

/* It leaves in the question what the rule read on the way there. */
TL_INLINE const tl_branch *find_leaf(const tl_tree *tree, tl_question *question) {
  uint32_t at = child_of(tree, 0, kinds_of(question)), count = 0;
  while (at && !tree->branches.items[at].is_leaf)
    at = child_of(tree, at, value_of(question, question->reads[count++] = tree->branches.items[at].read));
  question->read_count = count;
  return at ? &tree->branches.items[at] : NULL;
}

static bool has_changed_since(const tl_question *question, int64_t tick) {
  for (uint32_t i = 0; i < question->read_count; i++) {
    unsigned subject = question->reads[i] / TL_READABLES, field = question->reads[i] % TL_READABLES;
    if (subject == TL_OF_CLIENT || field >= TL_FIELDS_MAX) continue;
    const tl_entity *entity = &question->world->entities.items[question->entities[subject]];
    const tl_kind *kind = tl_kind_of(question->world, entity);
    if (kind->smooth >> field & 1 && tl_step_ticks(entity, kind)[field] > tick) return true;
  }
  return false;
}

/* Has changes to what the rule read reported. Returns whether it read a smooth field. */
static bool watch_reads(tl_rules *rules, const tl_question *question) {
  bool expires = false;
  for (uint32_t i = 0; i < question->read_count; i++) {
    unsigned subject = question->reads[i] / TL_READABLES, field = question->reads[i] % TL_READABLES;
    if (subject == TL_OF_CLIENT || field >= TL_FIELDS_MAX) continue;
    const tl_kind *kind = tl_kind_of(question->world, &question->world->entities.items[question->entities[subject]]);
    expires |= kind->smooth >> field & 1;
    rules->watched[kind->index][subject] |= TL_BIT(field) & ~kind->smooth;
  }
  rules->rereads |= expires;
  return expires;
}

static void remember(tl_rules *rules, const tl_question *question, tl_branch leaf) {
  tl_tree *tree = &rules->classify_cache.tree;
  uint32_t more = question->read_count + 2;
  if (tree->branches.count + more > BRANCHES_MAX) {
    tl_tree full = *tree;
    *tree = rules->classify_cache.old_tree;
    rules->classify_cache.old_tree = full;
    tree->branches.count = 0;
    tl_map_clear(&tree->edges);
  }
  if (!tl_reserve(&rules->memory, &tree->branches, tree->branches.count + more) ||
      !tl_map_reserve(&rules->memory, &tree->edges, more))
    return;
  uint32_t parent = 0;
  uint64_t value = kinds_of(question);
  for (uint32_t i = 0; i <= question->read_count; i++) {
    tl_branch wanted = i < question->read_count ? (tl_branch){.read = question->reads[i]} : leaf;
    uint32_t at = child_of(tree, parent, value);
    /* Past a smooth field the rule may take another turn than last time. */
    if (!at || tree->branches.items[at].is_leaf != wanted.is_leaf || tree->branches.items[at].read != wanted.read) {
      at = ++tree->branches.count;
      tl_map_put(&rules->memory, &tree->edges, edge_key(parent, value), (uint64_t)parent << 32 | at);
    }
    tree->branches.items[parent = at] = wanted;
    if (!wanted.is_leaf) value = value_of(question, wanted.read);
  }
}

static bool recall(tl_rules *rules, tl_question *question, tl_branch *leaf) {
  const tl_branch *found = find_leaf(&rules->classify_cache.tree, question);
  if (found) return *leaf = *found, true;
  found = find_leaf(&rules->classify_cache.old_tree, question);
  if (found) remember(rules, question, *leaf = *found);
  return found;
}

static int64_t until_refresh(const tl_rules *rules, const tl_question *question) {
  return rules->refresh_ticks - tl_ticks_since_refresh(rules, question->world->tick, question->client);
}

unsigned tl_classify(tl_rules *rules, tl_question *question, uint8_t *remarks) {
  tl_classify_cache *classify_cache = &rules->classify_cache;
  int64_t tick = question->world->tick;
  tl_branch leaf;
  if (recall(rules, question, &leaf)) {
    if (leaf.expires) *remarks |= TL_CLASSIFY_EXPIRES;
    if (!leaf.expires || !has_changed_since(question, leaf.answered)) return leaf.result;
    int64_t age = tick - leaf.answered;
    if (age < leaf.lifetime) return classify_cache->stale_tick = tick, leaf.result;
    if (rules->time_spent >= TL_RENEWAL_SHARE) {
      *remarks |= TL_CLASSIFY_IS_DUE;
      classify_cache->stale_tick = tick;
      /* The next look is sure to come only with the routine refresh. */
      if ((double)(age + until_refresh(rules, question)) <= STALE_SECONDS * rules->tick_rate + 1e-6) return leaf.result;
      return TL_CLASSIFY_WAIT;
    }
  }
  if (rules->time_spent >= 1) return *remarks |= TL_CLASSIFY_IS_MISSING, TL_CLASSIFY_WAIT;
  question->read_count = 0;
  unsigned result = rules->classify(rules->context, question);
  if (result == TL_CLASSIFY_WAIT) return *remarks |= TL_CLASSIFY_IS_MISSING, result;
  tl_branch answer = {.answered = tick,
                      .lifetime = (uint8_t)until_refresh(rules, question),
                      .result = (uint8_t)result,
                      .is_leaf = true,
                      .expires = watch_reads(rules, question)};
  if (answer.expires) *remarks |= TL_CLASSIFY_EXPIRES;
  remember(rules, question, answer);
  return result;
}

static void destroy_tree(tl_tree *tree) {
  tl_map_destroy(&tree->edges);
  tl_release(tree->branches.items);
  *tree = (tl_tree){0};
}

void tl_classify_cache_clear(tl_classify_cache *classify_cache) {
  destroy_tree(&classify_cache->tree);
  destroy_tree(&classify_cache->old_tree);
}
