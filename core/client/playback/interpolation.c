/* Snapshot interpolation and dead reckoning, along the path through a replica's keyframes. A field follows its
 * keyframe's slope until the next keyframe's ramp begins, and then heads straight for that keyframe. */
#include "base/series.h"
#include "client/state.h"

/* How long a path runs on past the last tick for which the host's word is complete. */
#define EXTRAPOLATION_SECONDS 0.25
/* A correction fades quickly, unless it is only the drift of a steady motion, where a quick fade would show. */
#define FADE_SECONDS 0.08
#define DRIFT_FADE_SECONDS 0.6
#define DRIFT_SHARE 0.03
/* A slower tier is corrected further and more rarely, so its fade takes this many of its periods. A glide
 * leaves its curve at a steeper angle than steps do, and gets more unless it has come into a faster tier. */
#define SLOW_FADE_PERIODS 2.0
#define SLOW_GLIDE_FADE_PERIODS 3.0
/* How fast a slope follows steps that differ from it by no more than their rounding. */
#define ROUNDING_GAIN 0.2

/* Gives the move from `from` to a keyframe's value. Returns -1 if that took the quaternion's opposite, else 1. */
TL_INLINE double move_lanes(const tl_field *field, unsigned width, const double *from, const tl_keyframe *keyframe,
                            double *move) {
  for (unsigned i = 0; i < width; i++) move[i] = (double)keyframe->lanes[field->lane + i].number;
  double sign = width == 4 && field->type_class == TL_CLASS_ROTATION && tl_dot(from, move, 4) < 0 ? -1 : 1;
  for (unsigned i = 0; i < width; i++) move[i] = sign * move[i] - from[i];
  if (width == 1) move[0] = tl_path_short_way(field, move[0]);
  return sign;
}

TL_INLINE void run_lanes(const tl_field *field, unsigned width, const tl_node *node, const tl_kind *kind, double age,
                         double *values) {
  const tl_lane *lanes = tl_node_keyframe(node)->lanes + field->lane;
  const double *slopes = tl_node_slopes(node, kind) + field->lane;
  for (unsigned i = 0; i < width; i++) values[i] = (double)lanes[i].number + slopes[i] * age;
}

/* Whether a teleport or a change of parent lies between two keyframes. */
static bool is_cut(const tl_node *node, const tl_node *next) {
  const tl_keyframe *a = tl_node_keyframe(node), *b = tl_node_keyframe(next);
  return a->jumped != b->jumped || a->parent != b->parent;
}

/* Bends a straight move between two quaternions onto the arc, at even speed. */
static void slerp(const double *from, const double *move, double share, double *values) {
  double to[4] = {from[0] + move[0], from[1] + move[1], from[2] + move[2], from[3] + move[3]};
  double lengths = sqrt(tl_dot(from, from, 4) * tl_dot(to, to, 4));
  double cosine = lengths > 0 ? tl_bound(tl_dot(from, to, 4) / lengths, 0, 1) : 1;
  double early = tl_sine_ratio(1 - share, cosine), late = tl_sine_ratio(share, cosine);
  for (unsigned i = 0; i < 4; i++) values[i] = from[i] * early + to[i] * late;
}

/* Whether rounding alone can explain a step that is not the one expected. */
static bool is_rounding(tl_form form, double step, double expected) {
  return form.mode == TL_STEPPING && fabs(step - expected) <= (double)tl_grain(form);
}

TL_INLINE double age_limit(const tl_client *client, const tl_keyframe *keyframe, tl_mode mode) {
  int64_t known =
      mode == TL_STEPPING ? keyframe->period : tl_max(client->host.complete[keyframe->tier] - keyframe->tick, 0);
  return (double)known + EXTRAPOLATION_SECONDS * client->host.tick_rate;
}

/* A replica at a tick, which is after `node`, with the share of its correction that is `left`. */
typedef struct path_point {
  const tl_client *client;
  const tl_replica *replica;
  const tl_node *node;
  double tick, left;
} path_point;

