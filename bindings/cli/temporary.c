#include "cli/temporary.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/numbers.h"

static const int ENDINGS[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, SIGXCPU, SIGXFSZ};

static tl_temporary *_Atomic first;
static struct sigaction earlier[TL_COUNT(ENDINGS)];

sigset_t tl_signals_hold(void) {
  sigset_t endings, before;
  sigemptyset(&endings);
  for (size_t i = 0; i < TL_COUNT(ENDINGS); i++) sigaddset(&endings, ENDINGS[i]);
  pthread_sigmask(SIG_BLOCK, &endings, &before);
  return before;
}

void tl_signals_release(const sigset_t *before) { pthread_sigmask(SIG_SETMASK, before, NULL); }

static void remove_all_and_end(int number) {
  for (const tl_temporary *temporary = first; temporary; temporary = temporary->next) unlink(temporary->path);
  signal(number, SIG_DFL);
  raise(number);
}

/* A signal that is caught or ignored ends nothing. The limit on a file's size becomes an error like a full disk. */
static void catch_endings(void) {
  for (size_t i = 0; i < TL_COUNT(ENDINGS); i++) {
    struct sigaction action = {.sa_handler = ENDINGS[i] == SIGXFSZ ? SIG_IGN : remove_all_and_end};
    sigaction(ENDINGS[i], NULL, &earlier[i]);
    if (earlier[i].sa_handler == SIG_DFL) sigaction(ENDINGS[i], &action, NULL);
  }
}

static int choose_path(char path[PATH_MAX], const char *neighbour) {
  uint64_t chance;
  size_t size = neighbour ? tl_folder_size(neighbour) : PATH_MAX - 1;
  int failure = uv_random(NULL, NULL, &chance, sizeof chance, 0, NULL);
  if (!failure && !neighbour) failure = uv_os_tmpdir(path, &size);
  if (failure) return failure;
  if (neighbour)
    memcpy(path, neighbour, size);
  else
    path[size++] = '/';
  size_t room = PATH_MAX - size;
  return (size_t)snprintf(path + size, room, ".tidelock-%016" PRIx64, chance) < room ? 0 : UV_ENAMETOOLONG;
}

int tl_temporary_open(tl_temporary *self, const char *neighbour, int mode) {
  sigset_t before = tl_signals_hold();
  int failure = choose_path(self->path, neighbour);
  self->file = failure ? failure : TL_FS(open, self->path, UV_FS_O_RDWR | UV_FS_O_CREAT | UV_FS_O_EXCL, mode);
  if (self->file < 0) {
    *self->path = 0;
  } else {
    if (!first) catch_endings();
    self->next = first;
    first = self;
  }
  tl_signals_release(&before);
  return self->file < 0 ? self->file : 0;
}

void tl_temporary_remove(tl_temporary *self) {
  if (!*self->path) return;
  sigset_t before = tl_signals_hold();
  TL_FS(close, self->file);
  TL_FS(unlink, self->path);
  if (first == self) first = self->next;
  for (tl_temporary *other = first; other; other = other->next)
    if (other->next == self) other->next = self->next;
  *self->path = 0;
  for (size_t i = 0; !first && i < TL_COUNT(ENDINGS); i++) sigaction(ENDINGS[i], &earlier[i], NULL);
  tl_signals_release(&before);
}
