#pragma once

#include "tidelock/client.h"

/* As tl_client_connect. The client draws a frame by itself whenever none was drawn for `idle_seconds`. */
tl_status tl_connection_open(const tl_client_options *options, double idle_seconds, tl_client **client,
                             tl_error *error);
