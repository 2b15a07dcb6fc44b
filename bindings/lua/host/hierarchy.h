/* The host's methods set_parent and world_pose. */
#pragma once

#include "lua/host/host.h"

extern const tl_lua_type tl_lua_host_hierarchy_methods;

/* Pushes a position with as many numbers as the entity's has, or with 3 if it has none, and then a rotation. */
int tl_lua_push_pose(lua_State *L, const tl_host *host, tl_id id, const double position[3], const double rotation[4]);
