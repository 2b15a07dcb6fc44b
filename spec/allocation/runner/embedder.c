/* What Lua does not reach: a host, a client and a peer on loops of their own, columns, and the C calls' statuses. */
#include <string.h>

#include "famine.h"
#include "tidelock/tidelock.h"
#include "trial.h"
#include "uv/loop.h"

enum { BOATS = 40, PATIENCE_SECONDS = 30 };

typedef struct scene {
  lua_State *L;
  tl_error error;
  tl_schema *schema;
  tl_host *host;
  tl_client *client;
  tl_peer *peer;
  tl_mailbox *mailbox;
  tl_id boats[BOATS];
  uint8_t key[TL_KEY_BYTES];
  const char *address;
} scene;

static bool is_starved(scene *self, tl_status status, const char *call) {
  famine->is_armed = false;
  if (status != TL_OK && (status != TL_NO_MEMORY || self->error.status != status || !famine->refusals))
    luaL_error(self->L, "%s gave status %d: %s", call, (int)status, self->error.message);
  return status != TL_OK;
}

/* A call that fails has changed nothing, so it works when it is made again with memory. */
#define ATTEMPT(call)                                                                    \
  do {                                                                                   \
    famine->is_armed = true;                                                             \
    if (is_starved(self, call, #call) && (call) != TL_OK)                                \
      luaL_error(self->L, "%s failed with memory back: %s", #call, self->error.message); \
  } while (0)

static void open_host(scene *self) {
  tl_error *error = &self->error;
  tl_field_options position = {.size = sizeof position, .type = TL_POSITION, .dimensions = 2};
  tl_field_options rig = {
      .size = sizeof rig, .type = TL_ENUM, .values = (const char *[]){"sloop", "yawl"}, .value_count = 2};
  ATTEMPT(tl_schema_create(&self->schema, error));
  ATTEMPT(tl_schema_add_kind(self->schema, "boat", error));
  ATTEMPT(tl_schema_add_field(self->schema, "boat", "rig", &rig, error));
  ATTEMPT(tl_schema_add_field(self->schema, "boat", "position", &position, error));
  tl_host_options options = {.size = sizeof options, .schema = self->schema, .threads = 2, .tick_rate = 1000};
  ATTEMPT(tl_host_create(&options, &self->host, error));
  for (int i = 0; i < BOATS; i++) ATTEMPT(tl_host_spawn(self->host, "boat", NULL, 0, &self->boats[i], error));
  tl_listen_options listening = {.size = sizeof listening, .address = "127.0.0.1:0", .key = self->key};
  ATTEMPT(tl_key_generate(self->key, error));
  ATTEMPT(tl_host_listen(self->host, &listening, &self->address, error));
}

static void connect_client(scene *self) {
  uint8_t token[TL_TOKEN_BYTES];
  tl_token_options info = {.size = sizeof info, .key = self->key, .address = self->address};
  tl_client_options options = {.size = sizeof options, .token = token};
  ATTEMPT(tl_token_issue(&info, token, &self->error));
  ATTEMPT(tl_client_connect(&options, &self->client, &self->error));
}

static void sail(scene *self, double x) {
  double positions[BOATS][2];
  for (int i = 0; i < BOATS; i++) positions[i][0] = x, positions[i][1] = 100 * i;
  tl_column column = {"position", positions[0]};
  ATTEMPT(tl_host_set_columns(self->host, self->boats, BOATS, &column, 1, &self->error));
}

static bool has_arrived(scene *self, double x) {
  for (int i = 0; i < BOATS; i++) {
    const tl_state *boat = tl_client_get(self->client, self->boats[i]);
    if (!boat || boat->world_position[0] != x || boat->world_position[1] != 100 * i) return false;
  }
  return true;
}

/* Memory comes back soon after it has run out. */
static void await_boats(scene *self, double x) {
  int starved_turns = 0;
  for (double deadline = tl_now() + PATIENCE_SECONDS; !has_arrived(self, x);) {
    if (tl_now() > deadline) luaL_error(self->L, "the boats did not reach the client");
    starved_turns += famine->refusals > 0;
    famine->is_armed = starved_turns < 5;
    tl_host_run(self->host, 0.001);
    tl_client_frame(self->client);
    famine->is_armed = false;
    if (tl_client_statistics(self->client)->connection != TL_DISCONNECTED) continue;
    tl_client_destroy(self->client), self->client = NULL;
    connect_client(self);
  }
}

static void messages_and_publish(scene *self) {
  tl_field_value rig = {"rig", tl_string("yawl")};
  ATTEMPT(tl_host_mailbox(self->host, 0, &self->mailbox, &self->error));
  ATTEMPT(tl_mailbox_set(self->mailbox, self->boats[0], &rig, 1, &self->error));
  ATTEMPT(tl_mailbox_deliver(self->mailbox, &self->error));
  ATTEMPT(tl_mailbox_publish(self->mailbox, &self->error));
  const tl_snapshot *snapshot = tl_mailbox_read(self->mailbox);
  bool is_whole =
      snapshot->state_count == BOATS && tl_state_field(tl_snapshot_get(snapshot, self->boats[0]), "rig")->integer == 1;
  tl_snapshot_release(snapshot);
  if (!is_whole) luaL_error(self->L, "the snapshot lacks something");
}

static void drop_packet(void *context, const uint8_t *bytes, size_t size) { (void)context, (void)bytes, (void)size; }

static void attach_client(scene *self) {
  tl_attach_options options = {.size = sizeof options, .send = drop_packet};
  tl_client_id client;
  ATTEMPT(tl_host_attach(self->host, &options, &client, &self->error));
  ATTEMPT(tl_host_receive(self->host, client, (const uint8_t[]){0}, 1, &self->error));
  ATTEMPT((tl_host_tick(self->host), TL_OK));
}

static void write_as_peer(scene *self) {
  uint8_t other[TL_PEER_KEY_BYTES];
  ATTEMPT(tl_peer_public_key((const uint8_t[TL_PEER_KEY_BYTES]){1}, other, &self->error));
  tl_peer_options options = {.size = sizeof options,
                             .name = "ann",
                             .secret = self->key,
                             .members = &(tl_peer_member){"bob", other, NULL},
                             .member_count = 1,
                             .listen = "127.0.0.1:0"};
  tl_character cat = {.id = "cat", .state = "asleep", .animation = ""};
  ATTEMPT(tl_peer_create(&options, &self->peer, &self->error));
  ATTEMPT(tl_peer_set(self->peer, &cat, &self->error));
  ATTEMPT((tl_peer_run(self->peer, 0.001), TL_OK));
  const tl_character *shown = tl_peer_get(self->peer, "cat");
  if (!shown || strcmp(shown->state, "asleep") != 0) luaL_error(self->L, "the peer lost its own write");
}

static int play(lua_State *L) {
  scene *self = lua_touserdata(L, 1);
  open_host(self);
  connect_client(self);
  for (int x = 1; x <= 2; x++) sail(self, x), await_boats(self, x);
  messages_and_publish(self);
  attach_client(self);
  write_as_peer(self);
  return 0;
}

int embedder_play(lua_State *L) {
  scene self = {.L = L};
  lua_pushcfunction(L, play);
  lua_pushlightuserdata(L, &self);
  int result = lua_pcall(L, 1, 0, 0);
  famine->is_armed = true;
  tl_peer_destroy(self.peer);
  tl_mailbox_destroy(self.mailbox);
  tl_client_destroy(self.client);
  tl_host_destroy(self.host);
  tl_schema_destroy(self.schema);
  famine->is_armed = false;
  return result == LUA_OK ? 0 : lua_error(L);
}
