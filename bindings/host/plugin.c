#include "host/host.h"
#include "server/authority/authority.h"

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

const tl_host_options *tl_host_settings(const tl_host *host) { return &host->options; }
tl_memory *tl_host_memory(const tl_host *host) { return (tl_memory *)&host->memory; }
tl_world *tl_host_world(const tl_host *host) { return (tl_world *)&host->world; }
tl_server *tl_host_server(const tl_host *host) { return host->server; }
tl_host_stats *tl_host_counters(const tl_host *host) { return tl_server_counters(host->server); }
uv_loop_t *tl_host_loop(const tl_host *host) { return host->loop; }
tl_policy *tl_host_policy(const tl_host *host) { return host->policies[0]; }
uint64_t tl_host_newest_version(const tl_host *host) { return host->last_version; }
tl_policy_limits tl_host_policy_limits(const tl_host *host) { return host->policy_limits; }
const void *tl_host_driver(const tl_host *host) { return host->driver; }
bool tl_host_is_simulated(const tl_host *host) { return !host->timer; }
void tl_host_note_read(tl_host *host) { host->reads++; }
void tl_host_hold_ticks(tl_host *host, const bool *is_held) { host->is_held = is_held; }

void tl_host_set_driver(tl_host *host, const void *driver) {
  host->driver = driver;
  tl_server_refuse_writes(host->server);
}

void tl_host_watch_avatars(tl_host *host, void (*changed)(void *context, const tl_client_info *client)) {
  host->avatar_changed = changed;
}
