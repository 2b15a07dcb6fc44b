/* tl.formats and tl.animation_buffer, and the lines of `tidelock encode` and `decode`. shape.h and codecs.h do the
 * conversions. */
#pragma once

#include "lua/objects.h"

extern const tl_lua_type tl_lua_tracker_type, tl_lua_holder_type, tl_lua_animation_buffer_type;

void tl_lua_push_formats(lua_State *L);
int tl_lua_animation_buffer_create(lua_State *L);

/* Each takes a format's name, a line and options. Encoding turns JSON into hex, and decoding hex into JSON. */
int tl_lua_encode_line(lua_State *L);
int tl_lua_decode_line(lua_State *L);
