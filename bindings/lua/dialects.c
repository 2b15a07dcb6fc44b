/* A dialect's options. */
#include "lua/module.h"

static const char *const dialects[] = {"component", "actor", "quantized", "animation", NULL};

/* Counts the pairs of one section, and with `into` lists them. Their strings stay in the table. */
static size_t read_section(lua_State *L, int mapping, tl_mapped of, tl_mapped_field *into) {
  static const char *const sections[] = {"kinds", "inputs", "events"};
  size_t count = 0;
  int type = lua_getfield(L, mapping, sections[of]), section = lua_gettop(L);
  if (type != LUA_TNIL && type != LUA_TTABLE) luaL_error(L, "mapping.%s: expected a table", sections[of]);
  for (lua_pushnil(L); type == LUA_TTABLE && lua_next(L, section); lua_pop(L, 1)) {
    if (lua_type(L, -2) != LUA_TSTRING || !lua_istable(L, -1))
      luaL_error(L, "mapping.%s: expected entries such as player = { position = \"position\" }, not [%s]", sections[of],
                 luaL_tolstring(L, -2, NULL));
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1), count++) {
      const char *name = lua_tostring(L, -4);
      if (lua_type(L, -2) != LUA_TSTRING || lua_type(L, -1) != LUA_TSTRING)
        luaL_error(L, "mapping.%s.%s: expected the format's fields as keys, and the game's as values, not [%s]",
                   sections[of], name, luaL_tolstring(L, -2, NULL));
      if (into) into[count] = (tl_mapped_field){of, name, lua_tostring(L, -2), lua_tostring(L, -1)};
    }
  }
  lua_settop(L, section - 1);
  return count;
}

static const tl_dialect_options *read_mapping(lua_State *L, int mapping, int dialect, tl_dialect_options *options) {
  tl_lua_check_options(L, mapping, "mapping",
                       (const char *[]){"kinds", "inputs", "events", "step", "quadrant", "queue", NULL});
  size_t count = 0;
  for (tl_mapped of = 0; of <= TL_MAPPED_EVENT; of++) count += read_section(L, mapping, of, NULL);
  tl_mapped_field *fields = lua_newuserdatauv(L, count * sizeof *fields, 0);
  *options = (tl_dialect_options){sizeof *options,
                                  (tl_dialect)dialect,
                                  fields,
                                  0,
                                  tl_lua_number_option(L, mapping, "step", 0, 1e-9, 1e15),
                                  tl_lua_number_option(L, mapping, "quadrant", 0, 1e-9, 1e15),
                                  (uint32_t)tl_lua_integer_option(L, mapping, "queue", 0, 1, UINT32_MAX)};
  for (tl_mapped of = 0; of <= TL_MAPPED_EVENT; of++)
    options->field_count += read_section(L, mapping, of, fields + options->field_count);
  return options;
}

const tl_dialect_options *tl_lua_dialect_option(lua_State *L, int index, tl_dialect_options *options) {
  bool has_mapping = lua_getfield(L, index, "mapping") != LUA_TNIL;
  if (!tl_lua_string_option(L, index, "dialect", NULL))
    return has_mapping ? luaL_error(L, "mapping needs a dialect"), NULL : NULL;
  int mapping = lua_gettop(L);
  return read_mapping(L, mapping, tl_lua_choice_option(L, index, "dialect", dialects), options);
}

int tl_lua_check_dialects(lua_State *L) {
  if (lua_isnoneornil(L, 1)) return 0;
  tl_lua_check_options(L, 1, "dialects", dialects);
  tl_dialect_options unused;
  for (int dialect = 0; dialects[dialect]; dialect++)
    if (lua_getfield(L, 1, dialects[dialect]) != LUA_TNIL) read_mapping(L, lua_gettop(L), dialect, &unused);
  return 0;
}
