/* Handles, output columns, kept and copied states, and reads with a status. Usage: handles SCENE POLICY [ARGUMENTS] */
#include <math.h>

#include "game.h"
#include "sim/sim.h"

static const char *const rigs[] = {"sloop", "yawl", "ketch"};
static const struct {
  const char *name;
  tl_field_options options;
} boat_fields[] = {{"position", {.type = TL_POSITION}},
                   {"yaw", {.type = TL_ANGLE}},
                   {"wind", {.type = TL_VEC2, .has_min = true, .min = -50, .has_max = true, .max = 50}},
                   {"heel", {.type = TL_QUAT}},
                   {"fuel", {.type = TL_FLOAT, .to = TL_TO_OWNER}},
                   {"gold", {.type = TL_INT, .to = TL_TO_OWNER}},
                   {"crew", {.type = TL_INT}},
                   {"afloat", {.type = TL_BOOL}},
                   {"rig", {.type = TL_ENUM, .values = rigs, .value_count = 3}},
                   {"sails", {.type = TL_FLAGS, .values = rigs, .value_count = 3}},
                   {"tow", {.type = TL_REF}},
                   {"pose", {.type = TL_ANIMATION}},
                   {"label", {.type = TL_STRING}},
                   {"cargo", {.type = TL_LIST, .of = TL_STRING}},
                   {"prices", {.type = TL_MAP, .of = TL_INT}}};
enum { POSITION, YAW, WIND, HEEL, FUEL, GOLD, CREW, AFLOAT, RIG, SAILS, TOW, POSE, LABEL, CARGO, PRICES, FIELDS };
static const uint32_t widths[LABEL] = {3, 1, 2, 4, 1, 1, 1, 1, 1, 1, 1, 1};

static const char *policy;
static tl_host *host;
static tl_sim sim;
static tl_client *client;
static tl_kind_handle boat;
static tl_field_handle handles[FIELDS];

static uint64_t draws;
static uint64_t draw(uint64_t below) { return tl_mix(++draws) % below; }
static double draw_number(double most) { return most * ((double)draw(2000001) / 1e6 - 1); }

static long blocks, allowance = -1;
static void *allocate(void *context, size_t size) {
  (void)context;
  if (!allowance) return NULL;
  return allowance -= allowance > 0, blocks++, malloc(size);
}
static void release(void *context, void *block) { (void)context, blocks--, free(block); }
static const tl_allocator allocator = {allocate, release, NULL};

/* A buoy's only field has the number of a boat's position. Another game's boats differ only in their crew's type. */
static tl_host *create_harbour(bool is_another_game) {
  tl_schema *schema;
  MUST(tl_schema_create(&schema, &error));
  MUST(tl_schema_add_kind(schema, "boat", &error));
  MUST(tl_schema_add_kind(schema, "buoy", &error));
  for (size_t f = 0; f < FIELDS; f++) {
    tl_field_options options = boat_fields[f].options;
    options.size = sizeof options;
    if (f == CREW && is_another_game) options.type = TL_BOOL;
    MUST(tl_schema_add_field(schema, "boat", boat_fields[f].name, &options, &error));
    if (f == POSITION) options.to = TL_TO_OWNER;
    if (f == POSITION) MUST(tl_schema_add_field(schema, "buoy", "position", &options, &error));
  }
  tl_host *made = create_host((tl_host_options){.schema = schema, .policy = policy, .allocator = &allocator});
  tl_schema_destroy(schema);
  return made;
}

static tl_field_handle find(const char *kind, const char *name) {
  tl_field_handle handle;
  MUST(tl_host_find_field(host, kind, name, &handle, &error));
  return handle;
}

static const tl_value *field_of(const tl_state *state, int f) {
  const tl_value *value;
  MUST(tl_state_field_by_handle(state, handles[f], &value, &error));
  EXPECT(value == tl_state_field(state, boat_fields[f].name));
  return value;
}

static tl_id launch(int64_t crew) {
  tl_id id;
  MUST(tl_host_spawn_by_handle(host, boat, &(tl_handle_value){handles[CREW], tl_int(crew)}, 1, &id, &error));
  return id;
}

