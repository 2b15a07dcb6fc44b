/* The world that a client's steps see. Predicted entities are read and changed in the pass that is running. The others
 * can only be read, where dead reckoning expects them to be on the step's tick. */
#include "base/error.h"
#include "client/state.h"

static tl_client *client_of(tl_step_world *steps) {
  return (tl_client *)((char *)steps - offsetof(tl_client, prediction.steps));
}

tl_predicted *tl_prediction_add(tl_client *client, tl_replica *replica) {
  const tl_schema *types = client->host.input_types;
  tl_predicted *predicted = tl_predicted_create(client, replica);
  if (!predicted) return NULL;
  /* Only an avatar is stepped without ticks. */
  bool has_sources = types && replica->id == client->stats.avatar;
  predicted->smoothing = tl_smoothing_create(client, replica->kind, has_sources ? types->kinds.count : 0);
  return predicted->smoothing ? predicted : (tl_predicted_destroy(client, predicted), NULL);
}

/* NULL unless the entity is predicted, and exists in the running pass. */
static tl_predicted *find_predicted(const tl_client *client, tl_id id) {
  const tl_replica *replica = tl_replica_find(client, id);
  tl_predicted *predicted = replica ? replica->predicted : NULL;
  return predicted && predicted->states[client->prediction.pass].exists ? predicted : NULL;
}

/* ---- Reading ---- */

void tl_replica_lanes(const tl_replica *replica, const tl_node *node, tl_lane *lanes) {
  const tl_keyframe *keyframe = tl_node_keyframe(node);
  memcpy(lanes, keyframe->lanes, replica->kind->lane_count * sizeof *lanes);
  TL_EACH_BIT (f, keyframe->apart)
    lanes[replica->kind->fields.items[f].lane].blob = replica->bulk ? replica->bulk[f].shown : NULL;
}

/* An entity in the running pass, with the steps of its smooth lanes. */
typedef struct reading {
  const tl_replica *replica;
  const tl_predicted_state *state; /* NULL unless it is predicted */
  tl_id parent;
  double steps[TL_KIND_LANES_MAX];
} reading;

static bool look_at(const tl_client *client, const tl_replica *replica, reading *r) {
  const tl_prediction *prediction = &client->prediction;
  const tl_predicted *predicted = replica ? replica->predicted : NULL;
  r->replica = replica;
  r->state = predicted && !predicted->is_leaving ? &predicted->states[prediction->pass] : NULL;
  if (r->state) {
    r->parent = r->state->space.parent;
    tl_lanes_to_steps(replica->kind, r->state->lanes, r->steps);
    return r->state->exists;
  }
  if (!replica || replica->ended != INT64_MAX || replica->awaited || replica->is_provisional) return false;
  /* The host moves such entities after the tick's steps. */
  double slopes[TL_KIND_LANES_MAX];
  const tl_node *node = tl_path_evaluate(client, replica, true, (double)(prediction->steps.tick - 1), r->steps, slopes);
  r->parent = tl_node_keyframe(node)->parent;
  return true;
}

static bool is_late(const tl_client *client) {
  return client->prediction.steps.tick < client->prediction.steps.open_tick;
}

/* As on the host, a late input finds the top of a chain of parents where it was on the input's tick. */
static tl_transform as_parent(const tl_client *client, const reading *r) {
  const tl_step_world *steps = &client->prediction.steps;
  const tl_replica *replica = r->replica;
  if (!is_late(client) || !r->state || r->parent || replica->id == steps->self || replica->is_provisional ||
      steps->tick > client->prediction.snapshot.tick)
    return tl_transform_of(replica->kind, r->steps);
  double past[TL_KIND_LANES_MAX], slopes[TL_KIND_LANES_MAX];
  const tl_node *node = tl_path_evaluate(client, replica, true, (double)(steps->tick - 1), past, slopes);
  return tl_transform_of(replica->kind, tl_node_keyframe(node)->parent ? r->steps : past);
}

static bool carries_self(const tl_client *client, tl_id id) {
  reading above;
  above.parent = client->prediction.steps.self;
  for (int depth = 0; depth < TL_ANCESTORS_MAX && look_at(client, tl_replica_find(client, above.parent), &above);
       depth++)
    if (above.parent == id) return true;
  return false;
}

