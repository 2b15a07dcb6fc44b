/* The host's side of animation. Each of an entity's animation fields is a layer. It holds its one-shot while there is
 * one, and otherwise its base state, which the policy's mapping or the game chooses. A keyframe carries its cue.
 *
 * Keyframes may skip a cue. So each start of a state that is played or does not loop, and each change of speed, is also
 * logged: it goes to the entity's viewers as a reliable message. */
#pragma once

#include "policy/mapping.h"
#include "server/server.h"
#include "world/animators.h"

/* Call these between ticks. What they do belongs to the next tick. Speeds are as in a tl_cue. */
void tl_animator_tick(tl_server *server);

/* False if a state of higher priority is in the way. */
bool tl_animator_play(tl_server *server, uint32_t index, unsigned layer, uint8_t state, uint16_t speed);

/* What the layer plays goes on from where it is. */
void tl_animator_set_speed(tl_server *server, uint32_t index, unsigned layer, uint16_t speed);

/* Shows a state as a recording had it, whatever plays now. The cue's tick may be long past, and its number is unused.
 * The caller sets the rest of the animator first. */
void tl_animator_restore(tl_server *server, uint32_t index, unsigned layer, uint8_t state, tl_cue cue);

/* A bit for each layer that the audience sees, and whose rules leave it alone because the game has set it. */
uint8_t tl_animator_kept_layers(const tl_server *server, uint32_t index, unsigned audience);

/* Takes in a policy's clips, while the server still has its old rules. False when out of memory. */
bool tl_animator_set_rules(tl_server *server, tl_rules *rules);

/* Sends the clips to a new connection. False when out of memory. */
bool tl_animator_greet(const tl_server *server, tl_session *session);
