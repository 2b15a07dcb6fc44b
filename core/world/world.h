/* The host's authoritative entities, and what has changed in them since the last tick.
 *
 * An entity is addressed by its index, from 1. A despawned entity keeps its index until it is reclaimed. The functions
 * are grouped by file below, and each file calls only into the earlier ones. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "base/thread_pool.h"
#include "schema/state_buffer.h"
#include "world/grid.h"
#include "world/id_source.h"

/* What has happened to an entity since the last tick. */
enum {
  TL_JUMPED = 1,          /* spawned, teleported or reparented: clients must not interpolate to its new position */
  TL_RELEVANCE_DIRTY = 2, /* its relevance to every client must be decided on this tick */
  TL_FORCE_KEYFRAME = 4,  /* needs a keyframe at once, even if no lane changed */
  TL_DESPAWNED = 8,       /* this flag stays until the entity is reclaimed */
  TL_TIER_DIRTY = 16,     /* a field that the policy reads has changed, so its answers must be checked */
  TL_VIEWER_DIRTY = 32,   /* with that: the policy reads the field of viewers, so the view from it may change */
  TL_ANY_DIRTY = TL_RELEVANCE_DIRTY | TL_TIER_DIRTY | TL_VIEWER_DIRTY
};

enum { TL_PARENT_DEPTH_MAX = 16 };

/* The recent movement of up to four smooth lanes, in fine steps. Its lanes are those of whole fields. */
enum { TL_MOTION_LANES = 4, TL_MOTION_TICKS = 8 };
typedef struct tl_motion {
  int64_t previous[TL_MOTION_LANES]; /* each lane at the last tick */
  tl_u32x4 step_ticks;               /* the low bits of the tick on which each last changed its whole step */
  tl_f32x4 changes[TL_MOTION_TICKS]; /* over each of the last ticks, at the tick modulo their number */
} tl_motion;

/* Which of a row's lanes one motion follows. */
typedef struct tl_motion_lanes {
  tl_i64x4 used;            /* -1 or 0 */
  tl_i64x4 circles, halves; /* in fine steps; 0 unless the lane is an angle */
  size_t first;
  bool is_quaternion;
} tl_motion_lanes;

/* Where a kind's motions are in a row. */
typedef struct tl_motion_layout {
  tl_motion_lanes *motions;
  uint16_t offset, count;      /* in lanes, of the first; and how many there are */
  uint8_t lane[TL_FIELDS_MAX]; /* of each smooth field, counting through the lanes of all the motions */
  /* Of the position, if there is one. */
  tl_i64x4 axes; /* -1 or 0 */
  double per_unit;
} tl_motion_layout;

typedef struct tl_entity {
  /* The first cache line holds what every tick reads. */
  tl_lane *lanes;   /* its row: the fields' lanes, and then its motions; see also animators.h */
  uint64_t changed; /* fields written with a new value since the last tick */
  uint64_t version;
  tl_id id;
  int64_t jumped;                /* the tick of its last jump */
  struct tl_track_group *tracks; /* which the server keeps */
  uint32_t parent;
  uint32_t awake_ticks; /* how many more ticks must visit it, even if nothing is written */
  uint16_t kind;
  uint8_t flags;
  bool id_was_chosen;
  uint8_t lost_audiences;          /* the TL_AS_ bits of audiences that changed on the tick of its despawn */
  bool is_locked;                  /* a thread is changing its tracks' viewers */
  int64_t born, died, owned_since; /* ticks */
  tl_client_id owner;
  int64_t animated; /* its main animation layer's cue: see animators.h */
  uint32_t first_child, next_sibling;
  tl_indexes referrers; /* each entity with a ref that points here */
} tl_entity;

/* An entity's neighbours in lists, which a tick seldom reads. */
typedef struct tl_entity_links {
  uint32_t previous_sibling, previous_owned, next_owned;
  uint32_t frozen_tracks; /* a count. These are not in `tracks`, but also keep it from being reclaimed. */
} tl_entity_links;

