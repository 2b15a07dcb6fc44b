/* What is done for every record, inlined where it is used. */
#pragma once

#include "protocol/records.h"
#include "server/internal.h"

/* records.c. It fills in the record's bits, and is false when out of memory. */
bool tl_record_encode_difference(tl_worker *worker, const tl_slot *slot, const tl_keyframe *keyframe, uint32_t first,
                                 tl_record *record);

static inline void tl_put_special(tl_writer *writer, tl_special special, int64_t age) {
  tl_put(writer, (uint64_t)special << 3 | 4, TL_SPECIAL_BITS);
  tl_put_number(writer, (uint64_t)age, 0);
}

/* A keyframe from before the client joined its track is at rest, and is dated from the joining. */
static inline int64_t tl_record_age(const tl_server *server, const tl_slot *slot, const tl_keyframe *keyframe) {
  return server->world->tick - tl_max(keyframe->tick, slot->joined);
}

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

/* The newest encoding of a track's key + 1. A number left from an earlier tick is out of range or is another key's. */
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

/* records.c: any slot's record */
bool tl_record_encode(tl_worker *worker, const tl_session *session, uint32_t slot, tl_record *record);

TL_INLINE size_t tl_record_width(const tl_record *record) {
  return record->bits + (record->age ? TL_SPECIAL_BITS + tl_number_width(record->age, 0) : 0);
}
