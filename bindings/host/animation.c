/* The public calls by which a game plays animations. */
#include "tidelock/animation.h"

#include "host/host.h"
#include "server/animation/animator.h"
#include "simulation/play_request.h"

tl_status tl_host_play_with(tl_host *host, tl_id id, const char *state, const tl_play_options *given, bool *started,
                            tl_error *error) {
  uint32_t index;
  tl_play_request play;
  TL_TRY(tl_world_require(&host->world, id, &index, error));
  const tl_kind *kind = tl_kind_of(&host->world, &host->world.entities.items[index]);
  TL_TRY(tl_play_request_read(&tl_host_policy(host)->rules->clip_library, kind, state, given, &play, error));
  bool has_started = true;
  if (state)
    has_started = tl_animator_play(host->server, index, play.layer, play.state, play.speed);
  else
    tl_animator_set_speed(host->server, index, play.layer, play.speed);
  if (started) *started = has_started;
  return TL_OK;
}

tl_status tl_host_play(tl_host *host, tl_id id, const char *state, bool *started, tl_error *error) {
  return tl_host_play_with(host, id, state ? state : "", NULL, started, error);
}
