#include "base/transform.h"

#include <math.h>

#include "base/numbers.h"
#include "base/series.h"

static void cross(const double *a, const double *b, double *product) {
  product[0] = a[1] * b[2] - a[2] * b[1];
  product[1] = a[2] * b[0] - a[0] * b[2];
  product[2] = a[0] * b[1] - a[1] * b[0];
}

void tl_rotate(const double rotation[4], const double vector[3], double turned[3]) {
  double once[3], twice[3];
  cross(rotation, vector, once);
  cross(rotation, once, twice);
  for (unsigned i = 0; i < 3; i++) turned[i] = vector[i] + 2 * (rotation[3] * once[i] + twice[i]);
}

static void multiply(const double *a, const double *b, double *product) {
  cross(a, b, product);
  for (unsigned i = 0; i < 3; i++) product[i] += a[3] * b[i] + b[3] * a[i];
  product[3] = a[3] * b[3] - tl_dot(a, b, 3);
}

tl_transform tl_transform_compose(const tl_transform *parent, const tl_transform *child) {
  tl_transform placed;
  tl_rotate(parent->rotation, child->at, placed.at);
  for (unsigned i = 0; i < 3; i++) placed.at[i] += parent->at[i];
  multiply(parent->rotation, child->rotation, placed.rotation);
  return placed;
}

tl_transform tl_transform_relative(const tl_transform *parent, const tl_transform *placed) {
  const double *rotation = parent->rotation, inverse[4] = {-rotation[0], -rotation[1], -rotation[2], rotation[3]};
  tl_transform child;
  for (unsigned i = 0; i < 3; i++) child.at[i] = placed->at[i] - parent->at[i];
  tl_rotate(inverse, child.at, child.at);
  multiply(inverse, placed->rotation, child.rotation);
  return child;
}

void tl_rotation_normalize(double rotation[4]) {
  double length = sqrt(tl_dot(rotation, rotation, 4));
  for (unsigned i = 0; i < 4; i++) rotation[i] = length > 0 ? rotation[i] / length : i == 3;
}

void tl_rotation_from_yaw(double degrees, double rotation[4]) {
  double half = (degrees - 360 * floor(degrees / 360 + 0.5)) * TL_PI / 360;
  rotation[0] = rotation[1] = 0;
  rotation[2] = tl_sine(half);
  rotation[3] = half == 0 ? 1 : tl_sine(TL_PI / 2 - fabs(half));
}

double tl_yaw(const double rotation[4]) {
  double heading[3] = {1, 0, 0};
  tl_rotate(rotation, heading, heading);
  double degrees = tl_angle_of(heading[0], heading[1]) * 180 / TL_PI;
  return degrees >= 0 ? degrees : degrees + 360 < 360 ? degrees + 360 : 0;
}
