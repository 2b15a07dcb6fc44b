/* A Lua state for a designer's script: it reaches nothing outside, and its memory and work are bounded. */
#pragma once

#include <lauxlib.h>

#include "tidelock/types.h"

typedef struct tl_sandbox tl_sandbox;

tl_status tl_sandbox_create(const char *path, tl_sandbox **sandbox, tl_error *error);
void tl_sandbox_destroy(tl_sandbox *sandbox);

/* Calls `function` protected, with `argument` as a light userdata, and stops it once it has burnt `fuel`. */
tl_status tl_sandbox_call(tl_sandbox *sandbox, lua_CFunction function, void *argument, int64_t fuel, tl_error *error);

/* These run inside tl_sandbox_call, and may raise. */

/* Runs the script, and pushes its result and its source. */
void tl_sandbox_run_script(lua_State *L);

/* Pushes one of the built-in modules, which the script itself cannot reach. */
void tl_sandbox_push_trusted(lua_State *L, const char *name);
