/* Caches the answers of the policy's `classify` function by the values that it read, as a decision tree. Each inner
 * node names the next value that the function reads, and each leaf holds an answer. So a thousand pairs of entities
 * with the same two teams cost one call.
 *
 * A smooth field changes too often to branch on its value. The tree branches on its entity instead, and the leaves
 * below expire when the field changes. An expired answer that cannot be renewed in time is not used.
 *
 * When the tree is full it becomes the old tree, and a new one begins. Answers that are used again are copied over. */
#pragma once

#include "world/world.h"

/* The results of tl_classify that are not a tier's number. */
enum { TL_CLASSIFY_WAIT = 253, TL_CLASSIFY_NONE = 254, TL_NO_TIER = 255 };

/* The arguments of `classify`. */
typedef enum tl_subject { TL_OF_ENTITY, TL_OF_VIEWER, TL_OF_CLIENT, TL_SUBJECTS } tl_subject;

/* What a function can read of a subject, apart from fields. A field goes by its index, so these follow the fields. */
enum {
  TL_READ_ID = TL_FIELDS_MAX,
  TL_READ_OWNER,
  TL_READ_LAYER,
  TL_READ_PARENT,
  TL_READ_IS_VIEWER, /* whether the entity is the viewer */
  TL_READ_ROLE,
  TL_READ_IDENTITY,
  TL_READ_SPEED, /* only by the mapping to animation states */
  TL_READABLES
};

/* The arguments of one call of `classify` or an animation function, and a list of what the call read. */
typedef struct tl_policy_query {
  tl_world *world;
  uint32_t entities[2]; /* by subject; a spectator's viewer is 0 */
  tl_client_id client;
  const char *role, *identity;
  uint32_t read_count;
  uint16_t reads[TL_SUBJECTS * TL_READABLES];
} tl_policy_query;

/* The function must report each value that it reads. */
void tl_policy_query_note(tl_policy_query *query, tl_subject subject, unsigned readable);

typedef struct tl_decision_node {
  int64_t answered; /* the tick of the answer, in a leaf that expires */
  uint16_t read;    /* in an inner node: the subject * TL_READABLES + what is read */
  uint8_t result;
  uint8_t lifetime; /* in ticks: until the next routine refresh of the client that asked */
  bool is_leaf, expires;
} tl_decision_node;

typedef struct tl_decision_tree {
  TL_ARRAY(tl_decision_node) nodes; /* from 1 */
  tl_map edges;
} tl_decision_tree;

typedef struct tl_classify_cache {
  tl_decision_tree tree, old_tree;
  int64_t stale_tick;  /* the last tick on which an answer was used although what it read had changed */
  int64_t quiet_until; /* the host does not warn of `is_overdue` again before this tick */
  bool is_overdue;     /* an entity was withheld, as there was no time to renew its answer */
} tl_classify_cache;

struct tl_rules;

/* Flags that tl_classify sets about its result. */
enum {
  TL_CLASSIFY_EXPIRES = 1,   /* it depends on a smooth field */
  TL_CLASSIFY_IS_DUE = 2,    /* it should be renewed, but there was no time */
  TL_CLASSIFY_IS_MISSING = 4 /* there is no answer yet */
};

/* Returns a tier, TL_NO_TIER to hide the entity, TL_CLASSIFY_NONE to leave it to the list of tiers, or
 * TL_CLASSIFY_WAIT if there is no time to call the function on this tick. */
unsigned tl_classify(struct tl_rules *rules, tl_policy_query *query, uint8_t *classify_flags);

/* Whether tl_classify would only read the cache, so that several threads may call it at once. */
bool tl_classify_is_cached(const tl_classify_cache *cache, tl_policy_query *query);
void tl_classify_cache_clear(tl_classify_cache *cache); /* It also frees the memory. */

/* Renewing answers may use only this much of a tick's time for Lua, so that new entities still get a first one. */
#define TL_RENEWAL_SHARE 0.8
