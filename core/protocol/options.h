/* A block of options, by which a later release adds to a layout without a new version of the protocol. Each option is
 * number(0) of its tag, number(2) of its size and that many bytes. The tag 0 ends the block. */
#pragma once

#include "protocol/coder.h"

/* No tag has a meaning yet, so a writer ends the block at once, and a reader skips every option. */
static inline void tl_code_options(tl_coder c) {
  while (tl_code_number(c, 0, 0, UINT64_MAX)) {
    size_t size = (size_t)tl_take_bounded(c.reader, 2, c.reader->size);
    c.reader->bits += 8 * size;
  }
}
