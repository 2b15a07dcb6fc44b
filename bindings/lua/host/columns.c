#include "lua/host/columns.h"

#include "lua/host/host.h"

/* The arguments. */
enum { IDS = 2, COLUMNS };

/* The part of the buffer that is still free. Ids and numbers have the same size. */
typedef struct column_room {
  double *next;
  size_t left;
} column_room;

static size_t count_items(lua_State *L) {
  size_t count = tl_lua_check_long_list(L, IDS, "ids");
  for (lua_pushnil(L); lua_next(L, COLUMNS); lua_pop(L, 1)) {
    const char *name = tl_lua_to_c_string(L, -2);
    if (!name) luaL_error(L, "columns are named by their fields, not [%s]", luaL_tolstring(L, -2, NULL));
    if (!lua_istable(L, -1)) luaL_error(L, "%s: expected an array of numbers, got %s", name, luaL_typename(L, -1));
    count += tl_lua_check_long_list(L, -1, name);
  }
  return count;
}

/* A finalizer may have changed the tables since their items were counted. */
static void check_unchanged(lua_State *L, bool is_unchanged) {
  if (!is_unchanged) luaL_error(L, "the arrays have changed during the call");
}

static void *take_room(lua_State *L, column_room *room, size_t count) {
  check_unchanged(L, count <= room->left);
  room->left -= count;
  return (room->next += count) - count;
}

static void read_ids(lua_State *L, tl_id *ids, size_t count) {
  for (size_t i = 0; i < count; i++, lua_pop(L, 1)) {
    int is_whole = lua_rawgeti(L, IDS, (lua_Integer)i + 1) == LUA_TNUMBER || tl_lua_is_wide(L, -1);
    if (is_whole) ids[i] = (tl_id)lua_tointegerx(L, -1, &is_whole);
    if (is_whole) continue;
    if (tl_lua_is_rounded(L, -1)) luaL_error(L, "ids[%d] " TL_LUA_ROUNDED, (int)i + 1);
    luaL_error(L, "ids[%d]: expected an id, got %s", (int)i + 1, luaL_tolstring(L, -1, NULL));
  }
}

/* The number for the item on top, which is not one: a bool's boolean, or the name of an enum's or animation's value. */
static double number_for(lua_State *L, const tl_field *field, size_t at) {
  if (field->type_class == TL_CLASS_BOOL && lua_isboolean(L, -1)) return lua_toboolean(L, -1);
  if (!(field->type_class & (TL_CLASS_ENUM | TL_CLASS_ANIMATION)) || lua_type(L, -1) != LUA_TSTRING)
    luaL_error(L, "%s[%d]: expected a number, got %s", field->name, (int)at + 1, luaL_typename(L, -1));
  size_t size;
  tl_value name = {.type = TL_VALUE_BYTES, .as.bytes = lua_tolstring(L, -1, &size)};
  name.count = (uint32_t)tl_min((int64_t)size, UINT32_MAX);
  tl_lane lane = {0};
  tl_error error;
  if (tl_value_to_lanes(NULL, field, &name, &lane, &error) != TL_OK)
    luaL_error(L, "%s[%d]: %s", field->name, (int)at + 1, error.message);
  return (double)lane.number;
}

/* Reads the array on top. The stack is cleared a batch at a time, since each call into Lua counts here. */
static void read_numbers(lua_State *L, const tl_field *field, double *numbers, size_t count) {
  enum { BATCH = LUA_MINSTACK / 2 };
  int array = lua_gettop(L);
  for (size_t i = 0; i < count; lua_settop(L, array))
    for (size_t end = i + BATCH < count ? i + BATCH : count; i < end; i++)
      numbers[i] =
          lua_rawgeti(L, array, (lua_Integer)i + 1) == LUA_TNUMBER ? lua_tonumber(L, -1) : number_for(L, field, i);
  for (size_t i = 0; field->type_class & (TL_CLASS_INTEGER | TL_CLASS_FLAGS) && i < count; i++)
    if (fabs(numbers[i]) >= 0x1p53 && isfinite(numbers[i]))
      luaL_error(L, "%s[%d] would lose digits in a column: give it to host:set", field->name, (int)i + 1);
}

/* Reads the name and the array on top. */
static tl_column read_column(lua_State *L, const tl_kind *kind, size_t id_count, column_room *room) {
  const char *name = tl_lua_to_c_string(L, -2);
  check_unchanged(L, name && lua_istable(L, -1));
  int f = tl_kind_find(kind, name);
  if (f == TL_NO_FIELD) luaL_error(L, "%s.%s: unknown field", kind->name, name);
  const tl_field *field = &kind->fields.items[f];
  if (field->type_class & (TL_BULK_CLASSES | TL_CLASS_REF))
    luaL_error(L, "%s.%s: a column needs a numeric field", kind->name, name);
  size_t count = lua_rawlen(L, -1);
  if (count != id_count * field->width)
    luaL_error(L, "%s: expected %d numbers, %d for each id, got %d", name, (int)(id_count * field->width),
               (int)field->width, (int)count);
  double *numbers = take_room(L, room, count);
  read_numbers(L, field, numbers, count);
  return (tl_column){field->name, numbers};
}

int tl_lua_host_set_columns(lua_State *L) {
  tl_lua_check_host(L, 1);
  luaL_checktype(L, IDS, LUA_TTABLE);
  luaL_checktype(L, COLUMNS, LUA_TTABLE);
  lua_settop(L, COLUMNS);
  column_room room = {.left = count_items(L)};
  /* A table with holes can have a length far beyond its size. */
  if (room.left > INT32_MAX / sizeof(double)) return luaL_error(L, "the arrays are too long");
  room.next = tl_lua_shared_buffer(L, room.left * sizeof(double));
  /* From here on only an error allocates, so no finalizer runs. */
  tl_host *host = tl_lua_host_of(L);
  size_t id_count = lua_rawlen(L, IDS), column_count = 0;
  if (!id_count) return room.left ? luaL_error(L, "there are numbers, but no ids") : 0;
  tl_id *ids = take_room(L, &room, id_count);
  read_ids(L, ids, id_count);
  const tl_world *world = tl_host_world(host);
  uint32_t first;
  tl_error error;
  if (tl_world_require(world, *ids, &first, &error) != TL_OK) return tl_lua_fail(L, &error);
  const tl_kind *kind = tl_kind_of(world, &world->entities.items[first]);
  tl_column columns[TL_FIELDS_MAX];
  for (lua_pushnil(L); lua_next(L, COLUMNS); lua_pop(L, 1)) {
    tl_column column = read_column(L, kind, id_count, &room);
    columns[column_count++] = column; /* each is another field of the kind */
  }
  return tl_lua_nothing_or_fail(L, tl_host_set_columns(host, ids, id_count, columns, column_count, &error), &error);
}
