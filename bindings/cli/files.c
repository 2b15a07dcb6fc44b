/* What the commands need to write files. */
#include <sys/stat.h>

#include "cli/native.h"
#include "cli/whole_file.h"

#define WHOLE_FILE "tidelock.whole_file"

/* libuv's codes are negated errno values, so the words are those of Lua's own file calls. */
static int push_result(lua_State *L, int failure) {
  if (!failure) return lua_pushboolean(L, true), 1;
  lua_pushnil(L), lua_pushstring(L, strerror(-failure)), lua_pushboolean(L, failure == UV_EEXIST);
  return 3;
}

static int file_size(lua_State *L) {
  uv_stat_t status;
  int failure = tl_file_stat(luaL_checkstring(L, 1), &status);
  if (failure || !S_ISREG(status.st_mode)) return 0;
  return lua_pushnumber(L, (lua_Number)status.st_size), 1;
}

static int check_writable(lua_State *L) {
  char target[PATH_MAX];
  int failure = tl_whole_file_check(luaL_checkstring(L, 1), target);
  return failure ? push_result(L, failure) : (lua_pushstring(L, target), 1);
}

static int open_whole_file(lua_State *L) {
  static const char *const modes[] = {"replace", "new", "secret", "scratch", NULL};
  const char *path = luaL_checkstring(L, 1);
  tl_whole_file_mode mode = (tl_whole_file_mode)luaL_checkoption(L, 2, NULL, modes);
  int failure = tl_whole_file_open(tl_lua_new_object(L, WHOLE_FILE, sizeof(tl_whole_file)), path, mode);
  return failure ? push_result(L, failure) : 1;
}

static tl_whole_file *check_open(lua_State *L) {
  tl_whole_file *self = luaL_checkudata(L, 1, WHOLE_FILE);
  if (!self->is_stream && !*self->temporary.path) luaL_error(L, "the file is closed");
  return self;
}

static int file_write(lua_State *L) {
  size_t size;
  const char *text = luaL_checklstring(L, 2, &size);
  return push_result(L, tl_whole_file_write(check_open(L), text, size));
}

static int file_finish(lua_State *L) { return push_result(L, tl_whole_file_finish(check_open(L))); }
static int file_temporary(lua_State *L) { return lua_pushstring(L, check_open(L)->temporary.path), 1; }
static int file_close(lua_State *L) { return tl_whole_file_close(luaL_checkudata(L, 1, WHOLE_FILE)), 0; }

void tl_lua_add_files(lua_State *L) {
  static const luaL_Reg methods[] = {{"write", file_write},
                                     {"finish", file_finish},
                                     {"temporary", file_temporary},
                                     {"close", file_close},
                                     {NULL, NULL}};
  static const luaL_Reg functions[] = {
      {"file_size", file_size}, {"check_writable", check_writable}, {"open_whole_file", open_whole_file}, {NULL, NULL}};
  tl_lua_define(L, WHOLE_FILE, methods, file_close);
  lua_pop(L, 1);
  luaL_setfuncs(L, functions, 0);
}
