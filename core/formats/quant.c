#include "formats/quant.h"

#include <math.h>

#include "formats/size_checks.h"

static const float VELOCITY_STEP = 0.1F;

static int16_t saturate(double whole) { return (int16_t)tl_bound(whole, INT16_MIN, INT16_MAX); }
static int16_t nearest(double value) { return saturate(floor(value + 0.5)); }

int16_t tl_quant_velocity_steps(float velocity) { return nearest(velocity / VELOCITY_STEP); }
float tl_quant_velocity_of(int16_t steps) { return (float)steps * VELOCITY_STEP; }

static tl_status read_grid(const tl_quant_grid *given, tl_quant_grid *grid, tl_error *error) {
  grid->step = given && given->step != 0 ? given->step : 100;
  grid->quadrant = given && given->quadrant != 0 ? given->quadrant : 102400;
  if (!(grid->step > 0 && grid->quadrant > 0 && isfinite((grid->step + grid->quadrant) * INT16_MIN)))
    return tl_fail(error, TL_INVALID, "step and quadrant must be positive and finite");
  if (grid->quadrant / grid->step > INT16_MAX)
    return tl_fail(error, TL_INVALID, "a quadrant of %g is more than %d steps of %g", grid->quadrant, INT16_MAX,
                   grid->step);
  return TL_OK;
}

tl_status tl_quant_position_from_world(const tl_quant_grid *grid, const double world[3], tl_quant_position *position,
                                       tl_error *error) {
  tl_quant_grid scale;
  TL_TRY(read_grid(grid, &scale, error));
  for (int axis = 0; axis < 3; axis++)
    if (!isfinite(world[axis])) return tl_fail(error, TL_INVALID, "%c is not finite", "xyz"[axis]);
  position->quadrant_x = saturate(floor(world[0] / scale.quadrant));
  position->quadrant_y = saturate(floor(world[1] / scale.quadrant));
  position->x = nearest((world[0] - position->quadrant_x * scale.quadrant) / scale.step);
  position->y = nearest((world[1] - position->quadrant_y * scale.quadrant) / scale.step);
  position->z = nearest(world[2] / scale.step);
  return TL_OK;
}

tl_status tl_quant_position_to_world(const tl_quant_grid *grid, const tl_quant_position *position, double world[3],
                                     tl_error *error) {
  tl_quant_grid scale;
  TL_TRY(read_grid(grid, &scale, error));
  world[0] = position->quadrant_x * scale.quadrant + position->x * scale.step;
  world[1] = position->quadrant_y * scale.quadrant + position->y * scale.step;
  world[2] = position->z * scale.step;
  return TL_OK;
}

enum { UNRELIABLE_CHANNEL = 4, SYNC_MESSAGE = 1, UPDATE_MESSAGE = 4 };
enum { YAW_AT = 10, VELOCITY_AT = 14, ANIMATION_AT = 20 }; /* from the start of the position */

_Static_assert(sizeof(tl_quant_position) == TL_QUANT_POSITION_BYTES, "a position is copied as it is");

static void store_header(uint8_t *at, unsigned message) {
  at[0] = UNRELIABLE_CHANNEL;
  tl_store_le(at + 1, message, 2);
}

static tl_status check_header(const uint8_t *at, unsigned message, tl_error *error) {
  unsigned found = (unsigned)tl_load_le(at + 1, 2);
  if (at[0] == UNRELIABLE_CHANNEL && found == message) return TL_OK;
  return tl_fail(error, TL_INVALID, "wrong header: channel %u and message %u, not %d and %u", at[0], found,
                 UNRELIABLE_CHANNEL, message);
}

static tl_status check_motion(const tl_quant_motion *motion, tl_error *error) {
  if (!isfinite(motion->yaw)) return tl_fail(error, TL_INVALID, "yaw is not finite");
  for (size_t axis = 0; axis < 3; axis++)
    if (!isfinite(motion->velocity[axis])) return tl_fail(error, TL_INVALID, "velocity is not finite");
  return TL_OK;
}

