/* Steps come once a tick, on whichever frame follows it, so each is spread over the time until the next is due. */
#include "base/series.h"
#include "client/client.h"

/* Slack is forgotten with this time constant. A shortfall of more ticks than this is a hitch, and not jitter. */
#define SLACK_SECONDS 20.0
#define SHORTFALL_MAX 2.0
/* The share by which a run that is too far behind goes faster. */
#define HASTE 0.25
/* And that by which any other goes slower. */
#define DAWDLE 0.01
/* Frames of about a tick show how early a step may come only when they slip by one, so they drop back sooner. */
#define SLIPPING_TICKS 0.25
#define SLIPPING_DAWDLE 0.04
/* A run goes on past a frame that lacked no more than this share of its move. */
#define UNSEEN_SHARE 0.1
/* A step this many times the last, and beyond the snap distance, is a teleport. */
#define LEAP_RATIO 4.0
/* An error of fewer steps than this is none. */
#define ERROR_MIN 1e-3
/* A host without a step does not tell the policy's. */
#define DEFAULT_SNAP_DISTANCE 2.0
#define DEFAULT_FADE_SECONDS 0.1

enum { EVEN_FRAMES = 30 };

double tl_client_begin_frame(tl_client *client, double now) {
  tl_frames *frames = &client->frames;
  double ticks = (now - client->messages.now) * client->tick_rate;
  if (!(ticks > 0)) return 0;
  if (fabs(ticks - floor(ticks + 0.5)) > 1e-6 && client->messages.now > 0)
    frames->uneven = EVEN_FRAMES;
  else if (frames->uneven)
    frames->uneven--;
  frames->previous = client->messages.now;
  client->messages.now = now;
  return ticks;
}

tl_smoothing *tl_smoothing_create(tl_client *client, const tl_kind *kind, uint32_t sources) {
  size_t head = sizeof(tl_smoothing) + sources * sizeof(tl_interpolation);
  tl_smoothing *smoothing =
      tl_allocate(&client->memory, head + ((size_t)sources + 1) * kind->smooth_lanes * sizeof(double));
  if (!smoothing) return NULL;
  *smoothing = (tl_smoothing){.kind = kind, .error = (double *)((char *)smoothing + head), .count = sources};
  for (size_t i = 0; i < sources; i++) smoothing->sources[i].lanes = smoothing->error + (i + 1) * kind->smooth_lanes;
  return smoothing;
}

static void scale(double *lanes, unsigned count, double factor) {
  for (unsigned i = 0; i < count; i++) lanes[i] *= factor;
}

/* Where in a tick the game takes its steps is unknown. A run starts a whole tick behind, and comes forward whenever it
 * is more and otherwise drops back a little, so it settles on the least delay at which no frame runs out. */
static void pass_time(tl_interpolation *source, unsigned lane_count, double ticks) {
  if (source->has_news && source->shortfall <= SHORTFALL_MAX)
    source->slack = fmin(source->slack + source->shortfall, 1);
  bool may_slip = fabs(ticks - 1) < SLIPPING_TICKS && fabs(source->frame - 1) < SLIPPING_TICKS;
  double dawdle = may_slip ? SLIPPING_DAWDLE : DAWDLE;
  /* A step that was given for a short frame may be drawn in a long one. */
  if (may_slip) source->slack = fmax(source->slack, fmin(fabs(ticks - source->frame) / 2, 0.1));
  source->frame = ticks;
  double left = source->left - ticks * (source->has_news ? 1 - dawdle : 1), most = 1 + source->slack;
  if (source->has_news && !source->is_running)
    left = 1;
  else if (left > most)
    left = tl_bound(left - HASTE * ticks, most, most + 1);
  source->shortfall = source->left > 0 ? fmax(-left, 0) : 0;
  source->left = fmax(left, 0);
  scale(source->lanes, lane_count, source->left / (source->left + ticks));
  source->is_running = source->has_news || -left < UNSEEN_SHARE * ticks;
  source->has_news = false;
}

