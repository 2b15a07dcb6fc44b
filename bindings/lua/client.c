#include "lua/module.h"

tl_lua_client *tl_lua_check_client(lua_State *L, int index) {
  tl_lua_client *self = tl_lua_check_object(L, index, TL_LUA_CLIENT);
  if (!self->client) luaL_error(L, "the client is closed");
  if (self->is_sending) luaL_error(L, "a client cannot be used from its own send");
  return self;
}

static int release(lua_State *L) {
  tl_lua_client *self = tl_lua_check_closing(L, TL_LUA_CLIENT);
  if (self->client && (self->is_tapping || self->is_sending || self->client->prediction.is_stepping))
    return luaL_error(L, "a client cannot be closed from its own step or tap, or its send");
  tl_lua_close_client(L, self);
  if (lua_getiuservalue(L, 1, 1) == LUA_TTABLE) lua_pushnil(L), lua_rawsetp(L, -2, self);
  return 0;
}

static int read_state(lua_State *L, bool is_sample) {
  tl_watch_memory();
  const tl_state *state = (is_sample ? tl_client_sample : tl_client_get)(tl_lua_client_of(L), tl_lua_check_id(L, 2));
  tl_lua_check_found(L, state);
  tl_lua_push_state(L, state, is_sample);
  return 1;
}

static int get(lua_State *L) { return read_state(L, false); }
static int sample(lua_State *L) { return read_state(L, true); }

static int entities(lua_State *L) {
  size_t count;
  tl_watch_memory();
  const tl_id *ids = tl_client_entities(
      tl_lua_client_of(L), luaL_checkoption(L, 2, "held", (const char *[]){"held", "drawn", NULL}), &count);
  tl_lua_check_found(L, ids);
  lua_createtable(L, (int)count, 0);
  for (size_t i = 0; i < count; i++) lua_pushinteger(L, (lua_Integer)ids[i]), lua_rawseti(L, -2, (lua_Integer)i + 1);
  return 1;
}

static int events(lua_State *L) {
  static const char *const types[] = {"spawn", "despawn", "animation", "error", "event", "created"};
  lua_newtable(L);
  const tl_event *event;
  for (lua_Integer i = 1; (event = tl_client_next_event(tl_lua_client_of(L))); i++) {
    lua_createtable(L, 0, 4);
    tl_lua_set_string(L, "type", types[event->type]);
    if (event->id) tl_lua_set_integer(L, "id", event->id);
    if (event->sequence) tl_lua_set_integer(L, "sequence", event->sequence);
    tl_lua_set_string(L, "kind", event->kind);
    tl_lua_set_string(L, event->type == TL_EVENT_ERROR ? "code" : "state", event->text);
    if (event->message) {
      tl_lua_set_string(L, "name", event->message->kind);
      tl_lua_push_fields(L, event->message);
      lua_setfield(L, -2, "fields");
    }
    lua_rawseti(L, -2, i);
  }
  return 1;
}

static int stats(lua_State *L) {
  static const char *const connections[] = {"connecting", "connected", "disconnected", "reconnecting"};
  const tl_client_stats *s = tl_client_statistics(tl_lua_client_of(L));
  lua_createtable(L, 0, 16);
  tl_lua_set_string(L, "connection", connections[s->connection]);
  tl_lua_set_string(L, "reason", s->reason);
  tl_lua_set_integer(L, "state_bytes", s->state_bytes);
  tl_lua_set_integer(L, "wire_bytes", s->wire_bytes);
  tl_lua_set_integer(L, "packets", s->packets);
  tl_lua_set_integer(L, "packets_sent", s->packets_sent);
  tl_lua_set_integer(L, "updates", s->updates);
  tl_lua_set_integer(L, "dropped", s->dropped);
  tl_lua_set_integer(L, "lost_events", s->lost_events);
  if (s->avatar) tl_lua_set_integer(L, "avatar", s->avatar);
  tl_lua_set_integer(L, "corrections", s->corrections);
  tl_lua_set_integer(L, "acknowledged", s->acknowledged);
  tl_lua_set_integer(L, "desyncs", s->desyncs);
  tl_lua_set_integer(L, "reconnections", s->reconnections);
  tl_lua_set_integer(L, "resets", s->resets);
  tl_lua_set_number(L, "tick_rate", s->tick_rate);
  tl_lua_set_number(L, "rtt", s->rtt);
  tl_lua_set_number(L, "jitter", s->jitter);
  tl_lua_set_number(L, "loss", s->loss);
  tl_lua_set_number(L, "delay", s->delay);
  tl_lua_set_number(L, "time", s->time);
  return 1;
}

static int index_client(lua_State *L) {
  const tl_lua_client *self = lua_touserdata(L, 1);
  if (lua_type(L, 2) != LUA_TSTRING || strcmp(lua_tostring(L, 2), "id") != 0)
    return lua_rawget(L, lua_upvalueindex(1)), 1;
  if (!self->client || !self->client->stats.id) return 0;
  return lua_pushinteger(L, (lua_Integer)self->client->stats.id), 1;
}

void tl_lua_define_client(lua_State *L) {
  static const luaL_Reg methods[] = {{"get", get},       {"sample", sample}, {"entities", entities},
                                     {"events", events}, {"stats", stats},   {"close", release},
                                     {NULL, NULL}};
  tl_lua_define(L, TL_LUA_CLIENT, methods, release);
  lua_getfield(L, -1, "__index");
  lua_pushcclosure(L, index_client, 1);
  lua_setfield(L, -2, "__index");
  lua_pop(L, 1);
}