static void store_motion(uint8_t *at, const tl_quant_motion *motion) {
  memcpy(at, &motion->position, sizeof motion->position);
  memcpy(at + YAW_AT, &motion->yaw, sizeof motion->yaw);
  for (size_t axis = 0; axis < 3; axis++)
    tl_store_le(at + VELOCITY_AT + 2 * axis, (uint16_t)tl_quant_velocity_steps(motion->velocity[axis]), 2);
  tl_store_le(at + ANIMATION_AT, motion->animation, 2);
}

static tl_status load_motion(const uint8_t *at, tl_quant_motion *motion, tl_error *error) {
  tl_quant_motion read = {.animation = (uint16_t)tl_load_le(at + ANIMATION_AT, 2)};
  memcpy(&read.position, at, sizeof read.position);
  memcpy(&read.yaw, at + YAW_AT, sizeof read.yaw);
  for (size_t axis = 0; axis < 3; axis++)
    read.velocity[axis] = tl_quant_velocity_of((int16_t)tl_load_le(at + VELOCITY_AT + 2 * axis, 2));
  TL_TRY(check_motion(&read, error));
  *motion = read;
  return TL_OK;
}

tl_status tl_quant_position_encode(const tl_quant_position *position, uint8_t *bytes, size_t room, size_t *size,
                                   tl_error *error) {
  TL_TRY(tl_check_room("a position", TL_QUANT_POSITION_BYTES, room, size, error));
  memcpy(bytes, position, sizeof *position);
  return TL_OK;
}

tl_status tl_quant_position_decode(const uint8_t *bytes, size_t size, tl_quant_position *position, tl_error *error) {
  TL_TRY(tl_check_present("a position", TL_QUANT_POSITION_BYTES, size, error));
  memcpy(position, bytes, sizeof *position);
  return TL_OK;
}

tl_status tl_quant_sync_encode(const tl_quant_sync *sync, uint8_t *bytes, size_t room, size_t *size, tl_error *error) {
  TL_TRY(check_motion(&sync->motion, error));
  TL_TRY(tl_check_room("a sync packet", TL_QUANT_SYNC_BYTES, room, size, error));
  store_header(bytes, SYNC_MESSAGE);
  store_motion(bytes + 3, &sync->motion);
  bytes[25] = sync->is_falling;
  return TL_OK;
}

tl_status tl_quant_sync_decode(const uint8_t *bytes, size_t size, tl_quant_sync *sync, tl_error *error) {
  TL_TRY(tl_check_present("a sync packet", TL_QUANT_SYNC_BYTES, size, error));
  TL_TRY(check_header(bytes, SYNC_MESSAGE, error));
  TL_TRY(load_motion(bytes + 3, &sync->motion, error));
  sync->is_falling = bytes[25] != 0;
  return TL_OK;
}

tl_status tl_quant_update_encode(const tl_quant_update *update, uint8_t *bytes, size_t room, size_t *size,
                                 tl_error *error) {
  TL_TRY(check_motion(&update->motion, error));
  TL_TRY(tl_check_room("an update packet", TL_QUANT_UPDATE_BYTES, room, size, error));
  store_header(bytes, UPDATE_MESSAGE);
  tl_store_le(bytes + 3, update->entity_id, 4);
  store_motion(bytes + 7, &update->motion);
  tl_store_le(bytes + 29, update->flags, 4);
  return TL_OK;
}

tl_status tl_quant_update_decode(const uint8_t *bytes, size_t size, tl_quant_update *update, tl_error *error) {
  TL_TRY(tl_check_present("an update packet", TL_QUANT_UPDATE_BYTES, size, error));
  TL_TRY(check_header(bytes, UPDATE_MESSAGE, error));
  TL_TRY(load_motion(bytes + 7, &update->motion, error));
  update->entity_id = (uint32_t)tl_load_le(bytes + 3, 4);
  update->flags = (uint32_t)tl_load_le(bytes + 29, 4);
  return TL_OK;
}
