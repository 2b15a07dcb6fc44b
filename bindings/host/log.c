/* A host's lines for the game's log, or else for standard error. */
#include <stdarg.h>
#include <stdio.h>

#include "host/host.h"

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
  else if (host->options.log)
    host->options.log(host->options.context, line);
  else
    fprintf(stderr, "tidelock: %s\n", line);
}

void tl_host_log_rarely(tl_host *host, const char *what, const char *message) {
  if (host->world.tick < host->quiet_until) return;
  host->quiet_until = host->world.tick + (int64_t)host->options.tick_rate;
  tl_host_log(host, TL_LOG_ERROR, "%s: %s", what, message);
}
