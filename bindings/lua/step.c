#include "lua/step.h"

#include <math.h>
#include <stdio.h>

#include "lua/step_world.h"
#include "schema/schema.h"

/* The user values: the function, and the two tables that its last changes borrow from. */
enum { FUNCTION = 1, CHANGES = 2, ANCHORS = 3 };

typedef struct walk_object {
  tl_walk walk;
  char input[TL_NAME_MAX + 1];
} walk_object;

/* A function of the game's. The object is also the world that the function is given. */
typedef struct step_object {
  tl_lua_world as_world;
  tl_lua_module *module;
  tl_lua_scratch scratch;
} step_object;

typedef struct step_call {
  step_object *self;
  const tl_state *avatar, *input;
  double dt;
  size_t count; /* of the changes in the scratch space */
} step_call;

static int call_function(lua_State *L) {
  step_call *call = lua_touserdata(L, 1);
  if (!tl_lua_push_object(L, call->self)) return 0;
  lua_getiuservalue(L, 2, FUNCTION);
  tl_lua_push_state(L, call->avatar, false);
  if (call->input) lua_pushstring(L, call->input->kind), tl_lua_push_fields(L, call->input);
  lua_pushnumber(L, call->dt);
  lua_pushvalue(L, 2);
  tl_lua_call(L, call->input ? 5 : 3, 1);
  if (lua_isnil(L, 3)) return 0;
  if (!lua_istable(L, 3))
    return luaL_error(L, "%s must return a table of changed fields or nothing, not a %s",
                      call->input ? "step" : "a simulate function", luaL_typename(L, 3));
  tl_lua_scratch *scratch = &call->self->scratch;
  tl_lua_to_fields(L, 3, scratch);
  lua_setiuservalue(L, 2, ANCHORS);
  lua_setiuservalue(L, 2, CHANGES);
  call->count = scratch->field_count < TL_CHANGES_MAX ? scratch->field_count : TL_CHANGES_MAX;
  return 0;
}

static size_t run_function(void *context, const tl_state *avatar, const tl_state *input, double dt,
                           tl_field_value *changes) {
  step_call call = {context, avatar, input, dt, 0};
  call.self->as_world.world = avatar->world;
  tl_lua_call_back(call.self->module, call_function, &call);
  call.self->as_world.world = NULL;
  memcpy(changes, call.self->scratch.fields, call.count * sizeof *changes);
  return call.count;
}

static step_object *push_step_object(lua_State *L, int function) {
  step_object *self = tl_lua_new_object(L, TL_LUA_WORLD, sizeof *self);
  self->module = tl_lua_module_of(L);
  lua_pushvalue(L, function);
  lua_setiuservalue(L, -2, FUNCTION);
  return self;
}

static void read_step(lua_State *L, int index, tl_lua_steps *steps) {
  walk_object *walk = luaL_testudata(L, index, TL_LUA_STEP);
  if (walk || lua_isnil(L, index)) {
    steps->step = walk ? tl_walk_step : NULL, steps->context = walk;
    return lua_pushvalue(L, index);
  }
  if (!lua_isfunction(L, index))
    luaL_error(L, "step: expected a function or the result of tl.walk, got %s", luaL_typename(L, index));
  steps->step = run_function, steps->context = push_step_object(L, index);
}

tl_lua_steps tl_lua_to_steps(lua_State *L, int step, int simulate) {
  tl_lua_steps steps = {.simulation = {.size = sizeof steps.simulation}};
  lua_newtable(L);
  int kept = lua_gettop(L);
  read_step(L, step, &steps);
  lua_setfield(L, kept, "step");
  if (lua_isnil(L, simulate)) return steps;
  if (!lua_istable(L, simulate))
    luaL_error(L, "simulate: expected a table of functions by kind, got %s", luaL_typename(L, simulate));
  size_t count = tl_lua_count_keys(L, simulate);
  tl_simulate *kinds = lua_newuserdatauv(L, count * sizeof *kinds, 0);
  lua_setfield(L, kept, "kinds");
  steps.simulation.kinds = kinds;
  for (lua_pushnil(L); steps.simulation.kind_count < count && lua_next(L, simulate); lua_pop(L, 1)) {
    const char *kind = tl_lua_to_c_string(L, -2);
    if (!kind || !lua_isfunction(L, -1))
      luaL_error(L, "simulate: %s must be a kind's name with a function", luaL_tolstring(L, -2, NULL));
    lua_pushvalue(L, -2);
    lua_rawseti(L, kept, 2 * (lua_Integer)steps.simulation.kind_count + 1);
    kinds[steps.simulation.kind_count] = (tl_simulate){kind, run_function, push_step_object(L, lua_gettop(L))};
    lua_rawseti(L, kept, 2 * (lua_Integer)++steps.simulation.kind_count);
  }
  lua_settop(L, kept);
  return steps;
}

int tl_lua_walk(lua_State *L) {
  tl_lua_optional_options(L, 1, "tl.walk", TL_LUA_NAMES("input", "max_speed", "acceleration", "friction"));
  walk_object *self = tl_lua_new_object(L, TL_LUA_STEP, sizeof *self);
  snprintf(self->input, sizeof self->input, "%s", tl_lua_string_option(L, 1, "input", "move"));
  self->walk = (tl_walk){self->input, tl_lua_number_option(L, 1, "max_speed", 6, 0, 1e12),
                         tl_lua_number_option(L, 1, "acceleration", 40, 0, HUGE_VAL),
                         tl_lua_number_option(L, 1, "friction", 30, 0, HUGE_VAL)};
  return 1;
}

const tl_lua_type tl_lua_step_type = {.name = TL_LUA_STEP};
