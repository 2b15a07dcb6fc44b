/* tl.connect, and the methods of a client, whether it is on a network, on the game's own transport or simulated. */
#pragma once

#include "lua/loop.h"

#define TL_LUA_CLIENT "tidelock.client"

/* A client's user values. A simulated client has taps where any other has `renew` and `send`. */
enum {
  TL_LUA_CLIENT_SIM_MEMBERS = 1, /* the table by which its simulation keeps it alive */
  TL_LUA_CLIENT_RENEW,
  TL_LUA_CLIENT_STEP,
  TL_LUA_CLIENT_SEND,
  TL_LUA_CLIENT_TAP = TL_LUA_CLIENT_RENEW,
  TL_LUA_CLIENT_TAP_UP = TL_LUA_CLIENT_SEND
};

typedef struct tl_lua_client {
  tl_client *client; /* NULL once closed */
  tl_lua_module *module;
  bool is_simulated;
  bool is_tapping, is_sending; /* its tap or its `send` is running */
  tl_lua_lingering lingering;
} tl_lua_client;

extern const tl_lua_type tl_lua_client_type;

int tl_lua_connect(lua_State *L);

/* Raises unless the client is open and may be used now. */
tl_lua_client *tl_lua_check_client(lua_State *L, int index);
