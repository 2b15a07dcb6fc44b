/* Converts between Lua values and the library's tl_value and tl_state. Every function here may raise. */
#pragma once

#include "lua_support/compat.h"
#include "tidelock/types.h"

enum { TL_LUA_FIELDS_MAX = 72 };

/* Scratch space for a converted table. What does not fit is put in userdata, which stay on the stack. */
typedef struct tl_lua_scratch {
  tl_field_value fields[TL_LUA_FIELDS_MAX];
  size_t field_count, used;
  tl_value items[64];
} tl_lua_scratch;

/* Strings are borrowed from the Lua value, which must stay on the stack. */
tl_value tl_lua_to_value(lua_State *L, int index, const char *name, tl_lua_scratch *scratch);
void tl_lua_to_fields(lua_State *L, int index, tl_lua_scratch *scratch);

void tl_lua_push_value(lua_State *L, const tl_value *value);
void tl_lua_push_fields(lua_State *L, const tl_state *message);
void tl_lua_push_state(lua_State *L, const tl_state *state, bool is_sample);

/* These set a member of the table on top of the stack. */
void tl_lua_set_integer(lua_State *L, const char *name, uint64_t value);
void tl_lua_set_number(lua_State *L, const char *name, double value);
void tl_lua_set_string(lua_State *L, const char *name, const char *value);
