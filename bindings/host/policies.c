#include <inttypes.h>
#include <stdio.h>

#include "host/host.h"
#include "policy/mapping.h"
#include "uv/thread.h"

#define COST_WARNING_SECONDS 10.0

/* ---- Loading, and watching the files ---- */

/* A policy is compiled against the kinds alone, so what it says of inputs is checked here. */
static tl_status check_steady_input(const tl_host *host, const tl_prediction_rules *rules, tl_error *error) {
  if (!host->options.step || tl_steady_input_of(rules, host->options.inputs)) return TL_OK;
  if (*rules->input)
    return tl_fail(error, TL_BAD_POLICY, "%s: prediction: unknown input \"%s\"", host->options.policy, rules->input);
  if (rules->missing_input == TL_MISSING_WAITS) return TL_OK;
  return tl_fail(error, TL_BAD_POLICY,
                 "%s: prediction: missing_input needs to know which input comes on every tick, as in input = \"drive\"",
                 host->options.policy);
}

tl_status tl_policies_load(const tl_host *host, tl_policy **policy, tl_error *error) {
  TL_TRY(tl_policy_load(host->options.policy, host->world.schema, host->options.tick_rate, host->options.step != NULL,
                        host->policies.limits, policy, error));
  return check_steady_input(host, &(*policy)->rules->prediction, error);
}

static void run_loader(void *host) {
  tl_policy_loader *loader = &((tl_host *)host)->policies.loader;
  loader->status = tl_policies_load(host, &loader->policy, &loader->error);
  atomic_store(&loader->is_done, true);
}

static void start_loader(void *host) {
  tl_policy_loader *loader = &((tl_host *)host)->policies.loader;
  loader->must_restart = loader->is_running;
  if (loader->is_running) return;
  atomic_store(&loader->is_done, false);
  loader->started_at = tl_unix_nanoseconds();
  loader->is_running = !tl_thread_start(&loader->thread, run_loader, host);
  loader->must_restart = !loader->is_running;
}

static void cancel_loader(tl_policy_loader *loader) {
  if (loader->is_running) {
    uv_thread_join(&loader->thread);
    tl_policy_destroy(loader->policy);
  }
  loader->is_running = loader->must_restart = false;
  loader->started_at = 0;
}

void tl_policies_watch(tl_host *host, const tl_policy *failed) {
  tl_policies *policies = &host->policies;
  const char *paths[TL_POLICY_PATHS_MAX];
  size_t count = tl_policy_add_paths(failed, paths, tl_policy_add_paths(tl_host_policy(host), paths, 0));
  if (tl_host_is_simulated(host) || !host->options.policy || !count) return;
  tl_bytes joined = {0};
  for (size_t i = 0; i < count; i++) tl_append(&host->memory, &joined, paths[i], strlen(paths[i]) + 1);
  bool is_same = policies->watch && joined.count && joined.count == policies->watched_paths.count &&
                 !memcmp(joined.items, policies->watched_paths.items, joined.count);
  tl_release(policies->watched_paths.items);
  policies->watched_paths = joined;
  if (is_same) return;
  tl_watch_close(policies->watch);
  policies->watch = NULL;
  tl_error error;
  tl_status status =
      tl_watch_open(host->memory.allocator, host->loop, paths, count, start_loader, host, &policies->watch, &error);
  if (status != TL_OK)
    tl_host_log(host, TL_LOG_WARNING, "%s: saving it will not reload it", error.message);
  else if (policies->loader.started_at && !policies->loader.is_running)
    /* A file that the policy has just begun to require may have been saved while the policy loaded. */
    tl_watch_look_back(policies->watch, policies->loader.started_at);
}

void tl_policies_stop_watching(tl_policies *policies) {
  tl_watch_close(policies->watch);
  policies->watch = NULL;
  cancel_loader(&policies->loader);
}

/* ---- Changing versions ---- */

uint64_t tl_host_policy_version(const tl_host *host) { return tl_host_policy(host)->version; }

/* A log callback may reload the policy, so the lines are taken out of it first. */
static void log_warnings(tl_host *host) {
  tl_bytes warnings = tl_host_policy(host)->warnings;
  tl_host_policy(host)->warnings = (tl_bytes){0};
  for (size_t at = 0; at < warnings.count; at += strlen((char *)warnings.items + at) + 1)
    tl_host_log(host, TL_LOG_WARNING, "%s", warnings.items + at);
  tl_release(warnings.items);
}

/* Gives the server another version's rules. False when out of memory.
 *
 * The server learns which fields a new `classify` reads only as it runs for each client. Until then it also watches the
 * fields that the old one read, so that a change to one still hides an entity on the same tick. */
static bool switch_rules(tl_host *host, tl_rules *rules) {
  tl_policy *old = tl_host_policy(host);
  for (uint32_t k = 0; rules->classify && old->rules->classify && k < rules->schema->kinds.count; k++)
    for (int subject = TL_OF_ENTITY; subject <= TL_OF_VIEWER; subject++)
      rules->watched[k][subject] |= old->rules->watched[k][subject];
  if (!tl_server_set_rules(host->server, rules)) return false;
  host->policies.earlier_calls += old->calls;
  old->calls = 0;
  return true;
}

/* Destroys the newest version, once the server has stopped using its rules. */
static void drop_newest(tl_policy *versions[TL_POLICIES_KEPT]) {
  tl_policy_destroy(versions[0]);
  memmove(versions, versions + 1, (TL_POLICIES_KEPT - 1) * sizeof(tl_policy *));
  versions[TL_POLICIES_KEPT - 1] = NULL;
}

