/* One-shot animations. The policy names the states, and a client's sample has what to draw. */
#ifndef TIDELOCK_ANIMATION_H
#define TIDELOCK_ANIMATION_H

#include "tidelock/host.h"

/* Starts a state from its beginning, even if it is playing. After the state's length the entity returns to its base
 * state, unless the state holds. A state does not start while one of higher priority plays; `started`, which may
 * be NULL, says whether it did. A state that loops always starts: it ends any one-shot, and becomes the base state. */
TL_API tl_status tl_host_play(tl_host *host, tl_id id, const char *state, bool *started, tl_error *error);

#endif
