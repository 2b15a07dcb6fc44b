/* A field follows its keyframe's slope until the next keyframe's ramp begins, then heads straight for that keyframe. */
#include "client/client.h"

/* How long a path runs on past the last tick that the host has vouched for. */
#define EXTRAPOLATION_SECONDS 0.25
/* A correction fades quickly, unless it is only the drift of a steady motion, where haste would show. */
#define FADE_SECONDS 0.08
#define DRIFT_FADE_SECONDS 0.6
#define DRIFT_SHARE 0.03
/* A slower tier is corrected further and more rarely, so it takes this many of its periods. */
#define SLOW_FADE_PERIODS 2.0
/* How fast a slope follows steps that differ from it by no more than their rounding. */
#define ROUNDING_GAIN 0.2

enum { LANES_MAX = TL_FIELDS_MAX * TL_WIDTH_MAX };

static double short_way(const tl_field *field, double difference) {
  double circle = (double)field->circle;
  return field->circle ? difference - circle * floor(difference / circle + 0.5) : difference;
}

static double dot(const double *a, const double *b, unsigned width) {
  double sum = 0;
  for (unsigned i = 0; i < width; i++) sum += a[i] * b[i];
  return sum;
}

/* The move from `from` to a keyframe's value. Returns -1 if that took the quaternion's opposite, else 1. */
static double move_to(const tl_field *field, const double *from, const tl_key *key, double *move) {
  for (unsigned i = 0; i < field->width; i++) move[i] = (double)key->lanes[field->lane + i].number;
  double sign = field->type == TL_QUAT && dot(from, move, 4) < 0 ? -1 : 1;
  for (unsigned i = 0; i < field->width; i++) move[i] = short_way(field, sign * move[i] - from[i]);
  return sign;
}

static void run_on(const tl_node *node, const tl_kind *kind, const tl_field *field, double age, double *values) {
  for (unsigned i = 0; i < field->width; i++)
    values[i] =
        (double)tl_node_key(node)->lanes[field->lane + i].number + tl_node_slopes(node, kind)[field->lane + i] * age;
}

static bool is_cut(const tl_node *node, const tl_node *next) {
  const tl_key *a = tl_node_key(node), *b = tl_node_key(next);
  return a->jumped != b->jumped || a->parent != b->parent;
}

/* Bends a straight move between two quaternions onto the arc, at even speed. */
static void slerp(const double *from, const double *move, double share, double *values) {
  double to[4] = {from[0] + move[0], from[1] + move[1], from[2] + move[2], from[3] + move[3]};
  double lengths = sqrt(dot(from, from, 4) * dot(to, to, 4));
  double angle = lengths > 0 ? acos(tl_bound(dot(from, to, 4) / lengths, -1, 1)) : 0;
  double early = angle > 1e-4 ? sin((1 - share) * angle) / sin(angle) : 1 - share;
  double late = angle > 1e-4 ? sin(share * angle) / sin(angle) : share;
  for (unsigned i = 0; i < 4; i++) values[i] = from[i] * early + to[i] * late;
}

/* Whether rounding alone can explain a step that is not the one expected. */
static bool is_rounding(tl_form form, double step, double expected) {
  return form.mode == TL_STEPPING && fabs(step - expected) <= form.grain;
}

static double age_limit(const tl_client *client, const tl_node *node, tl_mode mode) {
  const tl_key *key = tl_node_key(node);
  if (node->newer) return HUGE_VAL;
  int64_t vouched = mode == TL_STEPPING ? key->period : tl_max(client->complete[key->tier] - key->tick, 0);
  return (double)vouched + EXTRAPOLATION_SECONDS * client->tick_rate;
}

