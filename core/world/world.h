/* The host's entities. They are addressed by index, from 1; an index is reused only once it has been reclaimed. */
#pragma once

#include "base/map.h"
#include "base/thread_pool.h"
#include "schema/state_buffer.h"
#include "world/grid.h"

/* What has happened to an entity since the last tick. */
enum {
  TL_JUMPED = 1,    /* spawned, teleported or given another parent: no path leads here */
  TL_ARRIVED = 2,   /* who sees it, and how, must be decided on this tick */
  TL_RESTATED = 4,  /* needs a keyframe at once, whatever the lanes say */
  TL_ALTERED = 16,  /* like an arrival, but it has not moved and its own view stands */
  TL_UNLINKED = 32, /* the fields in `unlinked` need a keyframe at once, whatever their lanes say */
  TL_DESPAWNED = 8  /* stays until reclaimed */
};

enum { TL_PARENT_DEPTH_MAX = 16 };

/* One smooth lane's movement, in fine steps a tick. */
typedef struct tl_motion {
  int64_t previous; /* the lane at the last tick */
  float change;     /* over the last tick */
  float velocity;   /* the change, unless that looks like a single leap */
} tl_motion;

typedef struct tl_entity {
  /* The first cache line holds what every tick reads. */
  tl_lane *lanes;    /* then a tl_motion for each smooth lane, then when each smooth field last changed its step */
  uint64_t changed;  /* fields written with a new value since the last tick */
  uint64_t coasting; /* smooth fields that changed on the last tick */
  uint64_t version;
  tl_id id;
  int64_t jumped;  /* a tick */
  uint32_t tracks; /* the replicator's */
  uint32_t parent;
  uint16_t kind;
  uint8_t flags;
  bool id_was_chosen;
  uint8_t lost_audiences;          /* which changed on the tick that it despawned */
  int64_t born, died, owned_since; /* ticks */
  tl_client_id owner;
  int64_t animated; /* 0 until its first tick */
  uint64_t unlinked;
  uint32_t first_child, next_sibling;
  tl_indexes referrers; /* each entity with a ref that points here */
} tl_entity;

/* An entity's neighbours in lists, which a tick seldom reads. */
typedef struct tl_ties {
  uint32_t previous_sibling, previous_owned, next_owned;
  uint32_t frozen_tracks; /* are in no list, but keep it from being reclaimed as the others do */
} tl_ties;

/* What decides an entity's animation. Ticks of 32 bits are the low bits. */
typedef struct tl_actor {
  int64_t shot_ends; /* INT64_MAX if it holds */
  float speed;
  uint32_t measured, asked;
  uint8_t base, shown;
  bool has_shot;
  bool must_ask : 1, has_drifted : 1; /* what the mapping function reads has changed: for good, or smoothly */
} tl_actor;

typedef struct tl_world {
  tl_memory *memory;
  tl_thread_pool thread_pool;
  tl_schema *schema;
  int64_t tick; /* the last one sent; changes belong to the next */
  uint32_t live_count, live_max;
  uint32_t state_max; /* bytes in an entity's bulk fields */
  tl_id last_id;
  TL_ARRAY(tl_entity) entities;
  tl_indexes free_indexes, column_indexes;
  tl_words awake;            /* entities that the next tick must visit */
  TL_ARRAY(tl_actor) actors; /* by index */
  tl_words restless;         /* entities whose animation the next tick must look at */
  tl_words posed;            /* entities whose animation the game has set, to whatever state */
  TL_ARRAY(tl_ties) ties;    /* by index */
  tl_map index_of;
  tl_map first_owned; /* by client */
  tl_map referrals;   /* a target and a referrer, to its place among the referrers above the number of its refs */
  tl_pool *rows;      /* by kind */
  tl_grid grid;
  tl_indexes written;   /* entities, since the grid was last searched between ticks */
  int64_t written_tick; /* the one that those writes belong to, if the list has them all */
  tl_state_buffer state_buffer;
} tl_world;

static inline const tl_kind *tl_kind_of(const tl_world *world, const tl_entity *entity) {
  return &world->schema->kinds.items[entity->kind];
}
static inline tl_motion *tl_motions(const tl_entity *entity, const tl_kind *kind) {
  return (tl_motion *)(entity->lanes + kind->lane_count);
}
static inline int64_t *tl_step_ticks(const tl_entity *entity, const tl_kind *kind) {
  return (int64_t *)(tl_motions(entity, kind) + kind->smooth_lanes);
}
static inline bool tl_has_velocity(const tl_field *field, const tl_motion *motions) {
  if (motions[field->lane].velocity != 0) return true;
  for (unsigned i = 1; i < field->width; i++)
    if (motions[field->lane + i].velocity != 0) return true;
  return false;
}
static inline uint32_t tl_world_find(const tl_world *world, tl_id id) {
  return (uint32_t)tl_map_get(&world->index_of, id);
}

