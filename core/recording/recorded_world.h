/* The entities of a recording at one tick, and the records that change them. */
#pragma once

#include "base/map.h"
#include "recording/coding.h"

#define TL_RECORDED_TICKS_MAX ((uint64_t)1 << 48)

/* What a record has to say. */
enum {
  TL_CHANGE_SPAWN = 1,
  TL_CHANGE_DESPAWN = 2,
  TL_CHANGE_JUMP = 4,
  TL_CHANGE_LINKS = 8, /* owner, parent and layer */
  TL_CHANGE_ANIMATION = 16,
  TL_CHANGE_CHOSEN_ID = 32,
  TL_CHANGE_ALL = 63
};

/* The file's unit for an entity's smooth numbers. */
enum { TL_RECORDED_PARTS = 256 };
_Static_assert((int)TL_RECORDED_PARTS == (int)TL_FINE, "lanes go to and from a recording unscaled");

/* The rest of an animation, whose state's number is the field. Names carry it over to another policy. */
typedef struct tl_recorded_animation {
  int64_t began; /* a tick of the recording; it may be before the first */
  int64_t lasts; /* ticks from then until a one-shot gives way to the base state, or 0 */
  bool is_announced;
  char state[TL_NAME_MAX + 1], base[TL_NAME_MAX + 1];
} tl_recorded_animation;

typedef struct tl_recorded_entity {
  tl_id id, parent;
  tl_client_id owner;
  const tl_kind *kind; /* NULL in a free place */
  tl_lane *lanes;
  tl_recorded_animation *pose; /* if the kind has an animation */
  uint32_t layer;
  unsigned changes; /* on this tick */
} tl_recorded_entity;

typedef struct tl_recorded_world {
  tl_memory memory;
  TL_ARRAY(tl_recorded_entity) entities;
  tl_map place_of;          /* a salted id to its place + 1 */
  uint64_t salt;            /* keeps a file's author from choosing ids that collide */
  tl_words changed, gone;   /* ids, by the last records read */
  uint64_t spawns;          /* so far */
  tl_client_id last_client; /* the highest owner so far */
} tl_recorded_world;

/* Gives a zeroed figure its kind and room for its lanes. */
bool tl_recorded_entity_init(tl_memory *memory, tl_recorded_entity *recorded, const tl_kind *kind, bool has_pose);
void tl_recorded_entity_destroy(tl_recorded_entity *recorded);

/* `before` is NULL in a spawn. `last_id` is that of the block's previous record. */
void tl_out_entity(tl_out *out, const tl_recorded_entity *recorded, uint64_t fields, const tl_lane *before,
                   int64_t tick, tl_id *last_id);

/* Which tick a full state follows, so that a reader can go on from it after damage. The two numbers are the ids of
 * entities that spawn and despawn at once, which any reader of version 1 takes for nothing. */
typedef struct tl_stamp {
  uint64_t tick, policy_version;
} tl_stamp;

void tl_out_stamp(tl_out *out, const tl_kind *kind, tl_stamp stamp, tl_id *last_id);
tl_stamp tl_recorded_world_stamp(
    const tl_recorded_world *scene); /* of the full state just read; zeroes if it has none */

tl_recorded_entity *tl_recorded_world_find(const tl_recorded_world *scene, tl_id id);
bool tl_recorded_world_read(tl_recorded_world *scene, const tl_schema *schema, int64_t tick, tl_in records);
bool tl_recorded_worlds_agree(const tl_recorded_world *a, const tl_recorded_world *b); /* in all but their poses */
void tl_recorded_world_clear(tl_recorded_world *scene); /* which also frees all that it holds */
