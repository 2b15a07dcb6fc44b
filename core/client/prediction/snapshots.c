/* Server reconciliation. A snapshot is a tick, the inputs that the host had applied by then, and the entities to
 * predict. Where the client lacks an entity's keyframe, it takes its own prediction for that tick instead. */
#include "client/state.h"

/* Beside a round trip: how long a large value may take to come, after the state that it belongs to. */
#define BULK_SECONDS 1.0

/* ---- As packets come ---- */

/* The replica in a slot, and its keyframe for that tick if the client has it. */
static tl_replica *find_listed(const tl_client *client, uint64_t slot, uint64_t keyframe, int64_t tick,
                               const tl_node **node) {
  tl_replica *replica = tl_replica_in(client, slot);
  *node = replica ? tl_replica_node_at(replica, (double)tick) : NULL;
  if (!replica) return NULL;
  int64_t age = tick - tl_node_keyframe(*node)->tick;
  int64_t most = keyframe == TL_KEYFRAME_DELIVERED ? INT64_MAX
                 : keyframe == TL_KEYFRAME_NONE    ? -1
                                                   : tl_max((int64_t)keyframe - TL_KEYFRAME_NONE, 0);
  if (age < 0 || age > most || replica->awaited) *node = NULL;
  return replica;
}

/* Without ticks, the head names the avatar alone. It is kept in the same form as a list. */
static size_t list_avatar(const tl_input_ack *ack, uint8_t *bytes) {
  tl_writer writer = {.bytes = bytes};
  tl_code_predicted_head(TL_WRITING(&writer), &(tl_predicted_head){0});
  uint64_t keyframe = ack->avatar_age ? TL_KEYFRAME_NONE + ack->avatar_age : TL_KEYFRAME_OF_THIS_TICK;
  tl_code_predicted_entry(
      TL_WRITING(&writer),
      &(tl_predicted_entry){ack->avatar_slot - 1, keyframe, .role = TL_PREDICTED_AVATAR, .kept = ack->avatar_kept});
  tl_code_predicted_entry(TL_WRITING(&writer), NULL);
  return tl_whole_bytes(writer.bits);
}

void tl_prediction_take_head(tl_client *client, const tl_head *head, uint64_t inputs) {
  tl_prediction_snapshot *snapshot = &client->prediction.snapshot;
  const tl_input_ack *ack = &head->input_ack;
  /* A later packet of the same tick may bring keyframes that were missing. */
  snapshot->is_new |= head->tick == snapshot->tick && head->body == TL_BODY_RECORDS;
  if (client->prediction.settings.has_ticks ? !ack->predicted_size : !ack->avatar_slot) return;
  uint8_t room[TL_PREDICTED_ENTRY_BYTES_MAX] = {0};
  tl_reader list = {.bytes = ack->predicted, .size = ack->predicted_size};
  if (!list.size) list = (tl_reader){.bytes = room, .size = list_avatar(ack, room)};

  tl_predicted_head list_head = {0};
  tl_predicted_entry entry = {0};
  tl_id avatar = 0;
  tl_code_predicted_head(TL_READING(&list), &list_head);
  for (uint64_t slot = 0; tl_code_predicted_entry(TL_READING(&list), &entry) && !list.failed; slot++) {
    const tl_node *node;
    const tl_replica *replica = find_listed(client, slot += entry.gap, entry.keyframe, head->tick, &node);
    if (entry.role == TL_PREDICTED_AVATAR)
      avatar = node || (replica && replica->id == client->stats.avatar) ? replica->id : 0;
  }
  if (list.failed || (!avatar && !ack->predicted_size)) return;
  /* The inputs since the last snapshot have moved another avatar, or none. */
  client->prediction.must_replay |= avatar != client->stats.avatar;
  client->stats.avatar = avatar;
  snapshot->list.count = 0;
  snapshot->is_new = tl_append(&client->memory, &snapshot->list, list.bytes, list.size);
  snapshot->tick = head->tick;
  snapshot->inputs = inputs;
  snapshot->head = list_head;
}

/* ---- Taking one in ---- */

static const tl_logged_input *logged_at(const tl_client *client, uint64_t position) {
  return tl_ring_at(&client->prediction.inputs, tl_logged_input, position);
}

