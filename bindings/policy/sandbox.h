/* The sandbox: a Lua state that runs a policy's script. The script can reach nothing outside it, and its memory and
 * work are bounded. Tidelock's own Lua, which checks the policy, runs in the same state as "trusted" code. */
#pragma once

#include "base/memory.h"
#include "lua_support/compat.h"
#include "tidelock/recording.h"

typedef struct tl_sandbox tl_sandbox;

/* Fuel counts work, not time; this much is roughly a millisecond's. */
enum { TL_FUEL_PER_MS = 100000 };

typedef struct tl_policy_limits {
  uint32_t source, memory; /* bytes */
  int64_t load_fuel;       /* for running the script's files */
  int64_t call_fuel;       /* for one call of a function; also the budget for all the calls of one tick */
  const tl_allocator *allocator;
} tl_policy_limits;

#define TL_POLICY_LIMITS \
  ((tl_policy_limits){1 << 20, 16 << 20, 100 * (int64_t)TL_FUEL_PER_MS, 2 * (int64_t)TL_FUEL_PER_MS, NULL})

tl_status tl_sandbox_create(const char *path, tl_policy_limits limits, tl_sandbox **sandbox, tl_error *error);
void tl_sandbox_destroy(tl_sandbox *sandbox);

/* Calls `function` protected, with `argument` as a light userdata, and stops it once it has burnt `fuel`.
   It runs in the "C" locale. A failure at run time has the script's traceback on further lines, each starting with a
   tab. Calls do not nest. */
tl_status tl_sandbox_call(tl_sandbox *sandbox, lua_CFunction function, void *argument, int64_t fuel, tl_error *error);

/* As tl_sandbox_call, and writes "file:line" for the last of the script's lines that ran. */
enum { TL_PLACE_MAX = 512 };
tl_status tl_sandbox_trace(tl_sandbox *sandbox, lua_CFunction function, void *argument, int64_t fuel,
                           char line[TL_PLACE_MAX], tl_error *error);

/* The string at `index` in the list that has this registry reference; NULL if there is none. It lasts as long as the
 * sandbox. */
const char *tl_sandbox_listed(tl_sandbox *sandbox, int reference, unsigned index);

/* The fuel that the last call burnt. */
int64_t tl_sandbox_burnt(const tl_sandbox *sandbox);

/* Whether the process refused memory to the last call. The sandbox's own limit does not count. */
bool tl_sandbox_lacked_memory(const tl_sandbox *sandbox);

/* The paths that the sandbox read or tried to read, the policy first; NULL past the end. */
const char *tl_sandbox_file(const tl_sandbox *sandbox, size_t index);

/* The files that the sandbox ran, the policy first; false past the end. They last as long as the sandbox. */
bool tl_sandbox_source(tl_sandbox *sandbox, size_t index, tl_policy_file *file);

/* Makes the sandbox read these files, and never the disk. They must last until it is sealed. */
void tl_sandbox_give_files(tl_sandbox *sandbox, const tl_policy_file *files, size_t count);

/* Lets undefined globals read as nil while the files load, so that a checker can find the problems after one. */
void tl_sandbox_allow_undefined_globals(tl_sandbox *sandbox);

/* `field_types` of native.d.lua, which the command's scripts have too. */
int tl_lua_field_types(lua_State *L);

/* The functions below run inside tl_sandbox_call, and may raise. */

/* Runs the script, and pushes its result and a list of { file = path, source = text, result }, the policy first. */
void tl_sandbox_run_script(lua_State *L);

/* From now on the script may neither write a global nor require a new file. */
void tl_sandbox_seal(lua_State *L);

/* Pushes one of the built-in modules, which the script itself cannot reach. For the rest of this call, built-in
   code has a budget of its own and Lua's unmetered string methods; the script's functions stay metered. */
void tl_sandbox_push_trusted(lua_State *L, const char *name);
