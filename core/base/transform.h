/* A position and a rotation, and how they combine along a chain of parents. A rotation is a unit quaternion: x, y, z,
 * w. A yaw is in degrees about z, counterclockwise from x. All of it rounds alike on every machine. */
#pragma once

#include "tidelock/types.h"

typedef struct tl_transform {
  double at[3];
  double rotation[4];
} tl_transform;

#define TL_IDENTITY ((tl_transform){{0, 0, 0}, {0, 0, 0, 1}})

/* `turned` may be `vector`. */
void tl_rotate(const double rotation[4], const double vector[3], double turned[3]);

/* Brings a child out of its parent's space. Under a parent that is not turned, positions add exactly. */
tl_transform tl_transform_compose(const tl_transform *parent, const tl_transform *child);

/* The child that tl_transform_compose would put at `placed`. */
tl_transform tl_transform_relative(const tl_transform *parent, const tl_transform *placed);

/* Scales a quaternion to length 1. One with no length becomes the identity. */
void tl_rotation_normalize(double rotation[4]);
void tl_rotation_from_yaw(double degrees, double rotation[4]);
