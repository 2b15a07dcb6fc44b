#include "lua/objects.h"

static int add_traceback(lua_State *L) {
  if (lua_type(L, 1) == LUA_TSTRING) luaL_traceback(L, L, lua_tostring(L, 1), 1);
  return 1;
}

void tl_lua_push_new_module(lua_State *L, lua_CFunction close) {
  tl_lua_module *module = memset(lua_newuserdatauv(L, sizeof *module, TL_LUA_MODULE_BUFFER), 0, sizeof *module);
  lua_newtable(L);
  lua_pushcfunction(L, close);
  lua_setfield(L, -2, "__gc");
  lua_setmetatable(L, -2);
  lua_newtable(L);
  lua_newtable(L);
  tl_lua_set_string(L, "__mode", "v");
  lua_setmetatable(L, -2);
  lua_setiuservalue(L, -2, TL_LUA_MODULE_OBJECTS);
  tl_lua_gate_open(L, &module->gate, add_traceback);
  tl_error error;
  if (tl_loop_open(NULL, &module->loop, &error) != TL_OK) luaL_error(L, "%s", error.message);
}

tl_lua_module *tl_lua_module_of(lua_State *L) {
  lua_getfield(L, LUA_REGISTRYINDEX, TL_LUA_MODULE);
  tl_lua_module *module = lua_touserdata(L, -1);
  lua_pop(L, 1);
  if (!module->loop) luaL_error(L, "tidelock is closed");
  return module;
}

void tl_lua_push_module_value(lua_State *L, int which) {
  lua_getfield(L, LUA_REGISTRYINDEX, TL_LUA_MODULE);
  lua_getiuservalue(L, -1, which);
  lua_remove(L, -2);
}

void *tl_lua_shared_buffer(lua_State *L, size_t size) {
  lua_getfield(L, LUA_REGISTRYINDEX, TL_LUA_MODULE);
  if (lua_getiuservalue(L, -1, TL_LUA_MODULE_BUFFER) != LUA_TUSERDATA || lua_rawlen(L, -1) < size) {
    lua_pop(L, 1);
    lua_newuserdatauv(L, size + size / 2, 0);
    lua_pushvalue(L, -1), lua_setiuservalue(L, -3, TL_LUA_MODULE_BUFFER);
  }
  lua_remove(L, -2);
  return lua_touserdata(L, -1);
}

void tl_lua_define(lua_State *L, const tl_lua_type *type) {
  luaL_newmetatable(L, type->name);
  tl_lua_set_string(L, "__metatable", type->name);
  if (type->close) {
    tl_lua_push_finalizer(L, type->close), lua_setfield(L, -2, "__gc");
    lua_pushcfunction(L, type->close), lua_setfield(L, -2, "__close");
  }
  luaL_getsubtable(L, -1, "methods");
  if (type->methods) luaL_setfuncs(L, type->methods, 0);
  if (type->index) lua_pushcclosure(L, type->index, 1);
  lua_setfield(L, -2, "__index");
  lua_pop(L, 1);
}

/* Adds the userdata on top to the table of objects. */
static void list_object(lua_State *L) {
  tl_lua_module_of(L); /* raises if the module is closed */
  tl_lua_push_module_value(L, TL_LUA_MODULE_OBJECTS);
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

bool tl_lua_push_object(lua_State *L, const void *address) {
  tl_lua_push_module_value(L, TL_LUA_MODULE_OBJECTS);
  bool is_alive = lua_rawgetp(L, -1, address) == LUA_TUSERDATA;
  lua_remove(L, -2);
  return is_alive;
}

void *tl_lua_new_owner(lua_State *L, const char *type, size_t size) {
  void *owner = memset(lua_newuserdatauv(L, size, 0), 0, size);
  luaL_setmetatable(L, type);
  /* Lua runs no finalizer for what is made while the state closes. The module's finalizer closes what is listed. */
  if (tl_lua_is_finalizing(L)) luaL_checkstack(L, 3, NULL), list_object(L);
  return owner;
}

bool tl_lua_keep_function(lua_State *L, int index, const char *name, int user_value) {
  bool is_given = tl_lua_push_function_option(L, index, name);
  lua_setiuservalue(L, -2, user_value);
  return is_given;
}

void tl_lua_begin_callbacks(lua_State *L, tl_lua_module *module) {
  if (module->callback_thread) luaL_error(L, "this cannot be called from a callback");
  luaL_checkstack(L, TL_LUA_CALLBACK_STACK, NULL);
  module->callback_thread = L;
}

bool tl_lua_try_begin_callbacks(lua_State *L, tl_lua_module *module) {
  if (module->callback_thread) return false;
  tl_lua_begin_callbacks(L, module);
  return true;
}

/* Pops the error into the module. */
static void keep_error(lua_State *L) {
  lua_getfield(L, LUA_REGISTRYINDEX, TL_LUA_MODULE);
  lua_insert(L, -2);
  lua_setiuservalue(L, -2, TL_LUA_MODULE_ERROR);
  lua_pop(L, 1);
}

void tl_lua_call_back(tl_lua_module *module, lua_CFunction function, void *argument) {
  lua_State *L = module->callback_thread;
  if (!L || !lua_checkstack(L, 4)) return;
  int top = lua_gettop(L);
  tl_lua_mark_calling(L);
  if (tl_lua_gate_call(L, &module->gate, function, argument) != LUA_OK && !module->has_failed) {
    keep_error(L);
    module->has_failed = true;
    module->is_stopping = module->is_running;
    if (module->is_stopping) uv_stop(module->loop);
  }
  lua_settop(L, top);
}

void tl_lua_end_callbacks(lua_State *L, tl_lua_module *module) {
  TL_ASSERT(module->callback_thread == L);
  module->callback_thread = NULL;
  if (!module->has_failed) return;
  module->has_failed = false;
  tl_lua_push_module_value(L, TL_LUA_MODULE_ERROR);
  lua_pushnil(L);
  keep_error(L);
  lua_error(L);
}

static int call_send(lua_State *L) {
  const tl_lua_packet *packet = lua_touserdata(L, 1);
  if (!tl_lua_push_object(L, packet->object)) return 0;
  lua_getiuservalue(L, -1, packet->user_value);
  lua_pushlstring(L, (const char *)packet->bytes, packet->size);
  tl_lua_call(L, 1, 0);
  return 0;
}

void tl_lua_send_packet(tl_lua_module *module, tl_lua_packet packet, bool is_open) {
  bool had_failed = module->has_failed;
  module->has_failed |= !is_open;
  tl_lua_call_back(module, call_send, &packet);
  if (!is_open) module->has_failed = had_failed;
}
