/* What the game reads: the newest state of an entity, and the state to draw. */
#include "client/client.h"

enum { LANES_MAX = TL_FIELDS_MAX * TL_WIDTH_MAX };

typedef struct source {
  const tl_client *client;
  const tl_replica *replica;
  const tl_keyframe *keyframe;
  bool is_drawn;
} source;

static bool has_place(const tl_client *client, const tl_replica *replica) {
  if (!tl_node_keyframe(replica->newest)->parent) return true;
  tl_pose pose = {.space = tl_node_space(replica, replica->newest)};
  return tl_pose_to_world(client, replica, TL_NEWEST, &pose) != TL_UNPLACED;
}

static bool is_held(const tl_client *client, const tl_replica *replica) {
  return (replica->ended == INT64_MAX || replica->has_late_values) && !replica->awaited &&
         (!client->parents.has_children || has_place(client, replica));
}

TL_INLINE const tl_replica *find(const tl_client *client, tl_id id, bool drawn) {
  const tl_replica *replica = tl_replica_find(client, id);
  while (drawn && replica && !replica->is_announced) replica = replica->earlier;
  return replica && (drawn || is_held(client, replica)) ? replica : NULL;
}

/* A ref written before its target's birth, or after its end, meant another entity of that id. */
static bool resolves(void *context, unsigned field, tl_id id) {
  const source *from = context;
  const tl_replica *target = find(from->client, id, from->is_drawn);
  int64_t written = from->keyframe->apart >> field & 1 ? from->replica->bulk[field].shown_tick : from->keyframe->tick;
  return target && target->born <= written && written < target->ended;
}

TL_INLINE const tl_node *evaluate(const tl_client *client, const tl_replica *replica, bool drawn, double tick,
                                  double *values, double *slopes) {
  if (!drawn) return tl_path_newest(client, replica, values), replica->newest;
  /* One whose despawn waits for something stays where it ended. */
  tick = fmin(tick, (double)replica->ended);
  const tl_node *node = tl_path_node_at(replica, tick);
  tl_path_draw(client, replica, node, tick, values, slopes);
  return node;
}

TL_INLINE const tl_lane *predict(const tl_client *client, const tl_replica *replica, bool drawn, double *values,
                                 double *slopes, tl_space *space) {
  return drawn && replica->id == client->stats.avatar ? tl_prediction_draw(client, replica, values, slopes, space)
                                                      : NULL;
}

TL_INLINE void add_units(const tl_field *field, unsigned width, const double *steps, double scale, double *sum) {
  double per_unit = field->per_unit;
  for (unsigned i = 0; i < width; i++) sum[i] += steps[i] * scale / per_unit;
}

TL_INLINE void add_position(const tl_kind *kind, const double *steps, double scale, double *sum) {
  const tl_field *field = kind->fields.items;
  if (kind->position == TL_NO_FIELD) return;
  if (field->width == 3)
    add_units(field, 3, steps, scale, sum);
  else
    add_units(field, 2, steps, scale, sum);
}

tl_pose tl_replica_pose(const tl_client *client, const tl_replica *replica, double tick) {
  const tl_kind *kind = replica->kind;
  bool drawn = tick != TL_NEWEST;
  double values[LANES_MAX], slopes[LANES_MAX];
  const tl_node *node = evaluate(client, replica, drawn, tick, values, slopes);
  const tl_keyframe *keyframe = tl_node_keyframe(node);
  tl_pose pose = {.space = tl_node_space(replica, node),
                  .is_private = kind->position != TL_NO_FIELD && !(kind->visible[keyframe->audience] & 1)};
  bool is_predicted = predict(client, replica, drawn, values, slopes, &pose.space);
  tl_lane room[LANES_MAX];
  const tl_lane *lanes = keyframe->lanes;
  if (replica->last_request > client->requests.given.head)
    tl_client_overlay(client, replica, drawn, values, &lanes, room, &pose.space);
  if (replica->writing && tick == client->drawn_tick)
    tl_writing_draw(client, replica, is_predicted, values, &pose.space);
  add_position(kind, values, 1, pose.at);
  return pose;
}

