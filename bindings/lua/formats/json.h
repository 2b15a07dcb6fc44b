/* Converts between JSON and Lua values with nothing lost: null is a light userdata, and an array has a metatable. */
#pragma once

#include <jansson.h>

#include "lua/formats/formats.h"
#include "tidelock/formats.h"

#define TL_LUA_HOLDER "tidelock.holder"
#define TL_LUA_JSON_ARRAY "tidelock.json_array"

/* Owns what C allocates during a conversion. It is a userdata that stays on the stack, so an error leaks nothing. */
typedef struct tl_lua_holder {
  tl_memory memory;
  tl_bytes text;
  json_t *json;
  tl_signed_message *message;
} tl_lua_holder;

tl_lua_holder *tl_lua_push_holder(lua_State *L);

void tl_lua_push_json(lua_State *L, json_t *json);

/* Replaces the value on top of the stack by its JSON. */
void tl_lua_write_json(lua_State *L);
