#include "game.h"

#include "tidelock/animation.h"
#include "tidelock/dialects.h"
#include "tidelock/messages.h"
#include "tidelock/rewind.h"

#define FIELD(kind, name, ...)                                            \
  {                                                                       \
    kind, name, { .size = sizeof(tl_field_options), .type = __VA_ARGS__ } \
  }

typedef struct described {
  const char *kind, *name;
  tl_field_options options;
} described;

enum { RIDER = 3, BOLTS = 100 };

static const char *const names[] = {"calm", "alert", "gone"};
static const described kinds[] = {FIELD("player", "position", TL_POSITION),
                                  FIELD("player", "velocity", TL_VEC3),
                                  FIELD("player", "yaw", TL_ANGLE),
                                  FIELD("player", "health", TL_INT, .has_min = true, .has_max = true, .max = 100),
                                  FIELD("player", "team", TL_INT, .team = true),
                                  FIELD("player", "hidden", TL_BOOL),
                                  FIELD("player", "name", TL_STRING, .has_max = true, .max = 24),
                                  FIELD("player", "pose", TL_ANIMATION),
                                  FIELD("player", "mana", TL_FLOAT, .to = TL_TO_OWNER),
                                  FIELD("player", "tags", TL_LIST, .of = TL_STRING, .to = TL_TO_TEAM),
                                  FIELD("player", "aim", TL_QUAT),
                                  FIELD("player", "prices", TL_MAP, .of = TL_FLOAT),
                                  FIELD("bolt", "position", TL_POSITION, .dimensions = 2),
                                  FIELD("bolt", "target", TL_REF),
                                  FIELD("chest", "gold", TL_INT),
                                  FIELD("chest", "mood", TL_ENUM, .values = names, .value_count = 3),
                                  FIELD("chest", "marks", TL_FLAGS, .values = names, .value_count = 3),
                                  FIELD("chest", "note", TL_BYTES),
                                  FIELD("chest", "items", TL_LIST, .of = TL_INT),
                                  FIELD("chest", "size", TL_VEC2),
                                  FIELD("chest", "secret", TL_INT, .to = TL_TO_HOST)};
static const described inputs[] = {FIELD("move", "x", TL_FLOAT), FIELD("move", "y", TL_FLOAT),
                                   FIELD("use", "fire", TL_BOOL), FIELD("use", "at", TL_VEC2),
                                   FIELD("use", "word", TL_STRING)};
static const described events[] = {FIELD("chat", "text", TL_STRING), FIELD("chat", "to", TL_LIST, .of = TL_REF),
                                   FIELD("boom", "at", TL_VEC3), FIELD("boom", "by", TL_MAP, .of = TL_INT)};

static tl_schema *schema_of(const described *fields, size_t count) {
  tl_schema *schema;
  MUST(tl_schema_create(&schema, &failure));
  for (size_t i = 0; i < count; i++) {
    if (!i || strcmp(fields[i].kind, fields[i - 1].kind) != 0)
      MUST(tl_schema_add_kind(schema, fields[i].kind, &failure));
    MUST(tl_schema_add_field(schema, fields[i].kind, fields[i].name, &fields[i].options, &failure));
  }
  return schema;
}

static void fill_chest(tl_host *host, int64_t tick) {
  char note[300];
  for (size_t i = 0; i < sizeof note; i++) note[i] = (char)('a' + (i == 40 ? (size_t)tick : i) % 26);
  tl_value items[] = {tl_int(tick), tl_int(-7), tl_int(1 << 20)};
  tl_host_set(host, CHEST,
              VALUES({"gold", tl_int(tick)}, {"mood", tl_int(tick % 3)}, {"marks", tl_int(tick % 8)},
                     {"note", {TL_VALUE_BYTES, tick % 20 == 2 ? 9 : sizeof note, .as.bytes = note}},
                     {"items", {TL_VALUE_LIST, 3, .as.items = items}}),
              NULL);
}

