/* Today's client or host, against one that is made to speak as a later release might.
 * later_release SCENE LINK SEED POLICY [NUMBER...] */
#include <inttypes.h>

#include "../../../support/check.h"
#include "../../../support/later_hello.h"
#include "../../../support/later_record.h"
#include "host/host.h"
#include "sim/sim.h"
#include "tidelock/authority.h"

enum { UNITS = 20, TICK_RATE = 30, LATER_TYPE = 200 };

static tl_host *host;
static tl_sim sim;
static tl_sim_connection *connection;
static tl_client *client;
static tl_id units[UNITS];
static uint64_t draws;

static void print_state(const char *what, const tl_state *state) {
  printf("%s:", what);
  for (uint32_t i = 0; i < state->field_count; i++) printf(" %s", state->fields[i].name);
  printf("\n");
}

static void hear_event(void *context, tl_host *from, const tl_client_info *who, const tl_state *event) {
  (void)context, (void)from, (void)who;
  printf("the host heard %s %" PRId64 "\n", event->kind, tl_state_field(event, "last")->integer);
}

/* A field of each type, named after it, and two more to show that those were read to their ends. */
static tl_schema *create_schema(const char *kind) {
  static const char *const names[] = {"a", "b", "c"};
  tl_schema *schema;
  check(tl_schema_create(&schema, &error));
  check(tl_schema_add_kind(schema, kind, &error));
  for (tl_type type = 0; type < tl_field_type_count; type++) {
    tl_field_options options = {sizeof options, type, .of = tl_is_collection(type) ? TL_INT : 0};
    if (tl_field_types[type].values_max) options.values = names, options.value_count = TL_COUNT(names);
    if (type == TL_INT) options.has_min = options.team = true, options.min = 1;
    if (type == TL_ANGLE) options.step = 3;
    check(tl_schema_add_field(schema, kind, tl_field_types[type].name, &options, &error));
  }
  tl_field_options secret = {sizeof secret, TL_FLAGS, .to = TL_TO_HOST}, last = {sizeof last, .type = TL_FLAGS};
  check(tl_schema_add_field(schema, kind, "secret", &secret, &error));
  check(tl_schema_add_field(schema, kind, "last", &last, &error));
  return schema;
}

static int64_t draw(int64_t limit) { return (int64_t)(tl_mix(++draws) % (uint64_t)limit); }

/* Sets some fields of a unit, or with no unit sends them all in an event. */
static void change(tl_id unit) {
  static char text[2000];
  for (size_t i = 0; i < sizeof text; i++) text[i] = (char)('a' + i % 23);
  double time = sim.now + (double)(unit % 7);
  tl_value items[] = {tl_string("key"), tl_int(draw(999))};
  tl_value bytes = {TL_VALUE_BYTES, draw(9) ? 5 : sizeof text - 99, .as.bytes = text + draw(99)};
  tl_field_value fields[] = {{"position", tl_vec2(time, sin(time))},
                             {"float", tl_number(time)},
                             {"angle", tl_number(99 * time)},
                             {"vec2", tl_vec2(time, (double)draw(9))},
                             {"vec3", tl_vec3(time, 1, -time)},
                             {"quat", tl_quat(sin(time), 0, 0, cos(time))},
                             {"last", tl_int(draw(999))},
                             {"secret", tl_int(draw(999))},
                             {"bool", tl_bool(draw(2))},
                             {"int", tl_int(1 + draw(999))},
                             {"enum", tl_int(draw(3))},
                             {"flags", tl_int(draw(8))},
                             {"ref", tl_int((int64_t)units[draw(UNITS)])},
                             {"animation", tl_int(draw(3))},
                             {"list", {TL_VALUE_LIST, 1, .as.items = items + 1}},
                             {"map", {TL_VALUE_MAP, 1, .as.items = items}},
                             {"string", bytes},
                             {"bytes", bytes}};
  if (unit)
    check(tl_host_set(host, unit, fields, draw(30) ? 7 : TL_COUNT(fields), &error));
  else
    check(tl_host_send(host, "note", fields, TL_COUNT(fields), NULL, &error));
}

