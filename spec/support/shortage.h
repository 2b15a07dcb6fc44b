/* The rest of a program, taking every descriptor that a low hard limit leaves. */
#pragma once

#include <sys/resource.h>
#include <unistd.h>

enum { SHORTAGE_LIMIT = 64 };

typedef struct shortage {
  int taken[SHORTAGE_LIMIT], count;
} shortage;

static inline shortage begin_shortage(void) {
  shortage self = {0};
  setrlimit(RLIMIT_NOFILE, &(struct rlimit){SHORTAGE_LIMIT, SHORTAGE_LIMIT});
  while ((self.taken[self.count] = dup(STDOUT_FILENO)) >= 0) self.count++;
  return self;
}

static inline void end_shortage(shortage *self) {
  while (self->count) close(self->taken[--self->count]);
}
