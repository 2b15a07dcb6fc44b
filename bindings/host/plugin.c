/* What both plug-ins and the rest of the host build on: access to a host's parts, its observers, and its log. */
#include <stdarg.h>
#include <stdio.h>

#include "host/host.h"
#include "uv/file.h"

const tl_host_options *tl_host_settings(const tl_host *host) { return &host->options; }
tl_memory *tl_host_memory(const tl_host *host) { return (tl_memory *)&host->memory; }
tl_world *tl_host_world(const tl_host *host) { return (tl_world *)&host->world; }
tl_server *tl_host_server(const tl_host *host) { return host->server; }
tl_host_stats *tl_host_counters(const tl_host *host) { return tl_server_counters(host->server); }
uv_loop_t *tl_host_loop(const tl_host *host) { return host->loop; }
tl_policy *tl_host_policy(const tl_host *host) { return host->policies.versions[0]; }
uint64_t tl_host_newest_version(const tl_host *host) { return host->policies.last_version; }
tl_policy_limits tl_host_policy_limits(const tl_host *host) { return host->policies.limits; }
const void *tl_host_driver(const tl_host *host) { return host->driver; }
bool tl_host_is_simulated(const tl_host *host) { return !host->ticker.timer; }
void tl_host_note_read(tl_host *host) { host->listeners.reads++; }
void tl_host_hold_ticks(tl_host *host, const bool *is_held) { host->ticker.is_held = is_held; }

void tl_host_set_driver(tl_host *host, const void *driver) {
  host->driver = driver;
  tl_server_refuse_writes(host->server);
}

void tl_host_watch_avatars(tl_host *host, void (*changed)(void *context, const tl_client_info *client)) {
  host->avatar_changed = changed;
}

/* ---- Observers ---- */

static const tl_observer *find_observer(const tl_host *host, const tl_observer_kind *kind) {
  for (const tl_observer *each = host->observers; each != host->observers + TL_OBSERVERS_MAX; each++)
    if (each->kind == kind) return each;
  return NULL;
}

void tl_host_set_observer(tl_host *host, const tl_observer_kind *kind, void *context) {
  const tl_observer *place = find_observer(host, kind);
  if (!place) place = find_observer(host, NULL);
  TL_ASSERT(place);
  host->observers[place - host->observers] = (tl_observer){context ? kind : NULL, context};
}

void *tl_host_observer(const tl_host *host, const tl_observer_kind *kind) {
  const tl_observer *found = find_observer(host, kind);
  return found ? found->context : NULL;
}

/* ---- The log ---- */

void tl_host_log(tl_host *host, tl_log_level level, const char *format, ...) {
  char line[sizeof(tl_error) + 256];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(line, sizeof line, format, arguments);
  va_end(arguments);
  /* A script's or client's text must not control the terminal or forge a line. A newline stays only before a tab. */
  for (char *at = line; *at; at++)
    if (((unsigned char)*at < ' ' && *at != '\t' && (*at != '\n' || at[1] != '\t')) || *at == 127) *at = '?';
  if (host->options.leveled_log)
    host->options.leveled_log(host->options.context, level, line);
  else
    tl_print_to_stderr(line);
}

void tl_host_log_rarely(tl_host *host, const char *what, const char *message) {
  if (host->world.tick < host->log_quiet_until) return;
  host->log_quiet_until = host->world.tick + (int64_t)host->options.tick_rate;
  tl_host_log(host, TL_LOG_ERROR, "%s: %s", what, message);
}

static void ignore_line(void *context, tl_log_level level, const char *line) { (void)context, (void)level, (void)line; }

void tl_host_silence(tl_host *host) { host->options.leveled_log = ignore_line; }