static void print_events(void) {
  for (const tl_event *event; (event = tl_client_next_event(client));) {
    if (event->type == TL_EVENT_MESSAGE) print_state("event", event->message);
    if (event->type == TL_EVENT_ERROR) printf("the client was told %s\n", event->text);
  }
}

static void run(double seconds) {
  for (int tick = 0; tick < seconds * TICK_RATE; tick++) tl_sim_frame(&sim, 1.0 / TICK_RATE), print_events();
}

static void send_note(int64_t last) {
  check(tl_client_send(client, "note", &(tl_field_value){"last", tl_int(last)}, 1, NULL, &error));
}

/* Whether the client has all of its fields as the host has them. */
static bool agrees(const tl_state *held, const tl_state *real) {
  bool is_same = held;
  for (uint32_t i = 0; is_same && i < held->field_count; i++) {
    const tl_value *a = &held->fields[i].value, *b = tl_state_field(real, held->fields[i].name);
    if (a->type == TL_VALUE_NUMBER || a->type == TL_VALUE_VECTOR)
      is_same = a->as.vector[0] == b->as.vector[0];
    else if (a->type == TL_VALUE_BYTES)
      is_same = a->count == b->count && !memcmp(a->as.bytes, b->as.bytes, a->count);
    else
      is_same = a->type == TL_VALUE_LIST || a->type == TL_VALUE_MAP ? a->count == b->count : a->integer == b->integer;
  }
  return is_same;
}

/* The numbers are those of a later_release. */
static void play_later_hello(const uint64_t *numbers) {
  later_release release = {(unsigned)numbers[0], numbers[1], numbers[2], numbers[3]};
  if (!greet_as_later(tl_host_server(host), connection->session, release)) exit(1);
  for (int tick = 0; tick < 6 * TICK_RATE; tick++) {
    for (size_t i = 0; i < UNITS; i++) change(units[i]);
    run(1.0 / TICK_RATE);
  }
  run(15);
  if (client->stats.connection != TL_CONNECTED) return;
  change(0), run(8);
  send_note(7), run(8);
  for (size_t i = 0; i < UNITS; i++)
    if (!agrees(tl_client_get(client, units[i]), tl_host_get(host, units[i]))) printf("unit %zu differs\n", i);
  print_state("state", tl_client_sample(client, units[0]));
  if (tl_client_set(client, units[0], &(tl_field_value){"int", tl_int(1)}, 1, NULL, &error) != TL_OK)
    printf("%s\n", error.message);
}

static void add(tl_sender *sender, tl_memory *memory, const char *bytes, size_t size) {
  if (!tl_sender_add(memory, sender, (const uint8_t *)bytes, size)) exit(1);
}

#define HOST_SAYS(text) add(&connection->session->link.sender, tl_host_memory(host), text, sizeof(text) - 1)
#define CLIENT_SAYS(text) add(&client->send.stream, &client->memory, text, sizeof(text) - 1)

static void play_later_host(void) {
  run(8);
  HOST_SAYS("\xC8 a later type");
  HOST_SAYS("\x06 a type that only clients send today");
  HOST_SAYS("\x08\xC9 the last part of a later substream");
  HOST_SAYS("\x03\xC8");
  HOST_SAYS("\x03\x02 and more");
  tl_writer writer;
  tl_sender *sender = &connection->session->link.sender;
  if (!tl_sender_begin(tl_host_memory(host), sender, TL_MESSAGE_ANSWER, TL_MESSAGE_HEAD_ROOM, &writer)) exit(1);
  tl_code_answer(TL_WRITING(&writer), &(tl_answer_message){(tl_answer)LATER_TYPE, 1, 1, units[0]});
  tl_put_bytes(&writer, "more", 4);
  tl_sender_finish(sender, &writer);
  tl_bytes *unreliable = &tl_session_messages(tl_host_server(host), connection->session)->unreliable_out;
  if (!tl_unreliable_append(tl_host_memory(host), unreliable, (const uint8_t *)"\xC8 a later type", 14)) exit(1);
  run(8);
}

static size_t edit_records(void *edits, bool is_up, uint8_t bytes[TL_PAYLOAD_MAX], size_t size) {
  size_t edited = is_up ? size : add_later_record(bytes, size, connection->session->link.sequence, host->world.tick);
  *(int *)edits += edited != size;
  return edited;
}

