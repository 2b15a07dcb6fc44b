#include "recording/blocks.h"

enum {
  WINDOW_BYTES = 1 << 12,
  DIGEST_BYTES = 1 << 14,
  CHAIN_HEADS = 4, /* so many heads that lead to one another are no accident */
  WORK_PER_BYTE = 8,
  GUESSES_MIN = 1 << 20
};

typedef struct head {
  uint8_t bytes[TL_BLOCK_HEAD_BYTES];
} head;

static const uint8_t MIDDLE_TYPES[] = {TL_BLOCK_TICK, TL_BLOCK_FULL, TL_BLOCK_POLICY};

void tl_blocks_init(tl_blocks *self, tl_recording_reader_fetch *fetch, void *context, uint64_t size) {
  *self = (tl_blocks){.fetch = fetch, .context = context, .size = size};
  self->spare_bytes = WORK_PER_BYTE * size;
  self->spare_guesses = WORK_PER_BYTE * size + GUESSES_MIN;
}

static uint64_t least(uint64_t a, uint64_t b) { return a < b ? a : b; }
static size_t size_in(const uint8_t *bytes) { return (size_t)tl_load_le(bytes + 1, 4); }
static uint64_t length_of(const uint8_t *bytes) { return TL_BLOCK_HEAD_BYTES + (uint64_t)size_in(bytes); }
static tl_block_place moved(tl_block_place place, uint64_t by) {
  return (tl_block_place){place.offset + by, place.written + by};
}

static bool is_sealed(const uint8_t *bytes, uint64_t written) {
  return tl_load_le(bytes + 9, 4) == (uint32_t)tl_block_checksum(written, bytes, 9);
}

static bool looks_like_head(const uint8_t *bytes) {
  if (*bytes == TL_BLOCK_END) return !size_in(bytes);
  return memchr(MIDDLE_TYPES, *bytes, sizeof MIDDLE_TYPES) && size_in(bytes) && size_in(bytes) <= TL_BLOCK_BYTES_MAX;
}

static bool has_room(const tl_blocks *self, uint64_t offset, uint64_t size) {
  return offset <= self->size && size <= self->size - offset;
}

static bool fetch_head(const tl_blocks *self, uint64_t offset, head *found) {
  return has_room(self, offset, sizeof *found) && self->fetch(self->context, offset, sizeof *found, found->bytes);
}

static bool fetch_contents(tl_blocks *self, uint64_t offset, size_t size) {
  return tl_reserve(&self->memory, &self->contents, size + 1) &&
         self->fetch(self->context, offset + TL_BLOCK_HEAD_BYTES, size, self->contents.items);
}

/* The head has a checksum of its own, so that a damaged size cannot pass for a cut. */
tl_block_state tl_block_read(tl_blocks *self, tl_block_place place, tl_block *block) {
  head found;
  if (!has_room(self, place.offset, sizeof found)) return TL_BLOCK_CUT;
  if (!fetch_head(self, place.offset, &found)) return TL_BLOCK_DAMAGED;
  size_t size = size_in(found.bytes);
  if (!is_sealed(found.bytes, place.written) || size > TL_BLOCK_BYTES_MAX) return TL_BLOCK_DAMAGED;
  if (!has_room(self, place.offset, length_of(found.bytes))) return TL_BLOCK_CUT;
  if (!fetch_contents(self, place.offset, size) ||
      tl_load_le(found.bytes + 5, 4) != (uint32_t)tl_block_checksum(place.written, self->contents.items, size)) {
    self->spare_bytes -= least(size, self->spare_bytes);
    return TL_BLOCK_DAMAGED;
  }
  const uint8_t *bytes = self->contents.items;
  *block = (tl_block){found.bytes[0], place, moved(place, length_of(found.bytes)), {bytes, bytes + size, false}};
  return TL_BLOCK_GOOD;
}

/* Whether heads lead from here to one another, as far as the end or for long enough, with none sealed for its place. */
static bool starts_moved_chain(const tl_blocks *self, tl_block_place place) {
  for (unsigned count = 0; count < CHAIN_HEADS; count++) {
    head found;
    if (!fetch_head(self, place.offset, &found)) return count >= 2;
    if (!looks_like_head(found.bytes) || is_sealed(found.bytes, place.written)) return false;
    place = moved(place, length_of(found.bytes));
  }
  return true;
}

