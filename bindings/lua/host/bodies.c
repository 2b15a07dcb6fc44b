#include "lua/host/bodies.h"

#include "tidelock/bodies.h"

/* Each reader takes the table on top of the stack, and leaves the stack as it was. `what` is that table's path. */

static bool read_vector(lua_State *L, const char *what, const char *name, double vector[3]) {
  int type = tl_lua_push_member(L, -1, name);
  if (type != LUA_TNIL && !tl_lua_to_point(L, -1, what, vector))
    luaL_error(L, "%s: %s: expected 2 or 3 numbers", what, name);
  lua_pop(L, 1);
  return type != LUA_TNIL;
}

static double read_length(lua_State *L, const char *what, const char *name) {
  if (tl_lua_push_member(L, -1, name) != LUA_TNUMBER)
    luaL_error(L, "%s: %s: expected a number, got %s", what, name, luaL_typename(L, -1));
  double length = lua_tonumber(L, -1);
  lua_pop(L, 1);
  return length;
}

/* For a sphere or a capsule. False if there is none. */
static bool read_round(lua_State *L, const char *what, tl_part_shape shape, tl_body_part *part) {
  bool is_capsule = shape == TL_PART_CAPSULE;
  const char *path = lua_pushfstring(L, "%s.%s", what, is_capsule ? "capsule" : "sphere");
  bool is_given = tl_lua_push_member(L, -2, is_capsule ? "capsule" : "sphere") != LUA_TNIL;
  if (is_given) {
    tl_lua_check_options(L, -1, path, is_capsule ? TL_LUA_NAMES("radius", "height") : TL_LUA_NAMES("radius"));
    part->shape = shape;
    part->radius = read_length(L, path, "radius");
    if (is_capsule) part->height = read_length(L, path, "height");
  }
  lua_pop(L, 2);
  return is_given;
}

static tl_body_part read_part(lua_State *L, const char *what, const char *name) {
  tl_body_part part = {.name = name, .shape = TL_PART_BOX};
  int shapes = read_vector(L, what, "box", part.box);
  shapes += read_round(L, what, TL_PART_SPHERE, &part);
  shapes += read_round(L, what, TL_PART_CAPSULE, &part);
  if (shapes != 1) luaL_error(L, "%s: expected one of sphere, capsule and box", what);
  read_vector(L, what, "offset", part.offset);
  return part;
}

/* Pushes a list of the table's names, in order, and returns how many they are. */
static int push_names(lua_State *L, const char *what) {
  if (!lua_istable(L, -1)) luaL_error(L, "%s: expected a table, got %s", what, luaL_typename(L, -1));
  size_t count = tl_lua_count_keys(L, -1);
  const tl_lua_key *keys = tl_lua_sort_keys(L, -1, &count);
  if (!keys) return luaL_error(L, "%s: expected names as keys", what);
  lua_createtable(L, (int)count, 0);
  for (size_t i = 0; i < count; i++) {
    if (strlen(keys[i].text) != keys[i].size) luaL_error(L, "%s: a name must not hold a zero byte", what);
    lua_pushstring(L, keys[i].text);
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
  lua_remove(L, -2);
  return (int)count;
}

/* With a table and its names on top: pushes the path of one member, and then the member. Returns its name. */
static const char *push_member(lua_State *L, const char *what, int number, const char **path) {
  lua_rawgeti(L, -1, number);
  const char *name = lua_tostring(L, -1);
  lua_pop(L, 1);
  *path = lua_pushfstring(L, "%s.%s", what, name);
  tl_lua_push_member(L, -3, name);
  return name;
}

static void set_body(lua_State *L, tl_host *host, const char *kind, const char *what) {
  tl_body_part parts[TL_BODY_PARTS_MAX];
  int top = lua_gettop(L), count = 1;
  tl_lua_check_options(L, top, what, TL_LUA_NAMES("sphere", "capsule", "box", "offset", "parts"));
  if (tl_lua_push_member(L, top, "parts") == LUA_TNIL) {
    lua_pop(L, 1);
    parts[0] = read_part(L, what, NULL);
  } else {
    if (tl_lua_count_keys(L, top) > 1) luaL_error(L, "%s: with parts, each shape and offset goes in a part", what);
    const char *list = lua_pushfstring(L, "%s.parts", what), *path;
    lua_insert(L, -2);
    count = push_names(L, list);
    if (!count || count > TL_BODY_PARTS_MAX) luaL_error(L, "%s: expected from 1 to %d", list, TL_BODY_PARTS_MAX);
    for (int i = 0; i < count; i++, lua_pop(L, 2)) {
      const char *name = push_member(L, list, i + 1, &path);
      tl_lua_check_options(L, -1, path, TL_LUA_NAMES("sphere", "capsule", "box", "offset"));
      parts[i] = read_part(L, path, name);
    }
  }
  tl_error error;
  if (tl_host_set_body(host, kind, parts, (size_t)count, &error) != TL_OK) luaL_error(L, "%s", error.message);
  lua_settop(L, top);
}

static int set_bodies(lua_State *L) {
  tl_host *host = lua_touserdata(L, 1);
  for (int count = push_names(L, "bodies"), i = 1; i <= count; i++, lua_pop(L, 2)) {
    const char *path, *kind = push_member(L, "bodies", i, &path);
    set_body(L, host, kind, path);
  }
  return 0;
}

void tl_lua_set_bodies(lua_State *L, int index, tl_lua_host *self) {
  lua_pushcfunction(L, set_bodies);
  lua_pushlightuserdata(L, self->host);
  if (lua_getfield(L, index, "bodies") == LUA_TNIL) return lua_pop(L, 3);
  if (lua_pcall(L, 2, 0, 0) == LUA_OK) return;
  tl_lua_close_host(L, self);
  lua_error(L);
}
