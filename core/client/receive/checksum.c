/* Checks the acknowledged state against the host's checksum, and asks for a snapshot when they differ. */
#include "client/client.h"
#include "protocol/keyframe_codec.h"

const tl_node *tl_replica_baseline(const tl_replica *replica, int64_t acknowledged) {
  if (!replica) return NULL;
  if (replica->newest->sequence <= acknowledged) return replica->newest;
  const tl_node *base = replica->oldest;
  while (base->newer && base->newer->sequence <= acknowledged) base = base->newer;
  return base->sequence <= acknowledged ? base : NULL;
}

void tl_client_ask_for_snapshot(tl_client *client) {
  if (client->messages.now < client->requests.snapshot_at) return;
  client->requests.snapshot_at = client->messages.now + 1.5 + 2 * client->stats.rtt;
  if (tl_client_send_request(client, &(tl_write_request){.verb = TL_VERB_SNAPSHOT}, NULL, NULL, 0, NULL, NULL) == TL_OK)
    client->stats.desyncs++;
  for (uint32_t i = 0; i < client->noted.count; i++) client->noted.items[i]->awaits_marker = false;
}

void tl_client_disown_later_stays(tl_client *client, const tl_replica *replica) {
  for (tl_replica *stay = tl_replica_find(client, replica->id); stay != replica; stay = stay->earlier)
    if (!stay->is_announced && stay->began < tl_node_keyframe(replica->newest)->tick) stay->is_missed = true;
}

void tl_client_verify_checksum(tl_client *client, const tl_head *head) {
  uint64_t sum = 0;
  uint32_t end = (uint32_t)tl_min(head->checksum.first + head->checksum.count, client->slots.capacity);
  for (uint32_t slot = head->checksum.first; slot < end; slot++) tl_client_prefetch_slot(client, slot);
  for (uint32_t slot = head->checksum.first; slot < end; slot++) {
    const tl_replica *replica = tl_replica_in(client, slot);
    const tl_node *base = tl_replica_baseline(replica, head->acknowledged);
    if (base) sum = tl_keyframe_checksum(sum, replica->id, tl_node_keyframe(base), replica->kind);
  }
  if (sum >> 32 != head->checksum.sum) {
    tl_client_ask_for_snapshot(client);
    return;
  }
  /* No snapshot would clear a slot that the host has never used. */
  for (uint32_t slot = head->checksum.first + head->checksum.count;
       head->checksum.is_last && slot < client->slots.capacity; slot++)
    tl_client_vacate(client, slot, head->tick);
}
