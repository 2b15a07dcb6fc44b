/* Makes and checks handles. From the top, a handle's bits are a 1, part of its schema's fingerprint, its kind's index,
 * and the number of its field, which is 0 in a kind's handle. */
#pragma once

#include "schema/schema.h"
#include "tidelock/handles.h"

/* A field's number is its index. These follow, for the members of a tl_state that a handle may stand for. */
enum {
  TL_MEMBER_ID = TL_FIELDS_MAX,
  TL_MEMBER_OWNER,
  TL_MEMBER_PARENT,
  TL_MEMBER_LAYER,
  TL_MEMBER_WORLD_POSITION,
  TL_MEMBER_VELOCITY,
  TL_MEMBER_WORLD_ROTATION,
  TL_MEMBERS_END
};

enum { TL_HANDLE_FIELDS = 128 };
_Static_assert((int)TL_MEMBERS_END <= TL_HANDLE_FIELDS, "a handle has room for each number");

static inline tl_kind_handle tl_handle_of_kind(const tl_kind *kind) {
  return (tl_kind_handle){TL_BIT(63) | (kind->schema->fingerprint * TL_KINDS_MAX + kind->index) * TL_HANDLE_FIELDS};
}

static inline unsigned tl_handle_number(tl_field_handle field) { return field.bits % TL_HANDLE_FIELDS; }
static inline tl_kind_handle tl_handle_kind(tl_field_handle field) {
  return (tl_kind_handle){field.bits - tl_handle_number(field)};
}

/* TL_NO_FIELD if the kind has no field or member of that name. */
int tl_kind_find_number(const tl_kind *kind, const char *name);
const char *tl_kind_name_of(const tl_kind *kind, unsigned number);

/* The number of components in a column of that field or member; 0 if it is not made of numbers. */
unsigned tl_kind_width_of(const tl_kind *kind, unsigned number);

tl_status tl_schema_find_kind(const tl_schema *schema, const char *kind, tl_kind_handle *handle, tl_error *error);
tl_status tl_schema_find_field(const tl_schema *schema, const char *kind, const char *name, tl_field_handle *handle,
                               tl_error *error);

tl_status tl_handle_to_kind(const tl_schema *schema, tl_kind_handle handle, const tl_kind **kind, tl_error *error);

/* Fails unless the handle is of that kind. */
tl_status tl_handle_to_name(const tl_kind *kind, tl_field_handle field, const char **name, tl_error *error);
