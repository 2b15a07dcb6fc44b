#include "lua/peer.h"

#include "policy/conflict.h"

tl_lua_peer *tl_lua_check_peer(lua_State *L) {
  tl_lua_peer *self = tl_lua_check_object(L, 1, TL_LUA_PEER);
  if (!self->peer) luaL_error(L, "the peer is closed");
  return self;
}

static int release(lua_State *L) {
  tl_lua_peer *self = tl_lua_check_closing(L, TL_LUA_PEER);
  tl_peer_destroy(self->peer);
  tl_release(self->outbox.items);
  *self = (tl_lua_peer){0};
  return 0;
}

static int events(lua_State *L) {
  static const char *const types[] = {"change", "expire", "refusal", "decision", "link", "policy"};
  lua_newtable(L);
  const tl_peer_event *event;
  for (lua_Integer i = 1; (event = tl_peer_next_event(tl_lua_check_peer(L)->peer)); i++) {
    lua_createtable(L, 0, 5);
    tl_lua_set_string(L, "type", types[event->type]);
    tl_lua_set_string(L, "id", event->id);
    tl_lua_set_string(L, "peer", event->peer);
    tl_lua_set_string(L, "code", event->code);
    tl_lua_set_string(L, "text", event->text);
    tl_lua_set_string(L, "field", event->field);
    lua_rawseti(L, -2, i);
  }
  return 1;
}

static int stats(lua_State *L) {
  const tl_peer_counts *counts = tl_peer_statistics(tl_lua_check_peer(L)->peer);
  lua_createtable(L, 0, 14);
  tl_lua_set_string(L, "address", counts->address);
  tl_lua_set_string(L, "discovery_address", counts->discovery_address);
  tl_lua_set_integer(L, "characters", counts->characters);
  tl_lua_set_integer(L, "links", counts->links);
  tl_lua_set_integer(L, "held", counts->held);
  tl_lua_set_integer(L, "other_policies", counts->other_policies);
  tl_lua_set_integer(L, "character_bytes", counts->character_bytes);
  tl_lua_set_integer(L, "sent", counts->sent);
  tl_lua_set_integer(L, "received", counts->received);
  tl_lua_set_integer(L, "refused", counts->refused);
  tl_lua_set_integer(L, "duplicates", counts->duplicates);
  tl_lua_set_integer(L, "lost_events", counts->lost_events);
  tl_lua_set_integer(L, "policy_version", counts->policy_version);
  lua_newtable(L);
  for (int strategy = 0; strategy < TL_STRATEGIES; strategy++) {
    lua_newtable(L);
    for (int outcome = 0; outcome < TL_OUTCOMES; outcome++)
      tl_lua_set_integer(L, tl_outcome_names[outcome], counts->conflicts[strategy][outcome]);
    lua_setfield(L, -2, tl_strategy_names[strategy]);
  }
  lua_setfield(L, -2, "conflicts");
  return 1;
}

static int reload(lua_State *L) {
  tl_error error;
  if (tl_peer_reload(tl_lua_check_peer(L)->peer, &error) != TL_OK) return tl_lua_fail(L, &error);
  return lua_pushboolean(L, true), 1;
}

static int advance(lua_State *L) {
  tl_lua_peer *self = tl_lua_check_peer(L);
  tl_error error;
  self->outbox.count = 0;
  if (tl_peer_advance(self->peer, luaL_checknumber(L, 2), &error) != TL_OK) return tl_lua_fail(L, &error);
  lua_newtable(L);
  lua_Integer count = 0;
  for (size_t at = 0; at < self->outbox.count;) {
    const char *to = (const char *)self->outbox.items + at, *message = to + strlen(to) + 1;
    at += strlen(to) + strlen(message) + 2;
    lua_createtable(L, 0, 2);
    tl_lua_set_string(L, "to", to);
    tl_lua_set_string(L, "message", message);
    lua_rawseti(L, -2, ++count);
  }
  return 1;
}

static int receive(lua_State *L) {
  size_t size;
  const char *message = luaL_checklstring(L, 2, &size);
  const tl_lua_peer *self = tl_lua_check_peer(L);
  tl_error error;
  if (tl_peer_receive(self->peer, (const uint8_t *)message, size, &error) == TL_OK) return lua_pushboolean(L, true), 1;
  return self->is_manual ? tl_lua_decline(L, &error) : tl_lua_fail(L, &error);
}

void tl_lua_define_peer(lua_State *L) {
  static const luaL_Reg methods[] = {{"events", events},   {"stats", stats},   {"reload", reload}, {"advance", advance},
                                     {"receive", receive}, {"close", release}, {NULL, NULL}};
  tl_lua_define(L, TL_LUA_PEER, methods, release);
  lua_pop(L, 1);
  tl_lua_define_peer_characters(L);
}
