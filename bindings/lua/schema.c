#include "lua/schema.h"

#include <math.h>

#define SCHEMA "tidelock.schema"

static const char *const audiences[] = {"all", "owner", "team", "host", NULL};

/* Kinds and fields go in the order of their names, so that every run agrees. Pushes what holds the result. */
static const tl_lua_key *sorted_names(lua_State *L, int index, const char *what, size_t *count) {
  if (!lua_istable(L, index)) luaL_error(L, "%s: expected a table, got %s", what, luaL_typename(L, index));
  *count = tl_lua_count_keys(L, index);
  const tl_lua_key *names = tl_lua_sort_keys(L, index, count);
  if (!names) luaL_error(L, "%s: expected names as keys, got [%s]", what, luaL_tolstring(L, -2, NULL));
  return names;
}

static void read_values(lua_State *L, int index, tl_field_options *options) {
  if (tl_lua_push_member(L, index, "values") == LUA_TNIL) return;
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
  return (tl_type)tl_lua_find_name(L, "type", name ? name : "", choices);
}

/* Takes a field's description and the options to fill in. Returns the values that keep the options' strings alive. It
 * is called protected, so that an error can be given the field's name. */
static int read_field(lua_State *L) {
  tl_field_options *options = lua_touserdata(L, 2);
  if (lua_istable(L, 1))
    tl_lua_check_options(
        L, 1, "field",
        TL_LUA_NAMES("type", "of", "to", "team", "orients", "dimensions", "step", "min", "max", "values"));
  options->type = read_type(L, 1);
  if (tl_is_collection(options->type)) {
    if (!lua_istable(L, 1) || lua_getfield(L, 1, "of") == LUA_TNIL)
      luaL_error(L, "say what it holds, as in of = \"int\"");
    if (lua_istable(L, 3)) tl_lua_check_options(L, 3, "of", TL_LUA_NAMES("type", "step", "min", "max", "values"));
    options->of = read_type(L, 3);
    if (lua_istable(L, 3)) read_details(L, 3, options);
  } else if (lua_istable(L, 1) && lua_getfield(L, 1, "of") != LUA_TNIL) {
    luaL_error(L, "only a list or a map has \"of\"");
  }
  if (!lua_istable(L, 1)) return 0;
  options->to = (tl_audience)tl_lua_find_name(L, "audience", tl_lua_string_option(L, 1, "to", "all"), audiences);
  options->team = tl_lua_boolean_option(L, 1, "team");
  options->orients = tl_lua_boolean_option(L, 1, "orients");
  options->dimensions = (uint32_t)tl_lua_integer_option(L, 1, "dimensions", 0, 2, 3);
  read_details(L, 1, options);
  return lua_gettop(L);
}

static void read_kind(lua_State *L, int index, tl_schema *schema, const char *what, const char *kind) {
  tl_error error;
  if (tl_schema_add_kind(schema, kind, &error) != TL_OK) luaL_error(L, "%s: %s", what, error.message);
  size_t count;
  const tl_lua_key *fields = sorted_names(L, index, lua_pushfstring(L, "%s: %s", what, kind), &count);
  for (size_t i = 0, top = (size_t)lua_gettop(L); i < count; i++, lua_settop(L, (int)top)) {
    tl_field_options options = {.size = sizeof options};
    lua_pushcfunction(L, read_field);
    lua_getfield(L, index, fields[i].text);
    lua_pushlightuserdata(L, &options);
    if (lua_pcall(L, 2, LUA_MULTRET, 0) != LUA_OK)
      luaL_error(L, "%s: %s.%s: %s", what, kind, fields[i].text, lua_tostring(L, -1));
    if (tl_schema_add_field(schema, kind, fields[i].text, &options, &error) != TL_OK)
      luaL_error(L, "%s: %s", what, error.message);
  }
}

static int release(lua_State *L) {
  tl_schema **box = lua_touserdata(L, 1);
  tl_schema_destroy(*box);
  *box = NULL;
  return 0;
}

const tl_lua_type tl_lua_schema_type = {SCHEMA, .close = release};

const tl_schema *tl_lua_to_schema(lua_State *L, int index, const char *what) {
  tl_schema **box = tl_lua_new_owner(L, SCHEMA, sizeof(tl_schema *));
  int top = lua_gettop(L);
  if (tl_schema_create(box, NULL) != TL_OK) luaL_error(L, "out of memory");
  size_t count;
  const tl_lua_key *kinds = sorted_names(L, index, what, &count);
  for (size_t i = 0; i < count; i++, lua_settop(L, top + 1)) {
    lua_getfield(L, index, kinds[i].text);
    read_kind(L, top + 2, *box, what, kinds[i].text);
  }
  lua_settop(L, top);
  return *box;
}

static void push_field(lua_State *L, const tl_field *field) {
  const tl_field_options *options = &field->options;
  lua_newtable(L);
  tl_lua_set_string(L, "type", tl_field_types[field->type].name);
  if (tl_is_collection(field->type)) tl_lua_set_string(L, "of", tl_field_types[field->scalar].name);
  if (options->to != TL_TO_ALL) tl_lua_set_string(L, "to", audiences[options->to]);
  if (options->team) tl_lua_set_boolean(L, "team", true);
  if (options->orients) tl_lua_set_boolean(L, "orients", true);
  if (options->dimensions) tl_lua_set_integer(L, "dimensions", options->dimensions);
  if (options->has_min) tl_lua_set_number(L, "min", options->min);
  if (options->has_max) tl_lua_set_number(L, "max", options->max);
  if (options->step != 0) tl_lua_set_number(L, "step", options->step);
  if (!options->value_count || field->type == TL_ANIMATION) return;
  tl_lua_push_strings(L, options->values, options->value_count);
  lua_setfield(L, -2, "values");
}

void tl_lua_set_schema(lua_State *L, const char *name, const tl_schema *schema) {
  if (!schema) return;
  lua_newtable(L);
  for (const tl_kind *kind = schema->kinds.items; kind < schema->kinds.items + schema->kinds.count; kind++) {
    lua_newtable(L);
    for (uint32_t f = 0; f < kind->fields.count; f++)
      push_field(L, &kind->fields.items[f]), lua_setfield(L, -2, kind->fields.items[f].name);
    lua_setfield(L, -2, kind->name);
  }
  lua_setfield(L, -2, name);
}
