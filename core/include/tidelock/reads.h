/* The calls that return NULL for "none" also return NULL when memory runs out. Each call here is one of those with a
 * status: it gives TL_OK and NULL for "none", and otherwise fails only with TL_NO_MEMORY. */
#ifndef TIDELOCK_READS_H
#define TIDELOCK_READS_H

#include "tidelock/client.h"
#include "tidelock/host.h"

TL_API tl_status tl_host_try_get(tl_host *host, tl_id id, const tl_state **state, tl_error *error);
TL_API tl_status tl_client_try_get(tl_client *client, tl_id id, const tl_state **state, tl_error *error);
TL_API tl_status tl_client_try_sample(tl_client *client, tl_id id, const tl_state **state, tl_error *error);

/* With no entities, `count` is 0 and `ids` may be anything. */
TL_API tl_status tl_client_try_entities(tl_client *client, bool drawn, const tl_id **ids, size_t *count,
                                        tl_error *error);

/* After a failure the event is still waiting. */
TL_API tl_status tl_client_try_next_event(tl_client *client, const tl_event **event, tl_error *error);

#endif
