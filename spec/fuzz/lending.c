/* Loading the policy takes ten times as long as a run, so one copy goes from host to host, and forgets each. */
#include "game.h"

static struct loan {
  const char *path;
  tl_policy *policy;
  tl_rules as_loaded;
  uint64_t watched[8][2];
} loans[GAME_POLICIES] = {[USUAL_POLICY] = {.path = SOURCE_ROOT "/spec/fuzz/policy.lua"},
                          [PREDICTING_POLICY] = {.path = SOURCE_ROOT "/spec/fuzz/predicting.lua"}};

void lend_policy(tl_host *host, game_policy which) {
  struct loan *loan = &loans[which];
  size_t watched_size = host->world.schema->kinds.count * sizeof *loan->watched;
  CHECK(watched_size <= sizeof loan->watched);
  if (!loan->policy) {
    MUST(tl_policy_load(loan->path, host->world.schema, host->options.tick_rate, true, host->policies.limits,
                        &loan->policy, &failure));
    loan->as_loaded = *loan->policy->rules;
    memcpy(loan->watched, loan->as_loaded.watched, watched_size);
  }
  tl_rules *rules = loan->policy->rules;
  tl_classify_cache_clear(&rules->classify_cache);
  *rules = loan->as_loaded;
  rules->schema = host->world.schema;
  memcpy(rules->watched, loan->watched, watched_size);
  MUST(tl_host_adopt_policy(host, loan->policy, TL_OK, &failure));
}

/* No client may make the policy fail, which would put it out of force for all. */
void game_end(tl_host *host) {
  CHECK(!host->server->stats.rollbacks || host->driver);
  for (size_t i = 0; i < GAME_POLICIES; i++)
    if (host->policies.versions[0] == loans[i].policy) host->policies.versions[0] = NULL;
  tl_host_destroy(host);
}
