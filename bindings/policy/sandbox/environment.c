/* The script's globals and basic functions. The script sees its globals through an empty proxy table, so that every
 * write can be refused once it has loaded. */
#include <math.h>
#include <string.h>

#include "lua_support/spelling.h"
#include "policy/sandbox/state.h"

enum { CATCH_FUEL = 100, LEVELS_SEARCHED = 8 };

static const char ENVIRONMENT[] = "policy.environment";

static int to_string(lua_State *L) {
  luaL_checkany(L, 1);
  tl_guard_push_text(L, 1);
  return 1;
}

/* Calls the function at `index` with all above it. Running out of fuel or memory cannot be caught. */
static bool try_call(lua_State *L, int index) {
  tl_sandbox *sandbox = tl_sandbox_of(L);
  tl_meter_burn(L, 10 + lua_gettop(L));
  int result = lua_pcall(L, lua_gettop(L) - index, LUA_MULTRET, 0);
  luaL_checkstack(L, 2, "too many results");
  if (result == LUA_OK) return true;
  if (result == LUA_ERRMEM) tl_meter_stop(L, "the policy runs out of memory");
  sandbox->is_syntax_error = false;
  /* To build an error message, Lua reads through the code of the function that failed. */
  tl_meter_burn(L, CATCH_FUEL + (double)sandbox->meter.largest_block / TL_BYTES_PER_FUEL);
  return false;
}

static int protected_call(lua_State *L) {
  luaL_checkany(L, 1);
  lua_pushboolean(L, try_call(L, 1));
  lua_insert(L, 1);
  return lua_gettop(L);
}

/* The handler runs after the stack has unwound, as an ordinary call: inside a failing hook nothing would meter it. */
static int handled_call(lua_State *L) {
  luaL_checktype(L, 2, LUA_TFUNCTION);
  lua_pushvalue(L, 1), lua_copy(L, 2, 1), lua_replace(L, 2);
  bool is_ok = try_call(L, 2);
  if (!is_ok) lua_pushvalue(L, 1), lua_insert(L, 2), try_call(L, 2), lua_settop(L, 2);
  lua_pushboolean(L, is_ok), lua_replace(L, 1);
  return lua_gettop(L);
}

static int print_nothing(lua_State *L) { return (void)L, 0; }

static void guard_first_bytes(lua_State *L) {
  if (lua_type(L, 1) == LUA_TSTRING) tl_meter_burn(L, (double)lua_rawlen(L, 1));
}

static void open_basics(lua_State *L) {
  static const tl_guarded guarded[] = {{"assert", NULL},
                                       {"error", tl_guard_bytes},
                                       {"getmetatable", NULL},
                                       {"ipairs", NULL},
                                       {"rawequal", tl_guard_bytes},
                                       {"rawget", tl_guard_bytes},
                                       {"rawlen", NULL},
                                       {"select", guard_first_bytes},
                                       {"tonumber", tl_guard_bytes},
                                       {"type", NULL},
                                       {NULL, NULL}};
  static const luaL_Reg own[] = {{"pcall", protected_call},
                                 {"print", print_nothing},
                                 {"tostring", to_string},
                                 {"xpcall", handled_call},
                                 {NULL, NULL}};
  lua_pushglobaltable(L), lua_insert(L, -2);
  tl_guard_set(L, -2, guarded);
  lua_remove(L, -2);
  luaL_setfuncs(L, own, 0);
}

static int raw_length(lua_State *L) {
  luaL_argexpected(L, lua_istable(L, 1) || lua_type(L, 1) == LUA_TSTRING, 1, "table or string");
  return lua_pushinteger(L, (lua_Integer)lua_rawlen(L, 1)), 1;
}

static int next_item(lua_State *L) {
  tl_meter_check_depth(L);
  lua_Integer index = (lua_Integer)((lua_Unsigned)luaL_checkinteger(L, 2) + 1);
  lua_pushinteger(L, index);
  return lua_geti(L, 1, index) == LUA_TNIL ? 1 : 2;
}

/* LuaJIT's ipairs ignores __index. */
static int each_item(lua_State *L) {
  luaL_checkany(L, 1);
  lua_pushcfunction(L, next_item), lua_pushvalue(L, 1), lua_pushinteger(L, 0);
  return 3;
}

static int pack(lua_State *L) {
  int count = lua_gettop(L);
  lua_createtable(L, count, 1), lua_insert(L, 1);
  for (int i = count; i > 0; i--) lua_rawseti(L, 1, i);
  lua_pushinteger(L, count), lua_setfield(L, 1, "n");
  return 1;
}

/* LuaJIT's atan ignores a second argument. */
static int arc_tangent(lua_State *L) {
  return lua_pushnumber(L, atan2(luaL_checknumber(L, 1), luaL_optnumber(L, 2, 1))), 1;
}

/* Gives LuaJIT's real libraries what Lua 5.4's have. */
static void complete_luajit_libraries(lua_State *L) {
  lua_register(L, "rawlen", raw_length);
  lua_register(L, "ipairs", each_item);
  lua_getglobal(L, "table");
  lua_pushcfunction(L, pack), lua_setfield(L, -2, "pack");
  lua_getglobal(L, "unpack"), lua_setfield(L, -2, "unpack");
  lua_getglobal(L, "math");
  lua_pushcfunction(L, arc_tangent), lua_setfield(L, -2, "atan");
  lua_pop(L, 2);
}

