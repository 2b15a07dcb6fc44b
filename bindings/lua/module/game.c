/* Routes a host's callbacks to the game's Lua functions. */
#include "lua/module/module.h"

enum { CALLBACKS = 1, CLIENTS = 2 };

typedef struct call {
  const tl_lua_host *self;
  const char *name;
  const tl_client_info *client;
  const tl_state *message;
  const char *line;
  double dt;
  tl_id avatar;
} call;

/* A client's table is the same from join to leave, so that the game can keep its own notes there. */
static void push_client(lua_State *L, int host, const call *c) {
  lua_getiuservalue(L, host, CLIENTS);
  lua_Integer id = (lua_Integer)c->client->id;
  if (lua_rawgeti(L, -1, id) == LUA_TNIL) {
    lua_pop(L, 1);
    lua_newtable(L);
    tl_lua_set_integer(L, "id", c->client->id);
    tl_lua_set_string(L, "identity", c->client->identity);
    tl_lua_set_string(L, "role", c->client->role);
  }
  if (c->client->avatar)
    lua_pushinteger(L, (lua_Integer)c->client->avatar);
  else
    lua_pushnil(L);
  lua_setfield(L, -2, "avatar");
  if (strcmp(c->name, "leave") != 0)
    lua_pushvalue(L, -1);
  else
    lua_pushnil(L);
  lua_rawseti(L, -3, id);
  lua_remove(L, -2);
}

static int call_game(lua_State *L) {
  call *c = lua_touserdata(L, 1);
  if (!tl_lua_push_object(L, c->self)) return 0;
  if (c->client)
    push_client(L, 2, c);
  else if (c->line)
    lua_pushstring(L, c->line);
  else
    lua_pushnumber(L, c->dt);
  lua_getiuservalue(L, 2, CALLBACKS);
  if (lua_getfield(L, -1, c->name) == LUA_TNIL) return 0;
  lua_pushvalue(L, 2);
  lua_pushvalue(L, 3);
  if (c->message) lua_pushstring(L, c->message->kind), tl_lua_push_fields(L, c->message);
  lua_call(L, c->message ? 4 : 2, 1);
  if (strcmp(c->name, "join") != 0 || lua_isnil(L, -1)) return 0;
  if (!lua_isinteger(L, -1))
    return luaL_error(L, "join must return an entity's id or nothing, not a %s", luaL_typename(L, -1));
  c->avatar = (tl_id)lua_tointeger(L, -1);
  if (c->client && !c->client->avatar) lua_setfield(L, 3, "avatar");
  return 0;
}

static tl_id dispatch(call c) {
  tl_lua_call_back(c.self->module, call_game, &c);
  return c.avatar;
}

static void tick(void *context, tl_host *host, double dt) {
  (void)host;
  dispatch((call){context, "tick", .dt = dt});
}

static tl_id join(void *context, tl_host *host, const tl_client_info *client) {
  (void)host;
  return dispatch((call){context, "join", .client = client});
}

static void leave(void *context, tl_host *host, const tl_client_info *client) {
  (void)host;
  dispatch((call){context, "leave", .client = client});
}

static void input(void *context, tl_host *host, const tl_client_info *client, const tl_state *message) {
  (void)host;
  dispatch((call){context, "input", .client = client, .message = message});
}

static void event(void *context, tl_host *host, const tl_client_info *client, const tl_state *message) {
  (void)host;
  dispatch((call){context, "event", .client = client, .message = message});
}

static void log_line(void *context, const char *line) { dispatch((call){context, "log", .line = line}); }

static bool has_callback(lua_State *L, int callbacks, const char *name) {
  int type = lua_getfield(L, callbacks, name);
  if (type != LUA_TNIL && type != LUA_TFUNCTION)
    luaL_error(L, "%s: expected a function, got %s", name, lua_typename(L, type));
  lua_pop(L, 1);
  return type == LUA_TFUNCTION;
}

void tl_lua_route_callbacks(lua_State *L, int callbacks, tl_lua_host *self, tl_host_options *options) {
  options->context = self;
  has_callback(L, callbacks, "start");
  if (has_callback(L, callbacks, "tick")) options->tick = tick;
  if (has_callback(L, callbacks, "log")) options->log = log_line;
  if (has_callback(L, callbacks, "input")) options->input = input;
  if (has_callback(L, callbacks, "event")) options->event = event;
  /* These two also make and drop each client's table. */
  has_callback(L, callbacks, "join"), has_callback(L, callbacks, "leave");
  options->join = join, options->leave = leave;
  lua_pushvalue(L, callbacks);
  lua_setiuservalue(L, -2, CALLBACKS);
  lua_newtable(L);
  lua_setiuservalue(L, -2, CLIENTS);
}
