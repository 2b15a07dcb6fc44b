/* Sets a position, a yaw, an int and an animation on 10,000 entities in one way, and prints the time for each entity.
 * Usage: setting names|handles|columns [POLICY]. Not a test. To count instructions, run it under callgrind with
 * --toggle-collect='tl_host_set*', and divide by ENTITIES * ROUNDS. */
#include <string.h>

#include "measure.h"
#include "tidelock/tidelock.h"

enum { ENTITIES = 10000, ROUNDS = 20, SET_FIELDS = 4 };

static const char *const names[SET_FIELDS] = {"position", "yaw", "health", "animation"};
static const tl_type types[SET_FIELDS] = {TL_POSITION, TL_ANGLE, TL_INT, TL_ANIMATION};
static tl_id ids[ENTITIES];
static double positions[ENTITIES][3], yaws[ENTITIES], healths[ENTITIES], states[ENTITIES];

static void by_names(tl_host *host) {
  for (size_t i = 0; i < ENTITIES; i++) {
    tl_field_value fields[] = {{"position", tl_vec3(positions[i][0], positions[i][1], positions[i][2])},
                               {"yaw", tl_number(yaws[i])},
                               {"health", tl_int((int64_t)healths[i])},
                               {"animation", tl_int((int64_t)states[i])}};
    check(tl_host_set(host, ids[i], fields, SET_FIELDS, &error));
  }
}

static void by_handles(tl_host *host) {
  tl_field_handle handles[SET_FIELDS];
  for (size_t f = 0; f < SET_FIELDS; f++) check(tl_host_find_field(host, "person", names[f], &handles[f], &error));
  for (size_t i = 0; i < ENTITIES; i++) {
    tl_handle_value fields[] = {{handles[0], tl_vec3(positions[i][0], positions[i][1], positions[i][2])},
                                {handles[1], tl_number(yaws[i])},
                                {handles[2], tl_int((int64_t)healths[i])},
                                {handles[3], tl_int((int64_t)states[i])}};
    check(tl_host_set_by_handle(host, ids[i], fields, SET_FIELDS, &error));
  }
}

static void by_columns(tl_host *host) {
  tl_column columns[] = {{"position", *positions}, {"yaw", yaws}, {"health", healths}, {"animation", states}};
  check(tl_host_set_columns(host, ids, ENTITIES, columns, SET_FIELDS, &error));
}

int main(int argc, char **argv) {
  const char *way = argc > 1 ? argv[1] : "names";
  void (*set)(tl_host *) = !strcmp(way, "handles") ? by_handles : !strcmp(way, "columns") ? by_columns : by_names;
  tl_schema *schema;
  check(tl_schema_create(&schema, &error));
  check(tl_schema_add_kind(schema, "person", &error));
  for (size_t f = 0; f < SET_FIELDS; f++)
    check(tl_schema_add_field(schema, "person", names[f],
                              &(tl_field_options){.size = sizeof(tl_field_options), .type = types[f]}, &error));
  tl_host *host;
  tl_host_options options = {.size = sizeof options, .schema = schema, .policy = argc > 2 ? argv[2] : NULL};
  check(tl_host_create(&options, &host, &error));
  for (size_t i = 0; i < ENTITIES; i++) check(tl_host_spawn(host, "person", NULL, 0, &ids[i], &error));
  double times[ROUNDS];
  for (size_t round = 0; round < ROUNDS; round++) {
    for (size_t i = 0; i < ENTITIES; i++) {
      positions[i][0] = (double)(i % 100) + 0.07 * (double)round, positions[i][1] = (double)i / 100 - (double)round;
      yaws[i] = (double)((i + round) % 360), healths[i] = 100, states[i] = (double)((i + round) / 16 % 3);
    }
    double start = tl_now();
    set(host);
    times[round] = tl_now() - start;
    tl_host_tick(host);
  }
  printf("%.1f ns\n", percentile(times, ROUNDS, 0.5) / ENTITIES * 1e9);
  tl_host_destroy(host);
  tl_schema_destroy(schema);
}