/* Returns whether the entity or a parent orients. A parent that is missing is taken to be at the origin. */
static bool place(const tl_client *client, const reading *r, bool is_parent, tl_transform *placed) {
  bool has_rotation = r->replica->kind->orientation != TL_NO_FIELD;
  *placed = is_parent ? as_parent(client, r) : tl_transform_of(r->replica->kind, r->steps);
  reading above;
  above.parent = r->parent;
  for (int depth = 0;
       above.parent && depth < TL_ANCESTORS_MAX && look_at(client, tl_replica_find(client, above.parent), &above);
       depth++) {
    tl_transform parent = as_parent(client, &above);
    *placed = tl_transform_compose(&parent, placed);
    has_rotation |= above.replica->kind->orientation != TL_NO_FIELD;
  }
  return has_rotation;
}

static tl_transform frame_of(tl_step_world *steps, tl_id parent) {
  const tl_client *client = client_of(steps);
  tl_transform placed = TL_IDENTITY;
  reading r;
  if (look_at(client, tl_replica_find(client, parent), &r)) place(client, &r, true, &placed);
  return placed;
}

static tl_state *read_entity(tl_step_world *steps, tl_id id, tl_state_buffer *buffer) {
  tl_client *client = client_of(steps);
  reading r;
  if (!look_at(client, tl_replica_find(client, id), &r)) return NULL;
  const tl_kind *kind = r.replica->kind;
  const tl_keyframe *keyframe = tl_node_keyframe(r.replica->newest);
  tl_lane room[TL_KIND_LANES_MAX];
  if (r.state && kind->animation_count) tl_layers_expire(client, r.replica->predicted);
  if (!r.state) tl_replica_lanes(r.replica, r.replica->newest, room);
  const tl_lane *lanes = r.state ? r.state->lanes : room;
  uint64_t visible = r.state ? r.replica->predicted->visible : kind->visible[keyframe->audience];
  if ((kind->bulk && !tl_step_hold(steps, kind, lanes)) ||
      !tl_state_buffer_fill(&client->memory, buffer, kind, visible, r.steps, lanes))
    return NULL;
  tl_state *state = &buffer->state;
  state->id = id;
  state->owner = r.state ? r.state->owner : keyframe->owner;
  state->parent = r.parent;
  tl_transform placed;
  state->has_rotation = place(client, &r, is_late(client) && carries_self(client, id), &placed);
  memcpy(state->world_position, placed.at, sizeof placed.at);
  memcpy(state->world_rotation, placed.rotation, sizeof placed.rotation);
  return state;
}

static bool find_near(tl_step_world *steps, const double *centre, double radius, const tl_kind *kind) {
  const tl_client *client = client_of(steps);
  for (uint32_t i = 0; i < client->replicas.all.count; i++) {
    const tl_replica *replica = client->replicas.all.items[i];
    reading r;
    if ((kind && replica->kind != kind) || (centre && replica->kind->position == TL_NO_FIELD) ||
        !look_at(client, replica, &r))
      continue;
    /* A step can read only the newest entity with an id, and the end of an earlier one may have yet to come. */
    if (tl_replica_find(client, replica->id) != replica) continue;
    tl_transform placed;
    place(client, &r, false, &placed);
    for (unsigned axis = 0; centre && axis < 3; axis++) placed.at[axis] -= centre[axis];
    if ((!centre || tl_dot(placed.at, placed.at, 3) <= tl_square(radius)) && !tl_step_found(steps, replica->id))
      return false;
  }
  return true;
}

/* ---- Writing ---- */

/* As on the host, one bad value undoes them all. */
typedef struct staged_values {
  const tl_kind *kind;
  tl_id id;
  uint64_t fields;
  tl_space space;
  tl_client_id owner;
  bool is_written_back; /* a whole state as it was read */
  tl_lane lanes[TL_KIND_LANES_MAX];
} staged_values;

static tl_status stage_parent(const tl_client *client, staged_values *write, tl_id parent, tl_error *error) {
  if (parent == write->space.parent) return TL_OK;
  reading above;
  above.parent = parent;
  for (int depth = 0; above.parent; depth++) {
    if (above.parent == write->id || depth == TL_ANCESTORS_MAX)
      return tl_fail(error, TL_INVALID, "an entity cannot be its own ancestor");
    if (!look_at(client, tl_replica_find(client, above.parent), &above))
      return tl_fail(error, TL_NOT_FOUND, "the client has no such entity");
  }
  write->space = (tl_space){parent, client->host.tick};
  return TL_OK;
}

