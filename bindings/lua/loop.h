/* The event loop as Lua sees it: tl.run, and the closing of hosts and clients.
 *
 * A closed host or client may still have reliable events to deliver, which is called draining. The other end may be in
 * this Lua state, or the state may have other games to run, so draining goes on in the background of tl.run. A close
 * blocks only when nothing else is open, as the program may then be about to exit. */
#pragma once

#include "lua/objects.h"
#include "sim/sim.h"

/* A closed object goes on using a transport of the game's until it has drained, or is closed again or collected. */
typedef struct tl_lua_lingering {
  bool has_begun;
  tl_host *host; /* one of these two is set until it ends */
  tl_client *client;
} tl_lua_lingering;

struct tl_lua_client;

int tl_lua_run(lua_State *L);

/* Closing an object again ends its lingering. */
void tl_lua_close_host(lua_State *L, struct tl_lua_host *self);
void tl_lua_close_client(lua_State *L, struct tl_lua_client *self);

/* The results of `receive` on a lingering object: true if it took the packet, or else nil and a message. */
int tl_lua_true_or_closed(lua_State *L, bool is_taken);

/* Destroys the hosts that are draining, which frees their ports. Returns whether there were any. */
bool tl_lua_destroy_draining_hosts(tl_lua_module *module);

/* The module's finalizer. */
int tl_lua_close_module(lua_State *L);
