/* A closed host or client may still have reliable events to deliver. The other end may be in this Lua state, or the
 * state may have other games to run, so the wait goes on behind tl.run. It blocks only when nothing else is open, as
 * the program may then be about to exit. */
#include "client/network.h"
#include "lua/module.h"

#define CHECK_SECONDS 0.004

static void destroy(tl_lua_closed closed) {
  if (closed.owner) *closed.owner = (tl_lua_lingering){.has_begun = true};
  if (closed.owner && closed.host) tl_host_let_attached_go(closed.host);
  if (closed.owner && closed.client) tl_connection_detach(closed.client);
  tl_host_destroy(closed.host);
  tl_client_destroy(closed.client);
}

static bool is_drained(tl_lua_closed closed) {
  return closed.host ? tl_host_drain(closed.host) : tl_client_drain(closed.client);
}

static void destroy_at(tl_lua_module *module, uint32_t index) {
  tl_lua_closed closed = module->closed.items[index];
  module->closed.items[index] = module->closed.items[--module->closed.count];
  destroy(closed);
  if (module->closed.count) return;
  tl_release(module->closed.items);
  memset(&module->closed, 0, sizeof module->closed);
  tl_handle_close(module->closing_timer);
  module->closing_timer = NULL;
}

static void check(uv_timer_t *timer) {
  tl_lua_module *module = timer->data;
  tl_timer_arm(timer, check, tl_now() + CHECK_SECONDS);
  module->is_checking = true;
  for (uint32_t i = module->closed.count; i--;)
    if (is_drained(module->closed.items[i])) destroy_at(module, i);
  module->is_checking = false;
}

void tl_lua_await_closed(tl_lua_module *module) {
  while (module->closed.count) tl_loop_run(NULL, module->loop, CHECK_SECONDS);
}

bool tl_lua_finish_closed_hosts(tl_lua_module *module) {
  /* A `send` may be running in the middle of either. */
  if (module->is_checking || module->sending) return false;
  bool had_any = false;
  for (uint32_t i = module->closed.count; i--;)
    if (module->closed.items[i].host) destroy_at(module, i), had_any = true;
  return had_any;
}

static void linger(lua_State *L, tl_lua_module *module, tl_lua_closed closed) {
  if (!closed.owner && is_drained(closed)) return destroy(closed);
  if (!module->closing_timer && (module->closing_timer = tl_timer_create(NULL, module->loop, module)))
    tl_timer_arm(module->closing_timer, check, 0);
  if (!module->closing_timer || !tl_push(&module->memory, &module->closed, closed)) {
    if (!module->closed.count) tl_handle_close(module->closing_timer), module->closing_timer = NULL;
    return destroy(closed);
  }
  if (!module->driver && !tl_lua_is_finalizing(L) && !tl_lua_has_open_objects(L)) tl_lua_await_closed(module);
}

static void drain_simulation(tl_sim *sim) {
  while (!tl_host_drain(sim->host)) {
    tl_sim_collect_for_host(sim);
    tl_sim_tick_host(sim);
    tl_sim_draw(sim);
  }
}

typedef struct driving {
  lua_State *driver;
  bool has_failed;
} driving;

/* The game's `send` functions and taps run during a close. Its transport may be gone by then, so their errors count as
 * lost packets. The collector calls none. */
static driving begin_last_calls(lua_State *L, tl_lua_module *module) {
  driving before = {module->driver, module->has_failed};
  bool may_call = !tl_lua_is_finalizing(L) && lua_checkstack(L, 2 * LUA_MINSTACK);
  module->driver = may_call ? L : NULL;
  module->has_failed = true;
  return before;
}

static void end_last_calls(tl_lua_module *module, driving before) {
  module->driver = before.driver;
  module->has_failed = before.has_failed;
}

static void leave_transport(tl_lua_module *module, tl_lua_lingering *owner) {
  if (!owner->host && !owner->client) return;
  if (owner->host) tl_host_let_attached_go(owner->host);
  if (owner->client) tl_connection_detach(owner->client);
  owner->host = NULL, owner->client = NULL;
  for (uint32_t i = 0; i < module->closed.count; i++)
    if (module->closed.items[i].owner == owner) module->closed.items[i].owner = NULL;
}

static void close_simulation(lua_State *L, tl_lua_host *self, tl_host *host) {
  driving before = begin_last_calls(L, self->module);
  if (self->module->driver) drain_simulation(&self->sim);
  end_last_calls(self->module, before);
  tl_sim_destroy(&self->sim);
  tl_host_destroy(host);
}

void tl_lua_close_host(lua_State *L, tl_lua_host *self) {
  tl_host *host = self->host;
  if (!host) return leave_transport(self->module, &self->lingering);
  self->host = NULL;
  tl_host_silence(host);
  if (self->sim.host) return close_simulation(L, self, host);
  driving before = begin_last_calls(L, self->module);
  bool is_served = self->module->driver && tl_host_repeat_to_attached(host);
  if (!is_served) tl_host_drain(host), tl_host_let_attached_go(host);
  end_last_calls(self->module, before);
  if (is_served) self->lingering = (tl_lua_lingering){true, .host = host};
  linger(L, self->module, (tl_lua_closed){.host = host, .owner = is_served ? &self->lingering : NULL});
}

void tl_lua_close_client(lua_State *L, tl_lua_client *self) {
  tl_client *client = self->client;
  if (!client) return leave_transport(self->module, &self->lingering);
  self->client = NULL;
  tl_client_predict(client, NULL, NULL);
  if (self->is_simulated) return tl_sim_close_client(client);
  bool is_served = false;
  if (tl_connection_is_attached(client)) {
    driving before = begin_last_calls(L, self->module);
    is_served = self->module->driver && tl_connection_repeat(client);
    end_last_calls(self->module, before);
    if (!is_served) tl_connection_detach(client);
  }
  if (is_served) self->lingering = (tl_lua_lingering){true, .client = client};
  linger(L, self->module, (tl_lua_closed){.client = client, .owner = is_served ? &self->lingering : NULL});
}
