/* Converts between a transform and the two fields that hold it: a kind's position, and its field that orients. Values
 * are in steps, with one for each smooth lane. */
#pragma once

#include "base/transform.h"
#include "schema/schema.h"

/* A bit for each of those fields that the kind has. */
static inline uint64_t tl_placing_fields(const tl_kind *kind) {
  return (kind->position != TL_NO_FIELD) | (kind->orientation == TL_NO_FIELD ? 0 : TL_BIT(kind->orientation));
}

/* Relative to the entity's parent. Only the lanes of those two fields are read. */
tl_transform tl_transform_of(const tl_kind *kind, const double *steps);

/* Writes only those two fields, unrounded and unbounded. An angle keeps only the yaw of the rotation. */
void tl_transform_to_steps(const tl_kind *kind, const tl_transform *transform, double *steps);

/* Gives what an entity of this kind needs, relative to `parent`, to be at `placed` in the world. An angle cannot undo a
 * parent's tilt, so it keeps only the heading. False if no angle has that heading, as under a parent on its side. */
bool tl_transform_under(const tl_kind *kind, const tl_transform *parent, const tl_transform *placed,
                        tl_transform *local);

/* The values of a kind's position and of its field that orients, for a write. */
tl_value tl_position_value(const tl_kind *kind, const tl_transform *transform);
tl_value tl_orientation_value(const tl_kind *kind, const tl_transform *transform);

/* The write that gives an entity a new parent, whose place in the world is `frame`, and keeps it at `placed`. */
enum { TL_REPARENTING_FIELDS = 3 };
tl_status tl_reparenting_write(const tl_kind *kind, tl_id parent, const tl_transform *frame, const tl_transform *placed,
                               tl_field_value fields[TL_REPARENTING_FIELDS], size_t *count, tl_error *error);