/* The last tick for which the host's avatar has had its step for good. The later ones were made up, and the host will
 * take them back for the inputs that are on their way. */
static int64_t lasting_through(const tl_client *client) {
  const tl_prediction *prediction = &client->prediction;
  const tl_prediction_snapshot *snapshot = &prediction->snapshot;
  int64_t through = snapshot->tick - (int64_t)snapshot->head.lag,
          final = snapshot->tick - (int64_t)snapshot->head.final_lag;
  if (snapshot->inputs == prediction->inputs.tail || !logged_at(client, snapshot->inputs)->tick) return through;
  return tl_clamp(logged_at(client, snapshot->inputs)->tick - 1, final, through);
}

static bool is_placed(const tl_client *client, const tl_replica *replica, const tl_node *node) {
  tl_pose pose = {.space = tl_node_space(replica, node)};
  return tl_pose_to_world(client, NULL, client->playback.tick, &pose) != TL_UNPLACED;
}

/* Goes through the list. With `takes`, it adds the entities that are new, and takes the other players' inputs. Returns
 * whether the client lacks a listed entity altogether. */
static bool read_list(tl_client *client, bool takes) {
  tl_prediction *prediction = &client->prediction;
  const tl_prediction_snapshot *snapshot = &prediction->snapshot;
  tl_reader list = {.bytes = snapshot->list.items, .size = snapshot->list.count};
  bool lacks_any = false, is_made_up = lasting_through(client) < snapshot->tick - (int64_t)snapshot->head.lag;
  tl_predicted_entry entry = {0};
  tl_code_predicted_head(TL_READING(&list), &(tl_predicted_head){0});
  for (uint64_t slot = 0; tl_code_predicted_entry(TL_READING(&list), &entry); slot++) {
    const tl_node *node;
    tl_replica *replica = find_listed(client, slot += entry.gap, entry.keyframe, snapshot->tick, &node);
    lacks_any |= !replica;
    if (!replica || (entry.role == TL_PREDICTED_AVATAR && !prediction->steps.functions.step)) continue;
    /* Until a new parent has come, the prediction goes on in the old space. */
    if (node && !is_placed(client, replica, node)) node = NULL;
    if (takes && node && !replica->predicted && !tl_prediction_add(client, replica)) tl_client_out_of_memory(client);
    tl_predicted *predicted = replica->predicted;
    if (!predicted) continue;
    predicted->is_listed = true;
    predicted->news =
        is_made_up && entry.role == TL_PREDICTED_AVATAR && predicted->states[TL_CONFIRMED].exists ? NULL : node;
    if (!takes || !predicted->news) continue;
    predicted->role = entry.role;
    tl_layers_confirm(client, predicted, entry.kept);
    if (entry.role == TL_PREDICTED_PLAYER) predicted->input = entry.input;
    predicted->states[TL_CONFIRMED].through = snapshot->tick - predicted->input.tick;
  }
  return lacks_any;
}

/* An entity that the host no longer lists is predicted until the playback can draw it. */
static bool can_leave(const tl_client *client, const tl_replica *replica) {
  return !replica->is_provisional && !replica->awaited && (double)replica->began <= client->playback.tick;
}

/* Whether the confirmed state must be run up to the snapshot, as some of it will not be replaced. */
static bool must_run(const tl_client *client, bool lacks_any) {
  const tl_prediction *prediction = &client->prediction;
  bool must = prediction->steps.functions.simulation.advance;
  for (uint32_t i = 0; i < prediction->entities.count; i++) {
    const tl_predicted *predicted = prediction->entities.items[i];
    if (predicted->is_listed)
      must |= !predicted->news || tl_node_keyframe(predicted->news)->apart;
    else if (!predicted->is_leaving)
      must |= predicted->replica->is_provisional ? lacks_any : !can_leave(client, predicted->replica);
  }
  return must && prediction->has_confirmed;
}

/* A change of parent sets `jumped` too, but is no teleport. */
static bool has_teleported(const tl_predicted *predicted) {
  bool has_jumped = false;
  for (const tl_node *node = predicted->news; node && tl_node_keyframe(node)->jumped > predicted->jumped;
       node = node->older) {
    if (tl_node_keyframe(node)->parent != predicted->parent) return false;
    has_jumped = true;
  }
  return has_jumped;
}

