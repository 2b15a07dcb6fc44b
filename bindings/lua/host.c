#include "lua/authority.h"
#include "lua/module.h"

static tl_lua_host *check_open(lua_State *L, tl_lua_host *self) {
  if (!self->host) luaL_error(L, "the host is closed");
  if (self->module->sending == self) luaL_error(L, "the host cannot be used from an attached client's send");
  return self;
}

tl_lua_host *tl_lua_check_host(lua_State *L, int index) {
  return check_open(L, tl_lua_check_object(L, index, TL_LUA_HOST));
}

tl_host *tl_lua_host_even_if_interrupted(lua_State *L) {
  return check_open(L, luaL_checkudata(L, 1, TL_LUA_HOST))->host;
}

static int finish(lua_State *L, tl_status status, const tl_error *error) {
  return status == TL_OK ? 0 : tl_lua_fail(L, error);
}

/* In C, 0 is the default. */
static double seconds_or_none(lua_State *L, const char *name) {
  double seconds = tl_lua_number_option(L, 1, name, NAN, 0, 1e9);
  return isnan(seconds) ? 0 : seconds > 0 ? seconds : -1;
}

static uint32_t count_limit(lua_State *L, const char *name) {
  return (uint32_t)tl_lua_integer_option(L, 1, name, 0, 1, UINT32_MAX);
}

static double fuel_limit(lua_State *L, const char *name) { return tl_lua_number_option(L, 1, name, 0, 0.0001, 60); }

#define READ_LIMIT(name, type) options.name = type##_limit(L, #name);

int tl_lua_host_create(lua_State *L) {
  tl_lua_check_options(L, 1, "tl.host",
                       (const char *[]){"schema",
                                        "policy",
                                        "tick_rate",
                                        "max_clients",
                                        "start",
                                        "tick",
                                        "join",
                                        "leave",
                                        "log",
                                        "inputs",
                                        "events",
                                        "step",
                                        "input",
                                        "event",
                                        "history",
                                        "grace",
                                        "latency_warning",
                                        "admit",
                                        "threads",
                                        TL_LUA_GAME_LIMITS(TL_LUA_LIMIT_NAME) NULL});
  lua_settop(L, 1);
  tl_lua_module *module = tl_lua_module_of(L);
  lua_getfield(L, 1, "schema");
  tl_host_options options = {.size = sizeof options,
                             .schema = tl_lua_to_schema(L, 2, "schema"),
                             .keeps_history = tl_lua_boolean_option(L, 1, "history"),
                             .policy = tl_lua_string_option(L, 1, "policy", NULL),
                             .tick_rate = tl_lua_number_option(L, 1, "tick_rate", 0, 1, 1000),
                             .max_clients = count_limit(L, "max_clients"),
                             .grace = seconds_or_none(L, "grace"),
                             .latency_warning = seconds_or_none(L, "latency_warning"),
                             .threads = (uint32_t)tl_lua_integer_option(L, 1, "threads", 0, 1, TL_THREAD_POOL_MAX),
                             .loop = module->loop};
  TL_LUA_GAME_LIMITS(READ_LIMIT)
  if (lua_getfield(L, 1, "inputs") != LUA_TNIL) options.inputs = tl_lua_to_schema(L, lua_gettop(L), "inputs");
  if (lua_getfield(L, 1, "events") != LUA_TNIL) options.events = tl_lua_to_schema(L, lua_gettop(L), "events");
  lua_getfield(L, 1, "step");
  options.step = tl_lua_to_step(L, lua_gettop(L), &options.step_context);
  tl_lua_host *self = tl_lua_new_object(L, TL_LUA_HOST, sizeof *self);
  lua_pushvalue(L, -2);
  lua_setiuservalue(L, -2, 3);
  self->module = module;
  tl_lua_route_callbacks(L, 1, self, &options);
  tl_error error;
  bool drives = tl_lua_begin_if_idle(L, module);
  tl_status status = tl_host_create(&options, &self->host, &error);
  if (status == TL_OK) tl_host_hold_ticks(self->host, &module->is_stopping);
  if (drives) tl_lua_end_driving(L, module);
  if (status != TL_OK) return tl_lua_fail(L, &error);
  if (lua_getfield(L, 1, "start") == LUA_TNIL) return lua_pop(L, 1), 1;
  lua_pushvalue(L, -2);
  tl_lua_call(L, 1, 0);
  return 1;
}

