/* Shows a client its own writes until the host's state can take over without a step back. */
#include "client/client.h"

/* A write that changed nothing brings no keyframe, so the wait for one ends. */
#define KEYFRAME_WAIT_SECONDS 1.0

/* The host refuses what was written before the client knew of a teleport or a change of owner. */
static bool is_overtaken(const tl_given *given, const tl_keyframe *newest) {
  bool moves = given->kind->position != TL_NO_FIELD && given->fields & 1;
  return newest->owner != given->owner || (moves && newest->jumped > given->seen);
}

static bool is_shown(const tl_client *client, const tl_given *given, const tl_replica *replica, bool drawn) {
  if (!given->lanes || !replica || replica->kind != given->kind) return false;
  const tl_keyframe *newest = tl_node_keyframe(replica->newest);
  if (drawn && client->drawn_tick < (double)given->answered) return true;
  if (given->is_undone || is_overtaken(given, newest) || newest->tick >= given->answered) return false;
  return client->drawn_tick < (double)given->answered + (KEYFRAME_WAIT_SECONDS + client->stats.rtt) * client->tick_rate;
}

/* While a parent is not shown, states give the world's position, which the host would take for one in the parent. */
static bool hides_parent(const tl_client *client, const tl_replica *replica) {
  tl_pose newest = {.space = tl_node_space(replica, replica->newest)}, drawn = newest;
  if (!newest.space.parent || replica->kind->position == TL_NO_FIELD) return false;
  return tl_pose_to_world(client, replica, TL_NEWEST, &newest) != TL_PLACED ||
         (replica->is_announced && tl_pose_to_world(client, replica, client->drawn_tick, &drawn) != TL_PLACED);
}

int64_t tl_replica_seen(const tl_client *client, const tl_replica *replica) {
  const tl_keyframe *keyframe = tl_node_keyframe(replica->newest);
  return keyframe->jumped != TL_NEVER && hides_parent(client, replica) ? keyframe->jumped - 1 : keyframe->tick;
}

void tl_client_overlay_request(tl_client *client, tl_replica *replica, tl_given *given) {
  given->previous = replica->last_request;
  replica->last_request = client->requests.given.tail;
  given->owner = tl_node_keyframe(replica->newest)->owner;
  given->space = tl_node_space(replica, replica->newest);
  if (hides_parent(client, replica)) given->fields &= ~TL_BIT(0);
  if (given->fields & replica->kind->smooth) tl_writing_add(client, replica, given);
}

void tl_client_age_overlays(tl_client *client) {
  tl_write_requests *requests = &client->requests;
  for (uint64_t at = requests->given.head; at != requests->given.tail; at++) {
    tl_given *given = tl_ring_at(&requests->given, tl_given, at);
    const tl_replica *replica = tl_replica_find(client, given->id);
    if (replica && given->lanes && !given->is_undone && is_overtaken(given, tl_node_keyframe(replica->newest))) {
      given->is_undone = true;
      given->answered = tl_min(given->answered, tl_node_keyframe(replica->newest)->tick);
    }
    if (at == requests->given.head && at < requests->answered && !is_shown(client, given, replica, true))
      tl_client_retire_request(client);
  }
}

void tl_client_overlay(const tl_client *client, const tl_replica *replica, bool drawn, double *values,
                       const tl_lane **lanes, tl_lane *room, tl_space *space) {
  const tl_kind *kind = replica->kind;
  uint64_t decided = 0;
  const tl_given *given;
  for (uint64_t at = replica->last_request; at > client->requests.given.head; at = given->previous) {
    given = tl_ring_at(&client->requests.given, tl_given, at - 1);
    if (!(given->fields & ~decided)) continue;
    bool shows = is_shown(client, given, replica, drawn);
    if (shows && *lanes != room) *lanes = memcpy(room, *lanes, kind->lane_count * sizeof *room);
    TL_EACH_BIT (f, shows ? given->fields & ~decided : 0) {
      const tl_field *field = &kind->fields.items[f];
      room[field->lane] = given->lanes[field->lane];
      for (unsigned i = field->lane; kind->smooth >> f & 1 && i < field->lane + field->width; i++)
        values[i] = (double)given->lanes[i].number;
    }
    if (shows && kind->position != TL_NO_FIELD && given->fields & ~decided & 1) *space = given->space;
    /* Once the host's state has taken over from a write, the ones before it are past too. */
    if (shows || !given->is_undone) decided |= given->fields;
  }
}
