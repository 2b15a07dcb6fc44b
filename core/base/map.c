#include "base/map.h"

bool tl_map_reserve(tl_memory *memory, tl_map *map, uint32_t more) {
  uint64_t wanted = ((uint64_t)map->count + more) * 2;
  if (wanted <= map->capacity) return true;
  tl_map grown = {.count = map->count};
  if (!tl_grow(memory, &grown.entries, &grown.capacity, (size_t)wanted, sizeof *grown.entries)) return false;
  for (uint32_t i = 0; i < map->capacity; i++)
    if (map->entries[i].value) *tl_map_probe(&grown, map->entries[i].key) = map->entries[i];
  tl_release(map->entries);
  *map = grown;
  return true;
}

bool tl_map_put(tl_memory *memory, tl_map *map, uint64_t key, uint64_t value) {
  TL_ASSERT(value != 0);
  if (!tl_map_get(map, key)) {
    if (!tl_map_reserve(memory, map, 1)) return false;
    map->count++;
  }
  *tl_map_probe(map, key) = (tl_map_entry){key, value};
  return true;
}

/* Closes the hole by moving later entries back, so that no tombstones build up. */
void tl_map_remove(tl_map *map, uint64_t key) {
  if (!tl_map_get(map, key)) return;
  uint64_t mask = map->capacity - 1, hole = (uint64_t)(tl_map_probe(map, key) - map->entries);
  for (uint64_t at = (hole + 1) & mask; map->entries[at].value; at = (at + 1) & mask) {
    if (((at - tl_mix(map->entries[at].key)) & mask) < ((at - hole) & mask)) continue;
    map->entries[hole] = map->entries[at];
    hole = at;
  }
  map->entries[hole].value = 0;
  map->count--;
}

void tl_map_clear(tl_map *map) {
  if (map->count) memset(map->entries, 0, map->capacity * sizeof *map->entries);
  map->count = 0;
}

void tl_map_destroy(tl_map *map) {
  tl_release(map->entries);
  *map = (tl_map){0};
}

bool tl_map_count(tl_memory *memory, tl_map *map, uint64_t key, int change) {
  uint64_t count = tl_map_get(map, key) + (uint64_t)change;
  if (!count) tl_map_remove(map, key);
  return !count || tl_map_put(memory, map, key, count);
}
