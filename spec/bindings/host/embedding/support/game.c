#include "game.h"

#include <time.h>

_Thread_local tl_error error;

double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

void rest(void) { nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL); }

static void add_field(tl_schema *schema, const char *kind, const char *name, tl_type type) {
  tl_field_options options = {.size = sizeof options, .type = type, .of = type == TL_LIST ? TL_STRING : TL_BOOL};
  MUST(tl_schema_add_field(schema, kind, name, &options, &error));
}

static tl_schema *counted_kind(const char *kind) {
  tl_schema *schema;
  MUST(tl_schema_create(&schema, &error));
  MUST(tl_schema_add_kind(schema, kind, &error));
  add_field(schema, kind, "count", TL_INT);
  return schema;
}

void describe_game(tl_host_options *options) {
  tl_schema *schema = counted_kind("dot");
  add_field(schema, "dot", "position", TL_POSITION);
  add_field(schema, "dot", "label", TL_STRING);
  add_field(schema, "dot", "tags", TL_LIST);
  add_field(schema, "dot", "pose", TL_ANIMATION);
  add_field(schema, "dot", "turn", TL_QUAT);
  options->schema = schema;
  options->inputs = options->events = counted_kind("note");
}

void forget_game(const tl_host_options *options) {
  tl_schema_destroy((tl_schema *)options->schema);
  tl_schema_destroy((tl_schema *)options->inputs);
}

tl_host *create_host(tl_host_options options) {
  bool is_described = options.schema;
  if (!is_described) describe_game(&options);
  options.size = sizeof options, options.tick_rate = 200;
  tl_host *host;
  MUST(tl_host_create(&options, &host, &error));
  if (!is_described) forget_game(&options);
  return host;
}

tl_client *connect_to(tl_host *host, tl_transport transport, const tl_allocator *allocator) {
  uint8_t key[TL_KEY_BYTES], token[TL_TOKEN_BYTES];
  tl_listen_options listening = {
      .size = sizeof listening, .address = "127.0.0.1:0", .key = key, .transport = transport};
  tl_token_options info = {.size = sizeof info, .key = key};
  tl_client_options dialling = {
      .size = sizeof dialling, .token = token, .transport = transport, .allocator = allocator};
  tl_client *client;
  MUST(tl_key_generate(key, &error));
  MUST(tl_host_listen(host, &listening, &info.address, &error));
  MUST(tl_token_issue(&info, token, &error));
  MUST(tl_client_connect(&dialling, &client, &error));
  return client;
}

void create_peers(tl_peer *peers[2], const char *policy, const tl_allocator *allocator) {
  static const char *const names[] = {"ann", "bob"};
  static const uint8_t secrets[2][TL_PEER_KEY_BYTES] = {{1}, {2}};
  for (int i = 0; i < 2; i++) {
    uint8_t key[TL_PEER_KEY_BYTES];
    MUST(tl_peer_public_key(secrets[!i], key, &error));
    tl_peer_member other = {names[!i], key, i ? tl_peer_statistics(peers[0])->address : NULL};
    tl_peer_options options = {.size = sizeof options,
                               .name = names[i],
                               .secret = secrets[i],
                               .members = &other,
                               .member_count = 1,
                               .listen = i ? NULL : "127.0.0.1:0",
                               .policy = policy,
                               .allocator = allocator};
    MUST(tl_peer_create(&options, &peers[i], &error));
  }
}

int64_t count_of(const tl_state *state) { return state ? tl_state_field(state, "count")->integer : -1; }
