/* Standard output and error for a command that must outlive their readers, and never wait for them. A thread does the
 * waiting: O_NONBLOCK would also be set for every other process that shares the pipe or the terminal. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/native.h"
#include "uv/file.h"
#include "uv/thread.h"

enum { WAITING_BYTES_MAX = 4 << 20, WRITE_BYTES_MAX = 16 << 10, RETRY_MILLISECONDS = 10 };

#define EXIT_TIMEOUT_NANOSECONDS 1000000000U

typedef struct queued_text {
  struct queued_text *next;
  size_t size;
  char bytes[];
} queued_text;

typedef struct output_writer {
  int descriptor;
  uv_thread_t thread;
  uv_mutex_t lock;
  uv_cond_t has_work, has_progress;
  queued_text *first, *last;
  size_t waiting;
  bool is_full; /* stays set until the queue is empty, so that a slow reader gets few gaps */
} output_writer;

/* By descriptor. With NULL, stdio writes as usual. */
static output_writer *writers[STDERR_FILENO + 1];
static bool is_output_a_log;

/* The text is lost if the reader has gone. */
static void write_text(output_writer *self, const queued_text *item) {
  for (size_t done = 0; done < item->size;) {
    size_t rest = item->size - done;
    ssize_t wrote = write(self->descriptor, item->bytes + done, rest < WRITE_BYTES_MAX ? rest : WRITE_BYTES_MAX);
    if (wrote > 0)
      done += (size_t)wrote, uv_cond_signal(&self->has_progress);
    else if (errno == EINTR || errno == EAGAIN)
      uv_sleep(RETRY_MILLISECONDS);
    else
      return;
  }
}

static void run_writer(void *context) {
  output_writer *self = context;
  for (uv_mutex_lock(&self->lock);;) {
    while (!self->first) uv_cond_wait(&self->has_work, &self->lock);
    queued_text *item = self->first;
    uv_mutex_unlock(&self->lock);
    write_text(self, item);
    uv_mutex_lock(&self->lock);
    TL_ASSERT(self->first == item && self->waiting >= sizeof *item + item->size);
    self->first = item->next;
    self->waiting -= sizeof *item + item->size;
    TL_ASSERT(!self->first == !self->waiting);
    if (!self->first) self->is_full = false;
    free(item);
    uv_cond_signal(&self->has_progress);
  }
}

bool tl_output_write(int descriptor, const char *bytes, size_t size) {
  TL_ASSERT(descriptor == STDOUT_FILENO || descriptor == STDERR_FILENO);
  output_writer *self = writers[descriptor];
  if (!self) return fwrite(bytes, 1, size, descriptor == STDOUT_FILENO ? stdout : stderr) == size;
  uv_mutex_lock(&self->lock);
  if (self->waiting >= WAITING_BYTES_MAX) self->is_full = true;
  queued_text *item = self->is_full ? NULL : malloc(sizeof *item + size);
  if (item) {
    *item = (queued_text){.size = size};
    memcpy(item->bytes, bytes, size);
    *(self->first ? &self->last->next : &self->first) = item;
    self->last = item;
    self->waiting += sizeof *item + size;
    uv_cond_signal(&self->has_work);
  }
  uv_mutex_unlock(&self->lock);
  return item != NULL;
}

bool tl_output_has_lost_results(void) { return !is_output_a_log && (fflush(stdout) || ferror(stdout)); }

/* Waits only for as long as the reader keeps reading. */
static void drain(output_writer *self) {
  if (!self) return;
  uv_mutex_lock(&self->lock);
  while (self->first && !uv_cond_timedwait(&self->has_progress, &self->lock, EXIT_TIMEOUT_NANOSECONDS)) continue;
  uv_mutex_unlock(&self->lock);
}

static void drain_all(void) {
  drain(writers[STDERR_FILENO]);
  if (writers[STDOUT_FILENO] != writers[STDERR_FILENO]) drain(writers[STDOUT_FILENO]);
}

static bool start(output_writer *self, int descriptor) {
  TL_ASSERT(!writers[descriptor]);
  self->descriptor = descriptor;
  if (uv_mutex_init(&self->lock) || uv_cond_init(&self->has_work) || uv_cond_init(&self->has_progress) ||
      tl_thread_start(&self->thread, run_writer, self))
    return false;
  writers[descriptor] = self;
  return true;
}

/* Unlike SIG_IGN, a handler is not passed on to the programs that a game starts. */
static void ignore_signal(int number) { (void)number; }

/* A file has no reader to wait for. Two streams that lead to one place share a writer, which keeps their order. */
static int queue_output(lua_State *L) {
  static output_writer for_output, for_errors;
  is_output_a_log = true;
  signal(SIGPIPE, ignore_signal);
  signal(SIGXFSZ, ignore_signal);
  fflush(stdout);
  uv_stat_t output, errors;
  bool queues_output = !tl_file_fstat(STDOUT_FILENO, &output) && !S_ISREG(output.st_mode);
  bool queues_errors = !tl_file_fstat(STDERR_FILENO, &errors) && !S_ISREG(errors.st_mode);
  bool is_shared = queues_output && queues_errors && tl_file_is_same(&output, &errors);
  if (atexit(drain_all) || (queues_errors && !start(&for_errors, STDERR_FILENO)) ||
      (queues_output && !is_shared && !start(&for_output, STDOUT_FILENO)))
    return luaL_error(L, "cannot start a thread for the log");
  if (is_shared) writers[STDOUT_FILENO] = &for_errors;
  return 0;
}

static int write_output(lua_State *L) {
  size_t size;
  int descriptor =
      luaL_checkoption(L, 1, NULL, (const char *[]){"stdout", "stderr", NULL}) ? STDERR_FILENO : STDOUT_FILENO;
  const char *bytes = luaL_checklstring(L, 2, &size);
  return lua_pushboolean(L, tl_output_write(descriptor, bytes, size)), 1;
}

void tl_lua_add_output(lua_State *L) {
  luaL_setfuncs(L, (const luaL_Reg[]){{"queue_output", queue_output}, {"write_output", write_output}, {NULL, NULL}}, 0);
}
