#include "lua/loop.h"

#include "client/network.h"
#include "lua/client.h"
#include "lua/host/host.h"
#include "lua/peer.h"

#define CHECK_SECONDS 0.004

/* A host or a client that is draining. */
typedef struct tl_lua_draining {
  tl_host *host;
  tl_client *client;
  tl_lua_lingering *owner; /* while the game's own transport still serves it */
} tl_lua_draining;

static void destroy(tl_lua_draining closed) {
  if (closed.owner) *closed.owner = (tl_lua_lingering){.has_begun = true};
  if (closed.owner && closed.host) tl_host_let_attached_go(closed.host);
  if (closed.owner && closed.client) tl_connection_detach(closed.client);
  tl_host_destroy(closed.host);
  tl_client_destroy(closed.client);
}

static bool is_drained(tl_lua_draining closed) {
  return closed.host ? tl_host_drain(closed.host) : tl_client_drain(closed.client);
}

static void release_if_empty(tl_lua_drain_list *list) {
  if (list->entries.count) return;
  tl_release(list->entries.items);
  memset(&list->entries, 0, sizeof list->entries);
  tl_handle_close(list->timer);
  list->timer = NULL;
}

static void destroy_at(tl_lua_drain_list *list, uint32_t index) {
  TL_ASSERT(index < list->entries.count);
  tl_lua_draining closed = list->entries.items[index];
  list->entries.items[index] = list->entries.items[--list->entries.count];
  destroy(closed);
  release_if_empty(list);
}

static void destroy_drained(uv_timer_t *timer) {
  tl_lua_drain_list *list = timer->data;
  tl_timer_arm(timer, destroy_drained, tl_now() + CHECK_SECONDS);
  list->is_checking = true;
  for (uint32_t i = list->entries.count; i--;)
    if (is_drained(list->entries.items[i])) destroy_at(list, i);
  list->is_checking = false;
}

static void run_until_drained(tl_lua_module *module) {
  while (module->draining.entries.count) tl_loop_run(NULL, module->loop, CHECK_SECONDS);
}

bool tl_lua_destroy_draining_hosts(tl_lua_module *module) {
  tl_lua_drain_list *list = &module->draining;
  /* In either case this is called from a `send`, whose host must outlive the call. */
  if (list->is_checking || module->sending) return false;
  bool had_any = false;
  for (uint32_t i = list->entries.count; i--;)
    if (list->entries.items[i].host) destroy_at(list, i), had_any = true;
  return had_any;
}

/* Whether a host, client or peer that is not simulated is open or lingering, and so needs the loop to keep running. */
static bool has_open_objects(lua_State *L) {
  int top = lua_gettop(L);
  bool is_found = false;
  tl_lua_push_module_value(L, TL_LUA_MODULE_OBJECTS);
  for (lua_pushnil(L); !is_found && lua_next(L, top + 1); lua_pop(L, 1)) {
    const tl_lua_host *host = luaL_testudata(L, -1, TL_LUA_HOST);
    const tl_lua_client *client = luaL_testudata(L, -1, TL_LUA_CLIENT);
    const tl_lua_peer *peer = luaL_testudata(L, -1, TL_LUA_PEER);
    is_found = (host && (host->host || host->lingering.host) && !host->sim.host) ||
               (client && (client->client || client->lingering.client) && !client->is_simulated) ||
               (peer && peer->peer);
  }
  lua_settop(L, top);
  return is_found;
}

static void begin_draining(lua_State *L, tl_lua_module *module, tl_lua_draining closed) {
  tl_lua_drain_list *list = &module->draining;
  if (!closed.owner && is_drained(closed)) return destroy(closed);
  if (!list->timer && (list->timer = tl_timer_create(NULL, module->loop, list)))
    tl_timer_arm(list->timer, destroy_drained, 0);
  if (!list->timer || !tl_push(&list->memory, &list->entries, closed)) {
    release_if_empty(list);
    return destroy(closed);
  }
  if (!module->callback_thread && !tl_lua_is_finalizing(L) && !has_open_objects(L)) run_until_drained(module);
}

typedef struct callback_state {
  lua_State *thread;
  bool has_failed;
} callback_state;

/* The game's `send` functions and taps run during a close. Its transport may be gone by then, so their errors count as
 * lost packets. When the collector closes an object, they do not run. */
static callback_state begin_last_calls(lua_State *L, tl_lua_module *module) {
  callback_state before = {module->callback_thread, module->has_failed};
  bool may_call = !tl_lua_is_finalizing(L) && lua_checkstack(L, TL_LUA_CALLBACK_STACK);
  module->callback_thread = may_call ? L : NULL;
  module->has_failed = true;
  return before;
}

static void end_last_calls(tl_lua_module *module, callback_state before) {
  module->callback_thread = before.thread;
  module->has_failed = before.has_failed;
}

