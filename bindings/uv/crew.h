/* The threads behind a tl_crew. */
#pragma once

#include "base/crew.h"
#include "base/memory.h"
#include "tidelock/types.h"

/* Starts `size` less one threads. Stop the crew even if this fails. */
tl_status tl_crew_start(tl_memory *memory, tl_crew *crew, uint32_t size, tl_error *error);
void tl_crew_stop(tl_crew *crew);
