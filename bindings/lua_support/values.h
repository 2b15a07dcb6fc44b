/* Converts between Lua values and the library's values, states and statistics. Every function here may raise. */
#pragma once

#include "lua_support/compat.h"
#include "policy/conflict.h"
#include "schema/statistics.h"

enum { TL_LUA_FIELDS_MAX = 72 };

/* Scratch space for a converted table. What does not fit is put in userdata, which stay on the stack. */
typedef struct tl_lua_scratch {
  tl_field_value fields[TL_LUA_FIELDS_MAX];
  size_t field_count, used;
  tl_value items[64];
} tl_lua_scratch;

/* Strings are borrowed from the Lua value, which must stay on the stack. `name` is for errors. */
tl_value tl_lua_to_value(lua_State *L, int index, const char *name, tl_lua_scratch *scratch);
void tl_lua_to_fields(lua_State *L, int index, tl_lua_scratch *scratch);

/* NULL unless the value is a string with no zero byte in it. */
const char *tl_lua_to_c_string(lua_State *L, int index);

void tl_lua_push_value(lua_State *L, const tl_value *value);
void tl_lua_push_numbers(lua_State *L, const double *numbers, uint32_t count);
void tl_lua_push_fields(lua_State *L, const tl_state *message);
void tl_lua_push_state(lua_State *L, const tl_state *state, bool is_sample); /* nil for NULL */
void tl_lua_push_strings(lua_State *L, const char *const *strings, size_t count);
void tl_lua_push_statistics(lua_State *L, const tl_statistic *table, const void *statistics);

/* These set a member of the table on top of the stack. A NULL string gives nil. */
void tl_lua_set_boolean(lua_State *L, const char *name, bool value);
void tl_lua_set_integer(lua_State *L, const char *name, uint64_t value);
void tl_lua_set_number(lua_State *L, const char *name, double value);
void tl_lua_set_string(lua_State *L, const char *name, const char *value);
void tl_lua_set_vector(lua_State *L, const char *name, const double *numbers, uint32_t count);

/* Sets `name` and `fields` from an input or event, unless that is NULL. */
void tl_lua_set_message(lua_State *L, const tl_state *message);

/* Sets `conflicts`, the counts by strategy and then by outcome. */
void tl_lua_set_conflicts(lua_State *L, const uint64_t counts[TL_STRATEGIES][TL_OUTCOMES]);
