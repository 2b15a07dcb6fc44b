#include "cli/native.h"

#include <errno.h>
#include <jansson.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sodium.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/utf8.h"
#include "cli/csv.h"
#include "lua/formats/formats.h"
#include "lua/schema.h"
#include "lua_support/embedded.h"
#include "uv/file.h"

enum { JSON_DEPTH_MAX = 8 };

static volatile sig_atomic_t was_interrupted, has_hangup;

static void note_interrupt(int number) {
  was_interrupted = 1;
  /* A second signal ends the process, in case the command never notices the first. */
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
  bool is_outermost = tl_lua_try_begin_callbacks(L, self->module);
  tl_host_reread_certificates(self->host);
  if (is_outermost) tl_lua_end_callbacks(L, self->module);
  return 0;
}

static int now(lua_State *L) { return lua_pushnumber(L, tl_now()), 1; }

static int has_terminal(lua_State *L) { return lua_pushboolean(L, isatty(STDIN_FILENO)), 1; }

/* What standard input has ready. A job in the background that read its terminal would be stopped. */
static int read_stdin(lua_State *L) {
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

static int create_folder(lua_State *L) {
  const char *path = luaL_checkstring(L, 1);
  return luaL_fileresult(L, !mkdir(path, 0777) || errno == EEXIST, path);
}

static int executable(lua_State *L) {
  char path[PATH_MAX];
  size_t size = sizeof path;
  int failure = uv_exepath(path, &size);
  if (failure) return luaL_error(L, "cannot tell where this program is: %s", uv_strerror(failure));
  return lua_pushlstring(L, path, size), 1;
}

static int embedded_files(lua_State *L) {
  const tl_script *const lists[] = {tl_starter_files, tl_inspector_files, tl_command_scripts};
  int list = luaL_checkoption(L, 1, NULL, (const char *[]){"starter", "inspector", "command", NULL});
  lua_newtable(L);
  for (const tl_script *file = lists[list]; file->name; file++)
    lua_pushlstring(L, (const char *)file->source, file->size), lua_setfield(L, -2, file->name);
  return 1;
}

static int sha256_base64(lua_State *L) {
  size_t size;
  const char *text = luaL_checklstring(L, 1, &size);
  unsigned char hash[crypto_hash_sha256_BYTES];
  char base64[2 * sizeof hash];
  crypto_hash_sha256(hash, (const unsigned char *)text, size);
  lua_pushstring(L, sodium_bin2base64(base64, sizeof base64, hash, sizeof hash, sodium_base64_VARIANT_ORIGINAL));
  return 1;
}

static int find_invalid_utf8(lua_State *L) {
  size_t size;
  const char *text = luaL_checklstring(L, 1, &size);
  size_t valid = tl_utf8_span((const uint8_t *)text, size);
  return valid == size ? lua_pushnil(L) : lua_pushinteger(L, (lua_Integer)valid + 1), 1;
}

static int check_policy(lua_State *L) {
  const char *path = luaL_checkstring(L, 1);
  bool is_guess = lua_toboolean(L, 3);
  const tl_schema *schema = tl_lua_to_schema(L, 2, "schema");
  tl_memory memory = {0};
  tl_bytes findings = {0};
  tl_error error;
  if (tl_policy_check(path, schema, is_guess, &memory, &findings, &error) != TL_OK)
    return tl_release(findings.items), tl_lua_decline(L, &error);
  lua_newtable(L);
  for (size_t at = 0, count = 0; at < findings.count; lua_rawseti(L, -2, (lua_Integer)++count))
    at += strlen(lua_pushstring(L, (const char *)findings.items + at)) + 1;
  tl_release(findings.items);
  return 1;
}

static int policy_files(lua_State *L) {
  const char *paths[TL_POLICY_PATHS_MAX];
  tl_lua_push_strings(L, paths, tl_policy_add_paths(tl_host_policy(tl_lua_host_of(L)), paths, 0));
  return 1;
}

static int box_integer(lua_State *L) {
  lua_Integer integer = luaL_checkinteger(L, 1);
  *(lua_Integer *)lua_newuserdatauv(L, sizeof integer, 0) = integer;
  return 1;
}

/* A whole float is written as an integer, since LuaJIT cannot tell the two apart. */
static json_t *number_to_json(lua_State *L, int index) {
  if (lua_isinteger(L, index)) return json_integer(lua_tointeger(L, index));
  double number = lua_tonumber(L, index);
  return number == trunc(number) && fabs(number) < 0x1p53 ? json_integer((json_int_t)number) : json_real(number);
}

/* Raises nothing, so that no JSON value leaks. What JSON cannot hold becomes null. */
static json_t *to_json(lua_State *L, int index, int depth) {
  json_t *json = NULL;
  if (lua_isboolean(L, index)) json = json_boolean(lua_toboolean(L, index));
  if (lua_type(L, index) == LUA_TNUMBER) json = number_to_json(L, index);
  if (lua_type(L, index) == LUA_TUSERDATA && lua_rawlen(L, index) == sizeof(lua_Integer))
    json = json_integer(*(const lua_Integer *)lua_touserdata(L, index));
  if (lua_type(L, index) == LUA_TSTRING) json = json_stringn(lua_tostring(L, index), lua_rawlen(L, index));
  if (!lua_istable(L, index) || depth == JSON_DEPTH_MAX || !lua_checkstack(L, 3)) return json ? json : json_null();
  lua_Integer length = (lua_Integer)lua_rawlen(L, index);
  json = length ? json_array() : json_object();
  for (lua_Integer i = 1; i <= length; i++, lua_pop(L, 1)) {
    lua_rawgeti(L, index, i);
    json_array_append_new(json, to_json(L, lua_gettop(L), depth + 1));
  }
  if (length) return json;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1))
    if (lua_type(L, -2) == LUA_TSTRING)
      json_object_set_new(json, lua_tostring(L, -2), to_json(L, lua_gettop(L), depth + 1));
  return json;
}

