/* A client as a mailbox's owner. */
#include "client/client.h"

#include "mailbox/mailbox.h"
#include "tidelock/authority.h"
#include "tidelock/reads.h"

static tl_status run(void *client, const tl_mailbox_command *command, tl_error *error) {
  switch (command->type) {
    case TL_COMMAND_SPAWN: return tl_client_spawn(client, command->name, command->fields, command->count, NULL, error);
    case TL_COMMAND_SET: return tl_client_set(client, command->id, command->fields, command->count, NULL, error);
    case TL_COMMAND_DESPAWN: return tl_client_despawn(client, command->id, NULL, error);
    case TL_COMMAND_INPUT: return tl_client_input(client, command->name, command->fields, command->count, NULL, error);
    default: return tl_client_send(client, command->name, command->fields, command->count, &command->options, error);
  }
}

static bool fill(void *client, tl_published_snapshot *published) {
  size_t count;
  const tl_id *ids;
  if (tl_client_try_entities(client, true, &ids, &count, NULL) != TL_OK) return false;
  published->snapshot.time = tl_client_statistics(client)->time;
  for (size_t i = 0; i < count; i++) {
    const tl_state *state;
    if (tl_client_try_sample(client, ids[i], &state, NULL) != TL_OK) return false;
    if (state && !tl_snapshot_add_state(published, state)) return false;
  }
  return true;
}

tl_status tl_client_mailbox(tl_client *client, size_t max_bytes, tl_mailbox **mailbox, tl_error *error) {
  static const tl_mailbox_hooks kind = {
      "client", TL_COMMAND_SPAWN | TL_COMMAND_SET | TL_COMMAND_DESPAWN | TL_COMMAND_SEND | TL_COMMAND_INPUT, run, fill};
  return tl_mailbox_create(&kind, client, client->memory.allocator, max_bytes, mailbox, error);
}
