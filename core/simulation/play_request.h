/* Checks what a game asks to play. A host and a client share this, so that both refuse the same with the same words. */
#pragma once

#include "schema/clips.h"
#include "tidelock/animation.h"

typedef struct tl_play_request {
  unsigned layer;
  uint16_t speed; /* as in a tl_cue */
  uint8_t state;  /* its id, or 0 if only a speed is given */
} tl_play_request;

/* `state` and `given` are as for tl_host_play_with. */
tl_status tl_play_request_read(const tl_clip_library *clips, const tl_kind *kind, const char *state,
                               const tl_play_options *given, tl_play_request *play, tl_error *error);
