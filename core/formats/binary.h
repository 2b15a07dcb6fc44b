/* What the binary formats share: the faults of size. */
#pragma once

#include <string.h>

#include "base/error.h"
#include "base/little_endian.h"
#include "tidelock/formats.h"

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
