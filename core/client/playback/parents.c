/* Finds where a child is in the world. A child and its parent travel in separate records, so either may arrive, change
 * or leave first. This is recursive: drawing a child draws its parent, and so does fading a change of parent. */
#include "client/state.h"

/* An anchor lasts at least this long, as a child that names it may still be on its way. */
#define ANCHOR_SECONDS 1.0

/* Nothing fades from where an entity was drawn longer ago than this. */
#define RECENT_SECONDS 0.25

/* A change of parent that moves an entity further than this is a teleport. One that does not fades, if it is late. */
#define BOARDING_DISTANCE 2.0
#define BOARDING_FADE_SECONDS 0.3

static bool was_alive(int64_t born, int64_t ended, tl_space space) {
  return born <= space.since && space.since < ended;
}

/* The parent's latest replica that the game knows, or else the first that it will. */
static tl_replica *find_replica(const tl_client *client, tl_space space, bool drawn) {
  tl_replica *found = NULL;
  for (tl_replica *parent = tl_replica_find(client, space.parent); parent; parent = parent->earlier) {
    if (!was_alive(parent->born, parent->ended, space)) continue;
    if (drawn ? parent->is_announced : !parent->awaited) return parent;
    if (drawn) found = parent;
  }
  return found;
}

static tl_anchor *find_anchor(const tl_client *client, tl_space space) {
  const tl_parents *parents = &client->playback.parents;
  for (uint64_t index = tl_map_get(&parents->anchor_of, space.parent); index;) {
    tl_anchor *anchor = &parents->anchors.items[index - 1];
    if (was_alive(anchor->born, anchor->ended, space)) return anchor;
    index = anchor->earlier;
  }
  return NULL;
}

/* Returns whether the parent has a replica, or failing that an anchor. */
static bool find_parent(const tl_client *client, tl_space space, bool drawn, const tl_replica **parent,
                        const tl_anchor **anchor) {
  *parent = find_replica(client, space, drawn);
  *anchor = *parent ? NULL : find_anchor(client, space);
  return *parent || *anchor;
}

/* A child may be announced on a replica of its parent that turns out to have ended, as the parent left the view and
 * came back. Until the parent's new replica comes, the child keeps the old one's space. */
static tl_space in_last_lifetime(const tl_client *client, tl_space space) {
  int64_t ended = INT64_MIN + 1;
  for (const tl_replica *parent = tl_replica_find(client, space.parent); parent; parent = parent->earlier)
    if (parent->ended <= space.since) ended = tl_max(ended, parent->ended);
  uint64_t index = tl_map_get(&client->playback.parents.anchor_of, space.parent);
  if (index) ended = tl_max(ended, client->playback.parents.anchors.items[index - 1].ended);
  return (tl_space){space.parent, tl_min(ended - 1, space.since)};
}

static tl_pose compose(const tl_pose *child, const tl_pose *parent) {
  return (tl_pose){tl_transform_compose(&parent->transform, &child->transform), parent->space,
                   child->is_private || parent->is_private || parent->hides_rotation,
                   child->has_rotation || parent->has_rotation, child->hides_rotation || parent->hides_rotation};
}

tl_pose tl_pose_of(const tl_kind *kind, uint64_t visible, tl_motion_state motion) {
  bool orients = kind->orientation != TL_NO_FIELD;
  return (tl_pose){tl_transform_of(kind, motion.lanes), motion.space, kind->position != TL_NO_FIELD && !(visible & 1),
                   orients, orients && !(visible >> kind->orientation & 1)};
}

/* Whether this is the replica that the game is shown for its id. A later one may have come before it ended. */
static bool is_shown(const tl_client *client, const tl_replica *replica, bool drawn) {
  const tl_replica *shown = tl_replica_find(client, replica->id);
  while (drawn && shown && !shown->is_announced) shown = shown->earlier;
  return shown == replica && (drawn ? !replica->is_withdrawn : replica->ended == INT64_MAX);
}

