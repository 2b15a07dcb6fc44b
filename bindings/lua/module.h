/* The `tidelock` Lua module. */
#pragma once

#include "lua_support/embedded.h"
#include "lua_support/values.h"
#include "sim/sim.h"
#include "tidelock/dialects.h"

#define TL_LUA_HOST "tidelock.host"
#define TL_LUA_CLIENT "tidelock.client"
#define TL_LUA_SIM "tidelock.sim"
#define TL_LUA_STEP "tidelock.step"

/* A host or client that is closed to Lua, and still has reliable events to deliver. */
typedef struct tl_lua_closed {
  tl_host *host;
  tl_client *client;
  struct tl_lua_lingering *owner; /* while the game's own transport still serves it */
} tl_lua_closed;

/* A closed object goes on using a transport of the game's until it has drained, or is closed again or collected. */
typedef struct tl_lua_lingering {
  bool has_begun;
  tl_host *host;
  tl_client *client;
} tl_lua_lingering;

/* One for each Lua state. Its user values are a weak table of its objects by address, and a callback's error. */
typedef struct tl_lua_module {
  uv_loop_t *loop;
  lua_State *driver; /* the thread inside tl.run or a simulation, on which callbacks run; else NULL */
  tl_lua_gate gate;
  bool is_running, has_failed, is_checking;
  bool is_stopping;                  /* tl.run is, for a callback's error; the loop still ends its turn */
  const struct tl_lua_host *sending; /* whose tick is calling an attached client's `send` */
  TL_ARRAY(tl_lua_closed) closed;
  tl_memory memory;
  uv_timer_t *closing_timer; /* while there are any */
} tl_lua_module;

/* Its user values are the table of callbacks, the client tables by id, its step, and these by client id: */
enum { TL_LUA_HOST_SENDERS = 4 };
typedef struct tl_lua_host {
  tl_host *host;
  tl_lua_module *module;
  tl_sim sim;
  bool is_stepping; /* its simulation */
  tl_lua_lingering lingering;
} tl_lua_host;

/* Its user values are the table by which a simulation keeps it alive, its tap or `renew`, its step, and its upward tap
 * or this: */
