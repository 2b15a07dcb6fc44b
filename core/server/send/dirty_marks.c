/* Each tick, every client looks through its slots for the tracks that have news. */
#include "server/internal.h"

TL_INLINE tl_i8x16 gather(const int8_t *s, const uint32_t *at) {
  return (tl_i8x16){s[at[0]], s[at[1]], s[at[2]],  s[at[3]],  s[at[4]],  s[at[5]],  s[at[6]],  s[at[7]],
                    s[at[8]], s[at[9]], s[at[10]], s[at[11]], s[at[12]], s[at[13]], s[at[14]], s[at[15]]};
}

static unsigned take_rare_mark(const tl_tracks *tracks, tl_session *session, uint32_t slot) {
  uint32_t *track = &session->watched.items[slot];
  unsigned mark = tracks->dirty_marks.items[*track];
  if (mark & TL_DIRTY_MERGE)
    mark |= tracks->dirty_marks.items[session->slots.items[slot].track = *track = tracks->all.items[*track].next];
  if (mark & TL_DIRTY_REVIEW) tl_bit_set(session->dirty.items, slot);
  return mark;
}

TL_CLONED void tl_session_take_dirty_marks(const tl_server *server, tl_session *session) {
  const uint8_t *dirty_marks = server->tracks.dirty_marks.items;
  const tl_track *tracks = server->tracks.all.items;
  uint32_t tick = (uint32_t)server->world->tick, count = server->tracks.has_dirty_marks ? session->slots.count : 0;
  for (uint32_t first = 0; first < count; first += 64) {
    const uint32_t *watched = session->watched.items + first;
    tl_slot *slots = session->slots.items + first;
    uint64_t keyframes = 0, others = 0;
    for (uint32_t i = 0; i < 64 && first + i < count; i += 16) {
      tl_i8x16 found = gather((const int8_t *)dirty_marks, watched + i);
      keyframes |= tl_bits_of(found == TL_DIRTY_KEYFRAME) << i;
      others |= tl_bits_of(found > TL_DIRTY_KEYFRAME) << i;
    }
    TL_EACH_BIT (bit, others)
      keyframes |= (uint64_t)(take_rare_mark(&server->tracks, session, first + (uint32_t)bit) & TL_DIRTY_KEYFRAME)
                   << bit;
    TL_EACH_BIT (bit, keyframes & ~session->pending.items[first / 64]) {
      TL_PREFETCH(&tracks[watched[bit]]);
      slots[bit].waiting_since = tick;
    }
    session->pending.items[first / 64] |= keyframes;
  }
}
