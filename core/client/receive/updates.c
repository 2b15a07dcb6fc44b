/* Applies a packet's records, which begin replicas, add keyframes to them and end them. */
#include "client/state.h"

enum { TRIMMED_NODES = 3 };

static void follow_animation(tl_client *client, tl_replica *replica, const tl_node *node) {
  const tl_kind *kind = replica->kind;
  TL_EACH_BIT (f, replica->newest ? kind->animations : 0) {
    unsigned lane = kind->fields.items[f].lane;
    if (tl_node_keyframe(node)->lanes[lane].number != tl_node_keyframe(replica->newest)->lanes[lane].number)
      tl_replica_mark_dirty(client, replica);
  }
}

static void append(tl_client *client, tl_replica *replica, tl_node *node) {
  /* An awaited field may shrink into a keyframe before the stream brings it. */
  if ((tl_node_keyframe(node)->apart || replica->awaited) && replica->newest &&
      !tl_replica_reserve_bulk(client, replica))
    tl_client_out_of_memory(client);
  follow_animation(client, replica, node);
  if (tl_node_keyframe(node)->parent || (replica->newest && tl_node_keyframe(replica->newest)->parent))
    tl_replica_expect_parent(client, replica, node);
  tl_path_extend(client, replica, node, tl_overlaid_fields(client, replica));
  if (replica->bulk) tl_replica_show_bulk(replica);
}

static void add_keyframe(tl_client *client, tl_replica *replica, tl_node *node, int64_t acknowledged) {
  TL_ASSERT(replica->ended == INT64_MAX && tl_node_keyframe(node)->tick >= tl_node_keyframe(replica->newest)->tick);
  if (tl_node_keyframe(node)->tick > replica->born) replica->unconfirmed_at = 0;
  append(client, replica, node);
  tl_replica_trim(client, replica, acknowledged);
}

/* Makes the replica of an entity that enters. NULL when out of memory. */
static tl_replica *begin_replica(tl_client *client, const tl_replica_update *update) {
  TL_ASSERT(update->enters && !tl_replica_in(client, update->slot));
  const tl_keyframe *keyframe = tl_node_keyframe(update->node);
  const tl_kind *kind = &client->host.schema->kinds.items[keyframe->kind];
  int64_t began = tl_min(keyframe->tick, update->ended - 1);
  tl_replica *replica = tl_replica_find(client, update->enters);
  /* No other entity has had a predicted id, so the date of its birth is not needed. */
  if (replica && replica->is_provisional && replica->kind == kind && replica->ended == INT64_MAX) {
    if (!tl_replica_adopt(client, replica, update->slot, began)) return NULL;
  } else {
    if (!(replica = tl_replica_create(client, update->enters, kind, update->slot, began))) return NULL;
    replica->born = update->born;
    /* A straggling packet may bring an earlier lifetime after the game has met the next. */
    for (const tl_replica *later = tl_replica_find(client, replica->id); later != replica; later = later->earlier)
      replica->is_missed |= later->is_announced;
  }
  replica->awaited = keyframe->apart;
  if (replica->born == keyframe->tick && kind->position != TL_NO_FIELD)
    replica->unconfirmed_at = update->node->sequence;
  client->receive.has_unconfirmed |= replica->unconfirmed_at != 0;
  append(client, replica, update->node);
  tl_replica_mark_dirty(client, replica);
  return replica;
}

static bool has_unseen_values(const tl_client *client, const tl_replica *replica) {
  const tl_node *seen = replica->newest;
  while (seen &&
         (seen->sequence > client->playback.sequence || (double)tl_node_keyframe(seen)->tick > client->playback.tick))
    seen = seen->older;
  const tl_keyframe *last = tl_node_keyframe(replica->newest);
  return !replica->is_announced || !seen || (last->apart && seen != replica->newest) ||
         tl_keyframe_differs_discretely(tl_node_keyframe(seen), last, replica->kind);
}

void tl_client_vacate(tl_client *client, uint32_t slot, int64_t tick) {
  tl_replica *replica = tl_replica_in(client, slot);
  if (!replica) return;
  client->replicas.slots.items[slot] = (tl_replica_slot){0};
  replica->ended = tick;
  replica->unconfirmed_at = 0;
  replica->hides_last_values = has_unseen_values(client, replica);
  replica->has_late_values = replica->hides_last_values && replica->newest->sequence > client->playback.sequence;
  tl_animation_hand_over(client, replica);
  tl_replica_mark_dirty(client, replica);
}

/* A snapshot has restated the replica, so a lifetime of its id that seemed to follow it was never real. */
static void drop_later_lifetimes(tl_client *client, const tl_replica *replica) {
  for (tl_replica *later = tl_replica_find(client, replica->id); later != replica; later = later->earlier)
    if (!later->is_announced && later->began < tl_node_keyframe(replica->newest)->tick) later->is_missed = true;
}

static void apply_update(tl_client *client, const tl_head *head, const tl_replica_update *update) {
  tl_replica *replica = tl_replica_in(client, update->slot);
  TL_ASSERT(!update->enters || update->node);
  /* Only a state that had gone wrong disagrees with an entry. */
  if (replica && update->enters &&
      (replica->id != update->enters || replica->kind->index != tl_node_keyframe(update->node)->kind ||
       tl_node_keyframe(update->node)->tick < tl_node_keyframe(replica->newest)->tick)) {
    tl_client_vacate(client, update->slot, tl_node_keyframe(update->node)->tick);
    replica = NULL;
  }
  if (update->node) {
    update->node->sequence = head->sequence;
    client->stats.updates++;
    if (replica) {
      add_keyframe(client, replica, update->node, head->acknowledged);
      if (update->enters && client->stats.desyncs) drop_later_lifetimes(client, replica);
    } else if (!(replica = begin_replica(client, update))) {
      tl_node_release(client, update->node);
      return tl_client_out_of_memory(client);
    }
    client->replicas.slots.items[update->slot] = (tl_replica_slot){replica, update->node};
  }
  if (replica && update->awaits_marker) replica->awaits_marker = true;
  if (update->ended != INT64_MAX) tl_client_vacate(client, update->slot, update->ended);
}

void tl_client_apply_updates(tl_client *client, const tl_head *head) {
  const tl_replica_update *updates = client->receive.updates.items;
  const tl_node *oldest[TL_PREFETCH_BATCH]; /* prefetched for tl_replica_trim */
  uint32_t count = 0;
  for (uint32_t i = 0; i < client->receive.updates.count && count < TL_PREFETCH_BATCH; i++) {
    const tl_replica *replica = tl_replica_in(client, updates[i].slot);
    if (replica) oldest[count++] = replica->oldest;
  }
  tl_nodes_prefetch(oldest, count, TRIMMED_NODES);
  for (uint32_t i = 0; i < client->receive.updates.count; i++) apply_update(client, head, &updates[i]);
}