static int write_json(lua_State *L) {
  json_t *json = to_json(L, 1, 0);
  char *text = json_dumps(json, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY | JSON_REAL_PRECISION(10));
  json_decref(json);
  if (!text) return luaL_error(L, "out of memory");
  lua_pushstring(L, text);
  free(text);
  return 1;
}

static int game_limits(lua_State *L) {
  static const char *const names[] = {TL_LUA_GAME_LIMITS(TL_LUA_LIMIT_NAME)};
  tl_lua_push_strings(L, names, TL_COUNT(names));
  return 1;
}

int tl_open_native(lua_State *L) {
  static const luaL_Reg functions[] = {{"catch_interrupts", catch_interrupts},
                                       {"interrupted", interrupted},
                                       {"catch_hangups", catch_hangups},
                                       {"take_hangup", take_hangup},
                                       {"reread_certificates", reread_certificates},
                                       {"now", now},
                                       {"has_terminal", has_terminal},
                                       {"read_stdin", read_stdin},
                                       {"allow_open_files", allow_open_files},
                                       {"same_file", same_file},
                                       {"create_folder", create_folder},
                                       {"executable", executable},
                                       {"embedded_files", embedded_files},
                                       {"sha256_base64", sha256_base64},
                                       {"find_invalid_utf8", find_invalid_utf8},
                                       {"check_policy", check_policy},
                                       {"policy_files", policy_files},
                                       {"game_limits", game_limits},
                                       {"field_types", tl_lua_field_types},
                                       {"json", write_json},
                                       {"json_integer", box_integer},
                                       {"csv_rows", tl_lua_csv_rows},
                                       {"check_dialects", tl_lua_check_dialects},
                                       {"encode_line", tl_lua_encode_line},
                                       {"decode_line", tl_lua_decode_line},
                                       {NULL, NULL}};
  luaL_newlib(L, functions);
  tl_lua_add_bench(L);
  tl_lua_add_error_meter(L);
  tl_lua_add_files(L);
  tl_lua_add_output(L);
  return 1;
}
