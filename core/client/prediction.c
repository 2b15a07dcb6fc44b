/* Runs the avatar ahead of the host. When the host's state after an input differs from what was predicted for it, the
 * later inputs are replayed from that state. Both sides round after every step, so the same step never differs. */
#include "base/series.h"
#include "client/client.h"

/* With no input for this long, the avatar is drawn as standing. */
#define STANDING_SECONDS 0.1

enum { LANES_MAX = TL_FIELDS_MAX * TL_WIDTH_MAX };

static tl_lane *lanes_of(const tl_blob *blob) { return (tl_lane *)blob->bytes; }

static unsigned dimensions(const tl_kind *kind) {
  return kind->position == TL_NO_FIELD ? 0 : kind->fields.items[0].width;
}

/* Bulk fields are not predicted, and their lanes stay empty. One lane more keeps the blob from being empty. */
static tl_blob *snapshot(tl_client *client, const tl_kind *kind, const tl_lane *lanes) {
  tl_blob *blob;
  if (!tl_blob_create(&client->memory, NULL, (kind->lane_count + 1U) * sizeof *lanes, &blob)) return NULL;
  memcpy(blob->bytes, lanes, kind->lane_count * sizeof *lanes);
  TL_EACH_BIT (f, kind->bulk) lanes_of(blob)[kind->fields.items[f].lane].number = 0;
  return blob;
}

static void forget_outcomes(tl_client *client) {
  tl_ring *inputs = &client->post.inputs;
  for (uint64_t at = inputs->head; at != inputs->tail; at++)
    tl_blob_assign(&tl_ring_at(inputs, tl_sent_input, at)->outcome, NULL);
}

void tl_prediction_forget(tl_client *client) {
  tl_prediction *prediction = &client->post.prediction;
  forget_outcomes(client);
  tl_blob_assign(&prediction->base, NULL);
  tl_blob_assign(&prediction->present, NULL);
  memset(prediction->error, 0, sizeof prediction->error);
  client->stats.avatar = 0;
}

void tl_client_predict(tl_client *client, tl_step *step, void *context) {
  tl_prediction *prediction = &client->post.prediction;
  prediction->step = step;
  prediction->context = context;
  prediction->must_replay = prediction->must_snap = true;
}

static const tl_replica *find_avatar(const tl_client *client) {
  const tl_replica *avatar = client->stats.avatar ? tl_replica_find(client, client->stats.avatar) : NULL;
  return avatar && avatar->ended == INT64_MAX && avatar->kind == client->post.prediction.kind ? avatar : NULL;
}

void tl_prediction_learn(tl_client *client, const tl_replica *avatar) {
  tl_prediction *prediction = &client->post.prediction;
  const tl_key *key = tl_node_key(avatar->newest);
  if (find_avatar(client) != avatar) tl_prediction_forget(client);
  client->stats.avatar = avatar->id;
  prediction->kind = avatar->kind;
  tl_blob *truth = snapshot(client, avatar->kind, key->lanes);
  if (truth && !tl_blob_equal(truth, prediction->base)) {
    tl_blob_assign(&prediction->base, truth);
    forget_outcomes(client);
    prediction->must_replay = true;
    prediction->must_snap |= key->jumped != prediction->jumped;
  }
  prediction->jumped = key->jumped;
  tl_blob_release(truth);
}

static const tl_state *read_avatar(tl_client *client, const tl_replica *avatar, const tl_blob *from) {
  const tl_kind *kind = avatar->kind;
  const tl_key *key = tl_node_key(avatar->newest);
  tl_lane lanes[LANES_MAX];
  double steps[LANES_MAX];
  memcpy(lanes, from->bytes, kind->lane_count * sizeof *lanes);
  for (unsigned i = 0; i < kind->smooth_lanes; i++) steps[i] = (double)lanes_of(from)[i].number;
  TL_EACH_BIT (f, kind->bulk) {
    unsigned lane = kind->fields.items[f].lane;
    lanes[lane].blob = avatar->bulk ? avatar->bulk[f].shown : key->lanes[lane].blob;
  }
  tl_reading *reading = &client->post.prediction.reading;
  if (!tl_reading_fill(&client->memory, reading, kind, kind->visible[key->audience], steps, lanes)) return NULL;
  reading->state.id = avatar->id;
  reading->state.owner = key->owner;
  reading->state.parent = key->parent;
  return &reading->state;
}

/* As on the host, one bad change undoes them all. */
static bool apply(tl_client *client, const tl_kind *kind, const tl_field_value *changes, size_t count, tl_lane *lanes) {
  for (size_t i = 0; i < count && i < TL_CHANGES_MAX; i++) {
    int f = tl_kind_find(kind, changes[i].name);
    if (f == TL_NO_FIELD || kind->bulk >> f & 1) continue;
    const tl_field *field = &kind->fields.items[f];
    if (tl_value_to_lanes(&client->memory, field, &changes[i].value, lanes + field->lane, NULL) != TL_OK) return false;
    for (unsigned j = field->lane; kind->smooth >> f & 1 && j < field->lane + field->width; j++)
      lanes[j].number = tl_steps_of(field, lanes[j].number);
  }
  return true;
}

