#include "recording/blocks.h"

enum {
  WINDOW_BYTES = 1 << 12,
  DIGEST_BYTES = 1 << 14,
  CHAIN_HEADERS = 4, /* this many headers that each lead to the next are no accident */
  WORK_PER_BYTE = 8,
  GUESSES_MIN = 1 << 20
};

typedef struct block_header {
  uint8_t bytes[TL_BLOCK_HEADER_BYTES];
} block_header;

static const uint8_t MIDDLE_TYPES[] = {TL_BLOCK_TICK, TL_BLOCK_FULL, TL_BLOCK_POLICY};

void tl_blocks_init(tl_blocks *blocks, tl_recording_fetch *fetch, void *context, uint64_t size) {
  *blocks = (tl_blocks){.fetch = fetch, .context = context, .size = size};
  blocks->byte_budget = WORK_PER_BYTE * size;
  blocks->guess_budget = WORK_PER_BYTE * size + GUESSES_MIN;
}

static uint64_t min_size(uint64_t a, uint64_t b) { return a < b ? a : b; }
static size_t contents_size(const uint8_t *bytes) { return (size_t)tl_load_le(bytes + 1, 4); }
static uint64_t block_size(const uint8_t *bytes) { return TL_BLOCK_HEADER_BYTES + (uint64_t)contents_size(bytes); }
static tl_block_place advanced(tl_block_place place, uint64_t by) {
  return (tl_block_place){place.offset + by, place.written + by};
}

static bool header_checks_out(const uint8_t *bytes, uint64_t written) {
  return tl_load_le(bytes + 9, 4) == (uint32_t)tl_block_checksum(written, bytes, 9);
}

static bool looks_like_header(const uint8_t *bytes) {
  if (*bytes == TL_BLOCK_END) return !contents_size(bytes);
  return memchr(MIDDLE_TYPES, *bytes, sizeof MIDDLE_TYPES) && contents_size(bytes) &&
         contents_size(bytes) <= TL_BLOCK_BYTES_MAX;
}

static bool has_room(const tl_blocks *blocks, uint64_t offset, uint64_t size) {
  return offset <= blocks->size && size <= blocks->size - offset;
}

static bool fetch_header(const tl_blocks *blocks, uint64_t offset, block_header *found) {
  return has_room(blocks, offset, sizeof *found) && blocks->fetch(blocks->context, offset, sizeof *found, found->bytes);
}

static bool fetch_contents(tl_blocks *blocks, uint64_t offset, size_t size) {
  return tl_reserve(&blocks->memory, &blocks->contents, size + 1) &&
         blocks->fetch(blocks->context, offset + TL_BLOCK_HEADER_BYTES, size, blocks->contents.items);
}

/* The header has a checksum of its own, so that a damaged size is not mistaken for a truncated file. */
tl_block_state tl_block_read(tl_blocks *blocks, tl_block_place place, tl_block *block) {
  block_header found;
  if (!has_room(blocks, place.offset, sizeof found)) return TL_BLOCK_CUT;
  if (!fetch_header(blocks, place.offset, &found)) return TL_BLOCK_DAMAGED;
  size_t size = contents_size(found.bytes);
  if (!header_checks_out(found.bytes, place.written) || size > TL_BLOCK_BYTES_MAX) return TL_BLOCK_DAMAGED;
  if (!has_room(blocks, place.offset, block_size(found.bytes))) return TL_BLOCK_CUT;
  if (!fetch_contents(blocks, place.offset, size) ||
      tl_load_le(found.bytes + 5, 4) != (uint32_t)tl_block_checksum(place.written, blocks->contents.items, size)) {
    blocks->byte_budget -= min_size(size, blocks->byte_budget);
    return TL_BLOCK_DAMAGED;
  }
  const uint8_t *bytes = blocks->contents.items;
  *block = (tl_block){found.bytes[0], place, advanced(place, block_size(found.bytes)), {bytes, bytes + size, false}};
  return TL_BLOCK_GOOD;
}

/* Whether a chain of headers starts here, and runs to the end or for CHAIN_HEADERS, with no checksum right for its
 * offset. Such blocks are whole but have moved. */
static bool starts_moved_chain(const tl_blocks *blocks, tl_block_place place) {
  for (unsigned count = 0; count < CHAIN_HEADERS; count++) {
    block_header found;
    if (!fetch_header(blocks, place.offset, &found)) return count >= 2;
    if (!looks_like_header(found.bytes) || header_checks_out(found.bytes, place.written)) return false;
    place = advanced(place, block_size(found.bytes));
  }
  return true;
}

