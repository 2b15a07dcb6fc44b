/* Writes the same values to one host by columns and to another entity by entity, and prints what differs.
 * Usage: columns THREADS */
#include "../../../support/check.h"
#include "host/host.h"

enum { ENTITIES = 3000, ROWS = 5000, ROUNDS = 6, FIELDS = 8 };

static const char *const names[FIELDS] = {"position", "yaw", "wind", "heat", "turn", "health", "open", "animation"};
static const tl_type types[FIELDS] = {TL_POSITION, TL_ANGLE, TL_VEC2, TL_FLOAT, TL_QUAT, TL_INT, TL_BOOL, TL_ANIMATION};
static const unsigned widths[FIELDS] = {3, 1, 2, 1, 4, 1, 1, 1};
static double values[FIELDS][ROWS * 4];
static tl_id ids[ROWS];

static uint64_t draw(uint64_t below) {
  static uint64_t count;
  return tl_mix(++count) % below;
}

static tl_host *build(const tl_schema *schema, uint32_t threads) {
  tl_host *host;
  check(tl_host_create(&(tl_host_options){.size = sizeof(tl_host_options), .schema = schema, .threads = threads}, &host,
                       &error));
  for (int id = 1; id <= ENTITIES; id++)
    check(tl_host_spawn(host, "thing", &(tl_field_value){"id", tl_int(id)}, 1, &(tl_id){0}, &error));
  return host;
}

/* Ids repeat, and the odd rounds hold numbers too large for the quick conversions. */
static void make_table(int round) {
  for (size_t row = 0; row < ROWS; row++) ids[row] = 1 + draw(ENTITIES);
  for (size_t f = 0; f < FIELDS; f++)
    for (size_t i = 0; i < (size_t)ROWS * widths[f]; i++)
      values[f][i] = tl_is_smooth(types[f]) ? ((double)draw(2000000) - 999999.5) / 1000 + 0.0005 * (double)draw(2)
                     : types[f] == TL_INT   ? (double)draw(200) - 100
                                            : (double)draw(2);
  if (round % 2) values[0][7] = -6e11, values[5][ROWS - 1] = 0x1p60;
}

static void set_rows(tl_host *host) {
  for (size_t row = 0; row < ROWS; row++) {
    tl_field_value fields[FIELDS];
    for (size_t f = 0; f < FIELDS; f++) {
      fields[f] =
          (tl_field_value){names[f], {.type = widths[f] == 1 ? TL_VALUE_NUMBER : TL_VALUE_VECTOR, .count = widths[f]}};
      memcpy(fields[f].value.as.vector, values[f] + row * widths[f], widths[f] * sizeof(double));
      if (types[f] == TL_BOOL) fields[f].value = tl_bool(values[f][row] != 0);
    }
    check(tl_host_set(host, ids[row], fields, FIELDS, &error));
  }
}

static tl_status set_columns(tl_host *host) {
  tl_column columns[FIELDS];
  for (size_t f = 0; f < FIELDS; f++) columns[f] = (tl_column){names[f], values[f]};
  return tl_host_set_columns(host, ids, ROWS, columns, FIELDS, &error);
}

static int count_differences(const tl_world *a, const tl_world *b) {
  int count = 0;
  for (uint32_t i = 1; i <= ENTITIES; i++) {
    const tl_entity *x = &a->entities.items[i], *y = &b->entities.items[i];
    count += memcmp(x->lanes, y->lanes, tl_kind_of(a, x)->lane_count * sizeof *x->lanes) != 0 ||
             x->changed != y->changed || x->version != y->version ||
             tl_bit_test(a->awake.items, i) != tl_bit_test(b->awake.items, i) ||
             tl_bit_test(a->animation_dirty.items, i) != tl_bit_test(b->animation_dirty.items, i);
  }
  return count;
}

static void try_bad_value(tl_host *host, double *value, double bad) {
  double good = *value;
  *value = bad;
  puts(set_columns(host) == TL_OK ? "taken" : error.message);
  *value = good;
}

int main(int argc, char **argv) {
  tl_schema *schema;
  check(tl_schema_create(&schema, &error));
  check(tl_schema_add_kind(schema, "thing", &error));
  for (size_t f = 0; f < FIELDS; f++)
    check(tl_schema_add_field(schema, "thing", names[f],
                              &(tl_field_options){.size = sizeof(tl_field_options), .type = types[f]}, &error));
  tl_host *by_columns = build(schema, argc > 1 ? (uint32_t)strtoul(argv[1], NULL, 10) : 1), *by_rows = build(schema, 1);
  int differences = 0;
  for (int round = 0; round < ROUNDS; round++) {
    tl_host_tick(by_columns), tl_host_tick(by_rows);
    make_table(round);
    check(set_columns(by_columns)), set_rows(by_rows);
    differences += count_differences(&by_columns->world, &by_rows->world);
  }
  make_table(0);
  ids[ROWS - 1] = 7;
  try_bad_value(by_columns, &values[0][3 * ROWS - 1], NAN);
  try_bad_value(by_columns, &values[5][ROWS - 1], 0.5);
  try_bad_value(by_columns, &values[6][ROWS - 1], 2);
  ids[ROWS - 1] = ENTITIES + 1;
  puts(set_columns(by_columns) == TL_OK ? "taken" : error.message);
  printf("%d differ\n", differences + count_differences(&by_columns->world, &by_rows->world));
  tl_host_destroy(by_columns), tl_host_destroy(by_rows), tl_schema_destroy(schema);
}
