/* A step as Lua gives it: a function, or the built-in one that tl.walk makes. */
#include <stdio.h>

#include "lua/module.h"

enum { FUNCTION = 1, CHANGES = 2, ANCHORS = 3 };

typedef struct step {
  tl_lua_module *module; /* NULL in the built-in one */
  tl_walk walk;
  char input[TL_NAME_MAX + 1];
  tl_lua_scratch room;
  size_t count; /* of the fields in it */
} step;

typedef struct stepping {
  step *self;
  const tl_state *avatar, *input;
  double dt;
} stepping;

/* The changes borrow from the returned table, which is kept until the next call. */
static int call_function(lua_State *L) {
  const stepping *s = lua_touserdata(L, 1);
  if (!tl_lua_push_object(L, s->self)) return 0;
  lua_getiuservalue(L, 2, FUNCTION);
  tl_lua_push_state(L, s->avatar, false);
  lua_pushstring(L, s->input->kind);
  tl_lua_push_fields(L, s->input);
  lua_pushnumber(L, s->dt);
  tl_lua_call(L, 4, 1);
  if (lua_isnil(L, 3)) return 0;
  if (!lua_istable(L, 3))
    return luaL_error(L, "step must return a table of changed fields or nothing, not a %s", luaL_typename(L, 3));
  tl_lua_scratch *room = &s->self->room;
  tl_lua_to_fields(L, 3, room);
  lua_setiuservalue(L, 2, ANCHORS);
  lua_setiuservalue(L, 2, CHANGES);
  s->self->count = room->field_count < TL_CHANGES_MAX ? room->field_count : TL_CHANGES_MAX;
  return 0;
}

static size_t run_function(void *context, const tl_state *avatar, const tl_state *input, double dt,
                           tl_field_value *changes) {
  step *self = context;
  self->count = 0;
  tl_lua_call_back(self->module, call_function, &(stepping){self, avatar, input, dt});
  memcpy(changes, self->room.fields, self->count * sizeof *changes);
  return self->count;
}

tl_step *tl_lua_to_step(lua_State *L, int index, void **context) {
  step *self = luaL_testudata(L, index, TL_LUA_STEP);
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
  if (lua_isnoneornil(L, 1)) lua_settop(L, 0), lua_newtable(L);
  tl_lua_check_options(L, 1, "tl.walk", (const char *[]){"input", "max_speed", "acceleration", "friction", NULL});
  step *self = tl_lua_new_object(L, TL_LUA_STEP, sizeof *self);
  snprintf(self->input, sizeof self->input, "%s", tl_lua_string_option(L, 1, "input", "move"));
  self->walk = (tl_walk){self->input, tl_lua_number_option(L, 1, "max_speed", 6, 0, 1e12),
                         tl_lua_number_option(L, 1, "acceleration", 40, 0, HUGE_VAL),
                         tl_lua_number_option(L, 1, "friction", 30, 0, HUGE_VAL)};
  return 1;
}

void tl_lua_define_step(lua_State *L) {
  tl_lua_define(L, TL_LUA_STEP, (const luaL_Reg[]){{NULL, NULL}}, NULL);
  lua_pop(L, 1);
}
