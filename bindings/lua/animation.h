/* host:play. */
#pragma once

#include "lua_support/compat.h"

void tl_lua_define_animation(lua_State *L);