/* Relative to its parent. The tick may be TL_NEWEST. */
static tl_pose local_pose(const tl_client *client, const tl_replica *replica, double tick) {
  const tl_kind *kind = replica->kind;
  bool drawn = tick != TL_NEWEST;
  double values[TL_KIND_LANES_MAX], slopes[TL_KIND_LANES_MAX];
  const tl_node *node = tl_path_evaluate(client, replica, drawn, tick, values, slopes);
  const tl_keyframe *keyframe = tl_node_keyframe(node);
  tl_space space = tl_node_space(replica, node);
  bool is_predicted = drawn && replica->predicted && tl_overlay_prediction(client, replica, values, slopes, &space);
  tl_lane room[TL_KIND_LANES_MAX];
  const tl_lane *lanes = keyframe->lanes;
  if (replica->last_request > client->writes.pending.head)
    tl_overlay_writes(client, replica, drawn, values, &lanes, room, &space);
  if (replica->written && tick == client->playback.tick) tl_written_draw(client, replica, is_predicted, values, &space);
  return tl_pose_of(kind, kind->visible[keyframe->audience], (tl_motion_state){values, space});
}

/* If a parent is missing, the entity in the chain that changed parent last is held, and carries those below it. */
tl_placing tl_pose_to_world(const tl_client *client, const tl_replica *replica, double tick, tl_pose *pose) {
  bool drawn = tick != TL_NEWEST;
  tl_placing placing = TL_PLACED, if_broken = TL_UNPLACED;
  tl_pose below = {.transform = TL_IDENTITY}, sum = *pose;
  int64_t changed = INT64_MIN;
  bool is_on_screen = drawn && replica && replica->is_announced;
  for (int depth = 0; sum.space.parent; depth++) {
    if (replica && replica->last_pose && replica->last_pose->is_known[drawn] && sum.space.since > changed) {
      changed = sum.space.since;
      *pose = compose(&below, &replica->last_pose->poses[drawn]);
      if_broken = depth ? placing : TL_HELD;
    }
    const tl_anchor *anchor;
    bool is_found = find_parent(client, sum.space, drawn, &replica, &anchor);
    if (!is_found && is_on_screen && if_broken == TL_UNPLACED)
      is_found = find_parent(client, in_last_lifetime(client, sum.space), drawn, &replica, &anchor);
    if (!is_found || depth == TL_ANCESTORS_MAX) return if_broken;
    if (!depth && (anchor || !is_shown(client, replica, drawn))) placing = TL_ANCHORED;
    tl_pose above = anchor ? anchor->pose : local_pose(client, replica, tick);
    below = sum;
    sum = compose(&below, &above);
  }
  *pose = sum;
  return placing;
}

/* Rewrites smooth lanes so that they give the same place and facing in another space. False if that is unknown. */
static bool convert(const tl_client *client, const tl_kind *kind, tl_space from, tl_space to, double tick,
                    double *values) {
  tl_pose pose = {.transform = tl_transform_of(kind, values), .space = from};
  tl_pose origin = {.transform = TL_IDENTITY, .space = to};
  if (tl_pose_to_world(client, NULL, tick, &pose) == TL_UNPLACED ||
      tl_pose_to_world(client, NULL, tick, &origin) == TL_UNPLACED || pose.is_private || origin.is_private)
    return false;
  tl_transform relative = tl_transform_relative(&origin.transform, &pose.transform);
  tl_transform_to_steps(kind, &relative, values);
  return true;
}

bool tl_is_same_parent(const tl_client *client, tl_space a, tl_space b) {
  if (a.parent != b.parent || !a.parent || a.since == b.since) return a.parent == b.parent;
  const tl_replica *replica;
  const tl_anchor *anchor;
  int64_t earlier = tl_min(a.since, b.since);
  if (!find_parent(client, a.since == earlier ? b : a, true, &replica, &anchor)) return true;
  return (replica ? replica->born : anchor->born) <= earlier;
}

bool tl_motion_change_parent(const tl_client *client, tl_smoothing *smoothing, double *values, tl_space from,
                             tl_space to, double tick) {
  const tl_kind *kind = smoothing->kind;
  if (tl_is_same_parent(client, from, to) || !tl_placing_fields(kind)) return true;
  double drawn[TL_KIND_LANES_MAX], moved[TL_KIND_LANES_MAX];
  size_t size = kind->smooth_lanes * sizeof *values;
  tl_smoothing_fade(client, smoothing);
  if (!convert(client, kind, from, to, client->playback.tick, memcpy(drawn, values, size))) return false;
  for (size_t which = 0; which < TL_SHARED_OFFSETS + smoothing->count; which++) {
    double *offsets = tl_offsets(smoothing, which);
    for (unsigned i = 0; i < kind->smooth_lanes; i++) moved[i] = values[i] + offsets[i];
    convert(client, kind, from, to, client->playback.tick, moved);
    TL_EACH_BIT (f, tl_placing_fields(kind)) {
      const tl_field *field = &kind->fields.items[f];
      for (unsigned i = field->lane; i < field->lane + field->width; i++)
        offsets[i] = tl_path_short_way(field, moved[i] - drawn[i]);
    }
  }
  if (!convert(client, kind, from, to, tick, values)) memcpy(values, drawn, size);
  tl_smoothing_ease(client, smoothing, tl_placing_fields(kind), drawn, values);
  return true;
}

