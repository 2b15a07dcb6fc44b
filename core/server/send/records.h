/* Encoding one slot's record. The search for an encoding that another client has made runs for every record, so it is
 * inline here. */
#pragma once

#include "protocol/records.h"
#include "server/send/send.h"

/* Encodes a difference from the slot's baselines, and keeps it for other clients. `first` is from tl_encoded_first.
 * False when out of memory. */
bool tl_record_encode_difference(tl_worker *worker, const tl_slot *slot, const tl_keyframe *keyframe, uint32_t first,
                                 tl_record *record);

/* What the search for an encoding reads of a worker, so that a loop can keep it in registers. */
typedef struct tl_encoded {
  const uint32_t *newest;
  const tl_encoding *all;
  uint32_t track_count, count;
} tl_encoded;

TL_INLINE tl_encoded tl_encoded_of(const tl_worker *worker) {
  return (tl_encoded){worker->encoded.items, worker->encodings.items, worker->encoded.capacity,
                      worker->encodings.count};
}

/* The newest encoding of a track's keyframe + 1, or 0. A number that is left from an earlier tick is out of range, or
 * belongs to another keyframe. */
TL_INLINE uint32_t tl_encoded_first(const tl_encoded *encoded, uint32_t track, const tl_keyframe *keyframe) {
  uint32_t first = track < encoded->track_count ? encoded->newest[track] : 0;
  return first - 1 < encoded->count && encoded->all[first - 1].keyframe == keyframe ? first : 0;
}

TL_INLINE bool tl_encoded_find(const tl_encoded *encoded, uint32_t at, const tl_slot *slot, tl_record *record) {
  for (const tl_encoding *cached; at; at = cached->next) {
    cached = &encoded->all[at - 1];
    if ((cached->base == slot->acknowledged[0]) & (cached->age == record->age) &
        (!cached->needs_older | (cached->older == slot->acknowledged[1])))
      return record->offset = cached->offset, record->bits = cached->bits, true;
  }
  return false;
}

TL_INLINE bool tl_slot_is_plain(const tl_slot *slot) {
  return slot->state == TL_SLOT_VIEWED && !slot->is_unusual && slot->acknowledged[0];
}

/* Encodes any slot's record. False when out of memory, or if the sink has it wait. */
bool tl_record_encode(tl_worker *worker, const tl_session *session, uint32_t slot, tl_record *record);