/* A state never names a parent that the game is not shown: its position is then the world's. */
static tl_placing place_child(tl_client *client, const tl_replica *replica, bool drawn, tl_space space) {
  tl_state *state = &client->state_buffer.state;
  tl_pose pose = {.space = space};
  memcpy(pose.at, state->world_position, sizeof pose.at);
  tl_placing placing = tl_pose_to_world(client, replica, drawn ? client->drawn_tick : TL_NEWEST, &pose);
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
    memcpy(client->state_buffer.fields[0].value.as.vector, pose.at, state->dimensions * sizeof *pose.at);
  return placing;
}

TL_INLINE const tl_state *read_state(tl_client *client, tl_id id, bool drawn) {
  const tl_replica *replica = find(client, id, drawn);
  if (!replica) return NULL;
  const tl_kind *kind = replica->kind;
  double values[LANES_MAX], slopes[LANES_MAX];
  const tl_node *node = evaluate(client, replica, drawn, client->drawn_tick, values, slopes);
  const tl_keyframe *keyframe = tl_node_keyframe(node);
  const tl_lane *lanes = keyframe->lanes;
  tl_lane with_bulk[LANES_MAX], with_prediction[LANES_MAX];
  tl_space space = tl_node_space(replica, node);
  const tl_lane *predicted = predict(client, replica, drawn, values, slopes, &space);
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
  if (replica->last_request > client->requests.given.head)
    tl_client_overlay(client, replica, drawn, values, &lanes, with_bulk, &space);
  if (replica->writing && drawn) tl_writing_draw(client, replica, predicted, values, &space);
  source from = {client, replica, keyframe, drawn};
  client->state_buffer.resolves = resolves;
  client->state_buffer.context = &from;
  bool is_filled = tl_state_buffer_fill(&client->memory, &client->state_buffer, kind, visible, values, lanes);
  client->state_buffer.context = NULL;
  if (!is_filled) return NULL;

  tl_state *state = &client->state_buffer.state;
  state->id = id;
  state->owner = keyframe->owner;
  add_position(kind, values, 1, state->world_position);
  bool stands = space.parent && place_child(client, replica, drawn, space) == TL_HELD;
  if (!drawn) return state;
  /* The playback waits for a silent host, but the prediction does not. */
  stands |= client->clock.held > 0 && !predicted;
  if (!stands) add_position(kind, slopes, client->tick_rate, state->velocity);
  state->animation = tl_playback_read(client, replica, node, state->velocity);
  return state;
}

const tl_state *tl_client_get(tl_client *client, tl_id id) { return read_state(client, id, false); }
const tl_state *tl_client_sample(tl_client *client, tl_id id) {
  client->was_sampled = true;
  return read_state(client, id, true);
}

/* Most frames list the same entities as the last, and then nothing is sorted. */
const tl_id *tl_client_entities(tl_client *client, bool drawn, size_t *count) {
  tl_memory *memory = &client->memory;
  uint32_t most = client->replicas.count, listed = 0;
  *count = 0;
  if (!tl_reserve(memory, &client->ids, most) || !tl_reserve(memory, &client->unsorted_ids, most) ||
      !tl_reserve(memory, &client->heap, most))
    return NULL;
  tl_id *unsorted = client->unsorted_ids.items;
  bool is_same = true, has_one_stay_each = client->place_of.count == most;
  for (uint32_t i = 0; i < most; i++) {
    const tl_replica *replica = client->replicas.items[i];
    bool is_there = drawn ? replica->is_announced : is_held(client, replica);
    if (!is_there || (!has_one_stay_each && find(client, replica->id, drawn) != replica)) continue;
    is_same = is_same && listed < client->unsorted_ids.count && unsorted[listed] == replica->id;
    unsorted[listed++] = replica->id;
  }
  if (!is_same || listed != client->unsorted_ids.count) {
    for (uint32_t i = 0; i < listed; i++) tl_heap_push(memory, &client->heap, (int64_t)unsorted[i], 0);
    for (uint32_t i = 0; i < listed; i++) client->ids.items[i] = (tl_id)tl_heap_pop(&client->heap).rank;
  }
  *count = client->ids.count = client->unsorted_ids.count = listed;
  return client->ids.items;
}
