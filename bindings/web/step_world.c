/* What a step or a simulate function may call. Each call pushes its result if it has one, or why it failed. */
#include "web/web.h"

tl_step_world *tl_web_world;
static tl_error error;

TL_WASM_EXPORT(worldTick) double tl_web_world_tick(void) { return (double)tl_step_tick(tl_web_world); }

TL_WASM_EXPORT(worldGet) void tl_web_world_get(tl_id id) {
  const tl_state *state = tl_step_get(tl_web_world, id);
  if (state) tl_web_push_state(state, false);
}

TL_WASM_EXPORT(worldPose) void tl_web_world_pose(tl_id id) {
  const tl_state *state = tl_step_get(tl_web_world, id);
  if (!state) return;
  js_push_object();
  tl_web_set_numbers("position", state->world_position, state->dimensions ? state->dimensions : 3);
  tl_web_set_numbers("rotation", state->world_rotation, 4);
}

/* The name given is the kind's. */
TL_WASM_EXPORT(worldNear) tl_status tl_web_world_near(double x, double y, double z, double radius, bool has_kind) {
  const tl_id *ids;
  size_t count;
  tl_status status =
      tl_step_near(tl_web_world, (double[]){x, y, z}, radius, has_kind ? tl_web_name() : NULL, &ids, &count, &error);
  if (status == TL_OK) tl_web_push_ids(ids, count);
  return tl_web_finish(status, &error);
}

TL_WASM_EXPORT(worldSet) tl_status tl_web_world_set(tl_id id) {
  return tl_web_finish(tl_step_set(tl_web_world, id, tl_web_fields(), tl_web_field_count(), &error), &error);
}

TL_WASM_EXPORT(worldSetParent) tl_status tl_web_world_set_parent(tl_id id, tl_id parent) {
  return tl_web_finish(tl_step_set_parent(tl_web_world, id, parent, &error), &error);
}

TL_WASM_EXPORT(worldSpawn) tl_status tl_web_world_spawn(void) {
  tl_id id;
  tl_status status = tl_step_spawn(tl_web_world, tl_web_name(), tl_web_fields(), tl_web_field_count(), &id, &error);
  if (status == TL_OK && id) tl_web_push_integer(id);
  return tl_web_finish(status, &error);
}

TL_WASM_EXPORT(worldDespawn) tl_status tl_web_world_despawn(tl_id id) {
  return tl_web_finish(tl_step_despawn(tl_web_world, id, &error), &error);
}

/* The name given is the state's. A field, if there is one, has the layer's name. */
TL_WASM_EXPORT(worldPlay) tl_status tl_web_world_play(tl_id id, bool has_state, bool has_speed, double speed) {
  tl_play_options options = {sizeof options, tl_web_field_count() ? tl_web_fields()->name : NULL, has_speed, speed};
  return tl_web_finish(tl_step_play(tl_web_world, id, has_state ? tl_web_name() : NULL, &options, &error), &error);
}

TL_WASM_EXPORT(worldSend) tl_status tl_web_world_send(tl_id about) {
  return tl_web_finish(tl_step_send(tl_web_world, tl_web_name(), tl_web_fields(), tl_web_field_count(), about, &error),
                       &error);
}
