/* Predicts the client's own writes. A lone write, or one on every frame, is drawn at once. A run of one write a tick is
 * smoothed as the avatar's predicted steps are. */
#include "client/state.h"

/* A write continues a run if it comes within this many ticks and a frame of the last. */
#define RUN_TICKS 1.5
/* A run's frames may have one write each for this long, and it still counts as one of a write a tick. */
#define STEPPED_SECONDS 1.0

static tl_written_motion *create(tl_client *client, const tl_kind *kind, tl_space space) {
  size_t head = sizeof(tl_written_motion) + kind->smooth_count * sizeof(tl_written_field);
  tl_written_motion *written = tl_allocate(&client->memory, head + kind->smooth_lanes * sizeof(double));
  tl_smoothing *smoothing = written ? tl_smoothing_create(client, kind, kind->smooth_count) : NULL;
  if (!smoothing) return tl_release(written), NULL;
  *written = (tl_written_motion){smoothing, (double *)((char *)written + head), space, .drawn_at = -HUGE_VAL};
  for (unsigned f = 0; f < kind->smooth_count; f++) written->fields[f].at = -HUGE_VAL;
  return written;
}

/* Notes a write of the field, and returns whether it is one of a run. */
static bool is_step(const tl_client *client, tl_written_field *field) {
  double now = client->playback.now, gap = (now - field->at) * client->host.tick_rate;
  double frame = (now - client->playback.last_frame) * client->host.tick_rate;
  bool is_in_run = gap < RUN_TICKS + frame;
  bool skips_frames = field->at < client->playback.last_frame && gap >= 0.5, shares_frame = gap == 0 && frame > 1;
  if (is_in_run && (skips_frames || shares_frame)) field->stepped_until = now + STEPPED_SECONDS;
  field->at = now;
  return is_in_run && now < field->stepped_until;
}

/* A game that moves on from a sample has written the error into its position, and must not get it twice. */
static void drop_written_error(tl_written_motion *written, const double *values) {
  double *error = written->smoothing->error, from_written = 0, from_drawn = 0;
  unsigned width = written->smoothing->kind->fields.items->width;
  for (unsigned i = 0; i < width; i++) {
    from_written += tl_square(values[i] - written->lanes[i]);
    from_drawn += tl_square(values[i] - written->lanes[i] - error[i]);
  }
  for (unsigned i = 0; from_drawn < from_written && i < width; i++) written->lanes[i] += error[i], error[i] = 0;
}

/* Out of memory, the write is shown without smoothing. */
static void smooth_write(tl_client *client, tl_replica *replica, const tl_pending_write *write) {
  const tl_kind *kind = replica->kind;
  if (!replica->written) replica->written = create(client, kind, write->space);
  tl_written_motion *written = replica->written;
  if (!written) return;
  TL_ASSERT(write->lanes && write->kind == kind);
  double values[TL_KIND_LANES_MAX];
  memcpy(values, written->lanes, kind->smooth_lanes * sizeof *values);
  uint64_t steps = 0;
  TL_EACH_BIT (f, write->fields & kind->smooth) {
    const tl_field *field = &kind->fields.items[f];
    for (unsigned i = field->lane; i < field->lane + field->width; i++) values[i] = (double)write->lanes[i].number;
    if (is_step(client, &written->fields[f]) && write->owner == client->stats.id) steps |= TL_BIT(f);
  }
  if (tl_write_moves(write)) {
    written->has_moved = true;
    if (tl_is_same_space(written->space, write->space)) {
      drop_written_error(written, values);
    } else {
      tl_written_change_space(client, written, values, write->space);
      memcpy(written->lanes, values, kind->fields.items->width * sizeof *values);
    }
  }
  TL_EACH_BIT (f, steps) tl_smoothing_step(client, written->smoothing, (uint32_t)f, TL_BIT(f), written->lanes, values);
  memcpy(written->lanes, values, kind->smooth_lanes * sizeof *values);
}

/* While a parent is not shown, states give the world's position, which the host would take for one in the parent. */
static bool hides_parent(const tl_client *client, const tl_replica *replica) {
  tl_pose newest = {.space = tl_node_space(replica, replica->newest)}, drawn = newest;
  if (!newest.space.parent) return false;
  return tl_pose_to_world(client, replica, TL_NEWEST, &newest) != TL_PLACED ||
         (replica->is_announced && tl_pose_to_world(client, replica, client->playback.tick, &drawn) != TL_PLACED);
}

bool tl_write_is_misplaced(const tl_client *client, const tl_replica *replica, const tl_field_value *fields,
                           size_t count) {
  for (size_t i = 0; i < count; i++) {
    int f = tl_kind_find(replica->kind, fields[i].name);
    if (f != TL_NO_FIELD && tl_placing_fields(replica->kind) >> f & 1) return hides_parent(client, replica);
  }
  return false;
}

void tl_write_predict(tl_client *client, tl_replica *replica, tl_pending_write *write) {
  write->previous = replica->last_request;
  replica->last_request = client->writes.pending.tail;
  write->owner = tl_node_keyframe(replica->newest)->owner;
  write->space = tl_node_space(replica, replica->newest);
  if (write->fields & replica->kind->smooth) smooth_write(client, replica, write);
}

void tl_write_undo(tl_pending_write *write, int64_t tick) {
  write->is_undone = true;
  write->answered = tl_min(write->answered, tick);
}

static void retire_oldest(tl_client *client) {
  TL_ASSERT(client->writes.pending.head != client->writes.pending.tail);
  tl_pending_write *write = tl_write_at(client, client->writes.pending.head++);
  if (write->lanes) tl_fields_release(write->kind, write->lanes);
  tl_release(write->lanes);
  tl_blob_release(write->message);
}

void tl_client_age_writes(tl_client *client) {
  tl_client_writes *writes = &client->writes;
  for (uint64_t at = writes->pending.head; at != writes->pending.tail; at++) {
    tl_pending_write *write = tl_write_at(client, at);
    const tl_replica *replica = tl_replica_find(client, write->id);
    if (replica && write->lanes && !write->is_undone && tl_write_is_overtaken(write, tl_node_keyframe(replica->newest)))
      tl_write_undo(write, tl_node_keyframe(replica->newest)->tick);
    if (at == writes->pending.head && at < writes->answered && !tl_write_is_shown(client, write, replica, true))
      retire_oldest(client);
  }
}

void tl_client_writes_destroy(tl_client *client) {
  while (client->writes.pending.head != client->writes.pending.tail) retire_oldest(client);
  tl_release(client->writes.pending.items);
  tl_unpacked_destroy(&client->writes.unpacked);
}
