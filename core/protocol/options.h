/* A block of options, by which a later release adds to a layout without a new version of the protocol. Each option is
 * number(0) of its tag, number(2) of its size and that many bytes. The tag 0 ends the block. */
#pragma once

#include "protocol/coder.h"

/* Codes a block in which only the presence of an option counts. `tags` and the result have a bit for each tag. */
static inline uint64_t tl_code_flag_options(tl_coder c, uint64_t tags) {
  if (!c.reads) {
    TL_EACH_BIT (tag, tags) tl_put_number(c.writer, tag, 0), tl_put_number(c.writer, 0, 2);
    return tl_put_number(c.writer, 0, 0), tags;
  }
  uint64_t found = 0;
  for (uint64_t tag; (tag = tl_take_number(c.reader, 0));) {
    size_t size = (size_t)tl_take_bounded(c.reader, 2, c.reader->size);
    c.reader->bits += 8 * size;
    if (tag < 64) found |= TL_BIT(tag);
  }
  return found;
}

/* For a block in which no tag has a meaning yet. */
static inline void tl_code_options(tl_coder c) { tl_code_flag_options(c, 0); }
