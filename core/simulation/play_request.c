#include "simulation/play_request.h"

#include "base/error.h"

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

tl_status tl_play_request_read(const tl_clip_library *clips, const tl_kind *kind, const char *state,
                               const tl_play_options *given, tl_play_request *play, tl_error *error) {
  tl_play_options options = {0};
  *play = (tl_play_request){0};
  if (given) TL_TRY(tl_options_read(&options, sizeof options, given, error));
  TL_TRY(find_layer(kind, options.layer, &play->layer, error));
  TL_TRY(read_speed(&options, &play->speed, error));
  if (!state && !options.has_speed)
    return tl_fail(error, TL_INVALID, "a play needs a state, or a speed for what is playing");
  int found = state ? tl_state_named(clips, kind, play->layer, state) : 0;
  if (found < 0) return refuse_state(kind, play->layer, state, error);
  play->state = (uint8_t)found;
  return TL_OK;
}
