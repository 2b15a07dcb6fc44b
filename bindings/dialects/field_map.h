/* A field map says which of the game's fields each field of a fixed format stands for. It is built once, from the
 * game's mapping, so that a dialect can deal in its format's field names alone. */
#pragma once

#include "host/plugin.h"
#include "tidelock/dialects.h"

/* Which schema types a format's field can stand for, and how a dialect reads its value. */
typedef enum tl_field_shape {
  TL_SHAPE_NUMBER,    /* any scalar */
  TL_SHAPE_VECTOR,    /* a position, vec2 or vec3: three numbers, with 0 for a missing z */
  TL_SHAPE_TEXT,      /* a string, bytes or an enum */
  TL_SHAPE_ANIMATION, /* `integer` is the format's id for the state */
  TL_SHAPE_ANY        /* any type, as tl_host_get gives it */
} tl_field_shape;

enum { TL_IN_KINDS = 1 << TL_MAPPED_KIND, TL_IN_INPUTS = 1 << TL_MAPPED_INPUT, TL_IN_EVENTS = 1 << TL_MAPPED_EVENT };

/* One of the fields that a format has. */
typedef struct tl_format_field {
  const char *name; /* one that ends in a dot stands for every name with that prefix; NULL ends a list */
  tl_field_shape shape;
  unsigned uses; /* TL_IN_ bits */
} tl_format_field;

typedef struct tl_field_map_entry {
  tl_mapped of;
  const tl_kind *kind; /* the kind, input type or event type */
  unsigned field;      /* its index in that kind */
  tl_field_shape shape;
  bool is_measured;               /* a velocity that is mapped to the position, and so measured from it */
  char name[2 * TL_NAME_MAX + 2]; /* in the format */
} tl_field_map_entry;

/* Sorted by `of`, then kind, then name. */
typedef TL_ARRAY(tl_field_map_entry) tl_field_map;

/* Checks the game's mapping against its schemas and the format's fields. Even after a failure, release the items. */
tl_status tl_field_map_init(tl_field_map *map, const tl_host *host, const char *format_name,
                            const tl_format_field *format, const tl_dialect_options *options, tl_error *error);

/* The entries of one kind, input type or event type. */
const tl_field_map_entry *tl_field_map_entries(const tl_field_map *map, const tl_kind *kind, size_t *count);

/* What follows the prefix in a format's field name, or NULL if the name does not have that prefix. */
static inline const char *tl_after_prefix(const char *prefix, const char *name) {
  return strncmp(name, prefix, strlen(prefix)) ? NULL : name + strlen(prefix);
}
