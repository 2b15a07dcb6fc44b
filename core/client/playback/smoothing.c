/* Smooths the values that the client makes itself. Steps come once a tick, on whichever frame follows it, so each is
 * spread over the time until the next is due. A series of such steps is a run. Corrections fade. */
#include "base/series.h"
#include "client/state.h"

/* Slack is forgotten with this time constant. A shortfall of more ticks than this is a hitch, and not jitter. */
#define SLACK_SECONDS 20.0
#define SHORTFALL_MAX 2.0
/* The share by which a run that is too far behind goes faster. */
#define SPEED_UP 0.25
/* The share by which any other run goes slower. */
#define SLOW_DOWN 0.01
/* Frames of about a tick show how early a step may come only when they slip by one, so they drop back sooner. */
#define SLIPPING_TICKS 0.25
#define SLIPPING_SLOW_DOWN 0.04
/* A run goes on past a frame that lacked no more than this share of its move. */
#define UNSEEN_SHARE 0.1
/* A step this many times the last, and beyond the snap distance, is a teleport. */
#define TELEPORT_RATIO 4.0
/* An error of fewer steps than this is none. */
#define ERROR_MIN 1e-3
/* A host without a step does not report the policy's settings for prediction. */
#define DEFAULT_SNAP_DISTANCE 2.0
#define DEFAULT_FADE_SECONDS 0.1

/* An ease lasts this many times the gap between the prediction and the playback. What moves steadily then keeps at
 * least half its speed. */
#define EASE_GAPS 3.0
#define EASE_SECONDS_MIN 0.2
#define EASE_SECONDS_MAX 3.0

enum { EVEN_FRAMES = 30 };

double tl_client_begin_frame(tl_client *client, double now) {
  double ticks = (now - client->playback.now) * client->host.tick_rate;
  if (!(ticks > 0)) return 0;
  if (fabs(ticks - floor(ticks + 0.5)) > 1e-6 && client->playback.now > 0)
    client->playback.uneven_frames = EVEN_FRAMES;
  else if (client->playback.uneven_frames)
    client->playback.uneven_frames--;
  client->playback.last_frame = client->playback.now;
  client->playback.now = now;
  return ticks;
}

tl_smoothing *tl_smoothing_create(tl_client *client, const tl_kind *kind, uint32_t sources) {
  size_t head = sizeof(tl_smoothing) + sources * sizeof(tl_step_source);
  tl_smoothing *smoothing =
      tl_allocate(&client->memory, head + ((size_t)sources + TL_SHARED_OFFSETS) * kind->smooth_lanes * sizeof(double));
  if (!smoothing) return NULL;
  *smoothing = (tl_smoothing){.kind = kind, .error = (double *)((char *)smoothing + head), .count = sources};
  for (size_t i = 0; i < sources; i++) smoothing->sources[i].lanes = tl_offsets(smoothing, TL_SHARED_OFFSETS + i);
  return smoothing;
}

static void scale(double *lanes, unsigned count, double factor) {
  for (unsigned i = 0; i < count; i++) lanes[i] *= factor;
}

/* Where in a tick the game takes its steps is unknown. A run starts a whole tick behind, and comes forward whenever it
 * is more and otherwise drops back a little, so it settles on the least delay at which no frame runs out. */
static void pass_time(tl_step_source *source, unsigned lane_count, double elapsed, double ticks) {
  source->slack *= fmax(1 - elapsed / SLACK_SECONDS, 0);
  if (source->has_new_step && source->shortfall <= SHORTFALL_MAX)
    source->slack = fmin(source->slack + source->shortfall, 1);
  bool may_slip = fabs(ticks - 1) < SLIPPING_TICKS && fabs(source->frame - 1) < SLIPPING_TICKS;
  double slow_down = may_slip ? SLIPPING_SLOW_DOWN : SLOW_DOWN;
  /* A step that was given for a short frame may be drawn in a long one. */
  if (may_slip) source->slack = fmax(source->slack, fmin(fabs(ticks - source->frame) / 2, 0.1));
  source->frame = ticks;
  double left = source->left - ticks * (source->has_new_step ? 1 - slow_down : 1), most = 1 + source->slack;
  if (source->has_new_step && !source->is_running)
    left = 1;
  else if (left > most)
    left = tl_bound(left - SPEED_UP * ticks, most, most + 1);
  source->shortfall = source->left > 0 ? fmax(-left, 0) : 0;
  source->left = fmax(left, 0);
  scale(source->lanes, lane_count, source->left / (source->left + ticks));
  source->is_running = source->has_new_step || -left < UNSEEN_SHARE * ticks;
  source->has_new_step = false;
}

