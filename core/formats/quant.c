/* The two quantized packets. */
#include "formats/quant.h"

#include <math.h>

#include "formats/binary.h"

enum { UNRELIABLE_CHANNEL = 4, SYNC_MESSAGE = 1, UPDATE_MESSAGE = 4 };
enum { YAW_AT = 10, VELOCITY_AT = 14, ANIMATION_AT = 20 }; /* from the start of the position */

static void store_short(uint8_t *at, int16_t value) { tl_store_le(at, (uint16_t)value, 2); }
static int16_t load_short(const uint8_t *at) { return (int16_t)tl_load_le(at, 2); }

static void store_position(uint8_t *at, const tl_quant_position *position) {
  const int16_t fields[] = {position->x, position->y, position->z, position->quadrant_x, position->quadrant_y};
  for (size_t i = 0; i < TL_COUNT(fields); i++) store_short(at + 2 * i, fields[i]);
}

static tl_quant_position load_position(const uint8_t *at) {
  return (tl_quant_position){load_short(at), load_short(at + 2), load_short(at + 4), load_short(at + 6),
                             load_short(at + 8)};
}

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
  uint32_t yaw;
  memcpy(&yaw, &motion->yaw, sizeof yaw);
  store_position(at, &motion->position);
  tl_store_le(at + YAW_AT, yaw, 4);
  for (size_t axis = 0; axis < 3; axis++)
    store_short(at + VELOCITY_AT + 2 * axis, tl_quant_velocity_steps(motion->velocity[axis]));
  tl_store_le(at + ANIMATION_AT, motion->animation, 2);
}

static tl_status load_motion(const uint8_t *at, tl_quant_motion *motion, tl_error *error) {
  tl_quant_motion read = {.position = load_position(at), .animation = (uint16_t)tl_load_le(at + ANIMATION_AT, 2)};
  uint32_t yaw = (uint32_t)tl_load_le(at + YAW_AT, 4);
  memcpy(&read.yaw, &yaw, sizeof yaw);
  for (size_t axis = 0; axis < 3; axis++)
    read.velocity[axis] = tl_quant_velocity_of(load_short(at + VELOCITY_AT + 2 * axis));
  TL_TRY(check_motion(&read, error));
  *motion = read;
  return TL_OK;
}

tl_status tl_quant_position_encode(const tl_quant_position *position, uint8_t *bytes, size_t room, size_t *size,
                                   tl_error *error) {
  TL_TRY(tl_check_room("a position", TL_QUANT_POSITION_BYTES, room, size, error));
  store_position(bytes, position);
  return TL_OK;
}

tl_status tl_quant_position_decode(const uint8_t *bytes, size_t size, tl_quant_position *position, tl_error *error) {
  TL_TRY(tl_check_present("a position", TL_QUANT_POSITION_BYTES, size, error));
  *position = load_position(bytes);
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
