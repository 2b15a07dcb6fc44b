/* The policy in force, and the earlier versions that a failure falls back to. */
#include <inttypes.h>

#include "base/error.h"
#include "host/host.h"

#define COST_WARNING_SECONDS 10.0

tl_status tl_host_load_policy(const tl_host *host, tl_policy **policy, tl_error *error) {
  return tl_policy_load(host->options.policy, host->world.schema, host->options.tick_rate, host->options.step != NULL,
                        host->policy_limits, policy, error);
}

uint64_t tl_host_policy_version(const tl_host *host) { return host->policies[0]->version; }

static void count_calls(tl_host *host) {
  host->retired_calls += host->policies[0]->calls;
  host->policies[0]->calls = 0;
}

/* Forgets the version in force, whose rules the replicator no longer has. */
static void drop_current(tl_host *host) {
  tl_policy_destroy(host->policies[0]);
  memmove(host->policies, host->policies + 1, (TL_POLICIES_KEPT - 1) * sizeof *host->policies);
  host->policies[TL_POLICIES_KEPT - 1] = NULL;
}

/* A log callback may reload, so the lines are taken from the policy first. */
static void log_warnings(tl_host *host) {
  tl_bytes warnings = host->policies[0]->warnings;
  host->policies[0]->warnings = (tl_bytes){0};
  for (size_t at = 0; at < warnings.count; at += strlen((char *)warnings.items + at) + 1)
    tl_host_log(host, TL_LOG_WARNING, "%s", warnings.items + at);
  tl_release(warnings.items);
}

/* A classify shows which fields it reads only as each view moves to it. Until then, those that the last one read must
 * go on hiding on the tick that they change. */
static bool switch_rules(tl_host *host, tl_rules *rules) {
  const tl_rules *old = host->policies[0]->rules;
  for (uint32_t k = 0; rules->classify && old->classify && k < rules->schema->kinds.count; k++)
    for (int subject = TL_OF_ENTITY; subject <= TL_OF_VIEWER; subject++)
      rules->watched[k][subject] |= old->watched[k][subject];
  return tl_server_set_rules(host->server, rules);
}

tl_status tl_host_adopt_policy(tl_host *host, tl_policy *policy, tl_status status, tl_error *error) {
  if (status == TL_OK && !switch_rules(host, policy->rules)) status = tl_fail_memory(error);
  if (status != TL_OK) {
    host->policy_error = *error;
    tl_host_watch_policy(host, policy);
    tl_policy_destroy(policy);
    return status;
  }
  count_calls(host);
  if (host->policies[0]->has_failed) drop_current(host);
  tl_policy_destroy(host->policies[TL_POLICIES_KEPT - 1]);
  memmove(host->policies + 1, host->policies, (TL_POLICIES_KEPT - 1) * sizeof *host->policies);
  host->policies[0] = policy;
  policy->version = ++host->last_version;
  policy->has_fallback = host->policies[1] != NULL;
  host->has_told_failure = false;
  host->policy_error.status = TL_OK;
  tl_host_watch_policy(host, policy);
  log_warnings(host);
  return TL_OK;
}

static bool roll_back(tl_host *host) {
  if (!host->policies[1] || !switch_rules(host, host->policies[1]->rules)) return false;
  count_calls(host);
  drop_current(host);
  host->policies[0]->has_fallback = host->policies[1] != NULL;
  tl_host_counters(host)->rollbacks++;
  return true;
}

static void warn_of_cost(tl_host *host) {
  tl_classify_cache *classify_cache = &host->policies[0]->rules->classify_cache;
  bool is_overdue = classify_cache->is_overdue;
  classify_cache->is_overdue = false;
  if (!is_overdue || host->world.tick < classify_cache->quiet_until) return;
  classify_cache->quiet_until = host->world.tick + (int64_t)(COST_WARNING_SECONDS * host->options.tick_rate);
  tl_host_log(host, TL_LOG_WARNING,
              "warning: classify is too costly: it reads values that keep changing, and cannot be rerun for all within "
              "0.2 s, so some entities are withheld. Test discrete fields first, or narrow the view.");
}

void tl_host_check_policy(tl_host *host) {
  warn_of_cost(host);
  if (host->policies[0]->is_out_of_memory) {
    host->policies[0]->is_out_of_memory = false;
    tl_host_log_rarely(host, "the policy's functions must wait", "the host is out of memory");
  }
  if (host->policies[0]->warnings.count) log_warnings(host);
  tl_policy *policy = host->policies[0];
  if (!policy->has_failed || host->has_told_failure) return;
  uint64_t version = policy->version;
  host->policy_error = policy->failure;
  if (roll_back(host)) {
    tl_host_log(host, TL_LOG_ERROR, "version %" PRIu64 " failed, so version %" PRIu64 " is back: %s", version,
                tl_host_policy_version(host), host->policy_error.message);
    return;
  }
  policy->has_fallback = false;
  host->has_told_failure = true;
  tl_host_log(host, TL_LOG_ERROR,
              "version %" PRIu64 " failed with none to go back to; what classify cannot decide is hidden: %s", version,
              host->policy_error.message);
}
