/* Reloads the policy when asked to, and when one of its files is saved. */
#include <inttypes.h>

#include "base/error.h"
#include "host/host.h"
#include "uv/thread.h"

enum { WATCHED_FILES_MAX = 256 };

static void load(void *context) {
  tl_host *host = context;
  tl_loader *loader = &host->loader;
  loader->status = tl_host_load_policy(host, &loader->policy, &loader->error);
  atomic_store(&loader->is_done, true);
}

static void start_loader(void *context) {
  tl_host *host = context;
  tl_loader *loader = &host->loader;
  loader->is_wanted = loader->is_running;
  if (loader->is_running) return;
  atomic_store(&loader->is_done, false);
  loader->started_at = tl_unix_nanoseconds();
  loader->is_running = !tl_thread_start(&loader->thread, load, host);
  loader->is_wanted = !loader->is_running;
}

void tl_host_abandon_loader(tl_host *host) {
  tl_loader *loader = &host->loader;
  if (loader->is_running) uv_thread_join(&loader->thread), tl_policy_destroy(loader->policy);
  loader->is_running = loader->is_wanted = false;
  loader->started_at = 0;
}

void tl_host_poll_loader(tl_host *host) {
  tl_loader *loader = &host->loader;
  if (loader->is_running && !atomic_load(&loader->is_done)) return;
  /* What was read while the file was being saved again may be half of each. */
  if (loader->is_wanted) {
    tl_host_abandon_loader(host);
    start_loader(host);
  } else if (loader->is_running) {
    uv_thread_join(&loader->thread);
    loader->is_running = false;
    if (tl_host_adopt_policy(host, loader->policy, loader->status, &loader->error) == TL_OK)
      tl_host_log(host, TL_LOG_INFO, "%s: reloaded as version %" PRIu64, host->options.policy,
                  tl_host_policy_version(host));
    else
      tl_host_log(host, TL_LOG_ERROR, "%s (version %" PRIu64 " stays)", loader->error.message,
                  tl_host_policy_version(host));
    loader->started_at = 0;
  }
}

tl_status tl_host_reload(tl_host *host, tl_error *error) {
  if (!host->options.policy) return tl_fail(error, TL_BAD_POLICY, "the host has no policy file");
  tl_host_abandon_loader(host);
  tl_policy *policy;
  tl_error failure;
  tl_status status = tl_host_load_policy(host, &policy, &failure);
  status = tl_host_adopt_policy(host, policy, status, &failure);
  if (status != TL_OK && error) *error = failure;
  return status;
}

static size_t add_files(const tl_policy *policy, const char **paths, size_t count) {
  const char *path;
  for (size_t i = 0;
       policy && policy->sandbox && count < WATCHED_FILES_MAX && (path = tl_sandbox_file(policy->sandbox, i)); i++) {
    size_t known = 0;
    while (known < count && strcmp(paths[known], path) != 0) known++;
    if (known == count) paths[count++] = path;
  }
  return count;
}

/* The files of a failed attempt count too, as the fix may be saved in one of them. */
void tl_host_watch_policy(tl_host *host, const tl_policy *attempt) {
  const char *paths[WATCHED_FILES_MAX];
  size_t count = add_files(attempt, paths, add_files(host->policies[0], paths, 0));
  if (!host->timer || !host->options.policy || !count) return;
  tl_bytes joined = {0}, *watched = &host->watched_paths;
  for (size_t i = 0; i < count; i++) tl_append(&host->memory, &joined, paths[i], strlen(paths[i]) + 1);
  bool is_same = host->watch && joined.count && joined.count == watched->count &&
                 !memcmp(joined.items, watched->items, joined.count);
  tl_release(watched->items);
  *watched = joined;
  if (is_same) return;
  tl_watch_close(host->watch);
  host->watch = NULL;
  tl_error error;
  if (tl_watch_open(host->memory.allocator, host->loop, paths, count, start_loader, host, &host->watch, &error) !=
      TL_OK)
    tl_host_log(host, TL_LOG_WARNING, "%s: saving it will not reload it", error.message);
  else if (host->loader.started_at && !host->loader.is_running)
    tl_watch_look_back(host->watch, host->loader.started_at); /* A newly required file may have come meanwhile. */
}
