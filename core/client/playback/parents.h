/* Where a child is in the world, whatever has come of its parents. */
#pragma once

#include <math.h>

#include "base/map.h"
#include "tidelock/types.h"

struct tl_client;
struct tl_node;
struct tl_replica;

/* In place of a tick to draw: the newest state. */
#define TL_NEWEST HUGE_VAL

/* Keyframes of different ages can make a chain longer than any on the host, or a loop. */
enum { TL_ANCESTORS_MAX = 32 };

/* What a position is relative to. Ids are reused, so a tick on which the child had this parent says which one it is. */
typedef struct tl_space {
  tl_id parent; /* or 0 for the world */
  int64_t since;
} tl_space;

typedef struct tl_pose {
  double at[3]; /* in units */
  tl_space space;
  bool is_private; /* this client may not see some part of it */
} tl_pose;

/* Where an entity last was in the world, for as long as its new parent is missing: as newest, and as drawn. */
typedef struct tl_hold {
  tl_pose poses[2];
  bool is_known[2];
} tl_hold;

/* Where a stay ended, for the children that still name it. */
typedef struct tl_anchor {
  tl_id id;
  int64_t born, ended;
  tl_pose pose;
  uint32_t earlier; /* the place + 1 of another with this id */
  bool is_named;
} tl_anchor;

typedef struct tl_parents {
  bool has_children; /* some replica may be one */
  TL_ARRAY(tl_anchor) anchors;
  tl_map anchor_of; /* id to the place of its newest anchor + 1 */
  double swept_at;
} tl_parents;

typedef enum tl_placing {
  TL_UNPLACED, /* a parent is missing */
  TL_HELD,     /* a parent is missing, and the entity stays where it was */
  TL_ANCHORED, /* by a parent that the game is not shown */
  TL_PLACED
} tl_placing;

/* Brings a pose into the world's space at that tick. `replica` is whose it is, or NULL for a pose that is never held.
 */
tl_placing tl_pose_to_world(const struct tl_client *client, const struct tl_replica *replica, double tick,
                            tl_pose *pose);

/* Whether the drawn state lacks its parent. If that has come but is not announced, it is put in `unannounced`. */
bool tl_replica_awaits_parent(const struct tl_client *client, const struct tl_replica *replica,
                              struct tl_replica **unannounced);

/* Call this before a keyframe with a parent is added. */
void tl_replica_expect_parent(struct tl_client *client, struct tl_replica *replica, const struct tl_node *node);

/* Call this on each frame for as long as it returns true, which is while a change of parent lies ahead. */
bool tl_replica_follow_parent(const struct tl_client *client, struct tl_replica *replica);

/* Destroys a replica whose end the playback has passed, and leaves an anchor for any children. */
void tl_replica_retire(struct tl_client *client, struct tl_replica *replica);

void tl_client_sweep_anchors(struct tl_client *client);
void tl_parents_destroy(tl_parents *parents);
