#include "schema/placement.h"

#include "base/error.h"
#include "base/series.h"

/* A deck whose up has less height than this lies on its side. */
#define LEVEL_MIN 1e-3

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
    steps[field->lane + i] = (field->circle ? tl_yaw(transform->rotation) : transform->rotation[i]) * field->per_unit;
}

bool tl_transform_under(const tl_kind *kind, const tl_transform *parent, const tl_transform *placed,
                        tl_transform *local) {
  *local = tl_transform_relative(parent, placed);
  if (kind->orientation == TL_NO_FIELD || !kind->fields.items[kind->orientation].circle) return true;
  /* The parent's x and y axes span its deck. The mix of them that has the heading is found across the ground. */
  double x[3] = {1, 0, 0}, y[3] = {0, 1, 0}, heading[3] = {1, 0, 0};
  tl_rotate(parent->rotation, x, x);
  tl_rotate(parent->rotation, y, y);
  tl_rotate(placed->rotation, heading, heading);
  double upright = x[0] * y[1] - x[1] * y[0];
  if (fabs(upright) < LEVEL_MIN) return false;
  double along_x = (heading[0] * y[1] - heading[1] * y[0]) / upright,
         along_y = (heading[1] * x[0] - heading[0] * x[1]) / upright;
  tl_rotation_from_yaw(tl_angle_of(along_x, along_y) * 180 / TL_PI, local->rotation);
  return true;
}

tl_value tl_position_value(const tl_kind *kind, const tl_transform *transform) {
  const double *at = transform->at;
  return kind->fields.items[kind->position].width < 3 ? tl_vec2(at[0], at[1]) : tl_vec3(at[0], at[1], at[2]);
}

tl_value tl_orientation_value(const tl_kind *kind, const tl_transform *transform) {
  const double *rotation = transform->rotation;
  if (kind->fields.items[kind->orientation].circle) return tl_number(tl_yaw(rotation));
  return tl_quat(rotation[0], rotation[1], rotation[2], rotation[3]);
}

tl_status tl_reparenting_write(const tl_kind *kind, tl_id parent, const tl_transform *frame, const tl_transform *placed,
                               tl_field_value fields[TL_REPARENTING_FIELDS], size_t *count, tl_error *error) {
  tl_transform local;
  bool keeps_heading = tl_transform_under(kind, frame, placed, &local);
  fields[0] = (tl_field_value){"parent", tl_int((int64_t)parent)};
  *count = 1;
  if (kind->position != TL_NO_FIELD) {
    const tl_field *field = &kind->fields.items[kind->position];
    if (field->width < 3 && fabs(local.at[2]) * field->per_unit > 0.5)
      return tl_fail(error, TL_INVALID, "%s.%s: a position with no z cannot hold a height of %.6g", kind->name,
                     field->name, local.at[2]);
    fields[(*count)++] = (tl_field_value){field->name, tl_position_value(kind, &local)};
  }
  if (kind->orientation != TL_NO_FIELD) {
    const char *name = kind->fields.items[kind->orientation].name;
    if (!keeps_heading)
      return tl_fail(error, TL_INVALID, "%s.%s: no angle keeps its heading under a parent that lies on its side",
                     kind->name, name);
    fields[(*count)++] = (tl_field_value){name, tl_orientation_value(kind, &local)};
  }
  return TL_OK;
}
