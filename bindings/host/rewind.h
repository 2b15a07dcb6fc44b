/* The host's side of lag compensation. */
#pragma once

#include "tidelock/rewind.h"

/* Takes in the changes that the replicator is about to send, so call it just before tl_server_tick. */
void tl_host_record_history(tl_host *host);
void tl_host_destroy_history(tl_host *host);
