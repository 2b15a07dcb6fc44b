/* A host's lines for the game's log, or else for standard error. */
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>

#include "host/host.h"

/* Standard error may be a pipe whose reader has gone. What SIGPIPE does is the program's to say, so the one that this
 * write raises is held back and taken. */
static void write_quietly(const char *line) {
  sigset_t broken_pipe, mask, pending;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken_pipe, &mask);
  sigpending(&pending);
  if (fprintf(stderr, "tidelock: %s\n", line) < 0 && !sigismember(&pending, SIGPIPE))
    sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
  pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

void tl_host_log(tl_host *host, tl_log_level level, const char *format, ...) {
  char line[sizeof(tl_error) + 256];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(line, sizeof line, format, arguments);
  va_end(arguments);
  /* A script's text must not steer the terminal, nor pass for a line of its own: only indented lines may follow. */
  for (char *at = line; *at; at++)
    if (((unsigned char)*at < ' ' && *at != '\t' && (*at != '\n' || at[1] != '\t')) || *at == 127) *at = '?';
  if (host->options.leveled_log)
    host->options.leveled_log(host->options.context, level, line);
  else
    write_quietly(line);
}

void tl_host_log_rarely(tl_host *host, const char *what, const char *message) {
  if (host->world.tick < host->quiet_until) return;
  host->quiet_until = host->world.tick + (int64_t)host->options.tick_rate;
  tl_host_log(host, TL_LOG_ERROR, "%s: %s", what, message);
}

static void ignore_line(void *context, tl_log_level level, const char *line) { (void)context, (void)level, (void)line; }

void tl_host_silence(tl_host *host) { host->options.leveled_log = ignore_line; }
