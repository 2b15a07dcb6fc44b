/* The host's methods on its world: entities, what each client sees and controls, and events. */
#include "lua/host/columns.h"
#include "lua/host/host.h"
#include "tidelock/animation.h"
#include "tidelock/reads.h"

static int spawn(lua_State *L) {
  const char *kind = luaL_checkstring(L, 2);
  tl_lua_scratch scratch;
  tl_lua_optional_fields(L, 3, &scratch);
  tl_host *host = tl_lua_host_even_if_interrupted(L)->host;
  tl_id id;
  tl_error error;
  tl_status status = tl_host_spawn(host, kind, scratch.fields, scratch.field_count, &id, &error);
  bool is_full = status == TL_LIMIT && tl_host_world(host)->live_count >= tl_host_world(host)->live_max;
  return is_full ? tl_lua_decline(L, &error) : tl_lua_integer_or_fail(L, status, &id, &error);
}

static int set(lua_State *L) {
  tl_id id = tl_lua_check_id(L, 2);
  tl_lua_scratch scratch;
  tl_lua_to_fields(L, 3, &scratch);
  tl_error error;
  tl_status status = tl_host_set(tl_lua_host_of(L), id, scratch.fields, scratch.field_count, &error);
  return tl_lua_nothing_or_fail(L, status, &error);
}

static int get(lua_State *L) {
  const tl_state *state;
  tl_error error;
  if (tl_host_try_get(tl_lua_host_of(L), tl_lua_check_id(L, 2), &state, &error) != TL_OK) return tl_lua_fail(L, &error);
  tl_lua_push_state(L, state, false);
  return 1;
}

static int teleport(lua_State *L) {
  tl_id id = tl_lua_check_id(L, 2);
  tl_lua_scratch scratch;
  tl_value position = tl_lua_to_value(L, 3, "position", &scratch);
  tl_error error;
  return tl_lua_nothing_or_fail(L, tl_host_teleport(tl_lua_host_of(L), id, position, &error), &error);
}

/* despawn and set_avatar call back into Lua, to keep `client.avatar` current. */
static int despawn(lua_State *L) {
  tl_error error;
  const tl_lua_host *self = tl_lua_host_even_if_interrupted(L);
  tl_id id = tl_lua_check_id(L, 2);
  bool is_outermost = tl_lua_try_begin_callbacks(L, self->module);
  tl_status status = tl_host_despawn(self->host, id, &error);
  if (is_outermost) tl_lua_end_callbacks(L, self->module);
  return tl_lua_nothing_or_fail(L, status, &error);
}

static uint64_t optional_id(lua_State *L, int index) {
  return lua_isnoneornil(L, index) ? 0 : tl_lua_check_id(L, index);
}

static int set_owner(lua_State *L) {
  tl_error error;
  tl_status status = tl_host_set_owner(tl_lua_host_of(L), tl_lua_check_id(L, 2), optional_id(L, 3), &error);
  return tl_lua_nothing_or_fail(L, status, &error);
}

static int set_avatar(lua_State *L) {
  tl_error error;
  tl_id client = tl_lua_check_id(L, 2), avatar = optional_id(L, 3);
  const tl_lua_host *self = tl_lua_check_host(L, 1);
  bool is_outermost = tl_lua_try_begin_callbacks(L, self->module);
  tl_status status = tl_host_set_avatar(self->host, client, avatar, &error);
  if (is_outermost) tl_lua_end_callbacks(L, self->module);
  return tl_lua_nothing_or_fail(L, status, &error);
}

