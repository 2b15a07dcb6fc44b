/* The module's state in one Lua state: its types, its live objects, and the way that C calls back into Lua.
 *
 * The library's callbacks are C functions that must not raise. Each runs its Lua part through tl_lua_call_back, which
 * keeps the first error. The method that led to the callback raises that error once the library has returned. */
#pragma once

#include "base/memory.h"
#include "lua/arguments.h"
#include "lua/finalizers.h"
#include "uv/loop.h"

/* The registry's key for the tl_lua_module. */
#define TL_LUA_MODULE "tidelock.module"

/* The module's user values: a weak table of its objects by address, the error that a callback raised, and the userdata
 * of tl_lua_shared_buffer. */
enum { TL_LUA_MODULE_OBJECTS = 1, TL_LUA_MODULE_ERROR, TL_LUA_MODULE_BUFFER };

/* The hosts and clients that are closed to Lua, but still have reliable events to deliver. loop.c owns this. */
typedef struct tl_lua_drain_list {
  TL_ARRAY(struct tl_lua_draining) entries;
  tl_memory memory;
  uv_timer_t *timer; /* while there are entries */
  bool is_checking;  /* the timer is going through them */
} tl_lua_drain_list;

typedef struct tl_lua_module {
  uv_loop_t *loop;            /* NULL once the module is closed */
  lua_State *callback_thread; /* on which callbacks run; while it is NULL they are skipped */
  tl_lua_gate gate;
  bool has_failed;                   /* a callback has raised, so later errors are dropped */
  bool is_running;                   /* tl.run is running the loop */
  bool is_stopping;                  /* a callback's error is ending tl.run, so no further tick may begin */
  const struct tl_lua_host *sending; /* the host that is calling an attached client's `send` */
  tl_lua_drain_list draining;
} tl_lua_module;

/* Pushes a module with a new event loop. `close` is its finalizer. */
void tl_lua_push_new_module(lua_State *L, lua_CFunction close);

/* Raises if the module is closed. */
tl_lua_module *tl_lua_module_of(lua_State *L);
void tl_lua_push_module_value(lua_State *L, int which);

/* Pushes a userdata of at least that size, which is reused so that a call on every tick leaves no garbage. A finalizer
 * may use it too, so its contents last only until Lua next allocates. */
void *tl_lua_shared_buffer(lua_State *L, size_t size);

/* A type of userdata. Only the name is required. Defining a name again adds methods to the type. */
typedef struct tl_lua_type {
  const char *name;
  const luaL_Reg *methods;
  lua_CFunction close; /* its finalizer and __close */
  lua_CFunction index; /* its __index, which gets the table of methods as an upvalue */
} tl_lua_type;

void tl_lua_define(lua_State *L, const tl_lua_type *type);

/* Pushes a zeroed object, with four user values, that tl_lua_push_object can find by its address. */
void *tl_lua_new_object(lua_State *L, const char *type, size_t size);

/* Pushes nil and returns false if the collector has taken the object. */
bool tl_lua_push_object(lua_State *L, const void *address);

/* Pushes a zeroed userdata that only owns C memory, so that an error leaks none. */
void *tl_lua_new_owner(lua_State *L, const char *type, size_t size);

/* Makes an optional function from the options at `index` a user value of the object on top. False if there is none. */
bool tl_lua_keep_function(lua_State *L, int index, const char *name, int user_value);

/* With this much free stack, entering a callback allocates nothing that would let the collector run. */
enum { TL_LUA_CALLBACK_STACK = 2 * LUA_MINSTACK };

/* Lets callbacks run on L, and raises if this is a callback. The second is for methods that a callback may call too: it
 * then does nothing, and returns false. */
void tl_lua_begin_callbacks(lua_State *L, tl_lua_module *module);
bool tl_lua_try_begin_callbacks(lua_State *L, tl_lua_module *module);

/* Raises the first error that a callback raised since callbacks began. */
void tl_lua_end_callbacks(lua_State *L, tl_lua_module *module);

/* Calls `function` protected, with `argument` as a light userdata. */
void tl_lua_call_back(tl_lua_module *module, lua_CFunction function, void *argument);

/* A packet for a transport of the game's own, whose `send` function is a user value of `object`. */
typedef struct tl_lua_packet {
  const void *object;
  int user_value;
  const uint8_t *bytes;
  size_t size;
} tl_lua_packet;

/* The transport of a closed host or client may be gone, so unless `is_open`, an error is only a lost packet. */
void tl_lua_send_packet(tl_lua_module *module, tl_lua_packet packet, bool is_open);
