/* Brings what is drawn of the predicted entities up to the present without a jump. A step is drawn over the next tick,
 * and a correction fades. Interpolation is about a round trip behind the prediction, so the distance between the two is
 * eased away slowly, when an entity passes from one to the other or changes its parent. */
#include "client/state.h"

/* Beside a round trip: how long the host may take to confirm a despawn, or to send an entity that it has spawned. */
#define GONE_SECONDS 1.0
#define BOARDING_SECONDS 0.75 /* likewise, to answer a change of parent */
#define REPORT_SECONDS 1.0

enum { REPORT_COPIES = 3 };

static void announce(tl_client *client, const tl_replica *replica, tl_event_type type) {
  tl_client_push_event(client, (tl_event){.type = type, .id = replica->id, .kind = replica->kind->name});
}

static void set_withdrawn(tl_client *client, tl_replica *replica, bool is_withdrawn) {
  if (replica->is_announced && replica->is_withdrawn != is_withdrawn)
    announce(client, replica, is_withdrawn ? TL_EVENT_DESPAWN : TL_EVENT_SPAWN);
  replica->is_withdrawn = is_withdrawn;
}

/* The tick at which steps read the entities that are not predicted. */
static double present_tick(const tl_client *client) {
  const tl_prediction *prediction = &client->prediction;
  const tl_progress *present = &prediction->progress[TL_PRESENT];
  uint64_t ahead = prediction->settings.has_ticks ? 0 : present->inputs - prediction->progress[TL_CONFIRMED].inputs;
  return fmax((double)present->tick + (double)ahead, client->playback.tick);
}

/* Eases from one way of drawing an entity to the other. */
static void hand_over(const tl_client *client, tl_predicted *predicted, bool is_leaving) {
  const tl_replica *replica = predicted->replica;
  const tl_predicted_state *state = &predicted->states[is_leaving ? TL_SHOWN : TL_PRESENT];
  double values[2][TL_KIND_LANES_MAX], slopes[TL_KIND_LANES_MAX];
  const tl_node *node = tl_path_evaluate(client, replica, true, client->playback.tick, values[0], slopes);
  tl_lanes_to_steps(replica->kind, state->lanes, values[1]);
  tl_space spaces[] = {tl_node_space(replica, node), state->space};
  tl_smoothing_fade(client, predicted->smoothing);
  if (!tl_motion_change_parent(client, predicted->smoothing, values[is_leaving], spaces[is_leaving],
                               spaces[!is_leaving], client->playback.tick))
    return tl_smoothing_snap(predicted->smoothing, replica->kind->smooth);
  /* A predicted entity is drawn a part of a step behind, and its speed must not waver as it gains or loses that. */
  tl_predicted_keep_pace(client, tl_pace_before_step(client, client->prediction.pace));
  double *paced = tl_offsets(predicted->smoothing, TL_OFFSET_PACED), left = client->prediction.pace->source.left;
  for (unsigned i = 0; i < tl_position_width(replica->kind); i++) {
    if (!is_leaving) paced[i] = spaces[0].parent == spaces[1].parent ? -slopes[i] * left : 0;
    double frame = (client->playback.now - client->prediction.pace->drawn_at) * client->host.tick_rate;
    values[1][i] += paced[i] + slopes[i] * frame;
    if (is_leaving) paced[i] = 0;
  }
  tl_smoothing_ease(client, predicted->smoothing, replica->kind->smooth, values[is_leaving], values[!is_leaving]);
}

void tl_predicted_leave(tl_client *client, tl_predicted *predicted) {
  if (predicted->states[TL_SHOWN].exists && predicted->replica->is_announced && !predicted->replica->is_provisional)
    hand_over(client, predicted, true);
  for (size_t pass = 0; pass < TL_PASSES; pass++) predicted->states[pass].exists = false;
  tl_layers_leave(client, predicted, (int64_t)present_tick(client));
  predicted->is_leaving = true;
}

/* A new avatar is a cut in any case. */
static void appear(tl_client *client, tl_predicted *predicted) {
  tl_replica *replica = predicted->replica;
  if (replica->is_announced && !replica->is_withdrawn && !replica->is_provisional &&
      predicted->role != TL_PREDICTED_AVATAR)
    hand_over(client, predicted, false);
  else
    tl_smoothing_snap(predicted->smoothing, replica->kind->smooth);
  if (replica->is_provisional && !replica->is_announced) replica->is_announced = replica->is_withdrawn = true;
  set_withdrawn(client, replica, false);
  memset(predicted->moved, 0, sizeof predicted->moved);
}

