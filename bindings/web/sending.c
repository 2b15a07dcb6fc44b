/* Inputs, prediction, events and writes. Each call pushes its sequence number, or why it failed. */
#include <stdio.h>

#include "web/web.h"

/* Takes the avatar and the input's name and fields from the stack. True if it has given changes. */
TL_WASM_IMPORT(step) bool js_step(double dt);

static uint64_t sequence;
static tl_error error;

static tl_status finish(tl_status status) {
  if (status == TL_OK) tl_web_push_integer(sequence);
  return tl_web_finish(status, &error);
}

TL_WASM_EXPORT(input) tl_status tl_web_input(void) {
  return finish(
      tl_client_input(tl_web_client, tl_web_name(), tl_web_fields(), tl_web_field_count(), &sequence, &error));
}

TL_WASM_EXPORT(spawn) tl_status tl_web_spawn(void) {
  return finish(
      tl_client_spawn(tl_web_client, tl_web_name(), tl_web_fields(), tl_web_field_count(), &sequence, &error));
}

TL_WASM_EXPORT(send) tl_status tl_web_send(bool unreliable) {
  tl_send_options options = {.size = sizeof options, .unreliable = unreliable};
  return finish(tl_client_send(tl_web_client, tl_web_name(), tl_web_fields(), tl_web_field_count(), &options, &error));
}

TL_WASM_EXPORT(set) tl_status tl_web_set(tl_id id) {
  return finish(tl_client_set(tl_web_client, id, tl_web_fields(), tl_web_field_count(), &sequence, &error));
}

TL_WASM_EXPORT(despawn) tl_status tl_web_despawn(tl_id id) {
  return finish(tl_client_despawn(tl_web_client, id, &sequence, &error));
}

TL_WASM_EXPORT(own) tl_status tl_web_own(tl_id id, bool owned) {
  return finish(tl_client_own(tl_web_client, id, owned, &sequence, &error));
}

static size_t run_function(void *context, const tl_state *avatar, const tl_state *input, double dt,
                           tl_field_value *changes) {
  (void)context;
  tl_web_push_state(avatar, false), js_push_name(input->kind), tl_web_push_fields(input);
  if (!js_step(dt)) return 0;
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
