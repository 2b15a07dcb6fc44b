/* A child and its parent travel apart, so either may come, change or go first. */
#include "client/client.h"

/* An anchor lasts at least this long, as a child that names it may still be on its way. */
#define ANCHOR_SECONDS 1.0

static bool was_alive(int64_t born, int64_t ended, tl_space space) {
  return born <= space.since && space.since < ended;
}

/* The latest stay that the game knows, or else the first that it will. */
static tl_replica *find_stay(const tl_client *client, tl_space space, bool drawn) {
  tl_replica *found = NULL;
  for (tl_replica *stay = tl_replica_find(client, space.parent); stay; stay = stay->earlier) {
    if (!was_alive(stay->born, stay->ended, space)) continue;
    if (drawn ? stay->is_announced : !stay->awaited) return stay;
    if (drawn) found = stay;
  }
  return found;
}

static tl_anchor *find_anchor(const tl_client *client, tl_space space) {
  const tl_parents *parents = &client->parents;
  for (uint64_t place = tl_map_get(&parents->anchor_of, space.parent); place;) {
    tl_anchor *anchor = &parents->anchors.items[place - 1];
    if (was_alive(anchor->born, anchor->ended, space)) return anchor;
    place = anchor->earlier;
  }
  return NULL;
}

/* Returns whether there is a stay, or failing that an anchor. */
static bool find_parent(const tl_client *client, tl_space space, bool drawn, const tl_replica **stay,
                        const tl_anchor **anchor) {
  *stay = find_stay(client, space, drawn);
  *anchor = *stay ? NULL : find_anchor(client, space);
  return *stay || *anchor;
}

/* A child may be announced on a stay of its parent that turns out to have ended, as the parent left the view and came
 * back. Until the new stay comes, that is the space that it has. */
static tl_space in_last_stay(const tl_client *client, tl_space space) {
  int64_t ended = INT64_MIN + 1;
  for (const tl_replica *stay = tl_replica_find(client, space.parent); stay; stay = stay->earlier)
    if (stay->ended <= space.since) ended = tl_max(ended, stay->ended);
  uint64_t place = tl_map_get(&client->parents.anchor_of, space.parent);
  if (place) ended = tl_max(ended, client->parents.anchors.items[place - 1].ended);
  return (tl_space){space.parent, tl_min(ended - 1, space.since)};
}

static tl_pose stack(const tl_pose *child, const tl_pose *parent) {
  return (tl_pose){{child->at[0] + parent->at[0], child->at[1] + parent->at[1], child->at[2] + parent->at[2]},
                   parent->space,
                   child->is_private || parent->is_private};
}

/* A later stay of the id may have come before the end of this one. */
static bool is_shown(const tl_client *client, const tl_replica *stay, bool drawn) {
  const tl_replica *shown = tl_replica_find(client, stay->id);
  while (drawn && shown && !shown->is_announced) shown = shown->earlier;
  return shown == stay && (drawn || stay->ended == INT64_MAX);
}

/* If the chain is broken, the one in it that changed parent last is held, and carries those below it. */
tl_placing tl_pose_to_world(const tl_client *client, const tl_replica *replica, double tick, tl_pose *pose) {
  bool drawn = tick != TL_NEWEST;
  tl_placing placing = TL_PLACED, if_broken = TL_UNPLACED;
  tl_pose below = {0}, sum = *pose;
  int64_t changed = INT64_MIN;
  bool is_on_screen = drawn && replica && replica->is_announced;
  for (int depth = 0; sum.space.parent; depth++) {
    if (replica && replica->hold && replica->hold->is_known[drawn] && sum.space.since > changed) {
      changed = sum.space.since;
      *pose = stack(&below, &replica->hold->poses[drawn]);
      if_broken = depth ? placing : TL_HELD;
    }
    const tl_anchor *anchor;
    bool is_found = find_parent(client, sum.space, drawn, &replica, &anchor);
    if (!is_found && is_on_screen && if_broken == TL_UNPLACED)
      is_found = find_parent(client, in_last_stay(client, sum.space), drawn, &replica, &anchor);
    if (!is_found || depth == TL_ANCESTORS_MAX) return if_broken;
    if (!depth && (anchor || !is_shown(client, replica, drawn))) placing = TL_ANCHORED;
    tl_pose above = anchor ? anchor->pose : tl_replica_pose(client, replica, tick);
    below = sum;
    sum = stack(&below, &above);
  }
  *pose = sum;
  return placing;
}

bool tl_replica_awaits_parent(const tl_client *client, const tl_replica *replica, tl_replica **unannounced) {
  *unannounced = NULL;
  if (!client->parents.has_children) return false;
  tl_space space = tl_node_space(replica, tl_path_node_at(replica, client->drawn_tick));
  if (!space.parent) return false;
  tl_replica *stay = find_stay(client, space, true);
  if (stay && !stay->is_announced) *unannounced = stay;
  return stay ? !stay->is_announced : !find_anchor(client, space);
}

