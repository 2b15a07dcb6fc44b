#include "lua/module.h"

#include "lua/animation.h"
#include "lua/formats.h"
#include "lua/peer.h"
#include "lua/rewind.h"

#define MODULE_KEY "tidelock.module"

enum { OBJECTS = 1, FAILURE = 2 };

/* With this much stack, entering a callback allocates nothing that would let the collector run. */
enum { CALLBACK_ROOM = 2 * LUA_MINSTACK };

tl_lua_module *tl_lua_module_of(lua_State *L) {
  lua_getfield(L, LUA_REGISTRYINDEX, MODULE_KEY);
  tl_lua_module *module = lua_touserdata(L, -1);
  lua_pop(L, 1);
  if (!module->loop) luaL_error(L, "tidelock is closed");
  return module;
}

static void push_module_value(lua_State *L, int which) {
  lua_getfield(L, LUA_REGISTRYINDEX, MODULE_KEY);
  lua_getiuservalue(L, -1, which);
  lua_remove(L, -2);
}

/* Pops the failure. */
static void keep_failure(lua_State *L) {
  lua_getfield(L, LUA_REGISTRYINDEX, MODULE_KEY);
  lua_insert(L, -2);
  lua_setiuservalue(L, -2, FAILURE);
  lua_pop(L, 1);
}

void tl_lua_define(lua_State *L, const char *name, const luaL_Reg *methods, lua_CFunction close) {
  luaL_newmetatable(L, name);
  lua_newtable(L);
  luaL_setfuncs(L, methods, 0);
  lua_pushvalue(L, -1);
  lua_setfield(L, -3, "methods");
  lua_setfield(L, -2, "__index");
  tl_lua_set_string(L, "__metatable", name);
  if (!close) return;
  tl_lua_push_finalizer(L, close), lua_setfield(L, -2, "__gc");
  lua_pushcfunction(L, close), lua_setfield(L, -2, "__close");
}

void tl_lua_add_methods(lua_State *L, const char *type, const luaL_Reg *methods) {
  luaL_getmetatable(L, type);
  lua_getfield(L, -1, "methods");
  luaL_setfuncs(L, methods, 0);
  lua_pop(L, 2);
}

static void list_object(lua_State *L) {
  tl_lua_module_of(L);
  push_module_value(L, OBJECTS);
  lua_pushvalue(L, -2);
  lua_rawsetp(L, -2, lua_touserdata(L, -1));
  lua_pop(L, 1);
}

void *tl_lua_new_object(lua_State *L, const char *type, size_t size) {
  void *object = memset(lua_newuserdatauv(L, size, 4), 0, size);
  luaL_setmetatable(L, type);
  list_object(L);
  return object;
}

void tl_lua_ensure_release(lua_State *L) {
  if (tl_lua_is_finalizing(L)) luaL_checkstack(L, 3, NULL), list_object(L);
}

bool tl_lua_push_object(lua_State *L, const void *address) {
  push_module_value(L, OBJECTS);
  bool is_alive = lua_rawgetp(L, -1, address) == LUA_TUSERDATA;
  lua_remove(L, -2);
  return is_alive;
}

void tl_lua_begin_driving(lua_State *L, tl_lua_module *module) {
  if (module->driver) luaL_error(L, "this cannot be called from a callback");
  luaL_checkstack(L, CALLBACK_ROOM, NULL);
  module->driver = L;
}

bool tl_lua_begin_if_idle(lua_State *L, tl_lua_module *module) {
  if (module->driver) return false;
  tl_lua_begin_driving(L, module);
  return true;
}

static int add_traceback(lua_State *L) {
  if (lua_type(L, 1) == LUA_TSTRING) luaL_traceback(L, L, lua_tostring(L, 1), 1);
  return 1;
}

void tl_lua_call_back(tl_lua_module *module, lua_CFunction function, void *argument) {
  lua_State *L = module->driver;
  if (!L || !lua_checkstack(L, 4)) return;
  int top = lua_gettop(L);
  tl_lua_mark_calling(L);
  if (tl_lua_gate_call(L, &module->gate, function, argument) != LUA_OK && !module->has_failed) {
    keep_failure(L);
    module->has_failed = true;
    module->is_stopping = module->is_running;
    if (module->is_stopping) uv_stop(module->loop);
  }
  lua_settop(L, top);
}

void tl_lua_end_driving(lua_State *L, tl_lua_module *module) {
  module->driver = NULL;
  if (!module->has_failed) return;
  module->has_failed = false;
  push_module_value(L, FAILURE);
  lua_pushnil(L);
  keep_failure(L);
  lua_error(L);
}

