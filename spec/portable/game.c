/* A host's core and some clients' on bad links, with the least that joins them. */
#include "client/client.h"
#include "link/simulated_link.h"
#include "portable.h"
#include "server/animation/animator.h"

enum { TICK_RATE = 60, TICKS = 300 };

static const tl_conditions LINKS[PLAYERS] = {{.latency = 0.01},
                                             {.latency = 0.06, .jitter = 0.03, .loss = 0.1, .duplicate = 0.05},
                                             {.latency = 0.1, .loss = 0.2, .burst = 0.15, .bandwidth = 9000}};

typedef struct player {
  tl_session *session;
  tl_client *client;
  tl_simulated_link down, up;
  tl_field_value steering[2];
} player;

static tl_walk walk = {.input = "move", .max_speed = 6, .acceleration = 40, .friction = 30};
static tl_memory memory;
static tl_world world;
static tl_server *server;
static tl_unpacked unpacked;
static player players[PLAYERS];
static double now;

static void send_down(void *to, const uint8_t *bytes, size_t size) {
  note_bytes(DOWNSTREAM, bytes, size);
  tl_simulated_link_send(&memory, &((player *)to)->down, bytes, size, now);
}

static void send_up(void *from, const uint8_t *bytes, size_t size) {
  note_bytes(UPSTREAM, bytes, size);
  tl_simulated_link_send(&memory, &((player *)from)->up, bytes, size, now);
}

static double pump(void *transport) {
  player *one = transport;
  uint8_t bytes[TL_PAYLOAD_MAX];
  size_t size;
  double arrived;
  while (tl_simulated_link_receive(&one->down, now, bytes, &size, &arrived))
    tl_client_take_packet(one->client, bytes, size, arrived);
  return now;
}

static void join(player *one, tl_conditions link) {
  static const tl_client_driver port = {.send = send_up, .pump = pump};
  static const tl_transport_kind transport_kind = {.send = send_down};
  tl_id avatar;
  check(tl_world_spawn(&world, "creature", &(tl_field_value){"id", tl_int(one - players + 1)}, 1, &avatar, &failure));
  one->down = (tl_simulated_link){.conditions = link, .random = draw()};
  one->up = (tl_simulated_link){.conditions = link, .random = draw()};
  one->client = tl_client_create(NULL, &port, one);
  tl_client_predict(one->client, tl_walk_step, &walk);
  one->session = tl_session_open(server, "", "player", &tl_native_sink);
  one->session->player.transport_kind = &transport_kind;
  one->session->player.transport = one;
  tl_session_look_from(server, one->session, tl_world_find(&world, avatar));
}

static void hear(player *one) {
  tl_session *session = one->session;
  uint8_t bytes[TL_PAYLOAD_MAX];
  size_t size;
  double arrived;
  while (tl_simulated_link_receive(&one->up, now, bytes, &size, &arrived))
    tl_session_receive(server, session, bytes, size, arrived);
  if (!session->messages) return;
  tl_inputs_begin_tick(server, session);
  for (const tl_state *input; (input = tl_inputs_next(server, session, &unpacked, &(int64_t){0}));) {
    tl_field_value changes[TL_CHANGES_MAX];
    size_t count =
        tl_walk_step(&walk, tl_world_get(&world, session->player.avatar_id), input, 1.0 / TICK_RATE, changes);
    check(tl_world_set(&world, session->player.avatar_id, changes, count, &failure));
  }
  for (tl_reader message; tl_messages_peek(session->messages, &message); tl_messages_drop(session->messages, &message))
    if (tl_message_is(message.bytes, message.size, TL_MESSAGE_EVENT))
      note_state(WORLD,
                 tl_message_unpack(&memory, server->event_types, message.bytes + 1, message.size - 1, &unpacked));
}

/* Which the client cannot have predicted. */
static void shove(tl_id avatar) {
  tl_field_value velocity = {"velocity", tl_vec3(draw_between(-9, 9), 2, 0)};
  check(tl_world_set(&world, avatar, &velocity, 1, &failure));
}

static void tick_host(void) {
  for (player *one = players; one < players + PLAYERS; one++) {
    hear(one);
    if (chance(0.03)) shove(one->session->player.avatar_id);
  }
  stir_creatures(server);
  tl_animator_tick(server);
  tl_server_tick(server, now);
  tl_server_flush(server);
}

static void act(player *one) {
  bool turns = !one->steering->name || chance(0.05);
  for (int axis = 0; turns && axis < 2; axis++)
    one->steering[axis] = (tl_field_value){axis ? "y" : "x", tl_number(draw_between(-1, 1))};
  check(tl_client_input(one->client, "move", one->steering, 2, NULL, &failure));
  if (!chance(0.01)) return;
  tl_field_value fields[TL_FIELDS_MAX];
  size_t count = draw_fields(fields);
  check(tl_client_send(one->client, "letter", fields, count, NULL, &failure));
}

static void draw_frame(player *one) {
  tl_client *client = one->client;
  tl_client_frame(client);
  const tl_client_stats *stats = tl_client_statistics(client);
  if (stats->avatar) act(one);
  note_number(PLAYBACK, stats->time);
  for (const tl_event *event; (event = tl_client_next_event(client));)
    note(STATES, event->type), note(STATES, event->id);
  size_t count;
  const tl_id *ids = tl_client_entities(client, true, &count);
  for (size_t i = 0; i < count; i++) {
    note_state(ids[i] == stats->avatar ? PREDICTION : PLAYBACK, tl_client_sample(client, ids[i]));
    if (chance(0.1)) note_state(STATES, tl_client_get(client, ids[i]));
  }
}

/* Nothing is released: the program ends with the game. */
void play_game(void) {
  check(tl_world_init(&world, &memory, create_kinds(), 1000, &failure));
  tl_schema *messages;
  check(tl_schema_copy(NULL, create_messages(), TL_EVENT_BYTES_MAX, &messages, &failure));
  server = tl_server_create(&world, create_rules(world.schema, TICK_RATE, 1),
                            &(tl_server_options){.input_types = messages, .event_types = messages});
  for (size_t i = 0; i < PLAYERS; i++) join(&players[i], LINKS[i]);
  spawn_creatures(&world);
  for (int tick = 1; tick <= TICKS; tick++) {
    if (tick == TICKS / 2) tl_server_set_rules(server, create_rules(world.schema, TICK_RATE, 1.7));
    now = (double)tick / TICK_RATE;
    tick_host();
    now += draw_between(0, 1.0 / TICK_RATE);
    for (size_t i = 0; i < PLAYERS; i++) draw_frame(&players[i]);
  }
}
