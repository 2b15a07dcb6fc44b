#include "lua/formats/codecs.h"

#include "base/error.h"
#include "formats/actor.h"
#include "formats/peer.h"
#include "formats/quant.h"

/* The shapes of the binary formats */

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

static void anim_packet(tl_shape *shape, void *value) {
  tl_anim_packet *packet = value;
  TL_SHAPE(shape, "entity_id", packet->entity_id);
  anim_state(shape, &packet->state);
  TL_SHAPE(shape, "frame", packet->frame);
  TL_SHAPE(shape, "timestamp", packet->timestamp);
  TL_SHAPE(shape, "loop", packet->loop);
}

static void anim_batch(tl_shape *shape, void *value) {
  tl_anim_batch *batch = value;
  TL_SHAPE(shape, "timestamp", batch->timestamp);
  batch->packets = tl_shape_list(shape, "states", anim_packet, batch->packets, &batch->count, sizeof *batch->packets);
}

static void named_data(tl_shape *shape, const char *name, tl_named_data *item) {
  tl_shape_text(shape, name, &item->name, &item->name_size);
  tl_shape_data(shape, "data", &item->data, &item->data_size);
}

static void named_component(tl_shape *shape, void *value) { named_data(shape, "type", value); }

static void state_update(tl_shape *shape, void *value) {
  tl_state_update *update = value;
  TL_SHAPE(shape, "timestamp", update->timestamp);
  TL_SHAPE(shape, "entity_id", update->entity_id);
  TL_SHAPE(shape, "priority", update->priority);
  TL_SHAPE(shape, "sequence", update->sequence);
  update->components =
      tl_shape_list(shape, "components", named_component, update->components, &update->count, sizeof(tl_named_data));
}

static void input_command(tl_shape *shape, void *value) {
  tl_input_command *command = value;
  TL_SHAPE(shape, "player_id", command->player_id);
  TL_SHAPE(shape, "timestamp", command->timestamp);
  TL_SHAPE(shape, "sequence", command->sequence);
  named_data(shape, "input_type", &command->input);
}

