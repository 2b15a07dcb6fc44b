/* Reads and runs the policy, and the files that it requires from its own folder. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/sandbox/state.h"
#include "uv/file.h"

enum { NAME_SIZE_MAX = 200, PIECE_SIZE = 1024, LOOKUP_FUEL = 50, OPEN_FUEL = 5000 };

/* Keys in the registry. SOURCES is a list of { file, source, result }. RESULTS has each file's { result } by its path,
 * and that table is empty while the file loads. */
static const char SOURCES[] = "policy.sources", RESULTS[] = "policy.results";

static const char *read_open_file(const tl_sandbox *sandbox, int file, char *bytes, size_t room, size_t *size) {
  struct stat status;
  if (fstat(file, &status)) return strerror(errno);
  if (!S_ISREG(status.st_mode)) return S_ISDIR(status.st_mode) ? strerror(EISDIR) : "not a regular file";
  for (ssize_t got; (got = read(file, bytes + *size, room + 1 - *size));) {
    if (got < 0 && errno != EINTR) return strerror(errno);
    if (got > 0) *size += (size_t)got;
    if (*size > room) return sandbox->source_size ? sandbox->files_too_large : sandbox->file_too_large;
  }
  return NULL;
}

void tl_sandbox_give_files(tl_sandbox *sandbox, const tl_policy_file *files, size_t count) {
  TL_ASSERT(!sandbox->source_size);
  sandbox->given = files, sandbox->given_count = count;
}

static const char *read_given(const tl_sandbox *sandbox, const char *path, char *bytes, size_t room, size_t *size) {
  for (const tl_policy_file *file = sandbox->given; file < sandbox->given + sandbox->given_count; file++) {
    if (strcmp(file->name, path) != 0) continue;
    if (file->size > room) return sandbox->files_too_large;
    return memcpy(bytes, file->source, *size = file->size), NULL;
  }
  return "it is not in the recording";
}

static const char *read_file(const tl_sandbox *sandbox, const char *path, char *bytes, size_t room, size_t *size) {
  int file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC); /* A pipe must not make it wait. */
  const char *failure = file < 0 ? strerror(errno) : read_open_file(sandbox, file, bytes, room, size);
  if (file >= 0) close(file);
  return failure;
}

/* Pushes the file's text, or returns what is wrong. An allocation may raise, so none is made while the file is open. */
static const char *push_source(lua_State *L, const char *path) {
  tl_sandbox *sandbox = tl_sandbox_of(L);
  TL_ASSERT(sandbox->source_size <= sandbox->limits.source && !sandbox->is_sealed);
  size_t room = sandbox->limits.source - sandbox->source_size, size = 0;
  sandbox->meter.is_trusted = true;
  if (TL_LUAJIT) tl_meter_make_room(L, room);
  luaL_Buffer buffer;
  char *bytes = luaL_buffinitsize(L, &buffer, room + 1);
  const char *failure =
      sandbox->given ? read_given(sandbox, path, bytes, room, &size) : read_file(sandbox, path, bytes, room, &size);
  luaL_pushresultsize(&buffer, failure ? 0 : size);
  sandbox->meter.is_trusted = false;
  tl_meter_burn(L, (double)size);
  if (!failure) sandbox->source_size += size;
  return failure;
}

typedef struct unparsed_source {
  const char *bytes;
  size_t size;
} unparsed_source;

/* Feeds the parser in pieces, to check the clock: no hook fires in the parser, and some sources take quadratic time. */
static const char *read_piece(lua_State *L, void *context, size_t *size) {
  unparsed_source *rest = context;
  tl_meter_check_clock(L);
  const char *piece = rest->bytes;
  *size = rest->size < PIECE_SIZE ? rest->size : PIECE_SIZE;
  rest->bytes += *size, rest->size -= *size;
  return piece;
}

/* Under LuaJIT the name is kept alive, as the meter's `last_line` may outlast the chunk. */
static const char *push_chunk_name(lua_State *L, const char *path) {
  const char *name = lua_pushfstring(L, "@%s", path);
  if (TL_LUAJIT) lua_pushboolean(L, true), lua_setfield(L, LUA_REGISTRYINDEX, name);
  return name;
}

/* Replaces the source on top of the stack with its function. */
static void compile(lua_State *L, const char *path) {
  unparsed_source rest;
  rest.bytes = lua_tolstring(L, -1, &rest.size);
  if (!strncmp(rest.bytes, "\xEF\xBB\xBF", 3)) rest.bytes += 3, rest.size -= 3;
  const unparsed_source whole = rest;
  const char *problem = tl_source_check_format(whole.bytes, whole.size);
  int line = 1;
  char words[TL_REFUSAL_MAX];
  if (TL_LUAJIT && !problem) problem = tl_source_check_luajit(whole.bytes, whole.size, &line, words);
  if (problem) lua_pushfstring(L, "%s:%d: %s", path, line, problem);
  if (problem || lua_load(L, read_piece, &rest, push_chunk_name(L, path), "t") != LUA_OK) {
    const char *advice = tl_source_find_lookalike(whole.bytes, whole.size, lua_tostring(L, -1));
    if (advice) lua_pushfstring(L, "%s: this line has %s", lua_tostring(L, -1), advice);
    tl_sandbox_of(L)->is_syntax_error = true, lua_error(L);
  }
  tl_environment_push(L), tl_lua_set_globals(L);
  lua_replace(L, -3), lua_pop(L, 1);
}

