/* A host as a mailbox's owner. */
#include "mailbox/mailbox.h"

#include "host/host.h"

static tl_status run(void *host, const tl_errand *errand, tl_error *error) {
  switch (errand->type) {
    case TL_ERRAND_SPAWN: return tl_host_spawn(host, errand->name, errand->fields, errand->count, &(tl_id){0}, error);
    case TL_ERRAND_SET: return tl_host_set(host, errand->id, errand->fields, errand->count, error);
    case TL_ERRAND_DESPAWN: return tl_host_despawn(host, errand->id, error);
    default: return tl_host_send(host, errand->name, errand->fields, errand->count, &errand->options, error);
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
  static const tl_owner_kind kind = {"host", TL_ERRAND_SPAWN | TL_ERRAND_SET | TL_ERRAND_DESPAWN | TL_ERRAND_SEND, run,
                                     fill};
  return tl_mailbox_create(&kind, host, host->memory.allocator, max_bytes, mailbox, error);
}
