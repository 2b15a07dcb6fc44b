/* The layout of what a client sends after its acknowledgement: inputs, unreliable messages and a chunk of the reliable
 * stream, in that order. Each of the three starts with a bit that says whether it is there.
 *
 * The functions that take a pointer code that bit too, and return it. A writer passes NULL for what is not there. */
#pragma once

#include "protocol/message_fields.h"
#include "protocol/packet.h"

enum { TL_SECTION_HEAD_BYTES_MAX = 6, TL_INPUT_HEAD_BYTES_MAX = 30, TL_INPUT_HEAD_BYTES_USUAL = 2 };

/* How many more bytes a section may put in the packet. */
static inline size_t tl_upstream_room(const tl_writer *writer) {
  return (size_t)tl_max(TL_PAYLOAD_MAX - TL_SECTION_HEAD_BYTES_MAX - (int64_t)tl_whole_bytes(writer->bits), 0);
}

typedef struct tl_inputs_head {
  uint64_t first; /* the sequence of the oldest input that the client keeps; a reader gets its low bits */
  int64_t drawn;  /* the time that the first entry's `drawn_step` is added to, in 16ths of a tick */
  bool has_ticks; /* each entry says which tick it is meant for */
} tl_inputs_head;

TL_INLINE bool tl_code_inputs_head(tl_coder c, tl_inputs_head *head, int64_t near_tick) {
  if (!tl_code_flag(c, head)) return false;
  head->first = tl_code_bits(c, head->first, TL_COUNTER_BITS);
  head->drawn = tl_code_counter(c, head->drawn, TL_DRAWN_BITS, near_tick * TL_DRAWN_PARTS);
  head->has_ticks = tl_code_flag(c, head->has_ticks);
  return true;
}

/* One input. Entries follow the head until one is not there. */
typedef struct tl_input_entry {
  uint64_t skipped;   /* sequences between the last entry and this one */
  int64_t drawn_step; /* since the last entry */
  bool differs;       /* from the last entry; if not, a reader leaves `size` and `bytes` as they are */
  uint8_t size;
  uint8_t *bytes;    /* packed fields, with room for TL_INPUT_BYTES_MAX */
  int64_t tick_step; /* since the last entry's tick, or for the first since the head's time in whole ticks; less 1 */
} tl_input_entry;

TL_INLINE bool tl_code_input_entry(tl_coder c, tl_input_entry *entry, bool has_ticks) {
  if (!tl_code_flag(c, entry)) return false;
  entry->skipped = tl_code_number(c, entry->skipped, 0, TL_INPUTS_MAX);
  entry->drawn_step = tl_unzigzag(tl_code_number(c, tl_zigzag(entry->drawn_step), 5, UINT32_MAX));
  if (has_ticks) entry->tick_step = tl_code_signed(c, entry->tick_step, 0);
  if ((entry->differs = tl_code_flag(c, entry->differs))) {
    entry->size = (uint8_t)tl_code_number(c, entry->size, 2, TL_INPUT_BYTES_MAX);
    tl_code_bytes(c, entry->bytes, entry->size);
  }
  tl_code_require(c, entry->size);
  return true;
}

typedef struct tl_unreliable_section {
  uint16_t serial; /* counts the client's packets that have this section */
  size_t size;
  uint8_t *bytes; /* a run of unreliable messages, with room for TL_PAYLOAD_MAX */
} tl_unreliable_section;

TL_INLINE bool tl_code_unreliable_section(tl_coder c, tl_unreliable_section *section) {
  if (!tl_code_flag(c, section)) return false;
  section->serial = (uint16_t)tl_code_bits(c, section->serial, TL_COUNTER_BITS);
  section->size = (size_t)tl_code_number(c, section->size, 5, TL_PAYLOAD_MAX);
  tl_code_bytes(c, section->bytes, section->size);
  return true;
}

/* If there is a chunk, tl_code_chunk_number and the chunk's data follow. */
TL_INLINE bool tl_code_has_chunk(tl_coder c, bool has_chunk) { return tl_code_flag(c, has_chunk); }