/* A frame's time passes when it is first drawn, so that steps count alike before and after tl_client_frame. */
static void draw_until(const tl_client *client, tl_smoothing *smoothing, double now) {
  double elapsed = now - smoothing->drawn_at;
  if (!(elapsed > 0)) return;
  smoothing->drawn_at = now;
  for (uint32_t i = 0; i < smoothing->count; i++) {
    tl_interpolation *source = &smoothing->sources[i];
    source->slack *= fmax(1 - elapsed / SLACK_SECONDS, 0);
    pass_time(source, smoothing->kind->smooth_lanes, elapsed * client->tick_rate);
  }
}

static void fade(const tl_client *client, tl_smoothing *smoothing) {
  double elapsed = client->messages.now - smoothing->faded_at;
  if (!(elapsed > 0)) return;
  smoothing->faded_at = client->messages.now;
  double seconds = client->report.has_prediction ? client->report.fade_ms / 1000.0 : DEFAULT_FADE_SECONDS;
  double left = seconds > 0 ? tl_decay(elapsed / seconds) : 0;
  smoothing->excused *= left;
  for (unsigned i = 0; i < smoothing->kind->smooth_lanes; i++)
    smoothing->error[i] *= fabs(smoothing->error[i]) * left > ERROR_MIN ? left : 0;
}

static void scale_field(tl_smoothing *smoothing, const tl_field *field, double factor) {
  scale(smoothing->error + field->lane, field->width, factor);
  for (uint32_t i = 0; i < smoothing->count; i++)
    scale(smoothing->sources[i].lanes + field->lane, field->width, factor);
}

void tl_smoothing_snap(tl_smoothing *smoothing, uint64_t fields) {
  TL_EACH_BIT (f, fields & smoothing->kind->smooth) scale_field(smoothing, &smoothing->kind->fields.items[f], 0);
}

/* Adds to `offsets` what leads from a field's new value back to its old one, the short way round. */
static void add_way_back(tl_smoothing *smoothing, const tl_field *field, const double *from, const double *to,
                         double *offsets) {
  from += field->lane, to += field->lane, offsets += field->lane;
  double sign = field->type == TL_QUAT && tl_dot(from, to, 4) < 0 ? -1 : 1;
  if (sign < 0) scale_field(smoothing, field, -1);
  for (unsigned i = 0; i < field->width; i++) offsets[i] += tl_path_short_way(field, sign * from[i] - to[i]);
}

static double snap_distance(const tl_client *client) {
  return client->report.has_prediction ? client->report.snap_distance : DEFAULT_SNAP_DISTANCE;
}

static bool is_leap(const tl_client *client, const tl_kind *kind, tl_interpolation *steps, const double *from,
                    const double *to) {
  const tl_field *field = kind->fields.items;
  double squared = 0, last = steps->distance;
  for (unsigned i = 0; i < field->width; i++) squared += tl_square(to[i] - from[i]);
  steps->distance = sqrt(squared) / field->per_unit;
  return steps->distance > snap_distance(client) && steps->distance > LEAP_RATIO * last;
}

void tl_smoothing_step(const tl_client *client, tl_smoothing *smoothing, uint32_t source, uint64_t fields,
                       const double *from, const double *to) {
  draw_until(client, smoothing, client->frames.previous);
  smoothing->stepped_at = client->messages.now;
  tl_interpolation *steps = &smoothing->sources[source];
  const tl_kind *kind = smoothing->kind;
  if (kind->position != TL_NO_FIELD && fields & 1 && is_leap(client, kind, steps, from, to)) fields &= ~TL_BIT(0);
  TL_EACH_BIT (f, fields & kind->smooth) add_way_back(smoothing, &kind->fields.items[f], from, to, steps->lanes);
  steps->left++;
  steps->has_news = true;
  /* Frames that keep step with the ticks never fall between two. */
  if (client->frames.uneven || steps->is_running) return;
  scale(steps->lanes, kind->smooth_lanes, 0);
  *steps = (tl_interpolation){.lanes = steps->lanes};
}

