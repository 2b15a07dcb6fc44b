#include "tidelock/explain.h"

#include "lua/module.h"

static int explain(lua_State *L) {
  const tl_explanation *found;
  tl_error error;
  if (tl_host_explain(tl_lua_host_of(L), tl_lua_check_id(L, 2), tl_lua_check_id(L, 3), &found, &error) != TL_OK)
    return tl_lua_fail(L, &error);
  lua_createtable(L, 0, 10);
  lua_pushboolean(L, found->visible), lua_setfield(L, -2, "visible");
  tl_lua_set_string(L, "cause", found->cause);
  tl_lua_set_string(L, "cause_line", found->cause_line);
  tl_lua_set_string(L, "text", found->text);
  tl_lua_set_string(L, "tier", found->tier);
  tl_lua_set_string(L, "tier_line", found->tier_line);
  tl_lua_set_string(L, "status", found->status);
  if (found->distance >= 0) tl_lua_set_number(L, "distance", found->distance);
  if (found->last_sent >= 0) tl_lua_set_number(L, "last_sent", found->last_sent);
  tl_lua_set_number(L, "bytes_per_second", found->bytes_per_second);
  return 1;
}

void tl_lua_define_explain(lua_State *L) {
  tl_lua_add_methods(L, TL_LUA_HOST, (const luaL_Reg[]){{"explain", explain}, {NULL, NULL}});
}
