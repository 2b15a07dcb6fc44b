/* tl.recording, which opens a recording to describe it, scan its notes or replay it into a host. */
#pragma once

#include "lua/objects.h"

extern const tl_lua_type tl_lua_recording_type;

int tl_lua_recording_open(lua_State *L);
