#include "lua/module/authority.h"
#include "lua/module/module.h"

tl_lua_host *tl_lua_check_host(lua_State *L, int index) {
  tl_lua_host *self = luaL_checkudata(L, index, TL_LUA_HOST);
  if (!self->host) luaL_error(L, "the host is closed");
  return self;
}

static int finish(lua_State *L, tl_status status, const tl_error *error) {
  return status == TL_OK ? 0 : tl_lua_fail(L, error);
}

int tl_lua_host_create(lua_State *L) {
  tl_lua_check_options(
      L, 1, "tl.host",
      (const char *[]){"schema", "policy", "tick_rate", "max_entities", "max_clients", "start", "tick", "join", "leave",
                       "log", "inputs", "events", "step", "input", "event", "history", NULL});
  lua_settop(L, 1);
  tl_lua_module *module = tl_lua_module_of(L);
  lua_getfield(L, 1, "schema");
  tl_host_options options = {.size = sizeof options,
                             .schema = tl_lua_to_schema(L, 2, "schema"),
                             .keeps_history = tl_lua_boolean_option(L, 1, "history"),
                             .policy = tl_lua_string_option(L, 1, "policy", NULL),
                             .tick_rate = tl_lua_number_option(L, 1, "tick_rate", 0, 1, 1000),
                             .max_entities = (uint32_t)tl_lua_integer_option(L, 1, "max_entities", 0, 1, UINT32_MAX),
                             .max_clients = (uint32_t)tl_lua_integer_option(L, 1, "max_clients", 0, 1, UINT32_MAX),
                             .loop = module->loop};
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
  if (drives) tl_lua_end_driving(L, module);
  if (status != TL_OK) return tl_lua_fail(L, &error);
  if (lua_getfield(L, 1, "start") == LUA_TNIL) return lua_pop(L, 1), 1;
  lua_pushvalue(L, -2);
  lua_call(L, 1, 0);
  return 1;
}

static int release(lua_State *L) {
  tl_lua_host *self = luaL_checkudata(L, 1, TL_LUA_HOST);
  /* The collector takes a host out of the table of objects first, and none of its callbacks can be running then. */
  if (self->host && self->module->driver && tl_lua_push_object(L, self))
    return luaL_error(L, "a host cannot be closed from a callback");
  if (self->sim.host) tl_sim_destroy(&self->sim);
  tl_host_destroy(self->host);
  self->host = NULL;
  return 0;
}

static int spawn(lua_State *L) {
  const char *kind = luaL_checkstring(L, 2);
  tl_lua_room room;
  room.field_count = 0;
  if (!lua_isnoneornil(L, 3)) tl_lua_to_fields(L, 3, &room);
  tl_host *host = tl_lua_host_of(L);
  tl_id id;
  tl_error error;
  if (tl_host_spawn(host, kind, room.fields, room.field_count, &id, &error) == TL_OK)
    return lua_pushinteger(L, (lua_Integer)id), 1;
  if (error.status != TL_LIMIT || host->world.live_count < host->world.live_max) return tl_lua_fail(L, &error);
  return tl_lua_decline(L, &error);
}

static int set(lua_State *L) {
  tl_id id = tl_lua_check_id(L, 2);
  tl_lua_room room;
  tl_lua_to_fields(L, 3, &room);
  tl_error error;
  return finish(L, tl_host_set(tl_lua_host_of(L), id, room.fields, room.field_count, &error), &error);
}

static int get(lua_State *L) {
  tl_lua_push_state(L, tl_host_get(tl_lua_host_of(L), tl_lua_check_id(L, 2)), false);
  return 1;
}

static int teleport(lua_State *L) {
  tl_id id = tl_lua_check_id(L, 2);
  tl_lua_room room;
  tl_value position = tl_lua_to_value(L, 3, "position", &room);
  tl_error error;
  return finish(L, tl_host_teleport(tl_lua_host_of(L), id, position, &error), &error);
}

static int despawn(lua_State *L) {
  tl_error error;
  return finish(L, tl_host_despawn(tl_lua_host_of(L), tl_lua_check_id(L, 2), &error), &error);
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
  return finish(L, tl_host_set_avatar(tl_lua_host_of(L), tl_lua_check_id(L, 2), optional_id(L, 3), &error), &error);
}

static tl_viewpoint to_viewpoint(lua_State *L, int index) {
  if (!lua_istable(L, index)) {
    if (!lua_isinteger(L, index) || !lua_tointeger(L, index))
      luaL_argerror(L, 3, "a viewpoint is an entity's id or a position");
    return (tl_viewpoint){.entity = (tl_id)lua_tointeger(L, index)};
  }
  tl_viewpoint viewpoint = {.layer = (uint32_t)tl_lua_integer_option(L, index, "layer", 0, 0, UINT32_MAX)};
  size_t count = lua_rawlen(L, index);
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
  size_t count = lua_rawlen(L, 3);
  tl_viewpoint viewpoints[TL_VIEWPOINTS_MAX];
  for (size_t i = 0; i < count && i < TL_VIEWPOINTS_MAX; i++, lua_pop(L, 1)) {
    lua_rawgeti(L, 3, (lua_Integer)i + 1);
    viewpoints[i] = to_viewpoint(L, lua_gettop(L));
  }
  tl_error error;
  return finish(L, tl_host_set_viewpoints(tl_lua_host_of(L), client, viewpoints, count, &error), &error);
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

static int listen_on(lua_State *L) {
  tl_lua_check_options(L, 2, "host:listen", (const char *[]){"address", "public_address", "key", "transport", NULL});
  const char *transport = tl_lua_string_option(L, 2, "transport", "udp"), *bound;
  if (strcmp(transport, "udp") != 0)
    return luaL_error(L, "transport: \"%s\" is not known; there is \"udp\"", transport);
  uint8_t key[TL_KEY_BYTES];
  tl_lua_key_option(L, 2, key);
  tl_listen_options options = {.size = sizeof options,
                               .address = tl_lua_string_option(L, 2, "address", NULL),
                               .public_address = tl_lua_string_option(L, 2, "public_address", NULL),
                               .key = key};
  tl_error error;
  if (tl_host_listen(tl_lua_host_of(L), &options, &bound, &error) != TL_OK) return tl_lua_fail(L, &error);
  lua_pushstring(L, bound);
  return 1;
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
                                     {"reload", reload},
                                     {"policy_version", policy_version},
                                     {"listen", listen_on},
                                     {"stats", stats},
                                     {"close", release},
                                     {NULL, NULL}};
  tl_lua_define(L, TL_LUA_HOST, methods, release);
  lua_pop(L, 1);
}
