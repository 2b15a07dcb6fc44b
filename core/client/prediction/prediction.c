/* Runs the avatar ahead of the host. When the host's state after an input differs from what was predicted for it, the
 * later inputs are replayed from that state. Both sides round after every step, so the same step never differs. */
#include "client/state.h"

/* Makes a predicted state. Bulk fields are not predicted, and their lanes stay empty. */
static tl_blob *make_state(tl_client *client, const tl_kind *kind, const tl_lane *lanes, tl_space space) {
  tl_blob *blob;
  if (!tl_blob_create(&client->memory, NULL, kind->lane_count * sizeof *lanes + sizeof space, &blob)) return NULL;
  memcpy(blob->bytes, lanes, kind->lane_count * sizeof *lanes);
  TL_EACH_BIT (f, kind->bulk) tl_predicted_lanes(blob)[kind->fields.items[f].lane].number = 0;
  *tl_predicted_space(blob) = space;
  return blob;
}

static void forget_outcomes(tl_client *client) {
  tl_ring *inputs = &client->inputs.sent;
  for (uint64_t at = inputs->head; at != inputs->tail; at++) tl_blob_assign(&tl_input_at(client, at)->outcome, NULL);
}

static void forget(tl_client *client) {
  tl_prediction *prediction = &client->prediction;
  forget_outcomes(client);
  tl_blob_assign(&prediction->base, NULL);
  tl_blob_assign(&prediction->present, NULL);
  tl_release(prediction->smoothing);
  prediction->smoothing = NULL;
  client->stats.avatar = 0;
}

void tl_client_predict(tl_client *client, tl_step *step, void *context) {
  tl_prediction *prediction = &client->prediction;
  prediction->step = step;
  prediction->context = context;
  prediction->must_replay = prediction->must_snap = true;
}

static bool is_known(const tl_client *client, tl_space space) {
  return tl_pose_to_world(client, NULL, client->playback.tick, &(tl_pose){.space = space}) != TL_UNPLACED;
}

/* Until a new parent has come, the prediction goes on in the old space. */
void tl_prediction_learn(tl_client *client, const tl_replica *avatar) {
  tl_prediction *prediction = &client->prediction;
  const tl_keyframe *keyframe = tl_node_keyframe(avatar->newest);
  if (tl_predicted_avatar(client) != avatar) forget(client);
  client->stats.avatar = avatar->id;
  prediction->kind = avatar->kind;
  tl_space space = tl_node_space(avatar, avatar->newest);
  for (const tl_node *node = avatar->newest; node && tl_node_keyframe(node)->jumped > prediction->jumped;
       node = node->older)
    prediction->has_changed_parent |= tl_node_keyframe(node)->parent != prediction->parent;
  if (!is_known(client, space)) return;
  const tl_schema *types = client->host.input_types;
  if (!prediction->smoothing)
    prediction->smoothing = tl_smoothing_create(client, avatar->kind, types ? types->kinds.count : 0);
  tl_blob *confirmed = prediction->smoothing ? make_state(client, avatar->kind, keyframe->lanes, space) : NULL;
  if (!confirmed) return;
  if (!tl_blob_equal(confirmed, prediction->base)) {
    tl_blob_assign(&prediction->base, confirmed);
    forget_outcomes(client);
    prediction->must_replay = true;
    prediction->must_snap |= keyframe->jumped != prediction->jumped && !prediction->has_changed_parent;
  }
  prediction->jumped = keyframe->jumped;
  prediction->parent = keyframe->parent;
  prediction->has_changed_parent = false;
  prediction->learnt_after = client->inputs.sent.head;
  tl_blob_release(confirmed);
}

static const tl_state *read_avatar(tl_client *client, const tl_replica *avatar, const tl_blob *from) {
  const tl_kind *kind = avatar->kind;
  const tl_keyframe *keyframe = tl_node_keyframe(avatar->newest);
  tl_lane lanes[TL_KIND_LANES_MAX];
  double steps[TL_KIND_LANES_MAX];
  memcpy(lanes, from->bytes, kind->lane_count * sizeof *lanes);
  tl_space space = tl_predicted_motion(kind, from, steps).space;
  TL_EACH_BIT (f, kind->bulk) {
    unsigned lane = kind->fields.items[f].lane;
    lanes[lane].blob = avatar->bulk ? avatar->bulk[f].shown : keyframe->lanes[lane].blob;
  }
  tl_state_buffer *state_buffer = &client->prediction.state_buffer;
  if (!tl_state_buffer_fill(&client->memory, state_buffer, kind, kind->visible[keyframe->audience], steps, lanes))
    return NULL;
  state_buffer->state.id = avatar->id;
  state_buffer->state.owner = keyframe->owner;
  state_buffer->state.parent = space.parent;
  return &state_buffer->state;
}