/* Pushes a list of them, since a step may make or close objects while they are drawn. */
static void push_remote_clients(lua_State *L) {
  lua_newtable(L);
  push_module_value(L, OBJECTS);
  lua_Integer count = 0;
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
    const tl_lua_client *object = luaL_testudata(L, -1, TL_LUA_CLIENT);
    if (object && object->client && !object->is_simulated) lua_pushvalue(L, -1), lua_rawseti(L, -5, ++count);
  }
  lua_pop(L, 1);
}

bool tl_lua_has_open_objects(lua_State *L) {
  int top = lua_gettop(L);
  bool is_found = false;
  push_module_value(L, OBJECTS);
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

static int run(lua_State *L) {
  double seconds = luaL_checknumber(L, 1);
  luaL_argcheck(L, seconds >= 0, 1, "seconds must not be negative");
  tl_lua_module *module = tl_lua_module_of(L);
  tl_lua_check_uninterrupted(L, NULL);
  tl_lua_begin_driving(L, module);
  module->is_running = true;
  tl_loop_run(NULL, module->loop, seconds);
  module->is_running = module->is_stopping = false;
  tl_lua_end_driving(L, module);
  push_remote_clients(L);
  tl_lua_begin_driving(L, module);
  for (lua_Integer i = 1; lua_rawgeti(L, -1, i) == LUA_TUSERDATA; i++, lua_pop(L, 1)) {
    const tl_lua_client *object = lua_touserdata(L, -1);
    if (object->client) tl_client_frame(object->client);
  }
  tl_lua_end_driving(L, module);
  return 0;
}

/* Finalizers run newest first, so all that is open by now was made by one of them. */
static int close_module(lua_State *L) {
  tl_lua_module *module = lua_touserdata(L, 1);
  if (lua_getiuservalue(L, 1, OBJECTS) == LUA_TTABLE && !module->driver)
    for (lua_pushnil(L); lua_next(L, 2); lua_settop(L, 3)) luaL_callmeta(L, 4, "__gc");
  if (!module->is_running) {
    tl_lua_await_closed(module);
    tl_loop_destroy(module->loop);
  }
  module->loop = NULL;
  return 0;
}

static void create_module(lua_State *L) {
  tl_lua_module *module = memset(lua_newuserdatauv(L, sizeof *module, 2), 0, sizeof *module);
  lua_newtable(L);
  lua_pushcfunction(L, close_module);
  lua_setfield(L, -2, "__gc");
  lua_setmetatable(L, -2);
  lua_newtable(L);
  lua_newtable(L);
  tl_lua_set_string(L, "__mode", "v");
  lua_setmetatable(L, -2);
  lua_setiuservalue(L, -2, OBJECTS);
  tl_lua_gate_open(L, &module->gate, add_traceback);
  if (!(module->loop = tl_loop_create(NULL))) luaL_error(L, "cannot create an event loop: %s", strerror(errno));
  tl_lua_define_host(L);
  tl_lua_define_client(L);
  tl_lua_define_network(L);
  tl_lua_define_attach(L);
  tl_lua_define_explain(L);
  tl_lua_define_inspector(L);
  tl_lua_define_sim(L);
  tl_lua_define_step(L);
  tl_lua_define_messages(L);
  tl_lua_define_animation(L);
  tl_lua_define_rewind(L);
  tl_lua_define_peer(L);
  tl_lua_define_formats(L);
  lua_setfield(L, LUA_REGISTRYINDEX, MODULE_KEY);
}

int luaopen_tidelock(lua_State *L) {
  static const luaL_Reg functions[] = {{"host", tl_lua_host_create},  {"sim", tl_lua_sim_create},
                                       {"connect", tl_lua_connect},   {"peer", tl_lua_peer_create},
                                       {"key_pair", tl_lua_key_pair}, {"run", run},
                                       {"key", tl_lua_key},           {"walk", tl_lua_walk},
                                       {"token", tl_lua_token},       {NULL, NULL}};
  if (lua_getfield(L, LUA_REGISTRYINDEX, MODULE_KEY) == LUA_TNIL) create_module(L);
  luaL_newlib(L, functions);
  tl_lua_add_animation_buffer(L);
  tl_lua_add_scenario(L);
  tl_lua_add_recording(L);
  tl_lua_set_string(L, "version", TL_VERSION);
  tl_lua_push_formats(L);
  lua_setfield(L, -2, "formats");
  return 1;
}