static void set(tl_id id, tl_field_handle field, tl_value value) {
  MUST(tl_host_set_by_handle(host, id, &(tl_handle_value){field, value}, 1, &error));
}

static void simulate(const char *link, uint64_t seed, tl_id avatar) {
  size_t which = 0;
  while (strcmp(tl_link_names[which], link) != 0) which++;
  tl_sim_connection *connection;
  MUST(tl_sim_init(&sim, host, seed, &error));
  MUST(tl_sim_connect(&sim, &(tl_client_info){0, avatar, "ada", "player"}, tl_named_links[which], true, &connection,
                      &error));
  client = connection->client;
  client->memory.allocator = &allocator; /* a simulated client has none of its own */
}

static void close_all(void) {
  if (sim.host) tl_sim_destroy(&sim);
  tl_client_destroy(client);
  tl_host_destroy(host);
  sim.host = host = NULL, client = NULL;
}

static void finding(char **arguments) {
  (void)arguments;
  tl_field_handle field;
  REFUSES(TL_INVALID, "unknown kind \"raft\"", tl_host_find_kind(host, "raft", &(tl_kind_handle){0}, &error));
  REFUSES(TL_INVALID, "unknown kind", tl_host_find_field(host, NULL, "crew", &field, &error));
  REFUSES(TL_INVALID, "buoy.crew: unknown field", tl_host_find_field(host, "buoy", "crew", &field, &error));
  REFUSES(TL_INVALID, "unknown field", tl_host_find_field(host, "boat", "", &field, &error));
  REFUSES(TL_INVALID, "unknown field", tl_host_find_field(host, "boat", NULL, &field, &error));

  tl_id mother = launch(1), id;
  simulate("lan", 1, mother);
  UNTIL(tl_client_get(client, mother)) tl_sim_frame(&sim, 0.01);
  tl_client_id me = tl_client_statistics(client)->id;
  tl_handle_value members[] = {{find("boat", "id"), tl_int(77)},
                               {find("boat", "parent"), tl_int((int64_t)mother)},
                               {find("boat", "owner"), tl_int((int64_t)me)}};
  MUST(tl_host_spawn_by_handle(host, boat, members, 3, &id, &error));
  const tl_state *state = tl_host_get(host, 77);
  EXPECT(id == 77 && state->parent == mother && state->owner == me && state->kind_handle.bits == boat.bits);
  members[2].value = tl_int(999);
  REFUSES(TL_NOT_FOUND, "999", tl_host_set_by_handle(host, id, members, 3, &error));

  MUST(tl_host_reload(host, &error));
  set(id, handles[CREW], tl_int(5));
  UNTIL(tl_client_get(client, id)) tl_sim_frame(&sim, 0.01);
  MUST(tl_client_find_field(client, "boat", "crew", &field, &error));
  EXPECT(field.bits == handles[CREW].bits && field_of(tl_client_get(client, id), CREW)->integer == 5);

  MUST(tl_client_set_by_handle(client, id, &(tl_handle_value){field, tl_int(6)}, 1, NULL, &error));
  UNTIL(field_of(tl_host_get(host, id), CREW)->integer == 6) tl_sim_frame(&sim, 0.01);
  tl_kind_handle kind;
  MUST(tl_client_find_kind(client, "boat", &kind, &error));
  MUST(tl_client_spawn_by_handle(client, kind, &(tl_handle_value){field, tl_int(7)}, 1, NULL, &error));
  const tl_event *event;
  UNTIL((event = tl_client_next_event(client)) && event->type == TL_EVENT_CREATED) tl_sim_frame(&sim, 0.01);
  EXPECT(field_of(tl_host_get(host, event->id), CREW)->integer == 7);
  REFUSES(TL_NOT_FOUND, "UNKNOWN_ACTOR", tl_client_set_by_handle(client, 12345, members, 1, NULL, &error));
}