/* The server's state for choosing what one of an entity's animation layers plays. */
typedef struct tl_animator {
  int64_t shot_ends; /* the tick on which the one-shot clip ends; INT64_MAX if it holds its last frame */
  float speed;
  uint32_t measured;    /* the low 32 bits of the tick on which `speed` was measured */
  uint32_t asked;       /* the low 32 bits of the tick on which the policy's mapping function last ran */
  float phase_rounding; /* the seconds that its cue's phase leaves out, so that changes of speed add up to no drift */
  int16_t base_haste;   /* the speed of the base state, less TL_USUAL_SPEED */
  uint8_t base, shown;  /* the state beneath any one-shot clip, and the state that is playing */
  bool has_shot;
  bool must_ask : 1;    /* the mapping function must run again */
  bool has_drifted : 1; /* a smooth value that it reads has changed, so it must run at the next refresh */
  bool is_written : 1;  /* not of the main layer: see tl_layer_is_written */
  bool continues : 1;   /* its cue is from a later tick than its state's start */
} tl_animator;

typedef struct tl_world {
  tl_memory *memory;
  tl_thread_pool thread_pool;
  tl_schema *schema;
  int64_t tick; /* the last one sent; changes belong to the next */
  uint32_t live_count, live_max;
  uint32_t state_max; /* the most bytes in an entity's bulk fields */
  tl_id_source ids;
  TL_ARRAY(tl_entity) entities;
  tl_indexes free_indexes, column_indexes;
  tl_indexes next_set; /* by index: the entity that the game last set after that one */
  uint32_t last_set;
  tl_words awake;                  /* entities that the next tick must visit */
  TL_ARRAY(tl_animator) animators; /* by index */
  tl_words animation_dirty;        /* entities whose animation the next tick must look at */
  tl_words animation_written;      /* entities whose main layer the game has set, to whatever state */
  TL_ARRAY(tl_entity_links) links; /* by index */
  tl_map index_of;                 /* by id */
  tl_map first_owned;              /* by client */
  tl_map referrals;                /* by target and referrer; see refs.c */
  tl_pool *rows;                   /* by kind */
  tl_motion_layout *layouts;       /* by kind */
  tl_grid grid;
  tl_indexes written;   /* the entities written since the last spatial query */
  int64_t written_tick; /* the next tick while `written` is complete */
  tl_state_ring states;
} tl_world;

static inline const tl_kind *tl_kind_of(const tl_world *world, const tl_entity *entity) {
  return &world->schema->kinds.items[entity->kind];
}
static inline bool tl_is_live(const tl_entity *entity) { return entity->lanes && !(entity->flags & TL_DESPAWNED); }
static inline tl_motion *tl_motions(const tl_world *world, const tl_entity *entity) {
  return (tl_motion *)(entity->lanes + world->layouts[entity->kind].offset);
}
static inline uint32_t tl_world_find(const tl_world *world, tl_id id) {
  return (uint32_t)tl_map_get(&world->index_of, id);
}

/* world.c: storage, dirty marks and owners */
tl_status tl_world_init(tl_world *world, tl_memory *memory, const tl_schema *schema, uint32_t live_max,
                        tl_error *error);
void tl_world_destroy(tl_world *world);
tl_status tl_world_require(const tl_world *world, tl_id id, uint32_t *index, tl_error *error);
/* The same for an entity that is about to be set. It is quicker, as games set theirs in the same order on each tick. */
tl_status tl_world_require_next(tl_world *world, tl_id id, uint32_t *index, tl_error *error);
tl_status tl_world_reserve(tl_world *world, const tl_kind *kind, tl_error *error);
uint32_t tl_world_add(tl_world *world, const tl_kind *kind, tl_id chosen_id); /* after tl_world_reserve */
void tl_world_free(tl_world *world, uint32_t index);                          /* the last step of tl_world_reclaim */

/* Sets flags on an entity, and wakes it for the next tick. */
void tl_world_mark(tl_world *world, uint32_t index, unsigned flags);

/* Writes are listed only after a spatial query, and until the next tick. */
static inline bool tl_world_lists_writes(const tl_world *world) { return world->written_tick == world->tick + 1; }
void tl_world_list_write(tl_world *world, uint32_t index);

/* Before an entity is given to a client that owns none, room must be reserved for one more owner. */
static inline bool tl_world_reserve_owners(tl_world *world, uint32_t more) {
  return tl_map_reserve(world->memory, &world->first_owned, more);
}
void tl_world_set_owner(tl_world *world, uint32_t index, tl_client_id owner);
void tl_world_unlist_owned(tl_world *world, uint32_t index); /* as it despawns */

