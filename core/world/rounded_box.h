/* The points within a radius of a box that is centred on the origin. A sphere, a capsule and a box are each one of
 * these, and stay one when they are grown by a margin. */
#pragma once

#include <stdbool.h>

typedef struct tl_rounded_box {
  double half[3]; /* of each side of the inner box; any may be 0 */
  double radius;
} tl_rounded_box;

/* How far along a ray it first comes within `margin` of the shape, which is 0 if it starts there; or -1 if it never
 * does. The heading's length is 1, or 0 for a ray that stays where it starts. The range may be infinite. */
double tl_rounded_box_cast(const tl_rounded_box *shape, double margin, const double from[3], const double heading[3],
                           double range);

/* Gives the surface's nearest point to `at`, and its normal. Returns the distance, which is negative inside. */
double tl_rounded_box_nearest(const tl_rounded_box *shape, const double at[3], double point[3], double normal[3]);
