/* The files that commands write, for Lua. Each is written whole or not at all: to a temporary file beside it, which is
 * synced and then takes its name. Temporary files belong to the main thread, and are removed even when a signal ends
 * the command. Failures are libuv's codes. */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/native.h"
#include "uv/file.h"

#define WHOLE_FILE "tidelock.whole_file"

enum { LINKS_MAX = 40, COPY_BYTES = 1 << 16 };

typedef struct temporary_file {
  struct temporary_file *next;
  uv_file file;
  char path[PATH_MAX]; /* empty while there is none */
} temporary_file;

typedef enum whole_file_mode {
  MODE_REPLACE, /* keeps a file's mode and owner, follows symlinks, and writes straight to a pipe or device */
  MODE_NEW,     /* fails with UV_EEXIST if the name is taken */
  MODE_SECRET,  /* as NEW, but follows symlinks and replaces an empty file; only its owner can read it */
  MODE_SCRATCH  /* has no target, and is read at the temporary's path until it is closed */
} whole_file_mode;

typedef struct whole_file {
  whole_file_mode mode;
  temporary_file temporary;
  bool is_stream;
  uv_file stream;
  char target[PATH_MAX];
} whole_file;

static const int FATAL_SIGNALS[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, SIGXCPU, SIGXFSZ};

static temporary_file *_Atomic temporaries;
static struct sigaction earlier_actions[TL_COUNT(FATAL_SIGNALS)];

/* Defers the signals that would end the command, during steps that must all be taken. Gives the mask to restore. */
static sigset_t hold_signals(void) {
  sigset_t fatal, before;
  sigemptyset(&fatal);
  for (size_t i = 0; i < TL_COUNT(FATAL_SIGNALS); i++) sigaddset(&fatal, FATAL_SIGNALS[i]);
  pthread_sigmask(SIG_BLOCK, &fatal, &before);
  return before;
}

static void restore_signals(const sigset_t *before) { pthread_sigmask(SIG_SETMASK, before, NULL); }

static void remove_all_and_end(int number) {
  for (const temporary_file *temporary = temporaries; temporary; temporary = temporary->next) unlink(temporary->path);
  signal(number, SIG_DFL);
  raise(number);
}

/* A signal that is already caught or ignored is left alone. The limit on a file's size becomes an error like a full
 * disk. */
static void catch_fatal_signals(void) {
  for (size_t i = 0; i < TL_COUNT(FATAL_SIGNALS); i++) {
    struct sigaction action = {.sa_handler = FATAL_SIGNALS[i] == SIGXFSZ ? SIG_IGN : remove_all_and_end};
    sigaction(FATAL_SIGNALS[i], NULL, &earlier_actions[i]);
    if (earlier_actions[i].sa_handler == SIG_DFL) sigaction(FATAL_SIGNALS[i], &action, NULL);
  }
}

static int choose_path(char path[PATH_MAX], const char *neighbour) {
  uint64_t random;
  size_t size = neighbour ? tl_folder_size(neighbour) : PATH_MAX - 1;
  int failure = uv_random(NULL, NULL, &random, sizeof random, 0, NULL);
  if (!failure && !neighbour) failure = uv_os_tmpdir(path, &size);
  if (failure) return failure;
  if (neighbour)
    memcpy(path, neighbour, size);
  else
    path[size++] = '/';
  size_t room = PATH_MAX - size;
  return (size_t)snprintf(path + size, room, ".tidelock-%016" PRIx64, random) < room ? 0 : UV_ENAMETOOLONG;
}

/* Creates a file in the folder of `neighbour`, or with NULL in the system's. `self` must not move until its removal. */
static int create_temporary(temporary_file *self, const char *neighbour, int mode) {
  TL_ASSERT(!*self->path);
  sigset_t before = hold_signals();
  int failure = choose_path(self->path, neighbour);
  self->file = failure ? failure : TL_FS(open, self->path, UV_FS_O_RDWR | UV_FS_O_CREAT | UV_FS_O_EXCL, mode);
  if (self->file < 0) {
    *self->path = 0;
  } else {
    if (!temporaries) catch_fatal_signals();
    self->next = temporaries;
    temporaries = self;
  }
  restore_signals(&before);
  return self->file < 0 ? self->file : 0;
}

static void remove_temporary(temporary_file *self) {
  if (!*self->path) return;
  TL_ASSERT(temporaries && self->file >= 0);
  sigset_t before = hold_signals();
  TL_FS(close, self->file);
  TL_FS(unlink, self->path);
  if (temporaries == self) temporaries = self->next;
  for (temporary_file *other = temporaries; other; other = other->next)
    if (other->next == self) other->next = self->next;
  *self->path = 0;
  for (size_t i = 0; !temporaries && i < TL_COUNT(FATAL_SIGNALS); i++)
    sigaction(FATAL_SIGNALS[i], &earlier_actions[i], NULL);
  restore_signals(&before);
}

static int join(char path[PATH_MAX], size_t at, const char *rest) {
  TL_ASSERT(at < PATH_MAX);
  return (size_t)snprintf(path + at, PATH_MAX - at, "%s", rest) < PATH_MAX - at ? 0 : UV_ENAMETOOLONG;
}

