/* What game.lua does, with a client in the same process. */
#include <tidelock/tidelock.h>

#include "watch.h"

static tl_host *harbour;
static tl_id boats[2];

static void tick(void *context, tl_host *host, double dt) {
  (void)context, (void)dt;
  double x = tl_host_get(host, boats[0])->world_position[0];
  if (!tl_host_statistics(host)->clients || x == MOORING) return;
  tl_field_value sailed = {"position", tl_vec2(x + 1, 0)};
  check(tl_host_set(host, boats[0], &sailed, 1, &error));
}

static void add_field(tl_schema *schema, const char *name, tl_type type, uint32_t dimensions) {
  static tl_field_options options;
  options.size = sizeof options;
  options.type = type;
  options.dimensions = dimensions;
  check(tl_schema_add_field(schema, "boat", name, &options, &error));
}

static void open_harbour(void) {
  tl_schema *schema;
  check(tl_schema_create(&schema, &error));
  check(tl_schema_add_kind(schema, "boat", &error));
  add_field(schema, "position", TL_POSITION, 2);
  add_field(schema, "name", TL_STRING, 0);
  static tl_host_options options;
  options.size = sizeof options;
  options.schema = schema;
  options.policy = "policy.lua";
  options.tick = tick;
  check(tl_host_create(&options, &harbour, &error));
  tl_schema_destroy(schema);
  for (int i = 0; i < 2; i++) {
    tl_field_value name = {"name", tl_string(i ? "Ghost" : "Tern")};
    check(tl_host_spawn(harbour, "boat", &name, 1, &boats[i], &error));
  }
}

static void run_a_frame(void) { tl_host_run(harbour, 0.01); }

int main(void) {
  static uint8_t key[TL_KEY_BYTES], token[TL_TOKEN_BYTES];
  static tl_listen_options listening;
  static tl_token_options info;
  open_harbour();
  check(tl_key_generate(key, &error));
  listening.size = sizeof listening;
  listening.address = "127.0.0.1:0";
  listening.key = info.key = key;
  check(tl_host_listen(harbour, &listening, &info.address, &error));
  info.size = sizeof info;
  check(tl_token_issue(&info, token, &error));
  int status = watch(connect_with(token), run_a_frame);
  tl_host_destroy(harbour);
  return status;
}
