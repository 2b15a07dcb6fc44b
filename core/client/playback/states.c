/* What the game reads: the newest state of an entity, and the state to draw, each as a tl_state or as a row of
 * columns. */
#include "client/state.h"
#include "schema/handles.h"

/* An entity at one moment, with the client's own predictions and writes over it. */
typedef struct entity_reading {
  const tl_client *client;
  const tl_replica *replica;
  const tl_node *node;
  bool is_drawn;
  const tl_predicted_state *predicted; /* or NULL */
  uint64_t visible;
  tl_space space;
  const tl_lane *lanes; /* of the fields that are not smooth */
  double values[TL_KIND_LANES_MAX], slopes[TL_KIND_LANES_MAX];
  tl_lane with_bulk[TL_KIND_LANES_MAX]; /* what `lanes` may point to */
} entity_reading;

static bool is_placed(const tl_client *client, const tl_replica *replica) {
  if (!tl_node_keyframe(replica->newest)->parent) return true;
  tl_pose pose = {.space = tl_node_space(replica, replica->newest)};
  return tl_pose_to_world(client, replica, TL_NEWEST, &pose) != TL_UNPLACED;
}

/* Whether tl_client_get knows the replica. */
static bool is_readable(const tl_client *client, const tl_replica *replica) {
  return (replica->ended == INT64_MAX || replica->has_late_values) && !replica->awaited && !replica->is_provisional &&
         (!client->playback.parents.has_children || is_placed(client, replica));
}

TL_INLINE const tl_replica *find(const tl_client *client, tl_id id, bool drawn) {
  const tl_replica *replica = tl_replica_find(client, id);
  while (drawn && replica && !replica->is_announced) replica = replica->earlier;
  return replica && (drawn ? !replica->is_withdrawn : is_readable(client, replica)) ? replica : NULL;
}

/* A ref written before its target's birth, or after its end, meant another entity of that id. */
static bool resolves(void *context, unsigned field, tl_id id) {
  const entity_reading *from = context;
  const tl_keyframe *keyframe = tl_node_keyframe(from->node);
  const tl_replica *target = find(from->client, id, from->is_drawn);
  if (from->predicted) return target && target->ended > from->client->prediction.progress[TL_CONFIRMED].tick;
  int64_t written = keyframe->apart >> field & 1 ? from->replica->bulk[field].shown_tick : keyframe->tick;
  return target && target->born <= written && written < target->ended;
}

/* False if the replica cannot be read yet. */
TL_INLINE bool evaluate(const tl_client *client, const tl_replica *replica, bool drawn, entity_reading *r) {
  const tl_kind *kind = replica->kind;
  TL_ASSERT(replica->newest);
  r->client = client, r->replica = replica, r->is_drawn = drawn;
  r->node = tl_path_evaluate(client, replica, drawn, client->playback.tick, r->values, r->slopes);
  const tl_keyframe *keyframe = tl_node_keyframe(r->node);
  r->lanes = keyframe->lanes;
  r->space = tl_node_space(replica, r->node);
  r->predicted =
      drawn && replica->predicted ? tl_overlay_prediction(client, replica, r->values, r->slopes, &r->space) : NULL;
  r->visible = r->predicted ? replica->predicted->visible : kind->visible[keyframe->audience];
  if (r->predicted) {
    r->lanes = r->predicted->lanes;
  } else if (keyframe->apart) {
    if (!replica->bulk) return false;
    r->lanes = memcpy(r->with_bulk, r->lanes, kind->lane_count * sizeof *r->lanes);
    TL_EACH_BIT (f, keyframe->apart) {
      r->with_bulk[kind->fields.items[f].lane].blob = replica->bulk[f].shown;
      /* A private field that has yet to come is absent, as it was before, and not empty. */
      if (replica->bulk[f].shown_tick == TL_NEVER) r->visible &= ~TL_BIT(f);
    }
  }
  if (replica->last_request > client->writes.pending.head)
    tl_overlay_writes(client, replica, drawn, r->values, &r->lanes, r->with_bulk, &r->space);
  if (replica->written && drawn) tl_written_draw(client, replica, r->predicted, r->values, &r->space);
  return true;
}

/* A state never names a parent that the game is not shown: its position and facing are then the world's. */
static tl_placing locate(entity_reading *r, tl_state *state) {
  const tl_kind *kind = r->replica->kind;
  tl_pose pose = tl_pose_of(kind, r->visible, (tl_motion_state){r->values, r->space});
  pose.is_private = false;
  tl_placing placing =
      tl_pose_to_world(r->client, r->replica, r->is_drawn ? r->client->playback.tick : TL_NEWEST, &pose);
  if (pose.has_rotation && !pose.hides_rotation && placing != TL_UNPLACED) {
    state->has_rotation = true;
    memcpy(state->world_rotation, pose.transform.rotation, sizeof state->world_rotation);
  }
  if (pose.is_private || placing == TL_UNPLACED) {
    state->parent = r->space.parent;
    state->dimensions = 0;
    return placing;
  }
  memcpy(state->world_position, pose.transform.at, sizeof state->world_position);
  if (placing == TL_PLACED) return state->parent = r->space.parent, placing;
  tl_transform_to_steps(kind, &pose.transform, r->values);
  return placing;
}

