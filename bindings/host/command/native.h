/* `cli.native`: what the command's Lua needs from C. None of it is public. */
#pragma once

#include "host/command/crowd.h"
#include "lua/module/module.h"

int tl_open_native(lua_State *L);

/* native.c */
tl_crowd *tl_lua_check_crowd(lua_State *L, int index);

/* json.c */
int tl_lua_json(lua_State *L);

/* bench.c */
int tl_lua_bench(lua_State *L);
