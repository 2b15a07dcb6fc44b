/* tl.sim, which runs a host and its clients in virtual time, and tl.scenario, which wraps that for a game's specs. */
#pragma once

#include "lua/objects.h"

extern const tl_lua_type tl_lua_sim_type;

int tl_lua_sim_create(lua_State *L);

/* Pushes the function tl.scenario, most of which is in tidelock/scenario.lua. */
void tl_lua_push_scenario(lua_State *L);
