#include "world/rounded_box.h"

#include <math.h>

#include "base/numbers.h"

/* Nearer than this share of its size, a point is taken to be on the inner box, where its direction would be noise. */
#define TOUCHING_SHARE 1e-9

/* The next distance after `start` at which the ray crosses the plane of a face, or else the range. */
static double next_crossing(const double *half, const double *from, const double *heading, double start, double range) {
  for (unsigned i = 0; i < 3; i++)
    for (int side = -1; heading[i] != 0 && side <= 1; side += 2) {
      double crossing = (side * half[i] - from[i]) / heading[i];
      if (crossing > start && crossing < range) range = crossing;
    }
  return range;
}

/* Between two crossings the ray's gap from the inner box changes linearly, so this is a cast against a sphere. */
static double cast_between(const double *half, double reach, const double *from, const double *heading, double start,
                           double end) {
  double middle = isfinite(end) ? (start + end) / 2 : 2 * start + 1, gap[3], slope[3];
  for (unsigned i = 0; i < 3; i++) {
    double at = from[i] + heading[i] * middle;
    bool is_outside = fabs(at) > half[i];
    gap[i] = is_outside ? from[i] + heading[i] * start - copysign(half[i], at) : 0;
    slope[i] = is_outside ? heading[i] : 0;
  }
  if (tl_dot(gap, gap, 3) <= reach * reach) return start;
  double rate = tl_dot(slope, slope, 3), closest = rate > 0 ? -tl_dot(gap, slope, 3) / rate : 0;
  if (!(closest > 0)) return -1;
  for (unsigned i = 0; i < 3; i++) gap[i] += slope[i] * closest;
  double spare = reach * reach - tl_dot(gap, gap, 3);
  if (!(spare >= 0)) return -1;
  double entry = start + fmax(closest - sqrt(spare / rate), 0);
  return entry <= end ? entry : -1;
}

static double touching_distance(const tl_rounded_box *shape) {
  return (shape->half[0] + shape->half[1] + shape->half[2]) * TOUCHING_SHARE;
}

double tl_rounded_box_cast(const tl_rounded_box *shape, double margin, const double from[3], const double heading[3],
                           double range) {
  /* With no reach at all, rounding would let a ray through a box that is flat. */
  double reach = fmax(shape->radius + margin, shape->half[2] == 0 ? touching_distance(shape) / 2 : 0), start = 0;
  for (;;) {
    double end = next_crossing(shape->half, from, heading, start, range);
    double entry = cast_between(shape->half, reach, from, heading, start, end);
    if (entry >= 0 || end >= range) return entry;
    start = end;
  }
}

/* For a point in the inner box: the axis of the nearest face. In a flat box's plane, that is an edge. */
static unsigned nearest_face(const double *half, const double *at) {
  unsigned nearest = 2;
  double least = HUGE_VAL;
  for (unsigned i = 0; i < 3; i++)
    if ((half[i] > 0 || at[i] != 0) && half[i] - fabs(at[i]) < least) least = half[i] - fabs(at[i]), nearest = i;
  return nearest;
}

double tl_rounded_box_nearest(const tl_rounded_box *shape, const double at[3], double point[3], double normal[3]) {
  for (unsigned i = 0; i < 3; i++) {
    point[i] = tl_bound(at[i], -shape->half[i], shape->half[i]);
    normal[i] = at[i] - point[i];
  }
  double distance = sqrt(tl_dot(normal, normal, 3));
  if (distance > touching_distance(shape)) {
    for (unsigned i = 0; i < 3; i++) normal[i] /= distance;
  } else {
    unsigned face = nearest_face(shape->half, at);
    for (unsigned i = 0; i < 3; i++) normal[i] = i == face ? copysign(1, at[i]) : 0;
    distance = fabs(at[face]) - shape->half[face];
    point[face] = normal[face] * shape->half[face];
  }
  for (unsigned i = 0; i < 3; i++) point[i] += normal[i] * shape->radius;
  return distance - shape->radius;
}