/* Unlike realpath, it also follows a link to a file that has yet to be made. */
static int follow_links(char path[PATH_MAX]) {
  for (int links = 0; links < LINKS_MAX; links++) {
    uv_fs_t request;
    bool is_link = !uv_fs_readlink(NULL, &request, path, NULL);
    const char *next = request.ptr;
    int failure = is_link ? join(path, *next == '/' ? 0 : tl_folder_size(path), next) : 0;
    uv_fs_req_cleanup(&request);
    if (!is_link || failure) return failure;
  }
  return UV_ELOOP;
}

/* Standard output or error, if either goes to that file; otherwise 0. Replacing the file would cut that stream off. */
static uv_file standard_stream(const uv_stat_t *status) {
  uv_stat_t standard;
  for (uv_file file = STDOUT_FILENO; file <= STDERR_FILENO; file++)
    if (!tl_file_fstat(file, &standard) && tl_file_is_same(status, &standard)) return file;
  return 0;
}

/* Leaves `old` zeroed if there is no such file yet, and the target empty if it is a stream. */
static int find_target(whole_file *self, const char *path, uv_stat_t *old) {
  int failure = tl_file_stat(path, old);
  if (failure && (failure != UV_ENOENT || !*path)) return failure;
  if (S_ISDIR(old->st_mode)) return UV_EISDIR;
  if (!failure && standard_stream(old)) return 0;
  if (!failure) {
    failure = TL_FS(access, path, W_OK);
    if (failure || !S_ISREG(old->st_mode)) return failure;
  }
  if ((failure = join(self->target, 0, path)) || (failure = follow_links(self->target))) return failure;
  uv_stat_t found;
  tl_file_stat(self->target, &found);
  if (old->st_mode && !tl_file_is_same(old, &found)) *self->target = 0; /* /dev/fd/N, of a file that has no name */
  return 0;
}

static bool is_refusal(int failure) { return failure == UV_EACCES || failure == UV_EPERM || failure == UV_EROFS; }

static int open_temporary(whole_file *self, const uv_stat_t *old) {
  bool is_secret = self->mode == MODE_SECRET;
  int failure = create_temporary(&self->temporary, self->target, is_secret || old->st_mode ? 0600 : 0666);
  if (!old->st_mode) return failure;
  if (is_refusal(failure)) return create_temporary(&self->temporary, NULL, 0600);
  if (failure) return failure;
  /* Only root may give a file away, and some file systems have no modes. */
  uv_file file = self->temporary.file;
  if (TL_FS(fchown, file, (uv_uid_t)old->st_uid, (uv_gid_t)old->st_gid))
    TL_FS(fchown, file, (uv_uid_t)-1, (uv_gid_t)old->st_gid);
  if (!is_secret) TL_FS(fchmod, file, (int)(old->st_mode & 0777));
  return 0;
}

/* Nothing shows at the path until the file is finished. */
static int open_file(whole_file *self, const char *path, whole_file_mode mode) {
  *self = (whole_file){.mode = mode};
  if (mode == MODE_SCRATCH) return create_temporary(&self->temporary, NULL, 0600);
  uv_stat_t old = {0};
  int failure = mode == MODE_NEW ? join(self->target, 0, path) : find_target(self, path, &old);
  if (failure) return failure;
  if (*self->target) return open_temporary(self, &old);
  if (mode != MODE_REPLACE) return UV_EEXIST;
  self->stream = standard_stream(&old);
  if (!self->stream) self->stream = TL_FS(open, path, UV_FS_O_WRONLY | UV_FS_O_TRUNC | UV_FS_O_NOCTTY, 0);
  self->is_stream = self->stream >= 0;
  return self->is_stream ? 0 : self->stream;
}

static int copy_range(uv_file from, uv_file to, uint64_t at, uint64_t end) {
  char bytes[COPY_BYTES];
  while (at < end) {
    uv_buf_t buffer = uv_buf_init(bytes, (unsigned)(end - at < sizeof bytes ? end - at : sizeof bytes));
    int got = TL_FS(read, from, &buffer, 1, (int64_t)at);
    if (got <= 0) return got ? got : UV_EIO;
    int failure = tl_file_write(to, bytes, (size_t)got, (int64_t)at);
    if (failure) return failure;
    at += (uint64_t)got;
  }
  return 0;
}

/* The file grows first, so that a full disk is met while the old contents can still be kept. */
static int copy_over(const whole_file *self, uv_file to) {
  uv_file from = self->temporary.file;
  uv_stat_t old, fresh;
  int failure;
  if ((failure = tl_file_fstat(to, &old)) || (failure = tl_file_fstat(from, &fresh))) return failure;
  if (self->mode == MODE_SECRET) TL_FS(fchmod, to, 0600);
  failure = copy_range(from, to, old.st_size, fresh.st_size);
  if (failure) return TL_FS(ftruncate, to, (int64_t)old.st_size), failure;
  failure = copy_range(from, to, 0, old.st_size < fresh.st_size ? old.st_size : fresh.st_size);
  if (!failure) failure = TL_FS(ftruncate, to, (int64_t)fresh.st_size);
  return failure ? failure : tl_file_sync(to);
}

