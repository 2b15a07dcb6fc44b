/* The default and the limits of the animation buffer, a jitter buffer for animation packets. Its functions are in
 * tidelock/animation_buffer.h. */
#pragma once

#include "tidelock/animation_buffer.h"

#define TL_ANIMATION_DELAY 0.15
#define TL_ANIMATION_TIME_MAX 1e12
enum { TL_ANIMATION_DEPTH_MAX = 256, TL_ANIMATION_ENTITIES_MAX = 1 << 16 };
