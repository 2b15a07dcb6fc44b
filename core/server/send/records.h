/* Encoding one slot's record. Most are a track's shared encoding, which is taken inline here. */
#pragma once

#include "protocol/records.h"
#include "server/send/send.h"

/* For a regular slot. False if the track's encoding is from another baseline. */
TL_INLINE bool tl_record_share(const tl_slot *slot, uint32_t index, int64_t horizon, int64_t tick, tl_record *record) {
  const tl_track *track = slot->track;
  *record = (tl_record){track->encoding.encoded, track->keyframe, index, (uint32_t)tick - track->encoding.tick};
  return (uint64_t)(horizon - track->encoding.from) < track->encoding.span;
}

/* The most bits that a difference of that age takes in a packet, beside its gap and its keyframe. */
TL_INLINE uint32_t tl_difference_overhead(uint32_t age) {
  return TL_LIKELY(age <= 1) ? 3 + 3 * age : 5 + tl_number_width(age - 1, 0);
}

/* The most bits that a record takes in a packet, beside its gap. */
TL_INLINE uint32_t tl_record_width(const tl_record *record) {
  return record->encoded.bits + (record->encoded.shape & TL_SHAPE_DIFFERENCE ? tl_difference_overhead(record->age) : 0);
}

/* Encodes any slot's record. False when out of memory, or if the sink has it wait. */
bool tl_record_encode(tl_worker *worker, const tl_session *session, uint32_t slot, tl_record *record);
