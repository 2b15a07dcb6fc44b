#include "lua/host/host.h"

#include "lua/host/bodies.h"
#include "lua/schema.h"
#include "lua/step.h"
#include "server/authority/authority.h"
#include "tidelock/explain.h"
#include "tidelock/inspector.h"

static tl_lua_host *check_open(lua_State *L, tl_lua_host *self) {
  if (!self->host) luaL_error(L, "the host is closed");
  if (self->module->sending == self) luaL_error(L, "the host cannot be used from an attached client's send");
  return self;
}

tl_lua_host *tl_lua_check_host(lua_State *L, int index) {
  return check_open(L, tl_lua_check_object(L, index, TL_LUA_HOST));
}

tl_lua_host *tl_lua_host_even_if_interrupted(lua_State *L) { return check_open(L, luaL_checkudata(L, 1, TL_LUA_HOST)); }

/* Lua says "none" with 0. In C, 0 is the default and a negative number is none. */
static double seconds_or_none(lua_State *L, const char *name) {
  double seconds = tl_lua_number_option(L, 1, name, NAN, 0, 1e9);
  return isnan(seconds) ? 0 : seconds > 0 ? seconds : -1;
}

static uint32_t count_limit(lua_State *L, const char *name) { return tl_lua_count_option(L, 1, name, UINT32_MAX); }

static double fuel_limit(lua_State *L, const char *name) { return tl_lua_number_option(L, 1, name, 0, 0.0001, 60); }

#define READ_LIMIT(name, type) options.name = type##_limit(L, #name);

int tl_lua_host_create(lua_State *L) {
  tl_lua_check_options(
      L, 1, "tl.host",
      TL_LUA_NAMES(TL_LUA_GAME_LIMITS(TL_LUA_LIMIT_NAME) "schema", "policy", "tick_rate", "max_clients", "start",
                   "tick", "join", "leave", "log", "inputs", "events", "step", "simulate", "input", "event", "history",
                   "grace", "latency_warning", "admit", "threads", "secret_ids", "takeover", "bodies"));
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
                             .allows_takeover = tl_lua_boolean_option(L, 1, "takeover"),
                             .latency_warning = seconds_or_none(L, "latency_warning"),
                             .threads = tl_lua_count_option(L, 1, "threads", TL_THREAD_POOL_MAX),
                             .loop = module->loop};
  TL_LUA_GAME_LIMITS(READ_LIMIT)
  bool has_secret_ids = tl_lua_boolean_option(L, 1, "secret_ids");
  if (lua_getfield(L, 1, "inputs") != LUA_TNIL) options.inputs = tl_lua_to_schema(L, lua_gettop(L), "inputs");
  if (lua_getfield(L, 1, "events") != LUA_TNIL) options.events = tl_lua_to_schema(L, lua_gettop(L), "events");
  lua_getfield(L, 1, "step"), lua_getfield(L, 1, "simulate");
  tl_lua_steps steps = tl_lua_to_steps(L, lua_gettop(L) - 1, lua_gettop(L));
  options.step = steps.step, options.step_context = steps.context;
  tl_lua_host *self = tl_lua_new_object(L, TL_LUA_HOST, sizeof *self);
  lua_pushvalue(L, -2);
  lua_setiuservalue(L, -2, TL_LUA_HOST_STEP);
  self->module = module;
  tl_lua_route_callbacks(L, 1, self, &options);
  tl_error error;
  bool is_outermost = tl_lua_try_begin_callbacks(L, module);
  tl_status status = tl_host_create(&options, &self->host, &error);
  if (status == TL_OK && (status = tl_host_set_simulation(self->host, &steps.simulation, &error)) != TL_OK)
    tl_host_destroy(self->host), self->host = NULL;
  if (status == TL_OK) tl_host_hold_ticks(self->host, &module->is_stopping);
  /* The game may spawn now and call tl.sim later, so ids are repeatable until real clients can come. */
  if (status == TL_OK && !has_secret_ids) tl_host_repeat_ids(self->host);
  if (is_outermost) tl_lua_end_callbacks(L, module);
  if (status != TL_OK) return tl_lua_fail(L, &error);
  tl_lua_set_bodies(L, 1, self);
  if (lua_getfield(L, 1, "start") == LUA_TNIL) return lua_pop(L, 1), 1;
  lua_pushvalue(L, -2);
  tl_lua_call(L, 1, 0);
  return 1;
}

static int release(lua_State *L) {
  tl_lua_host *self = tl_lua_check_closing(L, TL_LUA_HOST);
  /* The collector may close a host during another object's callback. It takes the host out of the table of objects
   * first, so none of the host's own callbacks is running, unless a finalizer has revived it and is simulating it. */
  if (self->host && self->module->callback_thread && (self->is_stepping || tl_lua_push_object(L, self)))
    return tl_lua_collect_later(L), luaL_error(L, "a host cannot be closed from a callback");
  tl_lua_close_host(L, self);
  return 0;
}

