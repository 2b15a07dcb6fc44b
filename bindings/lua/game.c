/* Routes a host's callbacks to the game's Lua functions. */
#include "lua/module.h"

enum { CALLBACKS = 1, CLIENTS = 2 };

typedef struct call {
  const tl_lua_host *self;
  const char *name;
  const tl_client_info *client;
  const tl_state *message;
  const char *line, *level;
  double dt;
  tl_id avatar;
} call;

/* In the table on top of the stack. It is set raw, so that no game code runs in the midst of a despawn. */
static void set_avatar(lua_State *L, tl_id avatar) {
  lua_pushliteral(L, "avatar");
  if (avatar)
    lua_pushinteger(L, (lua_Integer)avatar);
  else
    lua_pushnil(L);
  lua_rawset(L, -3);
}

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
  set_avatar(L, c->client->avatar);
  lua_pushvalue(L, -1);
  lua_rawseti(L, -3, id);
  lua_remove(L, -2);
}

static void forget_sender(lua_State *L, int host, tl_client_id client) {
  lua_getiuservalue(L, host, TL_LUA_HOST_SENDERS);
  lua_pushnil(L), lua_rawseti(L, -2, (lua_Integer)client);
  lua_pop(L, 1);
}

static int call_game(lua_State *L) {
  call *c = lua_touserdata(L, 1);
  if (!tl_lua_push_object(L, c->self)) return 0;
  if (c->client && !strcmp(c->name, "leave")) forget_sender(L, 2, c->client->id);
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
  if (c->level) lua_pushstring(L, c->level);
  tl_lua_call(L, c->message ? 4 : c->level ? 3 : 2, 1);
  if (strcmp(c->name, "join") != 0 || lua_isnil(L, -1)) return 0;
  if (tl_lua_is_rounded(L, -1)) return luaL_error(L, "the id that join returns " TL_LUA_ROUNDED);
  if (!tl_lua_is_integer(L, -1))
    return luaL_error(L, "join must return an entity's id or nothing, not a %s", luaL_typename(L, -1));
  c->avatar = (tl_id)lua_tointeger(L, -1);
  return 0;
}

static tl_id dispatch(call c) {
  tl_lua_call_back(c.self->module, call_game, &c);
  return c.avatar;
}

/* With the name "leave", the table loses its avatar and is let go. */
static int update_client(lua_State *L) {
  const call *c = lua_touserdata(L, 1);
  if (!tl_lua_push_object(L, c->self)) return 0;
  lua_getiuservalue(L, 2, CLIENTS);
  if (lua_rawgeti(L, 3, (lua_Integer)c->client->id) == LUA_TNIL) return 0;
  set_avatar(L, c->name ? 0 : c->client->avatar);
  if (c->name) lua_pushnil(L), lua_rawseti(L, 3, (lua_Integer)c->client->id);
  return 0;
}

static void avatar_changed(void *context, const tl_client_info *client) {
  call c = {context, .client = client};
  tl_lua_call_back(c.self->module, update_client, &c);
}

static void tick(void *context, tl_host *host, double dt) {
  (void)host;
  dispatch((call){context, "tick", .dt = dt});
}

static tl_id join(void *context, tl_host *host, const tl_client_info *client) {
  tl_host_watch_avatars(host, avatar_changed);
  return dispatch((call){context, "join", .client = client});
}

static void leave(void *context, tl_host *host, const tl_client_info *client) {
  (void)host;
  call c = {context, "leave", .client = client};
  dispatch(c);
  tl_lua_call_back(c.self->module, update_client, &c);
}

static void input(void *context, tl_host *host, const tl_client_info *client, const tl_state *message) {
  (void)host;
  dispatch((call){context, "input", .client = client, .message = message});
}

static void event(void *context, tl_host *host, const tl_client_info *client, const tl_state *message) {
  (void)host;
  dispatch((call){context, "event", .client = client, .message = message});
}

typedef struct asking {
  const tl_lua_host *self;
  tl_admission *client;
  bool is_admitted;
} asking;

static void take_text(lua_State *L, int index, const char *name, char *into, size_t size) {
  const char *text = tl_lua_string_option(L, index, name, "");
  if (snprintf(into, size, "%s", text) >= (int)size) luaL_error(L, "admit: %s is over %d bytes", name, (int)size - 1);
}

static int call_admit(lua_State *L) {
  asking *a = lua_touserdata(L, 1);
  if (!tl_lua_push_object(L, a->self)) return 0;
  lua_newtable(L);
  tl_lua_set_string(L, "dialect", a->client->dialect);
  tl_lua_set_string(L, "address", a->client->address);
  tl_lua_set_string(L, "name", a->client->name);
  tl_lua_set_string(L, "identity", a->client->identity);
  tl_lua_set_string(L, "role", a->client->role);
  lua_getiuservalue(L, 2, CALLBACKS);
  lua_getfield(L, -1, "admit");
  lua_pushvalue(L, 2), lua_pushvalue(L, 3);
  tl_lua_call(L, 2, 1);
  tl_lua_check_options(L, 3, "admit: client", (const char *[]){"dialect", "address", "name", "identity", "role", NULL});
  take_text(L, 3, "identity", a->client->identity, sizeof a->client->identity);
  take_text(L, 3, "role", a->client->role, sizeof a->client->role);
  a->is_admitted = lua_toboolean(L, -1);
  return 0;
}

static bool admit(void *context, tl_host *host, tl_admission *client) {
  (void)host;
  asking a = {context, client, false};
  tl_lua_call_back(a.self->module, call_admit, &a);
  return a.is_admitted;
}

static void log_line(void *context, tl_log_level level, const char *line) {
  static const char *const names[] = {[TL_LOG_INFO] = "info", [TL_LOG_WARNING] = "warning", [TL_LOG_ERROR] = "error"};
  dispatch((call){context, "log", .line = line, .level = names[level]});
}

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
  if (has_callback(L, callbacks, "log")) options->leveled_log = log_line;
  if (has_callback(L, callbacks, "input")) options->input = input;
  if (has_callback(L, callbacks, "event")) options->event = event;
  if (has_callback(L, callbacks, "admit")) options->admit = admit;
  /* These two also make and drop each client's table. */
  has_callback(L, callbacks, "join"), has_callback(L, callbacks, "leave");
  options->join = join, options->leave = leave;
  lua_pushvalue(L, callbacks);
  lua_setiuservalue(L, -2, CALLBACKS);
  lua_newtable(L);
  lua_setiuservalue(L, -2, CLIENTS);
  lua_newtable(L);
  lua_setiuservalue(L, -2, TL_LUA_HOST_SENDERS);
}
