/* Reads a schema from its Lua table. Kinds and fields go in the order of their names, so that every run agrees. */
#include <stdlib.h>

#include "lua/module.h"

#define SCHEMA_BOX "tidelock.schema"

typedef struct names {
  size_t count;
  const char *items[];
} names;

static int compare_names(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Pushes a userdata that holds the result. */
static const names *sorted_keys(lua_State *L, int index, const char *what) {
  if (!lua_istable(L, index)) luaL_error(L, "%s: expected a table, got %s", what, luaL_typename(L, index));
  size_t count = 0;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1), count++)
    if (lua_type(L, -2) != LUA_TSTRING)
      luaL_error(L, "%s: expected names as keys, got [%s]", what, luaL_tolstring(L, -2, NULL));
  names *keys = lua_newuserdatauv(L, sizeof *keys + count * sizeof *keys->items, 0);
  keys->count = 0;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1))
    if (keys->count < count) keys->items[keys->count++] = lua_tostring(L, -2);
  qsort(keys->items, keys->count, sizeof *keys->items, compare_names);
  return keys;
}

static int choose(lua_State *L, const char *what, const char *name, const char *const *choices) {
  for (int i = 0; choices[i]; i++)
    if (!strcmp(choices[i], name)) return i;
  return luaL_error(L, "unknown %s \"%s\"%s", what, name, tl_lua_hint(L, name, choices));
}

static void read_values(lua_State *L, int index, tl_field_options *options) {
  lua_pushliteral(L, "values");
  if (lua_rawget(L, index) == LUA_TNIL) return;
  if (!lua_istable(L, -1)) luaL_error(L, "values: expected a list of names, got %s", luaL_typename(L, -1));
  options->value_count = tl_lua_check_list(L, -1, "values", NULL);
  const char **values = lua_newuserdatauv(L, options->value_count * sizeof *values, 0);
  for (size_t i = 0; i < options->value_count; i++, lua_pop(L, 1)) {
    if (lua_rawgeti(L, -2, (lua_Integer)i + 1) != LUA_TSTRING)
      luaL_error(L, "values: expected names, got a %s", luaL_typename(L, -1));
    values[i] = lua_tostring(L, -1);
  }
  options->values = values;
}

static void read_details(lua_State *L, int index, tl_field_options *options) {
  options->min = tl_lua_number_option(L, index, "min", options->has_min ? options->min : NAN, -HUGE_VAL, HUGE_VAL);
  options->max = tl_lua_number_option(L, index, "max", options->has_max ? options->max : NAN, -HUGE_VAL, HUGE_VAL);
  options->has_min = !isnan(options->min), options->has_max = !isnan(options->max);
  options->step = tl_lua_number_option(L, index, "step", options->step, 1e-12, 1e12);
  read_values(L, index, options);
}

static tl_type read_type(lua_State *L, int index) {
  const char *name = lua_type(L, index) == LUA_TSTRING ? lua_tostring(L, index) : NULL;
  if (lua_istable(L, index)) name = tl_lua_string_option(L, index, "type", NULL);
  if (!name) luaL_error(L, "expected a type's name, or a table with a type");
  const char *choices[TL_FIELD_TYPES_MAX + 1] = {0};
  for (unsigned type = 0; type < tl_field_type_count; type++) choices[type] = tl_field_types[type].name;
  return (tl_type)choose(L, "type", name ? name : "", choices);
}

/* Takes the field's description and where to put it; returns what keeps its names alive. */
static int read_field(lua_State *L) {
  tl_field_options *options = lua_touserdata(L, 2);
  static const char *const keys[] = {"type", "of", "to", "team", "dimensions", "step", "min", "max", "values", NULL};
  if (lua_istable(L, 1)) tl_lua_check_options(L, 1, "field", keys);
  options->type = read_type(L, 1);
  if (tl_is_collection(options->type)) {
    if (!lua_istable(L, 1) || lua_getfield(L, 1, "of") == LUA_TNIL)
      luaL_error(L, "say what it holds, as in of = \"int\"");
    if (lua_istable(L, 3))
      tl_lua_check_options(L, 3, "of", (const char *[]){"type", "step", "min", "max", "values", NULL});
    options->of = read_type(L, 3);
    if (lua_istable(L, 3)) read_details(L, 3, options);
  } else if (lua_istable(L, 1) && lua_getfield(L, 1, "of") != LUA_TNIL) {
    luaL_error(L, "only a list or a map has \"of\"");
  }
  if (!lua_istable(L, 1)) return 0;
  options->to = (tl_audience)choose(L, "audience", tl_lua_string_option(L, 1, "to", "all"),
                                    (const char *[]){"all", "owner", "team", "host", NULL});
  options->team = tl_lua_boolean_option(L, 1, "team");
  options->dimensions = (uint32_t)tl_lua_integer_option(L, 1, "dimensions", 0, 2, 3);
  read_details(L, 1, options);
  return lua_gettop(L);
}

static void read_kind(lua_State *L, int index, tl_schema *schema, const char *what, const char *kind) {
  tl_error error;
  if (tl_schema_add_kind(schema, kind, &error) != TL_OK) luaL_error(L, "%s: %s", what, error.message);
  const names *fields = sorted_keys(L, index, lua_pushfstring(L, "%s: %s", what, kind));
  for (size_t i = 0, top = (size_t)lua_gettop(L); i < fields->count; i++, lua_settop(L, (int)top)) {
    tl_field_options options = {.size = sizeof options};
    lua_pushcfunction(L, read_field);
    lua_getfield(L, index, fields->items[i]);
    lua_pushlightuserdata(L, &options);
    if (lua_pcall(L, 2, LUA_MULTRET, 0) != LUA_OK)
      luaL_error(L, "%s: %s.%s: %s", what, kind, fields->items[i], lua_tostring(L, -1));
    if (tl_schema_add_field(schema, kind, fields->items[i], &options, &error) != TL_OK)
      luaL_error(L, "%s: %s", what, error.message);
  }
}

static int release(lua_State *L) {
  tl_schema **box = lua_touserdata(L, 1);
  tl_schema_destroy(*box);
  *box = NULL;
  return 0;
}

const tl_schema *tl_lua_to_schema(lua_State *L, int index, const char *what) {
  tl_schema **box = lua_newuserdatauv(L, sizeof(tl_schema *), 0);
  *box = NULL;
  tl_lua_define(L, SCHEMA_BOX, (const luaL_Reg[]){{NULL, NULL}}, release);
  lua_setmetatable(L, -2);
  tl_lua_ensure_release(L);
  int top = lua_gettop(L);
  if (tl_schema_create(box, NULL) != TL_OK) luaL_error(L, "out of memory");
  const names *kinds = sorted_keys(L, index, what);
  for (size_t i = 0; i < kinds->count; i++, lua_settop(L, top + 1)) {
    lua_getfield(L, index, kinds->items[i]);
    read_kind(L, top + 2, *box, what, kinds->items[i]);
  }
  lua_settop(L, top);
  return *box;
}
