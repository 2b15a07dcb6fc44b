/* A host as a mailbox's owner. */
#include "mailbox/mailbox.h"

#include "host/host.h"

static tl_status run(void *host, const tl_mailbox_command *command, tl_error *error) {
  switch (command->type) {
    case TL_COMMAND_SPAWN:
      return tl_host_spawn(host, command->name, command->fields, command->count, &(tl_id){0}, error);
    case TL_COMMAND_SET: return tl_host_set(host, command->id, command->fields, command->count, error);
    case TL_COMMAND_DESPAWN: return tl_host_despawn(host, command->id, error);
    default: return tl_host_send(host, command->name, command->fields, command->count, &command->options, error);
  }
}

static bool fill(void *owner, tl_published_snapshot *published) {
  tl_host *host = owner;
  published->snapshot.time = (double)host->world.tick / host->options.tick_rate;
  for (uint32_t index = 1; index < host->world.entities.count; index++) {
    const tl_entity *entity = &host->world.entities.items[index];
    if (entity->lanes && !(entity->flags & TL_DESPAWNED) &&
        !tl_snapshot_add_state(published, tl_host_get(host, entity->id)))
      return false;
  }
  return true;
}

tl_status tl_host_mailbox(tl_host *host, size_t max_bytes, tl_mailbox **mailbox, tl_error *error) {
  static const tl_mailbox_hooks kind = {
      "host", TL_COMMAND_SPAWN | TL_COMMAND_SET | TL_COMMAND_DESPAWN | TL_COMMAND_SEND, run, fill};
  return tl_mailbox_create(&kind, host, host->memory.allocator, max_bytes, mailbox, error);
}
