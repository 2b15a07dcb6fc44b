/* Encoding one slot's record. Most are a track's shared encoding, which is taken inline here. */
#pragma once

#include "protocol/records.h"
#include "server/send/send.h"

/* For a regular slot. False if the track's encoding is from another baseline. */
TL_INLINE bool tl_record_share(const tl_slot *slot, uint32_t index, int64_t horizon, int64_t tick, tl_record *record) {
  const tl_track *track = slot->track;
  const tl_shared_encoding *encoding = &track->encoding;
  *record = (tl_record){.word = encoding->word,
                        .keyframe = track->keyframe,
                        .slot = index,
                        .bits = encoding->bits,
                        .age = (uint32_t)tick - encoding->tick,
                        .shape = (uint8_t)(TL_SHAPE_DIFFERENCE | TL_SHAPE_SHARED | encoding->is_plain * TL_SHAPE_PLAIN),
                        .tier = encoding->tier,
                        .sharpness = encoding->sharpness,
                        .glides = encoding->glides,
                        .steps = encoding->steps};
  return (uint64_t)(horizon - encoding->from) < encoding->span;
}

/* The most bits that a record takes in a packet, beside its gap. */
TL_INLINE uint32_t tl_record_width(const tl_record *record) {
  if (!(record->shape & TL_SHAPE_DIFFERENCE)) return record->bits;
  return record->bits + 3 + (record->age ? 2 + tl_number_width(record->age - 1, 0) : 0);
}

/* Encodes any slot's record. False when out of memory, or if the sink has it wait. */
bool tl_record_encode(tl_worker *worker, const tl_session *session, uint32_t slot, tl_record *record);
