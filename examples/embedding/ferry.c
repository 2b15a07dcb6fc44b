#include "ferry.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define SPEED 15.0

tl_error error;

void check(tl_status status) {
  if (status == TL_OK) return;
  fprintf(stderr, "%s\n", error.message);
  exit(EXIT_FAILURE);
}

tl_host *create_host(tl_host_options options, char **arguments) {
  tl_schema *schema;
  tl_field_options position = {.size = sizeof position, .type = TL_POSITION, .dimensions = 2};
  check(tl_schema_create(&schema, &error));
  check(tl_schema_add_kind(schema, "ferry", &error));
  check(tl_schema_add_field(schema, "ferry", "position", &position, &error));

  tl_host *host;
  options.size = sizeof options, options.schema = schema, options.policy = arguments[1];
  check(tl_host_create(&options, &host, &error));
  tl_schema_destroy(schema);
  check(tl_host_spawn(host, "ferry", &(tl_field_value){"id", tl_int(FERRY)}, 1, &(tl_id){0}, &error));
  return host;
}

void sail(void *context, tl_host *host, double dt) {
  (void)context;
  double x = fmin(tl_host_get(host, FERRY)->world_position[0] + SPEED * dt, FAR_BANK);
  check(tl_host_set(host, FERRY, &(tl_field_value){"position", tl_vec2(x, 0)}, 1, &error));
}

tl_client *connect_to(tl_host *host, struct uv_loop_s *loop) {
  uint8_t key[TL_KEY_BYTES], token[TL_TOKEN_BYTES];
  tl_listen_options listening = {.size = sizeof listening, .address = "127.0.0.1:0", .key = key};
  tl_token_options grant = {.size = sizeof grant, .key = key};
  tl_client_options connecting = {.size = sizeof connecting, .token = token, .loop = loop};
  tl_client *client;
  check(tl_key_generate(key, &error));
  check(tl_host_listen(host, &listening, &grant.address, &error));
  check(tl_token_issue(&grant, token, &error));
  check(tl_client_connect(&connecting, &client, &error));
  return client;
}

bool has_arrived(const tl_state *ferry) {
  if (!ferry || ferry->world_position[0] != FAR_BANK || ferry->velocity[0] != 0) return false;
  printf("the ferry is at %g\n", ferry->world_position[0]);
  return true;
}

void sleep_a_frame(void) { nanosleep(&(struct timespec){.tv_nsec = 1000000000 / 60}, NULL); }
