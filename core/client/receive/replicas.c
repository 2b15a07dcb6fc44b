/* The lives of replicas, and the keyframes that they keep for baselines and for playback. */
#include "client/client.h"

/* A client that does not draw keeps no more of the past than this. */
#define HISTORY_SECONDS 4.0

void tl_node_release(tl_client *client, tl_node *node) {
  if (!node) return;
  const tl_keyframe *keyframe = tl_node_keyframe(node);
  tl_keyframe_release_blobs(keyframe, &client->schema->kinds.items[keyframe->kind]);
  tl_pool_give(&client->pools[keyframe->kind].nodes, node);
}

static void drop_oldest(tl_client *client, tl_replica *replica) {
  tl_node *node = replica->oldest;
  replica->oldest = node->newer;
  if (node->newer) node->newer->older = NULL;
  tl_node_release(client, node);
}

bool tl_replica_has_bulk(tl_client *client, tl_replica *replica) {
  if (replica->bulk) return true;
  replica->bulk = tl_allocate(&client->memory, replica->kind->fields.count * sizeof *replica->bulk);
  if (replica->bulk) tl_replica_show_bulk(replica);
  return replica->bulk;
}

/* Of the value in the newest keyframe and the one that the stream brought, the later is shown. */
void tl_replica_show_bulk(tl_replica *replica) {
  const tl_kind *kind = replica->kind;
  const tl_keyframe *keyframe = tl_node_keyframe(replica->newest);
  TL_EACH_BIT (f, kind->bulk) {
    tl_bulk_field *bulk = &replica->bulk[f];
    if (!(keyframe->apart >> f & 1)) {
      tl_blob_assign(&bulk->shown, keyframe->lanes[kind->fields.items[f].lane].blob);
      /* A hidden field may come back unchanged, and then nothing is streamed again. */
      bulk->shown_tick = kind->visible[keyframe->audience] >> f & 1 ? keyframe->tick : TL_NEVER;
    } else if (bulk->streamed && bulk->streamed_tick >= bulk->shown_tick) {
      tl_blob_assign(&bulk->shown, bulk->streamed);
      bulk->shown_tick = bulk->streamed_tick;
    } else {
      continue;
    }
    replica->awaited &= ~TL_BIT(f);
  }
}

static void follow_animation(tl_client *client, tl_replica *replica, const tl_node *node) {
  const tl_kind *kind = replica->kind;
  if (kind->animation == TL_NO_FIELD || !replica->newest) return;
  unsigned lane = kind->fields.items[kind->animation].lane;
  if (tl_node_keyframe(node)->lanes[lane].number != tl_node_keyframe(replica->newest)->lanes[lane].number)
    tl_client_note(client, replica);
}

static void append(tl_client *client, tl_replica *replica, tl_node *node) {
  /* An awaited field may shrink into a keyframe before the stream brings it. */
  if ((tl_node_keyframe(node)->apart || replica->awaited) && replica->newest && !tl_replica_has_bulk(client, replica))
    tl_client_disconnect(client, "OUT_OF_MEMORY");
  follow_animation(client, replica, node);
  if (tl_node_keyframe(node)->parent) tl_replica_expect_parent(client, replica, node);
  tl_path_extend(client, replica, node);
  if (replica->bulk) tl_replica_show_bulk(replica);
}

void tl_replica_add(tl_client *client, tl_replica *replica, tl_node *node, int64_t acknowledged) {
  if (tl_node_keyframe(node)->tick > replica->born) replica->doubt = 0;
  append(client, replica, node);
  double needed_from = fmax(client->drawn_tick, (double)client->newest_tick - HISTORY_SECONDS * client->tick_rate);
  for (const tl_node *second; (second = replica->oldest->newer) && second->newer;) {
    if (second->newer->sequence > acknowledged || (double)tl_node_keyframe(second)->tick > needed_from) break;
    drop_oldest(client, replica);
  }
}

