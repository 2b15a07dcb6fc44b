/* Quantized packets: updates go out, and a client's own motion comes in. */
#include "dialects/dialect.h"
#include "tidelock/formats.h"

enum { FIRST_FLAG = 5, FLAGS = 7, ALIVE = 1, MOVING = 4, INVISIBLE = 16 };

/* The flags stand in the order of their bits. */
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
  return (tl_quant_grid){self->map->options.step, self->map->options.quadrant};
}

static uint32_t flags_of(const tl_news *news, bool is_moving) {
  uint32_t flags = (uint32_t)tl_news_integer(news, "flags", ALIVE | (is_moving ? MOVING : 0));
  for (unsigned bit = 0; bit < FLAGS; bit++)
    flags = (flags & ~(1U << bit)) |
            (uint32_t)(tl_news_integer(news, fields[FIRST_FLAG + bit].name, flags >> bit & 1) != 0) << bit;
  return news->type == TL_UPDATE_LEAVE ? flags | INVISIBLE : flags;
}

static bool encode(const tl_dialect_client *self, const tl_news *news, tl_bytes *out) {
  const tl_told_field *position = tl_news_field(news, "position"), *mapped = tl_news_field(news, "velocity");
  bool measures = position && !mapped, is_moving = false;
  if (news->id > UINT32_MAX || !(tl_news_has_changes(news) || (measures && news->has_new_velocity))) return true;
  tl_quant_update update = {.entity_id = (uint32_t)news->id,
                            .motion = {.yaw = (float)tl_news_number(news, "yaw", 0),
                                       .animation = (uint16_t)tl_news_integer(news, "animation", 0)}};
  for (int axis = 0; axis < 3 && news->type != TL_UPDATE_LEAVE; axis++) {
    update.motion.velocity[axis] = (float)(mapped     ? mapped->value.as.vector[axis]
                                           : measures ? news->velocity[axis]
                                                      : 0);
    is_moving |= update.motion.velocity[axis] != 0;
  }
  update.flags = flags_of(news, is_moving);
  tl_quant_grid grid = grid_of(self);
  uint8_t bytes[TL_QUANT_UPDATE_BYTES];
  size_t size;
  if (position) tl_quant_position_from_world(&grid, position->value.as.vector, &update.motion.position, NULL);
  return tl_quant_update_encode(&update, bytes, sizeof bytes, &size, NULL) != TL_OK ||
         tl_append(tl_host_memory(self->host), out, bytes, size);
}

static void send_updates(tl_dialect_client *self, tl_encoded_update *pieces, size_t count) {
  for (size_t i = 0; i < count; i++) tl_dialect_client_send(self, pieces[i].bytes, pieces[i].size);
}

static bool read_sync(const uint8_t *bytes, size_t size, tl_quant_sync *sync) {
  return tl_quant_sync_decode(bytes, size, sync, NULL) == TL_OK && isfinite(sync->motion.yaw);
}

static bool recognizes(const uint8_t *bytes, size_t size) { return read_sync(bytes, size, &(tl_quant_sync){0}); }

/* A sync packet always has every field, so one that the policy leaves out calls for no correction. */
static void take(tl_dialect_client *self, const uint8_t *bytes, size_t size) {
  tl_quant_sync sync;
  tl_quant_grid grid = grid_of(self);
  double at[3];
  if (!read_sync(bytes, size, &sync) || tl_quant_position_to_world(&grid, &sync.motion.position, at, NULL) != TL_OK) {
    tl_host_counters(self->host)->malformed++;
    return;
  }
  const float *velocity = sync.motion.velocity;
  const tl_field_value values[] = {{"position", tl_vec3(at[0], at[1], at[2])},
                                   {"velocity", tl_vec3(velocity[0], velocity[1], velocity[2])},
                                   {"yaw", tl_number(sync.motion.yaw)},
                                   {"animation", tl_int(sync.motion.animation)},
                                   {"flags.falling", tl_bool(sync.is_falling)}};
  tl_id avatar = tl_player_of(self->session)->avatar_id;
  tl_session_set_position_step(tl_host_server(self->host), self->session, grid.step);
  if (avatar && tl_dialect_client_write(self, avatar, values, TL_COUNT(values)) > TL_ANSWER_CLAMPED)
    tl_dialect_client_restate(self, avatar);
}

const tl_dialect_kind tl_quantized_dialect = {.name = "quantized",
                                              .transport = TL_UDP,
                                              .is_paced = true,
                                              .message_max = TL_PAYLOAD_MAX,
                                              .rate_max = 1000,
                                              .fields = fields,
                                              .encode = encode,
                                              .send = send_updates,
                                              .take = take,
                                              .recognizes = recognizes};
