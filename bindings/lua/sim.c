#include "lua/sim.h"

#include "lua/client.h"
#include "lua/host/host.h"
#include "lua_support/embedded.h"
#include "server/inspect.h"

#define SIM "tidelock.sim"

/* The user values: the host, which holds the tl_sim, and a table that keeps the host and its clients alive. Each
 * client refers to that table too. */
enum { HOST = 1, MEMBERS };

/* The options of a simulated link. */
#define CONDITIONS "latency", "jitter", "loss", "duplicate", "bandwidth", "burst", "link"

typedef struct tap_call {
  tl_lua_client *client;
  uint8_t *bytes;
  size_t size;
  bool is_up;
} tap_call;

static tl_lua_host *owner_of(lua_State *L) {
  luaL_checkudata(L, 1, SIM);
  lua_getiuservalue(L, 1, HOST);
  tl_lua_host *owner = tl_lua_check_host(L, -1);
  lua_pop(L, 1);
  return owner;
}

static void begin_stepping(lua_State *L, tl_lua_host *owner) {
  tl_lua_check_uninterrupted(L, NULL);
  tl_lua_begin_callbacks(L, owner->module);
  owner->is_stepping = true;
}

static void end_stepping(lua_State *L, tl_lua_host *owner) {
  owner->is_stepping = false;
  tl_lua_end_callbacks(L, owner->module);
}

int tl_lua_sim_create(lua_State *L) {
  tl_lua_host *owner = tl_lua_check_host(L, 1);
  if (owner->module->callback_thread) return luaL_error(L, "this cannot be called from a callback");
  tl_lua_optional_options(L, 2, "tl.sim", TL_LUA_NAMES("seed"));
  uint64_t seed = (uint64_t)tl_lua_integer_option(L, 2, "seed", 1, INT64_MIN, INT64_MAX);
  tl_lua_new_object(L, SIM, 1);
  lua_pushvalue(L, 1);
  lua_setiuservalue(L, -2, HOST);
  lua_newtable(L);
  lua_pushvalue(L, 1);
  lua_rawseti(L, -2, HOST);
  lua_setiuservalue(L, -2, MEMBERS);
  tl_error error;
  return tl_sim_init(&owner->sim, owner->host, seed, &error) == TL_OK ? 1 : tl_lua_fail(L, &error);
}

/* A named link replaces all the old conditions. Conditions given beside its name then change it. */
static tl_conditions read_conditions(lua_State *L, int index, tl_conditions old) {
  if (tl_lua_string_option(L, index, "link", NULL))
    old = tl_named_links[tl_lua_choice_option(L, index, "link", tl_link_names)];
  tl_conditions conditions = {.latency = tl_lua_number_option(L, index, "latency", old.latency, 0, 3600),
                              .jitter = tl_lua_number_option(L, index, "jitter", old.jitter, 0, 3600),
                              .loss = tl_lua_number_option(L, index, "loss", old.loss, 0, 1),
                              .burst = tl_lua_number_option(L, index, "burst", old.burst, 0, 3600),
                              .duplicate = tl_lua_number_option(L, index, "duplicate", old.duplicate, 0, 1)};
  bool is_unlimited = lua_getfield(L, index, "bandwidth") == LUA_TBOOLEAN && !lua_toboolean(L, -1);
  lua_pop(L, 1);
  if (!is_unlimited) conditions.bandwidth = tl_lua_number_option(L, index, "bandwidth", old.bandwidth, 1, HUGE_VAL);
  return conditions;
}

static int call_tap(lua_State *L) {
  tap_call *call = lua_touserdata(L, 1);
  if (!tl_lua_push_object(L, call->client)) return 0;
  if (lua_getiuservalue(L, -1, call->is_up ? TL_LUA_CLIENT_TAP_UP : TL_LUA_CLIENT_TAP) == LUA_TNIL) return 0;
  lua_pushlstring(L, (const char *)call->bytes, call->size);
  tl_lua_call(L, 1, 1);
  if (lua_isboolean(L, -1) && !lua_toboolean(L, -1)) call->size = 0;
  if (lua_type(L, -1) != LUA_TSTRING) return 0;
  if (lua_rawlen(L, -1) > TL_PAYLOAD_MAX) return luaL_error(L, "tap: a datagram has at most %d bytes", TL_PAYLOAD_MAX);
  const char *bytes = lua_tolstring(L, -1, &call->size);
  memcpy(call->bytes, bytes, call->size);
  return 0;
}

static size_t tap(void *context, bool is_up, uint8_t bytes[TL_PAYLOAD_MAX], size_t size) {
  tap_call call = {.client = context, .size = size, .is_up = is_up};
  call.bytes = bytes;
  call.client->is_tapping = true;
  tl_lua_call_back(call.client->module, call_tap, &call);
  call.client->is_tapping = false;
  return call.size;
}

static const char *short_text(lua_State *L, const char *name, const char *fallback, size_t most) {
  const char *text = tl_lua_string_option(L, 2, name, fallback);
  if (strlen(text) > most) luaL_error(L, "%s has at most %d bytes", name, (int)most);
  return text;
}

