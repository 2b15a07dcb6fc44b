/* A hash table from 64-bit keys to 64-bit values other than 0. */
#pragma once

#include "base/memory.h"
#include "base/numbers.h"

typedef struct tl_map_entry {
  uint64_t key, value;
} tl_map_entry;

typedef struct tl_map {
  tl_map_entry *entries;
  uint32_t count, capacity;
} tl_map;

/* The entry that holds the key, or the empty entry where it would go. */
static inline tl_map_entry *tl_map_probe(const tl_map *map, uint64_t key) {
  TL_ASSERT(map->count < map->capacity);
  uint64_t at = tl_mix(key);
  for (;; at++) {
    tl_map_entry *entry = &map->entries[at & (map->capacity - 1)];
    if (!entry->value || entry->key == key) return entry;
  }
}

static inline void tl_map_prefetch(const tl_map *map, uint64_t key) {
  if (map->count) TL_PREFETCH(&map->entries[tl_mix(key) & (map->capacity - 1)]);
}

/* 0 if absent. */
static inline uint64_t tl_map_get(const tl_map *map, uint64_t key) {
  return map->count ? tl_map_probe(map, key)->value : 0;
}

/* After this succeeds, `more` puts cannot fail. */
bool tl_map_reserve(tl_memory *memory, tl_map *map, uint32_t more);
bool tl_map_put(tl_memory *memory, tl_map *map, uint64_t key, uint64_t value);
void tl_map_remove(tl_map *map, uint64_t key);

/* Adds to a count, and removes the key if that reaches 0. It can fail only for a new key. */
bool tl_map_count(tl_memory *memory, tl_map *map, uint64_t key, int change);
void tl_map_clear(tl_map *map);
void tl_map_destroy(tl_map *map);
