/* The `tidelock` command: a Lua state that runs scripts/cli/main.lua. */
#include <fcntl.h>
#include <unistd.h>

#include "cli/native.h"
#include "lua/module.h"
#include "lua_support/embedded.h"

static int run(lua_State *L) {
  char **arguments = lua_touserdata(L, 1);
  luaL_openlibs(L);
  luaL_requiref(L, "tidelock", luaopen_tidelock, false);
  lua_newtable(L);
  tl_lua_add_private(L, tl_command_scripts);
  tl_lua_add_private(L, tl_policy_scripts);
  lua_pushcfunction(L, tl_open_native), lua_call(L, 0, 1), lua_setfield(L, -2, "cli.native");
  tl_lua_require_private(L, -1, "cli.main");
  lua_newtable(L);
  for (int i = 1; arguments[0] && arguments[i]; i++) lua_pushstring(L, arguments[i]), lua_rawseti(L, -2, i);
  lua_call(L, 1, 1);
  return 1;
}

static void print_failure(const char *cause) {
  const char *parts[] = {"tidelock: ", cause, "\n"};
  for (size_t i = 0; i < TL_COUNT(parts); i++) tl_output_write(STDERR_FILENO, parts[i], strlen(parts[i]));
}

/* Opens /dev/null in place of each closed standard stream, or a socket or a recording would take its descriptor and get
 * the log. It is read-only, so writes still fail. */
static void fill_standard_streams(void) {
  int file;
  do file = open("/dev/null", O_RDONLY);
  while (file >= 0 && file <= STDERR_FILENO);
  if (file >= 0) close(file);
}

int main(int count, char **arguments) {
  (void)count;
  fill_standard_streams();
  lua_State *L = luaL_newstate();
  if (!L) return print_failure("out of memory"), 1;
  lua_pushcfunction(L, run);
  lua_pushlightuserdata(L, arguments);
  bool has_failed = lua_pcall(L, 1, 1, 0) != LUA_OK;
  if (has_failed) print_failure(lua_isstring(L, -1) ? lua_tostring(L, -1) : "unknown error");
  int status = has_failed ? 1 : (int)lua_tointeger(L, -1);
  lua_close(L);
  if (!has_failed && tl_output_has_lost_results()) return print_failure("standard output could not be written"), 1;
  return status;
}