static int connect_client(lua_State *L) {
  tl_lua_optional_options(L, 2, "sim:connect", TL_LUA_NAMES("avatar", "identity", "role", "tap", "tap_up", CONDITIONS));
  tl_client_info who = {.avatar = (tl_id)tl_lua_integer_option(L, 2, "avatar", 0, INT64_MIN, INT64_MAX),
                        .identity = short_text(L, "identity", "", TL_IDENTITY_MAX),
                        .role = short_text(L, "role", "player", TL_ROLE_MAX)};
  tl_conditions conditions = read_conditions(L, 2, (tl_conditions){0});
  tl_lua_client *self = tl_lua_new_object(L, TL_LUA_CLIENT, sizeof *self);
  bool is_tapped = tl_lua_keep_function(L, 2, "tap", TL_LUA_CLIENT_TAP);
  is_tapped |= tl_lua_keep_function(L, 2, "tap_up", TL_LUA_CLIENT_TAP_UP);
  tl_lua_host *owner = owner_of(L);
  lua_getiuservalue(L, 1, MEMBERS);
  lua_pushvalue(L, -2);
  lua_rawsetp(L, -2, self);
  self->module = owner->module;
  self->is_simulated = true;

  tl_sim_connection *link;
  tl_error error;
  tl_lua_begin_callbacks(L, owner->module);
  tl_status status = tl_sim_connect(&owner->sim, &who, conditions, true, &link, &error);
  if (status == TL_OK && !owner->module->has_failed) {
    self->client = link->client;
    link->tap = is_tapped ? tap : NULL;
    link->tap_context = self;
  } else {
    /* The caller gets no client, so none may stay and hold the avatar. */
    if (status == TL_OK) tl_sim_undo_connect(&owner->sim);
    lua_pushnil(L);
    lua_rawsetp(L, -2, self);
  }
  tl_lua_end_callbacks(L, owner->module);
  if (status == TL_LIMIT) return tl_lua_decline(L, &error);
  if (status != TL_OK) return tl_lua_fail(L, &error);
  lua_setiuservalue(L, -2, TL_LUA_CLIENT_SIM_MEMBERS);
  return 1;
}

static tl_sim_connection *link_of(lua_State *L) {
  const tl_lua_client *client = tl_lua_check_client(L, 2);
  tl_sim_connection *link = client->is_simulated ? client->client->transport : NULL;
  luaL_argcheck(L, link && link->sim == &owner_of(L)->sim, 2, "not a client of this simulation");
  return link;
}

static int change_link(lua_State *L) {
  tl_lua_check_options(L, 3, "sim:link", TL_LUA_NAMES(CONDITIONS));
  tl_conditions conditions = read_conditions(L, 3, link_of(L)->down.conditions);
  tl_sim_connection *link = link_of(L);
  link->down.conditions = link->up.conditions = conditions;
  return 0;
}

static int drop(lua_State *L) {
  double seconds = luaL_optnumber(L, 3, 0);
  luaL_argcheck(L, seconds >= 0, 3, "seconds must not be negative");
  tl_sim_drop(link_of(L), seconds);
  return 0;
}

static int queue_delay(lua_State *L) {
  const tl_sim_connection *link = link_of(L);
  return lua_pushnumber(L, tl_simulated_link_queue_delay(&link->down, link->sim->now)), 1;
}

static int step(lua_State *L) {
  tl_lua_host *owner = owner_of(L);
  lua_Integer ticks = luaL_optinteger(L, 2, 1);
  luaL_argcheck(L, ticks >= 0, 2, "ticks must not be negative");
  begin_stepping(L, owner);
  for (; ticks && !owner->module->has_failed; ticks--) {
    tl_sim_collect_for_host(&owner->sim);
    tl_sim_tick_host(&owner->sim);
    tl_sim_draw(&owner->sim);
  }
  end_stepping(L, owner);
  return 0;
}

static int frame(lua_State *L) {
  tl_lua_host *owner = owner_of(L);
  double seconds = luaL_checknumber(L, 2);
  luaL_argcheck(L, seconds >= 0 && seconds <= 3600, 2, "seconds must be from 0 to 3600");
  begin_stepping(L, owner);
  tl_sim_frame(&owner->sim, seconds);
  end_stepping(L, owner);
  return 0;
}

static int now(lua_State *L) { return lua_pushnumber(L, owner_of(L)->sim.now), 1; }

static const luaL_Reg methods[] = {{"connect", connect_client},
                                   {"link", change_link},
                                   {"drop", drop},
                                   {"queue_delay", queue_delay},
                                   {"step", step},
                                   {"frame", frame},
                                   {"now", now},
                                   {NULL, NULL}};

const tl_lua_type tl_lua_sim_type = {SIM, .methods = methods};

/* Takes a host and a client's id. Returns the ids of the entities that are relevant to the client, even those not sent
 * yet, and whether the world has changed since the tick that decided this. */
static int list_shown(lua_State *L) {
  tl_host *host = tl_lua_host_of(L);
  tl_session *session;
  tl_error error;
  if (tl_session_require(tl_host_server(host), tl_lua_check_id(L, 2), &session, &error) != TL_OK)
    return tl_lua_fail(L, &error);
  lua_newtable(L);
  lua_Integer count = 0;
  bool has_changed = false;
  for (uint32_t index = 1; index < tl_host_world(host)->entities.count; index++) {
    const tl_entity *entity = &tl_host_world(host)->entities.items[index];
    if (!entity->id || entity->flags & TL_DESPAWNED) continue;
    has_changed |= entity->changed || entity->flags;
    if (tl_session_slot_of(session, index)) lua_pushinteger(L, (lua_Integer)entity->id), lua_rawseti(L, -2, ++count);
  }
  return lua_pushboolean(L, has_changed), 2;
}

static int create_scenario(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  tl_lua_require_private(L, lua_upvalueindex(1), "tidelock.scenario");
  lua_pushvalue(L, 1);
  lua_pushcfunction(L, list_shown);
  lua_pushcfunction(L, tl_lua_check_dialects);
  lua_call(L, 3, 1);
  return 1;
}

void tl_lua_push_scenario(lua_State *L) {
  lua_newtable(L);
  tl_lua_add_private(L, tl_module_scripts);
  lua_pushcclosure(L, create_scenario, 1);
}
