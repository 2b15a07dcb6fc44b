/* The client's side of the game. Like the programs that include it, it is both C and C++. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <tidelock/client.h>

enum { MOORING = 5, FRAMES_MAX = 2000 };

static tl_error error;

static void check(tl_status status) {
  if (status == TL_OK) return;
  fprintf(stderr, "%s\n", error.message);
  exit(EXIT_FAILURE);
}

static inline tl_client *connect_with(const uint8_t *token) {
  static tl_client_options options;
  options.size = sizeof options;
  options.token = token;
  tl_client *client;
  check(tl_client_connect(&options, &client, &error));
  return client;
}

/* Prints all the boats that the client knows of, once the first is moored. It then destroys the client. */
static int watch(tl_client *client, void (*pass_time)(void)) {
  size_t count = 0;
  const tl_id *ids = NULL;
  for (int frame = 0; frame < FRAMES_MAX; frame++) {
    pass_time();
    tl_client_frame(client);
    ids = tl_client_entities(client, false, &count);
    if (count && tl_client_get(client, ids[0])->world_position[0] == MOORING) break;
  }
  for (size_t i = 0; i < count; i++) {
    const tl_state *boat = tl_client_get(client, ids[i]);
    const tl_value *name = tl_state_field(boat, "name");
    printf("%.*s is at %g\n", (int)name->count, name->as.bytes, boat->world_position[0]);
  }
  tl_client_destroy(client);
  return count ? EXIT_SUCCESS : EXIT_FAILURE;
}
