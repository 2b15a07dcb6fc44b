/* What the benchmark's programs share. */
#pragma once

#include "../support/check.h"
#include "cli/crowd.h"
#include "uv/loop.h"

enum { JOIN_TICK = 240, WARM_TICK = 300, LAST_TICK = 600, TICK_RATE = 60 };

/* A person in whole steps. */
enum { X, Y, Z, YAW, ANIMATION, HEALTH, FIELDS };

static inline void *zeroed(size_t count, size_t size) {
  void *block = calloc(count, size);
  if (!block) fputs("out of memory\n", stderr), exit(1);
  return block;
}

static inline size_t count_from(const char *text) {
  char *end;
  long count = strtol(text, &end, 10);
  if (*end || count < 1 || count > 1000000) fprintf(stderr, "%s is not from 1 to 1000000\n", text), exit(2);
  return (size_t)count;
}

static inline int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Sorts the values. */
static inline double percentile(double *values, size_t count, double share) {
  qsort(values, count, sizeof *values, ascending);
  return count ? values[(size_t)(share * (double)(count - 1))] : 0;
}

static inline void spawn_crowd(tl_crowd *crowd, tl_host *host, size_t count) {
  check(tl_crowd_scatter(crowd, count, count, 0, &error));
  check(tl_crowd_spawn(crowd, host, &error));
}

static inline int32_t nearest(double value) { return (int32_t)(value + 1000.5) - 1000; }

static inline void quantize(const tl_crowd *crowd, size_t person, int32_t steps[FIELDS]) {
  for (size_t axis = X; axis <= Z; axis++) steps[axis] = nearest(crowd->positions[3 * person + axis] * 100);
  steps[YAW] = nearest(crowd->yaws[person]) % 360;
  steps[ANIMATION] = (int32_t)crowd->animations[person];
  steps[HEALTH] = (int32_t)crowd->healths[person];
}

/* The crowd's fields, and perhaps an integer named "stamp". */
static inline tl_schema *crowd_schema(bool has_stamp) {
  static const char *const names[] = {"position", "yaw", "animation", "health", "stamp"};
  static const tl_type types[] = {TL_POSITION, TL_ANGLE, TL_ANIMATION, TL_INT, TL_INT};
  tl_schema *schema;
  check(tl_schema_create(&schema, &error));
  check(tl_schema_add_kind(schema, "player", &error));
  for (size_t i = 0; i < 4U + has_stamp; i++) {
    tl_field_options field = {.size = sizeof field, .type = types[i], .step = types[i] == TL_ANGLE};
    check(tl_schema_add_field(schema, "player", names[i], &field, &error));
  }
  return schema;
}
