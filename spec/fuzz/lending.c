/* Loading the policy takes ten times as long as a run, so one copy goes from host to host, and forgets each. */
#include "game.h"

static tl_policy *policy;
static tl_rules as_loaded;
static uint64_t watched[8][2];

void lend_policy(tl_host *host) {
  size_t watched_size = host->world.schema->kinds.count * sizeof *watched;
  CHECK(watched_size <= sizeof watched);
  if (!policy) {
    MUST(tl_policy_load(SOURCE_ROOT "/spec/fuzz/policy.lua", host->world.schema, host->options.tick_rate, true,
                        host->policies.limits, &policy, &failure));
    as_loaded = *policy->rules;
    memcpy(watched, as_loaded.watched, watched_size);
  }
  tl_rules *rules = policy->rules;
  tl_classify_cache_clear(&rules->classify_cache);
  *rules = as_loaded;
  rules->schema = host->world.schema;
  memcpy(rules->watched, watched, watched_size);
  MUST(tl_host_adopt_policy(host, policy, TL_OK, &failure));
}

/* No client may make the policy fail, which would put it out of force for all. */
void game_end(tl_host *host) {
  CHECK(!host->server->stats.rollbacks || host->driver);
  if (host->policies.versions[0] == policy) host->policies.versions[0] = NULL;
  tl_host_destroy(host);
}
