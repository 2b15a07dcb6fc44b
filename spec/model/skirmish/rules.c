/* The rules that the host runs and its clients predict. Walkers push crates, board rafts and throw bolts. */
#include "skirmish.h"

#define SPEED 4.0
#define REACH 1.0
#define FRICTION 12.0
#define TURNING 40.0

typedef struct declared {
  const char *name;
  tl_type type;
  tl_audience to;
} declared;

static void declare(tl_schema **schema, const char *name, const declared *fields) {
  if (!*schema) MUST(tl_schema_create(schema, &last_error));
  MUST(tl_schema_add_kind(*schema, name, &last_error));
  for (; fields->name; fields++) {
    tl_field_options options = {
        .size = sizeof options, .type = fields->type, .to = fields->to, .orients = fields->type == TL_ANGLE};
    MUST(tl_schema_add_field(*schema, name, fields->name, &options, &last_error));
  }
}
// clang-format off
#define DECLARE(schema, name, ...) declare(schema, name, (const declared[]){__VA_ARGS__, {0}})
#define FIELD(name, type) {name, type, TL_TO_ALL}
#define DEED FIELD("maker", TL_INT), FIELD("throw", TL_INT), FIELD("stage", TL_INT)
// clang-format on

void declare_rules(tl_schema **kinds, tl_schema **inputs, tl_schema **events) {
  DECLARE(kinds, "walker", FIELD("position", TL_POSITION), FIELD("yaw", TL_ANGLE), FIELD("maker", TL_INT),
          {"steps", TL_INT, TL_TO_OWNER}, {"jammed", TL_BOOL, TL_TO_HOST});
  DECLARE(kinds, "bolt", FIELD("position", TL_POSITION), FIELD("velocity", TL_VEC2), FIELD("fuse", TL_INT), DEED);
  DECLARE(kinds, "crate", FIELD("position", TL_POSITION), FIELD("velocity", TL_VEC2), FIELD("mark", TL_STRING));
  DECLARE(kinds, "raft", FIELD("position", TL_POSITION), FIELD("yaw", TL_ANGLE), FIELD("turns", TL_INT));
  DECLARE(inputs, "move", FIELD("x", TL_FLOAT), FIELD("y", TL_FLOAT));
  DECLARE(inputs, "throw", FIELD("throw", TL_INT), FIELD("fuse", TL_INT), FIELD("velocity", TL_VEC2));
  DECLARE(inputs, "board", FIELD("raft", TL_REF));
  DECLARE(events, "bang", DEED);
}

static const double *vector_in(const tl_state *s, const char *name) { return tl_state_field(s, name)->as.vector; }

static void bang(const fighter *f, const tl_state *about, int64_t throw, stage when) {
  int64_t maker = count_in(about, "maker");
  note_sending(f, &fight.fighters[maker].deeds[throw][when], about->id, tl_step_tick(about->world));
  MUST(tl_step_send(about->world, "bang",
                    FIELDS({"maker", tl_int(maker)}, {"throw", tl_int(throw)}, {"stage", tl_int(when)}), 0,
                    &last_error));
}

/* `like` has the throw's number and the velocity. */
static void launch(fighter *f, const tl_state *from, const tl_state *like, stage when, int64_t fuse) {
  int64_t maker = count_in(from, "maker"), throw = count_in(like, "throw");
  tl_id id = 0;
  MUST(tl_step_spawn(from->world, "bolt",
                     FIELDS({"position", tl_vec3(from->world_position[0], from->world_position[1], 0)},
                            {"velocity", *tl_state_field(like, "velocity")}, {"fuse", tl_int(fuse)},
                            {"maker", tl_int(maker)}, {"throw", tl_int(throw)}, {"stage", tl_int(when)}),
                     &id, &last_error));
  if (id) note_spawn(f, &fight.fighters[maker].deeds[throw][when], id);
}

