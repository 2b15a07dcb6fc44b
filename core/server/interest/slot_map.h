/* Finds a client's slot by its entity's index. Every client has one, so it is a third the size of a tl_map. */
#pragma once

#include "base/memory.h"
#include "base/numbers.h"

typedef struct tl_slot_place {
  uint32_t entity, place; /* `place` is the slot + 1, or 0 if the entry is empty */
} tl_slot_place;
typedef TL_ARRAY(tl_slot_place) tl_slot_map;

static inline uint32_t tl_slot_map_home(const tl_slot_map *map, uint32_t entity) {
  return (uint32_t)((entity * 0x9E3779B97F4A7C15U >> 32) * map->capacity >> 32);
}

/* The entry that holds the entity, or the empty one where it would go. */
static inline tl_slot_place *tl_slot_map_probe(const tl_slot_map *map, uint32_t entity) {
  TL_ASSERT(map->count < map->capacity);
  uint32_t at = tl_slot_map_home(map, entity);
  while (map->items[at].place && map->items[at].entity != entity) at = at + 1 < map->capacity ? at + 1 : 0;
  return &map->items[at];
}

static inline void tl_slot_map_prefetch(const tl_slot_map *map, uint32_t entity) {
  if (map->count) TL_PREFETCH(&map->items[tl_slot_map_home(map, entity)]);
}

/* For an entity that it lacks, and has room for. */
static inline void tl_slot_map_add(tl_slot_map *map, uint32_t entity, uint32_t slot) {
  *tl_slot_map_probe(map, entity) = (tl_slot_place){entity, slot + 1};
  map->count++;
}

bool tl_slot_map_reserve(tl_memory *memory, tl_slot_map *map, uint32_t more); /* false when out of memory */
void tl_slot_map_remove(tl_slot_map *map, uint32_t entity);                   /* if it is there */
