/* Numbers a new policy's animation states for the wire. Keyframes and play messages may overtake the new states, or lag
 * behind them. So a state keeps its number whatever its id becomes, and a new one avoids those that others have had. */
#pragma once

#include "schema/clips.h"

void tl_keep_state_numbers(tl_clip_library *new, const tl_clip_library *old, const tl_schema *schema);
