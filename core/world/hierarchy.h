/* Where an entity is and how it faces, as its parents move and turn it. world.h has the links between them. */
#pragma once

#include "schema/placement.h"
#include "world/world.h"

/* Relative to its parent. Index 0 is the world itself, here and below. */
tl_transform tl_world_local_transform(const tl_world *world, uint32_t index);
tl_transform tl_world_transform(const tl_world *world, uint32_t index);

/* Whether the entity or an ancestor has a field that orients. */
bool tl_world_has_rotation(const tl_world *world, uint32_t index);

/* Sets a state's `world_position`, `world_rotation` and `has_rotation`. */
void tl_world_place_state(const tl_world *world, uint32_t index, tl_state *state);

/* Gives what an entity of this kind needs, relative to `parent`, to be at `placed` in the world. An angle cannot undo a
 * parent's tilt, so it keeps only the heading. False if no angle has that heading, as under a parent on its side. */
bool tl_transform_under(const tl_kind *kind, const tl_transform *parent, const tl_transform *placed,
                        tl_transform *local);

/* The values of a kind's position and of its field that orients, for a write. */
tl_value tl_position_value(const tl_kind *kind, const tl_transform *transform);
tl_value tl_orientation_value(const tl_kind *kind, const tl_transform *transform);