static void keep_pose(const tl_client *client, tl_replica *replica, bool drawn) {
  double tick = drawn ? client->drawn_tick : TL_NEWEST;
  tl_pose pose = tl_replica_pose(client, replica, tick);
  if (tl_pose_to_world(client, replica, tick, &pose) == TL_UNPLACED) return;
  replica->hold->poses[drawn] = pose;
  replica->hold->is_known[drawn] = true;
}

void tl_replica_expect_parent(tl_client *client, tl_replica *replica, const tl_node *node) {
  client->parents.has_children = true;
  if (!replica->newest) return;
  const tl_keyframe *keyframe = tl_node_keyframe(node), *last = tl_node_keyframe(replica->newest);
  if (keyframe->parent == last->parent && keyframe->jumped <= last->jumped) return;
  if (!replica->hold) replica->hold = tl_allocate(&client->memory, sizeof *replica->hold);
  if (!replica->hold) {
    tl_client_disconnect(client, "OUT_OF_MEMORY");
    return;
  }
  keep_pose(client, replica, false);
  keep_pose(client, replica, true);
  tl_client_note(client, replica);
}

bool tl_replica_follow_parent(const tl_client *client, tl_replica *replica) {
  if (!replica->hold) return false;
  keep_pose(client, replica, true);
  const tl_keyframe *drawn = tl_node_keyframe(tl_path_node_at(replica, client->drawn_tick));
  return drawn->jumped != tl_node_keyframe(replica->newest)->jumped;
}

static void file_anchor(tl_client *client, tl_anchor anchor) {
  tl_parents *parents = &client->parents;
  anchor.earlier = (uint32_t)tl_map_get(&parents->anchor_of, anchor.id);
  anchor.is_named = false;
  parents->anchors.items[parents->anchors.count++] = anchor;
  tl_map_put(&client->memory, &parents->anchor_of, anchor.id, parents->anchors.count);
}

/* The host leaves an orphan where it is in the world, so an anchor does not move. */
static void leave_anchor(tl_client *client, const tl_replica *replica) {
  tl_parents *parents = &client->parents;
  double tick = (double)replica->ended;
  tl_pose pose = tl_replica_pose(client, replica, tick);
  if (tl_pose_to_world(client, replica, tick, &pose) == TL_UNPLACED) return;
  if (tl_reserve(&client->memory, &parents->anchors, parents->anchors.count + 1) &&
      tl_map_reserve(&client->memory, &parents->anchor_of, 1))
    file_anchor(client, (tl_anchor){.id = replica->id, .born = replica->born, .ended = replica->ended, .pose = pose});
  else
    tl_client_disconnect(client, "OUT_OF_MEMORY");
}

void tl_replica_retire(tl_client *client, tl_replica *replica) {
  if (client->parents.has_children) leave_anchor(client, replica);
  tl_replica_destroy(client, replica);
}

static void mark_anchor(tl_client *client, tl_space space) {
  if (!space.parent) return;
  client->parents.has_children = true;
  tl_anchor *anchor = find_anchor(client, space);
  if (!anchor && !find_stay(client, space, true)) anchor = find_anchor(client, in_last_stay(client, space));
  if (anchor) anchor->is_named = true;
}

void tl_client_sweep_anchors(tl_client *client) {
  tl_parents *parents = &client->parents;
  double long_ago = client->drawn_tick - ANCHOR_SECONDS * client->tick_rate;
  if (!parents->anchors.count || parents->swept_at > long_ago) return;
  parents->swept_at = client->drawn_tick;
  parents->has_children = false;
  for (uint32_t i = 0; i < client->replicas.count; i++) {
    const tl_replica *replica = client->replicas.items[i];
    for (const tl_node *node = tl_path_node_at(replica, client->drawn_tick); node; node = node->newer)
      mark_anchor(client, tl_node_space(replica, node));
  }
  tl_space predicted[2];
  tl_prediction_spaces(client, predicted);
  for (size_t i = 0; i < TL_COUNT(predicted); i++) mark_anchor(client, predicted[i]);
  uint32_t count = parents->anchors.count;
  for (uint32_t i = 0; i < count; i++) tl_map_remove(&parents->anchor_of, parents->anchors.items[i].id);
  parents->anchors.count = 0;
  for (uint32_t i = 0; i < count; i++) {
    tl_anchor anchor = parents->anchors.items[i];
    if (anchor.is_named || (double)anchor.ended > long_ago) file_anchor(client, anchor);
  }
}

void tl_parents_destroy(tl_parents *parents) {
  tl_release(parents->anchors.items);
  tl_map_destroy(&parents->anchor_of);
  *parents = (tl_parents){0};
}
