/* One thread's keys and lists. */
#include "server/keyframes/tracks.h"

/* A track is signalled at most for a keyframe or a merge, and three times for review. */
enum { DIRTY_MARKS_PER_TRACK = 4, HOARD_MIN = 1024 };

bool tl_track_worker_init(tl_track_worker *track_worker, tl_tracks *tracks) {
  const tl_schema *schema = tracks->world->schema;
  *track_worker = (tl_track_worker){
      tracks, .keyframes = tl_allocate(tracks->world->memory, schema->kinds.count * sizeof *track_worker->keyframes)};
  for (uint32_t k = 0; track_worker->keyframes && k < schema->kinds.count; k++)
    track_worker->keyframes[k].block_size =
        (tl_keyframe_size(&schema->kinds.items[k]) + TL_CACHE_LINE - 1) / TL_CACHE_LINE * TL_CACHE_LINE;
  return track_worker->keyframes;
}

void tl_track_worker_destroy(tl_track_worker *track_worker) {
  if (!track_worker->keyframes) return;
  for (uint32_t k = 0; k < track_worker->tracks->world->schema->kinds.count; k++)
    tl_pool_destroy(&track_worker->keyframes[k]);
  tl_release(track_worker->keyframes);
  tl_release(track_worker->dirty.items);
  tl_release(track_worker->doubtful.items);
}

bool tl_track_worker_begin_tick(tl_track_worker *track_worker) {
  size_t count = track_worker->tracks->all.count;
  return tl_reserve(track_worker->tracks->world->memory, &track_worker->dirty, DIRTY_MARKS_PER_TRACK * count) &&
         tl_reserve(track_worker->tracks->world->memory, &track_worker->doubtful, count);
}

void tl_keyframe_free(tl_track_worker *track_worker, tl_keyframe *keyframe) {
  const tl_world *world = track_worker->tracks->world;
  tl_keyframe_release_blobs(keyframe, &world->schema->kinds.items[keyframe->kind]);
  tl_pool_give(&track_worker->keyframes[keyframe->kind], keyframe);
}

void tl_keyframe_pools_balance(tl_track_worker *a, tl_track_worker *b) {
  for (uint32_t k = 0; k < a->tracks->world->schema->kinds.count; k++) {
    tl_pool first = a->keyframes[k], second = b->keyframes[k];
    if (first.free_count > 4 * second.free_count + HOARD_MIN || second.free_count > 4 * first.free_count + HOARD_MIN)
      a->keyframes[k] = second, b->keyframes[k] = first;
  }
}
