/* Sound messages of each dialect, from a client that is the game's first. */
#pragma once

#include "fuzz.h"

void sow_dialect(unsigned dialect, unsigned verb, void (*sow)(unsigned verb, const void *bytes, size_t size));