static void refuse_everywhere(tl_id id, tl_field_handle bad, const char *words) {
  double numbers[3] = {9, 9, 9};
  bool present;
  const tl_value *value;
  tl_handle_value fields[] = {{handles[CREW], tl_int(9)}, {bad, tl_vec3(9, 9, 9)}};
  tl_handle_column columns[] = {{handles[CREW], numbers}, {bad, numbers}};
  tl_output_column outputs[] = {{handles[CREW], 1, numbers, NULL}, {bad, 3, numbers, NULL}};
  REFUSES(TL_INVALID, words, tl_host_set_by_handle(host, id, fields, 2, &error));
  REFUSES(TL_INVALID, words, tl_host_spawn_by_handle(host, boat, fields, 2, NULL, &error));
  REFUSES(TL_INVALID, words, tl_host_set_columns_by_handle(host, &id, 1, columns, 2, &error));
  REFUSES(TL_INVALID, words, tl_client_set_by_handle(client, id, fields, 2, NULL, &error));
  REFUSES(TL_INVALID, words, tl_client_spawn_by_handle(client, boat, fields, 2, NULL, &error));
  REFUSES(TL_INVALID, words, tl_client_sample_columns(client, &id, 1, outputs, 2, &present, &error));
  REFUSES(TL_INVALID, "handle", tl_state_field_by_handle(tl_host_get(host, id), bad, &value, &error));
  EXPECT(field_of(tl_host_get(host, id), CREW)->integer == 1 && tl_host_statistics(host)->entities == 1);
  EXPECT(!value && *numbers == 9);
}

static void refusing(char **arguments) {
  (void)arguments;
  tl_id id = launch(1);
  simulate("lan", 1, id);
  UNTIL(tl_client_sample(client, id)) tl_sim_frame(&sim, 0.01);
  tl_host *other = create_harbour(true);
  tl_field_handle foreign;
  MUST(tl_host_find_field(other, "boat", "position", &foreign, &error));
  REFUSES(TL_INVALID, "another schema", tl_host_spawn_by_handle(other, boat, NULL, 0, NULL, &error));
  tl_host_destroy(other);
  refuse_everywhere(id, foreign, "another schema");
  refuse_everywhere(id, find("buoy", "position"), "buoy.position is not for the kind \"boat\"");
  refuse_everywhere(id, (tl_field_handle){0}, "not been looked up");

  tl_handle_value twice[] = {{handles[CREW], tl_int(2)}, {handles[CREW], tl_int(3)}};
  REFUSES(TL_INVALID, "boat.crew: given twice", tl_host_set_by_handle(host, id, twice, 2, &error));
  twice[1] = (tl_handle_value){handles[WIND], tl_vec2(0, 51)};
  REFUSES(TL_INVALID, "boat.wind: 51 is out of range", tl_host_set_by_handle(host, id, twice, 2, &error));
  twice[1].field = find("boat", "velocity");
  REFUSES(TL_INVALID, "boat.velocity: unknown field", tl_host_set_by_handle(host, id, twice, 2, &error));

  double numbers[4];
  int64_t integers[4];
  const struct {
    tl_output_column column;
    const char *words;
  } bad[] = {{{handles[HEEL], 3, numbers, NULL}, "has a width of 4, not 3"},
             {{handles[LABEL], 1, numbers, NULL}, "not made of numbers"},
             {{handles[YAW], 1, NULL, integers}, "not an integer"},
             {{find("boat", "velocity"), 3, NULL, integers}, "not an integer"},
             {{find("boat", "layer"), 1, numbers, NULL}, "only the host"},
             {{handles[CREW], 1, NULL, NULL}, "either values or integers"}};
  for (size_t i = 0; i < TL_COUNT(bad); i++)
    REFUSES(TL_INVALID, bad[i].words, tl_client_get_columns(client, &id, 1, &bad[i].column, 1, &(bool){0}, &error));
  REFUSES(TL_INVALID, "one column", tl_client_get_columns(client, &id, 1, &bad->column, 0, &(bool){0}, &error));

  tl_handle_column column = {handles[POSITION], (double[]){1, 2, 3}};
  MUST(tl_host_set_columns_by_handle(host, &id, 1, &column, 1, &error));
  EXPECT(tl_host_get(host, id)->world_position[2] == 3 && field_of(tl_host_get(host, id), CREW)->integer == 1);
}

