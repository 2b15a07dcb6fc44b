#include "cli/native.h"

#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "cli/csv.h"
#include "uv/file.h"

#define CROWD "tidelock.crowd"

static volatile sig_atomic_t was_interrupted, has_hangup;

static void note_interrupt(int number) {
  was_interrupted = 1;
  /* A second one ends the process, in case the first is never looked at. */
  signal(number, SIG_DFL);
}

static int catch_interrupts(lua_State *L) {
  (void)L;
  signal(SIGINT, note_interrupt);
  signal(SIGTERM, note_interrupt);
  return 0;
}

static int interrupted(lua_State *L) { return lua_pushboolean(L, was_interrupted), 1; }

static void note_hangup(int number) {
  (void)number;
  has_hangup = 1;
}

static int catch_hangups(lua_State *L) {
  (void)L;
  signal(SIGHUP, note_hangup);
  return 0;
}

static int take_hangup(lua_State *L) {
  bool has_come = has_hangup;
  if (has_come) has_hangup = 0;
  return lua_pushboolean(L, has_come), 1;
}

static int reread_certificates(lua_State *L) {
  const tl_lua_host *self = tl_lua_check_host(L, 1);
  bool drives = tl_lua_begin_if_idle(L, self->module);
  tl_host_reread_certificates(self->host);
  if (drives) tl_lua_end_driving(L, self->module);
  return 0;
}

static int now(lua_State *L) { return lua_pushnumber(L, tl_now()), 1; }

static int has_terminal(lua_State *L) { return lua_pushboolean(L, isatty(STDIN_FILENO)), 1; }

/* What standard input has ready. A job in the background that read its terminal would be stopped. */
static int read_typed(lua_State *L) {
  char bytes[4096];
  pid_t foreground = tcgetpgrp(STDIN_FILENO);
  struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
  bool is_ready = (foreground < 0 || foreground == getpgrp()) && poll(&input, 1, 0) > 0 && input.revents & POLLIN;
  ssize_t size = is_ready ? read(STDIN_FILENO, bytes, sizeof bytes) : 0;
  return lua_pushlstring(L, bytes, size > 0 ? (size_t)size : 0), 1;
}

/* Raises the limit on open files toward the number wanted, and returns how many of them are allowed. */
static int allow_open_files(lua_State *L) {
  uint64_t limit = tl_open_files_allow((uint64_t)luaL_checkinteger(L, 1));
  return lua_pushinteger(L, limit < INT32_MAX ? (lua_Integer)limit : INT32_MAX), 1;
}

static int same_file(lua_State *L) {
  uv_stat_t a, b;
  bool both_exist = !tl_file_stat(luaL_checkstring(L, 1), &a) && !tl_file_stat(luaL_checkstring(L, 2), &b);
  return lua_pushboolean(L, both_exist && tl_file_is_same(&a, &b)), 1;
}

tl_crowd *tl_lua_check_crowd(lua_State *L, int index) { return luaL_checkudata(L, index, CROWD); }

static int crowd_create(lua_State *L) {
  tl_host *host = tl_lua_host_of(L);
  lua_Integer count = luaL_checkinteger(L, 2);
  luaL_argcheck(L, count > 0 && count <= tl_host_settings(host)->max_entities, 2, "out of range");
  lua_Integer moving = luaL_optinteger(L, 3, count);
  luaL_argcheck(L, moving >= 0 && moving <= count, 3, "out of range");
  double side = luaL_optnumber(L, 4, 0);
  tl_crowd *crowd = tl_lua_new_object(L, CROWD, sizeof(tl_crowd));
  tl_error error;
  return tl_crowd_scatter(crowd, (size_t)count, (size_t)moving, side, &error) == TL_OK &&
                 tl_crowd_spawn(crowd, host, &error) == TL_OK
             ? 1
             : tl_lua_fail(L, &error);
}

static int crowd_step(lua_State *L) {
  tl_crowd *crowd = tl_lua_check_crowd(L, 1);
  tl_error error;
  tl_crowd_move(crowd);
  return tl_crowd_publish(crowd, tl_lua_check_host(L, 2)->host, &error) == TL_OK ? 0 : tl_lua_fail(L, &error);
}

static int crowd_id(lua_State *L) {
  const tl_crowd *crowd = tl_lua_check_crowd(L, 1);
  lua_Integer number = luaL_checkinteger(L, 2);
  luaL_argcheck(L, number >= 1 && (size_t)number <= crowd->count, 2, "out of range");
  return lua_pushinteger(L, (lua_Integer)crowd->ids[number - 1]), 1;
}

static int crowd_release(lua_State *L) { return tl_crowd_destroy(tl_lua_check_crowd(L, 1)), 0; }

static int game_limits(lua_State *L) {
  static const char *const names[] = {TL_LUA_GAME_LIMITS(TL_LUA_LIMIT_NAME)};
  lua_newtable(L);
  for (size_t i = 0; i < TL_COUNT(names); i++) lua_pushstring(L, names[i]), lua_rawseti(L, -2, (lua_Integer)i + 1);
  return 1;
}

int tl_open_native(lua_State *L) {
  static const luaL_Reg functions[] = {{"catch_interrupts", catch_interrupts},
                                       {"interrupted", interrupted},
                                       {"catch_hangups", catch_hangups},
                                       {"take_hangup", take_hangup},
                                       {"reread_certificates", reread_certificates},
                                       {"queue_output", tl_lua_queue_output},
                                       {"write_output", tl_lua_write_output},
                                       {"now", now},
                                       {"csv_rows", tl_lua_csv_rows},
                                       {"game_limits", game_limits},
                                       {"check_dialects", tl_lua_check_dialects},
                                       {"has_terminal", has_terminal},
                                       {"read_typed", read_typed},
                                       {"allow_open_files", allow_open_files},
                                       {"same_file", same_file},
                                       {"crowd", crowd_create},
                                       {"json", tl_lua_json},
                                       {"json_integer", tl_lua_json_integer},
                                       {"bench", tl_lua_bench},
                                       {"encode_line", tl_lua_encode_line},
                                       {"decode_line", tl_lua_decode_line},
                                       {NULL, NULL}};
  tl_lua_define(L, CROWD, (const luaL_Reg[]){{"step", crowd_step}, {"id", crowd_id}, {NULL, NULL}}, crowd_release);
  luaL_newlib(L, functions);
  tl_lua_add_workbench(L);
  tl_lua_add_files(L);
  tl_lua_add_gauge(L);
  return 1;
}