enum { TL_LUA_CLIENT_SEND = 4 };
typedef struct tl_lua_client {
  tl_client *client;
  tl_lua_module *module;
  bool is_simulated, is_tapping, is_sending;
  tl_lua_lingering lingering;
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

/* For any other userdata, on top, that has a finalizer: Lua runs none for what is made while the state closes. */
void tl_lua_ensure_release(lua_State *L);

/* Between these, callbacks run on L. The second raises the first error that one of them raised. */
void tl_lua_begin_driving(lua_State *L, tl_lua_module *module);
bool tl_lua_begin_if_idle(lua_State *L, tl_lua_module *module); /* for calls that a callback may make too */
void tl_lua_end_driving(lua_State *L, tl_lua_module *module);

/* Calls `function` protected, with `argument` as a light userdata. */
void tl_lua_call_back(tl_lua_module *module, lua_CFunction function, void *argument);

/* Whether a real host, client or peer is open or on the game's transport, and so needs the loop to keep running. */
bool tl_lua_has_open_objects(lua_State *L);

/* closing.c. The first two may be called again. */
void tl_lua_close_host(lua_State *L, tl_lua_host *self);
void tl_lua_close_client(lua_State *L, tl_lua_client *self);
void tl_lua_await_closed(tl_lua_module *module); /* runs the loop until none is left */

/* Blocks until the closed hosts have let go of their ports. Returns whether there were any. */
bool tl_lua_finish_closed_hosts(tl_lua_module *module);

/* finalizers.c */
bool tl_lua_is_finalizing(lua_State *L);

/* Pushes the __gc of a type that `close` closes. */
void tl_lua_push_finalizer(lua_State *L, lua_CFunction close);

/* As lua_call, for the game's functions. Before any other call that reaches them, the second may push a mark. */
void tl_lua_call(lua_State *L, int arguments, int results);
void tl_lua_mark_calling(lua_State *L);

/* Raises in a finalizer that has interrupted a call on that object, or with NULL on any. */
void tl_lua_check_uninterrupted(lua_State *L, const void *object);

/* As luaL_checkudata, with that check. The second is for the function that closes argument 1. */
void *tl_lua_check_object(lua_State *L, int index, const char *type);
void *tl_lua_check_closing(lua_State *L, const char *type);

/* Has the finalizer of argument 1 run again, if this is that finalizer. */
void tl_lua_collect_later(lua_State *L);

/* keys.c. `names` ends with NULL. A list may have them beside its items, or with NULL none; its length is returned. */
void tl_lua_check_options(lua_State *L, int index, const char *what, const char *const *names);
size_t tl_lua_check_list(lua_State *L, int index, const char *what, const char *const *names);
const char *tl_lua_hint(lua_State *L, const char *word, const char *const *names); /* pushes it; it may be empty */

/* arguments.c. Options are members of the table at `index`; a string stays valid while that table holds it. */
double tl_lua_number_option(lua_State *L, int index, const char *name, double fallback, double low, double high);
int64_t tl_lua_integer_option(lua_State *L, int index, const char *name, int64_t fallback, int64_t low, int64_t high);
const char *tl_lua_string_option(lua_State *L, int index, const char *name, const char *fallback);
bool tl_lua_boolean_option(lua_State *L, int index, const char *name);
int tl_lua_choice_option(lua_State *L, int index, const char *name, const char *const *choices); /* 0 by default */
void tl_lua_key_option(lua_State *L, int index, uint8_t key[TL_KEY_BYTES]);
tl_id tl_lua_check_id(lua_State *L, int index);

/* Makes an optional function that user value of the object on top, and returns whether there is one. */
bool tl_lua_keep_function(lua_State *L, int index, const char *name, int place);

/* After tl_watch_memory and a call whose NULL means "none": raises if it meant "no memory". */
void tl_lua_check_found(lua_State *L, const void *found);

/* Raises on misuse; for a failure that a caller should expect, pushes nil and the message, and returns 2. */
int tl_lua_fail(lua_State *L, const tl_error *error);
int tl_lua_decline(lua_State *L, const tl_error *error); /* nil and the message, whatever the status */

static inline int tl_lua_finish(lua_State *L, tl_status status, const tl_error *error) {
  return status == TL_OK ? (lua_pushboolean(L, true), 1) : tl_lua_fail(L, error);
}

/* For a call about a client that may have just left, or about its bytes: only TL_INVALID is misuse. */
int tl_lua_true_or_decline(lua_State *L, tl_status status, const tl_error *error);

/* schema.c: pushes a userdata that owns the schema */
const tl_schema *tl_lua_to_schema(lua_State *L, int index, const char *what);

/* The options of tl.host that bound it and that a game script may set, each with the type of its value. */
#define TL_LUA_GAME_LIMITS(X) \
  X(max_entities, count)      \
  X(max_fields, count)        \
  X(max_state, count)         \
  X(max_event, count)         \
  X(max_json_depth, count)    \
  X(max_policy_source, count) \
  X(max_policy_memory, count) \
  X(max_policy_load, fuel)    \
  X(max_policy_call, fuel)
#define TL_LUA_LIMIT_NAME(name, type) #name,

/* host.c */
void tl_lua_define_host(lua_State *L);
int tl_lua_host_create(lua_State *L);
tl_lua_host *tl_lua_check_host(lua_State *L, int index);
static inline tl_host *tl_lua_host_of(lua_State *L) { return tl_lua_check_host(L, 1)->host; }
tl_host *tl_lua_host_even_if_interrupted(lua_State *L); /* for calls that disturb nothing being read */

/* game.c: points the options' callbacks at the functions in the host's table of callbacks */
void tl_lua_route_callbacks(lua_State *L, int callbacks, tl_lua_host *self, tl_host_options *options);

/* client.c */
void tl_lua_define_client(lua_State *L);
tl_lua_client *tl_lua_check_client(lua_State *L, int index);
static inline tl_client *tl_lua_client_of(lua_State *L) { return tl_lua_check_client(L, 1)->client; }

/* dialects.c. The options are NULL if the table names no dialect; what they point to stays on the stack. */
const tl_dialect_options *tl_lua_dialect_option(lua_State *L, int index, tl_dialect_options *options);
int tl_lua_check_dialects(lua_State *L); /* takes a game script's `dialects`, or nil */

/* attach.c. The second is the `send` of a client whose context is its tl_lua_client. */
void tl_lua_define_attach(lua_State *L);
void tl_lua_client_send(void *context, const uint8_t *bytes, size_t size);

/* private.c. Built-in scripts find each other in a table of their own, so that a game can neither require them nor
 * have its own files hidden by them. The first adds to the table on top; the second pushes a module of that at `index`.
 */
void tl_lua_add_private(lua_State *L, const tl_script *scripts);
void tl_lua_require_private(lua_State *L, int index, const char *name);

/* animation_buffer.c: adds its constructor to the table on top */
void tl_lua_add_animation_buffer(lua_State *L);

/* scenario.c: likewise */
void tl_lua_add_scenario(lua_State *L);

/* explain.c */
void tl_lua_define_explain(lua_State *L);

/* inspector.c */
void tl_lua_define_inspector(lua_State *L);

/* recording.c: adds its constructor to the table on top */
void tl_lua_add_recording(lua_State *L);

/* network.c */
void tl_lua_define_network(lua_State *L);
int tl_lua_connect(lua_State *L);
int tl_lua_key(lua_State *L);
int tl_lua_token(lua_State *L);

/* messages.c */
void tl_lua_define_messages(lua_State *L);

/* step.c. The first pushes what must be kept alive while the step is in use; nil gives NULL. */
tl_step *tl_lua_to_step(lua_State *L, int index, void **context);
int tl_lua_walk(lua_State *L);
void tl_lua_define_step(lua_State *L);

/* sim.c */
void tl_lua_define_sim(lua_State *L);
int tl_lua_sim_create(lua_State *L);
