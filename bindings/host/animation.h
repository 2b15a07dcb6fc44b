/* Applies the policy's animation to the world, once a tick. */
#pragma once

#include "tidelock/host.h"

void tl_host_animate(tl_host *host);
