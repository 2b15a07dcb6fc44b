/* Remembers the policy's `classify` by the values that it read, as a decision tree: each node names the next thing
 * that the rule reads, and each leaf holds its answer. So a thousand pairs with the same two teams cost one call.
 *
 * A smooth field changes too often for that. It branches by entity instead, and the leaves below it expire once it has
 * changed. One that cannot be renewed in time is no answer.
 *
 * When the tree is full it becomes the old one, and a new one begins. Answers that are used again are copied over. */
#pragma once

#include "world/world.h"

/* Beside a tier's number. */
enum { TL_CLASSIFY_WAIT = 253, TL_CLASSIFY_NONE = 254, TL_NO_TIER = 255 };

typedef enum tl_subject { TL_OF_ENTITY, TL_OF_VIEWER, TL_OF_CLIENT, TL_SUBJECTS } tl_subject;

/* What can be read beside a field, which goes by its index. */
enum {
  TL_READ_ID = TL_FIELDS_MAX,
  TL_READ_OWNER,
  TL_READ_LAYER,
  TL_READ_PARENT,
  TL_READ_SAMENESS,
  TL_READ_ROLE,
  TL_READ_IDENTITY,
  TL_READ_SPEED, /* only by the mapping to animation states */
  TL_READABLES
};

typedef struct tl_question {
  tl_world *world;
  uint32_t entities[2]; /* by subject; a spectator's viewer is 0 */
  tl_client_id client;
  const char *role, *identity;
  uint32_t read_count;
  uint16_t reads[TL_SUBJECTS * TL_READABLES];
} tl_question;

/* The rule must report all that it reads. */
void tl_question_note(tl_question *question, tl_subject subject, unsigned readable);

typedef struct tl_branch {
  int64_t answered; /* the tick, in a leaf that expires */
  uint16_t read;
  uint8_t result;
  uint8_t lifetime; /* in ticks: until the next routine refresh of the client that asked */
  bool is_leaf, expires;
} tl_branch;

typedef struct tl_tree {
  TL_ARRAY(tl_branch) branches; /* from 1 */
  tl_map edges;
} tl_tree;

typedef struct tl_classify_cache {
  tl_tree tree, old_tree;
  int64_t stale_tick;  /* the last on which an answer was given that a change may have overtaken */
  int64_t quiet_until; /* the tick before which the host does not warn of the next again */
  bool is_overdue;     /* an entity was withheld for want of time to renew its answer */
} tl_classify_cache;

struct tl_rules;

/* Remarks on a verdict. */
enum {
  TL_CLASSIFY_EXPIRES = 1,
  TL_CLASSIFY_IS_DUE = 2,    /* for renewal, which there was no time for */
  TL_CLASSIFY_IS_MISSING = 4 /* it has never been given */
};

/* A tier, TL_NO_TIER to hide, TL_CLASSIFY_NONE, or TL_CLASSIFY_WAIT if there is no time to ask on this tick. */
unsigned tl_classify(struct tl_rules *rules, tl_question *question, uint8_t *remarks);
void tl_classify_cache_clear(tl_classify_cache *classify_cache); /* and frees their memory */

/* Renewing answers may use only this much of a tick's time for Lua, so that newcomers get theirs. */
#define TL_RENEWAL_SHARE 0.8
