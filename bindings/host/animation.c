/* The public calls by which a game plays animations. */
#include "tidelock/animation.h"

#include "host/host.h"
#include "server/animation/animator.h"

static tl_status find_layer(const tl_kind *kind, const char *name, unsigned *layer, tl_error *error) {
  if (kind->animation == TL_NO_FIELD)
    return tl_fail(error, TL_INVALID, "kind \"%s\" has no field of type animation", kind->name);
  int f = name ? tl_kind_find(kind, name) : kind->animation;
  if (f == TL_NO_FIELD || !(kind->animations >> f & 1))
    return tl_fail(error, TL_INVALID, "kind \"%s\" has no animation layer \"%.100s\"", kind->name, name);
  *layer = kind->fields.items[f].layer;
  return TL_OK;
}

/* Only 0 pauses, however small a speed is. */
static tl_status read_speed(const tl_play_options *options, uint16_t *speed, tl_error *error) {
  double hundredths = options->has_speed ? options->speed * TL_USUAL_SPEED : TL_USUAL_SPEED;
  if (!(hundredths >= 0 && hundredths <= TL_SPEED_MAX))
    return tl_fail(error, TL_INVALID, "speed must be from 0 to %d, got %g", TL_SPEED_MAX / TL_USUAL_SPEED,
                   options->speed);
  *speed = (uint16_t)tl_max(llround(hundredths), hundredths > 0);
  return TL_OK;
}

static tl_status refuse_state(const tl_kind *kind, unsigned layer, const char *state, tl_error *error) {
  if (kind->animation_count == 1)
    return tl_fail(error, TL_INVALID, "kind \"%s\" has no animation state \"%.100s\"", kind->name, state);
  return tl_fail(error, TL_INVALID, "kind \"%s\" has no animation state \"%.100s\" in layer \"%s\"", kind->name, state,
                 tl_layer_field(kind, layer)->name);
}

tl_status tl_host_play_with(tl_host *host, tl_id id, const char *state, const tl_play_options *given, bool *started,
                            tl_error *error) {
  tl_play_options options = {0};
  uint32_t index;
  unsigned layer = 0;
  uint16_t speed = 0;
  if (given) TL_TRY(tl_options_read(&options, sizeof options, given, error));
  TL_TRY(tl_world_require(&host->world, id, &index, error));
  const tl_kind *kind = tl_kind_of(&host->world, &host->world.entities.items[index]);
  TL_TRY(find_layer(kind, options.layer, &layer, error));
  TL_TRY(read_speed(&options, &speed, error));
  bool has_started = true;
  if (state) {
    int found = tl_state_named(&tl_host_policy(host)->rules->clip_library, kind, layer, state);
    if (found < 0) return refuse_state(kind, layer, state, error);
    has_started = tl_animator_play(host->server, index, layer, (uint8_t)found, speed);
  } else {
    if (!options.has_speed) return tl_fail(error, TL_INVALID, "a play needs a state, or a speed for what is playing");
    tl_animator_set_speed(host->server, index, layer, speed);
  }
  if (started) *started = has_started;
  return TL_OK;
}

tl_status tl_host_play(tl_host *host, tl_id id, const char *state, bool *started, tl_error *error) {
  return tl_host_play_with(host, id, state ? state : "", NULL, started, error);
}
