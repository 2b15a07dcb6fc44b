/* The parts of a state update's layout that a sender needs in order to reuse encoded bytes. tidelock/formats.h declares
 * the component format's encoders and decoders. */
#pragma once

#include "base/little_endian.h"

enum { TL_STATE_UPDATE_HEADER_BYTES = 23, TL_NAMED_DATA_LENGTH_BYTES = 6 };

/* Sets the two members of an encoded state update that differ each time it is sent. */
TL_INLINE void tl_state_update_stamp(uint8_t *bytes, uint64_t timestamp, uint32_t sequence) {
  tl_store_le(bytes, timestamp, 8);
  tl_store_le(bytes + 17, sequence, 4);
}
