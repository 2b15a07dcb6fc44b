#include "server/interest/slot_map.h"

/* It grows when two thirds full, to be half full. */
bool tl_slot_map_reserve(tl_memory *memory, tl_slot_map *map, uint32_t more) {
  uint32_t wanted = map->count + more;
  if (wanted + wanted / 2 < map->capacity) return true;
  tl_slot_map grown = {.capacity = 2 * wanted + 8};
  if (!(grown.items = tl_allocate(memory, grown.capacity * sizeof *grown.items))) return false;
  for (uint32_t i = 0; i < map->capacity; i++)
    if (map->items[i].place) tl_slot_map_add(&grown, map->items[i].entity, map->items[i].place - 1);
  tl_release(map->items);
  *map = grown;
  return true;
}

/* The entries after it are added again, as the gap might hide them. */
void tl_slot_map_remove(tl_slot_map *map, uint32_t entity) {
  tl_slot_place *at = map->count ? tl_slot_map_probe(map, entity) : NULL;
  if (!at || !at->place) return;
  at->place = 0;
  map->count--;
  while ((at = at + 1 < map->items + map->capacity ? at + 1 : map->items)->place) {
    tl_slot_place moved = *at;
    at->place = 0;
    *tl_slot_map_probe(map, moved.entity) = moved;
  }
}