/* Step through a client's live entities, until 0. */
static inline uint32_t tl_world_first_owned(const tl_world *world, tl_client_id owner) {
  return (uint32_t)tl_map_get(&world->first_owned, owner);
}
static inline uint32_t tl_world_next_owned(const tl_world *world, uint32_t index) {
  return world->links.items[index].next_owned;
}

/* hierarchy.c: parents and children */
tl_status tl_world_check_parent(const tl_world *world, uint32_t child, uint32_t parent, tl_error *error);
void tl_world_set_parent(tl_world *world, uint32_t child, uint32_t parent);
void tl_world_orphan_children(tl_world *world, uint32_t parent);             /* each keeps its place and facing */
void tl_world_position(const tl_world *world, uint32_t index, double at[3]); /* see also hierarchy.h */

/* Marks an entity and its descendants, and gives them its layer. */
void tl_world_mark_subtree(tl_world *world, uint32_t index, unsigned flags);

/* refs.c: fields that refer to other entities */
tl_status tl_world_check_refs(tl_world *world, const tl_kind *kind, uint64_t fields, const tl_lane *lanes,
                              tl_error *error);
bool tl_world_clear_refs_to(tl_world *world, uint32_t target); /* false when out of memory */

/* Registers the refs in these fields with their targets: all of them, or none when out of memory. */
bool tl_world_hold_refs(tl_world *world, uint32_t holder, uint64_t fields, const tl_lane *lanes);
void tl_world_drop_refs(tl_world *world, uint32_t holder, uint64_t fields, const tl_lane *lanes);

bool tl_any_ref(const tl_kind *kind, const tl_lane *lanes, tl_ref_test *test, void *context);

/* `births` maps ids to the ticks on which they spawned. Whether this id is there, but no longer means that entity. */
bool tl_id_is_reused(const tl_world *world, tl_id id, const tl_map *births);

/* Whether tl_id_is_reused holds for any ref in these lanes. */
bool tl_refs_reused_id(const tl_world *world, const tl_kind *kind, const tl_lane *lanes, const tl_map *births);

/* entities.c: checked writes, and reads */
typedef struct tl_given_fields {
  const tl_field_value *by_name; /* or NULL, if they are given by handle */
  const struct tl_handle_value *by_handle;
  size_t count;
  /* If set, it may refuse an owner other than 0. */
  tl_status (*check_owner)(const void *context, tl_client_id owner, tl_error *error);
  const void *context;
  uint64_t written; /* set to the mask of the kind's fields that were among them */
} tl_given_fields;

/* Sets fields of the entity at `*index`. If that is 0, it spawns one, and sets `*index`. */
tl_status tl_world_write(tl_world *world, const tl_kind *kind, uint32_t *index, tl_given_fields *given,
                         tl_error *error);
tl_status tl_world_spawn(tl_world *world, const char *kind, const tl_field_value *fields, size_t count, tl_id *id,
                         tl_error *error);
tl_status tl_world_set(tl_world *world, tl_id id, const tl_field_value *fields, size_t count, tl_error *error);
tl_status tl_world_teleport(tl_world *world, tl_id id, tl_value position, tl_error *error);

/* For lanes that are known to be in range, with smooth ones in fine steps. It retains the blobs. */
tl_status tl_world_set_lanes(tl_world *world, uint32_t index, uint64_t fields, const tl_lane *lanes, tl_error *error);

const tl_state *tl_world_get(tl_world *world, tl_id id);
tl_state *tl_world_read(tl_world *world, uint32_t index, tl_state_buffer *buffer);   /* NULL when out of memory */
const tl_value *tl_world_get_field(tl_world *world, uint32_t index, unsigned field); /* NULL when out of memory */
tl_status tl_world_despawn(tl_world *world, tl_id id, tl_error *error);

/* Frees a despawned entity's index, once no client needs its last state. */
void tl_world_reclaim(tl_world *world, uint32_t index);

/* columns.c: writes to many entities at once */
struct tl_column;
tl_status tl_world_set_columns(tl_world *world, const tl_id *ids, size_t id_count, const struct tl_column *columns,
                               size_t column_count, tl_error *error);
