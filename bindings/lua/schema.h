/* Converts a schema from and to its Lua table. */
#pragma once

#include "lua/objects.h"
#include "schema/schema.h"

extern const tl_lua_type tl_lua_schema_type;

/* Pushes a userdata that owns the schema. `what` begins an error's message. */
const tl_schema *tl_lua_to_schema(lua_State *L, int index, const char *what);

/* Sets a member of the table on top of the stack, unless the schema is NULL. */
void tl_lua_set_schema(lua_State *L, const char *name, const tl_schema *schema);