static int release(lua_State *L) {
  tl_lua_host *self = tl_lua_check_closing(L, TL_LUA_HOST);
  /* The collector takes a host out of the table of objects first, and none of its callbacks can be running then. But a
   * finalizer may have brought it back, and given it a client with a tap. */
  if (self->host && self->module->driver && (self->is_stepping || tl_lua_push_object(L, self)))
    return tl_lua_collect_later(L), luaL_error(L, "a host cannot be closed from a callback");
  tl_lua_close_host(L, self);
  return 0;
}

static int spawn(lua_State *L) {
  const char *kind = luaL_checkstring(L, 2);
  tl_lua_scratch room;
  room.field_count = 0;
  if (!lua_isnoneornil(L, 3)) tl_lua_to_fields(L, 3, &room);
  tl_host *host = tl_lua_host_even_if_interrupted(L);
  tl_id id;
  tl_error error;
  if (tl_host_spawn(host, kind, room.fields, room.field_count, &id, &error) == TL_OK)
    return lua_pushinteger(L, (lua_Integer)id), 1;
  if (error.status != TL_LIMIT || tl_host_world(host)->live_count < tl_host_world(host)->live_max)
    return tl_lua_fail(L, &error);
  return tl_lua_decline(L, &error);
}

static int set(lua_State *L) {
  tl_id id = tl_lua_check_id(L, 2);
  tl_lua_scratch room;
  tl_lua_to_fields(L, 3, &room);
  tl_error error;
  return finish(L, tl_host_set(tl_lua_host_of(L), id, room.fields, room.field_count, &error), &error);
}

static int get(lua_State *L) {
  tl_watch_memory();
  const tl_state *state = tl_host_get(tl_lua_host_of(L), tl_lua_check_id(L, 2));
  tl_lua_check_found(L, state);
  tl_lua_push_state(L, state, false);
  return 1;
}

static int teleport(lua_State *L) {
  tl_id id = tl_lua_check_id(L, 2);
  tl_lua_scratch room;
  tl_value position = tl_lua_to_value(L, 3, "position", &room);
  tl_error error;
  return finish(L, tl_host_teleport(tl_lua_host_of(L), id, position, &error), &error);
}

/* This and set_avatar call back, to keep `client.avatar` current. */
static int despawn(lua_State *L) {
  tl_error error;
  tl_host *host = tl_lua_host_even_if_interrupted(L);
  tl_id id = tl_lua_check_id(L, 2);
  tl_lua_module *module = ((tl_lua_host *)lua_touserdata(L, 1))->module;
  bool drives = tl_lua_begin_if_idle(L, module);
  tl_status status = tl_host_despawn(host, id, &error);
  if (drives) tl_lua_end_driving(L, module);
  return finish(L, status, &error);
}

static uint64_t optional_id(lua_State *L, int index) {
  return lua_isnoneornil(L, index) ? 0 : tl_lua_check_id(L, index);
}

static int set_owner(lua_State *L) {
  tl_error error;
  return finish(L, tl_host_set_owner(tl_lua_host_of(L), tl_lua_check_id(L, 2), optional_id(L, 3), &error), &error);
}

static int set_avatar(lua_State *L) {
  tl_error error;
  tl_id client = tl_lua_check_id(L, 2), avatar = optional_id(L, 3);
  const tl_lua_host *self = tl_lua_check_host(L, 1);
  bool drives = tl_lua_begin_if_idle(L, self->module);
  tl_status status = tl_host_set_avatar(self->host, client, avatar, &error);
  if (drives) tl_lua_end_driving(L, self->module);
  return finish(L, status, &error);
}

static tl_viewpoint to_viewpoint(lua_State *L, int index) {
  if (!lua_istable(L, index)) {
    luaL_argcheck(L, !tl_lua_is_rounded(L, index), 3, "an id " TL_LUA_ROUNDED);
    if (!tl_lua_is_integer(L, index) || !lua_tointeger(L, index))
      luaL_argerror(L, 3, "a viewpoint is an entity's id or a position");
    return (tl_viewpoint){.entity = (tl_id)lua_tointeger(L, index)};
  }
  tl_viewpoint viewpoint = {.layer = (uint32_t)tl_lua_integer_option(L, index, "layer", 0, 0, UINT32_MAX)};
  size_t count = tl_lua_check_list(L, index, "viewpoint", (const char *[]){"layer", NULL});
  luaL_argcheck(L, count == 2 || count == 3, 3, "a position has 2 or 3 numbers");
  for (size_t axis = 0; axis < count; axis++, lua_pop(L, 1)) {
    luaL_argcheck(L, lua_rawgeti(L, index, (lua_Integer)axis + 1) == LUA_TNUMBER, 3, "a position holds numbers");
    viewpoint.position[axis] = lua_tonumber(L, -1);
  }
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
  return finish(L, tl_host_set_viewpoints(tl_lua_host_of(L), client, viewpoints, count, &error), &error);
}

