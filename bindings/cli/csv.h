/* Splits the text of a movement trace into rows and cells for Lua, by libcsv. */
#pragma once

#include "lua_support/compat.h"

/* `csv_rows` of scripts/cli/native.d.lua. */
int tl_lua_csv_rows(lua_State *L);