/* False for a parent that the client lacks, or that the avatar carries. */
static bool set_parent(const tl_client *client, const tl_value *value, tl_space *space) {
  int64_t id = 0;
  bool is_none = value->type == TL_VALUE_NIL || (value->type == TL_VALUE_BOOL && !value->integer);
  if (!is_none && tl_value_to_integer(value, &id, NULL) != TL_OK) return false;
  if ((tl_id)id == space->parent) return true;
  *space = (tl_space){(tl_id)id, client->host.tick};
  tl_id above = space->parent;
  for (int depth = 0; above && depth < TL_ANCESTORS_MAX; depth++) {
    const tl_replica *ancestor = tl_replica_find(client, above);
    if (!ancestor || above == client->stats.avatar) return false;
    above = tl_node_keyframe(ancestor->newest)->parent;
  }
  return is_known(client, *space);
}

/* As on the host, one bad change undoes them all. */
static bool apply(tl_client *client, const tl_kind *kind, const tl_field_value *changes, size_t count, tl_blob *blob) {
  tl_lane *lanes = tl_predicted_lanes(blob);
  for (size_t i = 0; i < count && i < TL_CHANGES_MAX; i++) {
    if (!changes[i].name) return false;
    int f = tl_kind_find(kind, changes[i].name);
    if (f == TL_NO_FIELD && !strcmp(changes[i].name, "parent") &&
        !set_parent(client, &changes[i].value, tl_predicted_space(blob)))
      return false;
    if (f == TL_NO_FIELD || kind->bulk >> f & 1) continue;
    const tl_field *field = &kind->fields.items[f];
    if (tl_value_to_lanes(&client->memory, field, &changes[i].value, lanes + field->lane, NULL) != TL_OK) return false;
    for (unsigned j = field->lane; kind->smooth >> f & 1 && j < field->lane + field->width; j++)
      lanes[j].number = tl_steps_of(field, lanes[j].number);
  }
  return true;
}

/* An input that only aims, say, does not stop the avatar that another moves. */
static void note_velocity(tl_prediction *prediction, const tl_blob *next) {
  const tl_lane *from = tl_predicted_lanes(prediction->present), *to = tl_predicted_lanes(next);
  unsigned width = tl_position_width(prediction->kind);
  if (tl_predicted_space(next)->parent != tl_predicted_space(prediction->present)->parent) return;
  if (memcmp(from, to, width * sizeof *from) != 0) prediction->mover = prediction->input.kind->index;
  for (unsigned i = 0; prediction->mover == prediction->input.kind->index && i < width; i++)
    prediction->velocity[i] = (double)(to[i].number - from[i].number);
}

static void take_step(tl_client *client, const tl_replica *avatar, tl_sent_input *input) {
  tl_prediction *prediction = &client->prediction;
  const tl_kind *kind = avatar->kind;
  TL_ASSERT(kind == prediction->kind && prediction->present);
  const tl_state *state = read_avatar(client, avatar, prediction->present);
  const tl_state *command =
      tl_message_unpack(&client->memory, client->host.input_types, input->bytes, input->size, &prediction->input);
  tl_field_value changes[TL_CHANGES_MAX];
  prediction->is_stepping = true;
  size_t count =
      state && command ? prediction->step(prediction->context, state, command, 1 / client->host.tick_rate, changes) : 0;
  prediction->is_stepping = false;
  tl_blob *next = count ? make_state(client, kind, tl_predicted_lanes(prediction->present),
                                     *tl_predicted_space(prediction->present))
                        : NULL;
  if (next && apply(client, kind, changes, count, next)) {
    note_velocity(prediction, next);
    tl_blob_assign(&prediction->present, next);
  }
  tl_blob_release(next);
  tl_blob_assign(&input->outcome, prediction->present);
}

static void correct(tl_client *client, const tl_blob *before) {
  tl_prediction *prediction = &client->prediction;
  double from[TL_KIND_LANES_MAX], to[TL_KIND_LANES_MAX];
  tl_motion_correct(client, prediction->smoothing, tl_predicted_motion(prediction->kind, before, from),
                    tl_predicted_motion(prediction->kind, prediction->present, to));
}

