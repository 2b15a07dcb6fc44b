/* The game's rules of motion. A hostile host may send any schema, so no field is sure to be there and any call may
 * fail. */
#include "game.h"
#include "tidelock/messages.h"

size_t game_step(void *context, const tl_state *avatar, const tl_state *input, double dt, tl_field_value *changes) {
  static tl_walk walk = {"move", 6, 40, 30};
  (void)context;
  touch_state(avatar), touch_state(input);
  if (strcmp(input->kind, "use") != 0) return tl_walk_step(&walk, avatar, input, dt, changes);
  tl_step_world *world = avatar->world;
  tl_id bolt = 0;
  tl_step_spawn(world, "bolt", VALUES({"position", tl_vec2(0, 1)}, {"target", tl_int(CHEST)}), &bolt, NULL);
  tl_step_send(world, "boom", VALUES({"at", tl_vec3(0, 1, 2)}), 0, NULL);
  tl_step_play(world, avatar->id, "attack", NULL, NULL);
  tl_step_set_parent(world, avatar->id, avatar->parent ? 0 : WALKER, NULL);
  tl_step_set(world, CHEST, VALUES({"note", tl_string(avatar->parent ? "off" : "on")}), NULL);
  return 0;
}

/* Only a player's bolts fly, and some leave another behind. */
static size_t fly(void *context, const tl_state *bolt, const tl_state *input, double dt, tl_field_value *changes) {
  (void)context, (void)input;
  touch_state(bolt);
  if (!bolt->owner) return 0;
  const double *at = bolt->world_position;
  changes[0] = (tl_field_value){"position", tl_vec2(at[0] + 9 * dt, at[1])};
  if (at[0] < 2) return 1;
  tl_step_send(bolt->world, "boom", VALUES({"at", tl_vec3(at[0], at[1], 0)}), 0, NULL);
  if (at[1] > 0) tl_step_spawn(bolt->world, "bolt", VALUES({"position", tl_vec2(1, -1)}), NULL, NULL);
  tl_step_despawn(bolt->world, bolt->id, NULL);
  return 0;
}

/* Whatever a search finds can be read. */
static void advance(void *context, tl_step_world *world, double dt) {
  (void)context, (void)dt;
  const tl_id *ids;
  size_t count;
  if (tl_step_near(world, (double[3]){0}, 20, NULL, &ids, &count, NULL) != TL_OK) return;
  for (size_t i = 0; i < count; i++) {
    const tl_state *state = tl_step_get(world, ids[i]);
    CHECK(state && state->id == ids[i]);
    touch_state(state);
  }
}

static void use_slot(void *context, unsigned slot) {
  (void)context;
  CHECK(slot < TL_PHYSICS_SLOTS);
}

const tl_simulation game_simulation = {
    sizeof game_simulation, &(const tl_simulate){"bolt", fly, NULL}, 1, advance, .save = use_slot, .restore = use_slot};