/* Parents are drawn in the past, so one that moves adds an error that the host never had. Returns false to snap. */
static bool change_space(const tl_client *client, tl_smoothing *smoothing, tl_motion_state from, tl_space to) {
  const tl_kind *kind = smoothing->kind;
  double shown[TL_KIND_LANES_MAX], drawn[TL_KIND_LANES_MAX], at_the_change[TL_KIND_LANES_MAX], squared = 0;
  for (unsigned i = 0; i < kind->smooth_lanes; i++) shown[i] = from.lanes[i];
  tl_smoothing_add_offsets(smoothing, shown);
  for (unsigned i = 0; i < kind->smooth_lanes; i++) drawn[i] = at_the_change[i] = shown[i];
  if (!convert(client, kind, from.space, to, client->playback.tick, drawn)) return false;
  bool is_known = convert(client, kind, from.space, to, fmax((double)to.since, client->playback.tick), at_the_change);
  for (unsigned i = 0; i < kind->smooth_lanes; i++) {
    smoothing->error[i] += drawn[i] - shown[i];
    if (is_known && i < tl_position_width(kind)) squared += tl_square(drawn[i] - at_the_change[i]);
  }
  smoothing->allowance += sqrt(squared) / kind->fields.items->per_unit;
  return true;
}

/* What is drawn stays where it is in the world, and the difference fades. */
static void correct(const tl_client *client, tl_smoothing *smoothing, tl_motion_state from, tl_motion_state to) {
  tl_smoothing_fade(client, smoothing);
  /* The old parent may by now be a child of this entity, so it is located before the error changes. */
  bool is_known = !tl_placing_fields(smoothing->kind) || from.space.parent == to.space.parent ||
                  change_space(client, smoothing, from, to.space);
  tl_smoothing_correct(client, smoothing, from.lanes, to.lanes);
  if (!is_known) tl_smoothing_snap(smoothing, smoothing->kind->smooth);
}

static void copy_placing(const tl_kind *kind, const double *from, double *to) {
  TL_EACH_BIT (f, tl_placing_fields(kind)) {
    const tl_field *field = &kind->fields.items[f];
    memcpy(to + field->lane, from + field->lane, field->width * sizeof *to);
  }
}

void tl_written_change_space(const tl_client *client, tl_written_motion *written, const double *values,
                             tl_space space) {
  const tl_kind *kind = written->smoothing->kind;
  if (space.parent != written->space.parent && client->playback.now - written->drawn_at < RECENT_SECONDS) {
    double from[TL_KIND_LANES_MAX];
    memcpy(from, values, kind->smooth_lanes * sizeof *from);
    copy_placing(kind, written->lanes, from);
    tl_space old = written->space;
    /* The old parent may by now be a child of this entity, which is then drawn again from within. */
    written->space = space;
    correct(client, written->smoothing, (tl_motion_state){from, old}, (tl_motion_state){values, space});
  } else {
    tl_smoothing_snap(written->smoothing, tl_placing_fields(kind));
  }
  written->space = space;
}

/* The next write will be relative to the newest parent, so a sample does not wait for the playback to reach that. */
static void follow_newest_parent(const tl_client *client, const tl_replica *replica, double *values, tl_space *space) {
  if (space->parent == tl_node_keyframe(replica->newest)->parent) return;
  double newest[TL_KIND_LANES_MAX];
  tl_path_newest(client, replica, newest);
  copy_placing(replica->kind, newest, values);
  *space = tl_node_space(replica, replica->newest);
}