/* A large value comes apart from its state, and until it does, the one that was predicted stands. */
static bool awaits_value(const tl_client *client, const tl_predicted *predicted, unsigned field) {
  const tl_bulk_field *bulk = predicted->replica->bulk;
  double waited = (double)(client->prediction.snapshot.tick - predicted->bulk_changed) / client->host.tick_rate;
  return tl_node_keyframe(predicted->news)->apart >> field & 1 && predicted->states[TL_CONFIRMED].exists &&
         (!bulk || bulk[field].shown_tick < predicted->bulk_changed) && waited < BULK_SECONDS + client->stats.rtt;
}

static void take_news(const tl_client *client, tl_predicted *predicted) {
  const tl_kind *kind = predicted->replica->kind;
  const tl_keyframe *keyframe = tl_node_keyframe(predicted->news);
  tl_predicted_state *state = &predicted->states[TL_CONFIRMED];
  tl_lane lanes[TL_KIND_LANES_MAX];
  tl_replica_lanes(predicted->replica, predicted->news, lanes);
  tl_predicted_see(predicted, keyframe->audience);
  TL_EACH_BIT (f, kind->bulk) {
    unsigned lane = kind->fields.items[f].lane;
    if (!awaits_value(client, predicted, (unsigned)f)) tl_blob_assign(&state->lanes[lane].blob, lanes[lane].blob);
    lanes[lane] = state->lanes[lane];
  }
  memcpy(state->lanes, lanes, kind->lane_count * sizeof *lanes);
  /* The host's first word of a predicted spawn has the jump of its birth. */
  predicted->must_snap |= predicted->jumped && state->exists && has_teleported(predicted);
  predicted->jumped = keyframe->jumped;
  predicted->parent = keyframe->parent;
  predicted->is_leaving = false;
  state->space = tl_node_space(predicted->replica, predicted->news);
  state->owner = keyframe->owner;
  state->first_tick = 0;
  state->exists = true;
}

/* Whether the host still has an entity that the confirmed state has despawned. What that left behind is then wrong. */
static bool has_ended_early(const tl_predicted_list *entities) {
  for (uint32_t i = 0; i < entities->count; i++) {
    const tl_predicted *predicted = entities->items[i];
    if (predicted->is_listed && predicted->news && !predicted->states[TL_CONFIRMED].exists &&
        predicted->despawned != INT64_MAX)
      return true;
  }
  return false;
}

static void take_absence(tl_client *client, tl_predicted *predicted, bool lacks_any) {
  bool *exists = &predicted->states[TL_CONFIRMED].exists;
  if (predicted->replica->is_provisional)
    *exists &= lacks_any;
  else if (!predicted->states[TL_PRESENT].exists)
    *exists = false;
  else if (can_leave(client, predicted->replica) && predicted->replica->began <= client->prediction.snapshot.tick)
    tl_predicted_leave(client, predicted);
}

static void keep_last_input(tl_client *client) {
  tl_prediction *prediction = &client->prediction;
  tl_progress *confirmed = &prediction->progress[TL_CONFIRMED];
  for (uint64_t at = prediction->snapshot.inputs; prediction->settings.steady_input && at > confirmed->inputs; at--) {
    const tl_logged_input *input = logged_at(client, at - 1);
    if (tl_message_unpack(&client->memory, client->host.input_types, input->bytes, input->size, &prediction->input) &&
        prediction->input.kind->index + 1U == prediction->settings.steady_input)
      return tl_last_input_keep(&confirmed->last, &prediction->input, input->tick);
  }
}

