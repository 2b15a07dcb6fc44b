/* A schema lists the kinds of entity and their fields. A host copies its schema and sends it to each client. */
#ifndef TIDELOCK_SCHEMA_H
#define TIDELOCK_SCHEMA_H

#include "tidelock/types.h"

typedef struct tl_schema tl_schema;

typedef enum tl_type {
  TL_BOOL,
  TL_INT,
  TL_FLOAT,
  TL_ANGLE,
  TL_VEC2,
  TL_VEC3,
  TL_QUAT,
  TL_POSITION,
  TL_ENUM,
  TL_FLAGS,
  TL_STRING,
  TL_BYTES,
  TL_REF,
  TL_LIST,
  TL_MAP,
  TL_ANIMATION
} tl_type;

typedef enum tl_audience { TL_TO_ALL, TL_TO_OWNER, TL_TO_TEAM, TL_TO_HOST } tl_audience;

/* Zero is the default of every member, so: `(tl_field_options){.size = sizeof(tl_field_options), .type = TL_INT}`. */
typedef struct tl_field_options { /* NOLINT(*.Padding): it grows only at the end */
  size_t size;
  tl_type type;
  tl_type of; /* the elements of a list or map, which the members below then describe */
  tl_audience to;
  uint32_t dimensions;   /* of a position: 2, or 3 by default */
  bool team;             /* the field that TL_TO_TEAM compares */
  bool has_min, has_max; /* numbers are bounded by value, strings and bytes by length */
  double min, max;
  double step;               /* by default 0.01 for a position, 0.1 for an angle, 0.0001 for a quat, else 0.001 */
  const char *const *values; /* the names of an enum or of flags */
  size_t value_count;
  bool orients; /* an angle about z, counterclockwise, or a quat: it turns the entity, with its children and its body */
} tl_field_options;

TL_API tl_status tl_schema_create(tl_schema **schema, tl_error *error);
TL_API void tl_schema_destroy(tl_schema *schema);
TL_API tl_status tl_schema_add_kind(tl_schema *schema, const char *kind, tl_error *error);
TL_API tl_status tl_schema_add_field(tl_schema *schema, const char *kind, const char *name,
                                     const tl_field_options *options, tl_error *error);

#endif
