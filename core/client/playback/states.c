/* What the game reads: the newest state of an entity, and the state to draw. */
#include "client/state.h"

/* The state whose refs are being resolved. */
typedef struct ref_context {
  const tl_client *client;
  const tl_replica *replica;
  const tl_keyframe *keyframe;
  bool is_drawn;
} ref_context;

static bool is_placed(const tl_client *client, const tl_replica *replica) {
  if (!tl_node_keyframe(replica->newest)->parent) return true;
  tl_pose pose = {.space = tl_node_space(replica, replica->newest)};
  return tl_pose_to_world(client, replica, TL_NEWEST, &pose) != TL_UNPLACED;
}

/* Whether tl_client_get knows the replica. */
static bool is_readable(const tl_client *client, const tl_replica *replica) {
  return (replica->ended == INT64_MAX || replica->has_late_values) && !replica->awaited &&
         (!client->playback.parents.has_children || is_placed(client, replica));
}

TL_INLINE const tl_replica *find(const tl_client *client, tl_id id, bool drawn) {
  const tl_replica *replica = tl_replica_find(client, id);
  while (drawn && replica && !replica->is_announced) replica = replica->earlier;
  return replica && (drawn || is_readable(client, replica)) ? replica : NULL;
}

/* A ref written before its target's birth, or after its end, meant another entity of that id. */
static bool resolves(void *context, unsigned field, tl_id id) {
  const ref_context *from = context;
  const tl_replica *target = find(from->client, id, from->is_drawn);
  int64_t written = from->keyframe->apart >> field & 1 ? from->replica->bulk[field].shown_tick : from->keyframe->tick;
  return target && target->born <= written && written < target->ended;
}

/* A state never names a parent that the game is not shown: its position is then the world's. */
static tl_placing place_child(tl_client *client, const tl_replica *replica, bool drawn, tl_space space) {
  tl_state *state = &client->playback.state_buffer.state;
  tl_pose pose = {.space = space};
  memcpy(pose.at, state->world_position, sizeof pose.at);
  tl_placing placing = tl_pose_to_world(client, replica, drawn ? client->playback.tick : TL_NEWEST, &pose);
  if (pose.is_private || placing == TL_UNPLACED) {
    state->parent = space.parent;
    state->dimensions = 0;
    memset(state->world_position, 0, sizeof state->world_position);
    return placing;
  }
  memcpy(state->world_position, pose.at, sizeof pose.at);
  if (placing == TL_PLACED)
    state->parent = space.parent;
  else
    memcpy(client->playback.state_buffer.fields[0].value.as.vector, pose.at, state->dimensions * sizeof *pose.at);
  return placing;
}

TL_INLINE const tl_state *read_state(tl_client *client, tl_id id, bool drawn) {
  const tl_replica *replica = find(client, id, drawn);
  if (!replica) return NULL;
  const tl_kind *kind = replica->kind;
  TL_ASSERT(replica->id == id && replica->newest);
  double values[TL_KIND_LANES_MAX], slopes[TL_KIND_LANES_MAX];
  const tl_node *node = tl_path_evaluate(client, replica, drawn, client->playback.tick, values, slopes);
  const tl_keyframe *keyframe = tl_node_keyframe(node);
  const tl_lane *lanes = keyframe->lanes;
  tl_lane with_bulk[TL_KIND_LANES_MAX], with_prediction[TL_KIND_LANES_MAX];
  tl_space space = tl_node_space(replica, node);
  const tl_lane *predicted = drawn && replica->id == client->stats.avatar
                                 ? tl_overlay_prediction(client, replica, values, slopes, &space)
                                 : NULL;
  if (predicted) {
    memcpy(with_prediction, predicted, kind->lane_count * sizeof *lanes);
    TL_EACH_BIT (f, kind->bulk | kind->refs)
      with_prediction[kind->fields.items[f].lane] = lanes[kind->fields.items[f].lane];
    lanes = with_prediction;
  }
  uint64_t visible = kind->visible[keyframe->audience];
  if (keyframe->apart) {
    if (!replica->bulk) return NULL;
    lanes = memcpy(with_bulk, lanes, kind->lane_count * sizeof *lanes);
    TL_EACH_BIT (f, keyframe->apart) {
      with_bulk[kind->fields.items[f].lane].blob = replica->bulk[f].shown;
      /* A private field that has yet to come is absent, as it was before, and not empty. */
      if (replica->bulk[f].shown_tick == TL_NEVER) visible &= ~TL_BIT(f);
    }
  }
  if (replica->last_request > client->writes.pending.head)
    tl_overlay_writes(client, replica, drawn, values, &lanes, with_bulk, &space);
  if (replica->written && drawn) tl_written_draw(client, replica, predicted, values, &space);
  ref_context from = {client, replica, keyframe, drawn};
  client->playback.state_buffer.resolves = resolves;
  client->playback.state_buffer.context = &from;
  bool is_filled = tl_state_buffer_fill(&client->memory, &client->playback.state_buffer, kind, visible, values, lanes);
  client->playback.state_buffer.context = NULL;
  if (!is_filled) return NULL;

  tl_state *state = &client->playback.state_buffer.state;
  state->id = id;
  state->owner = keyframe->owner;
  tl_position_add(kind, values, 1, state->world_position);
  bool stands = space.parent && place_child(client, replica, drawn, space) == TL_HELD;
  if (!drawn) return state;
  /* The playback waits for a silent host, but the prediction does not. */
  stands |= client->playback.clock.held > 0 && !predicted;
  if (!stands) tl_position_add(kind, slopes, client->host.tick_rate, state->velocity);
  state->animation = tl_animation_read(client, replica, node, state->velocity);
  return state;
}

const tl_state *tl_client_get(tl_client *client, tl_id id) { return read_state(client, id, false); }
const tl_state *tl_client_sample(tl_client *client, tl_id id) {
  client->playback.was_sampled = true;
  return read_state(client, id, true);
}

/* Most frames list the same entities as the last, and then nothing is sorted. */
const tl_id *tl_client_entities(tl_client *client, bool drawn, size_t *count) {
  tl_memory *memory = &client->memory;
  uint32_t most = client->replicas.all.count, listed = 0;
  *count = 0;
  if (!tl_reserve(memory, &client->playback.ids, most) || !tl_reserve(memory, &client->playback.unsorted_ids, most) ||
      !tl_reserve(memory, &client->playback.heap, most))
    return NULL;
  tl_id *unsorted = client->playback.unsorted_ids.items;
  bool is_same = true, has_one_replica_each = client->replicas.index_of.count == most;
  for (uint32_t i = 0; i < most; i++) {
    const tl_replica *replica = client->replicas.all.items[i];
    bool is_there = drawn ? replica->is_announced : is_readable(client, replica);
    if (!is_there || (!has_one_replica_each && find(client, replica->id, drawn) != replica)) continue;
    is_same = is_same && listed < client->playback.unsorted_ids.count && unsorted[listed] == replica->id;
    unsorted[listed++] = replica->id;
  }
  if (!is_same || listed != client->playback.unsorted_ids.count) {
    for (uint32_t i = 0; i < listed; i++) tl_heap_push(memory, &client->playback.heap, (int64_t)unsorted[i], 0);
    for (uint32_t i = 0; i < listed; i++)
      client->playback.ids.items[i] = (tl_id)tl_heap_pop(&client->playback.heap).rank;
  }
  *count = client->playback.ids.count = client->playback.unsorted_ids.count = listed;
  return client->playback.ids.items;
}