/* A crate gives way along the line from the walker, and is marked with a name. */
static void push_crates(const tl_state *walker, const double at[3]) {
  static const char *const marks[FIGHTERS_MAX] = {"ada", "grace", "edsger"};
  const tl_id *ids = NULL;
  size_t count = 0;
  MUST(tl_step_near(walker->world, at, REACH, "crate", &ids, &count, &last_error));
  for (size_t i = 0; i < count; i++) {
    const double *was = tl_step_get(walker->world, ids[i])->world_position;
    double heading = atan2(was[1] - at[1], was[0] - at[0]), x = cos(heading), y = sin(heading);
    MUST(tl_step_set(
        walker->world, ids[i],
        FIELDS({"velocity", tl_vec2(SPEED * x, SPEED * y)}, {"mark", tl_string(marks[count_in(walker, "maker")])}),
        &last_error));
  }
}

size_t step_walker(void *context, const tl_state *walker, const tl_state *input, double dt, tl_field_value *changes) {
  if (!strcmp(input->kind, "board")) {
    MUST(tl_step_set_parent(walker->world, walker->id, (tl_id)count_in(input, "raft"), &last_error));
    return 0;
  }
  if (!strcmp(input->kind, "throw")) {
    /* Only the host knows of a jam, so its client predicts a bolt that never comes. */
    const tl_value *jammed = tl_state_field(walker, "jammed");
    if (!jammed || !jammed->integer) launch(context, walker, input, BOLT, count_in(input, "fuse"));
    bang(context, walker, count_in(input, "throw"), THROWN);
    return 0;
  }
  const double *was = vector_in(walker, "position");
  double x = tl_state_field(input, "x")->as.number, y = tl_state_field(input, "y")->as.number;
  double at[3] = {was[0] + SPEED * x * dt, was[1] + SPEED * y * dt, 0};
  if (!walker->parent && (x != 0 || y != 0)) push_crates(walker, at);
  changes[0] = (tl_field_value){"position", tl_vec3(at[0], at[1], 0)};
  changes[1] = (tl_field_value){"steps", tl_int(1)};
  /* Another player's count is hidden. */
  const tl_value *steps = tl_state_field(walker, "steps");
  if (steps) changes[1].value.integer += steps->integer;
  return 2;
}

static tl_field_value glide(const tl_state *s, double seconds) {
  const double *at = vector_in(s, "position"), *velocity = vector_in(s, "velocity");
  return (tl_field_value){"position", tl_vec3(at[0] + velocity[0] * seconds, at[1] + velocity[1] * seconds, 0)};
}

static size_t fly_bolt(void *context, const tl_state *bolt, const tl_state *input, double dt, tl_field_value *changes) {
  (void)input;
  int64_t fuse = count_in(bolt, "fuse"), throw = count_in(bolt, "throw");
  if (fuse > 1) {
    changes[0] = glide(bolt, dt), changes[1] = (tl_field_value){"fuse", tl_int(fuse - 1)};
    return 2;
  }
  stage when = (stage)count_in(bolt, "stage");
  bang(context, bolt, throw, when);
  if (when == BOLT && throw % 3 == 0) launch(context, bolt, bolt, SHARD, 1 + throw % 20);
  MUST(tl_step_despawn(bolt->world, bolt->id, &last_error));
  return 0;
}

static size_t slide_crate(void *context, const tl_state *crate, const tl_state *input, double dt,
                          tl_field_value *changes) {
  (void)context, (void)input;
  const double *velocity = vector_in(crate, "velocity");
  double speed = hypot(velocity[0], velocity[1]), left = speed > FRICTION * dt ? 1 - FRICTION * dt / speed : 0;
  changes[0] = glide(crate, dt);
  changes[1] = (tl_field_value){"velocity", tl_vec2(velocity[0] * left, velocity[1] * left)};
  return 2;
}

static size_t turn_raft(void *context, const tl_state *raft, const tl_state *input, double dt,
                        tl_field_value *changes) {
  (void)input;
  check_raft(context, raft);
  changes[0] = (tl_field_value){"yaw", tl_number(tl_state_field(raft, "yaw")->as.number + TURNING * dt)};
  changes[1] = (tl_field_value){"turns", tl_int(count_in(raft, "turns") + 1)};
  return 2;
}

tl_simulation simulation_for(fighter *f, tl_simulate kinds[3]) {
  kinds[0] = (tl_simulate){"bolt", fly_bolt, f};
  kinds[1] = (tl_simulate){"crate", slide_crate, f};
  kinds[2] = (tl_simulate){"raft", turn_raft, f};
  return (tl_simulation){.size = sizeof(tl_simulation), .kinds = kinds, .kind_count = 3};
}
