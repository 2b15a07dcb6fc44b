/* One thread's keys and lists. */
#include "replicate/tracks.h"

/* A track is signalled at most for a keyframe or a merge, and three times for review. */
enum { SIGNALS_PER_TRACK = 4, HOARD_MIN = 1024 };

bool tl_hand_init(tl_hand *hand, tl_tracks *tracks) {
  const tl_schema *schema = tracks->world->schema;
  *hand = (tl_hand){tracks, .keys = tl_allocate(tracks->world->memory, schema->kinds.count * sizeof *hand->keys)};
  for (uint32_t k = 0; hand->keys && k < schema->kinds.count; k++)
    hand->keys[k].block_size =
        (tl_key_size(&schema->kinds.items[k]) + TL_CACHE_LINE - 1) / TL_CACHE_LINE * TL_CACHE_LINE;
  return hand->keys;
}

void tl_hand_destroy(tl_hand *hand) {
  if (!hand->keys) return;
  for (uint32_t k = 0; k < hand->tracks->world->schema->kinds.count; k++) tl_pool_destroy(&hand->keys[k]);
  tl_release(hand->keys);
  tl_release(hand->signalled.items);
  tl_release(hand->doubtful.items);
}

bool tl_hand_begin_tick(tl_hand *hand) {
  size_t count = hand->tracks->all.count;
  return tl_reserve(hand->tracks->world->memory, &hand->signalled, SIGNALS_PER_TRACK * count) &&
         tl_reserve(hand->tracks->world->memory, &hand->doubtful, count);
}

void tl_hand_free_key(tl_hand *hand, tl_key *key) {
  const tl_world *world = hand->tracks->world;
  tl_key_release_blobs(key, &world->schema->kinds.items[key->kind]);
  tl_pool_give(&hand->keys[key->kind], key);
}

void tl_hands_even_out(tl_hand *a, tl_hand *b) {
  for (uint32_t k = 0; k < a->tracks->world->schema->kinds.count; k++) {
    tl_pool first = a->keys[k], second = b->keys[k];
    if (first.free_count > 4 * second.free_count + HOARD_MIN || second.free_count > 4 * first.free_count + HOARD_MIN)
      a->keys[k] = second, b->keys[k] = first;
  }
}
