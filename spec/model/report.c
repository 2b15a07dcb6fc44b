/* Tells of a failure, even a crash, with the command that replays it. */
#include <signal.h>
#include <stdarg.h>
#include <unistd.h>

#include "model.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif

tl_error last_error;
static char command[1024];

static void tell_replay(void) { dprintf(STDOUT_FILENO, "  replay: %s --seed %" PRIu64 "\n", command, the.seed); }

static void tell_crash(void) {
  dprintf(STDOUT_FILENO, "seed %" PRIu64 ", tick %d: crash: the run died or hung\n", the.seed, the.tick);
  tell_replay();
  unlink(asked.policy_path);
}

static void take_signal(int number) {
  tell_crash();
  raise(number);
}

void prepare_replay(const char *program, int count, char **arguments) {
  size_t size = (size_t)snprintf(command, sizeof command, "%s", program);
  for (int i = 0; i < count && size < sizeof command; i++) {
    if (!strncmp(arguments[i], "--seed", 6))
      i += !strchr(arguments[i], '=');
    else
      size += (size_t)snprintf(command + size, sizeof command - size, " %s", arguments[i]);
  }
#ifdef __SANITIZE_ADDRESS__
  __sanitizer_set_death_callback(tell_crash);
  const int signals[] = {SIGABRT, SIGVTALRM};
#else
  const int signals[] = {SIGABRT, SIGVTALRM, SIGSEGV, SIGBUS, SIGFPE, SIGILL};
#endif
  for (size_t i = 0; i < TL_COUNT(signals); i++)
    sigaction(signals[i], &(struct sigaction){.sa_handler = take_signal, .sa_flags = (int)SA_RESETHAND}, NULL);
}

static void print_line(const char *format, va_list arguments) {
  vprintf(format, arguments);
  putchar('\n');
  fflush(stdout);
}

void fail(const char *check, const char *format, ...) {
  if (the.has_failed || (asked.only_check && strcmp(check, asked.only_check) != 0 && strcmp(check, "call") != 0))
    return;
  the.has_failed = true;
  printf("seed %" PRIu64 ", tick %d: %s: ", the.seed, the.tick, check);
  va_list arguments;
  va_start(arguments, format);
  print_line(format, arguments);
  va_end(arguments);
  tell_replay();
}

void trace(const char *format, ...) {
  if (!asked.is_verbose) return;
  printf("%5d  ", the.tick);
  va_list arguments;
  va_start(arguments, format);
  print_line(format, arguments);
  va_end(arguments);
}

void take_log(void *context, tl_log_level level, const char *line) {
  (void)context;
  trace("log: %s", line);
  if (level == TL_LOG_ERROR) fail("call", "the host logged: %s", line);
}
