/* Which of the entities in a client's view have a parent, and the tier that each needs that parent in. So a parent is
 * decided without a look at its children. */
#pragma once

#include "base/map.h"
#include "protocol/keyframe.h"

/* In place of a tier, from a child that needs its parent but has no position to add to the parent's. */
enum { TL_ANY_TIER = TL_TIERS_MAX };

typedef struct tl_family {
  tl_map map; /* by an entity above a tag: the count of its children that need one tier, or one of the two below */
} tl_family;

enum { TL_TAG_TIERS = TL_ANY_TIER + 1, TL_TAG_LINK, TL_TAG_BITS = 8 };

static inline uint64_t tl_family_key(uint32_t entity, unsigned tag) { return (uint64_t)entity << TL_TAG_BITS | tag; }

/* A bit for each tier that the entity's children need it in; 0 if the client has none of them. */
static inline uint64_t tl_family_tiers(const tl_family *family, uint32_t entity) {
  return tl_map_get(&family->map, tl_family_key(entity, TL_TAG_TIERS));
}

/* As last linked, or 0. */
static inline uint32_t tl_family_parent(const tl_family *family, uint32_t child) {
  return (uint32_t)(tl_map_get(&family->map, tl_family_key(child, TL_TAG_LINK)) >> TL_TAG_BITS);
}

/* Replaces the child's link, or with no parent removes it. Fills `changed` with the old and the new parent, or with 0
 * for one whose tiers are as before. False when out of memory, which leaves the child with no link. */
bool tl_family_link(tl_memory *memory, tl_family *family, uint32_t child, uint32_t parent, unsigned tier,
                    uint32_t changed[2]);