/* A checksum is keyed by the offset at which its block was written, which can only be found by trying each in turn.
 * Two heads must agree on it. One search may use half of the guesses that are left. */
static bool guess_written(tl_blocks *self, const uint8_t *bytes, uint64_t lowest, tl_block_place *place) {
  head second;
  if (!fetch_head(self, place->offset + length_of(bytes), &second)) return false;
  for (uint64_t written = lowest, end = lowest + self->spare_guesses / 2; written < end; written++) {
    self->spare_guesses--;
    if (is_sealed(bytes, written) && is_sealed(second.bytes, written + length_of(bytes)))
      return place->written = written, true;
  }
  return false;
}

static bool find_head(tl_blocks *self, tl_block_place from, tl_block_place *place) {
  uint8_t window[WINDOW_BYTES];
  uint64_t hopeless = 0; /* the next head in a chain whose guesses failed */
  for (*place = from; has_room(self, place->offset, TL_BLOCK_HEAD_BYTES);) {
    size_t size = (size_t)least(sizeof window, self->size - place->offset);
    bool is_read = self->fetch(self->context, place->offset, size, window);
    for (const uint8_t *at = window; at + TL_BLOCK_HEAD_BYTES <= window + size; at++, *place = moved(*place, 1)) {
      if (!is_read || !looks_like_head(at)) continue;
      if (place->offset != from.offset && is_sealed(at, place->written)) return true;
      if (!starts_moved_chain(self, *place)) continue;
      if (place->offset != hopeless && guess_written(self, at, from.written, place)) return true;
      hopeless = place->offset + length_of(at);
    }
  }
  return false;
}

/* The type of a block whose head alone is damaged: either its checksum or all the rest still fits the contents. */
static uint8_t type_by_contents(tl_blocks *self, const head *damaged, tl_block_place place, uint64_t length) {
  uint64_t size = length - TL_BLOCK_HEAD_BYTES;
  bool is_likely = size_in(damaged->bytes) == size || memchr(MIDDLE_TYPES, *damaged->bytes, sizeof MIDDLE_TYPES);
  if (size > TL_BLOCK_BYTES_MAX || !is_likely || !fetch_contents(self, place.offset, (size_t)size)) return 0;
  head mended = *damaged;
  tl_store_le(mended.bytes + 1, size, 4);
  tl_store_le(mended.bytes + 5, tl_block_checksum(place.written, self->contents.items, (size_t)size), 4);
  bool is_rest_whole = !memcmp(mended.bytes, damaged->bytes, 9) && looks_like_head(mended.bytes);
  for (size_t i = 0; i < sizeof MIDDLE_TYPES; i++) {
    *mended.bytes = MIDDLE_TYPES[i];
    if (is_sealed(mended.bytes, place.written)) return MIDDLE_TYPES[i];
  }
  return is_rest_whole ? *damaged->bytes : 0;
}

bool tl_blocks_pass_damage(tl_blocks *self, tl_block_place from, tl_damage *damage) {
  *damage = (tl_damage){0};
  if (!self->spare_bytes || !find_head(self, from, &damage->next)) return false;
  uint64_t length = damage->next.written - from.written;
  head first;
  if (!fetch_head(self, from.offset, &first)) first = (head){0};
  if (looks_like_head(first.bytes) && is_sealed(first.bytes, from.written)) {
    damage->type = *first.bytes;
    length -= least(length, length_of(first.bytes));
  } else if (length > sizeof first && length == damage->next.offset - from.offset) {
    damage->type = type_by_contents(self, &first, from, length);
    if (damage->type) length = 0;
  }
  damage->unknown_bytes = length;
  return true;
}

uint64_t tl_blocks_digest(const tl_blocks *self) {
  uint8_t bytes[DIGEST_BYTES];
  uint64_t digest = 0;
  for (uint64_t offset = 0; offset < self->size; offset += sizeof bytes) {
    size_t size = (size_t)least(sizeof bytes, self->size - offset);
    if (self->fetch(self->context, offset, size, bytes)) digest = tl_block_checksum(digest, bytes, size);
  }
  return digest;
}
