/* The built-in step. It uses only operations that round alike on every machine. */
#include <math.h>
#include <string.h>

#include "tidelock/messages.h"

static double number_of(const tl_state *state, const char *name) {
  const tl_value *value = tl_state_field(state, name);
  return !value ? 0 : value->type == TL_VALUE_NUMBER ? value->as.number : (double)value->integer;
}

size_t tl_walk_step(void *context, const tl_state *avatar, const tl_state *input, double dt, tl_field_value *changes) {
  const tl_walk *walk = context;
  const tl_value *velocity = tl_state_field(avatar, "velocity");
  if (strcmp(input->kind, walk->input) != 0 || !avatar->dimensions || !velocity || velocity->type != TL_VALUE_VECTOR)
    return 0;
  double x = number_of(input, "x"), y = number_of(input, "y"), length = sqrt(x * x + y * y);
  double scale = walk->max_speed / fmax(length, 1);
  double lacking[2] = {x * scale - velocity->as.vector[0], y * scale - velocity->as.vector[1]};
  double gap = sqrt(lacking[0] * lacking[0] + lacking[1] * lacking[1]),
         most = (length > 0 ? walk->acceleration : walk->friction) * dt;
  changes[0] = avatar->fields[0];
  changes[1] = (tl_field_value){"velocity", *velocity};
  for (int axis = 0; axis < 2; axis++) {
    double speed = changes[1].value.as.vector[axis] += gap > most ? lacking[axis] * most / gap : lacking[axis];
    changes[0].value.as.vector[axis] += speed * dt;
  }
  return 2;
}
