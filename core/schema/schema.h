/* The kinds of entity and their fields. An entity's values are stored as lanes: one 64-bit word for each component of
 * each field, or one pointer to a blob for a bulk field (text, a list or a map). */
#pragma once

#include "base/memory.h"
#include "codec/blob.h"
#include "schema/field_types.h"

enum { TL_FIELDS_MAX = 64, TL_KINDS_MAX = 1024, TL_NAME_MAX = 63, TL_NO_FIELD = -1, TL_NAME_HASHES = 32 };

enum { TL_ANIMATION_LAYERS_MAX = 8 };

/* A client's audience for an entity: bits for whether it owns the entity, and whether it is on the entity's team. */
enum { TL_AS_OWNER = 1, TL_AS_TEAM = 2, TL_AUDIENCES = 4 };

typedef union tl_lane {
  int64_t number;
  tl_blob *blob;
} tl_lane;

/* The "scalar" of a list or map is the type of its elements. That of any other field is its own type. */
typedef struct tl_field {
  uint16_t lane;             /* its first */
  uint8_t width, code_order; /* of the scalar */
  tl_type type, scalar;
  uint16_t type_class, scalar_class; /* copied from tl_field_types, for hot paths */
  int64_t circle;                    /* steps in a turn of an angle, else 0 */
  int64_t low, high;                 /* bounds: in steps if smooth, on the length if text, else on the integer */
  double per_unit;                   /* steps in a unit */
  uint32_t blob_max;
  bool is_unknown;                  /* `type` stands in for one of a later release, so the game never sees the field */
  uint8_t same_hash;                /* the index + 1 of another field whose name has the same hash, or 0 */
  uint8_t layer;                    /* of an animation; 0 is the main layer */
  uint16_t cue_lane;                /* of another layer: where a world's row has its cue, past the kind's own lanes */
  const char *const *states;        /* of an animation, if a policy names them: by id, with gaps */
  const uint8_t *to_id, *to_number; /* of an animation: see tl_layer_states. NULL if numbers are ids. */
  tl_field_options options;
  char name[TL_NAME_MAX + 1];
} tl_field;

/* Fields that move smoothly come first, the position before all. A field's bit in a mask is its index. */
typedef struct tl_kind {
  TL_ARRAY(tl_field) fields;
  uint16_t index, lane_count, smooth_lanes, smooth_count;
  int position, orientation, team, animation;         /* field indexes; `animation` is the main layer */
  uint8_t audiences;                                  /* the TL_AS_ bits that let a client see more fields */
  uint8_t pose;                                       /* a mask of its first fields: see TL_EACH_SMOOTH */
  uint32_t inline_max;                                /* the largest blob that travels inside a keyframe */
  uint64_t smooth, bulk, refs, visible[TL_AUDIENCES]; /* masks of fields */
  uint64_t unknown;                                   /* likewise; only a client has such fields */
  uint64_t animations;                                /* likewise */
  uint16_t animation_count, first_animation;          /* its layers; the place of the first among the schema's */
  uint8_t animation_fields[TL_ANIMATION_LAYERS_MAX];  /* by layer */
  const tl_schema *schema;
  uint8_t by_hash[TL_NAME_HASHES]; /* the index + 1 of a field whose name has that hash, or 0 */
  char name[TL_NAME_MAX + 1];
} tl_kind;

struct tl_schema {
  tl_memory memory;
  TL_ARRAY(tl_kind) kinds;
  uint32_t blob_max;        /* the largest string, list or map */
  uint32_t animation_count; /* the layers of all kinds */
  bool has_refs;
  uint64_t fingerprint; /* a hash of its kinds and fields, in the order that they were added */
};

/* Calls an inlined function with the field and its width, which is a constant in the common cases. */
#define TL_BY_WIDTH(field, function, ...)                  \
  ((field)->width == 3   ? function(field, 3, __VA_ARGS__) \
   : (field)->width == 1 ? function(field, 1, __VA_ARGS__) \
                         : function(field, (field)->width, __VA_ARGS__))

/* What hot code needs of a smooth field. It goes by value, so that its members can be constants. */
typedef struct tl_smooth {
  unsigned index, lane, width;
  int64_t circle;
} tl_smooth;

TL_INLINE tl_smooth tl_smooth_at(const tl_kind *kind, uint64_t f) {
  const tl_field *field = &kind->fields.items[f];
  return (tl_smooth){(unsigned)f, field->lane, field->width, field->circle};
}

/* Runs a statement for each smooth field in a mask, in order. Most kinds start with a vec3 and then a scalar, such as
 * a position and a yaw, so those two get copies of it in which their layout is constant. */
#define TL_EACH_SMOOTH(name, kind, mask, ...)                                    \
  do {                                                                           \
    const uint64_t name##_all = (mask), name##_pose = name##_all & (kind)->pose; \
    if (name##_pose & 1) {                                                       \
      const tl_smooth name = {0, 0, 3, 0};                                       \
      __VA_ARGS__;                                                               \
    }                                                                            \
    if (name##_pose & 2) {                                                       \
      const tl_smooth name = {1, 3, 1, (kind)->fields.items[1].circle};          \
      __VA_ARGS__;                                                               \
    }                                                                            \
    if (TL_LIKELY(name##_all == name##_pose)) break;                             \
    TL_EACH_BIT (name##_index, name##_all ^ name##_pose) {                       \
      const tl_smooth name = tl_smooth_at(kind, name##_index);                   \
      __VA_ARGS__;                                                               \
    }                                                                            \
  } while (0)

/* A field that is not smooth has one lane, and those come last. So they can be indexed by field from here. */
#define TL_DISCRETE_LANES(kind, lanes) ((lanes) + ((kind)->smooth_lanes - (kind)->smooth_count))

static inline uint64_t tl_all_fields(const tl_kind *kind) {
  return kind->fields.count ? UINT64_MAX >> (64 - kind->fields.count) : 0;
}

/* Releases the blobs among an entity's or a message's lanes, and empties those lanes. */
static inline void tl_fields_release(const tl_kind *kind, tl_lane *lanes) {
  TL_EACH_BIT (f, kind->bulk) tl_blob_assign(&lanes[kind->fields.items[f].lane].blob, NULL);
}

static inline const tl_field *tl_layer_field(const tl_kind *kind, unsigned layer) {
  return &kind->fields.items[kind->animation_fields[layer]];
}

/* The name of an enum's or animation's value; NULL if it has none. */
static inline const char *tl_value_name(const tl_field *field, int64_t value) {
  if (field->states) return (uint64_t)value < TL_STATES_MAX ? field->states[value] : NULL;
  return (uint64_t)value < field->options.value_count ? field->options.values[value] : NULL;
}

tl_status tl_schema_create_from(const tl_allocator *allocator, tl_schema **schema, tl_error *error);
const tl_kind *tl_schema_find(const tl_schema *schema, const char *name);
tl_status tl_schema_require(const tl_schema *schema, const char *name, const tl_kind **kind, tl_error *error);
int tl_kind_find(const tl_kind *kind, const char *name);

/* tl_schema_add_field, for a client that may not know the field's real type. */
tl_status tl_schema_add_received_field(tl_schema *schema, const char *kind, const char *name,
                                       const tl_field_options *options, bool is_unknown, tl_error *error);

/* Checks what only a finished schema can show. */
tl_status tl_schema_check(const tl_schema *schema, tl_error *error);