static int set_spectator(lua_State *L) {
  tl_client_id client = tl_lua_check_id(L, 2);
  luaL_checktype(L, 3, LUA_TBOOLEAN);
  tl_error error;
  return finish(L, tl_host_set_spectator(tl_lua_host_of(L), client, lua_toboolean(L, 3), &error), &error);
}

static int kick(lua_State *L) {
  tl_error error;
  return tl_lua_true_or_decline(L, tl_host_kick(tl_lua_host_of(L), tl_lua_check_id(L, 2), &error), &error);
}

static int policy_version(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)tl_host_policy_version(tl_lua_host_of(L)));
  return 1;
}

static int reload(lua_State *L) {
  tl_error error;
  const tl_lua_host *self = tl_lua_check_host(L, 1);
  bool drives = tl_lua_begin_if_idle(L, self->module);
  tl_status status = tl_host_reload(self->host, &error);
  if (drives) tl_lua_end_driving(L, self->module);
  return status == TL_OK ? policy_version(L) : tl_lua_fail(L, &error);
}

static int stats(lua_State *L) {
  const tl_host_stats *s = tl_host_statistics(tl_lua_host_of(L));
  lua_newtable(L);
  tl_lua_set_integer(L, "ticks", s->ticks);
  tl_lua_set_integer(L, "entities", s->entities);
  tl_lua_set_integer(L, "clients", s->clients);
  tl_lua_set_integer(L, "state_bytes", s->state_bytes);
  tl_lua_set_integer(L, "wire_bytes", s->wire_bytes);
  tl_lua_set_integer(L, "packets", s->packets);
  tl_lua_set_integer(L, "malformed", s->malformed);
  tl_lua_set_integer(L, "forged", s->forged);
  tl_lua_set_integer(L, "replayed", s->replayed);
  tl_lua_set_integer(L, "denied", s->denied);
  tl_lua_set_integer(L, "dropped", s->dropped);
  tl_lua_set_integer(L, "limited", s->limited);
  tl_lua_set_integer(L, "reconnections", s->reconnections);
  tl_lua_set_integer(L, "allocations", s->allocations);
  tl_lua_set_integer(L, "policy_calls", s->policy_calls);
  tl_lua_set_integer(L, "kicks", s->kicks);
  tl_lua_set_integer(L, "snapshots", s->snapshots);
  tl_lua_add_authority_stats(L, tl_lua_host_of(L));
  tl_lua_set_integer(L, "rollbacks", s->rollbacks);
  tl_lua_set_string(L, "policy_error", s->policy_error);
  tl_lua_set_number(L, "tick_seconds", s->tick_seconds);
  lua_newtable(L);
  for (size_t t = 0; t < s->tier_count; t++) {
    lua_newtable(L);
    tl_lua_set_string(L, "name", s->tiers[t].name);
    tl_lua_set_integer(L, "state_bytes", s->tiers[t].state_bytes);
    tl_lua_set_integer(L, "updates", s->tiers[t].updates);
    lua_rawseti(L, -2, (lua_Integer)t + 1);
  }
  lua_setfield(L, -2, "tiers");
  return 1;
}

void tl_lua_define_host(lua_State *L) {
  static const luaL_Reg methods[] = {{"spawn", spawn},
                                     {"set", set},
                                     {"get", get},
                                     {"teleport", teleport},
                                     {"despawn", despawn},
                                     {"set_owner", set_owner},
                                     {"set_avatar", set_avatar},
                                     {"set_viewpoints", set_viewpoints},
                                     {"set_spectator", set_spectator},
                                     {"kick", kick},
                                     {"reload", reload},
                                     {"policy_version", policy_version},
                                     {"stats", stats},
                                     {"close", release},
                                     {NULL, NULL}};
  tl_lua_define(L, TL_LUA_HOST, methods, release);
  lua_pop(L, 1);
}
