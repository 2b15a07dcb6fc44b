/* The entities: every type of field, and every way to move. */
#include "portable.h"
#include "server/animation/animator.h"

enum { ITEMS_MAX = 6, TEXT_MAX = 3000, RIDERS = 4 };

#define SIDE 60.0

static const char *const MOODS[] = {"calm", "wary", "wild"};

/* The first SMOOTH_FIELDS change all the time. */
enum { SMOOTH_FIELDS = 6 };
static const struct {
  const char *name;
  tl_field_options options;
} FIELDS[] = {
    {"position", {.type = TL_POSITION}},
    {"yaw", {.type = TL_ANGLE}},
    {"heat", {.type = TL_FLOAT}},
    {"aim", {.type = TL_VEC2}},
    {"velocity", {.type = TL_VEC3}},
    {"spin", {.type = TL_QUAT, .step = 1e-6}},
    {"vast", {.type = TL_FLOAT, .step = 1e-4}},
    {"awake", {.type = TL_BOOL}},
    {"gold", {.type = TL_INT, .to = TL_TO_TEAM}},
    {"mood", {.type = TL_ENUM, .values = MOODS, .value_count = TL_COUNT(MOODS), .team = true}},
    {"marks", {.type = TL_FLAGS}},
    {"name", {.type = TL_STRING}},
    {"seal", {.type = TL_BYTES}},
    {"friend", {.type = TL_REF}},
    {"turns", {.type = TL_LIST, .of = TL_QUAT}},
    {"scores", {.type = TL_MAP, .of = TL_FLOAT}},
};

static void add_field(tl_schema *schema, const char *kind, const char *name, tl_field_options options) {
  options.size = sizeof options;
  check(tl_schema_add_field(schema, kind, name, &options, &failure));
}

static tl_schema *create_schema(const char *kind) {
  tl_schema *schema;
  check(tl_schema_create(&schema, &failure));
  check(tl_schema_add_kind(schema, kind, &failure));
  for (size_t f = 0; f < TL_COUNT(FIELDS); f++) add_field(schema, kind, FIELDS[f].name, FIELDS[f].options);
  return schema;
}

tl_schema *create_kinds(void) {
  tl_schema *schema = create_schema("creature");
  add_field(schema, "creature", "animation", (tl_field_options){.type = TL_ANIMATION});
  return schema;
}

tl_schema *create_messages(void) {
  tl_schema *schema = create_schema("letter");
  check(tl_schema_add_kind(schema, "move", &failure));
  add_field(schema, "move", "x", (tl_field_options){.type = TL_FLOAT});
  add_field(schema, "move", "y", (tl_field_options){.type = TL_FLOAT});
  return schema;
}

static tl_value draw_vector(uint32_t count, double most) {
  tl_value value = {.type = TL_VALUE_VECTOR, .count = count};
  for (uint32_t i = 0; i < count; i++) value.as.vector[i] = draw_between(-most, most);
  return value;
}

static tl_value draw_bytes(void) {
  static uint8_t bytes[TEXT_MAX];
  uint32_t most = chance(0.1) ? TEXT_MAX : 12, count = (uint32_t)(draw() % most);
  for (uint32_t i = 0; i < count; i++)
    if (chance(0.2)) bytes[i] = (uint8_t)draw();
  return (tl_value){.type = TL_VALUE_BYTES, .count = count, .as.bytes = (const char *)bytes};
}

/* Bytes above 127 sort first where a char is signed. */
static const char *const WORDS[ITEMS_MAX] = {"zoë", "zoe", "élan", "ash", "", "水"};

static tl_value draw_items(tl_value_type type) {
  static tl_value list[ITEMS_MAX], map[2 * ITEMS_MAX];
  uint32_t count = (uint32_t)(draw() % (ITEMS_MAX + 1));
  for (uint32_t i = 0; i < count; i++) {
    list[i] = draw_vector(4, 1);
    map[2 * i] = tl_string(WORDS[i]);
    map[2 * i + 1] = tl_number(draw_between(-50, 50));
  }
  return (tl_value){.type = type, .count = count, .as.items = type == TL_VALUE_MAP ? map : list};
}

