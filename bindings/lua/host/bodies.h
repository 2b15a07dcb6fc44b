/* Reads the `bodies` option of tl.host. */
#pragma once

#include "lua/host/host.h"

/* Gives a new host the bodies in the table of options at `index`. If one is malformed, closes the host and raises. */
void tl_lua_set_bodies(lua_State *L, int index, tl_lua_host *self);