/* A frame's time passes when it is first drawn, so that steps count alike before and after tl_client_frame. */
static void draw_until(const tl_client *client, tl_smoothing *smoothing, double now) {
  double elapsed = now - smoothing->drawn_at;
  if (!(elapsed > 0)) return;
  smoothing->drawn_at = now;
  for (uint32_t i = 0; i < smoothing->count; i++)
    pass_time(&smoothing->sources[i], smoothing->kind->smooth_lanes, elapsed, elapsed * client->host.tick_rate);
}

/* Frames that keep step with the ticks never fall between two, and then this returns false: the step is drawn at once.
 */
static bool count_step(const tl_client *client, tl_step_source *source) {
  source->left++;
  source->has_new_step = true;
  if (client->playback.uneven_frames || source->is_running) return true;
  *source = (tl_step_source){.lanes = source->lanes};
  return false;
}

static double pace_until(const tl_client *client, tl_pace *pace, double now) {
  double share = 1, elapsed = now - pace->drawn_at;
  if (!(elapsed > 0)) return 1;
  pace->drawn_at = now;
  pace->source.lanes = &share;
  pass_time(&pace->source, 1, elapsed, elapsed * client->host.tick_rate);
  pace->source.lanes = NULL;
  return share;
}

double tl_pace_before_step(const tl_client *client, tl_pace *pace) {
  pace->stepped_at = client->playback.now;
  return pace_until(client, pace, client->playback.last_frame);
}

double tl_pace_after_step(const tl_client *client, tl_pace *pace, bool ends_tick) {
  return ends_tick ? count_step(client, &pace->source) : client->playback.uneven_frames || pace->source.is_running;
}

double tl_pace_draw(const tl_client *client, tl_pace *pace) {
  double share =
      pace->stepped_at < client->playback.last_frame ? pace_until(client, pace, client->playback.last_frame) : 1;
  return share * pace_until(client, pace, client->playback.now);
}

/* It starts and ends gently, so that speed does not jump either. */
static double ease_left(const tl_smoothing *smoothing, double now) {
  if (now >= smoothing->ease_ends) return 0;
  double passed = fmax(now - smoothing->ease_began, 0) / (smoothing->ease_ends - smoothing->ease_began);
  return 1 - passed * passed * (3 - 2 * passed);
}

bool tl_smoothing_is_easing(const tl_client *client, const tl_smoothing *smoothing) {
  return client->playback.now < smoothing->ease_ends;
}

void tl_smoothing_fade(const tl_client *client, tl_smoothing *smoothing) {
  double elapsed = client->playback.now - smoothing->faded_at;
  if (!(elapsed > 0)) return;
  double eased = ease_left(smoothing, smoothing->faded_at);
  if (eased > 0)
    scale(tl_offsets(smoothing, TL_OFFSET_EASED), smoothing->kind->smooth_lanes,
          ease_left(smoothing, client->playback.now) / eased);
  smoothing->faded_at = client->playback.now;
  double seconds = client->host.report.has_prediction ? client->host.report.fade_ms / 1000.0 : DEFAULT_FADE_SECONDS;
  double left = seconds > 0 ? tl_decay(elapsed / seconds) : 0;
  smoothing->allowance *= left;
  for (unsigned i = 0; i < smoothing->kind->smooth_lanes; i++)
    smoothing->error[i] *= fabs(smoothing->error[i]) * left > ERROR_MIN ? left : 0;
}

static void scale_field(tl_smoothing *smoothing, const tl_field *field, double factor) {
  for (size_t which = 0; which < TL_SHARED_OFFSETS + smoothing->count; which++)
    scale(tl_offsets(smoothing, which) + field->lane, field->width, factor);
}

void tl_smoothing_snap(tl_smoothing *smoothing, uint64_t fields) {
  TL_EACH_BIT (f, fields & smoothing->kind->smooth) scale_field(smoothing, &smoothing->kind->fields.items[f], 0);
}

/* Adds to `offsets` what leads from a field's new value back to its old one, the short way round. */
static void add_way_back(tl_smoothing *smoothing, const tl_field *field, const double *from, const double *to,
                         double *offsets) {
  from += field->lane, to += field->lane, offsets += field->lane;
  double sign = field->type_class == TL_CLASS_ROTATION && tl_dot(from, to, 4) < 0 ? -1 : 1;
  if (sign < 0) scale_field(smoothing, field, -1);
  for (unsigned i = 0; i < field->width; i++) offsets[i] += tl_path_short_way(field, sign * from[i] - to[i]);
}

static double snap_distance(const tl_client *client) {
  return client->host.report.has_prediction ? client->host.report.snap_distance : DEFAULT_SNAP_DISTANCE;
}

