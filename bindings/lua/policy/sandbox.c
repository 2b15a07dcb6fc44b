#include "lua/policy/sandbox.h"

#include <errno.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "lua/embedded.h"

enum { MEMORY_MAX = 16 << 20, SOURCE_MAX = 1 << 20, HOOK_INTERVAL = 1000 };

struct tl_sandbox {
  lua_State *L;
  size_t used;
  int64_t fuel, granted;
  char path[];
};

static tl_sandbox *sandbox_of(lua_State *L) {
  void *sandbox;
  lua_getallocf(L, &sandbox);
  return sandbox;
}

static void *resize(void *context, void *block, size_t old_size, size_t size) {
  tl_sandbox *sandbox = context;
  size_t used = sandbox->used - (block ? old_size : 0) + size;
  if (!size) return free(block), sandbox->used = used, NULL;
  if (used > sandbox->used && used > MEMORY_MAX) return NULL;
  block = realloc(block, size);
  if (block) sandbox->used = used;
  return block;
}

static void burn(lua_State *L, lua_Debug *where) {
  if ((sandbox_of(L)->fuel -= HOOK_INTERVAL) > 0) return;
  lua_getinfo(L, "Sl", where);
  luaL_error(L, "%s:%d: the policy runs too long", where->short_src, where->currentline);
}

static int require_trusted(lua_State *L) {
  const char *name = luaL_checkstring(L, 1);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
  if (lua_getfield(L, -1, name) == LUA_TFUNCTION) {
    lua_call(L, 0, 1);
    lua_pushvalue(L, -1);
    lua_setfield(L, -3, name);
  }
  return 1;
}

static int open_libraries(lua_State *L) {
  static const luaL_Reg libraries[] = {
      {LUA_GNAME, luaopen_base}, {"math", luaopen_math}, {"string", luaopen_string}, {"table", luaopen_table}};
  for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++)
    luaL_requiref(L, libraries[i].name, libraries[i].func, true);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
  tl_scripts_preload(L, tl_policy_scripts);
  lua_register(L, "require", require_trusted);
  return 0;
}

tl_status tl_sandbox_create(const char *path, tl_sandbox **made, tl_error *error) {
  size_t size = strlen(path) + 1;
  tl_sandbox *sandbox = calloc(1, sizeof *sandbox + size);
  if (!sandbox) return tl_fail_memory(error);
  memcpy(sandbox->path, path, size);
  sandbox->L = lua_newstate(resize, sandbox);
  if (!sandbox->L || tl_sandbox_call(sandbox, open_libraries, NULL, INT64_MAX, error) != TL_OK)
    return tl_sandbox_destroy(sandbox), tl_fail_memory(error);
  *made = sandbox;
  return TL_OK;
}

void tl_sandbox_destroy(tl_sandbox *sandbox) {
  if (sandbox && sandbox->L) lua_close(sandbox->L);
  free(sandbox);
}

tl_status tl_sandbox_call(tl_sandbox *sandbox, lua_CFunction function, void *argument, int64_t fuel, tl_error *error) {
  lua_State *L = sandbox->L;
  sandbox->fuel = sandbox->granted = fuel;
  lua_sethook(L, burn, LUA_MASKCOUNT, HOOK_INTERVAL);
  lua_pushcfunction(L, function);
  lua_pushlightuserdata(L, argument);
  int result = lua_pcall(L, 1, 0, 0);
  if (result == LUA_OK) return TL_OK;
  bool is_text = result != LUA_ERRMEM && lua_type(L, -1) == LUA_TSTRING;
  if (is_text) tl_describe(error, TL_BAD_POLICY, "%s", lua_tostring(L, -1));
  if (!is_text)
    tl_describe(error, TL_BAD_POLICY, "%s: %s", sandbox->path,
                result == LUA_ERRMEM ? "out of memory" : "an error with no message");
  lua_pop(L, 1);
  return TL_BAD_POLICY;
}

static void push_source(lua_State *L, const char *path) {
  luaL_Buffer buffer;
  char *bytes = luaL_buffinitsize(L, &buffer, SOURCE_MAX + 1);
  FILE *file = fopen(path, "rb");
  size_t size = file ? fread(bytes, 1, SOURCE_MAX + 1, file) : 0;
  int failure = !file || ferror(file) ? errno : 0;
  if (file) fclose(file);
  if (failure || size > SOURCE_MAX)
    lua_pushfstring(L, "%s: %s", path, failure ? strerror(failure) : "larger than 1 MiB"), lua_error(L);
  luaL_pushresultsize(&buffer, size);
}

void tl_sandbox_run_script(lua_State *L) {
  static const char *const allowed[] = {"assert", "error",  "ipairs", "math",     "next",     "pairs",
                                        "select", "string", "table",  "tonumber", "tostring", "type"};
  const char *path = sandbox_of(L)->path;
  push_source(L, path);
  size_t size;
  const char *source = lua_tolstring(L, -1, &size);
  size_t mark = strncmp(source, "\xEF\xBB\xBF", 3) ? 0 : 3;
  if (luaL_loadbufferx(L, source + mark, size - mark, lua_pushfstring(L, "@%s", path), "t") != LUA_OK) lua_error(L);
  lua_remove(L, -2);
  lua_newtable(L);
  for (size_t i = 0; i < sizeof allowed / sizeof *allowed; i++)
    lua_getglobal(L, allowed[i]), lua_setfield(L, -2, allowed[i]);
  lua_setupvalue(L, -2, 1);
  lua_call(L, 0, 1);
  lua_createtable(L, 1, 0);
  lua_createtable(L, 0, 2);
  lua_pushstring(L, path), lua_setfield(L, -2, "file");
  lua_pushvalue(L, -4), lua_setfield(L, -2, "source");
  lua_rawseti(L, -2, 1);
  lua_remove(L, -3);
}

void tl_sandbox_seal(lua_State *L) { (void)L; }

int64_t tl_sandbox_burnt(const tl_sandbox *sandbox) { return sandbox->granted - sandbox->fuel + 30; }

const char *tl_sandbox_file(const tl_sandbox *sandbox, size_t index) { return index ? NULL : sandbox->path; }

void tl_sandbox_push_trusted(lua_State *L, const char *name) {
  lua_pushcfunction(L, require_trusted);
  lua_pushstring(L, name);
  lua_call(L, 1, 1);
}
