/* Routes a host's callbacks to the game's Lua functions. */
#include "lua/host/host.h"

/* One call of a game's function. Its arguments are the host, and then the client, the log's line or `dt`. */
typedef struct game_call {
  const tl_lua_host *self;
  const char *name;
  const tl_client_info *client;
  const tl_state *message; /* an input or event */
  const char *line, *level;
  double dt;
  tl_id avatar; /* what `join` returned */
} game_call;

/* The stack of a function that tl_lua_call_back runs, once it has pushed the host and its first value. */
enum { HOST = 2, SUBJECT };

/* Sets `avatar` in the client's table on top. It is set raw, so that no game code runs during a despawn. */
static void set_avatar(lua_State *L, tl_id avatar) {
  lua_pushliteral(L, "avatar");
  if (avatar)
    lua_pushinteger(L, (lua_Integer)avatar);
  else
    lua_pushnil(L);
  lua_rawset(L, -3);
}

/* A client's table is the same from join to leave, so that the game can keep its own notes there. */
static void push_client(lua_State *L, const tl_client_info *client) {
  lua_getiuservalue(L, HOST, TL_LUA_HOST_CLIENTS);
  if (lua_rawgeti(L, -1, (lua_Integer)client->id) == LUA_TNIL) {
    lua_pop(L, 1);
    lua_newtable(L);
    tl_lua_set_integer(L, "id", client->id);
    tl_lua_set_string(L, "identity", client->identity);
    tl_lua_set_string(L, "role", client->role);
  }
  set_avatar(L, client->avatar);
  lua_pushvalue(L, -1);
  lua_rawseti(L, -3, (lua_Integer)client->id);
  lua_remove(L, -2);
}

/* Takes a client out of one of the host's tables. */
static void forget(lua_State *L, int user_value, const tl_client_info *client) {
  lua_getiuservalue(L, HOST, user_value);
  lua_pushnil(L), lua_rawseti(L, -2, (lua_Integer)client->id);
  lua_pop(L, 1);
}

