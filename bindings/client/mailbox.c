/* A client as a mailbox's owner. */
#include "client/client.h"

#include "mailbox/mailbox.h"
#include "tidelock/authority.h"

static tl_status run(void *client, const tl_errand *errand, tl_error *error) {
  switch (errand->type) {
    case TL_ERRAND_SPAWN: return tl_client_spawn(client, errand->name, errand->fields, errand->count, NULL, error);
    case TL_ERRAND_SET: return tl_client_set(client, errand->id, errand->fields, errand->count, NULL, error);
    case TL_ERRAND_DESPAWN: return tl_client_despawn(client, errand->id, NULL, error);
    case TL_ERRAND_INPUT: return tl_client_input(client, errand->name, errand->fields, errand->count, NULL, error);
    default: return tl_client_send(client, errand->name, errand->fields, errand->count, &errand->options, error);
  }
}

static bool fill(void *client, tl_published_snapshot *published) {
  size_t count;
  tl_watch_memory();
  const tl_id *ids = tl_client_entities(client, true, &count);
  if (!ids && tl_memory_ran_out()) return false;
  published->snapshot.time = tl_client_statistics(client)->time;
  for (size_t i = 0; ids && i < count; i++) {
    const tl_state *state = tl_client_sample(client, ids[i]);
    if (state ? !tl_snapshot_add_state(published, state) : tl_memory_ran_out()) return false;
  }
  return true;
}

tl_status tl_client_mailbox(tl_client *client, size_t max_bytes, tl_mailbox **mailbox, tl_error *error) {
  static const tl_owner_kind kind = {
      "client", TL_ERRAND_SPAWN | TL_ERRAND_SET | TL_ERRAND_DESPAWN | TL_ERRAND_SEND | TL_ERRAND_INPUT, run, fill};
  return tl_mailbox_create(&kind, client, client->memory.allocator, max_bytes, mailbox, error);
}
