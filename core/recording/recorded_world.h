/* The entities of a recording at one tick, and the records that change them. */
#pragma once

#include "base/map.h"
#include "recording/encoding.h"
#include "schema/cue.h"

#define TL_RECORDED_TICKS_MAX ((uint64_t)1 << 48)

/* The parts that a record has. */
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
_Static_assert(TL_USUAL_SPEED == 100 && TL_PHASE_PARTS == 1000, "so do a cue's speed and phase");

/* An animation layer, beyond the state's id in its field. The names let it replay under another policy. */
typedef struct tl_recorded_animation {
  tl_cue cue;    /* with no number. Its tick is the recording's, and may be before the first. */
  int64_t lasts; /* ticks from then until a one-shot gives way to the base state, or 0 */
  uint16_t base_speed;
  bool continues; /* the state began before the cue's tick */
  char state[TL_NAME_MAX + 1], base[TL_NAME_MAX + 1];
} tl_recorded_animation;

typedef struct tl_recorded_entity {
  tl_id id, parent;
  tl_client_id owner;
  uint64_t number;     /* its index in the file, which is shorter than an id; 0 in version 1 */
  const tl_kind *kind; /* NULL in an unused entry */
  tl_lane *lanes;
  tl_recorded_animation *animations; /* by animation layer */
  uint64_t animated;                 /* the animation fields that TL_CHANGE_ANIMATION is about */
  uint32_t layer;
  unsigned changes; /* on this tick */
} tl_recorded_entity;

typedef struct tl_recorded_world {
  tl_memory memory;
  TL_ARRAY(tl_recorded_entity) entities;
  tl_map index_of;          /* from a salted id to its index in `entities` + 1 */
  tl_map id_of;             /* from a salted number to an id */
  bool lacks_numbers;       /* its file is of version 1, whose records name entities by id */
  uint64_t salt;            /* keeps a file's author from choosing ids that collide */
  tl_words changed, gone;   /* the ids that the last records changed, and despawned */
  uint64_t spawns;          /* so far */
  tl_client_id last_client; /* the highest owner so far */
} tl_recorded_world;

/* Gives a zeroed entity its kind and room for its lanes. */
bool tl_recorded_entity_init(tl_memory *memory, tl_recorded_entity *entity, const tl_kind *kind, bool has_animations);
void tl_recorded_entity_destroy(tl_recorded_entity *entity);

/* Writes one record. `before` is NULL in a spawn. `last_number` is that of the block's previous record. */
void tl_write_record(tl_byte_writer *out, const tl_recorded_entity *entity, uint64_t fields, const tl_lane *before,
                     int64_t tick, uint64_t *last_number);

/* Says which tick a full state follows, so that a reader can go on from it after damage. The two numbers are written as
 * the ids of entities that spawn and despawn at once, which has no effect on the world. */
typedef struct tl_full_state_label {
  uint64_t tick, policy_version;
} tl_full_state_label;

void tl_write_label(tl_byte_writer *out, const tl_kind *kind, tl_full_state_label label, uint64_t *last_number);

/* The label of the full state just read; zeroes if it has none. */
tl_full_state_label tl_recorded_world_label(const tl_recorded_world *world);

tl_recorded_entity *tl_recorded_world_find(const tl_recorded_world *world, tl_id id);
bool tl_recorded_world_read(tl_recorded_world *world, const tl_schema *schema, int64_t tick, tl_byte_reader records);
bool tl_recorded_worlds_agree(const tl_recorded_world *a, const tl_recorded_world *b); /* animations aside */
void tl_recorded_world_clear(tl_recorded_world *world);                                /* and frees its memory */