static tl_viewpoint to_viewpoint(lua_State *L, int index) {
  if (!lua_istable(L, index)) {
    luaL_argcheck(L, !tl_lua_is_rounded(L, index), 3, "an id " TL_LUA_ROUNDED);
    if (!tl_lua_is_integer(L, index) || !lua_tointeger(L, index))
      luaL_argerror(L, 3, "a viewpoint is an entity's id or a position");
    return (tl_viewpoint){.entity = (tl_id)lua_tointeger(L, index)};
  }
  tl_viewpoint viewpoint = {.layer = (uint32_t)tl_lua_integer_option(L, index, "layer", 0, 0, UINT32_MAX)};
  size_t count = tl_lua_check_list(L, index, "viewpoint", TL_LUA_NAMES("layer"));
  luaL_argcheck(L, count == 2 || count == 3, 3, "a position has 2 or 3 numbers");
  luaL_argcheck(L, tl_lua_to_numbers(L, index, viewpoint.position, count), 3, "a position holds numbers");
  return viewpoint;
}

static int set_viewpoints(lua_State *L) {
  tl_client_id client = tl_lua_check_id(L, 2);
  luaL_checktype(L, 3, LUA_TTABLE);
  size_t count = tl_lua_check_list(L, 3, "viewpoints", NULL);
  tl_viewpoint viewpoints[TL_VIEWPOINTS_MAX];
  for (size_t i = 0; i < count && i < TL_VIEWPOINTS_MAX; i++, lua_pop(L, 1)) {
    lua_rawgeti(L, 3, (lua_Integer)i + 1);
    viewpoints[i] = to_viewpoint(L, lua_gettop(L));
  }
  tl_error error;
  tl_status status = tl_host_set_viewpoints(tl_lua_host_of(L), client, viewpoints, count, &error);
  return tl_lua_nothing_or_fail(L, status, &error);
}

static int set_spectator(lua_State *L) {
  tl_client_id client = tl_lua_check_id(L, 2);
  luaL_checktype(L, 3, LUA_TBOOLEAN);
  tl_error error;
  tl_status status = tl_host_set_spectator(tl_lua_host_of(L), client, lua_toboolean(L, 3), &error);
  return tl_lua_nothing_or_fail(L, status, &error);
}

static int play(lua_State *L) {
  tl_host *host = tl_lua_host_of(L);
  tl_id id = tl_lua_check_id(L, 2);
  tl_play_options options;
  const char *state = tl_lua_check_play(L, "host:play", &options);
  bool started;
  tl_error error;
  if (tl_host_play_with(host, id, state, &options, &started, &error) != TL_OK) return tl_lua_fail(L, &error);
  return lua_pushboolean(L, started), 1;
}

static int version(lua_State *L) {
  uint64_t number = 0, writer = 0;
  tl_error error;
  if (tl_host_version(tl_lua_host_of(L), tl_lua_check_id(L, 2), &number, &writer, &error) != TL_OK)
    return tl_lua_fail(L, &error);
  lua_pushinteger(L, (lua_Integer)number);
  if (writer) lua_pushinteger(L, (lua_Integer)writer);
  return writer ? 2 : 1;
}

static int send_event(lua_State *L) {
  tl_lua_scratch scratch;
  const char *name = tl_lua_check_message(L, &scratch);
  tl_send_options options = tl_lua_send_options(L, "host:send", TL_LUA_NAMES("to", "about", "unreliable"));
  tl_error error;
  tl_host *host = tl_lua_host_even_if_interrupted(L)->host;
  tl_status status = tl_host_send(host, name, scratch.fields, scratch.field_count, &options, &error);
  return tl_lua_true_or_fail(L, status, &error);
}

static const luaL_Reg methods[] = {{"spawn", spawn},
                                   {"set", set},
                                   {"set_columns", tl_lua_host_set_columns},
                                   {"get", get},
                                   {"teleport", teleport},
                                   {"despawn", despawn},
                                   {"set_owner", set_owner},
                                   {"set_avatar", set_avatar},
                                   {"set_viewpoints", set_viewpoints},
                                   {"set_spectator", set_spectator},
                                   {"play", play},
                                   {"version", version},
                                   {"send", send_event},
                                   {NULL, NULL}};

const tl_lua_type tl_lua_host_entity_methods = {TL_LUA_HOST, .methods = methods};