/* Gives the smooth lanes that are shown, in the present's space, and those of the present. */
static void compare(const tl_client *client, tl_predicted *predicted, double *from, double *to) {
  const tl_kind *kind = predicted->replica->kind;
  const tl_predicted_state *shown = &predicted->states[TL_SHOWN], *present = &predicted->states[TL_PRESENT];
  tl_lanes_to_steps(kind, shown->lanes, from);
  tl_lanes_to_steps(kind, present->lanes, to);
  if (shown->space.parent != present->space.parent)
    predicted->boarded_until = client->playback.now + client->stats.rtt + BOARDING_SECONDS;
  if (tl_motion_change_parent(client, predicted->smoothing, from, shown->space, present->space, present_tick(client)))
    return;
  tl_smoothing_snap(predicted->smoothing, kind->smooth);
  memcpy(from, to, kind->smooth_lanes * sizeof *from);
}

/* Without ticks, each kind of input moves the avatar at its own pace. One that only aims does not stop it. */
static void show_own_step(tl_client *client, tl_predicted *avatar, uint32_t source, const double *from,
                          const double *to) {
  tl_prediction *prediction = &client->prediction;
  unsigned width = tl_position_width(avatar->replica->kind);
  if (source < avatar->smoothing->count)
    tl_smoothing_step(client, avatar->smoothing, source, avatar->replica->kind->smooth, from, to);
  if (memcmp(from, to, width * sizeof *from) != 0) prediction->mover = source; /* NOLINT: both are whole numbers */
  for (unsigned i = 0; prediction->mover == source && i < width; i++) avatar->velocity[i] = to[i] - from[i];
  if (prediction->mover != source) return;
  prediction->stepped_at = client->playback.now;
  tl_layers_measure(client, avatar);
}

static void show_step(tl_client *client, tl_predicted *predicted, uint32_t source) {
  double from[TL_KIND_LANES_MAX], to[TL_KIND_LANES_MAX];
  compare(client, predicted, from, to);
  if (!client->prediction.settings.has_ticks) return show_own_step(client, predicted, source, from, to);
  tl_smoothing_add_paced(client, predicted->smoothing, &predicted->distance, from, to);
  for (unsigned i = 0; i < tl_position_width(predicted->replica->kind); i++) {
    predicted->moved[i] += to[i] - from[i];
    if (source == TL_END_OF_TICK) predicted->velocity[i] = predicted->moved[i], predicted->moved[i] = 0;
  }
  if (source == TL_END_OF_TICK) tl_layers_measure(client, predicted);
}

static void count_correction(tl_client *client, const tl_kind *kind, unsigned field) {
  tl_prediction *prediction = &client->prediction;
  uint32_t i = 0;
  for (const tl_correction_count *counts = prediction->corrections.items; i < prediction->corrections.count; i++)
    if (counts[i].kind == kind->index && counts[i].field == field) break;
  if (i == TL_CORRECTION_COUNTS_MAX ||
      (i == prediction->corrections.count &&
       !tl_push(&client->memory, &prediction->corrections, ((tl_correction_count){kind->index, (uint16_t)field, 0}))))
    return;
  prediction->corrections.items[i].count++;
  prediction->reports_owed = REPORT_COPIES;
}

/* Returns whether its motion has changed. */
static bool show_correction(tl_client *client, tl_predicted *predicted) {
  const tl_kind *kind = predicted->replica->kind;
  const tl_predicted_state *shown = &predicted->states[TL_SHOWN], *present = &predicted->states[TL_PRESENT];
  /* An outage may hold the host's answer up for longer. */
  if (predicted->states[TL_CONFIRMED].exists && predicted->states[TL_CONFIRMED].space.parent != present->space.parent)
    predicted->boarded_until = client->playback.now + client->stats.rtt + BOARDING_SECONDS;
  uint64_t fields = tl_fields_differing(kind, shown->lanes, present->lanes) & predicted->compared;
  if (!fields && shown->space.parent == present->space.parent) return false;
  TL_EACH_BIT (f, fields) count_correction(client, kind, (unsigned)f);
  double from[TL_KIND_LANES_MAX], to[TL_KIND_LANES_MAX];
  tl_smoothing_fade(client, predicted->smoothing);
  /* That comes from guessing where a moving parent would be, and may be metres. */
  bool is_boarding = shown->space.parent == present->space.parent && client->playback.now < predicted->boarded_until;
  compare(client, predicted, from, to);
  if (is_boarding && fields & tl_placing_fields(kind))
    tl_smoothing_ease(client, predicted->smoothing, kind->smooth, from, to);
  else
    tl_smoothing_correct(client, predicted->smoothing, from, to);
  if (predicted->must_snap && fields & kind->smooth) tl_smoothing_snap(predicted->smoothing, kind->smooth);
  return fields & kind->smooth;
}