static tl_status stage_reserved(const tl_client *client, staged_values *write, const tl_field_value *given,
                                tl_error *error) {
  const char *name = given->name ? given->name : "";
  write->is_written_back |= !strcmp(name, "kind");
  if (!strcmp(name, "id") || !strcmp(name, "kind") || !strcmp(name, "layer")) return TL_OK;
  bool is_owner = !strcmp(name, "owner");
  if (!is_owner && strcmp(name, "parent") != 0) return tl_fail(error, TL_INVALID, "unknown field");
  int64_t id = 0;
  if (!tl_value_is_none(&given->value)) TL_TRY(tl_value_to_integer(&given->value, &id, error));
  if (!is_owner) return stage_parent(client, write, (tl_id)id, error);
  write->owner = (tl_client_id)id;
  return TL_OK;
}

static tl_status stage(tl_client *client, staged_values *write, const tl_field_value *fields, size_t count,
                       tl_error *error) {
  write->is_written_back = false;
  for (const tl_field_value *given = fields; given != fields + count; given++) {
    int f = tl_kind_find(write->kind, given->name);
    const tl_field *field = f == TL_NO_FIELD ? NULL : &write->kind->fields.items[f];
    tl_status status = TL_OK;
    if (!field)
      status = stage_reserved(client, write, given, error);
    else if (write->fields >> f & 1)
      status = tl_fail(error, TL_INVALID, "given twice");
    else if (!tl_value_to_lanes_quickly(field, &given->value, write->lanes + field->lane))
      status = tl_value_to_lanes(&client->memory, field, &given->value, write->lanes + field->lane, error);
    if (status != TL_OK)
      return tl_error_prefix(error, "%s.%.100s: ", write->kind->name, given->name ? given->name : ""), status;
    if (field) write->fields |= TL_BIT(f);
  }
  return TL_OK;
}

static void commit(tl_client *client, tl_predicted *predicted, const staged_values *write) {
  const tl_kind *kind = write->kind;
  tl_prediction *prediction = &client->prediction;
  tl_predicted_state *state = &predicted->states[prediction->pass];
  TL_EACH_BIT (f, write->fields & predicted->visible) {
    const tl_field *field = &kind->fields.items[f];
    tl_lane *lanes = state->lanes + field->lane;
    const tl_lane *staged = write->lanes + field->lane;
    if (kind->smooth >> f & 1) {
      for (unsigned i = 0; i < field->width; i++) lanes[i].number = tl_steps_of(field, staged[i].number);
    } else if (kind->animations >> f & 1) {
      tl_layers_set(client, predicted, field->layer, (uint8_t)staged->number, write->is_written_back);
    } else if (!(kind->bulk >> f & 1)) {
      *lanes = *staged;
    } else if (!tl_blob_equal(lanes->blob, staged->blob)) {
      tl_blob_assign(&lanes->blob, staged->blob);
      if (prediction->pass == TL_CONFIRMED) predicted->bulk_changed = prediction->progress[TL_CONFIRMED].tick + 1;
    }
  }
  state->space = write->space;
  state->owner = write->owner;
}

static void release_staged(const staged_values *write) {
  TL_EACH_BIT (f, write->fields & write->kind->bulk)
    tl_blob_release(write->lanes[write->kind->fields.items[f].lane].blob);
}

static tl_status set(tl_step_world *steps, tl_id id, const tl_field_value *fields, size_t count, tl_error *error) {
  tl_client *client = client_of(steps);
  tl_predicted *predicted = find_predicted(client, id);
  if (!predicted) return TL_OK;
  const tl_predicted_state *state = &predicted->states[client->prediction.pass];
  staged_values write;
  write.kind = predicted->replica->kind, write.id = id, write.fields = 0;
  write.space = state->space, write.owner = state->owner;
  tl_status status = stage(client, &write, fields, count, error);
  if (status == TL_OK) commit(client, predicted, &write);
  release_staged(&write);
  /* The host may well have a parent that this client lacks. */
  return status == TL_NOT_FOUND ? TL_OK : status;
}

