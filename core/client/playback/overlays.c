/* Draws the predicted entities, and the client's own writes until the host's state can take over with no step back. */
#include "client/state.h"

/* With no input for this long, the avatar is drawn as standing. */
#define STANDING_SECONDS 0.1

/* A write that changed nothing brings no keyframe, so the wait for one ends. */
#define KEYFRAME_WAIT_SECONDS 1.0

void tl_predicted_keep_pace(const tl_client *client, double share) {
  for (uint32_t i = 0; share < 1 && i < client->prediction.entities.count; i++) {
    const tl_smoothing *smoothing = client->prediction.entities.items[i]->smoothing;
    double *offsets = tl_offsets(smoothing, TL_OFFSET_PACED);
    for (unsigned lane = 0; lane < smoothing->kind->smooth_lanes; lane++) offsets[lane] *= share;
  }
}

const tl_predicted_state *tl_overlay_prediction(const tl_client *client, const tl_replica *replica, double *values,
                                                double *slopes, tl_space *space) {
  const tl_prediction *prediction = &client->prediction;
  const tl_predicted_state *state = tl_shown_state(replica);
  if (!state && !replica->predicted->is_leaving) return NULL;
  if (state) {
    bool is_moving =
        client->playback.now - prediction->stepped_at < fmax(STANDING_SECONDS, 1.5 / client->host.tick_rate);
    tl_lanes_to_steps(replica->kind, state->lanes, values);
    for (unsigned i = 0; i < tl_position_width(replica->kind); i++)
      slopes[i] = is_moving ? replica->predicted->velocity[i] : 0;
    *space = state->space;
  }
  tl_predicted_keep_pace(client, tl_pace_draw(client, prediction->pace));
  tl_smoothing_draw(client, replica->predicted->smoothing, values);
  return state;
}

bool tl_write_is_overtaken(const tl_pending_write *write, const tl_keyframe *newest) {
  return newest->owner != write->owner || (tl_write_moves(write) && newest->jumped > write->seen);
}

static bool steps_in(const tl_keyframe *keyframe, const tl_kind *kind, uint64_t fields) {
  TL_EACH_BIT (f, fields & kind->smooth)
    if (tl_keyframe_forms(keyframe, kind)[f].mode == TL_STEPPING) return true;
  return false;
}

bool tl_write_is_shown(const tl_client *client, const tl_pending_write *write, const tl_replica *replica, bool drawn) {
  if (!write->lanes || !replica || replica->kind != write->kind) return false;
  const tl_keyframe *newest = tl_node_keyframe(replica->newest);
  if (drawn && client->playback.tick < (double)write->answered) return true;
  /* The path would run on past a last write, if the keyframe that stops it is late. */
  bool awaits_stop = drawn && newest->tick == write->answered && steps_in(newest, write->kind, write->fields);
  if (write->is_undone || tl_write_is_overtaken(write, newest) || (newest->tick >= write->answered && !awaits_stop))
    return false;
  return client->playback.tick <
         (double)write->answered + (KEYFRAME_WAIT_SECONDS + client->stats.rtt) * client->host.tick_rate;
}

uint64_t tl_overlaid_fields(const tl_client *client, const tl_replica *replica) {
  uint64_t fields = 0;
  const tl_pending_write *write;
  for (uint64_t at = replica->last_request; at > client->writes.pending.head; at = write->previous) {
    write = tl_write_at(client, at - 1);
    if (write->fields & ~fields && tl_write_is_shown(client, write, replica, true)) fields |= write->fields;
  }
  return fields;
}

void tl_overlay_writes(const tl_client *client, const tl_replica *replica, bool drawn, double *values,
                       const tl_lane **lanes, tl_lane *room, tl_space *space) {
  const tl_kind *kind = replica->kind;
  uint64_t decided = 0;
  const tl_pending_write *write;
  for (uint64_t at = replica->last_request; at > client->writes.pending.head; at = write->previous) {
    write = tl_write_at(client, at - 1);
    TL_ASSERT(write->id == replica->id && write->previous < at);
    if (!(write->fields & ~decided)) continue;
    bool shows = tl_write_is_shown(client, write, replica, drawn);
    if (shows && *lanes != room) *lanes = memcpy(room, *lanes, kind->lane_count * sizeof *room);
    TL_EACH_BIT (f, shows ? write->fields & ~decided : 0) {
      const tl_field *field = &kind->fields.items[f];
      room[field->lane] = write->lanes[field->lane];
      for (unsigned i = field->lane; kind->smooth >> f & 1 && i < field->lane + field->width; i++)
        values[i] = (double)write->lanes[i].number;
    }
    if (shows && kind->position != TL_NO_FIELD && write->fields & ~decided & 1) *space = write->space;
    /* Once the host's state has taken over from a write, the ones before it are past too. */
    if (shows || !write->is_undone) decided |= write->fields;
  }
}