static void take_snapshot(tl_client *client) {
  tl_prediction *prediction = &client->prediction;
  const tl_prediction_snapshot *snapshot = &prediction->snapshot;
  const tl_simulation *physics = &prediction->steps.functions.simulation;
  const tl_predicted_list *entities = &prediction->entities;
  for (uint32_t i = 0; i < entities->count; i++) entities->items[i]->is_listed = false;
  bool lacks_any = read_list(client, false);
  int64_t through = lasting_through(client);
  if (physics->save && prediction->has_confirmed) {
    physics->save(physics->context, TL_PRESENT_SLOT);
    physics->restore(physics->context, TL_CONFIRMED_SLOT);
  }
  prediction->pass = TL_CONFIRMED;
  if (must_run(client, lacks_any)) tl_prediction_run(client, snapshot->tick, snapshot->inputs, through);
  prediction->pass = TL_PRESENT;
  if (physics->save) physics->save(physics->context, TL_CONFIRMED_SLOT);

  read_list(client, true);
  lacks_any = lacks_any && !has_ended_early(entities);
  for (uint32_t i = 0; i < entities->count; i++) {
    tl_predicted *predicted = entities->items[i];
    if (!predicted->is_listed && !predicted->is_leaving) take_absence(client, predicted, lacks_any);
    if (predicted->is_listed && predicted->news) take_news(client, predicted);
    if (predicted->states[TL_CONFIRMED].exists || predicted->states[TL_PRESENT].exists)
      predicted->alive_tick = snapshot->tick;
  }
  keep_last_input(client);
  tl_progress *confirmed = &prediction->progress[TL_CONFIRMED];
  confirmed->tick = snapshot->tick;
  confirmed->inputs = prediction->inputs.head = snapshot->inputs;
  confirmed->through = through;
  prediction->must_replay |= !prediction->has_confirmed;
  prediction->has_confirmed = true;
  tl_effects_confirm(client);
}

/* Whether the present went through the confirmed state. The checkpoints before that one are dropped. */
static bool was_predicted(tl_client *client) {
  tl_prediction *prediction = &client->prediction;
  const tl_progress *confirmed = &prediction->progress[TL_CONFIRMED];
  bool has_ticks = prediction->settings.has_ticks;
  for (tl_ring *checkpoints = &prediction->checkpoints; checkpoints->head != checkpoints->tail; checkpoints->head++) {
    const tl_checkpoint *point = tl_ring_at(checkpoints, tl_checkpoint, checkpoints->head);
    if (has_ticks ? point->tick < confirmed->tick : point->inputs < confirmed->inputs) continue;
    return (!has_ticks || point->tick == confirmed->tick) && point->inputs == confirmed->inputs &&
           point->hash == tl_prediction_hash(client, TL_CONFIRMED);
  }
  return false;
}

static void replay(tl_client *client) {
  tl_prediction *prediction = &client->prediction;
  const tl_simulation *physics = &prediction->steps.functions.simulation;
  const tl_progress *confirmed = &prediction->progress[TL_CONFIRMED];
  int64_t tick = prediction->progress[TL_PRESENT].tick;
  prediction->progress[TL_PRESENT] = *confirmed;
  for (uint32_t i = 0; i < prediction->entities.count; i++)
    tl_predicted_copy(prediction->entities.items[i], TL_PRESENT, TL_CONFIRMED);
  if (physics->restore) physics->restore(physics->context, TL_CONFIRMED_SLOT);
  tl_ring *checkpoints = &prediction->checkpoints;
  checkpoints->head = checkpoints->tail;
  if (tl_ring_reserve(&client->memory, checkpoints, tl_checkpoint, 1))
    *tl_ring_at(checkpoints, tl_checkpoint, checkpoints->tail++) =
        (tl_checkpoint){confirmed->tick, confirmed->inputs, tl_prediction_hash(client, TL_CONFIRMED)};
  tl_effects_unclaim(client);
  prediction->is_replaying = true;
  tl_prediction_run(client, tick, prediction->inputs.tail, INT64_MAX);
  prediction->is_replaying = prediction->must_replay = false;
  tl_prediction_show_correction(client);
}

void tl_prediction_reconcile(tl_client *client) {
  tl_prediction *prediction = &client->prediction;
  tl_prediction_snapshot *snapshot = &prediction->snapshot;
  const tl_simulation *physics = &prediction->steps.functions.simulation;
  if (!snapshot->is_new || snapshot->inputs < prediction->inputs.head) return;
  snapshot->is_new = false;
  take_snapshot(client);
  if (!was_predicted(client) || prediction->must_replay) return replay(client);
  if (physics->restore) physics->restore(physics->context, TL_PRESENT_SLOT);
  if (!prediction->settings.has_ticks) prediction->progress[TL_PRESENT].tick = snapshot->tick;
  for (uint32_t i = 0; i < prediction->entities.count; i++) prediction->entities.items[i]->must_snap = false;
}
