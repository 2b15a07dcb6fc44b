/* Stands between the product and its allocators: counts live blocks, and refuses chosen requests. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "lua_support/compat.h"

/* Whose requests are refused: the product's own with libuv's and jansson's, a policy's Lua state's, or the game's. */
typedef enum famine_pool { FAMINE_C, FAMINE_POLICY, FAMINE_LUA, FAMINE_POOLS } famine_pool;

enum { FAMINE_FRAMES = 12 };

typedef struct famine_state {
  famine_pool pool;
  long first; /* the request to refuse, from 1; with 0, none */
  bool lasts; /* all later ones are refused too */
  atomic_bool is_armed;
  atomic_long requests, refusals; /* while armed */
  atomic_long live;
  atomic_long unprotected; /* requests by a policy's state whose refusal would be a panic */
  void *frames[FAMINE_FRAMES];
  int frame_count; /* of the first refusal */
} famine_state;

/* It outlasts a child process that crashes. */
extern famine_state *famine;

bool famine_install(void);
lua_State *famine_new_state(void);