/* Too few units move for a packet to start from an earlier one's slots. */
static void play_later_records(void) {
  static int edits;
  run(8);
  connection->tap = edit_records, connection->tap_context = &edits;
  for (int tick = 0; tick < 6 * TICK_RATE; tick++) {
    for (size_t i = 0; i < 5; i++)
      if (tl_slot_of(connection->session, tl_world_find(&host->world, units[i])) > 1) change(units[i]);
    run(1.0 / TICK_RATE);
  }
  run(15);
  for (size_t i = 0; i < UNITS; i++)
    if (!agrees(tl_client_get(client, units[i]), tl_host_get(host, units[i]))) printf("unit %zu differs\n", i);
  if (edits < TICK_RATE) printf("only %d packets had a later record\n", edits);
}

static void play_later_client(void) {
  /* The client has yet to hear the host's hello, so this is the first of its stream. */
  tl_writer writer;
  tl_sender *sender = &client->send.stream;
  if (!tl_sender_begin(&client->memory, sender, TL_MESSAGE_HELLO, TL_MESSAGE_HEAD_ROOM, &writer)) exit(1);
  tl_put_number(&writer, UINT64_MAX, 0);
  put_later_options(&writer);
  tl_sender_finish(sender, &writer);
  run(8);
  CLIENT_SAYS("\xC8 a later type");
  CLIENT_SAYS("\x07 a type that only hosts send today");
  if (!tl_unreliable_append(&client->memory, &client->send.unreliable, (const uint8_t *)"\xC8", 1)) exit(1);

  /* A request takes its place in the client's list, and is then given a later verb. */
  uint32_t start = sender->bytes.count;
  check(tl_client_despawn(client, units[0], NULL, &error));
  sender->bytes.count = start;
  tl_blob_assign(&tl_write_at(client, 0)->message, NULL);
  writer = (tl_writer){.bytes = (uint8_t[TL_MESSAGE_HEAD_ROOM]){0}};
  tl_code_write_request(TL_WRITING(&writer), &(tl_write_request){.verb = (tl_verb)LATER_TYPE, .sequence = 1}, 0, 0);
  add(sender, &client->memory, (const char *)writer.bytes, writer.bits / 8);
  check(tl_client_despawn(client, units[0], NULL, &error));

  send_note(7);
  tl_bytes *message = &client->send.scratch;
  if (!tl_append(&client->memory, message, "more", 4)) exit(1);
  add(sender, &client->memory, (const char *)message->items, message->count);
  run(8);
}

int main(int count, char **words) {
  uint64_t numbers[4] = {0};
  for (int i = 5; i < count && i < 9; i++) numbers[i - 5] = strtoull(words[i], NULL, 10);
  size_t link = 0;
  while (strcmp(tl_link_names[link], words[2]) != 0) link++;
  tl_schema *schema = create_schema("unit"), *notes = create_schema("note");
  tl_host_options options = {
      sizeof options,       schema, words[4], TICK_RATE, .inputs = notes, .events = notes, .event = hear_event,
      .latency_warning = -1};
  check(tl_host_create(&options, &host, &error));
  check(tl_sim_init(&sim, host, draws = strtoull(words[3], NULL, 10), &error));
  for (size_t i = 0; i < UNITS; i++) check(tl_host_spawn(host, "unit", NULL, 0, &units[i], &error));
  tl_client_info who = {.avatar = units[0], .identity = "", .role = "player"};
  check(tl_sim_connect(&sim, &who, tl_named_links[link], true, &connection, &error));
  client = connection->client;

  if (!strcmp(words[1], "hello")) play_later_hello(numbers);
  if (!strcmp(words[1], "host")) play_later_host();
  if (!strcmp(words[1], "records")) play_later_records();
  if (!strcmp(words[1], "client")) play_later_client();

  const tl_session_link *state = &connection->session->link;
  if (state->has_client_hello) printf("features: %" PRIu64 ", %" PRIu64 "\n", state->features, client->host.features);
  printf("faults: %" PRIu64 "\n", tl_host_statistics(host)->malformed + client->stats.dropped + client->stats.desyncs);
  tl_sim_destroy(&sim);
  tl_client_destroy(client);
  tl_host_destroy(host);
  tl_schema_destroy(schema);
  tl_schema_destroy(notes);
}
