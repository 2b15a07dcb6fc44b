/* Runs the avatar ahead of the host. When the host's state after an input differs from what was predicted for it, the
 * later inputs are replayed from that state. Both sides round after every step, so the same step never differs. */
#include "client/client.h"

/* With no input for this long, the avatar is drawn as standing. */
#define STANDING_SECONDS 0.1

enum { LANES_MAX = TL_FIELDS_MAX * TL_WIDTH_MAX };

static tl_lane *lanes_of(const tl_blob *blob) { return (tl_lane *)blob->bytes; }

static unsigned dimensions(const tl_kind *kind) {
  return kind->position == TL_NO_FIELD ? 0 : kind->fields.items[0].width;
}

/* It follows the lanes. */
static tl_space *space_of(const tl_blob *blob) { return (tl_space *)(blob->bytes + blob->size - sizeof(tl_space)); }

/* Bulk fields are not predicted, and their lanes stay empty. */
static tl_blob *snapshot(tl_client *client, const tl_kind *kind, const tl_lane *lanes, tl_space space) {
  tl_blob *blob;
  if (!tl_blob_create(&client->memory, NULL, kind->lane_count * sizeof *lanes + sizeof space, &blob)) return NULL;
  memcpy(blob->bytes, lanes, kind->lane_count * sizeof *lanes);
  TL_EACH_BIT (f, kind->bulk) lanes_of(blob)[kind->fields.items[f].lane].number = 0;
  *space_of(blob) = space;
  return blob;
}

static tl_motion_state motion_of(const tl_kind *kind, const tl_blob *blob, double *steps) {
  for (unsigned i = 0; i < kind->smooth_lanes; i++) steps[i] = (double)lanes_of(blob)[i].number;
  return (tl_motion_state){steps, *space_of(blob)};
}

static void forget_outcomes(tl_client *client) {
  tl_ring *inputs = &client->messages.inputs;
  for (uint64_t at = inputs->head; at != inputs->tail; at++)
    tl_blob_assign(&tl_ring_at(inputs, tl_sent_input, at)->outcome, NULL);
}

void tl_prediction_forget(tl_client *client) {
  tl_prediction *prediction = &client->messages.prediction;
  forget_outcomes(client);
  tl_blob_assign(&prediction->base, NULL);
  tl_blob_assign(&prediction->present, NULL);
  tl_release(prediction->smoothing);
  prediction->smoothing = NULL;
  client->stats.avatar = 0;
}

void tl_client_predict(tl_client *client, tl_step *step, void *context) {
  tl_prediction *prediction = &client->messages.prediction;
  prediction->step = step;
  prediction->context = context;
  prediction->must_replay = prediction->must_snap = true;
}

static const tl_replica *find_avatar(const tl_client *client) {
  const tl_replica *avatar = client->stats.avatar ? tl_replica_find(client, client->stats.avatar) : NULL;
  return avatar && avatar->ended == INT64_MAX && avatar->kind == client->messages.prediction.kind ? avatar : NULL;
}

static bool is_known(const tl_client *client, tl_space space) {
  return tl_pose_to_world(client, NULL, client->drawn_tick, &(tl_pose){.space = space}) != TL_UNPLACED;
}

/* Until a new parent has come, the prediction goes on in the old space. */
void tl_prediction_learn(tl_client *client, const tl_replica *avatar) {
  tl_prediction *prediction = &client->messages.prediction;
  const tl_keyframe *keyframe = tl_node_keyframe(avatar->newest);
  if (find_avatar(client) != avatar) tl_prediction_forget(client);
  client->stats.avatar = avatar->id;
  prediction->kind = avatar->kind;
  tl_space space = tl_node_space(avatar, avatar->newest);
  for (const tl_node *node = avatar->newest; node && tl_node_keyframe(node)->jumped > prediction->jumped;
       node = node->older)
    prediction->has_changed_parent |= tl_node_keyframe(node)->parent != prediction->parent;
  if (!is_known(client, space)) return;
  const tl_schema *types = client->messages.input_types;
  if (!prediction->smoothing)
    prediction->smoothing = tl_smoothing_create(client, avatar->kind, types ? types->kinds.count : 0);
  tl_blob *truth = prediction->smoothing ? snapshot(client, avatar->kind, keyframe->lanes, space) : NULL;
  if (!truth) return;
  if (!tl_blob_equal(truth, prediction->base)) {
    tl_blob_assign(&prediction->base, truth);
    forget_outcomes(client);
    prediction->must_replay = true;
    prediction->must_snap |= keyframe->jumped != prediction->jumped && !prediction->has_changed_parent;
  }
  prediction->jumped = keyframe->jumped;
  prediction->parent = keyframe->parent;
  prediction->has_changed_parent = false;
  prediction->learnt_after = client->messages.inputs.head;
  tl_blob_release(truth);
}

