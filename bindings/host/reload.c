/* Loads the policy, and swaps in a new version between two ticks. */
#include <inttypes.h>

#include "base/error.h"
#include "host/host.h"
#include "lua/policy/policy.h"

static tl_status load(tl_host *host, tl_rules **rules, tl_error *error) {
  *rules = tl_rules_create(host->world.schema, host->options.tick_rate);
  if (!*rules) return tl_fail_memory(error);
  tl_status status = host->options.policy ? tl_policy_compile(host->options.policy, *rules, error) : TL_OK;
  if (status == TL_OK && !tl_rules_finish(*rules)) status = tl_fail_memory(error);
  if (status != TL_OK) tl_rules_destroy(*rules);
  return status;
}

tl_status tl_host_first_rules(tl_host *host, tl_rules **rules, tl_error *error) {
  host->policy_version = 1;
  return load(host, rules, error);
}

tl_status tl_host_reload(tl_host *host, tl_error *error) {
  if (!host->options.policy) return tl_fail(error, TL_BAD_POLICY, "the host has no policy file");
  tl_rules *rules;
  TL_TRY(load(host, &rules, error));
  if (!tl_replicator_set_rules(&host->replicator, rules)) return tl_fail_memory(error);
  host->policy_version++;
  return TL_OK;
}

uint64_t tl_host_policy_version(const tl_host *host) { return host->policy_version; }

static void reload_on_save(void *context) {
  tl_host *host = context;
  tl_error error;
  if (tl_host_reload(host, &error) == TL_OK)
    tl_host_log(host, "%s: reloaded as version %" PRIu64, host->options.policy, host->policy_version);
  else
    tl_host_log(host, "%s (version %" PRIu64 " stays)", error.message, host->policy_version);
}

void tl_host_watch_policy(tl_host *host) {
  tl_error error;
  if (host->options.policy &&
      tl_watch_open(host->loop, &host->options.policy, 1, reload_on_save, host, &host->watch, &error) != TL_OK)
    tl_host_log(host, "%s: saving it will not reload it", error.message);
}