TL_INLINE void trace_field(const tl_field *field, unsigned width, unsigned f, path_point at, double *restrict values,
                           double *restrict slopes) {
  const tl_kind *kind = at.replica->kind;
  const tl_node *node = at.node, *next = node->newer;
  const tl_keyframe *keyframe = tl_node_keyframe(node);
  double age = at.tick - (double)keyframe->tick;
  double ramp = next ? tl_node_ramps(next, kind)[f] : 0,
         ramp_age = next ? (double)(tl_node_keyframe(next)->tick - keyframe->tick) - ramp : 0;
  if (ramp > 0 && age > ramp_age) {
    double from[TL_WIDTH_MAX] = {0}, move[TL_WIDTH_MAX] = {0}, share = (age - ramp_age) / ramp;
    run_lanes(field, width, node, kind, ramp_age, from);
    move_lanes(field, width, from, tl_node_keyframe(next), move);
    tl_form form = tl_keyframe_forms(tl_node_keyframe(next), kind)[f];
    for (unsigned i = 0; i < width; i++) {
      double steady = tl_node_slopes(next, kind)[field->lane + i];
      values[i] = from[i] + move[i] * share;
      slopes[i] = is_rounding(form, move[i], steady * ramp) ? steady : move[i] / ramp;
    }
    if (width == 4 && field->type_class == TL_CLASS_ROTATION) slerp(from, move, share, values);
  } else {
    /* A later keyframe shows that a glide went on. Steps do not run on through an outage that ends in a cut. */
    tl_mode mode = (tl_mode)tl_keyframe_forms(keyframe, kind)[f].mode;
    double limit = next && mode != TL_STEPPING ? HUGE_VAL : age_limit(at.client, keyframe, mode);
    run_lanes(field, width, node, kind, tl_bound(age, 0, limit), values);
    for (unsigned i = 0; i < width; i++) slopes[i] = age < limit ? tl_node_slopes(node, kind)[field->lane + i] : 0;
  }
  for (unsigned i = 0; i < width; i++) values[i] += at.replica->corrections[field->lane + i] * at.left;
}

TL_INLINE double correction_left(const tl_client *client, const tl_replica *replica, const tl_node *node) {
  double passed = client->playback.tick - replica->corrected_at;
  if (replica->fade_ticks == 0 || passed >= replica->fade_ticks) return 0;
  return replica->corrected_jump == tl_node_keyframe(node)->jumped ? 1 - passed / replica->fade_ticks : 0;
}

static void trace(const tl_client *client, const tl_replica *replica, const tl_node *node, double left, double *values,
                  double *slopes) {
  for (unsigned f = 0; f < replica->kind->smooth_count; f++) {
    const tl_field *field = &replica->kind->fields.items[f];
    TL_BY_WIDTH(field, trace_field, f, (path_point){client, replica, node, client->playback.tick, left},
                values + field->lane, slopes + field->lane);
  }
}

/* Brings values back to what the field can hold. */
TL_INLINE void confine(const tl_field *field, unsigned width, double *values, bool is_moving) {
  double circle = (double)field->circle, low = (double)field->low, high = (double)field->high;
  if (width == 1 && field->circle && (values[0] < 0 || values[0] >= circle))
    values[0] -= circle * floor(values[0] / circle);
  double length = width == 4 && field->type_class == TL_CLASS_ROTATION && is_moving
                      ? sqrt(tl_dot(values, values, 4)) / field->per_unit
                      : 0;
  for (unsigned i = 0; i < width; i++) values[i] = length > 0 ? values[i] / length : tl_bound(values[i], low, high);
}

void tl_path_confine(const tl_field *field, double *values) { confine(field, field->width, values, true); }

TL_INLINE void draw_field(const tl_field *field, unsigned width, unsigned f, path_point at, double *restrict values,
                          double *restrict slopes) {
  trace_field(field, width, f, at, values, slopes);
  confine(field, width, values, at.left > 0 || tl_dot(slopes, slopes, width) > 0);
}

void tl_path_draw(const tl_client *client, const tl_replica *replica, const tl_node *node, double tick,
                  double *restrict values, double *restrict slopes) {
  path_point at = {client, replica, node, tick, correction_left(client, replica, node)};
  for (unsigned f = 0; f < replica->kind->smooth_count; f++) {
    const tl_field *field = &replica->kind->fields.items[f];
    TL_BY_WIDTH(field, draw_field, f, at, values + field->lane, slopes + field->lane);
  }
}

