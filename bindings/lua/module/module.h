/* The `tidelock` Lua module. */
#pragma once

#include "host/sim.h"
#include "lua/values.h"

#define TL_LUA_HOST "tidelock.host"
#define TL_LUA_CLIENT "tidelock.client"
#define TL_LUA_SIM "tidelock.sim"

/* One for each Lua state. Its user values are a weak table of its objects by address, and a callback's error. */
typedef struct tl_lua_module {
  uv_loop_t *loop;
  lua_State *driver; /* the thread inside tl.run or a simulation, on which callbacks run; else NULL */
  bool is_running, has_failed;
} tl_lua_module;

/* Its user values are the table of callbacks, the client tables by id, and its step. */
typedef struct tl_lua_host {
  tl_host *host;
  tl_lua_module *module;
  tl_sim sim;
} tl_lua_host;

/* Its user values are the table by which a simulation keeps it alive, its tap, its step, and its upward tap. */
typedef struct tl_lua_client {
  tl_client *client;
  tl_lua_module *module;
  bool is_simulated, is_tapping;
} tl_lua_client;

TL_API int luaopen_tidelock(lua_State *L);

/* module.c */
tl_lua_module *tl_lua_module_of(lua_State *L);
void tl_lua_define(lua_State *L, const char *name, const luaL_Reg *methods, lua_CFunction close);

/* For a file that adds to a type which is defined already. */
void tl_lua_add_methods(lua_State *L, const char *type, const luaL_Reg *methods);

/* Pushes a zeroed object that callbacks can find by its address. */
void *tl_lua_new_object(lua_State *L, const char *type, size_t size);
bool tl_lua_push_object(lua_State *L, const void *address);

/* Between these, callbacks run on L. The second raises the first error that one of them raised. */
void tl_lua_begin_driving(lua_State *L, tl_lua_module *module);
bool tl_lua_begin_if_idle(lua_State *L, tl_lua_module *module); /* for calls that a callback may make too */
void tl_lua_end_driving(lua_State *L, tl_lua_module *module);

/* Calls `function` protected, with `argument` as a light userdata. */
void tl_lua_call_back(tl_lua_module *module, lua_CFunction function, void *argument);

/* arguments.c. Options are members of the table at `index`; a string stays valid while that table holds it. */
void tl_lua_check_options(lua_State *L, int index, const char *what, const char *const *names);
double tl_lua_number_option(lua_State *L, int index, const char *name, double fallback, double low, double high);
int64_t tl_lua_integer_option(lua_State *L, int index, const char *name, int64_t fallback, int64_t low, int64_t high);
const char *tl_lua_string_option(lua_State *L, int index, const char *name, const char *fallback);
bool tl_lua_boolean_option(lua_State *L, int index, const char *name);
void tl_lua_key_option(lua_State *L, int index, uint8_t key[TL_KEY_BYTES]);
tl_id tl_lua_check_id(lua_State *L, int index);

/* Raises on misuse; for a failure that a caller should expect, pushes nil and the message, and returns 2. */
int tl_lua_fail(lua_State *L, const tl_error *error);
int tl_lua_decline(lua_State *L, const tl_error *error); /* nil and the message, whatever the status */

/* schema.c: pushes a userdata that owns the schema */
const tl_schema *tl_lua_to_schema(lua_State *L, int index, const char *what);

/* host.c */
void tl_lua_define_host(lua_State *L);
int tl_lua_host_create(lua_State *L);
tl_lua_host *tl_lua_check_host(lua_State *L, int index);
static inline tl_host *tl_lua_host_of(lua_State *L) { return tl_lua_check_host(L, 1)->host; }

/* game.c: points the options' callbacks at the functions in the host's table of callbacks */
void tl_lua_route_callbacks(lua_State *L, int callbacks, tl_lua_host *self, tl_host_options *options);

/* client.c */
void tl_lua_define_client(lua_State *L);
int tl_lua_connect(lua_State *L);
tl_lua_client *tl_lua_check_client(lua_State *L, int index);
static inline tl_client *tl_lua_client_of(lua_State *L) { return tl_lua_check_client(L, 1)->client; }

/* messages.c */
void tl_lua_define_messages(lua_State *L);

/* step.c. The first pushes what must be kept alive while the step is in use; nil gives NULL. */
tl_step *tl_lua_to_step(lua_State *L, int index, void **context);
int tl_lua_walk(lua_State *L);
void tl_lua_define_step(lua_State *L);

/* sim.c */
void tl_lua_define_sim(lua_State *L);
int tl_lua_sim_create(lua_State *L);
