/* A client's reads, with a status that tells "none" from a lack of memory. */
#include "tidelock/reads.h"

#include "base/error.h"
#include "client/state.h"

static tl_status status_since(const tl_client *client, uint64_t failures, tl_error *error) {
  return client->memory.failures == failures ? TL_OK : tl_fail_memory(error);
}

tl_status tl_client_try_get(tl_client *client, tl_id id, const tl_state **state, tl_error *error) {
  uint64_t failures = client->memory.failures;
  *state = tl_client_get(client, id);
  return status_since(client, failures, error);
}

tl_status tl_client_try_sample(tl_client *client, tl_id id, const tl_state **state, tl_error *error) {
  uint64_t failures = client->memory.failures;
  *state = tl_client_sample(client, id);
  return status_since(client, failures, error);
}

tl_status tl_client_try_entities(tl_client *client, bool drawn, const tl_id **ids, size_t *count, tl_error *error) {
  uint64_t failures = client->memory.failures;
  *ids = tl_client_entities(client, drawn, count);
  return status_since(client, failures, error);
}

/* Only a lack of memory leaves an event waiting, whether from this connection or an earlier one. */
tl_status tl_client_try_next_event(tl_client *client, const tl_event **event, tl_error *error) {
  *event = tl_client_next_event(client);
  bool has_more = client->previous || client->events.queue.head != client->events.queue.tail;
  return !*event && has_more ? tl_fail_memory(error) : TL_OK;
}