void tl_path_newest(const tl_client *client, const tl_replica *replica, double *values) {
  const tl_kind *kind = replica->kind;
  const tl_keyframe *keyframe = tl_node_keyframe(replica->newest);
  int64_t age = tl_max(client->host.complete[keyframe->tier] - keyframe->tick, 0);
  for (unsigned f = 0; f < kind->smooth_count; f++) {
    const tl_field *field = &kind->fields.items[f];
    tl_form form = tl_keyframe_forms(keyframe, kind)[f];
    for (unsigned i = field->lane; i < field->lane + field->width; i++) {
      int64_t glided = form.mode == TL_GLIDING ? tl_glide(tl_keyframe_velocities(keyframe, kind)[i], tl_grain(form),
                                                          age, client->host.glide_shift)
                                               : 0;
      values[i] = (double)(keyframe->lanes[i].number + glided);
    }
    confine(field, field->width, values + field->lane, form.mode == TL_GLIDING);
  }
}

/* Sets a new keyframe's slopes and ramp for one field. Returns whether it only corrects a steady path's drift. */
static bool join_field(const tl_client *client, const tl_kind *kind, unsigned f, tl_node *node) {
  const tl_field *field = &kind->fields.items[f];
  const tl_keyframe *keyframe = tl_node_keyframe(node);
  tl_form form = tl_keyframe_forms(keyframe, kind)[f];
  double *slopes = tl_node_slopes(node, kind) + field->lane;
  double scale =
      (double)tl_grain(form) / (double)(1 << (form.mode == TL_GLIDING ? client->host.glide_shift : TL_HINT_SHIFT));
  for (unsigned i = 0; i < field->width; i++)
    slopes[i] = tl_keyframe_velocities(keyframe, kind)[field->lane + i] * scale;
  const tl_node *last = node->older;
  if (!last || is_cut(last, node)) return false;
  const tl_keyframe *last_keyframe = tl_node_keyframe(last);
  const double *last_slopes = tl_node_slopes(last, kind) + field->lane;
  double gap = (double)(keyframe->tick - last_keyframe->tick), from[TL_WIDTH_MAX] = {0}, miss[TL_WIDTH_MAX] = {0},
         turn[TL_WIDTH_MAX] = {0};
  tl_mode last_mode = (tl_mode)tl_keyframe_forms(last_keyframe, kind)[f].mode;
  if (gap == 0 || !((kind->visible[keyframe->audience] & kind->visible[last_keyframe->audience]) >> f & 1))
    return false;

  bool has_hint = tl_dot(slopes, slopes, field->width) > 0;
  run_lanes(field, field->width, last, kind, last_mode == TL_STEPPING ? 0 : gap, from);
  double sign = move_lanes(field, field->width, from, keyframe, miss);
  for (unsigned i = 0; form.mode == TL_STEPPING && !has_hint && i < field->width; i++) {
    double gain = last_mode == TL_STEPPING && is_rounding(form, miss[i], last_slopes[i] * gap) ? ROUNDING_GAIN : 1;
    slopes[i] = sign * (last_slopes[i] + (miss[i] / gap - last_slopes[i]) * gain);
  }
  for (unsigned i = 0; i < field->width; i++) turn[i] = sign * slopes[i] - last_slopes[i];
  /* The paths cross where the velocity changed, which is when a walk began even if that keyframe never came. */
  double turn_squared = tl_dot(turn, turn, field->width),
         crossing = turn_squared > 0 ? tl_dot(miss, turn, field->width) / turn_squared : 0;
  /* The host may have waited a tick to correct a small drift. */
  if (last_mode == TL_GLIDING && crossing > 0 && tl_dot(miss, miss, field->width) <= tl_square(2.0 * form.tolerance))
    crossing = fmax(crossing, 2);
  bool follows_closely = last_mode == TL_STEPPING || (gap <= keyframe->period && crossing <= 0);
  tl_node_ramps(node, kind)[f] =
      follows_closely || (last_mode == TL_GLIDING && crossing <= 0) ? gap : tl_bound(crossing, 1, gap);
  return form.mode == TL_GLIDING && turn_squared <= DRIFT_SHARE * DRIFT_SHARE * tl_dot(slopes, slopes, field->width);
}

static void fade_from(const tl_client *client, tl_replica *replica, const tl_node *drawn, uint64_t fields,
                      const double *before) {
  const tl_kind *kind = replica->kind;
  double after[TL_KIND_LANES_MAX], slopes[TL_KIND_LANES_MAX];
  trace(client, replica, drawn, 0, after, slopes);
  for (unsigned f = 0; f < kind->smooth_count; f++) {
    const tl_field *field = &kind->fields.items[f];
    double sign =
        field->type_class == TL_CLASS_ROTATION && tl_dot(before + field->lane, after + field->lane, 4) < 0 ? -1 : 1;
    for (unsigned i = field->lane; i < field->lane + field->width; i++)
      replica->corrections[i] = fields >> f & 1 ? tl_path_short_way(field, sign * before[i] - after[i]) : 0;
  }
  replica->corrected_at = client->playback.tick;
  replica->corrected_jump = tl_node_keyframe(drawn)->jumped;
}

