/* A lone write, or one on every frame, is drawn at once. A run of one a tick is drawn as predicted steps are. */
#include "client/client.h"

/* A write continues a run if it comes within this many ticks and a frame of the last. */
#define RUN_TICKS 1.5
/* A run's frames may have one write each for this long, and it still counts as one of a write a tick. */
#define STEPPED_SECONDS 1.0
/* Nothing fades from where an entity was drawn longer ago than this. */
#define RECENT_SECONDS 0.25

enum { LANES_MAX = TL_FIELDS_MAX * TL_WIDTH_MAX };

static tl_writing *create(tl_client *client, const tl_kind *kind, tl_space space) {
  size_t head = sizeof(tl_writing) + kind->smooth_count * sizeof(tl_written_field);
  tl_writing *writing = tl_allocate(&client->memory, head + kind->smooth_lanes * sizeof(double));
  tl_smoothing *smoothing = writing ? tl_smoothing_create(client, kind, kind->smooth_count) : NULL;
  if (!smoothing) return tl_release(writing), NULL;
  *writing = (tl_writing){smoothing, (double *)((char *)writing + head), space, .drawn_at = -HUGE_VAL};
  for (unsigned f = 0; f < kind->smooth_count; f++) writing->fields[f].at = -HUGE_VAL;
  return writing;
}

static bool is_same_space(tl_space a, tl_space b) { return a.parent == b.parent && a.since == b.since; }

/* A change of parent fades, and a teleport does not. */
static void change_space(const tl_client *client, tl_writing *writing, const double *values, tl_space space) {
  const tl_kind *kind = writing->smoothing->kind;
  if (space.parent != writing->space.parent && client->messages.now - writing->drawn_at < RECENT_SECONDS) {
    double from[LANES_MAX];
    memcpy(from, values, kind->smooth_lanes * sizeof *from);
    memcpy(from, writing->lanes, kind->fields.items->width * sizeof *from);
    tl_space old = writing->space;
    /* The old parent may by now be a child of this entity, which is then drawn again from within. */
    writing->space = space;
    tl_smoothing_correct(client, writing->smoothing, (tl_motion_state){from, old}, (tl_motion_state){values, space});
  } else {
    tl_smoothing_snap(writing->smoothing, TL_BIT(0));
  }
  writing->space = space;
}

static bool is_step(const tl_client *client, tl_written_field *field) {
  double now = client->messages.now, gap = (now - field->at) * client->tick_rate;
  double frame = (now - client->frames.previous) * client->tick_rate;
  bool is_in_run = gap < RUN_TICKS + frame;
  bool skips_frames = field->at < client->frames.previous && gap >= 0.5, shares_frame = gap == 0 && frame > 1;
  if (is_in_run && (skips_frames || shares_frame)) field->stepped_until = now + STEPPED_SECONDS;
  field->at = now;
  return is_in_run && now < field->stepped_until;
}

/* A game that moves on from a sample has written the error into its position, and must not get it twice. */
static void drop_written_error(tl_writing *writing, const double *values) {
  double *error = writing->smoothing->error, from_written = 0, from_drawn = 0;
  unsigned width = writing->smoothing->kind->fields.items->width;
  for (unsigned i = 0; i < width; i++) {
    from_written += tl_square(values[i] - writing->lanes[i]);
    from_drawn += tl_square(values[i] - writing->lanes[i] - error[i]);
  }
  for (unsigned i = 0; from_drawn < from_written && i < width; i++) writing->lanes[i] += error[i], error[i] = 0;
}

void tl_writing_add(tl_client *client, tl_replica *replica, const tl_given *given) {
  const tl_kind *kind = replica->kind;
  if (!replica->writing) replica->writing = create(client, kind, given->space);
  tl_writing *writing = replica->writing;
  if (!writing) return;
  double values[LANES_MAX];
  memcpy(values, writing->lanes, kind->smooth_lanes * sizeof *values);
  uint64_t steps = 0;
  TL_EACH_BIT (f, given->fields & kind->smooth) {
    const tl_field *field = &kind->fields.items[f];
    for (unsigned i = field->lane; i < field->lane + field->width; i++) values[i] = (double)given->lanes[i].number;
    if (is_step(client, &writing->fields[f]) && given->owner == client->stats.id) steps |= TL_BIT(f);
  }
  if (kind->position != TL_NO_FIELD && given->fields & 1) {
    writing->has_moved = true;
    if (is_same_space(writing->space, given->space)) {
      drop_written_error(writing, values);
    } else {
      change_space(client, writing, values, given->space);
      memcpy(writing->lanes, values, kind->fields.items->width * sizeof *values);
    }
  }
  TL_EACH_BIT (f, steps) tl_smoothing_step(client, writing->smoothing, (uint32_t)f, TL_BIT(f), writing->lanes, values);
  memcpy(writing->lanes, values, kind->smooth_lanes * sizeof *values);
}

/* The next write will be relative to the newest parent, so a sample does not wait for the playback to reach that. */
static void follow_newest_parent(const tl_client *client, const tl_replica *replica, double *values, tl_space *space) {
  if (space->parent == tl_node_keyframe(replica->newest)->parent) return;
  double newest[LANES_MAX];
  tl_path_newest(client, replica, newest);
  memcpy(values, newest, replica->kind->fields.items->width * sizeof *values);
  *space = tl_node_space(replica, replica->newest);
}

void tl_writing_draw(const tl_client *client, const tl_replica *replica, bool is_predicted, double *values,
                     tl_space *space) {
  tl_writing *writing = replica->writing;
  if (writing->has_moved && !is_predicted) {
    follow_newest_parent(client, replica, values, space);
    if (!is_same_space(writing->space, *space)) change_space(client, writing, values, *space);
  }
  writing->space = *space;
  writing->drawn_at = client->messages.now;
  memcpy(writing->lanes, values, replica->kind->smooth_lanes * sizeof *values);
  tl_smoothing_draw(client, writing->smoothing, values);
}
