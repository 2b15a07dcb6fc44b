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

/* The most that one step of a field that orients turns an entity. */
static inline double tl_radians_per_step(const tl_field *field) {
  return field->circle ? 2 * TL_PI / (double)field->circle : 2 / field->per_unit;
}
