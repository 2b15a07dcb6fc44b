/* Runs a Lua script with an argument, on a disk that it controls:
     disk("stuck"), disk("failing") or disk("well")   writes and syncs wait, syncs fail, or all goes on
     unsynced()                                       the bytes written since the last sync */
#include <stdatomic.h>
#include <stdio.h>
#include <uv.h>

#include "../../../support/wrap.h"
#include "lua/module.h"

enum { WELL, STUCK, FAILING };

static atomic_int condition;
static atomic_long unsynced_bytes;

static void wait_while_stuck(void) {
  while (condition == STUCK) uv_sleep(1);
}

WRAP(int, uv_fs_write, uv_loop_t *loop, uv_fs_t *request, uv_file file, const uv_buf_t *buffers, unsigned count,
     int64_t offset, uv_fs_cb done) {
  wait_while_stuck();
  int wrote = REAL(uv_fs_write)(loop, request, file, buffers, count, offset, done);
  unsynced_bytes += wrote;
  return wrote;
}

WRAP(int, uv_fs_fsync, uv_loop_t *loop, uv_fs_t *request, uv_file file, uv_fs_cb done) {
  (void)loop, (void)request, (void)file, (void)done;
  wait_while_stuck();
  if (condition == FAILING) return UV_EIO;
  unsynced_bytes = 0;
  return 0;
}

static int disk(lua_State *L) {
  condition = luaL_checkoption(L, 1, NULL, (const char *[]){"well", "stuck", "failing", NULL});
  return 0;
}

static int unsynced(lua_State *L) { return lua_pushinteger(L, unsynced_bytes), 1; }

int main(int count, char **arguments) {
  lua_State *L = count == 3 ? luaL_newstate() : NULL;
  if (!L) return 2;
  luaL_openlibs(L);
  luaL_requiref(L, "tidelock", luaopen_tidelock, false);
  lua_register(L, "disk", disk);
  lua_register(L, "unsynced", unsynced);
  bool has_failed = luaL_loadfile(L, arguments[1]) || (lua_pushstring(L, arguments[2]), lua_pcall(L, 1, 0, 0));
  if (has_failed) fprintf(stderr, "%s\n", lua_tostring(L, -1));
  condition = WELL;
  lua_close(L);
  return has_failed;
}