static tl_value draw_value(const tl_field_options *field) {
  switch (field->type) {
    case TL_POSITION: return draw_vector(3, SIDE / 2);
    case TL_ANGLE: return tl_number(draw_between(-720, 720));
    case TL_FLOAT: return tl_number(draw_between(-1, 1) * (field->step > 0 ? (double)TL_STEPS_MAX * field->step : 9));
    case TL_VEC2: return draw_vector(2, 3);
    case TL_VEC3: return draw_vector(3, 3);
    case TL_QUAT: return draw_vector(4, 1);
    case TL_BOOL: return tl_bool(chance(0.5));
    case TL_ENUM: return tl_int((int64_t)(draw() % TL_COUNT(MOODS)));
    case TL_STRING: return tl_string(WORDS[draw() % ITEMS_MAX]);
    case TL_BYTES: return draw_bytes();
    case TL_REF: return tl_int((int64_t)(1 + draw() % PLAYERS));
    case TL_LIST: return draw_items(TL_VALUE_LIST);
    case TL_MAP: return draw_items(TL_VALUE_MAP);
    default: return tl_int((int64_t)draw());
  }
}

static tl_field_value draw_field(size_t f) { return (tl_field_value){FIELDS[f].name, draw_value(&FIELDS[f].options)}; }

size_t draw_fields(tl_field_value *fields) {
  for (size_t f = 0; f < TL_COUNT(FIELDS); f++) fields[f] = draw_field(f);
  return TL_COUNT(FIELDS);
}

typedef struct creature {
  tl_id id;
  tl_field_value fields[TL_FIELDS_MAX];
  double rates[SMOOTH_FIELDS][4];
} creature;

static creature creatures[CREATURES];

/* Half the ids need all 64 bits. */
static void spawn(tl_world *world, creature *one) {
  size_t count = draw_fields(one->fields);
  if (chance(0.5)) one->fields[count++] = (tl_field_value){"id", tl_int((int64_t)draw())};
  if (one < creatures + RIDERS)
    one->fields[count++] = (tl_field_value){"parent", tl_int((int64_t)(1 + draw() % PLAYERS))};
  check(tl_world_spawn(world, "creature", one->fields, count, &one->id, &failure));
}

void spawn_creatures(tl_world *world) {
  for (size_t i = 0; i < CREATURES; i++) spawn(world, &creatures[i]);
}

/* Every third creature twitches; the others glide, turn now and then, and rest. */
static void move(creature *one) {
  bool turns = chance((one - creatures) % 3 ? 0.02 : 0.5), rests = chance(0.25);
  for (size_t f = 0; f < SMOOTH_FIELDS; f++) {
    tl_value *value = &one->fields[f].value;
    double *numbers = value->type == TL_VALUE_NUMBER ? &value->as.number : value->as.vector;
    double most = FIELDS[f].options.type == TL_ANGLE ? 6 : 0.1;
    for (uint32_t i = 0; i < tl_max(value->count, 1); i++) {
      if (turns) one->rates[f][i] = rests ? 0 : draw_between(-most, most);
      numbers[i] += one->rates[f][i];
    }
  }
}

static void set_columns(tl_world *world) {
  tl_id ids[CREATURES];
  double places[CREATURES][3], yaws[CREATURES];
  for (size_t i = 0; i < CREATURES; i++) {
    ids[i] = creatures[i].id;
    memcpy(places[i], creatures[i].fields[0].value.as.vector, sizeof places[i]);
    yaws[i] = creatures[i].fields[1].value.as.number;
  }
  tl_column columns[] = {{"position", (double *)places}, {"yaw", yaws}};
  check(tl_world_set_columns(world, ids, CREATURES, columns, TL_COUNT(columns), &failure));
}

void stir_creatures(tl_server *server) {
  tl_world *world = server->world;
  size_t by_column = world->tick % 2 ? 2 : 0;
  for (creature *one = creatures; one < creatures + CREATURES; one++) {
    move(one);
    check(tl_world_set(world, one->id, one->fields + by_column, SMOOTH_FIELDS - by_column, &failure));
    if (chance(0.05)) {
      tl_field_value change = draw_field(SMOOTH_FIELDS + (size_t)(draw() % (TL_COUNT(FIELDS) - SMOOTH_FIELDS)));
      check(tl_world_set(world, one->id, &change, 1, &failure));
    }
    if (chance(0.01)) {
      int attack = tl_state_named(&server->rules->clip_library, world->schema->kinds.items, 0, "attack");
      tl_animator_play(server, tl_world_find(world, one->id), 0, (uint8_t)attack, TL_USUAL_SPEED);
    }
    if (chance(0.002)) check(tl_world_teleport(world, one->id, (one->fields[0] = draw_field(0)).value, &failure));
    if (chance(0.002)) check(tl_world_despawn(world, one->id, &failure)), spawn(world, one);
    if (chance(0.1)) note_state(WORLD, tl_world_get(world, one->id));
  }
  if (by_column) set_columns(world);
}
