/* Where keyframes, tracks and their lists of viewers live. Each worker has its own pools. */
#include "server/keyframes/tracks.h"

enum { SURPLUS_MIN = 1024, VIEWERS_FACTOR = 2 };

static size_t pool_count(const tl_track_worker *track_worker) {
  return TL_POOL_KINDS + (size_t)track_worker->tracks->world->schema->kinds.count;
}

bool tl_track_worker_init(tl_track_worker *track_worker, tl_tracks *tracks) {
  const tl_schema *schema = tracks->world->schema;
  *track_worker = (tl_track_worker){.tracks = tracks};
  tl_pool *pools = track_worker->pools = tl_allocate(tracks->world->memory, pool_count(track_worker) * sizeof *pools);
  track_worker->keyframes = tl_allocate(tracks->world->memory, schema->kinds.count * sizeof(tl_next_fit));
  if (!pools || !track_worker->keyframes) return false;
  pools[TL_POOL_TRACKS].block_size = sizeof(tl_track);
  pools[TL_POOL_PAGES].block_size = sizeof(tl_slot_page);
  for (size_t i = 0, count = TL_VIEWERS_MIN; i < TL_VIEWER_POOLS; i++, count *= VIEWERS_FACTOR)
    pools[TL_POOL_VIEWERS + i].block_size = count * sizeof(tl_viewer_ref);
  for (uint32_t k = 0; k < schema->kinds.count; k++) {
    const tl_kind *kind = &schema->kinds.items[k];
    track_worker->keyframes[k].block_size = tl_keyframe_size(kind);
    size_t size = sizeof(tl_track_group) + (kind->smooth_count + 2 * (size_t)kind->smooth_lanes) * sizeof(tl_f32x4);
    tl_group_pool(track_worker, k)->block_size = (size + TL_CACHE_LINE - 1) / TL_CACHE_LINE * TL_CACHE_LINE;
  }
  return true;
}

void tl_track_worker_destroy(tl_track_worker *track_worker) {
  for (size_t i = 0; track_worker->pools && i < pool_count(track_worker); i++) tl_pool_destroy(&track_worker->pools[i]);
  for (size_t k = 0; track_worker->keyframes && k < track_worker->tracks->world->schema->kinds.count; k++)
    tl_next_fit_destroy(&track_worker->keyframes[k]);
  tl_release_all(track_worker->keyframes, track_worker->pools, track_worker->to_check.items);
}

void tl_track_pools_balance(tl_track_worker *a, tl_track_worker *b) {
  for (size_t i = 0; i < pool_count(a); i++) {
    size_t first = a->pools[i].free_count, second = b->pools[i].free_count;
    if (first <= 4 * second + SURPLUS_MIN && second <= 4 * first + SURPLUS_MIN) continue;
    tl_pool swapped = a->pools[i];
    a->pools[i] = b->pools[i];
    b->pools[i] = swapped;
  }
}

static void give_back(const tl_track_worker *track_worker, tl_keyframe *keyframe) {
  tl_next_fit_give(keyframe, track_worker->keyframes[keyframe->kind].block_size, keyframe->place,
                   track_worker->tracks->is_shared);
}

void tl_keyframe_discard(const tl_track_worker *track_worker, tl_keyframe *keyframe) {
  tl_keyframe_release_blobs(keyframe, tl_keyframe_kind(track_worker->tracks->world, keyframe));
  give_back(track_worker, keyframe);
}

void tl_keyframe_free(tl_track_worker *track_worker, tl_keyframe *keyframe) {
  TL_ASSERT(keyframe->references == 0);
  tl_keyframe_release_blobs(keyframe, tl_keyframe_kind(track_worker->tracks->world, keyframe));
  if (!track_worker->tracks->keeps_addresses) return give_back(track_worker, keyframe);
  keyframe->newer = track_worker->retired;
  track_worker->retired = keyframe;
}

/* The pool for a list of that capacity, or NULL if it is too long for one. */
static tl_pool *viewer_pool(const tl_track_worker *track_worker, uint32_t capacity) {
  for (tl_pool *pool = track_worker->pools + TL_POOL_VIEWERS; pool != track_worker->pools + TL_POOL_KINDS; pool++)
    if (pool->block_size == capacity * sizeof(tl_viewer_ref)) return pool;
  return NULL;
}

static void free_viewers(tl_track_worker *track_worker, const tl_track *track) {
  if (track->viewer_capacity == 1) return;
  tl_pool *pool = viewer_pool(track_worker, track->viewer_capacity);
  pool ? tl_pool_give(pool, track->viewers) : tl_release(track->viewers);
}

bool tl_track_reserve_viewers(tl_track_worker *track_worker, tl_track *track, uint32_t count) {
  if (count <= track->viewer_capacity) return true;
  uint32_t capacity = TL_VIEWERS_MIN;
  while (capacity < count) capacity *= VIEWERS_FACTOR;
  tl_memory *memory = track_worker->tracks->world->memory;
  tl_pool *pool = viewer_pool(track_worker, capacity);
  tl_viewer_ref *viewers = pool ? tl_pool_take(memory, pool) : tl_allocate(memory, capacity * sizeof *viewers);
  if (!viewers) return false;
  memcpy(viewers, track->viewers, track->viewer_count * sizeof *viewers);
  free_viewers(track_worker, track);
  track->viewers = viewers;
  track->viewer_capacity = capacity;
  return true;
}

void tl_track_free(tl_track_worker *track_worker, tl_track *track) {
  if (!track->oldest) tl_keyframe_release(track_worker, track->keyframe);
  for (tl_keyframe *keyframe = track->oldest, *newer; keyframe; keyframe = newer) {
    newer = keyframe->newer;
    keyframe->newer = NULL;
    tl_keyframe_release(track_worker, keyframe);
  }
  free_viewers(track_worker, track);
  tl_pool_give(&track_worker->pools[TL_POOL_TRACKS], track);
}

void tl_track_worker_end_tick(tl_track_worker *track_worker) {
  TL_ASSERT(!track_worker->tracks->keeps_addresses);
  for (tl_track *track; (track = track_worker->merged); tl_track_free(track_worker, track))
    track_worker->merged = track->next_merged;
  for (tl_keyframe *keyframe; (keyframe = track_worker->retired);) {
    track_worker->retired = keyframe->newer;
    give_back(track_worker, keyframe);
  }
}