void tl_path_fade_from(const tl_client *client, tl_replica *replica, const double *before, double ticks) {
  fade_from(client, replica, tl_replica_node_at(replica, client->playback.tick), tl_placing_fields(replica->kind),
            before);
  replica->fade_ticks = ticks;
}

static void extend(const tl_client *client, tl_replica *replica, tl_node *node, uint64_t overlaid) {
  const tl_kind *kind = replica->kind;
  TL_ASSERT(!node->newer && tl_node_keyframe(node)->kind == kind->index);
  tl_node *last = node->older = replica->newest;
  /* An entry reports a teleport only once, and a repeated entry must not make a second cut. */
  if (last) tl_node_keyframe(node)->jumped = tl_max(tl_node_keyframe(node)->jumped, tl_node_keyframe(last)->jumped);
  bool is_drift = false;
  for (unsigned f = kind->smooth_count; f--;) is_drift = join_field(client, kind, f, node);

  double before[TL_KIND_LANES_MAX], slopes[TL_KIND_LANES_MAX];
  bool is_on_screen = last && replica->is_announced && (double)tl_node_keyframe(last)->tick <= client->playback.tick;
  if (is_on_screen) trace(client, replica, last, correction_left(client, replica, last), before, slopes);
  *(last ? &last->newer : &replica->oldest) = replica->newest = node;
  if (!is_on_screen || is_cut(last, node)) return;

  uint64_t shown = kind->visible[tl_node_keyframe(last)->audience] & ~overlaid;
  fade_from(client, replica, (double)tl_node_keyframe(node)->tick <= client->playback.tick ? node : last, shown,
            before);
  replica->fade_ticks = (is_drift ? DRIFT_FADE_SECONDS : FADE_SECONDS) * client->host.tick_rate;
  double period = (double)tl_max(tl_node_keyframe(last)->period, tl_node_keyframe(node)->period);
  bool glided = kind->smooth_count && tl_keyframe_forms(tl_node_keyframe(last), kind)->mode == TL_GLIDING &&
                tl_node_keyframe(node)->period == period;
  if (period > client->host.report.fastest_period)
    replica->fade_ticks = tl_bound((glided ? SLOW_GLIDE_FADE_PERIODS : SLOW_FADE_PERIODS) * period, replica->fade_ticks,
                                   DRIFT_FADE_SECONDS * client->host.tick_rate);
}

/* Whether a keyframe of the same tier holds a field to less, as a parent's does once a child has boarded. */
static bool is_narrower(const tl_kind *kind, const tl_keyframe *keyframe, const tl_keyframe *last) {
  for (unsigned f = 0; keyframe->tier == last->tier && f < kind->smooth_count; f++)
    if (tl_keyframe_forms(keyframe, kind)[f].tolerance < tl_keyframe_forms(last, kind)[f].tolerance) return true;
  return false;
}

/* A child would magnify what is left of a correction, so that must be gone by the time that it is drawn aboard. */
static void hurry_correction(const tl_client *client, tl_replica *replica, int64_t boarded) {
  double ahead = (double)boarded - client->playback.tick;
  double ticks = ahead > 0 ? ahead : FADE_SECONDS * client->host.tick_rate;
  double remaining = replica->corrected_at + replica->fade_ticks - client->playback.tick;
  if (replica->fade_ticks == 0 || remaining <= ticks) return;
  for (unsigned i = 0; i < replica->kind->smooth_lanes; i++) replica->corrections[i] *= remaining / replica->fade_ticks;
  replica->corrected_at = client->playback.tick;
  replica->fade_ticks = ticks;
}

void tl_path_extend(const tl_client *client, tl_replica *replica, tl_node *node, uint64_t overlaid) {
  extend(client, replica, node, overlaid);
  if (node->older && is_narrower(replica->kind, tl_node_keyframe(node), tl_node_keyframe(node->older)))
    hurry_correction(client, replica, tl_node_keyframe(node)->tick);
}