/* world.c: lives */
tl_status tl_world_init(tl_world *world, tl_memory *memory, const tl_schema *schema, uint32_t live_max,
                        tl_error *error);
void tl_world_destroy(tl_world *world);
tl_status tl_world_require(const tl_world *world, tl_id id, uint32_t *index, tl_error *error);
tl_status tl_world_reserve(tl_world *world, const tl_kind *kind, tl_error *error);
uint32_t tl_world_add(tl_world *world, const tl_kind *kind, tl_id chosen_id); /* after tl_world_reserve */
tl_status tl_world_despawn(tl_world *world, tl_id id, tl_error *error);
void tl_world_reclaim(tl_world *world, uint32_t index);
void tl_world_mark(tl_world *world, uint32_t index, unsigned flags);
const tl_state *tl_world_get(tl_world *world, tl_id id);
const tl_value *tl_world_get_field(tl_world *world, uint32_t index, unsigned field); /* NULL when out of memory */

/* owners.c. Before an entity is given to a client that owns none, room must be reserved for one more owner. */
bool tl_world_reserve_owners(tl_world *world, uint32_t more);
void tl_world_set_owner(tl_world *world, uint32_t index, tl_client_id owner);
void tl_world_unlist_owned(tl_world *world, uint32_t index); /* as it despawns */

/* A client's live entities, until 0. */
static inline uint32_t tl_world_first_owned(const tl_world *world, tl_client_id owner) {
  return (uint32_t)tl_map_get(&world->first_owned, owner);
}
static inline uint32_t tl_world_next_owned(const tl_world *world, uint32_t index) {
  return world->ties.items[index].next_owned;
}

/* edit.c: checked writes */
tl_status tl_world_spawn(tl_world *world, const char *kind, const tl_field_value *fields, size_t count, tl_id *id,
                         tl_error *error);
tl_status tl_world_set(tl_world *world, tl_id id, const tl_field_value *fields, size_t count, tl_error *error);
tl_status tl_world_teleport(tl_world *world, tl_id id, tl_value position, tl_error *error);

/* For lanes that are known to be in range, smooth ones fine. It retains the blobs. */
tl_status tl_world_set_lanes(tl_world *world, uint32_t index, uint64_t fields, const tl_lane *lanes, tl_error *error);

/* columns.c */
struct tl_column;
tl_status tl_world_set_columns(tl_world *world, const tl_id *ids, size_t id_count, const struct tl_column *columns,
                               size_t column_count, tl_error *error);

/* links.c: refs and parents */
tl_status tl_world_check_refs(tl_world *world, const tl_field *field, tl_lane lane, tl_error *error);
bool tl_world_hold_refs(tl_world *world, uint32_t holder, const tl_field *field, tl_lane lane);
void tl_world_drop_refs(tl_world *world, uint32_t holder, const tl_field *field, tl_lane lane);
typedef bool tl_ref_test(const void *context, tl_id target);
bool tl_any_ref(const tl_kind *kind, const tl_lane *lanes, tl_ref_test *test, const void *context);
/* Whether an id, or some ref, is one of these, and means another entity than the one born on that id's tick. */
bool tl_is_successor(const tl_world *world, tl_id id, const tl_map *births);
bool tl_points_to_successor(const tl_world *world, const tl_kind *kind, const tl_lane *lanes, const tl_map *births);
bool tl_world_clear_refs_to(tl_world *world, uint32_t target);
tl_status tl_world_check_parent(const tl_world *world, uint32_t child, uint32_t parent, tl_error *error);
void tl_world_set_parent(tl_world *world, uint32_t child, uint32_t parent);
void tl_world_orphan_children(tl_world *world, uint32_t parent);
void tl_world_mark_family(tl_world *world, uint32_t index, unsigned flags);
void tl_world_position(const tl_world *world, uint32_t index, double at[3]);

/* nearby.c */
static inline bool tl_world_lists_writes(const tl_world *world) { return world->written_tick == world->tick + 1; }
void tl_world_list_write(tl_world *world, uint32_t index);

/* motion.c */
bool tl_world_refile(tl_world *world);