static void replay(tl_client *client, const tl_replica *avatar) {
  tl_prediction *prediction = &client->prediction;
  tl_ring *inputs = &client->inputs.sent;
  TL_ASSERT(prediction->base && prediction->smoothing && !prediction->is_stepping);
  tl_blob *before = prediction->present;
  prediction->present = tl_blob_retain(prediction->base);
  prediction->must_replay = false;
  for (uint64_t at = inputs->head; at != inputs->tail; at++) take_step(client, avatar, tl_input_at(client, at));
  bool differs =
      before && memcmp(before->bytes, prediction->present->bytes, avatar->kind->smooth_lanes * sizeof(tl_lane)) != 0;
  client->stats.corrections += differs;
  if (before) correct(client, before);
  if (!before || (prediction->must_snap && differs)) tl_smoothing_snap(prediction->smoothing, avatar->kind->smooth);
  tl_blob_release(before);
  prediction->must_snap = false;
}

static void smooth_step(tl_client *client, const tl_blob *before) {
  tl_prediction *prediction = &client->prediction;
  const tl_kind *kind = prediction->kind;
  uint64_t fields = kind->smooth;
  if (tl_predicted_space(before)->parent != tl_predicted_space(prediction->present)->parent)
    correct(client, before), fields = 0;
  double from[TL_KIND_LANES_MAX], to[TL_KIND_LANES_MAX];
  tl_smoothing_step(client, prediction->smoothing, prediction->input.kind->index, fields,
                    tl_predicted_motion(kind, before, from).lanes,
                    tl_predicted_motion(kind, prediction->present, to).lanes);
}

void tl_prediction_advance(tl_client *client, tl_sent_input *input) {
  tl_prediction *prediction = &client->prediction;
  const tl_replica *avatar = tl_predicted_avatar(client);
  if (!avatar || !prediction->step || !prediction->base) return;
  prediction->stepped_at = client->playback.now;
  if (!prediction->present) {
    replay(client, avatar);
    return;
  }
  /* A replay that is due comes with the next frame, which then compares like with like. */
  tl_blob *before = tl_blob_retain(prediction->present);
  take_step(client, avatar, input);
  if (prediction->input.kind) smooth_step(client, before);
  tl_blob_release(before);
}

void tl_prediction_update(tl_client *client) {
  tl_prediction *prediction = &client->prediction;
  const tl_replica *avatar = tl_predicted_avatar(client);
  if (!avatar && client->stats.avatar) forget(client);
  if (!prediction->step) tl_blob_assign(&prediction->present, NULL);
  if (!avatar || !prediction->step || !prediction->base) return;
  /* An input ack may have come without its state, and then `base` lacks the inputs that the ack retired. */
  bool can_replay = prediction->learnt_after == client->inputs.sent.head;
  if ((prediction->must_replay && can_replay) || !prediction->present) replay(client, avatar);
}

void tl_prediction_destroy(tl_client *client) {
  forget(client);
  tl_unpacked_destroy(&client->prediction.input);
  tl_release(client->prediction.state_buffer.items.items);
}

static double number_of(const tl_state *state, const char *name) {
  const tl_value *value = tl_state_field(state, name);
  return !value ? 0 : value->type == TL_VALUE_NUMBER ? value->as.number : (double)value->integer;
}

/* The built-in step. It uses only operations that round alike on every machine. */
size_t tl_walk_step(void *context, const tl_state *avatar, const tl_state *input, double dt, tl_field_value *changes) {
  const tl_walk *walk = context;
  const tl_value *velocity = tl_state_field(avatar, "velocity");
  if (strcmp(input->kind, walk->input) != 0 || !avatar->dimensions || !velocity || velocity->type != TL_VALUE_VECTOR)
    return 0;
  double x = number_of(input, "x"), y = number_of(input, "y"), length = sqrt(x * x + y * y);
  double scale = walk->max_speed / fmax(length, 1);
  double lacking[2] = {x * scale - velocity->as.vector[0], y * scale - velocity->as.vector[1]};
  double gap = sqrt(lacking[0] * lacking[0] + lacking[1] * lacking[1]),
         most = (length > 0 ? walk->acceleration : walk->friction) * dt;
  changes[0] = avatar->fields[0];
  changes[1] = (tl_field_value){"velocity", *velocity};
  for (int axis = 0; axis < 2; axis++) {
    double speed = changes[1].value.as.vector[axis] += gap > most ? lacking[axis] * most / gap : lacking[axis];
    changes[0].value.as.vector[axis] += speed * dt;
  }
  return 2;
}