static const tl_state *read_avatar(tl_client *client, const tl_replica *avatar, const tl_blob *from) {
  const tl_kind *kind = avatar->kind;
  const tl_keyframe *keyframe = tl_node_keyframe(avatar->newest);
  tl_lane lanes[LANES_MAX];
  double steps[LANES_MAX];
  memcpy(lanes, from->bytes, kind->lane_count * sizeof *lanes);
  tl_space space = motion_of(kind, from, steps).space;
  TL_EACH_BIT (f, kind->bulk) {
    unsigned lane = kind->fields.items[f].lane;
    lanes[lane].blob = avatar->bulk ? avatar->bulk[f].shown : keyframe->lanes[lane].blob;
  }
  tl_state_buffer *state_buffer = &client->messages.prediction.state_buffer;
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
  *space = (tl_space){(tl_id)id, client->newest_tick};
  tl_id above = space->parent;
  for (int depth = 0; above && depth < TL_ANCESTORS_MAX; depth++) {
    const tl_replica *stay = tl_replica_find(client, above);
    if (!stay || above == client->stats.avatar) return false;
    above = tl_node_keyframe(stay->newest)->parent;
  }
  return is_known(client, *space);
}

/* As on the host, one bad change undoes them all. */
static bool apply(tl_client *client, const tl_kind *kind, const tl_field_value *changes, size_t count, tl_blob *blob) {
  tl_lane *lanes = lanes_of(blob);
  for (size_t i = 0; i < count && i < TL_CHANGES_MAX; i++) {
    if (!changes[i].name) return false;
    int f = tl_kind_find(kind, changes[i].name);
    if (f == TL_NO_FIELD && !strcmp(changes[i].name, "parent") &&
        !set_parent(client, &changes[i].value, space_of(blob)))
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
  const tl_lane *from = lanes_of(prediction->present), *to = lanes_of(next);
  unsigned width = dimensions(prediction->kind);
  if (space_of(next)->parent != space_of(prediction->present)->parent) return;
  if (memcmp(from, to, width * sizeof *from) != 0) prediction->mover = prediction->input.kind->index;
  for (unsigned i = 0; prediction->mover == prediction->input.kind->index && i < width; i++)
    prediction->velocity[i] = (double)(to[i].number - from[i].number);
}

static void take_step(tl_client *client, const tl_replica *avatar, tl_sent_input *input) {
  tl_prediction *prediction = &client->messages.prediction;
  const tl_kind *kind = avatar->kind;
  const tl_state *state = read_avatar(client, avatar, prediction->present);
  const tl_state *command =
      tl_message_unpack(&client->memory, client->messages.input_types, input->bytes, input->size, &prediction->input);
  tl_field_value changes[TL_CHANGES_MAX];
  prediction->is_stepping = true;
  size_t count =
      state && command ? prediction->step(prediction->context, state, command, 1 / client->tick_rate, changes) : 0;
  prediction->is_stepping = false;
  tl_blob *next = count ? snapshot(client, kind, lanes_of(prediction->present), *space_of(prediction->present)) : NULL;
  if (next && apply(client, kind, changes, count, next)) {
    note_velocity(prediction, next);
    tl_blob_assign(&prediction->present, next);
  }
  tl_blob_release(next);
  tl_blob_assign(&input->outcome, prediction->present);
}

static void correct(tl_client *client, const tl_blob *before) {
  tl_prediction *prediction = &client->messages.prediction;
  double from[LANES_MAX], to[LANES_MAX];
  tl_smoothing_correct(client, prediction->smoothing, motion_of(prediction->kind, before, from),
                       motion_of(prediction->kind, prediction->present, to));
}

static void replay(tl_client *client, const tl_replica *avatar) {
  tl_prediction *prediction = &client->messages.prediction;
  tl_ring *inputs = &client->messages.inputs;
  tl_blob *before = prediction->present;
  prediction->present = tl_blob_retain(prediction->base);
  prediction->must_replay = false;
  for (uint64_t at = inputs->head; at != inputs->tail; at++)
    take_step(client, avatar, tl_ring_at(inputs, tl_sent_input, at));
  bool differs =
      before && memcmp(before->bytes, prediction->present->bytes, avatar->kind->smooth_lanes * sizeof(tl_lane)) != 0;
  client->stats.corrections += differs;
  if (before) correct(client, before);
  if (!before || (prediction->must_snap && differs)) tl_smoothing_snap(prediction->smoothing, avatar->kind->smooth);
  tl_blob_release(before);
  prediction->must_snap = false;
}

static void smooth_step(tl_client *client, const tl_blob *before) {
  tl_prediction *prediction = &client->messages.prediction;
  const tl_kind *kind = prediction->kind;
  uint64_t fields = kind->smooth;
  if (space_of(before)->parent != space_of(prediction->present)->parent) correct(client, before), fields = 0;
  double from[LANES_MAX], to[LANES_MAX];
  tl_smoothing_step(client, prediction->smoothing, prediction->input.kind->index, fields,
                    motion_of(kind, before, from).lanes, motion_of(kind, prediction->present, to).lanes);
}

void tl_prediction_advance(tl_client *client, tl_sent_input *input) {
  tl_prediction *prediction = &client->messages.prediction;
  const tl_replica *avatar = find_avatar(client);
  if (!avatar || !prediction->step || !prediction->base) return;
  prediction->stepped_at = client->messages.now;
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

void tl_prediction_update(tl_client *client, double now) {
  tl_prediction *prediction = &client->messages.prediction;
  tl_client_release_inputs(client, tl_client_begin_frame(client, now));
  const tl_replica *avatar = find_avatar(client);
  if (!avatar && client->stats.avatar) tl_prediction_forget(client);
  if (!prediction->step) tl_blob_assign(&prediction->present, NULL);
  if (!avatar || !prediction->step || !prediction->base) return;
  /* A receipt may have come without its state, and then `base` lacks the inputs that it took away. */
  bool can_replay = prediction->learnt_after == client->messages.inputs.head;
  if ((prediction->must_replay && can_replay) || !prediction->present) replay(client, avatar);
}

void tl_prediction_spaces(const tl_client *client, tl_space spaces[2]) {
  const tl_prediction *prediction = &client->messages.prediction;
  spaces[0] = prediction->base ? *space_of(prediction->base) : (tl_space){0};
  spaces[1] = prediction->present ? *space_of(prediction->present) : (tl_space){0};
}

const tl_lane *tl_prediction_draw(const tl_client *client, const tl_replica *replica, double *values, double *slopes,
                                  tl_space *space) {
  const tl_prediction *prediction = &client->messages.prediction;
  if (!prediction->present || replica->id != client->stats.avatar || replica != find_avatar(client)) return NULL;
  bool is_moving = client->messages.now - prediction->stepped_at < fmax(STANDING_SECONDS, 1.5 / client->tick_rate);
  *space = motion_of(replica->kind, prediction->present, values).space;
  tl_smoothing_draw(client, prediction->smoothing, values);
  for (unsigned i = 0; i < dimensions(replica->kind); i++) slopes[i] = is_moving ? prediction->velocity[i] : 0;
  return lanes_of(prediction->present);
}
