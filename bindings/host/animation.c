#include "host/animation.h"

#include "base/error.h"
#include "host/host.h"
#include "replicate/animator.h"
#include "tidelock/animation.h"

void tl_host_animate(tl_host *host) {
  if (!host->replayed) tl_animator_tick(&host->replicator);
}

tl_status tl_host_play(tl_host *host, tl_id id, const char *state, bool *started, tl_error *error) {
  uint32_t index;
  TL_TRY(tl_world_require(&host->world, id, &index, error));
  const tl_kind *kind = tl_kind_of(&host->world, &host->world.entities.items[index]);
  if (kind->animation == TL_NO_FIELD)
    return tl_fail(error, TL_INVALID, "kind \"%s\" has no field of type animation", kind->name);
  int number = state ? tl_state_named(&host->replicator.rules->repertoire, kind, state) : -1;
  if (number < 0)
    return tl_fail(error, TL_INVALID, "kind \"%s\" has no animation state \"%.100s\"", kind->name, state ? state : "");
  bool has_started = tl_animator_play(&host->replicator, index, (uint8_t)number);
  if (started) *started = has_started;
  return TL_OK;
}
