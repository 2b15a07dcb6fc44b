#include "world/bodies.h"

#include <math.h>
#include <stdio.h>

#include "base/numbers.h"

/* Squares of lengths up to this stay finite. */
#define LENGTH_MAX 1e15

static tl_status check_length(const char *name, double length, tl_error *error) {
  if (length > 0 && length <= LENGTH_MAX) return TL_OK;
  return tl_fail(error, TL_INVALID, "%s must be above 0 and at most %g, got %g", name, LENGTH_MAX, length);
}

static tl_status to_shape(const tl_body_part *given, tl_rounded_box *shape, tl_error *error) {
  switch (given->shape) {
    case TL_PART_SPHERE: shape->radius = given->radius; return check_length("radius", given->radius, error);
    case TL_PART_CAPSULE:
      TL_TRY(check_length("radius", given->radius, error));
      TL_TRY(check_length("height", given->height, error));
      *shape = (tl_rounded_box){{0, 0, given->height / 2 - given->radius}, given->radius};
      if (shape->half[2] >= 0) return TL_OK;
      return tl_fail(error, TL_INVALID, "height is from tip to tip, so it must be at least twice the radius");
    case TL_PART_BOX:
      /* A flat game's boxes need no height. */
      for (unsigned i = 0; i < 3; i++) {
        if (i < 2 || given->box[i] != 0) TL_TRY(check_length("a box's side", given->box[i], error));
        shape->half[i] = given->box[i] / 2;
      }
      return TL_OK;
    default: return tl_fail(error, TL_INVALID, "a shape is a sphere, a capsule or a box");
  }
}

static tl_status add_part(tl_solid *body, const tl_body_part *given, tl_error *error) {
  tl_solid_part *part = &body->parts[body->count];
  if (given->name && (!*given->name || strlen(given->name) > TL_NAME_MAX))
    return tl_fail(error, TL_INVALID, "a part's name has from 1 to %d bytes", TL_NAME_MAX);
  snprintf(part->name, sizeof part->name, "%s", given->name ? given->name : "");
  TL_TRY(to_shape(given, &part->shape, error));
  double corner[3];
  for (unsigned i = 0; i < 3; i++) {
    if (!(fabs(given->offset[i]) <= LENGTH_MAX))
      return tl_fail(error, TL_INVALID, "offset must be within %g, got %g", LENGTH_MAX, given->offset[i]);
    part->offset[i] = given->offset[i];
    corner[i] = fabs(given->offset[i]) + part->shape.half[i];
  }
  part->lever = sqrt(tl_dot(corner, corner, 3));
  part->level_lever = sqrt(tl_dot(corner, corner, 2));
  body->reach = fmax(body->reach, part->lever + part->shape.radius);
  body->count++;
  return TL_OK;
}

static tl_status create_body(tl_memory *memory, const tl_kind *kind, const tl_body_part *parts, size_t count,
                             tl_solid **body, tl_error *error) {
  if (kind->position == TL_NO_FIELD)
    return tl_fail(error, TL_INVALID, "bodies.%s: the kind has no position", kind->name);
  if (count > TL_BODY_PARTS_MAX)
    return tl_fail(error, TL_LIMIT, "bodies.%s: a body has at most %d parts", kind->name, TL_BODY_PARTS_MAX);
  if (!parts) return tl_fail(error, TL_INVALID, "bodies.%s: parts is NULL", kind->name);
  if (!(*body = tl_allocate(memory, sizeof **body + count * sizeof *(*body)->parts))) return tl_fail_memory(error);
  for (const tl_body_part *part = parts; part != parts + count; part++) {
    if (add_part(*body, part, error) == TL_OK) continue;
    tl_error_prefix(error, "bodies.%s%s%.64s: ", kind->name, part->name ? ".parts." : "", part->name ? part->name : "");
    tl_release(*body);
    return TL_INVALID;
  }
  return TL_OK;
}

tl_status tl_bodies_set(tl_bodies *bodies, tl_memory *memory, const tl_kind *kind, const tl_body_part *parts,
                        size_t count, tl_error *error) {
  if (!tl_reserve(memory, &bodies->by_kind, kind->index + 1U)) return tl_fail_memory(error);
  while (bodies->by_kind.count <= kind->index) bodies->by_kind.items[bodies->by_kind.count++] = NULL;
  tl_solid *body = NULL;
  if (count) TL_TRY(create_body(memory, kind, parts, count, &body, error));
  tl_release(bodies->by_kind.items[kind->index]);
  bodies->by_kind.items[kind->index] = body;
  bodies->reach = 0;
  for (uint32_t k = 0; k < bodies->by_kind.count; k++)
    if (bodies->by_kind.items[k]) bodies->reach = fmax(bodies->reach, bodies->by_kind.items[k]->reach);
  return TL_OK;
}

void tl_bodies_destroy(tl_bodies *bodies) {
  for (uint32_t k = 0; k < bodies->by_kind.count; k++) tl_release(bodies->by_kind.items[k]);
  tl_release(bodies->by_kind.items);
}

/* The sweep and the contact are in the body's space. */
static double test_part(const tl_solid_part *part, const tl_sweep *sweep, tl_picture_error allowance,
                        tl_contact *contact) {
  double at[3], lever = allowance.may_tilt ? part->lever : part->level_lever;
  for (unsigned i = 0; i < 3; i++) at[i] = sweep->from[i] - part->offset[i];
  /* No turn moves a point by more than twice its lever. */
  double margin = sweep->radius + allowance.distance + fmin(allowance.radians, 2) * lever;
  double along = tl_rounded_box_cast(&part->shape, margin, at, sweep->heading, sweep->range);
  if (along < 0) return -1;
  for (unsigned i = 0; i < 3; i++) at[i] += sweep->heading[i] * along;
  double gap = tl_rounded_box_nearest(&part->shape, at, contact->point, contact->normal);
  for (unsigned i = 0; i < 3; i++)
    contact->point[i] = along == 0 && gap < 0 ? sweep->from[i] : contact->point[i] + part->offset[i];
  contact->part = *part->name ? part->name : NULL;
  return sweep->range > 0 ? along : fmax(gap, 0);
}

static double test_parts(const tl_solid *body, const tl_sweep *sweep, tl_picture_error allowance, tl_contact *contact) {
  double least = -1;
  for (const tl_solid_part *part = body->parts; part != body->parts + body->count; part++) {
    tl_contact found;
    double distance = test_part(part, sweep, allowance, &found);
    if (distance >= 0 && (least < 0 || distance < least)) least = distance, *contact = found;
  }
  return least;
}

double tl_solid_test(const tl_solid *body, const tl_transform *placed, const tl_sweep *sweep,
                     tl_picture_error allowance, tl_contact *contact) {
  const double *rotation = placed->rotation, inverse[4] = {-rotation[0], -rotation[1], -rotation[2], rotation[3]};
  tl_sweep local = *sweep;
  for (unsigned i = 0; i < 3; i++) local.from[i] -= placed->at[i];
  tl_rotate(inverse, local.from, local.from);
  tl_rotate(inverse, local.heading, local.heading);
  double distance = test_parts(body, &local, (tl_picture_error){0}, contact);
  if (distance < 0 && allowance.distance + allowance.radians > 0)
    distance = test_parts(body, &local, allowance, contact);
  if (distance < 0) return -1;
  tl_rotate(rotation, contact->normal, contact->normal);
  tl_rotate(rotation, contact->point, contact->point);
  for (unsigned i = 0; i < 3; i++) contact->point[i] += placed->at[i];
  return distance;
}
