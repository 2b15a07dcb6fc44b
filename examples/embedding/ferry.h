/* What these examples share: a ferry that crosses a river, and a client that watches it. */
#pragma once

#include <tidelock/tidelock.h>

enum { FERRY = 1, FRAMES_MAX = 1200 };

#define FAR_BANK 5.0

extern tl_error error;

/* Ends the program with the message in `error`. */
void check(tl_status status);

/* Adds the schema and the ferry. The policy is the program's first argument. */
tl_host *create_host(tl_host_options options, char **arguments);

/* A host's tick callback: moves the ferry toward the far bank. */
void sail(void *context, tl_host *host, double dt);

/* Listens on loopback, and connects a client by UDP. `loop` may be NULL. */
tl_client *connect_to(tl_host *host, struct uv_loop_s *loop);

/* Whether the ferry is drawn at rest at the far bank. If so, prints that. */
bool has_arrived(const tl_state *ferry);

void sleep_a_frame(void);