/* A file that is mounted by itself, or whose folder is read-only, can only be written in place. */
static int replace(const whole_file *self) {
  TL_ASSERT(*self->target && !self->is_stream);
  int failure = TL_FS(rename, self->temporary.path, self->target);
  if (failure != UV_EBUSY && failure != UV_EXDEV && !is_refusal(failure)) return failure;
  uv_file file = TL_FS(open, self->target, UV_FS_O_WRONLY, 0);
  if (file < 0) return failure;
  failure = copy_over(self, file);
  TL_FS(close, file);
  return failure;
}

/* Of two processes that find the same empty file, the second to get its lock finds it filled or replaced. */
static int replace_empty(const whole_file *self, int flags) {
  uv_file file = TL_FS(open, self->target, UV_FS_O_WRONLY | UV_FS_O_CREAT | flags, 0600);
  if (file < 0) return file;
  while (flock(file, LOCK_EX) && errno == EINTR) continue;
  uv_stat_t locked, named;
  int failure;
  if (!(failure = tl_file_fstat(file, &locked)) && !(failure = tl_file_stat(self->target, &named)))
    failure = tl_file_is_same(&locked, &named) && !named.st_size ? replace(self) : UV_EEXIST;
  TL_FS(close, file);
  return failure;
}

/* Unlike a rename, a link takes no name that is in use. Where there are no links, an empty file holds the name. */
static int link_new(const whole_file *self) {
  TL_ASSERT(self->mode == MODE_NEW || self->mode == MODE_SECRET);
  int failure = TL_FS(link, self->temporary.path, self->target);
  if (failure && self->mode == MODE_SECRET) return replace_empty(self, 0);
  return failure && failure != UV_EEXIST ? replace_empty(self, UV_FS_O_EXCL) : failure;
}

static int finish_file(whole_file *self) {
  if (!*self->target) return 0;
  int failure = tl_file_sync(self->temporary.file);
  if (failure) return failure;
  sigset_t before = hold_signals();
  failure = self->mode == MODE_REPLACE ? replace(self) : link_new(self);
  remove_temporary(&self->temporary);
  restore_signals(&before);
  if (!failure) tl_file_sync_folder(self->target);
  return failure;
}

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

/* Tries a temporary file with one byte, as the disk may be full already. The path itself is left as it is. */
static int check_writable(lua_State *L) {
  whole_file trial = {0};
  uv_stat_t old;
  int failure = find_target(&trial, luaL_checkstring(L, 1), &old);
  if (!failure && *trial.target) failure = open_temporary(&trial, &old);
  if (!failure && *trial.target) failure = tl_file_write(trial.temporary.file, "", 1, -1);
  remove_temporary(&trial.temporary);
  return failure ? push_result(L, failure) : (lua_pushstring(L, trial.target), 1);
}

static int open_whole_file(lua_State *L) {
  static const char *const modes[] = {"replace", "new", "secret", "scratch", NULL};
  const char *path = luaL_checkstring(L, 1);
  whole_file_mode mode = (whole_file_mode)luaL_checkoption(L, 2, NULL, modes);
  int failure = open_file(tl_lua_new_object(L, WHOLE_FILE, sizeof(whole_file)), path, mode);
  return failure ? push_result(L, failure) : 1;
}

static whole_file *check_open(lua_State *L) {
  whole_file *self = luaL_checkudata(L, 1, WHOLE_FILE);
  if (!self->is_stream && !*self->temporary.path) luaL_error(L, "the file is closed");
  return self;
}

static int file_write(lua_State *L) {
  size_t size;
  const char *text = luaL_checklstring(L, 2, &size);
  const whole_file *self = check_open(L);
  return push_result(L, tl_file_write(self->is_stream ? self->stream : self->temporary.file, text, size, -1));
}

static int file_finish(lua_State *L) { return push_result(L, finish_file(check_open(L))); }
static int file_temporary(lua_State *L) { return lua_pushstring(L, check_open(L)->temporary.path), 1; }

static int file_close(lua_State *L) {
  whole_file *self = luaL_checkudata(L, 1, WHOLE_FILE);
  if (self->is_stream && self->stream > STDERR_FILENO) TL_FS(close, self->stream);
  self->is_stream = false;
  remove_temporary(&self->temporary);
  return 0;
}

void tl_lua_add_files(lua_State *L) {
  static const luaL_Reg methods[] = {{"write", file_write},
                                     {"finish", file_finish},
                                     {"temporary", file_temporary},
                                     {"close", file_close},
                                     {NULL, NULL}};
  static const luaL_Reg functions[] = {
      {"file_size", file_size}, {"check_writable", check_writable}, {"open_whole_file", open_whole_file}, {NULL, NULL}};
  tl_lua_define(L, &(tl_lua_type){WHOLE_FILE, methods, .close = file_close});
  luaL_setfuncs(L, functions, 0);
}
