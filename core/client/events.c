/* Tells the game of spawns, animations and despawns as the playback reaches them. */
#include "client/client.h"

void tl_client_note(tl_client *client, tl_replica *replica) {
  if (!replica->is_noted) client->noted.items[client->noted.count++] = replica;
  replica->is_noted = true;
}

static void tell(tl_client *client, const tl_replica *replica, tl_event_type type) {
  tl_client_push_event(client, (tl_event){.type = type, .id = replica->id, .kind = replica->kind->name});
}

/* Returns whether the game knows of it. Its parents are told of first; `depth` ends a loop of them. */
static bool spawn(tl_client *client, tl_replica *replica, int depth) {
  if (replica->is_announced) return true;
  if (replica->doubt || replica->awaited || replica->earlier || (double)replica->began > client->drawn_tick)
    return false;
  tl_replica *parent;
  if (tl_replica_awaits_parent(client, replica, &parent) &&
      !(parent && depth < TL_ANCESTORS_MAX && spawn(client, parent, depth + 1)))
    return false;
  tell(client, replica, TL_EVENT_SPAWN);
  return replica->is_announced = true;
}

/* Returns whether there is more to tell later. */
static bool announce(tl_client *client, tl_replica *replica) {
  bool is_over = (double)replica->ended <= client->drawn_tick;
  if (!spawn(client, replica, 0)) {
    if (is_over) tl_replica_retire(client, replica);
    return !is_over;
  }
  bool has_more = tl_playback_advance(client, replica);
  has_more |= tl_replica_follow_parent(client, replica);
  if (!is_over) return replica->is_noted = has_more || replica->ended != INT64_MAX;
  tell(client, replica, TL_EVENT_DESPAWN);
  tl_replica_retire(client, replica);
  return false;
}

void tl_client_announce(tl_client *client) {
  uint32_t kept = 0;
  for (uint32_t i = 0; i < client->noted.count; i++) {
    if (i % TL_WARMED_AT_ONCE == 0) tl_client_warm_noted(client, i);
    tl_replica *replica = client->noted.items[i];
    if (announce(client, replica)) client->noted.items[kept++] = replica;
  }
  client->noted.count = kept;
  tl_client_sweep_anchors(client);
}

void tl_client_announce_the_end(tl_client *client) {
  client->drawn_tick = fmax(client->drawn_tick, (double)client->newest_tick + 1);
  tl_client_announce(client);
  tl_client_deliver_letters(client);
  for (uint32_t i = 0; i < client->replicas.count; i++)
    if (client->replicas.items[i]->is_announced) tell(client, client->replicas.items[i], TL_EVENT_DESPAWN);
}