static void trace_field(const tl_client *client, const tl_kind *kind, unsigned f, const tl_node *node, double *values,
                        double *slopes) {
  const tl_field *field = &kind->fields.items[f];
  const tl_key *key = tl_node_key(node);
  const tl_node *next = node->newer;
  double age = client->drawn_tick - (double)key->tick;
  double ramp = next ? tl_node_ramps(next, kind)[f] : 0,
         ramp_age = next ? (double)(tl_node_key(next)->tick - key->tick) - ramp : 0;
  if (ramp > 0 && age > ramp_age) {
    double from[TL_WIDTH_MAX] = {0}, move[TL_WIDTH_MAX] = {0}, share = (age - ramp_age) / ramp;
    run_on(node, kind, field, ramp_age, from);
    move_to(field, from, tl_node_key(next), move);
    for (unsigned i = 0; i < field->width; i++) {
      double steady = tl_node_slopes(next, kind)[field->lane + i];
      values[i] = from[i] + move[i] * share;
      slopes[i] =
          is_rounding(tl_key_forms(tl_node_key(next), kind)[f], move[i], steady * ramp) ? steady : move[i] / ramp;
    }
    if (field->type == TL_QUAT) slerp(from, move, share, values);
    return;
  }
  double limit = age_limit(client, node, (tl_mode)tl_key_forms(key, kind)[f].mode);
  run_on(node, kind, field, tl_bound(age, 0, limit), values);
  for (unsigned i = 0; i < field->width; i++) slopes[i] = age < limit ? tl_node_slopes(node, kind)[field->lane + i] : 0;
}

static double correction_left(const tl_client *client, const tl_replica *replica, const tl_node *node) {
  if (replica->fade_ticks == 0 || replica->corrected_jump != tl_node_key(node)->jumped) return 0;
  return fmax(1 - (client->drawn_tick - replica->corrected_at) / replica->fade_ticks, 0);
}

static void trace(const tl_client *client, const tl_replica *replica, const tl_node *node, double left, double *values,
                  double *slopes) {
  const tl_kind *kind = replica->kind;
  for (unsigned f = 0; f < kind->smooth_count; f++) {
    const tl_field *field = &kind->fields.items[f];
    double traced[TL_WIDTH_MAX] = {0};
    trace_field(client, kind, f, node, traced, slopes + field->lane);
    for (unsigned i = 0; i < field->width; i++)
      values[field->lane + i] = traced[i] + replica->corrections[field->lane + i] * left;
  }
}

/* Brings values back to what the field can hold. */
static void confine(const tl_field *field, double *values, bool is_moving) {
  if (field->circle) values[0] -= (double)field->circle * floor(values[0] / (double)field->circle);
  double length = field->type == TL_QUAT && is_moving ? sqrt(dot(values, values, 4)) / field->per_unit : 0;
  for (unsigned i = 0; i < field->width; i++)
    values[i] = length > 0 ? values[i] / length : tl_bound(values[i], (double)field->low, (double)field->high);
}

void tl_path_draw(const tl_client *client, const tl_replica *replica, const tl_node *node, double *values,
                  double *slopes) {
  double left = correction_left(client, replica, node);
  trace(client, replica, node, left, values, slopes);
  for (unsigned f = 0; f < replica->kind->smooth_count; f++) {
    const tl_field *field = &replica->kind->fields.items[f];
    confine(field, values + field->lane, left > 0 || dot(slopes + field->lane, slopes + field->lane, field->width) > 0);
  }
}

void tl_path_newest(const tl_client *client, const tl_replica *replica, double *values) {
  const tl_kind *kind = replica->kind;
  const tl_key *key = tl_node_key(replica->newest);
  int64_t age = tl_max(client->complete[key->tier] - key->tick, 0);
  for (unsigned f = 0; f < kind->smooth_count; f++) {
    const tl_field *field = &kind->fields.items[f];
    tl_form form = tl_key_forms(key, kind)[f];
    for (unsigned i = field->lane; i < field->lane + field->width; i++) {
      int64_t glided =
          form.mode == TL_GLIDING ? tl_glide(tl_key_velocities(key, kind)[i], form.grain, age, client->glide_shift) : 0;
      values[i] = (double)(key->lanes[i].number + glided);
    }
    confine(field, values + field->lane, form.mode == TL_GLIDING);
  }
}

const tl_node *tl_path_node_at(const tl_replica *replica, double tick) {
  const tl_node *node = replica->newest;
  while (node->older && (double)tl_node_key(node)->tick > tick) node = node->older;
  return node;
}

/* Sets a new keyframe's slopes and ramp for one field. Returns whether it only puts right the drift of a steady path.
 */