static void any_component(tl_shape *shape, void *value) {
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

static void world_position(tl_shape *shape, void *value) {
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

static void quant_sync(tl_shape *shape, void *value) {
  tl_quant_sync *sync = value;
  motion(shape, &sync->motion);
  TL_SHAPE(shape, "is_falling", sync->is_falling);
}

static void quant_update(tl_shape *shape, void *value) {
  tl_quant_update *update = value;
  TL_SHAPE(shape, "entity_id", update->entity_id);
  motion(shape, &update->motion);
  TL_SHAPE(shape, "flags", update->flags);
}

/* The shapes of the peer format */

/* The format's text may hold a NUL, which a C string holds as TL_JSON_HELD_NUL. */
static void text(tl_shape *shape, const char *name, const char **held) {
  size_t size = 0;
  if (!shape->is_reading) {
    luaL_Buffer buffer;
    luaL_buffinit(shape->L, &buffer);
    for (const char *at = *held; *at; at++) luaL_addlstring(&buffer, *at == TL_JSON_HELD_NUL[0] ? (at++, "") : at, 1);
    luaL_pushresult(&buffer);
    return lua_setfield(shape->L, -2, name);
  }
  const char *given;
  tl_shape_text(shape, name, &given, &size);
  if (memchr(given, TL_JSON_HELD_NUL[0], size)) tl_shape_enter(shape, name), tl_shape_refuse(shape, "is not UTF-8");
  char *copy = tl_shape_allocate(shape, 2 * size + 1);
  *held = copy;
  for (size_t at = 0; at < size; at++) {
    if (given[at])
      *copy++ = given[at];
    else
      copy = stpcpy(copy, TL_JSON_HELD_NUL);
  }
}

static void read_stats(tl_shape *shape, tl_peer_stats *stats) {
  lua_State *L = shape->L;
  tl_stat *items = tl_shape_allocate(shape, TL_PEER_STATS_MAX * sizeof *items);
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
    if (stats->count == TL_PEER_STATS_MAX) tl_shape_refuse(shape, "holds more than %d stats", TL_PEER_STATS_MAX);
    if (lua_type(L, -2) != LUA_TSTRING || lua_type(L, -1) != LUA_TNUMBER)
      tl_shape_refuse(shape, "must map names to numbers");
    if (!tl_lua_to_c_string(L, -2)) tl_shape_refuse(shape, "has a NUL in a name");
    items[stats->count++] = (tl_stat){lua_tostring(L, -2), lua_tonumber(L, -1)};
  }
  stats->items = items;
}

static void stat_map(tl_shape *shape, void *value) {
  tl_peer_stats *stats = value;
  if (shape->is_reading) return read_stats(shape, stats);
  for (uint32_t i = 0; i < stats->count; i++) {
    tl_shape_scalar(shape, TL_F64, &(double){stats->items[i].value});
    lua_setfield(shape->L, -2, stats->items[i].name);
  }
}

static void optional_stats(tl_shape *shape, const char *name, const tl_stat **items, uint32_t *count) {
  tl_peer_stats stats = {*items, *count};
  if (tl_shape_has(shape, name)) tl_shape_object(shape, name, stat_map, &stats);
  *items = stats.items;
  *count = stats.count;
}

static void position(tl_shape *shape, void *value) {
  tl_character *character = value;
  TL_SHAPE(shape, "x", character->x);
  TL_SHAPE(shape, "y", character->y);
}

static void character_state(tl_shape *shape, void *value) {
  tl_character_state *state = value;
  tl_character *character = &state->character;
  text(shape, "characterId", &character->id);
  tl_shape_object(shape, "position", position, character);
  text(shape, "animation", &character->animation);
  text(shape, "currentState", &character->state);
  optional_stats(shape, "gameStats", &character->stats, &character->stat_count);
  optional_stats(shape, "romanceStats", &character->romance, &character->romance_count);
  text(shape, "lastUpdate", &state->last_update);
}

typedef struct message_to_sign {
  tl_signed_message message;
  const uint8_t *secret;
} message_to_sign;

static void signed_message(tl_shape *shape, void *value) {
  message_to_sign *signing = value;
  const char *type = TL_PEER_STATE_SYNC;
  if (tl_shape_has(shape, "type")) text(shape, "type", &type);
  if (strcmp(type, TL_PEER_STATE_SYNC) != 0) luaL_error(shape->L, "type must be " TL_PEER_STATE_SYNC);
  text(shape, "from", &signing->message.from);
  if (tl_shape_has(shape, "to")) text(shape, "to", &signing->message.to);
  text(shape, "timestamp", &signing->message.timestamp);
  tl_shape_object(shape, "state", character_state, &signing->message.state);
  if (shape->is_reading) signing->secret = tl_shape_key(shape, "key_seed");
}

/* Names and codecs */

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
  message_to_sign signing;
} any_value;

bool tl_format_is_json(int format) { return format == ACTOR; }

static void walk(tl_shape *shape, int format, any_value *value) {
  static tl_shape_walk *const walks[ACTOR] = {
      [ANIM_PACKET] = anim_packet,     [ANIM_BATCH] = anim_batch,         [STATE_UPDATE] = state_update,
      [INPUT_COMMAND] = input_command, [QUANT_POSITION] = world_position, [QUANT_SYNC] = quant_sync,
      [QUANT_UPDATE] = quant_update,   [PEER_CHECKSUM] = character_state, [PEER_SIGNED] = signed_message};
  if (format < ANIM_PACKET) shape->component = (tl_component_type)format;
  tl_shape_table(shape, format < ANIM_PACKET ? any_component : walks[format], value);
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

/* The most items that a message of this size could hold, whatever count it claims. */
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
      tl_lua_holder *holder = tl_lua_push_holder(shape->L);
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
    tl_lua_holder *holder = tl_lua_push_holder(shape->L);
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
