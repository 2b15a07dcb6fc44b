#include "lua/step.h"

#include <math.h>
#include <stdio.h>

#include "schema/schema.h"

/* The user values: the function, and the two tables that its last changes borrow from. */
enum { FUNCTION = 1, CHANGES = 2, ANCHORS = 3 };

typedef struct step_object {
  tl_lua_module *module; /* NULL in the built-in step */
  tl_walk walk;
  char input[TL_NAME_MAX + 1];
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
  lua_pushstring(L, call->input->kind);
  tl_lua_push_fields(L, call->input);
  lua_pushnumber(L, call->dt);
  tl_lua_call(L, 4, 1);
  if (lua_isnil(L, 3)) return 0;
  if (!lua_istable(L, 3))
    return luaL_error(L, "step must return a table of changed fields or nothing, not a %s", luaL_typename(L, 3));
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
  tl_lua_call_back(call.self->module, call_function, &call);
  memcpy(changes, call.self->scratch.fields, call.count * sizeof *changes);
  return call.count;
}

tl_step *tl_lua_to_step(lua_State *L, int index, void **context) {
  step_object *self = luaL_testudata(L, index, TL_LUA_STEP);
  if (self || lua_isnoneornil(L, index)) {
    *context = self ? &self->walk : NULL;
    lua_pushvalue(L, index);
    return self ? tl_walk_step : NULL;
  }
  if (!lua_isfunction(L, index))
    luaL_error(L, "step: expected a function or the result of tl.walk, got %s", luaL_typename(L, index));
  *context = self = tl_lua_new_object(L, TL_LUA_STEP, sizeof *self);
  self->module = tl_lua_module_of(L);
  lua_pushvalue(L, index);
  lua_setiuservalue(L, -2, FUNCTION);
  return run_function;
}

int tl_lua_walk(lua_State *L) {
  tl_lua_optional_options(L, 1, "tl.walk", TL_LUA_NAMES("input", "max_speed", "acceleration", "friction"));
  step_object *self = tl_lua_new_object(L, TL_LUA_STEP, sizeof *self);
  snprintf(self->input, sizeof self->input, "%s", tl_lua_string_option(L, 1, "input", "move"));
  self->walk = (tl_walk){self->input, tl_lua_number_option(L, 1, "max_speed", 6, 0, 1e12),
                         tl_lua_number_option(L, 1, "acceleration", 40, 0, HUGE_VAL),
                         tl_lua_number_option(L, 1, "friction", 30, 0, HUGE_VAL)};
  return 1;
}

const tl_lua_type tl_lua_step_type = {.name = TL_LUA_STEP};
