/* Spatial queries between ticks. Writes do not update the grid, so a query first does that for what has moved. */
#pragma once

#include "world/world.h"

typedef bool tl_visit(void *context, uint32_t index); /* false stops the search */

/* Visits at least the live entities of a layer that are in a rectangle across the ground, which may be infinite. It may
 * visit other entities too, and the same one twice. Returns false if it was stopped. */
bool tl_world_visit_nearby(tl_world *world, uint32_t layer, const double low[2], const double high[2], tl_visit *visit,
                           void *context);