void tl_written_draw(const tl_client *client, const tl_replica *replica, bool is_predicted, double *values,
                     tl_space *space) {
  tl_written_motion *written = replica->written;
  TL_ASSERT(written->smoothing->kind == replica->kind);
  if (written->has_moved && !is_predicted) {
    follow_newest_parent(client, replica, values, space);
    if (!tl_is_same_space(written->space, *space)) tl_written_change_space(client, written, values, *space);
  }
  written->space = *space;
  written->drawn_at = client->playback.now;
  memcpy(written->lanes, values, replica->kind->smooth_lanes * sizeof *values);
  tl_smoothing_draw(client, written->smoothing, values);
}

bool tl_replica_awaits_parent(const tl_client *client, const tl_replica *replica, tl_replica **unannounced) {
  *unannounced = NULL;
  if (!client->playback.parents.has_children) return false;
  tl_space space = tl_node_space(replica, tl_replica_node_at(replica, client->playback.tick));
  if (!space.parent) return false;
  tl_replica *parent = find_replica(client, space, true);
  if (parent && !parent->is_announced) *unannounced = parent;
  return parent ? !parent->is_announced : !find_anchor(client, space);
}

static void keep_pose(const tl_client *client, tl_replica *replica, bool drawn) {
  double tick = drawn ? client->playback.tick : TL_NEWEST;
  tl_pose pose = local_pose(client, replica, tick);
  if (tl_pose_to_world(client, replica, tick, &pose) == TL_UNPLACED) return;
  replica->last_pose->poses[drawn] = pose;
  replica->last_pose->is_known[drawn] = true;
}

void tl_replica_expect_parent(tl_client *client, tl_replica *replica, const tl_node *node) {
  client->playback.parents.has_children = true;
  if (!replica->newest) return;
  const tl_keyframe *keyframe = tl_node_keyframe(node), *last = tl_node_keyframe(replica->newest);
  if (keyframe->parent == last->parent && keyframe->jumped <= last->jumped) return;
  if (!replica->last_pose) replica->last_pose = tl_allocate(&client->memory, sizeof *replica->last_pose);
  if (!replica->last_pose) return tl_client_out_of_memory(client);
  if (keyframe->parent != last->parent &&
      (keyframe->tick > keyframe->jumped || (double)keyframe->tick <= client->playback.tick))
    replica->last_pose->late_change = keyframe->tick;
  keep_pose(client, replica, false);
  keep_pose(client, replica, true);
  tl_replica_mark_dirty(client, replica);
}

/* The path that runs on from `old`, at the drawn tick, in the space of `node` as that is at `tick`. */
static bool run_on(const tl_client *client, const tl_replica *replica, const tl_node *old, const tl_node *node,
                   double tick, double *values, double *slopes) {
  tl_path_draw(client, replica, old, client->playback.tick, values, slopes);
  return convert(client, replica->kind, tl_node_space(replica, old), tl_node_space(replica, node), tick, values);
}

/* An entity whose change of parent came late has been drawn in the old space for too long. It fades from there, if its
 * own speed and that of one space in the other explain the distance. */
static void fade_late_change(const tl_client *client, tl_replica *replica) {
  const tl_kind *kind = replica->kind;
  int64_t changed = replica->last_pose->late_change;
  double tick = client->playback.tick, second = client->host.tick_rate;
  const tl_node *old = tl_replica_node_at(replica, (double)changed - 1), *drawn = tl_replica_node_at(replica, tick);
  replica->last_pose->late_change = 0;
  unsigned width = tl_position_width(kind);
  int64_t jumped = tl_node_keyframe(drawn)->jumped, known = tl_node_keyframe(old)->tick;
  if (!old->newer || known >= changed || replica->written || !width || jumped != tl_node_keyframe(old->newer)->jumped)
    return;
  double before[TL_KIND_LANES_MAX], carried[TL_KIND_LANES_MAX], after[TL_KIND_LANES_MAX];
  double old_slopes[TL_KIND_LANES_MAX], slopes[TL_KIND_LANES_MAX];
  if (!run_on(client, replica, old, drawn, tick, before, old_slopes) ||
      !run_on(client, replica, old, drawn, tick + 1, carried, old_slopes))
    return;
  tl_path_draw(client, replica, drawn, tick, after, slopes);
  for (unsigned i = 0; i < width; i++) carried[i] -= before[i], after[i] -= before[i];
  double speed = sqrt(tl_dot(old_slopes, old_slopes, width)) + sqrt(tl_dot(slopes, slopes, width));
  double explained = BOARDING_DISTANCE * kind->fields.items->per_unit + speed * fmin(tick - (double)known, second) +
                     sqrt(tl_dot(carried, carried, width)) * fmin(tick - (double)jumped, second);
  if (sqrt(tl_dot(after, after, width)) <= explained)
    tl_path_fade_from(client, replica, before, BOARDING_FADE_SECONDS * second);
}