/* Adds the way back to `offsets`, but not that of a teleport. */
static void add_step(const tl_client *client, tl_smoothing *smoothing, uint64_t fields, double *distance,
                     const double *from, const double *to, double *offsets) {
  const tl_kind *kind = smoothing->kind;
  if (kind->position != TL_NO_FIELD && fields & 1) {
    double squared = 0, last = *distance;
    for (unsigned i = 0; i < kind->fields.items->width; i++) squared += tl_square(to[i] - from[i]);
    *distance = sqrt(squared) / kind->fields.items->per_unit;
    if (*distance > snap_distance(client) && *distance > TELEPORT_RATIO * last) fields &= ~TL_BIT(0);
  }
  TL_EACH_BIT (f, fields & kind->smooth) add_way_back(smoothing, &kind->fields.items[f], from, to, offsets);
}

void tl_smoothing_step(const tl_client *client, tl_smoothing *smoothing, uint32_t source, uint64_t fields,
                       const double *from, const double *to) {
  draw_until(client, smoothing, client->playback.last_frame);
  smoothing->stepped_at = client->playback.now;
  TL_ASSERT(source < smoothing->count);
  tl_step_source *steps = &smoothing->sources[source];
  add_step(client, smoothing, fields, &steps->distance, from, to, steps->lanes);
  if (!count_step(client, steps)) scale(steps->lanes, smoothing->kind->smooth_lanes, 0);
}

void tl_smoothing_add_paced(const tl_client *client, tl_smoothing *smoothing, double *distance, const double *from,
                            const double *to) {
  /* A tick shows each entity more than once, and most of those times it has not moved. */
  if (memcmp(from, to, smoothing->kind->smooth_lanes * sizeof *from) != 0) /* NOLINT: a false alarm only costs time */
    add_step(client, smoothing, UINT64_MAX, distance, from, to, tl_offsets(smoothing, TL_OFFSET_PACED));
}

void tl_smoothing_ease(const tl_client *client, tl_smoothing *smoothing, uint64_t fields, const double *from,
                       const double *to) {
  const tl_kind *kind = smoothing->kind;
  tl_smoothing_fade(client, smoothing);
  TL_EACH_BIT (f, fields)
    add_way_back(smoothing, &kind->fields.items[f], from, to, tl_offsets(smoothing, TL_OFFSET_EASED));
  double gap = client->stats.rtt + tl_clock_delay(&client->playback.clock);
  if (client->prediction.settings.has_ticks)
    gap = ((double)client->prediction.progress[TL_PRESENT].tick - client->playback.tick) / client->host.tick_rate;
  smoothing->ease_began = client->playback.now;
  smoothing->ease_ends = client->playback.now + tl_bound(EASE_GAPS * gap, EASE_SECONDS_MIN, EASE_SECONDS_MAX);
}

/* Several corrections may add up to more than half a turn. */
static void shorten_error(const tl_field *field, const double *values, double *error) {
  values += field->lane, error += field->lane;
  error[0] = tl_path_short_way(field, error[0]);
  if (field->type_class != TL_CLASS_ROTATION || tl_dot(values, values, 4) + tl_dot(values, error, 4) >= 0) return;
  for (unsigned i = 0; i < 4; i++) error[i] = -error[i] - 2 * values[i];
}

void tl_smoothing_correct(const tl_client *client, tl_smoothing *smoothing, const double *from, const double *to) {
  const tl_kind *kind = smoothing->kind;
  for (unsigned f = 0; f < kind->smooth_count; f++) {
    add_way_back(smoothing, &kind->fields.items[f], from, to, smoothing->error);
    shorten_error(&kind->fields.items[f], to, smoothing->error);
  }
  if (kind->position == TL_NO_FIELD) return;
  const tl_field *field = kind->fields.items;
  double distance = sqrt(tl_dot(smoothing->error, smoothing->error, field->width)) / field->per_unit;
  if (distance > snap_distance(client) + smoothing->allowance) tl_smoothing_snap(smoothing, kind->smooth);
}

void tl_smoothing_add_offsets(const tl_smoothing *smoothing, double *values) {
  const tl_kind *kind = smoothing->kind;
  for (unsigned f = 0; f < kind->smooth_count; f++) {
    const tl_field *field = &kind->fields.items[f];
    bool has_moved = false;
    for (unsigned i = field->lane; i < field->lane + field->width; i++) {
      double offset = 0;
      for (size_t which = 0; which < TL_SHARED_OFFSETS + smoothing->count; which++)
        offset += tl_offsets(smoothing, which)[i];
      values[i] += offset;
      has_moved |= offset != 0;
    }
    /* A position on its way from another parent may lie outside its bounds. */
    if (has_moved && field->type != TL_POSITION) tl_path_confine(field, values + field->lane);
  }
}

void tl_smoothing_draw(const tl_client *client, tl_smoothing *smoothing, double *values) {
  if (smoothing->stepped_at < client->playback.last_frame) draw_until(client, smoothing, client->playback.last_frame);
  draw_until(client, smoothing, client->playback.now);
  tl_smoothing_fade(client, smoothing);
  tl_smoothing_add_offsets(smoothing, values);
}
