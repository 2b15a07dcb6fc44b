/* tl.host. host.c makes and closes a host and reports on it, and callbacks.c calls the game's functions. entities.c has
 * the methods that read and change the world, queries.c those that search it, and connections.c those that let clients
 * in. */
#pragma once

#include "lua/loop.h"

#define TL_LUA_HOST "tidelock.host"

/* A host's user values. The clients' tables and the senders of attached clients are by client id. */
enum { TL_LUA_HOST_OPTIONS = 1, TL_LUA_HOST_CLIENTS, TL_LUA_HOST_STEP, TL_LUA_HOST_SENDERS };

typedef struct tl_lua_host {
  tl_host *host; /* NULL once closed */
  tl_lua_module *module;
  tl_sim sim;       /* its `host` is NULL unless tl.sim has been called */
  bool is_stepping; /* the simulation is running */
  tl_lua_lingering lingering;
} tl_lua_host;

/* The limits among the options of tl.host, which a game script may set too, each with the type of its value. */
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

extern const tl_lua_type tl_lua_host_type, tl_lua_host_entity_methods, tl_lua_host_query_methods,
    tl_lua_host_connection_methods, tl_lua_sender_type;

int tl_lua_host_create(lua_State *L);
int tl_lua_key_generate(lua_State *L);
int tl_lua_token_issue(lua_State *L);

/* Takes a game script's `dialects`, or nil, and raises if a mapping is malformed. */
int tl_lua_check_dialects(lua_State *L);

/* Raises unless the host is open and may be used now. */
tl_lua_host *tl_lua_check_host(lua_State *L, int index);
static inline tl_host *tl_lua_host_of(lua_State *L) { return tl_lua_check_host(L, 1)->host; }

/* Checks argument 1 for the methods that a finalizer may always call, as they move nothing that is being read. */
tl_lua_host *tl_lua_host_even_if_interrupted(lua_State *L);

/* Points the callbacks in `options` at the game's functions, in the table at `index`. The host is on top. */
void tl_lua_route_callbacks(lua_State *L, int index, tl_lua_host *self, tl_host_options *options);
