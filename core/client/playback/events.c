/* Tells the game of spawns, animations, events and despawns as the playback reaches them, in the order of their ticks.
 * Within a tick, spawns come first and despawns last. */
#include "client/client.h"

void tl_client_note(tl_client *client, tl_replica *replica) {
  if (!replica->is_noted) client->noted.items[client->noted.count++] = replica;
  replica->is_noted = true;
}

static void tell(tl_client *client, const tl_replica *replica, tl_event_type type) {
  tl_client_push_event(client, (tl_event){.type = type, .id = replica->id, .kind = replica->kind->name});
}

static bool is_over(const tl_client *client, const tl_replica *replica) {
  return (double)replica->ended <= client->drawn_tick;
}

/* Events keep their order, so those that hold back a parent's earlier life may be queued behind a child's. */
static bool may_precede(const tl_replica *child, const tl_replica *parent) {
  for (const tl_replica *stay = parent->earlier; stay && child->pending_events; stay = stay->earlier)
    if (stay->pending_events || !tl_replica_is_closed(stay)) return true;
  return false;
}

/* Returns whether the game knows of it. Its parents are told of first; `depth` ends a loop of them. */
static bool spawn(tl_client *client, tl_replica *replica, int depth) {
  if (replica->is_announced) return true;
  if (replica->doubt || replica->earlier || replica->is_missed || (double)replica->began > client->drawn_tick)
    return false;
  tl_replica *parent;
  if (replica->awaited ||
      (tl_replica_awaits_parent(client, replica, &parent) &&
       !(parent && depth < TL_ANCESTORS_MAX && (spawn(client, parent, depth + 1) || may_precede(replica, parent))))) {
    replica->is_missed = is_over(client, replica);
    return false;
  }
  tell(client, replica, TL_EVENT_SPAWN);
  return replica->is_announced = true;
}

/* Returns whether it is gone. The next stay of its id may then begin. */
static bool despawn(tl_client *client, tl_replica *replica) {
  if (!tl_replica_is_closed(replica) || replica->pending_events ||
      !(replica->is_announced ? !replica->hides_last_values : replica->is_missed))
    return false;
  if (replica->is_announced) {
    tl_playback_advance(client, replica);
    tell(client, replica, TL_EVENT_DESPAWN);
  }
  tl_replica *next = tl_replica_find(client, replica->id);
  while (next && next->earlier != replica) next = next->earlier;
  int64_t ended = replica->ended;
  tl_replica_retire(client, replica);
  if (next && next->began <= ended) spawn(client, next, 0);
  return true;
}

/* The heap is kept with room for each replica twice. */
static void tell_what_is_due(tl_client *client) {
  tl_heap *due = &client->heap;
  tl_replica **noted = client->noted.items;
  for (uint32_t i = 0; i < client->noted.count; i++) {
    if (i % TL_PREFETCH_BATCH == 0) tl_client_prefetch_noted(client, i);
    const tl_replica *replica = noted[i];
    if (!replica->is_announced && (double)replica->began <= client->drawn_tick)
      tl_heap_push(&client->memory, due, 2 * tl_min(replica->began, replica->ended), i);
    if (is_over(client, replica)) tl_heap_push(&client->memory, due, 2 * replica->ended + 1, i);
  }
  while (due->count) {
    tl_ranked next = tl_heap_pop(due);
    tl_client_deliver_events(client, (double)(next.rank - 1) / 2);
    if (!(next.rank & 1))
      spawn(client, noted[next.item], 0);
    else if (despawn(client, noted[next.item]))
      noted[next.item] = NULL;
  }
  tl_client_deliver_events(client, client->drawn_tick);
}

/* Returns whether there is more to tell later. */
static bool follow(tl_client *client, tl_replica *replica) {
  if (!replica->is_announced) return true;
  bool has_more = tl_playback_advance(client, replica);
  has_more |= tl_replica_follow_parent(client, replica);
  /* This frame shows them. */
  if (client->drawn_tick >= (double)tl_node_keyframe(replica->newest)->tick) replica->hides_last_values = false;
  return replica->is_noted = has_more || replica->ended != INT64_MAX;
}

void tl_client_announce(tl_client *client) {
  tell_what_is_due(client);
  uint32_t kept = 0;
  for (uint32_t i = 0; i < client->noted.count; i++) {
    tl_replica *replica = client->noted.items[i];
    if (replica && follow(client, replica)) client->noted.items[kept++] = replica;
  }
  client->noted.count = kept;
  client->drawn_sequence = client->inbox.ack.newest;
  tl_client_sweep_anchors(client);
}

/* Each round lets another stay of each id begin. */
static void announce_all_stays(tl_client *client) {
  for (uint32_t left = UINT32_MAX; client->replicas.count < left;) {
    left = client->replicas.count;
    tl_client_announce(client);
  }
}

void tl_client_announce_the_rest(tl_client *client) {
  client->drawn_tick = fmax(client->drawn_tick, (double)client->newest_tick + 1);
  for (uint32_t i = 0; i < client->noted.count; i++) {
    tl_replica *replica = client->noted.items[i];
    replica->doubt = 0;
    replica->awaits_marker = replica->hides_last_values = false;
  }
  announce_all_stays(client);
  /* Events whose entities have yet to come are told too, as are those of a packet that is being read. */
  tl_client_deliver_events(client, HUGE_VAL);
  for (uint32_t i = 0; i < client->noted.count; i++)
    client->noted.items[i]->is_missed = !client->noted.items[i]->is_announced;
  announce_all_stays(client);
}

void tl_client_announce_the_end(tl_client *client) {
  tl_client_announce_the_rest(client);
  for (uint32_t i = 0; i < client->replicas.count; i++)
    if (client->replicas.items[i]->is_announced) tell(client, client->replicas.items[i], TL_EVENT_DESPAWN);
}
