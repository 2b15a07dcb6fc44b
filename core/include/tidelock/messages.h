/* Events (RPCs), inputs and client-side prediction. Events and inputs are declared like kinds, each in a schema of its
 * own. One is read as a tl_state whose `kind` is its name. */
#ifndef TIDELOCK_MESSAGES_H
#define TIDELOCK_MESSAGES_H

#include "tidelock/client.h"
#include "tidelock/host.h"

/* Zero is the default of every member but size: reliably, in order, to all. */
typedef struct tl_send_options {
  size_t size;
  tl_client_id to; /* only to this client */
  tl_id about;     /* only to clients that see this entity, and never before its spawn */
  bool unreliable; /* never sent again; it must fit in a datagram */
} tl_send_options;

/* `options` may be NULL. TL_FULL names a client whose queue had no room; any others were sent the event. */
TL_API tl_status tl_host_send(tl_host *host, const char *name, const tl_field_value *fields, size_t count,
                              const tl_send_options *options, tl_error *error);

/* These give TL_FULL until the client is connected. Of the options only `unreliable` applies. */
TL_API tl_status tl_client_send(tl_client *client, const char *name, const tl_field_value *fields, size_t count,
                                const tl_send_options *options, tl_error *error);

/* One input is one tick's step, so give at most one of each name a tick. Inputs given on every frame, faster than the
 * ticks, are merged to one a tick. `sequence` may be NULL. */
TL_API tl_status tl_client_input(tl_client *client, const char *name, const tl_field_value *fields, size_t count,
                                 uint64_t *sequence, tl_error *error);

/* Turns on client-side prediction: each input moves the avatar at once, by the same step as the host's. A NULL step
 * turns it off. */
TL_API void tl_client_predict(tl_client *client, tl_step *step, void *context);

/* The context of tl_walk_step, a built-in step. The avatar needs a position and a vec2 or vec3 "velocity". The input
 * needs the numbers "x" and "y", a vector whose length is capped at 1. */
typedef struct tl_walk {
  const char *input; /* the name of the input that steers */
  double max_speed;
  double acceleration, friction; /* in speed a second, while steered and while not */
} tl_walk;

TL_API size_t tl_walk_step(void *walk, const tl_state *avatar, const tl_state *input, double dt,
                           tl_field_value *changes);

#endif
