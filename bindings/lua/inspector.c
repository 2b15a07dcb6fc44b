#include "tidelock/inspector.h"

#include "lua/module.h"

static int inspect(lua_State *L) {
  tl_host *host = tl_lua_host_of(L);
  tl_inspect_options options = {.size = sizeof options};
  if (!lua_isnoneornil(L, 2)) {
    tl_lua_check_options(L, 2, "inspect", (const char *[]){"address", NULL});
    options.address = tl_lua_string_option(L, 2, "address", NULL);
  }
  const char *url;
  tl_error error;
  if (tl_host_inspect(host, &options, &url, &error) != TL_OK) return tl_lua_fail(L, &error);
  lua_pushstring(L, url);
  return 1;
}

void tl_lua_define_inspector(lua_State *L) {
  tl_lua_add_methods(L, TL_LUA_HOST, (const luaL_Reg[]){{"inspect", inspect}, {NULL, NULL}});
}
