/* A game's step and its `simulate` functions, for the host and for a client's prediction. Lua gives a step as a
 * function, or as the built-in step that tl.walk makes. */
#pragma once

#include "lua/objects.h"
#include "tidelock/simulation.h"

extern const tl_lua_type tl_lua_step_type;

int tl_lua_walk(lua_State *L);

typedef struct tl_lua_steps {
  tl_step *step; /* or NULL */
  void *context;
  tl_simulation simulation;
} tl_lua_steps;

/* Takes the indexes of two values that may each be nil. Pushes one that must be kept alive while the steps are in use.
 */
tl_lua_steps tl_lua_to_steps(lua_State *L, int step, int simulate);
