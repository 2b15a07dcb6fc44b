#pragma once

#include <stdbool.h>

#include "lua_support/compat.h"

/* Runs a script, with the words after its path as arguments, in a Lua state of its own that it then closes. Says on
 * standard error what went wrong: an error, a leak, or a way to a panic. */
bool trial_run(char **script);

/* embedder.c: a scene on the C API alone */
int embedder_play(lua_State *L);
