/* Joins each format's name and shape to its codec. */
#include <string.h>

#include "base/error.h"
#include "base/numbers.h"
#include "formats/actor.h"
#include "lua/formats.h"

/* The components come first, in the order of their types. */
enum {
  ANIM_PACKET = TL_COMPONENT_ITEM + 1,
  ANIM_BATCH,
  STATE_UPDATE,
  INPUT_COMMAND,
  QUANT_POSITION,
  QUANT_SYNC,
  QUANT_UPDATE,
  PEER_CHECKSUM,
  PEER_SIGNED,
  ACTOR
};

const char *const tl_format_names[TL_FORMAT_COUNT + 1] = {
    "comp_position", "comp_velocity", "comp_health",   "comp_stats",     "comp_team",
    "comp_level",    "comp_input",    "comp_attack",   "comp_item",      "anim_packet",
    "anim_batch",    "state_update",  "input_command", "quant_position", "quant_sync",
    "quant_update",  "peer_checksum", "peer_signed",   "actor",          NULL};

typedef union any_value {
  tl_component component;
  tl_anim_packet packet;
  tl_anim_batch batch;
  tl_state_update update;
  tl_input_command command;
  double world[3];
  tl_quant_sync sync;
  tl_quant_update moved;
  tl_character_state state;
  tl_signing signing;
} any_value;

bool tl_format_is_json(int format) { return format == ACTOR; }

static void walk(tl_shape *shape, int format, any_value *value) {
  static tl_shape_walk *const walks[ACTOR] = {[ANIM_PACKET] = tl_shape_anim_packet,
                                              [ANIM_BATCH] = tl_shape_anim_batch,
                                              [STATE_UPDATE] = tl_shape_state_update,
                                              [INPUT_COMMAND] = tl_shape_input_command,
                                              [QUANT_POSITION] = tl_shape_world_position,
                                              [QUANT_SYNC] = tl_shape_quant_sync,
                                              [QUANT_UPDATE] = tl_shape_quant_update,
                                              [PEER_CHECKSUM] = tl_shape_character_state,
                                              [PEER_SIGNED] = tl_shape_signing};
  if (format < ANIM_PACKET) shape->component = (tl_component_type)format;
  tl_shape_table(shape, format < ANIM_PACKET ? tl_shape_component : walks[format], value);
}

static tl_status encode(tl_shape *shape, int format, const any_value *value, uint8_t *bytes, size_t room, size_t *size,
                        tl_error *error) {
  tl_quant_position position;
  switch (format) {
    case ANIM_PACKET: return tl_anim_packet_encode(&value->packet, bytes, room, size, error);
    case ANIM_BATCH: return tl_anim_batch_encode(&value->batch, bytes, room, size, error);
    case STATE_UPDATE: return tl_state_update_encode(&value->update, bytes, room, size, error);
    case INPUT_COMMAND: return tl_input_command_encode(&value->command, bytes, room, size, error);
    case QUANT_POSITION:
      TL_TRY(tl_quant_position_from_world(&shape->grid, value->world, &position, error));
      return tl_quant_position_encode(&position, bytes, room, size, error);
    case QUANT_SYNC: return tl_quant_sync_encode(&value->sync, bytes, room, size, error);
    case QUANT_UPDATE: return tl_quant_update_encode(&value->moved, bytes, room, size, error);
    case PEER_CHECKSUM: *size = TL_CHARACTER_CHECKSUM_BYTES; return tl_character_checksum(&value->state, bytes, error);
    case PEER_SIGNED:
      return tl_signed_message_encode(&value->signing.message, value->signing.secret, bytes, room, size, error);
    case ACTOR:
      return tl_actor_message_encode(lua_tostring(shape->L, -1), lua_rawlen(shape->L, -1), bytes, room, size, error);
    default: return tl_component_encode(&value->component, bytes, room, size, error);
  }
}

void tl_format_encode(tl_shape *shape, int format) {
  lua_State *L = shape->L;
  any_value value;
  memset(&value, 0, sizeof value);
  shape->is_reading = true;
  if (format != ACTOR)
    lua_pushvalue(L, -1), walk(shape, format, &value);
  else if (lua_type(L, -1) != LUA_TSTRING)
    tl_lua_write_json(L);
  uint8_t usual[4096], *bytes = usual;
  size_t size = 0;
  tl_error error;
  tl_status status = encode(shape, format, &value, bytes, sizeof usual, &size, &error);
  if (status == TL_FULL) {
    bytes = tl_shape_allocate(shape, size);
    status = encode(shape, format, &value, bytes, size, &size, &error);
  }
  if (status != TL_OK) luaL_error(L, "%s", error.message);
  lua_pushlstring(L, (const char *)bytes, size);
  lua_remove(L, -2);
}

/* Room for as many items as the bytes present could hold, whatever they claim. */
static size_t most_items(size_t size, size_t least_each) {
  return (size_t)tl_min((int64_t)(size / least_each), UINT16_MAX);
}

static tl_status decode(tl_shape *shape, int format, const uint8_t *bytes, size_t size, any_value *value,
                        tl_error *error) {
  enum { EMPTY_COMPONENT_BYTES = 6 };
  tl_quant_position position;
  size_t most = most_items(size, format == ANIM_BATCH ? TL_ANIM_PACKET_BYTES : EMPTY_COMPONENT_BYTES);
  switch (format) {
    case ANIM_PACKET: return tl_anim_packet_decode(bytes, size, &value->packet, error);
    case ANIM_BATCH:
      return tl_anim_batch_decode(bytes, size, &value->batch, tl_shape_allocate(shape, most * sizeof(tl_anim_packet)),
                                  most, error);
    case STATE_UPDATE:
      return tl_state_update_decode(bytes, size, &value->update, tl_shape_allocate(shape, most * sizeof(tl_named_data)),
                                    most, error);
    case INPUT_COMMAND: return tl_input_command_decode(bytes, size, &value->command, error);
    case QUANT_POSITION:
      TL_TRY(tl_quant_position_decode(bytes, size, &position, error));
      return tl_quant_position_to_world(&shape->grid, &position, value->world, error);
    case QUANT_SYNC: return tl_quant_sync_decode(bytes, size, &value->sync, error);
    case QUANT_UPDATE: return tl_quant_update_decode(bytes, size, &value->moved, error);
    case PEER_CHECKSUM: return tl_fail(error, TL_INVALID, "a checksum cannot be decoded: encode a state, and compare");
    case PEER_SIGNED: {
      tl_lua_holder *holder = tl_lua_push_holder(shape->L, TL_LUA_HOLDER);
      TL_TRY(tl_signed_message_decode(bytes, size, shape->key, &holder->message, error));
      value->signing.message = *holder->message;
      return TL_OK;
    }
    default: return tl_component_decode((tl_component_type)format, bytes, size, &value->component, error);
  }
}

tl_status tl_format_decode(tl_shape *shape, int format, const uint8_t *bytes, size_t size, tl_error *error) {
  shape->is_reading = false;
  if (format == ACTOR) {
    tl_lua_holder *holder = tl_lua_push_holder(shape->L, TL_LUA_HOLDER);
    tl_actor_type type;
    TL_TRY(tl_actor_read((const char *)bytes, size, &holder->json, &type, error));
    tl_lua_push_json(shape->L, holder->json);
    return TL_OK;
  }
  any_value value;
  TL_TRY(decode(shape, format, bytes, size, &value, error));
  walk(shape, format, &value);
  return TL_OK;
}
