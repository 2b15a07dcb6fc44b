#include "lua/finalizers.h"

#include <string.h>

/* Lua reports a running finalizer from 5.4.4 on. LuaJIT only stops its collector during one, which a game may do
 * too. */
bool tl_lua_is_finalizing(lua_State *L) {
  int is_running = lua_gc(L, LUA_GCISRUNNING, 0);
  return TL_LUAJIT ? !is_running && !lua_isyieldable(L) : is_running < 0;
}

/* LuaJIT does not name a finalizer's frame, so a function that calls on purpose keeps the registry on its stack. */
void tl_lua_mark_calling(lua_State *L) {
  if (TL_LUAJIT) lua_pushvalue(L, LUA_REGISTRYINDEX);
}

void tl_lua_call(lua_State *L, int arguments, int results) {
  if (TL_LUAJIT) tl_lua_mark_calling(L), lua_insert(L, -2 - arguments);
  lua_call(L, arguments, results);
  if (TL_LUAJIT) lua_remove(L, -1 - results);
}

static bool is_marked(lua_State *L, const lua_Debug *frame) {
  bool is_found = false;
  for (int slot = 1; !is_found && lua_getlocal(L, frame, slot); slot++, lua_pop(L, 1))
    is_found = lua_rawequal(L, -1, LUA_REGISTRYINDEX);
  return is_found;
}

/* Other libraries do not mark their calls, so under LuaJIT their userdata must be told from the module's. */
static bool may_be_ours(lua_State *L) {
  return !TL_LUAJIT || (luaL_getmetafield(L, -1, "methods") && (lua_pop(L, 1), true));
}

/* Finds the C function that the running finalizer interrupted. A finalizer that ends in a tail call has lost its name,
 * so the oldest tail call is then taken to be the finalizer. */
static bool find_interrupted(lua_State *L, lua_Debug *frame) {
  int finalizer = -1;
  for (int level = 0; lua_getstack(L, level, frame) && lua_getinfo(L, "n", frame); level++) {
    bool is_named = frame->name && !strcmp(frame->name, "__gc");
    if (is_named || tl_lua_is_tail_call(L, frame)) finalizer = level;
    if (is_named) break;
  }
  return finalizer >= 0 && lua_getstack(L, finalizer + 1, frame) && lua_getinfo(L, "S", frame) && *frame->what == 'C';
}

/* A method, or a callback that is pushing its arguments, has its objects in stack slots 1 and 2. A step does not say
 * which host or client its arguments point into, so it counts as using them all. */
static bool uses(lua_State *L, const lua_Debug *frame, const void *object) {
  bool is_used = false;
  for (int slot = 1; slot <= 2 && lua_getlocal(L, frame, slot); slot++, lua_pop(L, 1))
    if (lua_type(L, -1) == LUA_TUSERDATA && may_be_ours(L))
      is_used |= !object || lua_touserdata(L, -1) == object || luaL_testudata(L, -1, TL_LUA_STEP);
  return is_used;
}

static bool was_using(lua_State *L, const void *object) {
  lua_Debug frame;
  if (!lua_checkstack(L, 3)) return false;
  if (!TL_LUAJIT) return find_interrupted(L, &frame) && uses(L, &frame, object);
  for (int level = 1; lua_getstack(L, level, &frame) && lua_getinfo(L, "S", &frame); level++)
    if (*frame.what == 'C' && uses(L, &frame, object) && !is_marked(L, &frame)) return true;
  return false;
}

void tl_lua_check_uninterrupted(lua_State *L, const void *object) {
  if (tl_lua_is_finalizing(L) && was_using(L, object))
    luaL_error(L, "a finalizer cannot do this in the middle of a call on the same object");
}

void *tl_lua_check_object(lua_State *L, int index, const char *type) {
  void *object = luaL_checkudata(L, index, type);
  tl_lua_check_uninterrupted(L, object);
  return object;
}

void *tl_lua_check_closing(lua_State *L, const char *type) {
  void *object = luaL_checkudata(L, 1, type);
  if (tl_lua_is_finalizing(L) && was_using(L, object)) tl_lua_collect_later(L);
  return tl_lua_check_object(L, 1, type);
}

void tl_lua_collect_later(lua_State *L) {
  if (lua_getmetatable(L, 1)) lua_setmetatable(L, 1);
}

/* LuaJIT raises a finalizer's error in whatever the game was doing, and finalizes no object twice. So an object that
 * cannot be closed yet is handed to a new, unreferenced userdata, whose finalizer tries again. These are upvalues. */
enum { CLOSE = 1, POSTPONE, POSTPONED };

static int finalize(lua_State *L) {
  int object = lua_isnone(L, lua_upvalueindex(POSTPONED)) ? 1 : lua_upvalueindex(POSTPONED);
  tl_lua_mark_calling(L);
  lua_pushvalue(L, lua_upvalueindex(CLOSE)), lua_pushvalue(L, object);
  if (lua_pcall(L, 1, 0, 0) == LUA_OK) return 0;
  lua_pushvalue(L, lua_upvalueindex(POSTPONE));
  lua_pushvalue(L, lua_upvalueindex(CLOSE)), lua_pushvalue(L, lua_upvalueindex(POSTPONE)), lua_pushvalue(L, object);
  return lua_pcall(L, POSTPONED, 0, 0), 0;
}

static int postpone(lua_State *L) {
  lua_pushcclosure(L, finalize, POSTPONED);
  lua_newuserdatauv(L, 0, 0);
  lua_newtable(L);
  lua_pushvalue(L, 1), lua_setfield(L, -2, "__gc");
  return lua_setmetatable(L, -2), 0;
}

void tl_lua_push_finalizer(lua_State *L, lua_CFunction close) {
  lua_pushcfunction(L, close);
  if (TL_LUAJIT) lua_pushcfunction(L, postpone), lua_pushcclosure(L, finalize, POSTPONE);
}