/* Whatever the quick conversion takes, the full one takes too, with the same lanes. */
static void converting(char **arguments) {
  (void)arguments;
  static const double edges[] = {0,     -0.0,   50,   -50,   50.0004, 50.0005, -50.0005, -50.0006, 360,
                                 -1e-9, 359.99, 7e11, -8e11, 1e300,   NAN,     INFINITY, 0x1p63};
  const tl_kind *kind = tl_host_world(host)->schema->kinds.items;
  int taken = 0;
  for (int i = 0; i < 200000; i++) {
    const tl_field *field = &kind->fields.items[draw(FIELDS)];
    tl_value items[4], value = {.type = (tl_value_type)draw(TL_VALUE_LIST + 1), .count = (uint32_t)draw(5)};
    for (int c = 0; c < 4; c++) {
      value.as.vector[c] = draw(4) ? draw_number(draw(2) ? 60 : 2000) : edges[draw(TL_COUNT(edges))];
      items[c] = !draw(20) ? tl_bool(true) : draw(2) ? tl_number(value.as.vector[c]) : tl_int((int64_t)draw(99) - 40);
    }
    value.integer = draw(2) ? (int64_t)draw(12) - 2 : (int64_t)tl_mix(draws) >> draw(64);
    if (value.type == TL_VALUE_LIST) value.as.items = items;
    tl_lane quick[4] = {0}, full[4] = {0};
    if (!tl_value_to_lanes_quickly(field, &value, quick)) continue;
    MUST(tl_value_to_lanes(NULL, field, &value, full, &error));
    for (int c = 0; c < 4; c++) EXPECT(quick[c].number == full[c].number);
    taken++;
  }
  EXPECT(taken > 10000);
}

enum { WORLD_POSITION = LABEL, VELOCITY, ROTATION, PARENT, OWNER, ID, COLUMNS, UNTOUCHED = -12345 };
static struct { long present, absent, hidden, children, refs; } seen;

static double expected(const tl_state *state, int c, uint32_t i) {
  if (!state) return UNTOUCHED;
  if (c >= PARENT) return (double)(c == PARENT ? state->parent : c == OWNER ? state->owner : state->id);
  if (c == ROTATION) return state->world_rotation[i];
  if (c >= WORLD_POSITION)
    return !state->dimensions ? NAN : (c == VELOCITY ? state->velocity : state->world_position)[i];
  const tl_value *value = field_of(state, c);
  return !value ? NAN : c <= FUEL ? value->as.vector[i] : (double)value->integer;
}

static void compare_columns(const tl_id *ids, size_t count, bool drawn) {
  static const char *const members[] = {"world_position", "velocity", "world_rotation", "parent", "owner", "id"};
  double *numbers = malloc(count * COLUMNS * 4 * sizeof *numbers);
  int64_t *crews = malloc(count * sizeof *crews);
  bool *present = malloc(count);
  for (size_t i = 0; i < count * COLUMNS * 4; i++) numbers[i] = UNTOUCHED;
  tl_output_column columns[COLUMNS + 1] = {[COLUMNS] = {handles[CREW], 1, NULL, crews}};
  for (int c = 0; c < COLUMNS; c++)
    columns[c] = (tl_output_column){c < LABEL ? handles[c] : find("boat", members[c - LABEL]),
                                    c < LABEL       ? widths[c]
                                    : c == ROTATION ? 4
                                    : c < PARENT    ? 3
                                                    : 1,
                                    numbers + (size_t)c * count * 4, NULL};
  allowance = 0;
  MUST((drawn ? tl_client_sample_columns : tl_client_get_columns)(client, ids, count, columns, COLUMNS + 1, present,
                                                                  &error));
  allowance = -1;
  for (size_t row = 0; row < count; row++) {
    const tl_state *state = (drawn ? tl_client_sample : tl_client_get)(client, ids[row]);
    if (state && state->kind_handle.bits != boat.bits) state = NULL;
    EXPECT(present[row] == (state != NULL));
    for (int c = 0; c < COLUMNS; c++)
      for (uint32_t i = 0; i < columns[c].width; i++) {
        double want = expected(state, c, i), got = columns[c].values[row * columns[c].width + i];
        EXPECT(want == got || (isnan(want) && isnan(got)));
      }
    if (!state) {
      seen.absent++;
      continue;
    }
    EXPECT(crews[row] == field_of(state, CREW)->integer);
    seen.present++, seen.hidden += !field_of(state, GOLD), seen.children += state->parent != 0;
    seen.refs += field_of(state, TOW)->integer != 0;
  }
  free(numbers), free(crews), free(present);
}