tl_status tl_host_adopt_policy(tl_host *host, tl_policy *policy, tl_status status, tl_error *error) {
  tl_policies *policies = &host->policies;
  if (status == TL_OK && !switch_rules(host, policy->rules)) status = tl_fail_memory(error);
  if (status != TL_OK) {
    policies->error = *error;
    tl_policies_watch(host, policy);
    tl_policy_destroy(policy);
    return status;
  }
  if (policies->versions[0]->has_failed) drop_newest(policies->versions);
  tl_policy_destroy(policies->versions[TL_POLICIES_KEPT - 1]);
  memmove(policies->versions + 1, policies->versions, (TL_POLICIES_KEPT - 1) * sizeof(tl_policy *));
  policies->versions[0] = policy;
  policy->version = ++policies->last_version;
  policy->has_fallback = policies->versions[1] != NULL;
  policies->has_logged_failure = false;
  policies->error.status = TL_OK;
  tl_policies_watch(host, NULL);
  log_warnings(host);
  return TL_OK;
}

tl_status tl_host_reload(tl_host *host, tl_error *error) {
  if (!host->options.policy) return tl_fail(error, TL_BAD_POLICY, "the host has no policy file");
  cancel_loader(&host->policies.loader);
  tl_policy *policy;
  tl_error failure;
  tl_status status = tl_policies_load(host, &policy, &failure);
  status = tl_host_adopt_policy(host, policy, status, &failure);
  if (status != TL_OK && error) *error = failure;
  return status;
}

void tl_policies_poll(tl_host *host) {
  tl_policy_loader *loader = &host->policies.loader;
  if (loader->is_running && !atomic_load(&loader->is_done)) return;
  if (loader->must_restart) {
    /* What was read while a file was being saved again may be half old and half new. */
    cancel_loader(loader);
    start_loader(host);
  } else if (loader->is_running) {
    uv_thread_join(&loader->thread);
    loader->is_running = false;
    tl_status status = tl_host_adopt_policy(host, loader->policy, loader->status, &loader->error);
    uint64_t version = tl_host_policy_version(host);
    if (status == TL_OK)
      tl_host_log(host, TL_LOG_INFO, "%s: reloaded as version %" PRIu64, host->options.policy, version);
    else
      tl_host_log(host, TL_LOG_ERROR, "%s (version %" PRIu64 " stays)", loader->error.message, version);
    loader->started_at = 0;
  }
}

/* ---- Warnings and failures while a policy runs ---- */

static void warn_of_discard(tl_policy *policy, const tl_kind *kind, unsigned layer) {
  tl_mapping *mapping = tl_mapping_of(policy->rules, kind, layer);
  if (mapping->discard != TL_DISCARD_UNLOGGED) return;
  mapping->discard = TL_DISCARD_LOGGED;
  char line[sizeof(tl_error)];
  snprintf(line, sizeof line,
           "%s: warning: animation: the rules override a state that the game set for kind \"%s%s%s\" "
           "(with override = false it would stand)",
           tl_sandbox_file(policy->sandbox, 0), kind->name, layer ? "\", layer \"" : "",
           layer ? tl_layer_field(kind, layer)->name : "");
  tl_policy_warn(policy, line);
}

/* Each version warns once for each layer of each kind. */
void tl_policies_check_animation(tl_host *host) {
  tl_policy *policy = tl_host_policy(host);
  tl_rules *rules = policy->rules;
  for (uint32_t k = 0; rules->has_unlogged_discard && k < rules->schema->kinds.count; k++) {
    const tl_kind *kind = &rules->schema->kinds.items[k];
    for (unsigned layer = 0; layer < kind->animation_count; layer++) warn_of_discard(policy, kind, layer);
  }
  rules->has_unlogged_discard = false;
}

static void warn_of_cost(tl_host *host) {
  tl_classify_cache *classify_cache = &tl_host_policy(host)->rules->classify_cache;
  bool is_overdue = classify_cache->is_overdue;
  classify_cache->is_overdue = false;
  if (!is_overdue || host->world.tick < classify_cache->quiet_until) return;
  classify_cache->quiet_until = host->world.tick + (int64_t)(COST_WARNING_SECONDS * host->options.tick_rate);
  tl_host_log(host, TL_LOG_WARNING,
              "warning: classify is too costly: it reads values that keep changing, and cannot be rerun for all within "
              "0.2 s, so some entities are withheld. Test discrete fields first, or narrow the view.");
}

/* The version in force has failed. */
static void roll_back(tl_host *host) {
  tl_policies *policies = &host->policies;
  tl_policy **versions = policies->versions;
  uint64_t failed = versions[0]->version;
  policies->error = versions[0]->failure;
  if (versions[1] && switch_rules(host, versions[1]->rules)) {
    drop_newest(versions);
    versions[0]->has_fallback = versions[1] != NULL;
    tl_host_counters(host)->rollbacks++;
    tl_host_log(host, TL_LOG_ERROR, "version %" PRIu64 " failed, so version %" PRIu64 " is back: %s", failed,
                versions[0]->version, policies->error.message);
  } else {
    versions[0]->has_fallback = false;
    policies->has_logged_failure = true;
    tl_host_log(host, TL_LOG_ERROR,
                "version %" PRIu64 " failed with none to go back to; what classify cannot decide is hidden: %s", failed,
                policies->error.message);
  }
}

/* A log callback may reload, so the policy in force is looked up anew after each line. */
void tl_policies_check(tl_host *host) {
  warn_of_cost(host);
  if (tl_host_policy(host)->is_out_of_memory) {
    tl_host_policy(host)->is_out_of_memory = false;
    tl_host_log_rarely(host, "the policy's functions must wait", "the host is out of memory");
  }
  if (tl_host_policy(host)->warnings.count) log_warnings(host);
  if (tl_host_policy(host)->has_failed && !host->policies.has_logged_failure) roll_back(host);
}
