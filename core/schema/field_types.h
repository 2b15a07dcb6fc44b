/* The table of field types: one row for each tl_type.
 *
 * Code elsewhere, in C and in Lua, does not ask which type a field has. It asks for the type's class, or reads another
 * column. The exceptions are the types that have a role of their own: TL_POSITION, TL_ANIMATION, TL_LIST and TL_MAP.
 *
 * So a new type of an existing class needs only its name at the end of tl_type, and its row in field_types.c. A client
 * that is older than the type reads it as its stand-in, so the two must be coded alike. */
#pragma once

#include "base/numbers.h"
#include "tidelock/schema.h"

enum {
  TL_FIELD_TYPES_MAX = 64, /* rows in the table; the wire has no limit */
  TL_ENUM_MAX = 1024,      /* names in an enum */
  TL_STATES_MAX = 256,     /* of an animation */
  TL_WIDTH_MAX = 4         /* components in a value */
};

/* How far from zero a smooth number may be, in steps; this leaves the predictors room in 64 bits. */
#define TL_STEPS_MAX ((int64_t)1 << 46)

/* A class says how a value becomes lanes (value.c), how lanes are read back (state_buffer.c), and how a change is coded
 * on the wire. Each is a bit, so that one test covers several, and has a name in tl_class_names. The bit's index is its
 * number on the wire. A class that is added must be coded as text is, since that is how older clients read it. */
enum {
  TL_CLASS_BOOL = 1 << 0,        /* 0 or 1. A change takes no bits. */
  TL_CLASS_INTEGER = 1 << 1,     /* The number. Coded as a difference. */
  TL_CLASS_ENUM = 1 << 2,        /* The index of a name. Coded as a difference. */
  TL_CLASS_FLAGS = 1 << 3,       /* A bit for each name. Coded as the bits that flipped. */
  TL_CLASS_REF = 1 << 4,         /* An entity's id, or 0. Coded whole. */
  TL_CLASS_ANIMATION = 1 << 5,   /* A state's id. A keyframe has its cue instead: see cue.h. */
  TL_CLASS_REAL = 1 << 6,        /* 1 to 3 components, in steps. */
  TL_CLASS_ANGLE = 1 << 7,       /* Degrees, in steps that wrap around. */
  TL_CLASS_ROTATION = 1 << 8,    /* A unit quaternion, in steps. No other class has 4 components. */
  TL_CLASS_TEXT = 1 << 9,        /* A blob. Coded as a byte difference. */
  TL_CLASS_COLLECTION = 1 << 10, /* A blob of elements of another type. Coded as a byte difference. */

  /* Dead reckoning predicts these, and clients interpolate them. */
  TL_SMOOTH_CLASSES = TL_CLASS_REAL | TL_CLASS_ANGLE | TL_CLASS_ROTATION,
  /* A tier can give these a tolerance, and a write rule can give them bounds. */
  TL_NUMERIC_CLASSES = TL_SMOOTH_CLASSES | TL_CLASS_INTEGER,
  TL_BULK_CLASSES = TL_CLASS_TEXT | TL_CLASS_COLLECTION
};

/* The options that a type takes, and where it may be used. */
enum {
  TL_TYPE_MIN = 1,     /* takes `min` */
  TL_TYPE_MAX = 2,     /* takes `max`, which for text bounds the length */
  TL_TYPE_TEAM = 4,    /* may be a kind's team field */
  TL_TYPE_ELEMENT = 8, /* may be the element of a list or map */
  TL_TYPE_BINARY = 16  /* is text that JavaScript gets as bytes, not as a string */
};

typedef struct tl_field_type {
  const char *name;
  uint16_t type_class;
  uint8_t width;                   /* components */
  uint8_t traits;                  /* TL_TYPE_ bits */
  uint16_t values_max;             /* names that `values` may give */
  uint8_t code_order;              /* the k of the number(k) that codes an integer, enum or flags; see codec/bits.h */
  int64_t low, high;               /* the range of a lane, in steps if it is smooth. Options may narrow it. */
  double step, step_min, step_max; /* of a smooth type: the default step, and the range that `step` may have */
} tl_field_type;

extern const tl_field_type tl_field_types[];
extern const unsigned tl_field_type_count;

/* What Lua calls each class, by the index of its bit. */
extern const char *const tl_class_names[16];

/* The type as which a client reads one that it does not know: the first of that class and width. If that is a bulk
 * class, or there is no such type, it is TL_BYTES. */
tl_type tl_stand_in_type(uint64_t class_number, uint64_t width);

static inline bool tl_is_smooth(tl_type type) { return tl_field_types[type].type_class & TL_SMOOTH_CLASSES; }
static inline bool tl_is_text(tl_type type) { return tl_field_types[type].type_class & TL_CLASS_TEXT; }
static inline bool tl_is_collection(tl_type type) { return tl_field_types[type].type_class & TL_CLASS_COLLECTION; }
static inline bool tl_is_bulk(tl_type type) { return tl_field_types[type].type_class & TL_BULK_CLASSES; }
