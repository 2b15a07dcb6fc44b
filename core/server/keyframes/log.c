/* A track's log of recent keyframes. A viewer that has received them all finds its baselines here by the tick alone. */
#include "protocol/coder.h"
#include "protocol/keyframe_codec.h"
#include "server/keyframes/tracks.h"

void tl_track_append(tl_track_worker *track_worker, tl_track *track, tl_keyframe *keyframe) {
  if (track->oldest) {
    track->keyframe->newer = keyframe;
    track->keyframe->lasted = (uint8_t)tl_min(tl_keyframe_made(keyframe) - track->keyframe->tick, UINT8_MAX);
  } else {
    tl_keyframe_release(track_worker, track->keyframe);
    track->oldest = track->cursor = track->base = keyframe;
  }
  track->keyframe = keyframe;
  track->encoding.span = 0;
}

void tl_track_trim(tl_track_worker *track_worker, tl_track *track) {
  int64_t horizon = track_worker->tracks->oldest_horizon;
  for (tl_keyframe *oldest; (oldest = track->oldest) && tl_keyframe_replaced(oldest) <= horizon;) {
    tl_keyframe *next = oldest->newer;
    /* Steps are predicted from two baselines. */
    if (next->steps && tl_keyframe_replaced(next) > horizon) break;
    if (track->cursor == oldest) track->cursor = next;
    if (track->base == oldest) track->base = next;
    track->oldest = next;
    oldest->newer = NULL;
    tl_keyframe_release(track_worker, oldest);
    /* The next could go only for a step that came early, which is not worth a cache miss. */
    if (next->steps && tl_keyframe_replaced(next) + next->period > horizon) break;
  }
}

void tl_track_encode(const tl_tracks *tracks, tl_track *track, const tl_kind *kind) {
  const tl_keyframe *keyframe = track->keyframe;
  if (track->oldest == keyframe || track->never_extrapolates || keyframe->apart) return;
  tl_baselines baselines = tl_track_baselines(track, tracks->world->tick - tracks->usual_lag);
  track->base = baselines.base;
  track->cursor = baselines.older ? baselines.older : baselines.base;
  track->encoding.from = tl_keyframe_made(baselines.base);
  TL_ASSERT(baselines.base != keyframe);
  uint8_t bytes[TL_KEYFRAME_BYTES_MAX + TL_WRITER_SLACK];
  tl_writer writer = {bytes, 0};
  tl_keyframe_context context = {kind,           baselines.base,      baselines.older,
                                 keyframe->tick, tracks->glide_shift, .jumps_after = baselines.base->tick};
  memset(bytes, 0, sizeof(uint64_t));
  bool is_plain = tl_keyframe_write(&writer, &context, keyframe);
  if (writer.bits > TL_WORD_BITS) return;
  int64_t from = track->encoding.from;
  unsigned shape = TL_SHAPE_DIFFERENCE | TL_SHAPE_SHARED | is_plain * TL_SHAPE_PLAIN | keyframe->steps * TL_SHAPE_STEPS;
  track->encoding = (tl_shared_encoding){{{tl_load_le(bytes, sizeof(uint64_t))},
                                          (uint32_t)writer.bits,
                                          (uint8_t)shape,
                                          keyframe->sharpness,
                                          keyframe->tier,
                                          keyframe->glides},
                                         from,
                                         (uint32_t)tl_min(tl_keyframe_replaced(baselines.base) - from, UINT32_MAX),
                                         (uint32_t)keyframe->tick};
}

void tl_tracks_prefetch_logs(const tl_track *const *all, size_t count, int64_t horizon, int64_t through) {
  const tl_keyframe *reached[64];
  TL_ASSERT(count <= TL_COUNT(reached));
  for (size_t i = 0; i < count; i++) tl_prefetch(all[i], sizeof **all);
  for (size_t i = 0; i < count; i++) {
    bool is_past_base = all[i]->encoding.from <= horizon;
    tl_prefetch_keyframe(reached[i] = is_past_base ? all[i]->base : all[i]->oldest);
    if (is_past_base) tl_prefetch_keyframe(all[i]->cursor);
    tl_prefetch_keyframe(all[i]->keyframe);
  }
  for (size_t left; count; count = left) {
    left = 0;
    for (size_t i = 0; i < count; i++)
      if (reached[i] && tl_keyframe_replaced(reached[i]) <= through)
        reached[left] = reached[i]->newer, tl_prefetch_keyframe(reached[left++]);
  }
}