static bool join_field(const tl_client *client, const tl_kind *kind, unsigned f, tl_node *node) {
  const tl_field *field = &kind->fields.items[f];
  const tl_key *key = tl_node_key(node);
  tl_form form = tl_key_forms(key, kind)[f];
  double *slopes = tl_node_slopes(node, kind) + field->lane;
  double scale = form.grain / (double)(1 << (form.mode == TL_GLIDING ? client->glide_shift : TL_HINT_SHIFT));
  for (unsigned i = 0; i < field->width; i++) slopes[i] = tl_key_velocities(key, kind)[field->lane + i] * scale;
  const tl_node *last = node->older;
  if (!last || is_cut(last, node)) return false;
  const tl_key *last_key = tl_node_key(last);
  const double *last_slopes = tl_node_slopes(last, kind) + field->lane;
  double gap = (double)(key->tick - last_key->tick), from[TL_WIDTH_MAX] = {0}, miss[TL_WIDTH_MAX] = {0},
         turn[TL_WIDTH_MAX] = {0};
  tl_mode last_mode = (tl_mode)tl_key_forms(last_key, kind)[f].mode;
  if (gap == 0 || !((kind->visible[key->audience] & kind->visible[last_key->audience]) >> f & 1)) return false;

  bool has_hint = dot(slopes, slopes, field->width) > 0;
  run_on(last, kind, field, last_mode == TL_STEPPING ? 0 : gap, from);
  double sign = move_to(field, from, key, miss);
  for (unsigned i = 0; form.mode == TL_STEPPING && !has_hint && i < field->width; i++) {
    double gain = last_mode == TL_STEPPING && is_rounding(form, miss[i], last_slopes[i] * gap) ? ROUNDING_GAIN : 1;
    slopes[i] = sign * (last_slopes[i] + (miss[i] / gap - last_slopes[i]) * gain);
  }
  for (unsigned i = 0; i < field->width; i++) turn[i] = sign * slopes[i] - last_slopes[i];
  /* The paths cross where the velocity changed, which is when a walk began even if that keyframe never came. */
  double turn_squared = dot(turn, turn, field->width),
         crossing = turn_squared > 0 ? dot(miss, turn, field->width) / turn_squared : 0;
  bool follows_closely = last_mode == TL_STEPPING || (gap <= key->period && crossing <= 0);
  tl_node_ramps(node, kind)[f] =
      follows_closely || (last_mode == TL_GLIDING && crossing <= 0) ? gap : tl_bound(crossing, 1, gap);
  return form.mode == TL_GLIDING && turn_squared <= DRIFT_SHARE * DRIFT_SHARE * dot(slopes, slopes, field->width);
}

void tl_path_extend(const tl_client *client, tl_replica *replica, tl_node *node) {
  const tl_kind *kind = replica->kind;
  tl_node *last = node->older = replica->newest;
  /* An entry tells a teleport only once; the cut must not come again. */
  if (last) tl_node_key(node)->jumped = tl_max(tl_node_key(node)->jumped, tl_node_key(last)->jumped);
  bool is_drift = false;
  for (unsigned f = kind->smooth_count; f--;) is_drift = join_field(client, kind, f, node);

  double before[LANES_MAX], after[LANES_MAX], slopes[LANES_MAX];
  bool is_on_screen = last && replica->is_announced && (double)tl_node_key(last)->tick <= client->drawn_tick;
  if (is_on_screen) trace(client, replica, last, correction_left(client, replica, last), before, slopes);
  *(last ? &last->newer : &replica->oldest) = replica->newest = node;
  if (!is_on_screen || is_cut(last, node)) return;

  const tl_node *drawn = (double)tl_node_key(node)->tick <= client->drawn_tick ? node : last;
  trace(client, replica, drawn, 0, after, slopes);
  for (unsigned f = 0; f < kind->smooth_count; f++) {
    const tl_field *field = &kind->fields.items[f];
    double sign = field->type == TL_QUAT && dot(before + field->lane, after + field->lane, 4) < 0 ? -1 : 1;
    bool was_shown = kind->visible[tl_node_key(last)->audience] >> f & 1;
    for (unsigned i = field->lane; i < field->lane + field->width; i++)
      replica->corrections[i] = was_shown ? short_way(field, sign * before[i] - after[i]) : 0;
  }
  replica->corrected_at = client->drawn_tick;
  replica->corrected_jump = tl_node_key(drawn)->jumped;
  replica->fade_ticks = (is_drift ? DRIFT_FADE_SECONDS : FADE_SECONDS) * client->tick_rate;
  double period = (double)tl_max(tl_node_key(last)->period, tl_node_key(node)->period);
  if (period > client->fastest_period)
    replica->fade_ticks =
        tl_bound(SLOW_FADE_PERIODS * period, replica->fade_ticks, DRIFT_FADE_SECONDS * client->tick_rate);
}
