/* The quantized dialect: update packets go out, and sync packets with a client's own motion come in. */
#include "dialects/client.h"
#include "tidelock/formats.h"

enum { FIRST_FLAG = 5, FLAGS = 7, ALIVE = 1, MOVING = 4, INVISIBLE = 16 };

/* The flags are listed in the order of their bits. */
static const tl_format_field fields[] = {{"position", TL_SHAPE_VECTOR, TL_IN_KINDS},
                                         {"velocity", TL_SHAPE_VECTOR, TL_IN_KINDS},
                                         {"yaw", TL_SHAPE_NUMBER, TL_IN_KINDS},
                                         {"animation", TL_SHAPE_ANIMATION, TL_IN_KINDS},
                                         {"flags", TL_SHAPE_NUMBER, TL_IN_KINDS},
                                         {"flags.alive", TL_SHAPE_NUMBER, TL_IN_KINDS},
                                         {"flags.in_combat", TL_SHAPE_NUMBER, TL_IN_KINDS},
                                         {"flags.moving", TL_SHAPE_NUMBER, TL_IN_KINDS},
                                         {"flags.casting", TL_SHAPE_NUMBER, TL_IN_KINDS},
                                         {"flags.invisible", TL_SHAPE_NUMBER, TL_IN_KINDS},
                                         {"flags.stunned", TL_SHAPE_NUMBER, TL_IN_KINDS},
                                         {"flags.falling", TL_SHAPE_NUMBER, TL_IN_KINDS},
                                         {0}};

static tl_quant_grid grid_of(const tl_dialect_client *self) {
  return (tl_quant_grid){self->endpoint->options.step, self->endpoint->options.quadrant};
}

/* A flag that is mapped by itself overrides its bit in the whole word. */
static uint32_t flags_of(const tl_dialect_update *update, bool is_moving) {
  uint32_t flags = (uint32_t)tl_update_integer(update, "flags", ALIVE | (is_moving ? MOVING : 0));
  for (unsigned bit = 0; bit < FLAGS; bit++) {
    bool is_set = tl_update_integer(update, fields[FIRST_FLAG + bit].name, flags >> bit & 1);
    flags = is_set ? flags | 1U << bit : flags & ~(1U << bit);
  }
  return update->type == TL_UPDATE_LEAVE ? flags | INVISIBLE : flags;
}

static bool encode(const tl_dialect_client *self, const tl_dialect_update *update, tl_bytes *out) {
  const tl_update_field *position = tl_update_find(update, "position"), *mapped = tl_update_find(update, "velocity");
  bool is_measured = position && !mapped, is_moving = false;
  if (update->id > UINT32_MAX || !(update->has_changes || (is_measured && update->has_new_velocity))) return true;
  tl_quant_update packet = {.entity_id = (uint32_t)update->id,
                            .motion = {.yaw = (float)tl_update_number(update, "yaw", 0),
                                       .animation = (uint16_t)tl_update_integer(update, "animation", 0)}};
  const double *velocity = mapped ? mapped->value.as.vector : is_measured ? update->velocity : NULL;
  for (int axis = 0; velocity && update->type != TL_UPDATE_LEAVE && axis < 3; axis++) {
    packet.motion.velocity[axis] = (float)velocity[axis];
    is_moving |= packet.motion.velocity[axis] != 0;
  }
  packet.flags = flags_of(update, is_moving);
  tl_quant_grid grid = grid_of(self);
  if (position) tl_quant_position_from_world(&grid, position->value.as.vector, &packet.motion.position, NULL);
  uint8_t bytes[TL_QUANT_UPDATE_BYTES];
  size_t size;
  return tl_quant_update_encode(&packet, bytes, sizeof bytes, &size, NULL) != TL_OK ||
         tl_append(self->memory, out, bytes, size);
}

static bool read_sync(const uint8_t *bytes, size_t size, tl_quant_sync *sync) {
  return tl_quant_sync_decode(bytes, size, sync, NULL) == TL_OK && isfinite(sync->motion.yaw);
}

static bool recognizes(const uint8_t *bytes, size_t size) { return read_sync(bytes, size, &(tl_quant_sync){0}); }

/* A sync packet always has every field, so the client is not corrected just because the policy leaves one out. */
static bool receive(tl_dialect_client *self, const uint8_t *bytes, size_t size) {
  tl_quant_sync sync;
  tl_quant_grid grid = grid_of(self);
  double at[3];
  if (!read_sync(bytes, size, &sync) || tl_quant_position_to_world(&grid, &sync.motion.position, at, NULL) != TL_OK)
    return false;
  const float *velocity = sync.motion.velocity;
  const tl_field_value values[] = {{"position", tl_vec3(at[0], at[1], at[2])},
                                   {"velocity", tl_vec3(velocity[0], velocity[1], velocity[2])},
                                   {"yaw", tl_number(sync.motion.yaw)},
                                   {"animation", tl_int(sync.motion.animation)},
                                   {"flags.falling", tl_bool(sync.is_falling)}};
  tl_id avatar = tl_player_of(self->session)->avatar_id;
  tl_session_set_position_step(self->server, self->session, grid.step);
  if (avatar && tl_dialect_client_write(self, avatar, values, TL_COUNT(values)) > TL_ANSWER_CLAMPED)
    tl_dialect_client_restate(self, avatar);
  return true;
}

const tl_dialect_kind tl_quantized_dialect = {.name = "quantized",
                                              .transport = TL_UDP,
                                              .is_paced = true,
                                              .message_max = TL_PAYLOAD_MAX,
                                              .fields = fields,
                                              .encode = encode,
                                              .send = tl_dialect_client_send_each,
                                              .receive = receive,
                                              .recognizes = recognizes};
