/* A track's log of recent keyframes. A viewer that has received them all finds its baselines here by the tick alone. */
#include "protocol/keyframe_codec.h"
#include "server/keyframes/tracks.h"

enum { SHARED_BITS_MAX = 56 };

void tl_track_append(tl_track_worker *track_worker, tl_track *track, tl_keyframe *keyframe) {
  if (track->oldest) {
    track->keyframe->newer = keyframe;
  } else {
    tl_keyframe_release(track_worker, track->keyframe);
    track->oldest = track->cursor = keyframe;
  }
  track->keyframe = keyframe;
  track->encoding.until = track->encoding.from;
}

void tl_track_trim(tl_track_worker *track_worker, tl_track *track) {
  int64_t horizon = track_worker->tracks->oldest_horizon;
  for (tl_keyframe *oldest, *next; (oldest = track->oldest) && (next = oldest->newer);) {
    /* Steps are predicted from two baselines. */
    const tl_keyframe *base = next->steps ? next->newer : next;
    if (!base || tl_keyframe_made(base) > horizon) break;
    if (track->cursor == oldest) track->cursor = next;
    track->oldest = next;
    oldest->newer = NULL;
    tl_keyframe_release(track_worker, oldest);
  }
}

void tl_track_encode(const tl_tracks *tracks, tl_track *track, const tl_kind *kind) {
  const tl_keyframe *keyframe = track->keyframe;
  if (track->oldest == keyframe || track->never_extrapolates || keyframe->apart) return;
  tl_baselines baselines = tl_track_baselines(track, tracks->world->tick - tracks->usual_lag);
  if (baselines.older) track->cursor = baselines.older;
  TL_ASSERT(baselines.base != keyframe);
  uint8_t bytes[TL_KEYFRAME_BYTES_MAX + TL_WRITER_SLACK];
  tl_writer writer = {bytes, 0};
  tl_keyframe_context context = {kind,           baselines.base,      baselines.older,
                                 keyframe->tick, tracks->glide_shift, .jumps_after = baselines.base->tick};
  memset(bytes, 0, sizeof(uint64_t));
  bool is_plain = tl_keyframe_write(&writer, &context, keyframe);
  if (writer.bits > SHARED_BITS_MAX) return;
  track->encoding = (tl_shared_encoding){tl_load_le(bytes, sizeof(uint64_t)),
                                         tl_keyframe_made(baselines.base),
                                         tl_keyframe_made(baselines.base->newer),
                                         keyframe->tick,
                                         (uint8_t)writer.bits,
                                         keyframe->tier,
                                         keyframe->sharpness,
                                         is_plain,
                                         keyframe->glides,
                                         keyframe->steps};
}
