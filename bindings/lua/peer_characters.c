/* A peer's methods that write and read characters. */
#include "formats/peer.h"
#include "lua/peer.h"
#include "peer/characters.h"

enum { ID = 2, FIELDS = 3 };

static const char *check_id(lua_State *L) {
  luaL_checktype(L, ID, LUA_TSTRING);
  const char *id = lua_tostring(L, ID);
  luaL_argcheck(L, strlen(id) == lua_rawlen(L, ID), ID, "an id must not hold a zero byte");
  return id;
}

/* Pushes the field, and returns whether it is there. */
static bool push_table(lua_State *L, const char *name) {
  lua_pushstring(L, name);
  int type = lua_rawget(L, FIELDS);
  if (type != LUA_TNIL && type != LUA_TTABLE)
    luaL_error(L, "%s: expected a table, got %s", name, lua_typename(L, type));
  return type == LUA_TTABLE;
}

static bool read_position(lua_State *L, tl_character *character) {
  if (!push_table(L, "position")) return false;
  if (tl_lua_check_list(L, -1, "position", NULL) != 2 || lua_rawgeti(L, -1, 1) != LUA_TNUMBER ||
      lua_rawgeti(L, -2, 2) != LUA_TNUMBER)
    luaL_error(L, "position: expected two numbers");
  character->x = (float)lua_tonumber(L, -2);
  character->y = (float)lua_tonumber(L, -1);
  return true;
}

static const tl_stat *read_stats(lua_State *L, const char *name, tl_stat *room, uint32_t *count) {
  if (!push_table(L, name)) return NULL;
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
    if (*count == TL_PEER_STATS_MAX) luaL_error(L, "%s: a map holds at most %d stats", name, TL_PEER_STATS_MAX);
    if (lua_type(L, -2) != LUA_TSTRING || strlen(lua_tostring(L, -2)) != lua_rawlen(L, -2) ||
        lua_type(L, -1) != LUA_TNUMBER)
      luaL_error(L, "%s: expected numbers by name", name);
    room[(*count)++] = (tl_stat){lua_tostring(L, -2), lua_tonumber(L, -1)};
  }
  return room;
}

static int set(lua_State *L) {
  tl_lua_check_peer(L);
  tl_stat room[2][TL_PEER_STATS_MAX];
  tl_character given = {.id = check_id(L)};
  tl_lua_check_options(L, FIELDS, "peer:set",
                       (const char *[]){"position", "animation", "state", "stats", "romance", NULL});
  bool has_position = read_position(L, &given);
  given.animation = tl_lua_string_option(L, FIELDS, "animation", NULL);
  given.state = tl_lua_string_option(L, FIELDS, "state", NULL);
  given.stats = read_stats(L, "stats", room[0], &given.stat_count);
  given.romance = read_stats(L, "romance", room[1], &given.romance_count);
  tl_peer *peer = tl_lua_check_peer(L)->peer;
  const tl_character *shown = tl_peer_get(peer, given.id);
  if (shown) {
    if (!has_position) given.x = shown->x, given.y = shown->y;
    if (!given.animation) given.animation = shown->animation;
    if (!given.state) given.state = shown->state;
    if (!given.stats) given.stats = shown->stats, given.stat_count = shown->stat_count;
    if (!given.romance) given.romance = shown->romance, given.romance_count = shown->romance_count;
  }
  tl_error error;
  return tl_peer_write(peer, &given, has_position, &error) == TL_OK ? 0 : tl_lua_fail(L, &error);
}

static void set_stats(lua_State *L, const char *name, const tl_stat *stats, uint32_t count) {
  lua_createtable(L, 0, (int)count);
  for (uint32_t i = 0; i < count; i++) tl_lua_set_number(L, stats[i].name, stats[i].value);
  lua_setfield(L, -2, name);
}

static int get(lua_State *L) {
  const tl_character *character = tl_peer_get(tl_lua_check_peer(L)->peer, check_id(L));
  if (!character) return lua_pushnil(L), 1;
  lua_createtable(L, 0, 9);
  tl_lua_set_string(L, "id", character->id);
  tl_lua_set_string(L, "state", character->state);
  tl_lua_set_string(L, "animation", character->animation);
  tl_lua_set_string(L, "writer", character->writer);
  tl_lua_set_integer(L, "version", character->version);
  tl_lua_set_number(L, "time", character->time);
  set_stats(L, "stats", character->stats, character->stat_count);
  set_stats(L, "romance", character->romance, character->romance_count);
  tl_value position = tl_vec2(character->x, character->y);
  tl_lua_push_value(L, &position);
  lua_setfield(L, -2, "position");
  return 1;
}

static int characters(lua_State *L) {
  lua_newtable(L);
  const tl_character *character;
  size_t cursor = 0;
  for (lua_Integer i = 1; (character = tl_peer_next(tl_lua_check_peer(L)->peer, &cursor)); i++)
    lua_pushstring(L, character->id), lua_rawseti(L, -2, i);
  return 1;
}

void tl_lua_define_peer_characters(lua_State *L) {
  tl_lua_add_methods(L, TL_LUA_PEER,
                     (const luaL_Reg[]){{"set", set}, {"get", get}, {"characters", characters}, {NULL, NULL}});
}
