/* Has the client predict by the game's functions, which JavaScript holds. */
#include <stdio.h>

#include "base/error.h"
#include "web/web.h"

/* Each takes a state and a name from the stack: the input's, with its fields, or the kind's. True if it gave changes.
 */
TL_WASM_IMPORT(step) bool js_step(double dt);
TL_WASM_IMPORT(simulate) bool js_simulate(double dt);

static size_t run_function(void *context, const tl_state *state, const tl_state *input, double dt,
                           tl_field_value *changes) {
  (void)context;
  tl_web_push_state(state, false);
  js_push_name(input ? input->kind : state->kind);
  if (input) tl_web_push_fields(input);
  tl_web_world = state->world;
  if (!(input ? js_step(dt) : js_simulate(dt))) return 0;
  size_t count = (size_t)tl_min(tl_web_field_count(), TL_CHANGES_MAX);
  memcpy(changes, tl_web_fields(), count * sizeof *changes);
  return count;
}

TL_WASM_EXPORT(predict) void tl_web_predict(bool is_on) {
  tl_client_predict(tl_web_client, is_on ? run_function : NULL, NULL);
}

/* The name given is the input's. */
TL_WASM_EXPORT(predictWalk) void tl_web_predict_walk(double max_speed, double acceleration, double friction) {
  static char input[TL_NAME_MAX + 1];
  static tl_walk walk;
  snprintf(input, sizeof input, "%s", tl_web_name());
  walk = (tl_walk){input, max_speed, acceleration, friction};
  tl_client_predict(tl_web_client, tl_walk_step, &walk);
}

/* The fields' names are those of the kinds, and their values do not matter. */
TL_WASM_EXPORT(predictKinds) tl_status tl_web_predict_kinds(void) {
  tl_error error;
  tl_simulate kinds[TL_KINDS_MAX];
  tl_simulation simulation = {.size = sizeof simulation, .kinds = kinds, .kind_count = tl_web_field_count()};
  if (simulation.kind_count > TL_KINDS_MAX)
    return tl_web_finish(tl_fail(&error, TL_INVALID, "simulate: more kinds than any schema has"), &error);
  const tl_field_value *fields = tl_web_fields();
  for (size_t i = 0; i < simulation.kind_count; i++) kinds[i] = (tl_simulate){fields[i].name, run_function, NULL};
  return tl_web_finish(tl_client_set_simulation(tl_web_client, &simulation, &error), &error);
}
