/* The client's core: packets and the time go in; states, events and acknowledgements come out. This header is for
 * whatever drives a client: a connection (connection.h) or the simulator. */
#pragma once

#include "client/state.h"

/* NULL when out of memory. `transport` is passed to the driver's functions. */
tl_client *tl_client_create(const tl_allocator *allocator, const tl_client_driver *driver, void *transport);

/* For a client that is reconnecting, once its new connection is up. It calls one or the other, as the host says. */

/* Goes on from the state that it holds, and forgets only what it had measured of the old connection. */
void tl_client_resume(tl_client *client, double now);

/* Forgets the host's world and link, but keeps the statistics and the game's step. False when out of memory. */
bool tl_client_start_over(tl_client *client);
