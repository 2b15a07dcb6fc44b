#include "server/interest/family.h"

static void put_or_remove(tl_memory *memory, tl_map *map, uint64_t key, uint64_t value) {
  if (value)
    tl_map_put(memory, map, key, value);
  else
    tl_map_remove(map, key);
}

/* Returns the parent if that has gained or lost the tier, and otherwise 0. */
static uint32_t count_link(tl_memory *memory, tl_family *family, uint64_t link, int change) {
  if (!link) return 0;
  uint32_t parent = (uint32_t)(link >> TL_TAG_BITS);
  tl_map_count(memory, &family->map, link, change);
  if (tl_map_get(&family->map, link) != (change > 0 ? 1U : 0U)) return 0;
  put_or_remove(memory, &family->map, tl_family_key(parent, TL_TAG_TIERS),
                tl_family_tiers(family, parent) ^ TL_BIT(link % TL_BIT(TL_TAG_BITS)));
  return parent;
}

bool tl_family_link(tl_memory *memory, tl_family *family, uint32_t child, uint32_t parent, unsigned tier,
                    uint32_t changed[2]) {
  uint64_t key = tl_family_key(child, TL_TAG_LINK), old = tl_map_get(&family->map, key);
  uint64_t link = parent ? tl_family_key(parent, tier) : 0;
  changed[0] = changed[1] = 0;
  if (link == old) return true;
  bool has_room = !link || tl_map_reserve(memory, &family->map, 3);
  if (!has_room) link = 0;
  put_or_remove(memory, &family->map, key, link);
  changed[0] = count_link(memory, family, old, -1);
  changed[1] = count_link(memory, family, link, 1);
  return has_room;
}
