#include "lua/module/module.h"

#include <sodium.h>

#include "lua/module/animation.h"
#include "lua/module/peer.h"
#include "lua/module/rewind.h"

#define MODULE_KEY "tidelock.module"

enum { OBJECTS = 1, FAILURE = 2 };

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
  if (close) luaL_setfuncs(L, (const luaL_Reg[]){{"__gc", close}, {"__close", close}, {NULL, NULL}}, 0);
}

void tl_lua_add_methods(lua_State *L, const char *type, const luaL_Reg *methods) {
  luaL_getmetatable(L, type);
  lua_getfield(L, -1, "methods");
  luaL_setfuncs(L, methods, 0);
  lua_pop(L, 2);
}

void *tl_lua_new_object(lua_State *L, const char *type, size_t size) {
  void *object = memset(lua_newuserdatauv(L, size, 4), 0, size);
  luaL_setmetatable(L, type);
  push_module_value(L, OBJECTS);
  lua_pushvalue(L, -2);
  lua_rawsetp(L, -2, object);
  lua_pop(L, 1);
  return object;
}

bool tl_lua_push_object(lua_State *L, const void *address) {
  push_module_value(L, OBJECTS);
  bool is_alive = lua_rawgetp(L, -1, address) == LUA_TUSERDATA;
  lua_remove(L, -2);
  return is_alive;
}

void tl_lua_begin_driving(lua_State *L, tl_lua_module *module) {
  if (module->driver) luaL_error(L, "this cannot be called from a callback");
  luaL_checkstack(L, 8, NULL);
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
  lua_pushcfunction(L, add_traceback);
  lua_pushcfunction(L, function);
  lua_pushlightuserdata(L, argument);
  if (lua_pcall(L, 1, 0, top + 1) != LUA_OK && !module->has_failed) {
    keep_failure(L);
    module->has_failed = true;
    if (module->is_running) uv_stop(module->loop);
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

static int run(lua_State *L) {
  double seconds = luaL_checknumber(L, 1);
  luaL_argcheck(L, seconds >= 0, 1, "seconds must not be negative");
  tl_lua_module *module = tl_lua_module_of(L);
  tl_lua_begin_driving(L, module);
  module->is_running = true;
  tl_loop_run(module->loop, seconds);
  module->is_running = false;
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

static int key(lua_State *L) {
  uint8_t bytes[TL_KEY_BYTES];
  tl_error error;
  if (tl_key_generate(bytes, &error) != TL_OK) return tl_lua_fail(L, &error);
  char hex[2 * TL_KEY_BYTES + 1];
  lua_pushstring(L, sodium_bin2hex(hex, sizeof hex, bytes, sizeof bytes));
  return 1;
}

static int token(lua_State *L) {
  tl_lua_check_options(L, 1, "tl.token",
                       (const char *[]){"key", "address", "identity", "role", "expires_in", "timeout", NULL});
  uint8_t key_bytes[TL_KEY_BYTES], bytes[TL_TOKEN_BYTES];
  tl_lua_key_option(L, 1, key_bytes);
  tl_token_options options = {.size = sizeof options,
                              .key = key_bytes,
                              .address = tl_lua_string_option(L, 1, "address", NULL),
                              .identity = tl_lua_string_option(L, 1, "identity", NULL),
                              .role = tl_lua_string_option(L, 1, "role", NULL),
                              .expires_in = tl_lua_number_option(L, 1, "expires_in", 0, 1, 1e9),
                              .timeout = tl_lua_number_option(L, 1, "timeout", 0, 1, 1e9)};
  tl_error error;
  if (tl_token_issue(&options, bytes, &error) != TL_OK) return tl_lua_fail(L, &error);
  char text[sodium_base64_ENCODED_LEN(TL_TOKEN_BYTES, sodium_base64_VARIANT_ORIGINAL)];
  lua_pushstring(L, sodium_bin2base64(text, sizeof text, bytes, sizeof bytes, sodium_base64_VARIANT_ORIGINAL));
  return 1;
}

/* Finalizers run newest first, so every host and client is closed by now. */
static int close_module(lua_State *L) {
  tl_lua_module *module = lua_touserdata(L, 1);
  if (!module->is_running) tl_loop_destroy(module->loop);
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
  if (!(module->loop = tl_loop_create())) luaL_error(L, "cannot create an event loop");
  tl_lua_define_host(L);
  tl_lua_define_client(L);
  tl_lua_define_sim(L);
  tl_lua_define_step(L);
  tl_lua_define_messages(L);
  tl_lua_define_animation(L);
  tl_lua_define_rewind(L);
  tl_lua_define_peer(L);
  lua_setfield(L, LUA_REGISTRYINDEX, MODULE_KEY);
}

int luaopen_tidelock(lua_State *L) {
  static const luaL_Reg functions[] = {{"host", tl_lua_host_create},
                                       {"sim", tl_lua_sim_create},
                                       {"connect", tl_lua_connect},
                                       {"peer", tl_lua_peer_create},
                                       {"key_pair", tl_lua_key_pair},
                                       {"run", run},
                                       {"key", key},
                                       {"walk", tl_lua_walk},
                                       {"token", token},
                                       {NULL, NULL}};
  if (lua_getfield(L, LUA_REGISTRYINDEX, MODULE_KEY) == LUA_TNIL) create_module(L);
  luaL_newlib(L, functions);
  tl_lua_set_string(L, "version", TL_VERSION);
  return 1;
}
