#include "schema/placement.h"

double tl_yaw(const double rotation[4]) { return tl_rotation_yaw(rotation); }

tl_transform tl_transform_of(const tl_kind *kind, const double *steps) {
  tl_transform transform = TL_IDENTITY;
  const tl_field *field = kind->fields.items;
  for (unsigned i = 0; kind->position != TL_NO_FIELD && i < field->width && i < 3; i++)
    transform.at[i] = steps[i] / field->per_unit;
  if (kind->orientation == TL_NO_FIELD) return transform;
  field += kind->orientation;
  if (field->circle) return tl_rotation_from_yaw(steps[field->lane] / field->per_unit, transform.rotation), transform;
  memcpy(transform.rotation, steps + field->lane, sizeof transform.rotation);
  tl_rotation_normalize(transform.rotation);
  return transform;
}

void tl_transform_to_steps(const tl_kind *kind, const tl_transform *transform, double *steps) {
  const tl_field *field = kind->fields.items;
  for (unsigned i = 0; kind->position != TL_NO_FIELD && i < field->width && i < 3; i++)
    steps[i] = transform->at[i] * field->per_unit;
  if (kind->orientation == TL_NO_FIELD) return;
  field += kind->orientation;
  for (unsigned i = 0; i < field->width; i++)
    steps[field->lane + i] =
        (field->circle ? tl_rotation_yaw(transform->rotation) : transform->rotation[i]) * field->per_unit;
}