tl_replica *tl_replica_begin(tl_client *client, const tl_update *update) {
  tl_memory *memory = &client->memory;
  const tl_keyframe *keyframe = tl_node_keyframe(update->node);
  const tl_kind *kind = &client->schema->kinds.items[keyframe->kind];
  if (!tl_reserve(memory, &client->slots, update->slot + 1) ||
      !tl_reserve(memory, &client->replicas, client->replicas.count + 1) ||
      !tl_reserve(memory, &client->noted, client->replicas.count + 1) ||
      !tl_reserve(memory, &client->heap, 2 * (size_t)client->replicas.count + 2) ||
      !tl_map_reserve(memory, &client->place_of, 1))
    return NULL;
  tl_replica *replica = tl_pool_take(memory, &client->pools[keyframe->kind].replicas);
  if (!replica) return NULL;
  memset(replica->corrections, 0, kind->smooth_lanes * sizeof *replica->corrections);
  *replica = (tl_replica){.id = update->enters,
                          .kind = kind,
                          .slot = update->slot,
                          .began = tl_min(keyframe->tick, update->ended - 1),
                          .ended = INT64_MAX,
                          .born = update->born,
                          .awaited = keyframe->apart};
  if (replica->born == keyframe->tick && kind->position != TL_NO_FIELD) replica->doubt = update->node->sequence;
  client->has_doubts |= replica->doubt != 0;
  replica->place = client->replicas.count;
  client->replicas.items[client->replicas.count++] = replica;

  /* Stays of one id are kept newest first. The end of one may be heard of after the start of the next. */
  tl_replica *newest = tl_replica_find(client, replica->id), **link = &newest;
  while (*link && (*link)->began > replica->began) link = &(*link)->earlier;
  replica->earlier = *link;
  *link = replica;
  tl_map_put(memory, &client->place_of, replica->id, newest->place + 1);
  append(client, replica, update->node);
  tl_client_note(client, replica);
  return replica;
}

static bool has_unseen_values(const tl_client *client, const tl_replica *replica) {
  const tl_node *seen = replica->newest;
  while (seen && (seen->sequence > client->drawn_sequence || (double)tl_node_keyframe(seen)->tick > client->drawn_tick))
    seen = seen->older;
  const tl_keyframe *last = tl_node_keyframe(replica->newest);
  return !replica->is_announced || !seen || (last->apart && seen != replica->newest) ||
         tl_keyframe_differs_discretely(tl_node_keyframe(seen), last, replica->kind);
}

void tl_client_vacate(tl_client *client, uint32_t slot, int64_t tick) {
  tl_replica *replica = tl_replica_in(client, slot);
  if (!replica) return;
  client->slots.items[slot] = (tl_replica_slot){0};
  replica->ended = tick;
  replica->doubt = 0;
  replica->hides_last_values = has_unseen_values(client, replica);
  replica->has_late_values = replica->hides_last_values && replica->newest->sequence > client->drawn_sequence;
  tl_animation_hand_over(client, replica);
  tl_client_note(client, replica);
}

static void unlink_stay(tl_client *client, tl_replica *replica) {
  tl_replica *newest = tl_replica_find(client, replica->id), **link = &newest;
  while (*link && *link != replica) link = &(*link)->earlier;
  *link = replica->earlier;
  if (newest)
    tl_map_put(&client->memory, &client->place_of, replica->id, newest->place + 1);
  else
    tl_map_remove(&client->place_of, replica->id);
}

void tl_replica_destroy(tl_client *client, tl_replica *replica) {
  tl_memory *memory = &client->memory;
  unlink_stay(client, replica);
  tl_replica *last = client->replicas.items[client->replicas.count - 1];
  if (tl_replica_find(client, last->id) == last) tl_map_put(memory, &client->place_of, last->id, replica->place + 1);
  client->replicas.items[last->place = replica->place] = last;
  if (!--client->replicas.count) tl_parents_destroy(&client->parents);
  while (replica->oldest) drop_oldest(client, replica);
  for (uint32_t f = 0; replica->bulk && f < replica->kind->fields.count; f++) {
    tl_blob_release(replica->bulk[f].streamed);
    tl_blob_release(replica->bulk[f].shown);
  }
  tl_release(replica->bulk);
  tl_release(replica->hold);
  if (replica->writing) tl_release(replica->writing->smoothing);
  tl_release(replica->writing);
  tl_release(replica->playback.cues.items);
  tl_pool_give(&client->pools[replica->kind->index].replicas, replica);
}