bool tl_replica_follow_parent(const tl_client *client, tl_replica *replica) {
  if (!replica->last_pose) return false;
  if (replica->last_pose->late_change && (double)replica->last_pose->late_change <= client->playback.tick)
    fade_late_change(client, replica);
  keep_pose(client, replica, true);
  const tl_keyframe *drawn = tl_node_keyframe(tl_replica_node_at(replica, client->playback.tick));
  return drawn->jumped != tl_node_keyframe(replica->newest)->jumped;
}

static void add_anchor(tl_client *client, tl_anchor anchor) {
  tl_parents *parents = &client->playback.parents;
  TL_ASSERT(parents->anchors.count < parents->anchors.capacity);
  anchor.earlier = (uint32_t)tl_map_get(&parents->anchor_of, anchor.id);
  anchor.is_named = false;
  parents->anchors.items[parents->anchors.count++] = anchor;
  tl_map_put(&client->memory, &parents->anchor_of, anchor.id, parents->anchors.count);
}

/* The host leaves an orphan where it is in the world, so an anchor does not move. */
static void leave_anchor(tl_client *client, const tl_replica *replica) {
  tl_parents *parents = &client->playback.parents;
  double tick = (double)replica->ended;
  tl_pose pose = local_pose(client, replica, tick);
  if (tl_pose_to_world(client, replica, tick, &pose) == TL_UNPLACED) return;
  if (tl_reserve(&client->memory, &parents->anchors, parents->anchors.count + 1) &&
      tl_map_reserve(&client->memory, &parents->anchor_of, 1))
    add_anchor(client, (tl_anchor){.id = replica->id, .born = replica->born, .ended = replica->ended, .pose = pose});
  else
    tl_client_out_of_memory(client);
}

void tl_replica_retire(tl_client *client, tl_replica *replica) {
  if (client->playback.parents.has_children) leave_anchor(client, replica);
  tl_replica_destroy(client, replica);
  if (!client->replicas.all.count) tl_parents_destroy(&client->playback.parents);
}

static void mark_anchor(tl_client *client, tl_space space) {
  if (!space.parent) return;
  client->playback.parents.has_children = true;
  tl_anchor *anchor = find_anchor(client, space);
  if (!anchor && !find_replica(client, space, true)) anchor = find_anchor(client, in_last_lifetime(client, space));
  if (anchor) anchor->is_named = true;
}

void tl_client_sweep_anchors(tl_client *client) {
  tl_parents *parents = &client->playback.parents;
  double long_ago = client->playback.tick - ANCHOR_SECONDS * client->host.tick_rate;
  if (!parents->anchors.count || parents->swept_at > long_ago) return;
  parents->swept_at = client->playback.tick;
  parents->has_children = false;
  for (uint32_t i = 0; i < client->replicas.all.count; i++) {
    const tl_replica *replica = client->replicas.all.items[i];
    for (const tl_node *node = tl_replica_node_at(replica, client->playback.tick); node; node = node->newer)
      mark_anchor(client, tl_node_space(replica, node));
    for (size_t pass = 0; replica->predicted && pass < TL_PASSES; pass++)
      mark_anchor(client, replica->predicted->states[pass].space);
  }
  uint32_t count = parents->anchors.count;
  for (uint32_t i = 0; i < count; i++) tl_map_remove(&parents->anchor_of, parents->anchors.items[i].id);
  parents->anchors.count = 0;
  for (uint32_t i = 0; i < count; i++) {
    tl_anchor anchor = parents->anchors.items[i];
    if (anchor.is_named || (double)anchor.ended > long_ago) add_anchor(client, anchor);
  }
}

void tl_parents_destroy(tl_parents *parents) {
  tl_release(parents->anchors.items);
  tl_map_destroy(&parents->anchor_of);
  *parents = (tl_parents){0};
}