/* Some of these are refused, such as a loop of parents, and that is part of the game. */
static void meddle(tl_id *ids, size_t count) {
  size_t at = 1 + draw(count - 1);
  tl_value other = tl_int((int64_t)ids[draw(count)]), me = tl_int((int64_t)tl_client_statistics(client)->id);
  tl_field_value changes[] = {{"parent", other},
                              {"parent", tl_int(0)},
                              {"tow", other},
                              {"owner", me},
                              {"crew", tl_int((int64_t)tl_mix(draws))},
                              {"gold", tl_int((int64_t)draw(99))},
                              {"afloat", tl_bool(draw(2))},
                              {"rig", tl_string(rigs[draw(3)])},
                              {"sails", tl_int((int64_t)draw(8))},
                              {"pose", tl_int((int64_t)draw(3))},
                              {"heel", tl_quat(draw_number(1), 0, 0, 1)}};
  tl_host_set(host, ids[at], &changes[draw(TL_COUNT(changes))], 1, NULL);
  if (draw(12)) return;
  MUST(tl_host_despawn(host, ids[at], &error));
  MUST(tl_host_spawn(host, draw(4) ? "boat" : "buoy", NULL, 0, &ids[at], &error));
}

/* Arguments: the link, the seed and the number of entities. */
static void sampling(char **arguments) {
  size_t count = strtoul(arguments[2], NULL, 10);
  tl_id *ids = calloc(count, sizeof *ids);
  for (size_t i = 0; i < count; i++) ids[i] = launch(1);
  simulate(arguments[0], draws = strtoul(arguments[1], NULL, 10) << 32, *ids);
  for (int frame = 0; frame < 400; frame++) {
    for (size_t i = 1; i < count; i++) {
      double turn = 0.02 * frame + (double)i;
      tl_field_value motion[] = {{"position", tl_vec3(9 * cos(turn), 9 * sin(turn), 1)},
                                 {"yaw", tl_number(100 * turn)},
                                 {"wind", tl_vec2(sin(turn), 2)},
                                 {"fuel", tl_number(turn)}};
      MUST(tl_host_set(host, ids[i], motion, tl_host_get(host, ids[i])->field_count > 1 ? 4 : 1, &error));
    }
    for (size_t i = 0; i < count / 20; i++) meddle(ids, count);
    tl_client_set_by_handle(client, *ids, &(tl_handle_value){handles[POSITION], tl_vec2(0.01 * frame, 0)}, 1, NULL,
                            NULL);
    tl_sim_frame(&sim, 1.0 / 60);
    compare_columns(ids, count, true), compare_columns(ids, count, false);
  }
  EXPECT(seen.present > 1000 && seen.absent && seen.hidden && seen.hidden < seen.present && seen.children && seen.refs);
  free(ids);
}

static bool is_text(const tl_value *value, const char *text) {
  return value->count == strlen(text) && !memcmp(value->as.bytes, text, value->count);
}

static char long_label[5000];

static tl_id launch_laden(int64_t number) {
  tl_id id = launch(number);
  memset(long_label, 'x', sizeof long_label - 1);
  tl_value cargo[] = {tl_string("tea"), tl_string(rigs[number % 3])}, prices[] = {tl_string("tea"), tl_int(number)};
  set(id, handles[LABEL], tl_string(long_label));
  set(id, handles[POSE], tl_int(number % 3));
  set(id, handles[CARGO], (tl_value){.type = TL_VALUE_LIST, .count = 2, .as.items = cargo});
  set(id, handles[PRICES], (tl_value){.type = TL_VALUE_MAP, .count = 1, .as.items = prices});
  return id;
}