static bool is_among(const char *name, const char *const *names) {
  while (*names && strcmp(name, *names) != 0) names++;
  return *names;
}

static bool is_unavailable(const char *name) {
  static const char *const names[] = {"io",     "os",        "debug",          "package", "load",       "loadfile",
                                      "dofile", "coroutine", "collectgarbage", "rawset",  "loadstring", NULL};
  static const char *const luajit_names[] = {"ffi",    "jit",    "getfenv", "setfenv", "newproxy",
                                             "module", "gcinfo", "utf8",    NULL};
  return is_among(name, names) || (TL_LUAJIT && is_among(name, luajit_names));
}

void tl_environment_push_refusal(lua_State *L, const char *name, const char *meant) {
  if (is_unavailable(name))
    lua_pushfstring(L, "\"%s\" is not available in a policy", name);
  else if (meant)
    lua_pushfstring(L, "undefined global \"%s\" (did you mean \"%s\"?)", name, meant);
  else
    lua_pushfstring(L, "undefined global \"%s\"", name);
}

static void offer(lua_State *L, tl_spelling *spelling, const char *name) {
  tl_meter_burn_spelling(L, spelling->word, 1);
  if (*name != '(') tl_spelling_offer(spelling, name);
}

/* Finds the name that was probably meant, among the globals at index 1 and the locals of the innermost calls. */
static const char *find_meant(lua_State *L, const char *name) {
  tl_spelling spelling = {.word = name};
  for (lua_pushnil(L); lua_next(L, 1); lua_pop(L, 1))
    offer(L, &spelling, lua_type(L, -2) == LUA_TSTRING ? lua_tostring(L, -2) : "");
  lua_Debug frame;
  const char *local;
  for (int level = 1; level <= LEVELS_SEARCHED && lua_getstack(L, level, &frame); level++) {
    if (!lua_getinfo(L, "S", &frame) || !tl_frame_is_script(&frame)) continue;
    for (int slot = 1; (local = lua_getlocal(L, &frame, slot)); slot++, lua_pop(L, 1)) offer(L, &spelling, local);
  }
  return spelling.nearest;
}

/* An undefined global is an error: if it read as nil, `radius = l00` would mean no limit. */
static int read_missing(lua_State *L) {
  tl_meter_burn(L, 10);
  if (lua_type(L, 2) != LUA_TSTRING) return 0;
  const char *name = lua_tostring(L, 2);
  const tl_sandbox *sandbox = tl_sandbox_of(L);
  bool reads_as_nil = tl_sandbox_is_recorded(sandbox) || (sandbox->allows_undefined && !sandbox->is_sealed);
  if (reads_as_nil && !is_unavailable(name)) return 0;
  tl_environment_push_refusal(L, name, find_meant(L, name));
  return luaL_error(L, "%s", lua_tostring(L, -1));
}

static int refuse_write(lua_State *L) {
  tl_guard_push_text(L, 2);
  return luaL_error(L, "a rule may not set the global \"%s\" (is \"local\" missing?)", lua_tostring(L, -1));
}

/* Gives the script a library whose functions take numbers, but not its random number generator. */
static void open_numeric(lua_State *L, const char *library) {
  static const tl_guarded any = {"", tl_guard_bytes};
  lua_newtable(L);
  lua_getglobal(L, library);
  for (lua_pushnil(L); lua_next(L, -2);) {
    if (lua_isfunction(L, -1)) tl_guard_wrap(L, &any);
    const char *name = lua_tostring(L, -2);
    if (!strcmp(name, "random") || !strcmp(name, "randomseed"))
      lua_pop(L, 1);
    else
      lua_setfield(L, -4, name);
  }
  lua_pop(L, 1);
  lua_setfield(L, -2, library);
}

void tl_environment_open(lua_State *L) {
  if (TL_LUAJIT) complete_luajit_libraries(L);
  lua_newtable(L);
  int environment = lua_gettop(L);
  lua_newtable(L);
  lua_pushboolean(L, false), lua_setfield(L, -2, "__metatable");

  lua_newtable(L);
  open_basics(L);
  tl_strings_open(L);
  tl_tables_open(L);
  open_numeric(L, "math");
  if (TL_LUAJIT) open_numeric(L, "bit");
  lua_pushvalue(L, environment), lua_setfield(L, -2, "_G");
  lua_newtable(L);
  lua_pushcfunction(L, read_missing), lua_setfield(L, -2, "__index");
  lua_setmetatable(L, -2);

  lua_pushvalue(L, -1), lua_setfield(L, -3, "__index");
  lua_setfield(L, -2, "__newindex");
  lua_setmetatable(L, environment);
  lua_setfield(L, LUA_REGISTRYINDEX, ENVIRONMENT);
}

void tl_environment_push(lua_State *L) { lua_getfield(L, LUA_REGISTRYINDEX, ENVIRONMENT); }

void tl_environment_push_values(lua_State *L) {
  tl_environment_push(L);
  luaL_getmetafield(L, -1, "__index");
  lua_remove(L, -2);
}

void tl_sandbox_seal(lua_State *L) {
  TL_ASSERT(!tl_sandbox_of(L)->is_sealed);
  tl_sandbox_of(L)->is_sealed = true;
  tl_environment_push(L);
  lua_getmetatable(L, -1);
  lua_pushcfunction(L, refuse_write), lua_setfield(L, -2, "__newindex");
  lua_pop(L, 2);
  lua_gc(L, LUA_GCCOLLECT, 0); /* Otherwise a later tick would collect the load's garbage. */
}