/* A checksum is keyed by the offset at which its block was written, which can only be found by trying each in turn.
 * Two headers must agree on it. One search may use half of the guesses that are left. */
static bool guess_written(tl_blocks *blocks, const uint8_t *bytes, uint64_t lowest, tl_block_place *place) {
  block_header second;
  if (!fetch_header(blocks, place->offset + block_size(bytes), &second)) return false;
  for (uint64_t written = lowest, end = lowest + blocks->guess_budget / 2; written < end; written++) {
    blocks->guess_budget--;
    if (header_checks_out(bytes, written) && header_checks_out(second.bytes, written + block_size(bytes)))
      return place->written = written, true;
  }
  return false;
}

static bool find_header(tl_blocks *blocks, tl_block_place from, tl_block_place *place) {
  uint8_t window[WINDOW_BYTES];
  uint64_t failed_chain = 0; /* the next header in a chain whose guesses failed */
  for (*place = from; has_room(blocks, place->offset, TL_BLOCK_HEADER_BYTES);) {
    size_t size = (size_t)min_size(sizeof window, blocks->size - place->offset);
    bool is_read = blocks->fetch(blocks->context, place->offset, size, window);
    for (const uint8_t *at = window; at + TL_BLOCK_HEADER_BYTES <= window + size; at++, *place = advanced(*place, 1)) {
      if (!is_read || !looks_like_header(at)) continue;
      if (place->offset != from.offset && header_checks_out(at, place->written)) return true;
      if (!starts_moved_chain(blocks, *place)) continue;
      if (place->offset != failed_chain && guess_written(blocks, at, from.written, place)) return true;
      failed_chain = place->offset + block_size(at);
    }
  }
  return false;
}

/* The type of a block whose header alone is damaged: the header's checksum, or all the rest, must fit the contents. */
static uint8_t type_by_contents(tl_blocks *blocks, const block_header *damaged, tl_block_place place, uint64_t length) {
  uint64_t size = length - TL_BLOCK_HEADER_BYTES;
  bool is_likely = contents_size(damaged->bytes) == size || memchr(MIDDLE_TYPES, *damaged->bytes, sizeof MIDDLE_TYPES);
  if (size > TL_BLOCK_BYTES_MAX || !is_likely || !fetch_contents(blocks, place.offset, (size_t)size)) return 0;
  block_header repaired = *damaged;
  tl_store_le(repaired.bytes + 1, size, 4);
  tl_store_le(repaired.bytes + 5, tl_block_checksum(place.written, blocks->contents.items, (size_t)size), 4);
  bool is_rest_whole = !memcmp(repaired.bytes, damaged->bytes, 9) && looks_like_header(repaired.bytes);
  for (size_t i = 0; i < sizeof MIDDLE_TYPES; i++) {
    *repaired.bytes = MIDDLE_TYPES[i];
    if (header_checks_out(repaired.bytes, place.written)) return MIDDLE_TYPES[i];
  }
  return is_rest_whole ? *damaged->bytes : 0;
}

bool tl_blocks_skip_damage(tl_blocks *blocks, tl_block_place from, tl_damage *damage) {
  *damage = (tl_damage){0};
  if (!blocks->byte_budget || !find_header(blocks, from, &damage->next)) return false;
  TL_ASSERT(damage->next.written >= from.written && damage->next.offset >= from.offset);
  uint64_t length = damage->next.written - from.written;
  block_header first;
  if (!fetch_header(blocks, from.offset, &first)) first = (block_header){0};
  if (looks_like_header(first.bytes) && header_checks_out(first.bytes, from.written)) {
    damage->type = *first.bytes;
    length -= min_size(length, block_size(first.bytes));
  } else if (length > sizeof first && length == damage->next.offset - from.offset) {
    damage->type = type_by_contents(blocks, &first, from, length);
    if (damage->type) length = 0;
  }
  damage->unknown_bytes = length;
  return true;
}

uint64_t tl_blocks_digest(const tl_blocks *blocks) {
  uint8_t bytes[DIGEST_BYTES];
  uint64_t digest = 0;
  for (uint64_t offset = 0; offset < blocks->size; offset += sizeof bytes) {
    size_t size = (size_t)min_size(sizeof bytes, blocks->size - offset);
    if (blocks->fetch(blocks->context, offset, size, bytes)) digest = tl_block_checksum(digest, bytes, size);
  }
  return digest;
}