static void expect_laden(const tl_state *state, int64_t number, bool is_sample) {
  static const char *const poses[] = {"idle", "walk", "run"};
  EXPECT(!strcmp(state->kind, "boat") && field_of(state, CREW)->integer == number);
  EXPECT(is_text(field_of(state, LABEL), long_label) && is_text(field_of(state, POSE), poses[number % 3]));
  EXPECT(is_text(&field_of(state, CARGO)->as.items[1], rigs[number % 3]));
  EXPECT(is_text(field_of(state, PRICES)->as.items, "tea") && field_of(state, PRICES)->as.items[1].integer == number);
  EXPECT(!is_sample ||
         (!strcmp(state->animation->state, poses[number % 3]) && !strcmp(state->animation->field, "pose")));
}

static void keeping(char **arguments) {
  (void)arguments;
  tl_id ids[TL_STATES_KEPT];
  for (int i = 0; i < TL_STATES_KEPT; i++) ids[i] = launch_laden(i);
  simulate("lan", 1, *ids);
  tl_sim_frame(&sim, 1), tl_sim_frame(&sim, 1);
  const tl_state *held[TL_STATES_KEPT], *drawn[TL_STATES_KEPT];
  for (int i = 0; i < TL_STATES_KEPT; i++) {
    held[i] = tl_host_get(host, ids[i]), drawn[i] = tl_client_sample(client, ids[i]);
    EXPECT(!tl_client_get(client, 999) && tl_client_entities(client, true, &(size_t){0}));
    tl_output_column column = {handles[CREW], 1, &(double){0}, NULL};
    MUST(tl_client_sample_columns(client, ids, 1, &column, 1, &(bool){0}, &error));
    tl_client_statistics(client), tl_host_statistics(host);
  }
  for (int i = 0; i < TL_STATES_KEPT; i++) expect_laden(held[i], i, false), expect_laden(drawn[i], i, true);

  tl_state *copies[3];
  long before = blocks, granted = 0;
  for (; allowance = granted, tl_state_copy(drawn[1], copies, &error) != TL_OK; granted++)
    EXPECT(error.status == TL_NO_MEMORY && !*copies && blocks == before);
  allowance = -1;
  EXPECT(granted > 1);
  MUST(tl_state_copy(held[2], &copies[1], &error));
  close_all();
  MUST(tl_state_copy(copies[0], &copies[2], &error));
  expect_laden(copies[0], 1, true), tl_state_destroy(copies[0]);
  expect_laden(copies[1], 2, false), tl_state_destroy(copies[1]);
  expect_laden(copies[2], 1, true), tl_state_destroy(copies[2]);
  MUST(tl_state_copy(NULL, copies, &error));
  EXPECT(!*copies), tl_state_destroy(*copies);
}

