#include "lua_support/embedded.h"

static int run_script(lua_State *L) {
  const tl_script *script = lua_touserdata(L, lua_upvalueindex(1));
  const char *label = lua_pushfstring(L, "=%s", script->name);
  if (luaL_loadbufferx(L, (const char *)script->source, script->size, label, "t") != LUA_OK) return lua_error(L);
  lua_call(L, 0, 1);
  return 1;
}

void tl_scripts_preload(lua_State *L, const tl_script *scripts) {
  for (; scripts->name; scripts++) {
    lua_pushlightuserdata(L, (void *)scripts);
    lua_pushcclosure(L, run_script, 1);
    lua_setfield(L, -2, scripts->name);
  }
}