/* Replaces the source on top of the stack with what it returns. */
static void run_source(lua_State *L, const char *path) {
  int source = lua_gettop(L);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, SOURCES);
  lua_createtable(L, 0, 3);
  int record = lua_gettop(L);
  lua_pushstring(L, path), lua_setfield(L, -2, "file");
  lua_pushvalue(L, source), lua_setfield(L, -2, "source");
  lua_pushvalue(L, record), lua_rawseti(L, record - 1, (lua_Integer)lua_rawlen(L, record - 1) + 1);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, RESULTS);
  lua_newtable(L);
  lua_pushvalue(L, -1), lua_setfield(L, -3, path);
  lua_pushvalue(L, source);
  compile(L, path);
  lua_call(L, 0, 1);
  lua_copy(L, -1, source);
  if (lua_isnil(L, -1)) lua_pop(L, 1), lua_pushboolean(L, true);
  lua_pushvalue(L, -1), lua_setfield(L, record, "result");
  lua_rawseti(L, -2, 1);
  lua_settop(L, source);
}

void tl_sandbox_run_script(lua_State *L) {
  tl_sandbox *sandbox = tl_sandbox_of(L);
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  const char *path = sandbox->files[0], *failure = push_source(L, path);
  if (failure) lua_pushfstring(L, "%s: %s", path, failure), lua_error(L);
  run_source(L, path);
  sandbox->meter.is_trusted = sandbox->meter.has_trusted_code;
  lua_getfield(L, LUA_REGISTRYINDEX, SOURCES);
}

/* The keys are strings that the state holds already, so nothing here allocates. */
bool tl_sandbox_source(tl_sandbox *sandbox, size_t index, tl_policy_file *file) {
  lua_State *L = sandbox->L;
  int top = lua_gettop(L);
  bool exists = lua_getfield(L, LUA_REGISTRYINDEX, SOURCES) == LUA_TTABLE &&
                lua_rawgeti(L, -1, (lua_Integer)index + 1) == LUA_TTABLE;
  if (exists) {
    lua_getfield(L, -1, "file"), lua_getfield(L, -2, "source");
    file->name = lua_tostring(L, -2) + tl_folder_size(sandbox->files[0]);
    file->source = lua_tolstring(L, -1, &file->size);
  }
  lua_settop(L, top);
  return exists;
}

static const char *check_name(lua_State *L) {
  static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
  size_t size;
  const char *name = luaL_checklstring(L, 1, &size);
  if (!size || size > NAME_SIZE_MAX || strspn(name, allowed) != size || *name == '.' || name[size - 1] == '.' ||
      strstr(name, ".."))
    luaL_error(L, "require takes a name such as \"shared.tiers\", for shared/tiers.lua in the policy's folder");
  return name;
}

static void remember_path(lua_State *L, const char *path) {
  tl_sandbox *sandbox = tl_sandbox_of(L);
  for (size_t i = 0; i < sandbox->file_count; i++)
    if (!strcmp(sandbox->files[i], path)) return;
  if (sandbox->file_count == TL_SANDBOX_FILES_MAX) luaL_error(L, "a policy may have %d files", TL_SANDBOX_FILES_MAX);
  char *copy = tl_copy_string(sandbox->limits.allocator, path);
  if (!copy) tl_meter_stop(L, "out of memory");
  sandbox->files[sandbox->file_count++] = copy;
}

/* Follows the links in `path`, or returns what is wrong. */
static const char *resolve_within(const char *folder, const char *path, char resolved[PATH_MAX]) {
  char root[PATH_MAX];
  if (!realpath(*folder ? folder : ".", root) || !realpath(path, resolved)) return strerror(errno);
  size_t size = root[1] ? strlen(root) : 0;
  return !strncmp(resolved, root, size) && resolved[size] == '/' ? NULL : "it leads out of the policy's folder";
}

static int require_file(lua_State *L) {
  const tl_sandbox *sandbox = tl_sandbox_of(L);
  const char *name = check_name(L), *policy = sandbox->files[0];
  tl_meter_burn(L, LOOKUP_FUEL);
  const char *folder = lua_pushlstring(L, policy, tl_folder_size(policy));
  const char *path = lua_pushfstring(L, "%s%s.lua", folder, luaL_gsub(L, name, ".", "/"));
  luaL_getsubtable(L, LUA_REGISTRYINDEX, RESULTS);
  if (lua_getfield(L, -1, path) == LUA_TTABLE) {
    if (lua_rawgeti(L, -1, 1) != LUA_TNIL) return 1;
    return luaL_error(L, "cannot require \"%s\": it has not finished loading (do files require each other?)", name);
  }
  if (sandbox->is_sealed) return luaL_error(L, "a rule may not require \"%s\": do that at the top of the file", name);
  tl_meter_burn(L, OPEN_FUEL);
  remember_path(L, path);
  char *resolved = lua_newuserdatauv(L, PATH_MAX, 0); /* Requires nest, and a thread's C stack may be small. */
  const char *failure = sandbox->given ? NULL : resolve_within(folder, path, resolved);
  if (!failure) failure = push_source(L, sandbox->given ? path : resolved);
  if (failure) return luaL_error(L, "cannot require \"%s\": %s: %s", name, path, failure);
  run_source(L, path);
  if (lua_isnil(L, -1)) lua_pushboolean(L, true);
  return 1;
}

void tl_files_open(lua_State *L) {
  tl_environment_push_values(L);
  lua_pushcfunction(L, require_file), lua_setfield(L, -2, "require");
}
