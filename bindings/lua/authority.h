#pragma once

#include "lua_support/compat.h"
#include "tidelock/host.h"

void tl_lua_define_authority(lua_State *L);

/* To the table on top of the stack. */
void tl_lua_add_authority_stats(lua_State *L, const tl_host *host);
