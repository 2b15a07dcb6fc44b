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
  tl_admission *admission;
  tl_id avatar;     /* what `join` returned */
  bool is_admitted; /* what `admit` returned */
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
  game_call *call = lua_touserdata(L, 1);
  if (!tl_lua_push_object(L, call->self)) return 0;
  if (call->client && !strcmp(call->name, "leave")) forget(L, TL_LUA_HOST_SENDERS, call->client);
  if (call->client)
    push_client(L, call->client);
  else if (call->line)
    lua_pushstring(L, call->line);
  else
    lua_pushnumber(L, call->dt);
  lua_getiuservalue(L, HOST, TL_LUA_HOST_OPTIONS);
  if (lua_getfield(L, -1, call->name) == LUA_TNIL) return 0;
  lua_pushvalue(L, HOST);
  lua_pushvalue(L, SUBJECT);
  if (call->message) lua_pushstring(L, call->message->kind), tl_lua_push_fields(L, call->message);
  if (call->level) lua_pushstring(L, call->level);
  tl_lua_call(L, call->message ? 4 : call->level ? 3 : 2, 1);
  if (strcmp(call->name, "join") != 0 || lua_isnil(L, -1)) return 0;
  if (tl_lua_is_rounded(L, -1)) return luaL_error(L, "the id that join returns " TL_LUA_ROUNDED);
  if (!tl_lua_is_integer(L, -1))
    return luaL_error(L, "join must return an entity's id or nothing, not a %s", luaL_typename(L, -1));
  call->avatar = (tl_id)lua_tointeger(L, -1);
  return 0;
}

static tl_id dispatch(game_call call) {
  tl_lua_call_back(call.self->module, call_game, &call);
  return call.avatar;
}

/* Keeps `avatar` current in a client's table. After a leave, the only call here with a `name`, it clears the
 * avatar and drops the table. */
static int update_client(lua_State *L) {
  const game_call *call = lua_touserdata(L, 1);
  if (!tl_lua_push_object(L, call->self)) return 0;
  lua_getiuservalue(L, HOST, TL_LUA_HOST_CLIENTS);
  if (lua_rawgeti(L, -1, (lua_Integer)call->client->id) == LUA_TNIL) return 0;
  set_avatar(L, call->name ? 0 : call->client->avatar);
  if (call->name) forget(L, TL_LUA_HOST_CLIENTS, call->client);
  return 0;
}

static void avatar_changed(void *context, const tl_client_info *client) {
  game_call call = {context, .client = client};
  tl_lua_call_back(call.self->module, update_client, &call);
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
  game_call call = {context, "leave", .client = client};
  dispatch(call);
  tl_lua_call_back(call.self->module, update_client, &call);
}

static void input(void *context, tl_host *host, const tl_client_info *client, const tl_state *message) {
  (void)host;
  dispatch((game_call){context, "input", .client = client, .message = message});
}

static void event(void *context, tl_host *host, const tl_client_info *client, const tl_state *message) {
  (void)host;
  dispatch((game_call){context, "event", .client = client, .message = message});
}

static void copy_text_option(lua_State *L, int index, const char *name, char *into, size_t size) {
  const char *text = tl_lua_string_option(L, index, name, "");
  if (snprintf(into, size, "%s", text) >= (int)size) luaL_error(L, "admit: %s is over %d bytes", name, (int)size - 1);
}

static int call_admit(lua_State *L) {
  game_call *call = lua_touserdata(L, 1);
  if (!tl_lua_push_object(L, call->self)) return 0;
  lua_newtable(L);
  tl_lua_set_string(L, "dialect", call->admission->dialect);
  tl_lua_set_string(L, "address", call->admission->address);
  tl_lua_set_string(L, "name", call->admission->name);
  tl_lua_set_string(L, "identity", call->admission->identity);
  tl_lua_set_string(L, "role", call->admission->role);
  lua_getiuservalue(L, HOST, TL_LUA_HOST_OPTIONS);
  lua_getfield(L, -1, "admit");
  lua_pushvalue(L, HOST), lua_pushvalue(L, SUBJECT);
  tl_lua_call(L, 2, 1);
  tl_lua_check_options(L, SUBJECT, "admit: client", TL_LUA_NAMES("dialect", "address", "name", "identity", "role"));
  copy_text_option(L, SUBJECT, "identity", call->admission->identity, sizeof call->admission->identity);
  copy_text_option(L, SUBJECT, "role", call->admission->role, sizeof call->admission->role);
  call->is_admitted = lua_toboolean(L, -1);
  return 0;
}

static bool admit(void *context, tl_host *host, tl_admission *client) {
  (void)host;
  game_call call = {context, .admission = client};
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
