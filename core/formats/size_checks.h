/* The checks of sizes and counts that the encoders and decoders of all the fixed formats share. */
#pragma once

#include "base/error.h"
#include "base/little_endian.h"
#include "base/memory.h"
#include "tidelock/formats.h"

/* An encoder reports the size that it needs in `*size`, whether or not there is room. */
TL_INLINE tl_status tl_check_room(const char *what, size_t needed, size_t room, size_t *size, tl_error *error) {
  *size = needed;
  if (needed <= room) return TL_OK;
  return tl_fail(error, TL_FULL, "%s needs %zu bytes, and there is room for %zu", what, needed, room);
}

TL_INLINE tl_status tl_check_present(const char *what, size_t needed, size_t left, tl_error *error) {
  if (needed <= left) return TL_OK;
  return tl_fail(error, TL_INVALID, "truncated: %s needs %zu bytes, and has %zu", what, needed, left);
}

TL_INLINE tl_status tl_check_count(const char *what, size_t count, size_t most, tl_error *error) {
  if (count <= most) return TL_OK;
  return tl_fail(error, TL_LIMIT, "%zu %s, and the limit is %zu", count, what, most);
}

/* Copies an encoded message to the caller's buffer if `status` is TL_OK. Releases `text` in any case. */
static inline tl_status tl_copy_out(tl_status status, tl_bytes text, uint8_t *bytes, size_t room, size_t *size,
                                    tl_error *error) {
  if (status == TL_OK) status = tl_check_room("the message", text.count, room, size, error);
  if (status == TL_OK && text.count) memcpy(bytes, text.items, text.count);
  tl_release(text.items);
  return status;
}