/* Fills in a state that has its `dimensions`, and no parent, world pose or velocity yet. Returns whether that has
 * changed the reading's values. */
TL_INLINE bool place(entity_reading *r, tl_state *state) {
  const tl_kind *kind = r->replica->kind;
  state->id = r->replica->id;
  state->owner = r->predicted ? r->predicted->owner : tl_node_keyframe(r->node)->owner;
  tl_placing placing = TL_PLACED;
  if (r->space.parent || kind->orientation != TL_NO_FIELD)
    placing = locate(r, state);
  else
    tl_position_add(kind, r->values, 1, state->world_position);
  /* The playback waits for a silent host, but the prediction does not. */
  bool stands = placing == TL_HELD || (r->client->playback.clock.held > 0 && !r->predicted);
  if (r->is_drawn && !stands) tl_position_add(kind, r->slopes, r->client->host.tick_rate, state->velocity);
  return placing != TL_PLACED;
}

TL_INLINE const tl_state *read_state(tl_client *client, tl_id id, bool drawn) {
  const tl_replica *replica = find(client, id, drawn);
  entity_reading r;
  if (!replica || !evaluate(client, replica, drawn, &r)) return NULL;
  tl_state_buffer *buffer = tl_state_ring_take(&client->memory, &client->playback.states);
  if (!buffer) return NULL;
  buffer->resolves = resolves;
  buffer->context = &r;
  bool is_filled = tl_state_buffer_fill(&client->memory, buffer, replica->kind, r.visible, r.values, r.lanes);
  buffer->context = NULL;
  if (!is_filled) return NULL;
  tl_state *state = &buffer->state;
  if (place(&r, state))
    TL_EACH_BIT (f, tl_placing_fields(replica->kind) & state->field_mask) {
      const tl_field *field = &replica->kind->fields.items[f];
      double *numbers = buffer->fields[tl_count_bits(state->field_mask & (TL_BIT(f) - 1))].value.as.vector;
      for (unsigned i = 0; i < field->width; i++) numbers[i] = r.values[field->lane + i] / field->per_unit;
    }
  if (drawn) tl_animation_read(client, replica, r.node, buffer);
  return state;
}

static void put_integer(const tl_output_column *to, size_t row, int64_t integer) {
  if (to->values)
    to->values[row] = (double)integer;
  else
    to->integers[row] = integer;
}

/* `numbers` is NULL for what the client may not see. */
TL_INLINE void put_numbers(const tl_output_column *to, size_t row, const double *numbers, double per_unit) {
  if (!to->values) return put_integer(to, row, 0);
  for (size_t i = 0, width = to->width; i < width; i++)
    to->values[row * width + i] = numbers ? numbers[i] / per_unit : NAN;
}

TL_INLINE void put_field(const tl_output_column *to, size_t row, entity_reading *r, unsigned f) {
  const tl_field *field = &r->replica->kind->fields.items[f];
  if (!(r->visible >> f & 1)) return put_numbers(to, row, NULL, 1);
  if (field->type_class & TL_SMOOTH_CLASSES) return put_numbers(to, row, r->values + field->lane, field->per_unit);
  int64_t number = r->lanes[field->lane].number;
  if (field->type_class == TL_CLASS_ANIMATION) number = tl_animation_state(field, number);
  if (field->type_class == TL_CLASS_REF && number && !resolves(r, f, (tl_id)number)) number = 0;
  put_integer(to, row, number);
}

bool tl_client_read_row(tl_client *client, const tl_kind *kind, tl_id id, bool drawn, const tl_output_column *columns,
                        size_t column_count, size_t row) {
  client->playback.was_sampled |= drawn;
  const tl_replica *replica = find(client, id, drawn);
  entity_reading r;
  if (!replica || replica->kind != kind || !evaluate(client, replica, drawn, &r)) return false;
  tl_state state;
  state.parent = 0;
  state.dimensions = r.visible & 1 ? tl_position_width(kind) : 0;
  for (unsigned i = 0; i < 3; i++) state.world_position[i] = state.velocity[i] = 0;
  state.has_rotation = false;
  place(&r, &state);
  for (const tl_output_column *to = columns; to < columns + column_count; to++) {
    unsigned number = tl_handle_number(to->field);
    if (number < TL_FIELDS_MAX)
      put_field(to, row, &r, number);
    else if (number == TL_MEMBER_WORLD_ROTATION)
      put_numbers(to, row, state.has_rotation ? state.world_rotation : (const double[]){0, 0, 0, 1}, 1);
    else if (number == TL_MEMBER_WORLD_POSITION || number == TL_MEMBER_VELOCITY)
      put_numbers(to, row,
                  !state.dimensions              ? NULL
                  : number == TL_MEMBER_VELOCITY ? state.velocity
                                                 : state.world_position,
                  1);
    else
      put_integer(to, row,
                  (int64_t)(number == TL_MEMBER_ID      ? id
                            : number == TL_MEMBER_OWNER ? state.owner
                                                        : state.parent));
  }
  return true;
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
    bool is_there = drawn ? replica->is_announced && !replica->is_withdrawn : is_readable(client, replica);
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
