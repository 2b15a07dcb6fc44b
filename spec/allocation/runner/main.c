/* Runs a Lua script once to count its allocations, and then again for each of them, which fails. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "famine.h"
#include "trial.h"

enum { TRIAL_SECONDS_MAX = 120, FAULTS_MAX = 200 };

static const char USAGE[] =
    "usage: starve c|policy|lua once|onward TRIALS SCRIPT [ARGUMENT...]\n"
    "TRIALS is `all`, how many to spread evenly over all, -N for the last N, or @N for the Nth alone.\n";

typedef struct sweep {
  char **script;
  long allocations, trials, only;
  long done, struck, faults;
  bool takes_last;
} sweep;

extern char __executable_start; /* NOLINT: the linker's name */

/* The addresses are for addr2line. */
static void report_fault(sweep *self) {
  self->faults++;
  fprintf(stderr, "FAULT @%ld, refused at", famine->first);
  for (int i = 0; i < famine->frame_count; i++)
    fprintf(stderr, " %#tx", (char *)famine->frames[i] - &__executable_start - 1);
  fputc('\n', stderr);
}

static bool is_over(const sweep *self) { return self->done == self->trials || self->faults == FAULTS_MAX; }

static void run_trials(sweep *self) {
  for (; !is_over(self); self->done++) {
    long spread = 1 + (2 * self->done + 1) * self->allocations / (2 * self->trials);
    famine->first = self->only ? self->only : self->takes_last ? self->allocations - self->done : spread;
    alarm(TRIAL_SECONDS_MAX);
    if (!trial_run(self->script)) report_fault(self);
    self->struck += famine->refusals > 0;
  }
}

static void count_allocations(sweep *self) {
  alarm(TRIAL_SECONDS_MAX);
  if (!trial_run(self->script)) exit(EXIT_FAILURE);
  self->allocations = famine->requests;
}

/* So that a crash or a hang ends one trial, and not the sweep. */
static bool survives(void (*work)(sweep *), sweep *self) {
  pid_t child = fork();
  if (!child) work(self), _exit(EXIT_SUCCESS);
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) < 0) perror("starve"), exit(EXIT_FAILURE);
  if (WIFSIGNALED(status)) fprintf(stderr, "%s\n", strsignal(WTERMSIG(status)));
  return status == 0;
}

static famine_pool pool_named(const char *name) {
  static const char *const names[FAMINE_POOLS] = {"c", "policy", "lua"};
  famine_pool pool = 0;
  while (pool < FAMINE_POOLS && strcmp(name, names[pool]) != 0) pool++;
  return pool;
}

int main(int count, char **words) {
  if (count < 5 || pool_named(words[1]) == FAMINE_POOLS) return fputs(USAGE, stderr), EXIT_FAILURE;
  sweep *self = mmap(NULL, sizeof *self, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (self == MAP_FAILED || !famine_install()) return perror("starve"), EXIT_FAILURE;
  famine->pool = pool_named(words[1]);
  famine->lasts = !strcmp(words[2], "onward");
  self->script = words + 4;
  if (!survives(count_allocations, self)) return fputs("FAULT with nothing refused\n", stderr), EXIT_FAILURE;

  self->only = words[3][0] == '@' ? strtol(words[3] + 1, NULL, 10) : 0;
  self->trials = self->only ? 1 : strcmp(words[3], "all") != 0 ? strtol(words[3], NULL, 10) : self->allocations;
  self->takes_last = self->trials < 0;
  self->trials = labs(self->trials);
  if (self->trials > self->allocations) self->trials = self->allocations;
  while (!is_over(self))
    if (!survives(run_trials, self)) report_fault(self), self->done++;
  printf("%ld allocations, %ld failed in turn, %ld faults\n", self->allocations, self->struck, self->faults);
  return self->faults ? EXIT_FAILURE : EXIT_SUCCESS;
}