/* Several corrections may add up to more than half a turn. */
static void shorten_error(const tl_field *field, const double *values, double *error) {
  values += field->lane, error += field->lane;
  error[0] = tl_path_short_way(field, error[0]);
  if (field->type != TL_QUAT || tl_dot(values, values, 4) + tl_dot(values, error, 4) >= 0) return;
  for (unsigned i = 0; i < 4; i++) error[i] = -error[i] - 2 * values[i];
}

/* Where the origin of `from` is in `to` at that tick. False if that is unknown. */
static bool find_shift(const tl_client *client, tl_space from, tl_space to, double tick, double shift[3]) {
  tl_pose a = {.space = from}, b = {.space = to};
  if (tl_pose_to_world(client, NULL, tick, &a) == TL_UNPLACED ||
      tl_pose_to_world(client, NULL, tick, &b) == TL_UNPLACED)
    return false;
  for (unsigned i = 0; i < 3; i++) shift[i] = a.at[i] - b.at[i];
  return !a.is_private && !b.is_private;
}

/* Parents are drawn in the past, so one that moves adds an error that the host never had. Returns false to snap. */
static bool change_space(const tl_client *client, tl_smoothing *smoothing, tl_space from, tl_space to) {
  double drawn[3], at_the_change[3], squared = 0;
  if (!find_shift(client, from, to, client->drawn_tick, drawn)) return false;
  if (!find_shift(client, from, to, fmax((double)to.since, client->drawn_tick), at_the_change))
    memcpy(at_the_change, drawn, sizeof drawn);
  const tl_field *field = smoothing->kind->fields.items;
  for (unsigned i = 0; i < field->width && i < 3; i++) {
    smoothing->error[i] += drawn[i] * field->per_unit;
    squared += tl_square(drawn[i] - at_the_change[i]);
  }
  smoothing->excused += sqrt(squared);
  return true;
}

void tl_smoothing_correct(const tl_client *client, tl_smoothing *smoothing, tl_motion_state from, tl_motion_state to) {
  const tl_kind *kind = smoothing->kind;
  fade(client, smoothing);
  /* The old parent may by now be a child of this entity, so it is located before the error changes. */
  bool is_known = kind->position == TL_NO_FIELD || from.space.parent == to.space.parent ||
                  change_space(client, smoothing, from.space, to.space);
  for (unsigned f = 0; f < kind->smooth_count; f++) {
    add_way_back(smoothing, &kind->fields.items[f], from.lanes, to.lanes, smoothing->error);
    shorten_error(&kind->fields.items[f], to.lanes, smoothing->error);
  }
  if (kind->position == TL_NO_FIELD) return;
  const tl_field *field = kind->fields.items;
  double distance = sqrt(tl_dot(smoothing->error, smoothing->error, field->width)) / field->per_unit;
  if (!is_known || distance > snap_distance(client) + smoothing->excused) tl_smoothing_snap(smoothing, kind->smooth);
}

void tl_smoothing_draw(const tl_client *client, tl_smoothing *smoothing, double *values) {
  const tl_kind *kind = smoothing->kind;
  if (smoothing->stepped_at < client->frames.previous) draw_until(client, smoothing, client->frames.previous);
  draw_until(client, smoothing, client->messages.now);
  fade(client, smoothing);
  for (unsigned f = 0; f < kind->smooth_count; f++) {
    const tl_field *field = &kind->fields.items[f];
    bool has_moved = false;
    for (unsigned i = field->lane; i < field->lane + field->width; i++) {
      double offset = smoothing->error[i];
      for (uint32_t s = 0; s < smoothing->count; s++) offset += smoothing->sources[s].lanes[i];
      values[i] += offset;
      has_moved |= offset != 0;
    }
    /* A position on its way from another parent may lie outside its bounds. */
    if (has_moved && field->type != TL_POSITION) tl_path_confine(field, values + field->lane);
  }
}
