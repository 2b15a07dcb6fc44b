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
