/* Deterministic sine, arctangent and exponential, as power series. A C library's sin, acos, exp and their like round
 * differently on each system, and glibc's even on each processor, so the core calls none of them. */
#pragma once

#include <math.h>

#include "base/numbers.h"

/* For angles up to a right angle. */
static inline double tl_sine(double radians) {
  double sum = 0, term = radians;
  for (int n = 2; sum + term != sum; n += 2) sum += term, term *= -radians * radians / (n * (n + 1));
  return sum;
}

/* sin(share * angle) / sin(angle), for a share and a cosine from 0 to 1. A small angle takes few terms. */
static inline double tl_sine_ratio(double share, double cosine) {
  double sum = 0, term = share;
  for (int n = 1; n < 64 && sum + term != sum; n++)
    sum += term, term *= (share * share - n * n) / (n * (2 * n + 1)) * (cosine - 1);
  return sum;
}

/* As atan2(y, x). Halving the angle three times makes the series short. */
static inline double tl_angle_of(double x, double y) {
  double length = sqrt(x * x + y * y);
  if (!(length > 0)) return 0;
  double tangent = y / (length + fabs(x)), sum = 0;
  for (int i = 0; i < 2; i++) tangent /= 1 + sqrt(1 + tangent * tangent);
  double power = tangent;
  for (int n = 1; n < 64 && sum + power / n != sum; n += 2) sum += power / n, power *= -tangent * tangent;
  return x >= 0 ? 8 * sum : (y < 0 ? -TL_PI : TL_PI) - 8 * sum;
}

/* e to the minus `time`, which is not negative. */
static inline double tl_decay(double time) {
  if (!(time < 40)) return 0;
  double sum = 0, term = 1;
  for (int n = 1; sum + term != sum; n++) sum += term, term *= time / n;
  return 1 / sum;
}
