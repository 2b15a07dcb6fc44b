/* The shapes of the binary formats. */
#include <string.h>

#include "formats/quant.h"
#include "lua/formats.h"

/* Decoding gives both the number and the name. Encoding takes the name only when the number is absent. */
static void anim_state(tl_shape *shape, uint8_t *state) {
  bool is_numbered = tl_shape_has(shape, "state") || !tl_shape_has(shape, "state_name");
  if (is_numbered) TL_SHAPE(shape, "state", *state);
  if (!shape->is_reading) tl_lua_set_string(shape->L, "state_name", tl_anim_state_name(*state));
  if (is_numbered) return;
  const char *name;
  size_t size;
  tl_shape_text(shape, "state_name", &name, &size);
  for (*state = 0; *state < TL_ANIM_STATES; ++*state)
    if (strlen(name) == size && !strcmp(name, tl_anim_state_name(*state))) return;
  tl_shape_enter(shape, "state_name");
  tl_shape_refuse(shape, "is not the name of a state");
}

void tl_shape_anim_packet(tl_shape *shape, void *value) {
  tl_anim_packet *packet = value;
  TL_SHAPE(shape, "entity_id", packet->entity_id);
  anim_state(shape, &packet->state);
  TL_SHAPE(shape, "frame", packet->frame);
  TL_SHAPE(shape, "timestamp", packet->timestamp);
  TL_SHAPE(shape, "loop", packet->loop);
}

void tl_shape_anim_batch(tl_shape *shape, void *value) {
  tl_anim_batch *batch = value;
  TL_SHAPE(shape, "timestamp", batch->timestamp);
  batch->packets =
      tl_shape_list(shape, "states", tl_shape_anim_packet, batch->packets, &batch->count, sizeof *batch->packets);
}

static void named_data(tl_shape *shape, const char *name, tl_named_data *item) {
  tl_shape_text(shape, name, &item->name, &item->name_size);
  tl_shape_data(shape, "data", &item->data, &item->data_size);
}

static void named_component(tl_shape *shape, void *value) { named_data(shape, "type", value); }

void tl_shape_state_update(tl_shape *shape, void *value) {
  tl_state_update *update = value;
  TL_SHAPE(shape, "timestamp", update->timestamp);
  TL_SHAPE(shape, "entity_id", update->entity_id);
  TL_SHAPE(shape, "priority", update->priority);
  TL_SHAPE(shape, "sequence", update->sequence);
  update->components =
      tl_shape_list(shape, "components", named_component, update->components, &update->count, sizeof(tl_named_data));
}

void tl_shape_input_command(tl_shape *shape, void *value) {
  tl_input_command *command = value;
  TL_SHAPE(shape, "player_id", command->player_id);
  TL_SHAPE(shape, "timestamp", command->timestamp);
  TL_SHAPE(shape, "sequence", command->sequence);
  named_data(shape, "input_type", &command->input);
}

void tl_shape_component(tl_shape *shape, void *value) {
  static const struct {
    tl_scalar type;
    size_t width;
    const char *names[4];
  } fields[] = {
      [TL_COMPONENT_POSITION] = {TL_F64, 8, {"x", "y"}},
      [TL_COMPONENT_VELOCITY] = {TL_F64, 8, {"vx", "vy"}},
      [TL_COMPONENT_HEALTH] = {TL_F64, 8, {"current", "max"}},
      [TL_COMPONENT_STATS] = {TL_F64, 8, {"attack", "defense", "magic_power"}},
      [TL_COMPONENT_TEAM] = {TL_U64, 8, {"team_id"}},
      [TL_COMPONENT_LEVEL] = {TL_U32, 4, {"level", "xp"}},
      [TL_COMPONENT_INPUT] = {TL_I8, 1, {"dx", "dy"}},
      [TL_COMPONENT_ATTACK] = {TL_U64, 8, {"target_id"}},
      [TL_COMPONENT_ITEM] = {TL_U64, 8, {"item_id"}},
  };
  tl_component *component = value;
  tl_component_type type = component->type = shape->component;
  for (size_t i = 0; fields[type].names[i]; i++)
    tl_shape_member(shape, fields[type].names[i], fields[type].type, (char *)&component->as + i * fields[type].width);
}

void tl_shape_world_position(tl_shape *shape, void *value) {
  double *world = value;
  TL_SHAPE(shape, "x", world[0]);
  TL_SHAPE(shape, "y", world[1]);
  TL_SHAPE(shape, "z", world[2]);
}

/* Decoding gives both the speeds and the wire's integers. Encoding takes the integers only if it has no speeds. */
static void velocity(tl_shape *shape, float speeds[3]) {
  bool has_speeds = tl_shape_has(shape, "velocity") || !tl_shape_has(shape, "velocity_raw");
  if (has_speeds) tl_shape_triple(shape, "velocity", TL_F32, speeds, sizeof *speeds);
  if (has_speeds && shape->is_reading) return;
  int16_t steps[3];
  for (int axis = 0; axis < 3; axis++) steps[axis] = tl_quant_velocity_steps(speeds[axis]);
  tl_shape_triple(shape, "velocity_raw", TL_I16, steps, sizeof *steps);
  for (int axis = 0; axis < 3; axis++) speeds[axis] = tl_quant_velocity_of(steps[axis]);
}

static void motion(tl_shape *shape, tl_quant_motion *value) {
  TL_SHAPE(shape, "qx", value->position.x);
  TL_SHAPE(shape, "qy", value->position.y);
  TL_SHAPE(shape, "qz", value->position.z);
  TL_SHAPE(shape, "quadrant_x", value->position.quadrant_x);
  TL_SHAPE(shape, "quadrant_y", value->position.quadrant_y);
  TL_SHAPE(shape, "yaw", value->yaw);
  velocity(shape, value->velocity);
  TL_SHAPE(shape, "animation", value->animation);
}

void tl_shape_quant_sync(tl_shape *shape, void *value) {
  tl_quant_sync *sync = value;
  motion(shape, &sync->motion);
  TL_SHAPE(shape, "is_falling", sync->is_falling);
}

void tl_shape_quant_update(tl_shape *shape, void *value) {
  tl_quant_update *update = value;
  TL_SHAPE(shape, "entity_id", update->entity_id);
  motion(shape, &update->motion);
  TL_SHAPE(shape, "flags", update->flags);
}
