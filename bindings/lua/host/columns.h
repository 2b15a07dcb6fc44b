/* host:set_columns, which copies Lua's arrays into the columns of the C call. */
#pragma once

#include "lua_support/compat.h"

int tl_lua_host_set_columns(lua_State *L);
