#pragma once

#include "lua/module.h"
#include "tidelock/peer.h"

#define TL_LUA_PEER "tidelock.peer"

typedef struct tl_lua_peer {
  tl_peer *peer;
  bool is_manual;
  tl_bytes outbox; /* a recipient, then a message, each ended by a zero */
} tl_lua_peer;

/* peer.c */
void tl_lua_define_peer(lua_State *L);
tl_lua_peer *tl_lua_check_peer(lua_State *L);

/* peer_options.c */
int tl_lua_peer_create(lua_State *L);
int tl_lua_key_pair(lua_State *L);

/* peer_characters.c */
void tl_lua_define_peer_characters(lua_State *L);
