/* A table gets a checked copy of its metatable, so that nothing can be slipped in afterwards. */
#include "policy/sandbox/state.h"

enum { COPY_FUEL = 100, STEP_FUEL = 8 };

/* Lua would follow a chain of thousands of tables in one instruction, so each link is a metered call. */
static int read_through(lua_State *L) {
  tl_meter_burn(L, STEP_FUEL);
  lua_gettable(L, lua_upvalueindex(1));
  return 1;
}

static int write_through(lua_State *L) {
  tl_meter_burn(L, STEP_FUEL);
  lua_settable(L, lua_upvalueindex(1));
  return 0;
}

static int push_member(lua_State *L, const char *name) {
  lua_pushstring(L, name);
  return lua_rawget(L, 2);
}

static void copy_method(lua_State *L, const char *name, lua_CFunction through) {
  int type = push_member(L, name);
  if (type == LUA_TTABLE && through)
    lua_pushcclosure(L, through, 1);
  else if (type != LUA_TFUNCTION && type != LUA_TNIL)
    luaL_error(L, "%s must be a function", name);
  lua_setfield(L, 3, name);
}

static void push_copy(lua_State *L) {
  /* These would run the script, or unbounded work, where no fuel is counted. */
  static const char *const refused[] = {"__gc", "__close", "__mode"};
  static const char *const methods[] = {
      "__add",  "__sub", "__mul", "__div", "__mod", "__pow", "__unm", "__idiv", "__band",   "__bor",   "__bxor",
      "__bnot", "__shl", "__shr", "__eq",  "__lt",  "__le",  "__len", "__call", "__concat", "__pairs", "__tostring"};
  for (size_t i = 0; i < sizeof refused / sizeof *refused; i++, lua_pop(L, 1))
    if (push_member(L, refused[i]) != LUA_TNIL) luaL_error(L, "%s is not available in a policy", refused[i]);
  lua_newtable(L);
  for (size_t i = 0; i < sizeof methods / sizeof *methods; i++) copy_method(L, methods[i], NULL);
  copy_method(L, "__index", read_through);
  copy_method(L, "__newindex", write_through);
  /* getmetatable gives this. Slot 1 says that it does not mean "protected". */
  if (push_member(L, "__metatable") == LUA_TNIL) {
    lua_copy(L, 2, -1);
    lua_pushboolean(L, true), lua_rawseti(L, 3, 1);
  }
  lua_setfield(L, 3, "__metatable");
}

int tl_set_metatable(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  luaL_argexpected(L, lua_isnil(L, 2) || lua_istable(L, 2), 2, "nil or table");
  tl_meter_burn(L, COPY_FUEL);
  if (lua_getmetatable(L, 1) && lua_rawgeti(L, -1, 1) == LUA_TNIL)
    return luaL_error(L, "cannot change a protected metatable");
  lua_settop(L, 2);
  if (lua_istable(L, 2)) push_copy(L);
  lua_setmetatable(L, 1);
  lua_settop(L, 1);
  return 1;
}

int tl_get_index(lua_State *L) {
  if (luaL_getmetafield(L, 1, "__index") == LUA_TNIL) return 0;
  if (lua_tocfunction(L, -1) == read_through) lua_getupvalue(L, -1, 1);
  return 1;
}
