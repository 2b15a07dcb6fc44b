#include "host/animation.h"

#include <stdio.h>

#include "base/error.h"
#include "host/host.h"
#include "server/animation/animator.h"
#include "tidelock/animation.h"

/* Once for each kind and version. */
static void warn_of_discards(tl_policy *policy) {
  tl_rules *rules = policy->rules;
  rules->has_unlogged_discard = false;
  for (uint32_t k = 0; k < rules->schema->kinds.count; k++) {
    if (rules->mappings[k].discard != TL_DISCARD_UNLOGGED) continue;
    rules->mappings[k].discard = TL_DISCARD_LOGGED;
    char line[sizeof(tl_error)];
    snprintf(line, sizeof line,
             "%s: warning: animation: the rules override a state that the game set for kind \"%s\" "
             "(with override = false it would stand)",
             tl_sandbox_file(policy->sandbox, 0), rules->schema->kinds.items[k].name);
    tl_policy_warn(policy, line);
  }
}

void tl_host_animate(tl_host *host) {
  if (!host->driver) tl_animator_tick(host->server);
  if (host->policies[0]->rules->has_unlogged_discard) warn_of_discards(host->policies[0]);
}

tl_status tl_host_play(tl_host *host, tl_id id, const char *state, bool *started, tl_error *error) {
  uint32_t index;
  TL_TRY(tl_world_require(&host->world, id, &index, error));
  const tl_kind *kind = tl_kind_of(&host->world, &host->world.entities.items[index]);
  if (kind->animation == TL_NO_FIELD)
    return tl_fail(error, TL_INVALID, "kind \"%s\" has no field of type animation", kind->name);
  int number = state ? tl_state_named(&host->policies[0]->rules->clip_library, kind, state) : -1;
  if (number < 0)
    return tl_fail(error, TL_INVALID, "kind \"%s\" has no animation state \"%.100s\"", kind->name, state ? state : "");
  bool has_started = tl_animator_play(host->server, index, (uint8_t)number);
  if (started) *started = has_started;
  return TL_OK;
}