static void end_lingering(tl_lua_module *module, tl_lua_lingering *owner) {
  if (!owner->host && !owner->client) return;
  if (owner->host) tl_host_let_attached_go(owner->host);
  if (owner->client) tl_connection_detach(owner->client);
  owner->host = NULL, owner->client = NULL;
  for (uint32_t i = 0; i < module->draining.entries.count; i++)
    if (module->draining.entries.items[i].owner == owner) module->draining.entries.items[i].owner = NULL;
}

int tl_lua_true_or_closed(lua_State *L, bool is_taken) {
  return is_taken ? (lua_pushboolean(L, true), 1) : (lua_pushnil(L), lua_pushliteral(L, "it is closed"), 2);
}

static void close_simulation(lua_State *L, tl_lua_host *self, tl_host *host) {
  callback_state before = begin_last_calls(L, self->module);
  while (self->module->callback_thread && !tl_host_drain(host)) {
    tl_sim_collect_for_host(&self->sim);
    tl_sim_tick_host(&self->sim);
    tl_sim_draw(&self->sim);
  }
  end_last_calls(self->module, before);
  tl_sim_destroy(&self->sim);
  tl_host_destroy(host);
}

void tl_lua_close_host(lua_State *L, tl_lua_host *self) {
  tl_host *host = self->host;
  if (!host) return end_lingering(self->module, &self->lingering);
  self->host = NULL;
  tl_host_silence(host);
  if (self->sim.host) return close_simulation(L, self, host);
  callback_state before = begin_last_calls(L, self->module);
  bool is_served = self->module->callback_thread && tl_host_repeat_to_attached(host);
  if (!is_served) tl_host_drain(host), tl_host_let_attached_go(host);
  end_last_calls(self->module, before);
  if (is_served) self->lingering = (tl_lua_lingering){true, .host = host};
  begin_draining(L, self->module, (tl_lua_draining){.host = host, .owner = is_served ? &self->lingering : NULL});
}

void tl_lua_close_client(lua_State *L, tl_lua_client *self) {
  tl_client *client = self->client;
  if (!client) return end_lingering(self->module, &self->lingering);
  self->client = NULL;
  tl_client_predict(client, NULL, NULL);
  if (self->is_simulated) return tl_sim_close_client(client);
  bool is_served = false;
  if (tl_connection_is_attached(client)) {
    callback_state before = begin_last_calls(L, self->module);
    is_served = self->module->callback_thread && tl_connection_repeat(client);
    end_last_calls(self->module, before);
    if (!is_served) tl_connection_detach(client);
  }
  if (is_served) self->lingering = (tl_lua_lingering){true, .client = client};
  begin_draining(L, self->module, (tl_lua_draining){.client = client, .owner = is_served ? &self->lingering : NULL});
}

/* Pushes a list of the open clients that are not simulated. It is a copy, as a step may make or close objects. */
static void push_remote_clients(lua_State *L) {
  lua_newtable(L);
  tl_lua_push_module_value(L, TL_LUA_MODULE_OBJECTS);
  lua_Integer count = 0;
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
    const tl_lua_client *object = luaL_testudata(L, -1, TL_LUA_CLIENT);
    if (object && object->client && !object->is_simulated) lua_pushvalue(L, -1), lua_rawseti(L, -5, ++count);
  }
  lua_pop(L, 1);
}

int tl_lua_run(lua_State *L) {
  double seconds = luaL_checknumber(L, 1);
  luaL_argcheck(L, seconds >= 0, 1, "seconds must not be negative");
  tl_lua_module *module = tl_lua_module_of(L);
  tl_lua_check_uninterrupted(L, NULL);
  tl_lua_begin_callbacks(L, module);
  module->is_running = true;
  tl_loop_run(NULL, module->loop, seconds);
  module->is_running = module->is_stopping = false;
  tl_lua_end_callbacks(L, module);
  push_remote_clients(L);
  tl_lua_begin_callbacks(L, module);
  for (lua_Integer i = 1; lua_rawgeti(L, -1, i) == LUA_TUSERDATA; i++, lua_pop(L, 1)) {
    const tl_lua_client *object = lua_touserdata(L, -1);
    if (object->client) tl_client_frame(object->client);
  }
  tl_lua_end_callbacks(L, module);
  return 0;
}

/* Finalizers run newest first, so any object that is still open was made by another finalizer. */
int tl_lua_close_module(lua_State *L) {
  tl_lua_module *module = lua_touserdata(L, 1);
  if (lua_getiuservalue(L, 1, TL_LUA_MODULE_OBJECTS) == LUA_TTABLE && !module->callback_thread)
    for (lua_pushnil(L); lua_next(L, 2); lua_settop(L, 3)) luaL_callmeta(L, 4, "__gc");
  if (!module->is_running) {
    run_until_drained(module);
    tl_loop_destroy(module->loop);
  }
  module->loop = NULL;
  return 0;
}
