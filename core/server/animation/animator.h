/* The host's side of animation. An entity's field holds its one-shot while there is one, and otherwise its base state,
 * which the policy's mapping or the game chooses. A keyframe carries that state and when it began.
 *
 * Keyframes may skip a state. So each start of one that is played, or does not loop, is also logged: it goes to the
 * entity's viewers as a reliable message. */
#pragma once

#include "server/server.h"

/* Call these between ticks. What they do belongs to the next tick. */
void tl_animator_tick(tl_server *server);

/* False if a state of higher priority is in the way. */
bool tl_animator_play(tl_server *server, uint32_t index, uint8_t state);

/* Shows a state from its beginning, whatever plays now. */
void tl_animator_start(tl_server *server, uint32_t index, uint8_t state, bool is_logged);

/* Takes in a policy's clips, while the server still has its old rules. False when out of memory. */
bool tl_animator_set_rules(tl_server *server, const tl_rules *rules);

/* Sends the clips to a new connection. False when out of memory. */
bool tl_animator_greet(const tl_server *server, tl_session *session);

static inline bool tl_mapping_exists(const tl_mapping *mapping) { return mapping->rules.count || mapping->is_function; }
