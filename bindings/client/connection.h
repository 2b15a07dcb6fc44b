#pragma once

#include "tidelock/client.h"

/* As tl_client_connect. The client draws a frame by itself whenever none was drawn for `idle_seconds`. */
tl_status tl_connection_open(const tl_client_options *options, double idle_seconds, tl_client **client,
                             tl_error *error);

/* Whether it is on a transport of the embedder's. */
bool tl_connection_is_attached(const tl_client *client);

/* For such a client. The first starts to drain it, sends what it owes several times, and returns whether it owes any.
 * After the second it sends nothing. */
bool tl_connection_repeat(tl_client *client);
void tl_connection_detach(tl_client *client);
