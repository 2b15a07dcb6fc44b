/* A Lua state for a designer's script: it reaches nothing outside, and its memory and work are bounded. */
#pragma once

#include <lauxlib.h>

#include "tidelock/types.h"

typedef struct tl_sandbox tl_sandbox;

/* Fuel counts work, not time; this much is roughly a millisecond's. */
enum { TL_FUEL_PER_MS = 100000 };

tl_status tl_sandbox_create(const char *path, tl_sandbox **sandbox, tl_error *error);
void tl_sandbox_destroy(tl_sandbox *sandbox);

/* Calls `function` protected, with `argument` as a light userdata, and stops it once it has burnt `fuel`.
   A failure at run time has the script's traceback on further lines, each starting with a tab. Calls do not nest. */
tl_status tl_sandbox_call(tl_sandbox *sandbox, lua_CFunction function, void *argument, int64_t fuel, tl_error *error);

/* The fuel that the last call burnt. */
int64_t tl_sandbox_burnt(const tl_sandbox *sandbox);

/* The paths that it read or tried to read, the policy first; NULL past the end. */
const char *tl_sandbox_file(const tl_sandbox *sandbox, size_t index);

/* These run inside tl_sandbox_call, and may raise. */

/* Runs the script, and pushes its result and a list of { file = path, source = text }, the policy first. */
void tl_sandbox_run_script(lua_State *L);

/* From now on the script may neither write a global nor require a new file. */
void tl_sandbox_seal(lua_State *L);

/* Pushes one of the built-in modules, which the script itself cannot reach. For the rest of this call, built-in
   code has a budget of its own and Lua's unmetered string methods; the script's functions stay metered. */
void tl_sandbox_push_trusted(lua_State *L, const char *name);