/* A client may have taken or removed any of these, so a call may fail. */
static void play(void *context, tl_host *host, double dt) {
  (void)context;
  int64_t tick = host->world.tick;
  double time = (double)tick * dt;
  tl_value words[] = {tl_string("axe"), tl_int(tick)};
  tl_host_set(host, WALKER,
              VALUES({"position", tl_vec3(12 + 9 * time, 4 * sin(5 * time), 0)}, {"yaw", tl_number(400 * time)},
                     {"aim", {TL_VALUE_VECTOR, 4, .as.vector = {0, sin(time), 0, cos(time)}}}),
              NULL);
  if (tick % 5 == 2) fill_chest(host, tick);
  if (tick % 6 == 1)
    tl_host_spawn(host, "bolt", VALUES({"id", tl_int(BOLTS + tick / 6)}, {"target", tl_int(WALKER)}), &(tl_id){0},
                  NULL);
  if (tick % 6 == 2) tl_host_set(host, (tl_id)(BOLTS + tick / 6), VALUES({"position", tl_vec2(time, 3)}), NULL);
  if (tick % 6 == 4) tl_host_despawn(host, (tl_id)(BOLTS + tick / 6), NULL);
  if (tick % 9 == 5) tl_host_play(host, WALKER, "attack", NULL, NULL);
  if (tick % 16 == 11) tl_host_teleport(host, WALKER, tl_vec3(-20, 0, 1), NULL);
  if (tick % 7 == 6)
    tl_host_set(host, RIDER, VALUES({"hidden", tl_bool(tick % 2)}, {"prices", {TL_VALUE_MAP, 1, .as.items = words}}),
                NULL);
  if (tick % 4 == 3)
    tl_host_send(
        host, "boom", VALUES({"at", tl_vec3(1, 2, time)}, {"by", {TL_VALUE_MAP, 1, .as.items = words}}),
        &(tl_send_options){sizeof(tl_send_options), .about = tick % 3 ? WALKER : 0, .unreliable = tick % 8 == 7}, NULL);
}

static tl_id join(void *context, tl_host *host, const tl_client_info *client) {
  (void)context;
  tl_id id = 0;
  touch_text(client->identity), touch_text(client->role);
  tl_host_spawn(host, "player",
                VALUES({"id", tl_int(FIRST_AVATAR - 1 + (int64_t)tl_server_client_ids(host->server)->count)}), &id,
                NULL);
  return id;
}

static void take_input(void *context, tl_host *host, const tl_client_info *client, const tl_state *input) {
  (void)context;
  touch_state(input);
  tl_hits hits;
  tl_host_raycast(host, &(tl_query){sizeof(tl_query), .direction = {1}, .radius = 5, .client = client->id}, &hits,
                  NULL);
}

static void echo(void *context, tl_host *host, const tl_client_info *client, const tl_state *event) {
  (void)context, (void)client;
  touch_state(event);
  tl_host_send(host, event->kind, event->fields, event->field_count, NULL, NULL);
}

static bool admit(void *context, tl_host *host, tl_admission *client) {
  return (void)context, (void)host, touch_text(client->name), true;
}

static void take_log(void *context, tl_log_level level, const char *line) {
  (void)context, (void)level, touch_text(line);
}

tl_host_options game_options(void) {
  static tl_host_options options = {.size = sizeof options,
                                    .tick_rate = 1 / TICK_SECONDS,
                                    .max_clients = 4,
                                    .tick = play,
                                    .join = join,
                                    .leveled_log = take_log,
                                    .step = game_step,
                                    .input = take_input,
                                    .event = echo,
                                    .admit = admit};
  if (options.schema) return options;
  options.schema = schema_of(kinds, TL_COUNT(kinds));
  options.inputs = schema_of(inputs, TL_COUNT(inputs));
  options.events = schema_of(events, TL_COUNT(events));
  return options;
}

tl_host *game_host(game_policy policy) {
  tl_host_options options = game_options();
  tl_host *host;
  MUST(tl_host_create(&options, &host, &failure));
  if (policy != NO_POLICY) lend_policy(host, policy);
  if (policy == PREDICTING_POLICY) MUST(tl_host_set_simulation(host, &game_simulation, &failure));
  tl_id id;
  MUST(tl_host_spawn(host, "chest", VALUES({"id", tl_int(CHEST)}), &id, &failure));
  MUST(tl_host_spawn(host, "player", VALUES({"id", tl_int(WALKER)}, {"name", tl_string("walker")}), &id, &failure));
  MUST(tl_host_spawn(host, "player", VALUES({"id", tl_int(RIDER)}, {"parent", tl_int(WALKER)}, {"team", tl_int(2)}),
                     &id, &failure));
  return host;
}

tl_sim_connection *game_join(tl_sim *sim, bool decodes) {
  tl_sim_connection *link;
  MUST(tl_sim_connect(sim, &(tl_client_info){.identity = "ada", .role = "player"}, (tl_conditions){0}, decodes, &link,
                      &failure));
  return link;
}
