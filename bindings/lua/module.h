/* The `tidelock` Lua module. module.c lists its functions and types. Below them, objects.h has the objects' lifetimes
 * and callbacks, and arguments.h reads arguments and makes results. types/ describes the module to an editor. */
#pragma once

#include "lua_support/compat.h"
#include "tidelock/types.h"

TL_API int luaopen_tidelock(lua_State *L);
