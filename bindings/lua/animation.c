#include "lua/animation.h"

#include "lua/module.h"
#include "tidelock/animation.h"

static int play(lua_State *L) {
  tl_host *host = tl_lua_host_of(L);
  tl_id id = tl_lua_check_id(L, 2);
  luaL_checktype(L, 3, LUA_TSTRING);
  const char *state = lua_tostring(L, 3);
  luaL_argcheck(L, strlen(state) == lua_rawlen(L, 3), 3, "a name has no zero byte");
  bool started;
  tl_error error;
  if (tl_host_play(host, id, state, &started, &error) != TL_OK) return tl_lua_fail(L, &error);
  return lua_pushboolean(L, started), 1;
}

void tl_lua_define_animation(lua_State *L) {
  static const luaL_Reg methods[] = {{"play", play}, {NULL, NULL}};
  tl_lua_add_methods(L, TL_LUA_HOST, methods);
}