static void starving(char **arguments) {
  (void)arguments;
  tl_id id = launch_laden(1);
  simulate("lan", 1, id);
  tl_sim_frame(&sim, 1), tl_sim_frame(&sim, 1);
  const tl_state *state;
  const tl_id *ids;
  size_t count;
  allowance = 0;
  REFUSES(TL_NO_MEMORY, "out of memory", tl_host_try_get(host, id, &state, &error));
  REFUSES(TL_NO_MEMORY, "out of memory", tl_client_try_get(client, id, &state, &error));
  REFUSES(TL_NO_MEMORY, "out of memory", tl_client_try_sample(client, id, &state, &error));
  REFUSES(TL_NO_MEMORY, "out of memory", tl_client_try_entities(client, true, &ids, &count, &error));
  EXPECT(tl_host_try_get(host, 999, &state, &error) == TL_OK && !state);
  EXPECT(tl_client_try_get(client, 999, &state, &error) == TL_OK && !state);
  EXPECT(tl_client_try_sample(client, 999, &state, &error) == TL_OK && !state);
  allowance = -1;
  MUST(tl_client_try_sample(client, id, &state, &error)), expect_laden(state, 1, true);
  MUST(tl_client_try_entities(client, true, &ids, &count, &error));
  EXPECT(count == 1 && *ids == id);
  close_all();

  tl_host_options options = {.allocator = &allocator};
  describe_game(&options);
  options.events = options.schema;
  host = create_host(options);
  forget_game(&options);
  simulate("lan", 1, 0);
  tl_sim_frame(&sim, 1);
  MUST(tl_host_send(host, "dot", &(tl_field_value){"label", tl_string("ahoy")}, 1, NULL, &error));
  tl_sim_frame(&sim, 1), tl_sim_frame(&sim, 1);
  const tl_event *event;
  allowance = 0;
  REFUSES(TL_NO_MEMORY, "out of memory", tl_client_try_next_event(client, &event, &error));
  allowance = -1;
  MUST(tl_client_try_next_event(client, &event, &error));
  EXPECT(is_text(tl_state_field(event->message, "label"), "ahoy"));
  EXPECT(tl_client_try_next_event(client, &event, &error) == TL_OK && !event);
}

static const uint8_t key[TL_KEY_BYTES] = {1};
static char address[64] = "127.0.0.1:0";

static const uint8_t *issue(void) {
  static uint8_t token[TL_TOKEN_BYTES];
  MUST(tl_token_issue(
      &(tl_token_options){.size = sizeof(tl_token_options), .key = key, .address = address, .timeout = 1}, token,
      &error));
  return token;
}

static void renew(void *context, tl_client *asking) { (void)context, MUST(tl_client_renew(asking, issue(), &error)); }

static void listen_on_loopback(void) {
  const char *bound;
  tl_listen_options options = {.size = sizeof options, .address = address, .key = key};
  MUST(tl_host_listen(host, &options, &bound, &error));
  snprintf(address, sizeof address, "%s", bound);
}

static void reconnecting(char **arguments) {
  (void)arguments;
  tl_id id = launch(1);
  listen_on_loopback();
  tl_client_options options = {.size = sizeof options, .token = issue(), .renew = renew};
  MUST(tl_client_connect(&options, &client, &error));
  int64_t crew = 0;
  bool present = true;
  tl_output_column column = {handles[CREW], 1, NULL, &crew};
  REFUSES(TL_FULL, "schema", tl_client_find_field(client, "boat", "crew", &column.field, &error));
  MUST(tl_client_get_columns(client, &id, 1, &column, 1, &present, &error));
  EXPECT(!present);
  UNTIL(tl_client_get(client, id)) tl_host_run(host, 0.005), tl_client_frame(client);
  MUST(tl_client_find_field(client, "boat", "crew", &column.field, &error));

  /* The client stops for longer than its token's timeout, and the host hangs up. */
  tl_host_run(host, 2.5);
  set(id, handles[CREW], tl_int(2));
  UNTIL(crew == 2) {
    tl_host_run(host, 0.005), tl_client_frame(client);
    MUST(tl_client_sample_columns(client, &id, 1, &column, 1, &present, &error));
  }
  EXPECT(tl_client_statistics(client)->reconnections == 1);
}

int main(int argc, char **argv) {
  static const struct {
    const char *name;
    void (*play)(char **arguments);
  } scenes[] = {{"finding", finding}, {"refusing", refusing}, {"converting", converting},    {"sampling", sampling},
                {"keeping", keeping}, {"starving", starving}, {"reconnecting", reconnecting}};
  EXPECT(argc >= 3);
  policy = argv[2];
  host = create_harbour(false);
  MUST(tl_host_find_kind(host, "boat", &boat, &error));
  for (size_t f = 0; f < FIELDS; f++) handles[f] = find("boat", boat_fields[f].name);
  for (size_t i = 0; i < TL_COUNT(scenes); i++)
    if (!strcmp(argv[1], scenes[i].name)) scenes[i].play(argv + 3), puts("played");
  close_all();
  EXPECT(!blocks);
}