/* As in playback, spawns come before events, and despawns after them. Returns whether any motion was corrected. */
static bool show(tl_client *client, uint32_t source, bool is_correction) {
  const tl_predicted_list *entities = &client->prediction.entities;
  bool is_corrected = false;
  for (uint32_t i = 0; i < entities->count; i++) {
    tl_predicted *predicted = entities->items[i];
    if (!predicted->states[TL_PRESENT].exists) continue;
    if (!predicted->states[TL_SHOWN].exists)
      appear(client, predicted);
    else if (is_correction)
      is_corrected |= show_correction(client, predicted);
    else
      show_step(client, predicted, source);
    predicted->must_snap &= !is_correction;
    tl_predicted_copy(predicted, TL_SHOWN, TL_PRESENT);
  }
  tl_layers_show(client);
  for (uint32_t i = 0; i < entities->count; i++) {
    tl_predicted *predicted = entities->items[i];
    if (predicted->states[TL_PRESENT].exists || predicted->is_leaving) continue;
    is_corrected |= predicted->states[TL_SHOWN].exists;
    predicted->states[TL_SHOWN].exists = false;
    set_withdrawn(client, predicted->replica, true);
  }
  return is_corrected;
}

void tl_prediction_show_step(tl_client *client, uint32_t source) {
  tl_prediction *prediction = &client->prediction;
  if (!prediction->entities.count) return;
  if (prediction->settings.has_ticks) prediction->stepped_at = client->playback.now;
  tl_predicted_keep_pace(client, tl_pace_before_step(client, prediction->pace));
  show(client, source, false);
  if (prediction->settings.has_ticks)
    tl_predicted_keep_pace(client, tl_pace_after_step(client, prediction->pace, source == TL_END_OF_TICK));
}

void tl_prediction_show_correction(tl_client *client) { client->stats.corrections += show(client, 0, true); }

/* An entity that the prediction despawned stays hidden while the playback catches up. If the host has kept it, it comes
 * back. So does one that was withdrawn before the host's copy came. */
static bool is_finished(const tl_client *client, const tl_predicted *predicted) {
  const tl_replica *replica = predicted->replica;
  if (predicted->is_leaving)
    return !tl_smoothing_is_easing(client, predicted->smoothing) && !tl_layers_are_drawn(predicted);
  if (predicted->states[TL_CONFIRMED].exists || predicted->states[TL_PRESENT].exists || replica->ended != INT64_MAX)
    return false;
  double waited =
      (double)(client->prediction.progress[TL_CONFIRMED].tick - predicted->alive_tick) / client->host.tick_rate;
  return waited > GONE_SECONDS + client->stats.rtt || (!replica->is_provisional && predicted->despawned == INT64_MAX);
}

static void report_corrections(tl_client *client) {
  tl_prediction *prediction = &client->prediction;
  if (!prediction->reports_owed || client->playback.now - prediction->reported_at < REPORT_SECONDS ||
      client->stats.connection != TL_CONNECTED)
    return;
  uint8_t bytes[TL_CORRECTION_COUNTS_MAX * TL_CORRECTION_COUNT_BYTES_MAX + TL_MESSAGE_HEAD_ROOM] = {0};
  tl_writer writer = {.bytes = bytes};
  tl_code_message_type(TL_WRITING(&writer), TL_MESSAGE_CORRECTIONS);
  for (uint32_t i = 0; i <= prediction->corrections.count; i++)
    tl_code_correction_count(TL_WRITING(&writer),
                             i < prediction->corrections.count ? &prediction->corrections.items[i] : NULL,
                             client->host.schema);
  tl_unreliable_append(&client->memory, &client->send.unreliable, bytes, tl_whole_bytes(writer.bits));
  prediction->reported_at = client->playback.now;
  prediction->reports_owed--;
}

void tl_prediction_sweep(tl_client *client) {
  const tl_predicted_list *entities = &client->prediction.entities;
  for (uint32_t i = entities->count; i--;) {
    tl_replica *replica = entities->items[i]->replica;
    if (!is_finished(client, entities->items[i])) continue;
    tl_predicted_destroy(client, entities->items[i]);
    if (replica->is_provisional)
      set_withdrawn(client, replica, true), tl_replica_end_provisional(client, replica);
    else if (replica->ended == INT64_MAX)
      set_withdrawn(client, replica, false);
  }
  report_corrections(client);
}
