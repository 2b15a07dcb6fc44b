#include "replicate/rules.h"

#define LIFETIME_MAX_SECONDS 10.0
/* Renewing an answer may use only this much of a tick's time for Lua, since a missing one holds up an entity. */
#define RENEWAL_SHARE 0.6

enum { BRANCHES_MAX = 1 << 20 };

void tl_question_note(tl_question *question, tl_subject subject, unsigned readable) {
  uint16_t read = (uint16_t)(subject * TL_READABLES + readable);
  for (uint32_t i = 0; i < question->read_count; i++)
    if (question->reads[i] == read) return;
  question->reads[question->read_count++] = read;
}

static uint64_t hash_bytes(const void *bytes, size_t size) {
  uint64_t hash = size;
  for (size_t at = 0; at < size; at += 8) {
    uint64_t word = 0;
    memcpy(&word, (const uint8_t *)bytes + at, size - at < 8 ? size - at : 8);
    hash = tl_mix(tl_mix(hash) ^ word);
  }
  return hash;
}

static uint64_t value_of(const tl_question *question, unsigned read) {
  unsigned subject = read / TL_READABLES, readable = read % TL_READABLES;
  if (subject == TL_OF_CLIENT) {
    const char *text = readable == TL_READ_ROLE ? question->role : question->identity;
    return readable == TL_READ_ID ? question->client : hash_bytes(text, strlen(text));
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
  return lane.blob ? hash_bytes(lane.blob->bytes, lane.blob->size) : 0;
}

/* The first branching is by the two kinds, after which a field's index means one field. */
static uint64_t kinds_of(const tl_question *question) {
  const tl_place *places = question->world->grid.places.items;
  uint32_t viewer = question->entities[TL_OF_VIEWER];
  return (uint64_t)places[question->entities[TL_OF_ENTITY]].kind << 16 | (viewer ? places[viewer].kind + 1U : 0);
}

/* For one parent, no two values share a key; an edge names its parent, to tell apart those of two that do. */
static uint64_t edge_key(uint32_t parent, uint64_t value) { return value + parent * 0x9E3779B97F4A7C15U; }

static uint32_t child_of(const tl_verdicts *verdicts, uint32_t parent, uint64_t value) {
  uint64_t edge = tl_map_get(&verdicts->edges, edge_key(parent, value));
  return edge >> 32 == parent ? (uint32_t)edge : 0;
}

static const tl_branch *find_leaf(const tl_verdicts *verdicts, const tl_question *question) {
  uint32_t at = child_of(verdicts, 0, kinds_of(question));
  while (at && !verdicts->branches.items[at].is_leaf)
    at = child_of(verdicts, at, value_of(question, verdicts->branches.items[at].read));
  return at ? &verdicts->branches.items[at] : NULL;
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
  tl_verdicts *verdicts = &rules->verdicts;
  if (verdicts->branches.count > BRANCHES_MAX) {
    verdicts->branches.count = 0;
    tl_map_clear(&verdicts->edges);
  }
  if (!tl_reserve(&rules->memory, &verdicts->branches, verdicts->branches.count + question->read_count + 2) ||
      !tl_map_reserve(&rules->memory, &verdicts->edges, question->read_count + 1))
    return;
  uint32_t parent = 0;
  uint64_t value = kinds_of(question);
  for (uint32_t i = 0; i <= question->read_count; i++) {
    tl_branch wanted = i < question->read_count ? (tl_branch){.read = question->reads[i]} : leaf;
    uint32_t at = child_of(verdicts, parent, value);
    /* Past a smooth field the rule may take another turn than last time. */
    if (!at || verdicts->branches.items[at].is_leaf != wanted.is_leaf ||
        verdicts->branches.items[at].read != wanted.read) {
      at = ++verdicts->branches.count;
      tl_map_put(&rules->memory, &verdicts->edges, edge_key(parent, value), (uint64_t)parent << 32 | at);
    }
    verdicts->branches.items[parent = at] = wanted;
    if (!wanted.is_leaf) value = value_of(question, wanted.read);
  }
}

unsigned tl_verdict_for(tl_rules *rules, tl_question *question, bool *expires) {
  const tl_branch *leaf = find_leaf(&rules->verdicts, question);
  int64_t tick = question->world->tick;
  if (leaf) {
    *expires |= leaf->expires;
    if (!leaf->expires || tick - leaf->answered < rules->verdicts.lifetime) return leaf->verdict;
    rules->verdicts.was_short |= rules->time_spent >= RENEWAL_SHARE;
    if (rules->time_spent >= RENEWAL_SHARE) return leaf->verdict;
  }
  if (rules->time_spent >= 1) return TL_VERDICT_WAIT;
  question->read_count = 0;
  unsigned verdict = rules->classify(rules->context, question);
  if (verdict == TL_VERDICT_WAIT) return verdict;
  tl_branch answer = {
      .answered = tick, .verdict = (uint8_t)verdict, .is_leaf = true, .expires = watch_reads(rules, question)};
  *expires |= answer.expires;
  remember(rules, question, answer);
  return verdict;
}

void tl_verdicts_begin_tick(tl_rules *rules, int64_t tick) {
  tl_verdicts *verdicts = &rules->verdicts;
  rules->time_spent = 0;
  if (verdicts->lifetime && tick % rules->refresh_ticks) return;
  int64_t lifetime = verdicts->was_short ? verdicts->lifetime + rules->refresh_ticks : verdicts->lifetime - 1;
  verdicts->lifetime = tl_clamp(lifetime, rules->refresh_ticks, (int64_t)(LIFETIME_MAX_SECONDS * rules->tick_rate));
  verdicts->was_short = false;
}
