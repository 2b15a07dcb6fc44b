/* Playing animations. The policy names the states, and a client's sample has what to draw. */
#ifndef TIDELOCK_ANIMATION_H
#define TIDELOCK_ANIMATION_H

#include "tidelock/host.h"

/* Starts a state from its beginning, even if it is playing. After the state's length the entity returns to its base
 * state, unless the state holds. A state does not start while one of higher priority plays; `started`, which may
 * be NULL, says whether it did. A state that loops always starts: it ends any one-shot, and becomes the base state. */
TL_API tl_status tl_host_play(tl_host *host, tl_id id, const char *state, bool *started, tl_error *error);

typedef struct tl_play_options {
  size_t size;
  const char *layer; /* the name of an animation field; NULL for the main layer */
  bool has_speed;    /* without it, the speed is 1 */
  double speed;      /* from 0, which pauses, to 20; it is rounded to hundredths */
} tl_play_options;

/* As tl_host_play, on any layer and at any speed. `options` may be NULL. If `state` is NULL, the options must have a
 * speed, and what the layer is playing goes on at that speed from where it is. */
TL_API tl_status tl_host_play_with(tl_host *host, tl_id id, const char *state, const tl_play_options *options,
                                   bool *started, tl_error *error);

#endif
