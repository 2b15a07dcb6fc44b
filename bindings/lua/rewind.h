#pragma once

#include "lua/module.h"

/* Adds the queries of the past to the host's type, which must be defined already. */
void tl_lua_define_rewind(lua_State *L);