static void take_step(tl_client *client, const tl_replica *avatar, tl_sent_input *input) {
  tl_prediction *prediction = &client->post.prediction;
  const tl_kind *kind = avatar->kind;
  const tl_state *state = read_avatar(client, avatar, prediction->present);
  const tl_state *command =
      tl_message_unpack(&client->memory, client->post.input_types, input->bytes, input->size, &prediction->input);
  tl_field_value changes[TL_CHANGES_MAX];
  prediction->is_stepping = true;
  size_t count =
      state && command ? prediction->step(prediction->context, state, command, 1 / client->tick_rate, changes) : 0;
  prediction->is_stepping = false;
  tl_blob *next = count ? snapshot(client, kind, lanes_of(prediction->present)) : NULL;
  if (next && apply(client, kind, changes, count, lanes_of(next))) {
    for (unsigned i = 0; i < dimensions(kind); i++)
      prediction->velocity[i] = (double)(lanes_of(next)[i].number - lanes_of(prediction->present)[i].number);
    tl_blob_assign(&prediction->present, next);
  }
  tl_blob_release(next);
  tl_blob_assign(&input->outcome, prediction->present);
}

/* What is drawn stays where it was, and the difference becomes an error that fades. */
static void absorb(tl_client *client, const tl_kind *kind, const tl_blob *before) {
  tl_prediction *prediction = &client->post.prediction;
  const tl_lane *old = lanes_of(before), *now = lanes_of(prediction->present);
  client->stats.corrections += memcmp(old, now, kind->smooth_lanes * sizeof *old) != 0;
  double squared = 0;
  for (unsigned i = 0; i < dimensions(kind); i++) {
    prediction->error[i] += (double)(old[i].number - now[i].number);
    squared += tl_square(prediction->error[i] / kind->fields.items[0].per_unit);
  }
  if (prediction->must_snap || sqrt(squared) > client->report.snap_distance)
    memset(prediction->error, 0, sizeof prediction->error);
}

static void replay(tl_client *client, const tl_replica *avatar) {
  tl_prediction *prediction = &client->post.prediction;
  tl_ring *inputs = &client->post.inputs;
  tl_blob *before = prediction->present;
  prediction->present = tl_blob_retain(prediction->base);
  prediction->must_replay = false;
  for (uint64_t at = inputs->head; at != inputs->tail; at++)
    take_step(client, avatar, tl_ring_at(inputs, tl_sent_input, at));
  if (before) absorb(client, avatar->kind, before);
  tl_blob_release(before);
  prediction->must_snap = false;
}

void tl_prediction_advance(tl_client *client, tl_sent_input *input) {
  tl_prediction *prediction = &client->post.prediction;
  const tl_replica *avatar = find_avatar(client);
  if (!avatar || !prediction->step || !prediction->base) return;
  prediction->stepped_at = client->post.now;
  /* A replay that is due comes with the next frame, which then compares like with like. */
  if (prediction->present)
    take_step(client, avatar, input);
  else
    replay(client, avatar);
}

void tl_prediction_update(tl_client *client, double now) {
  tl_prediction *prediction = &client->post.prediction;
  double elapsed = now - client->post.now, fade = client->report.fade_ms / 1000.0;
  client->post.now = now;
  const tl_replica *avatar = find_avatar(client);
  if (!avatar && client->stats.avatar) tl_prediction_forget(client);
  if (!prediction->step) tl_blob_assign(&prediction->present, NULL);
  if (!avatar || !prediction->step || !prediction->base) return;
  for (unsigned i = 0; i < 3; i++)
    prediction->error[i] *= fade > 0 && fabs(prediction->error[i]) > 1e-3 ? tl_decay(fmax(elapsed, 0) / fade) : 0;
  if (prediction->must_replay || !prediction->present) replay(client, avatar);
}

const tl_lane *tl_prediction_draw(const tl_client *client, const tl_replica *replica, double *values, double *slopes) {
  const tl_prediction *prediction = &client->post.prediction;
  if (!prediction->present || replica->id != client->stats.avatar || replica != find_avatar(client)) return NULL;
  const tl_lane *lanes = lanes_of(prediction->present);
  bool is_moving = client->post.now - prediction->stepped_at < fmax(STANDING_SECONDS, 1.5 / client->tick_rate);
  for (unsigned i = 0; i < replica->kind->smooth_lanes; i++) values[i] = (double)lanes[i].number;
  for (unsigned i = 0; i < dimensions(replica->kind); i++)
    values[i] += prediction->error[i], slopes[i] = is_moving ? prediction->velocity[i] : 0;
  return lanes;
}
