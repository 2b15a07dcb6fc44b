/* Where parents put their children. It works with matrices and the C library, and shares no arithmetic with the host.
 */
#include "model.h"

/* The columns are the turned axes. */
typedef struct pose {
  double at[3], axes[3][3];
} pose;

static double rounded(const field *f, double value) { return floor(value / f->options.step + 0.5) * f->options.step; }

static void to_quaternion(const field *f, const tl_value *value, double q[4]) {
  if (f->scalar == TL_ANGLE) {
    double half = rounded(f, value->as.number) * TL_PI / 360;
    q[2] = sin(half), q[3] = cos(half);
    return;
  }
  double length = sqrt(tl_dot(value->as.vector, value->as.vector, 4));
  for (int i = 0; i < 4; i++) q[i] = rounded(f, value->as.vector[i] / length);
}

static pose local_pose(const state *s) {
  const kind *k = kind_of(s);
  double q[4] = {0, 0, 0, 1};
  if (k->facing != NONE) to_quaternion(&k->fields[k->facing], &s->values[k->facing], q);
  double x = q[0], y = q[1], z = q[2], w = q[3], twice = 2 / tl_dot(q, q, 4);
  pose local = {.axes = {{1 - twice * (y * y + z * z), twice * (x * y - z * w), twice * (x * z + y * w)},
                         {twice * (x * y + z * w), 1 - twice * (x * x + z * z), twice * (y * z - x * w)},
                         {twice * (x * z - y * w), twice * (y * z + x * w), 1 - twice * (x * x + y * y)}}};
  for (unsigned i = 0; k->position != NONE && i < k->fields->width; i++)
    local.at[i] = rounded(k->fields, s->values->as.vector[i]);
  return local;
}

static pose world_pose(int index) {
  pose placed = local_pose(&the.places[index].now);
  while ((index = the.places[index].now.parent) != NONE) {
    pose parent = local_pose(&the.places[index].now), child = placed;
    for (int row = 0; row < 3; row++) {
      placed.at[row] = tl_dot(parent.axes[row], child.at, 3) + parent.at[row];
      for (int column = 0; column < 3; column++)
        placed.axes[row][column] = tl_dot(
            parent.axes[row], (double[]){child.axes[0][column], child.axes[1][column], child.axes[2][column]}, 3);
    }
  }
  return placed;
}

void locate(int index, double at[3]) {
  pose placed = world_pose(index);
  memcpy(at, placed.at, sizeof placed.at);
}

static tl_value facing_of(const field *f, const pose *placed) {
  const double(*m)[3] = placed->axes;
  if (f->scalar == TL_ANGLE) return tl_number(atan2(m[1][0], m[0][0]) * 180 / TL_PI);
  /* Each row is the quaternion times four of one of its parts. The longest has the least rounding. */
  const double rows[4][4] = {
      {1 + m[0][0] - m[1][1] - m[2][2], m[0][1] + m[1][0], m[0][2] + m[2][0], m[2][1] - m[1][2]},
      {m[0][1] + m[1][0], 1 - m[0][0] + m[1][1] - m[2][2], m[1][2] + m[2][1], m[0][2] - m[2][0]},
      {m[0][2] + m[2][0], m[1][2] + m[2][1], 1 - m[0][0] - m[1][1] + m[2][2], m[1][0] - m[0][1]},
      {m[2][1] - m[1][2], m[0][2] - m[2][0], m[1][0] - m[0][1], 1 + m[0][0] + m[1][1] + m[2][2]}};
  int best = 0;
  for (int i = 1; i < 4; i++) best = rows[i][i] > rows[best][best] ? i : best;
  const double *q = rows[best], length = sqrt(tl_dot(q, q, 4));
  return tl_quat(q[0] / length, q[1] / length, q[2] / length, q[3] / length);
}

void orphan(int index) {
  state *s = &the.places[index].now;
  const kind *k = kind_of(s);
  pose placed = world_pose(index);
  memcpy(s->values->as.vector, placed.at, sizeof placed.at);
  if (k->facing != NONE) s->values[k->facing] = facing_of(&k->fields[k->facing], &placed);
  s->parent = NONE, the.places[index].has_changed = true;
}

/* A turned value may lie just between two steps, where the host and the model could round apart. */
void check_orphan(int index) {
  const place *p = &the.places[index];
  const kind *k = kind_of(&p->now);
  for (int i = 0; asked.turns && i < k->field_count; i++) {
    if (i != k->position && i != k->facing) continue;
    tl_field_value kept = {k->fields[i].name, p->now.values[i]};
    const tl_value *read = tl_state_field(tl_host_get(the.host, p->id), kept.name);
    if (!is_like(&k->fields[i], read, &kept.value, &(likeness){.slack = 1e-6}))
      return fail("pose", "orphan %d has not kept its %s", index, kept.name);
    MUST(tl_host_set(the.host, p->id, &kept, 1, &last_error));
  }
}

void check_pose(int index, const tl_state *read, const char *who) {
  double at[3];
  locate(index, at);
  for (int i = 0; i < 3; i++)
    if (!(fabs(read->world_position[i] - at[i]) <= 1e-6))
      return fail("pose", "%s has entity %d at %g on axis %d, and not %g", who, index, read->world_position[i], i,
                  at[i]);
}