/* A replay spawns the same id again. NULL if the id is another kind's, and when out of memory. */
static tl_predicted *make_spawned(tl_client *client, const staged_values *write) {
  const tl_kind *kind = write->kind;
  tl_replica *replica = tl_replica_find(client, write->id);
  unsigned audience = write->owner == client->stats.id ? kind->audiences : 0;
  if (!replica) replica = tl_replica_create_provisional(client, write->id, kind, audience);
  if (!replica || replica->kind != kind) return NULL;
  tl_predicted *predicted = replica->predicted ? replica->predicted : tl_prediction_add(client, replica);
  if (!predicted) return tl_client_out_of_memory(client), NULL;
  if (!predicted->visible) tl_predicted_see(predicted, audience);
  tl_predicted_state *state = &predicted->states[client->prediction.pass];
  tl_fields_release(kind, state->lanes);
  memset(state->lanes, 0, kind->lane_count * sizeof *state->lanes);
  TL_EACH_BIT (f, predicted->visible & ~kind->bulk) {
    const tl_field *field = &kind->fields.items[f];
    for (unsigned i = 0; i < field->width; i++) state->lanes[field->lane + i].number = tl_default_steps(field, i);
  }
  state->exists = true;
  state->first_tick = client->prediction.steps.tick + !client->prediction.steps.is_step;
  predicted->is_leaving = false;
  predicted->despawned = INT64_MAX;
  return predicted;
}

static tl_status spawn(tl_step_world *steps, const tl_kind *kind, const tl_field_value *fields, size_t count, tl_id *id,
                       tl_error *error) {
  tl_client *client = client_of(steps);
  staged_values write;
  write.kind = kind, write.id = *id, write.fields = 0, write.space = (tl_space){0}, write.owner = 0;
  tl_status status = stage(client, &write, fields, count, error);
  bool is_predicted = status == TL_OK && *id && tl_bit_test(client->prediction.settings.kinds, kind->index);
  tl_predicted *predicted = is_predicted ? make_spawned(client, &write) : NULL;
  if (predicted)
    commit(client, predicted, &write);
  else
    *id = 0;
  release_staged(&write);
  return status == TL_NOT_FOUND ? TL_OK : status;
}

static tl_status despawn(tl_step_world *steps, tl_id id, tl_error *error) {
  tl_client *client = client_of(steps);
  tl_prediction *prediction = &client->prediction;
  tl_predicted *predicted = find_predicted(client, id);
  if (!predicted || prediction->is_guessing) return TL_OK;
  for (uint32_t i = 0; i < prediction->entities.count; i++) {
    const tl_predicted_state *child = &prediction->entities.items[i]->states[prediction->pass];
    if (child->exists && child->space.parent == id)
      tl_step_set_parent(steps, prediction->entities.items[i]->id, 0, error);
  }
  predicted->states[prediction->pass].exists = false;
  predicted->despawned = steps->tick;
  return TL_OK;
}

static tl_status play(tl_step_world *steps, tl_id id, const char *state, const tl_play_options *options,
                      tl_error *error) {
  tl_client *client = client_of(steps);
  const tl_replica *replica = tl_replica_find(client, id);
  /* The host may well have an entity that this client lacks. */
  if (!replica) return TL_OK;
  tl_play_request request;
  TL_TRY(tl_play_request_read(&client->host.clips, replica->kind, state, options, &request, error));
  if (find_predicted(client, id)) tl_layers_play(client, replica->predicted, &request, !state);
  return TL_OK;
}

static tl_status send_event(tl_step_world *steps, const char *name, const tl_field_value *fields, size_t count,
                            tl_id about, tl_error *error) {
  tl_client *client = client_of(steps);
  tl_prediction *prediction = &client->prediction;
  prediction->packed.count = 0;
  TL_TRY(tl_message_pack(&client->memory, client->host.event_types, TL_EVENT_FORM(false), name, fields, count,
                         &prediction->packed, error));
  const tl_replica *replica = tl_replica_find(client, about);
  /* An event never comes before its entity. */
  if (prediction->pass == TL_PRESENT && !prediction->is_guessing && replica)
    tl_effects_send(client, about, &prediction->packed, !replica->is_announced && !replica->is_provisional);
  return TL_OK;
}

static uint64_t id_secret(tl_step_world *steps, tl_client_id owner) {
  const tl_client *client = client_of(steps);
  return owner == client->stats.id ? client->prediction.settings.id_secret : 0;
}

/* The host runs the same function, and logs this. */
static void report(tl_step_world *steps, const char *what, const tl_error *error) {
  (void)steps, (void)what, (void)error;
}

const tl_step_ops tl_client_step_ops = {read_entity, frame_of, find_near,  set,       spawn,
                                        despawn,     play,     send_event, id_secret, report};
