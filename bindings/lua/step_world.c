#include "lua/step_world.h"

#include "simulation/step_world.h"

static tl_step_world *world_of(lua_State *L) {
  const tl_lua_world *self = tl_lua_check_object(L, 1, TL_LUA_WORLD);
  if (!self->world) luaL_error(L, "a world lasts only until its step returns");
  return self->world;
}

/* It raises for want of memory, since a step would take nil for an entity that is gone. */
static const tl_state *state_of(lua_State *L) {
  tl_id id = tl_lua_check_id(L, 2);
  const tl_state *state;
  tl_error error;
  if (tl_step_try_get(world_of(L), id, &state, &error) != TL_OK) luaL_error(L, "%s", error.message);
  return state;
}

static int get(lua_State *L) {
  tl_lua_push_state(L, state_of(L), false);
  return 1;
}

static int pose(lua_State *L) {
  const tl_state *state = state_of(L);
  if (!state) return lua_pushnil(L), 1;
  tl_lua_push_numbers(L, state->world_position, state->dimensions ? state->dimensions : 3);
  tl_lua_push_numbers(L, state->world_rotation, 4);
  return 2;
}

static int near(lua_State *L) {
  double centre[3] = {0}, radius = luaL_checknumber(L, 3);
  luaL_argcheck(L, tl_lua_to_point(L, 2, "position", centre), 2, "expected 2 or 3 numbers");
  const char *kind = lua_isnoneornil(L, 4) ? NULL : tl_lua_check_c_string(L, 4, "a name has no zero byte");
  const tl_id *ids;
  size_t count;
  tl_error error;
  if (tl_step_near(world_of(L), centre, radius, kind, &ids, &count, &error) != TL_OK) return tl_lua_fail(L, &error);
  lua_createtable(L, (int)count, 0);
  for (size_t i = 0; i < count; i++) lua_pushinteger(L, (lua_Integer)ids[i]), lua_rawseti(L, -2, (lua_Integer)i + 1);
  return 1;
}

static int set(lua_State *L) {
  tl_id id = tl_lua_check_id(L, 2);
  tl_lua_scratch scratch;
  tl_lua_to_fields(L, 3, &scratch);
  tl_error error;
  return tl_lua_nothing_or_fail(L, tl_step_set(world_of(L), id, scratch.fields, scratch.field_count, &error), &error);
}

static int set_parent(lua_State *L) {
  tl_id id = tl_lua_check_id(L, 2), parent = tl_lua_check_parent(L, 3);
  tl_error error;
  return tl_lua_nothing_or_fail(L, tl_step_set_parent(world_of(L), id, parent, &error), &error);
}

/* A full world is no mistake of the step's. */
static int spawn(lua_State *L) {
  const char *kind = tl_lua_check_c_string(L, 2, "a name has no zero byte");
  tl_lua_scratch scratch;
  tl_lua_optional_fields(L, 3, &scratch);
  tl_id id;
  tl_error error;
  tl_status status = tl_step_spawn(world_of(L), kind, scratch.fields, scratch.field_count, &id, &error);
  if (status == TL_OK && !id) return lua_pushnil(L), 1;
  return status == TL_LIMIT ? tl_lua_decline(L, &error) : tl_lua_integer_or_fail(L, status, &id, &error);
}

static int despawn(lua_State *L) {
  tl_id id = tl_lua_check_id(L, 2);
  tl_error error;
  return tl_lua_nothing_or_fail(L, tl_step_despawn(world_of(L), id, &error), &error);
}

static int play(lua_State *L) {
  tl_id id = tl_lua_check_id(L, 2);
  tl_play_options options;
  const char *state = tl_lua_check_play(L, "world:play", &options);
  tl_error error;
  return tl_lua_nothing_or_fail(L, tl_step_play(world_of(L), id, state, &options, &error), &error);
}

static int send_event(lua_State *L) {
  tl_lua_scratch scratch;
  const char *name = tl_lua_check_message(L, &scratch);
  tl_id about = tl_lua_send_options(L, "world:send", TL_LUA_NAMES("about")).about;
  tl_error error;
  tl_status status = tl_step_send(world_of(L), name, scratch.fields, scratch.field_count, about, &error);
  return tl_lua_nothing_or_fail(L, status, &error);
}

/* Gives `world.tick`, or a method. */
static int index_world(lua_State *L) {
  if (lua_type(L, 2) != LUA_TSTRING || strcmp(lua_tostring(L, 2), "tick") != 0)
    return lua_rawget(L, lua_upvalueindex(1)), 1;
  return lua_pushinteger(L, (lua_Integer)tl_step_tick(world_of(L))), 1;
}

static const luaL_Reg methods[] = {
    {"get", get},     {"pose", pose},       {"near", near}, {"set", set},         {"set_parent", set_parent},
    {"spawn", spawn}, {"despawn", despawn}, {"play", play}, {"send", send_event}, {NULL, NULL}};

const tl_lua_type tl_lua_world_type = {TL_LUA_WORLD, methods, .index = index_world};