static int policy_version(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)tl_host_policy_version(tl_lua_host_of(L)));
  return 1;
}

static int reload(lua_State *L) {
  tl_error error;
  const tl_lua_host *self = tl_lua_check_host(L, 1);
  bool is_outermost = tl_lua_try_begin_callbacks(L, self->module);
  tl_status status = tl_host_reload(self->host, &error);
  if (is_outermost) tl_lua_end_callbacks(L, self->module);
  return status == TL_OK ? policy_version(L) : tl_lua_fail(L, &error);
}

static int stats(lua_State *L) {
  tl_host *host = tl_lua_host_of(L);
  const tl_host_stats *counts = tl_host_statistics(host);
  const tl_write_totals *writes = tl_server_write_totals(tl_host_server(host));
  tl_lua_push_statistics(L, tl_host_statistic_table, counts);
  tl_lua_set_conflicts(L, writes->outcomes);
  lua_newtable(L);
  for (int answer = TL_ANSWER_DONE + 1; answer < TL_ANSWERS; answer++)
    tl_lua_set_integer(L, tl_answer_codes[answer], writes->refusals[answer]);
  lua_setfield(L, -2, "refusals");
  lua_newtable(L);
  for (size_t tier = 0; tier < counts->tier_count; tier++) {
    tl_lua_push_statistics(L, tl_tier_statistic_table, &counts->tiers[tier]);
    lua_rawseti(L, -2, (lua_Integer)tier + 1);
  }
  lua_setfield(L, -2, "tiers");
  return 1;
}

static int decisions(lua_State *L) {
  lua_newtable(L);
  const tl_conflict *conflict;
  for (lua_Integer i = 1; (conflict = tl_host_next_conflict(tl_lua_host_of(L))); i++) {
    lua_createtable(L, 0, 7);
    tl_lua_set_integer(L, "id", conflict->id);
    tl_lua_set_string(L, "field", conflict->field);
    tl_lua_set_string(L, "strategy", conflict->strategy);
    tl_lua_set_string(L, "outcome", conflict->outcome);
    if (conflict->held_by) tl_lua_set_integer(L, "held_by", conflict->held_by);
    tl_lua_set_integer(L, "written_by", conflict->written_by);
    tl_lua_set_number(L, "time", conflict->time);
    lua_rawseti(L, -2, i);
  }
  return 1;
}

static int explain(lua_State *L) {
  const tl_explanation *found;
  tl_error error;
  if (tl_host_explain(tl_lua_host_of(L), tl_lua_check_id(L, 2), tl_lua_check_id(L, 3), &found, &error) != TL_OK)
    return tl_lua_fail(L, &error);
  lua_createtable(L, 0, 10);
  tl_lua_set_boolean(L, "visible", found->visible);
  tl_lua_set_string(L, "cause", found->cause);
  tl_lua_set_string(L, "cause_line", found->cause_line);
  tl_lua_set_string(L, "text", found->text);
  tl_lua_set_string(L, "tier", found->tier);
  tl_lua_set_string(L, "tier_line", found->tier_line);
  tl_lua_set_string(L, "status", found->status);
  if (found->distance >= 0) tl_lua_set_number(L, "distance", found->distance);
  if (found->last_sent >= 0) tl_lua_set_number(L, "last_sent", found->last_sent);
  tl_lua_set_number(L, "bytes_per_second", found->bytes_per_second);
  tl_lua_set_boolean(L, "predicted", found->predicted);
  tl_lua_push_fields(L, &(tl_state){.fields = found->corrections, .field_count = (uint32_t)found->correction_count});
  lua_setfield(L, -2, "corrections");
  return 1;
}

static int inspect(lua_State *L) {
  tl_host *host = tl_lua_host_of(L);
  tl_lua_optional_options(L, 2, "inspect", TL_LUA_NAMES("address"));
  tl_inspect_options options = {.size = sizeof options, .address = tl_lua_string_option(L, 2, "address", NULL)};
  const char *url;
  tl_error error;
  if (tl_host_inspect(host, &options, &url, &error) != TL_OK) return tl_lua_fail(L, &error);
  lua_pushstring(L, url);
  return 1;
}

static int record(lua_State *L) {
  tl_error error;
  return tl_lua_true_or_fail(L, tl_host_record(tl_lua_host_of(L), luaL_checkstring(L, 2), &error), &error);
}

static int stop_recording(lua_State *L) {
  tl_error error;
  return tl_lua_true_or_fail(L, tl_host_stop_recording(tl_lua_host_of(L), &error), &error);
}

static const luaL_Reg methods[] = {{"reload", reload},   {"policy_version", policy_version},
                                   {"stats", stats},     {"decisions", decisions},
                                   {"explain", explain}, {"inspect", inspect},
                                   {"record", record},   {"stop_recording", stop_recording},
                                   {"close", release},   {NULL, NULL}};

const tl_lua_type tl_lua_host_type = {TL_LUA_HOST, methods, .close = release};
