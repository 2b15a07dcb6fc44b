/* A host and a client in one program, on the public C API alone. Three boats sail east and stop, and the client
 * watches them over encrypted UDP on loopback. */
#include <stdio.h>
#include <stdlib.h>
#include <tidelock/tidelock.h>

enum { BOATS = 3, SAILING_TICKS = 20, FRAMES_MAX = 1200 };

#define STRIDE 0.25

typedef struct game {
  tl_id boats[BOATS];
  int ticks_left;
} game;

static tl_error error;

static void check(tl_status status) {
  if (status == TL_OK) return;
  fprintf(stderr, "embed: %s\n", error.message);
  exit(EXIT_FAILURE);
}

static tl_id join(void *context, tl_host *host, const tl_client_info *client) {
  (void)host;
  game *state = context;
  printf("%s joined as %s\n", client->identity, client->role);
  state->ticks_left = SAILING_TICKS;
  return state->boats[0];
}

static void tick(void *context, tl_host *host, double dt) {
  (void)dt;
  game *state = context;
  if (!state->ticks_left) return;
  state->ticks_left--;
  double positions[2 * BOATS];
  for (size_t i = 0; i < BOATS; i++) {
    positions[2 * i] = (SAILING_TICKS - state->ticks_left) * STRIDE;
    positions[2 * i + 1] = (double)i;
  }
  check(tl_host_set_columns(host, state->boats, BOATS, &(tl_column){"position", positions}, 1, &error));
}

static tl_host *create_host(game *state) {
  tl_schema *schema;
  tl_field_options position = {.size = sizeof position, .type = TL_POSITION, .dimensions = 2};
  tl_field_options name = {.size = sizeof name, .type = TL_STRING};
  check(tl_schema_create(&schema, &error));
  check(tl_schema_add_kind(schema, "boat", &error));
  check(tl_schema_add_field(schema, "boat", "position", &position, &error));
  check(tl_schema_add_field(schema, "boat", "name", &name, &error));

  tl_host *host;
  tl_host_options options = {.size = sizeof options, .schema = schema, .context = state, .tick = tick, .join = join};
  check(tl_host_create(&options, &host, &error));
  tl_schema_destroy(schema);

  static const char *const names[BOATS] = {"Tern", "Skua", "Auk"};
  for (int i = 0; i < BOATS; i++) {
    tl_field_value fields[] = {{"name", tl_string(names[i])}, {"position", tl_vec2(0, i)}};
    check(tl_host_spawn(host, "boat", fields, 2, &state->boats[i], &error));
  }
  return host;
}

/* In a real game a login service holds the key, and hands each player a token. */
static tl_client *connect_to(tl_host *host) {
  uint8_t key[TL_KEY_BYTES], token[TL_TOKEN_BYTES];
  const char *address;
  check(tl_key_generate(key, &error));
  tl_listen_options listening = {.size = sizeof listening, .address = "127.0.0.1:0", .key = key};
  check(tl_host_listen(host, &listening, &address, &error));
  tl_token_options grant = {.size = sizeof grant, .key = key, .address = address, .identity = "ada"};
  check(tl_token_issue(&grant, token, &error));
  tl_client *client;
  check(tl_client_connect(&(tl_client_options){.size = sizeof(tl_client_options), .token = token}, &client, &error));
  return client;
}

/* A real game finds its handles once, as soon as it is connected. */
static bool are_drawn_moored(tl_client *client) {
  size_t count, moored = 0;
  const tl_id *ids = tl_client_entities(client, true, &count);
  if (count != BOATS) return false;
  double places[2 * BOATS], velocities[2 * BOATS];
  bool present[BOATS];
  tl_output_column columns[] = {{.width = 2, .values = places}, {.width = 2, .values = velocities}};
  check(tl_client_find_field(client, "boat", "world_position", &columns[0].field, &error));
  check(tl_client_find_field(client, "boat", "velocity", &columns[1].field, &error));
  check(tl_client_sample_columns(client, ids, count, columns, 2, present, &error));
  for (size_t i = 0; i < count; i++)
    moored += present[i] && places[2 * i] == SAILING_TICKS * STRIDE && velocities[2 * i] == 0;
  return moored == BOATS;
}

static void print_boats(tl_client *client, const game *state) {
  for (size_t i = 0; i < BOATS; i++) {
    const tl_state *boat = tl_client_sample(client, state->boats[i]);
    if (!boat) continue;
    const tl_value *name = tl_state_field(boat, "name");
    printf("%.*s is at %g, %g\n", (int)name->count, name->as.bytes, boat->world_position[0], boat->world_position[1]);
  }
}

int main(void) {
  game state = {0};
  tl_host *host = create_host(&state);
  tl_client *client = connect_to(host);
  for (int frame = 0; frame < FRAMES_MAX && !are_drawn_moored(client); frame++) {
    tl_host_run(host, 1.0 / 60);
    tl_client_frame(client);
  }
  print_boats(client, &state);
  int status = are_drawn_moored(client) ? EXIT_SUCCESS : EXIT_FAILURE;
  tl_client_destroy(client);
  tl_host_destroy(host);
  return status;
}
