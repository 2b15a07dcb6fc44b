/* The `world` that a step or a `simulate` function is given. */
#pragma once

#include "lua/objects.h"
#include "tidelock/simulation.h"

#define TL_LUA_WORLD "tidelock.world"

/* What an object of that type begins with. */
typedef struct tl_lua_world {
  tl_step_world *world; /* NULL unless its function is running */
} tl_lua_world;

extern const tl_lua_type tl_lua_world_type;
