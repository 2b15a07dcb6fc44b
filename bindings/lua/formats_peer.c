/* The shapes of the peer format. */
#include <string.h>

#include "formats/peer_json.h"
#include "lua/formats.h"

/* The format's text may hold a NUL, which a C string holds as two other bytes. */
static void text(tl_shape *shape, const char *name, const char **held) {
  size_t size = 0;
  if (!shape->is_reading) {
    luaL_Buffer buffer;
    luaL_buffinit(shape->L, &buffer);
    for (const char *at = *held; *at; at++) luaL_addlstring(&buffer, *at == TL_PEER_HELD_NUL[0] ? (at++, "") : at, 1);
    luaL_pushresult(&buffer);
    return lua_setfield(shape->L, -2, name);
  }
  const char *given;
  tl_shape_text(shape, name, &given, &size);
  if (memchr(given, TL_PEER_HELD_NUL[0], size)) tl_shape_enter(shape, name), tl_shape_refuse(shape, "is not UTF-8");
  char *copy = tl_shape_allocate(shape, 2 * size + 1);
  *held = copy;
  for (size_t at = 0; at < size; at++) {
    if (given[at])
      *copy++ = given[at];
    else
      copy = stpcpy(copy, TL_PEER_HELD_NUL);
  }
}

static void read_stats(tl_shape *shape, tl_peer_stats *stats) {
  lua_State *L = shape->L;
  tl_stat *items = tl_shape_allocate(shape, TL_PEER_STATS_MAX * sizeof *items);
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
    if (stats->count == TL_PEER_STATS_MAX) tl_shape_refuse(shape, "holds more than %d stats", TL_PEER_STATS_MAX);
    if (lua_type(L, -2) != LUA_TSTRING || lua_type(L, -1) != LUA_TNUMBER)
      tl_shape_refuse(shape, "must map names to numbers");
    if (strlen(lua_tostring(L, -2)) != lua_rawlen(L, -2)) tl_shape_refuse(shape, "has a NUL in a name");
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

void tl_shape_character_state(tl_shape *shape, void *value) {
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

/* Keys are hex in Lua too, as tl.key_pair gives them. */
const uint8_t *tl_shape_key(tl_shape *shape, const char *name) {
  size_t path = tl_shape_enter(shape, name), size;
  if (lua_type(shape->L, -1) != LUA_TSTRING || lua_rawlen(shape->L, -1) != 2 * TL_PEER_KEY_BYTES)
    tl_shape_refuse(shape, "must be %d hex digits", 2 * TL_PEER_KEY_BYTES);
  const uint8_t *key = tl_shape_from_hex(shape, lua_tostring(shape->L, -1), 2 * TL_PEER_KEY_BYTES, &size);
  lua_pop(shape->L, 1);
  tl_shape_leave(shape, name, path);
  return key;
}

void tl_shape_signing(tl_shape *shape, void *value) {
  tl_signing *signing = value;
  const char *type = TL_PEER_STATE_SYNC;
  if (tl_shape_has(shape, "type")) text(shape, "type", &type);
  if (strcmp(type, TL_PEER_STATE_SYNC) != 0) luaL_error(shape->L, "type must be " TL_PEER_STATE_SYNC);
  text(shape, "from", &signing->message.from);
  if (tl_shape_has(shape, "to")) text(shape, "to", &signing->message.to);
  text(shape, "timestamp", &signing->message.timestamp);
  tl_shape_object(shape, "state", tl_shape_character_state, &signing->message.state);
  if (shape->is_reading) signing->secret = tl_shape_key(shape, "key_seed");
}