static int call_game(lua_State *L) {
  game_call *c = lua_touserdata(L, 1);
  if (!tl_lua_push_object(L, c->self)) return 0;
  if (c->client && !strcmp(c->name, "leave")) forget(L, TL_LUA_HOST_SENDERS, c->client);
  if (c->client)
    push_client(L, c->client);
  else if (c->line)
    lua_pushstring(L, c->line);
  else
    lua_pushnumber(L, c->dt);
  lua_getiuservalue(L, HOST, TL_LUA_HOST_OPTIONS);
  if (lua_getfield(L, -1, c->name) == LUA_TNIL) return 0;
  lua_pushvalue(L, HOST);
  lua_pushvalue(L, SUBJECT);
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

static tl_id dispatch(game_call c) {
  tl_lua_call_back(c.self->module, call_game, &c);
  return c.avatar;
}

/* Keeps `avatar` current in a client's table. Only a leave has a `name` here: it clears the avatar and drops the table.
 */
static int update_client(lua_State *L) {
  const game_call *c = lua_touserdata(L, 1);
  if (!tl_lua_push_object(L, c->self)) return 0;
  lua_getiuservalue(L, HOST, TL_LUA_HOST_CLIENTS);
  if (lua_rawgeti(L, -1, (lua_Integer)c->client->id) == LUA_TNIL) return 0;
  set_avatar(L, c->name ? 0 : c->client->avatar);
  if (c->name) forget(L, TL_LUA_HOST_CLIENTS, c->client);
  return 0;
}

static void avatar_changed(void *context, const tl_client_info *client) {
  game_call c = {context, .client = client};
  tl_lua_call_back(c.self->module, update_client, &c);
}

static void tick(void *context, tl_host *host, double dt) {
  (void)host;
  dispatch((game_call){context, "tick", .dt = dt});
}

static tl_id join(void *context, tl_host *host, const tl_client_info *client) {
  tl_host_watch_avatars(host, avatar_changed);
  return dispatch((game_call){context, "join", .client = client});
}

static void leave(void *context, tl_host *host, const tl_client_info *client) {
  (void)host;
  game_call c = {context, "leave", .client = client};
  dispatch(c);
  tl_lua_call_back(c.self->module, update_client, &c);
}

static void input(void *context, tl_host *host, const tl_client_info *client, const tl_state *message) {
  (void)host;
  dispatch((game_call){context, "input", .client = client, .message = message});
}

static void event(void *context, tl_host *host, const tl_client_info *client, const tl_state *message) {
  (void)host;
  dispatch((game_call){context, "event", .client = client, .message = message});
}

typedef struct admit_call {
  const tl_lua_host *self;
  tl_admission *client;
  bool is_admitted;
} admit_call;

static void take_text(lua_State *L, int index, const char *name, char *into, size_t size) {
  const char *text = tl_lua_string_option(L, index, name, "");
  if (snprintf(into, size, "%s", text) >= (int)size) luaL_error(L, "admit: %s is over %d bytes", name, (int)size - 1);
}

static int call_admit(lua_State *L) {
  admit_call *call = lua_touserdata(L, 1);
  if (!tl_lua_push_object(L, call->self)) return 0;
  lua_newtable(L);
  tl_lua_set_string(L, "dialect", call->client->dialect);
  tl_lua_set_string(L, "address", call->client->address);
  tl_lua_set_string(L, "name", call->client->name);
  tl_lua_set_string(L, "identity", call->client->identity);
  tl_lua_set_string(L, "role", call->client->role);
  lua_getiuservalue(L, HOST, TL_LUA_HOST_OPTIONS);
  lua_getfield(L, -1, "admit");
  lua_pushvalue(L, HOST), lua_pushvalue(L, SUBJECT);
  tl_lua_call(L, 2, 1);
  tl_lua_check_options(L, SUBJECT, "admit: client", TL_LUA_NAMES("dialect", "address", "name", "identity", "role"));
  take_text(L, SUBJECT, "identity", call->client->identity, sizeof call->client->identity);
  take_text(L, SUBJECT, "role", call->client->role, sizeof call->client->role);
  call->is_admitted = lua_toboolean(L, -1);
  return 0;
}

static bool admit(void *context, tl_host *host, tl_admission *client) {
  (void)host;
  admit_call call = {context, client, false};
  tl_lua_call_back(call.self->module, call_admit, &call);
  return call.is_admitted;
}

static void log_line(void *context, tl_log_level level, const char *line) {
  static const char *const names[] = {[TL_LOG_INFO] = "info", [TL_LOG_WARNING] = "warning", [TL_LOG_ERROR] = "error"};
  dispatch((game_call){context, "log", .line = line, .level = names[level]});
}

static bool has_callback(lua_State *L, int index, const char *name) {
  bool is_given = tl_lua_push_function_option(L, index, name);
  lua_pop(L, 1);
  return is_given;
}

void tl_lua_route_callbacks(lua_State *L, int index, tl_lua_host *self, tl_host_options *options) {
  options->context = self;
  has_callback(L, index, "start");
  if (has_callback(L, index, "tick")) options->tick = tick;
  if (has_callback(L, index, "log")) options->leveled_log = log_line;
  if (has_callback(L, index, "input")) options->input = input;
  if (has_callback(L, index, "event")) options->event = event;
  if (has_callback(L, index, "admit")) options->admit = admit;
  /* These two are always set, as they also make and drop each client's table. */
  has_callback(L, index, "join"), has_callback(L, index, "leave");
  options->join = join, options->leave = leave;
  lua_pushvalue(L, index);
  lua_setiuservalue(L, -2, TL_LUA_HOST_OPTIONS);
  lua_newtable(L);
  lua_setiuservalue(L, -2, TL_LUA_HOST_CLIENTS);
  lua_newtable(L);
  lua_setiuservalue(L, -2, TL_LUA_HOST_SENDERS);
}
