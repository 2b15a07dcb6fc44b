/* Deterministic sine and exponential, as power series. A C library's sin, acos, exp and their like round differently on
 * each system, and glibc's even on each processor, so the core calls none of them. */
#pragma once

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

/* e to the minus `time`, which is not negative. */
static inline double tl_decay(double time) {
  if (!(time < 40)) return 0;
  double sum = 0, term = 1;
  for (int n = 1; sum + term != sum; n++) sum += term, term *= time / n;
  return 1 / sum;
}
