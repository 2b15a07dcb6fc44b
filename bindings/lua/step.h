/* The step that moves an avatar by one input, on the host and in a client's prediction. Lua gives it as a function, or
 * as the built-in step that tl.walk makes. */
#pragma once

#include "lua/objects.h"

extern const tl_lua_type tl_lua_step_type;

int tl_lua_walk(lua_State *L);

/* Gives NULL for nil. Pushes a value that must be kept alive while the step is in use. */
tl_step *tl_lua_to_step(lua_State *L, int index, void **context);
