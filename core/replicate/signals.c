/* Each tick, every client looks through its slots for the tracks that have news. */
#include "base/lanes4.h"
#include "replicate/replicator.h"

TL_INLINE tl_sixteen gather(const int8_t *s, const uint32_t *at) {
  return (tl_sixteen){s[at[0]], s[at[1]], s[at[2]],  s[at[3]],  s[at[4]],  s[at[5]],  s[at[6]],  s[at[7]],
                      s[at[8]], s[at[9]], s[at[10]], s[at[11]], s[at[12]], s[at[13]], s[at[14]], s[at[15]]};
}

static unsigned take_rare_signal(const tl_tracks *tracks, tl_session *session, uint32_t slot) {
  uint32_t *track = &session->watched.items[slot];
  unsigned signal = tracks->signals.items[*track];
  if (signal & TL_SIGNAL_MERGE)
    signal |= tracks->signals.items[session->slots.items[slot].track = *track = tracks->all.items[*track].next];
  if (signal & TL_SIGNAL_REVIEW) tl_bit_set(session->signalled.items, slot);
  return signal;
}

TL_CLONED void tl_session_take_signals(const tl_replicator *replicator, tl_session *session) {
  const uint8_t *signals = replicator->tracks.signals.items;
  const tl_track *tracks = replicator->tracks.all.items;
  uint32_t tick = (uint32_t)replicator->world->tick, count = replicator->tracks.has_signals ? session->slots.count : 0;
  for (uint32_t first = 0; first < count; first += 64) {
    const uint32_t *watched = session->watched.items + first;
    tl_slot *slots = session->slots.items + first;
    uint64_t keys = 0, others = 0;
    for (uint32_t i = 0; i < 64 && first + i < count; i += 16) {
      tl_sixteen found = gather((const int8_t *)signals, watched + i);
      keys |= tl_bits_of(found == TL_SIGNAL_KEY) << i;
      others |= tl_bits_of(found > TL_SIGNAL_KEY) << i;
    }
    TL_EACH_BIT (bit, others)
      keys |= (uint64_t)(take_rare_signal(&replicator->tracks, session, first + (uint32_t)bit) & TL_SIGNAL_KEY) << bit;
    TL_EACH_BIT (bit, keys & ~session->pending.items[first / 64]) {
      __builtin_prefetch(&tracks[watched[bit]]);
      slots[bit].waiting_since = tick;
    }
    session->pending.items[first / 64] |= keys;
  }
}
