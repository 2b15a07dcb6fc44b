/* tl.peer, a member of a group that shares characters with no host, and tl.key_pair, which makes its keys. */
#pragma once

#include "lua/objects.h"
#include "tidelock/peer.h"

#define TL_LUA_PEER "tidelock.peer"

typedef struct tl_lua_peer {
  tl_peer *peer;   /* NULL once closed */
  bool is_manual;  /* the game carries its messages */
  tl_bytes outbox; /* of a manual peer: a recipient, then a message, each ended by a zero */
} tl_lua_peer;

extern const tl_lua_type tl_lua_peer_type;

int tl_lua_peer_create(lua_State *L);
int tl_lua_key_pair(lua_State *L);
