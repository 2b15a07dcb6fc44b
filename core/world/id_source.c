#include "world/id_source.h"

/* As many as NIST's FF1 has, which encrypts numbers of this size. */
enum { FEISTEL_ROUNDS = 10 };

/* A keyed permutation of the numbers of that many bits: a Feistel network, whose halves may differ by a bit. */
static uint64_t shuffle(const tl_id_source *source, uint64_t number, unsigned bits) {
  for (unsigned round = 0, low_bits = bits / 2; round < FEISTEL_ROUNDS; round++, low_bits = bits - low_bits) {
    uint64_t low = tl_low_bits(number, low_bits);
    uint8_t block[8], hash[8];
    tl_store_le(block, low << 16 | bits << 8 | round, sizeof block);
    source->hash(hash, block, sizeof block, source->key);
    number = low << (bits - low_bits) | tl_low_bits(number >> low_bits ^ tl_load_le(hash, 8), bits - low_bits);
  }
  return number;
}

/* A fixed permutation of the same numbers, so that a simulation's ids are as unordered as a real host's. */
static uint64_t scramble(uint64_t number, unsigned bits) {
  for (int round = 0; round < 3; round++) {
    number = tl_low_bits((number + 1) * 0x9E3779B97F4A7C15U, bits);
    number ^= number >> (bits / 2 + 1);
  }
  return number;
}

static void widen(tl_id_source *source) {
  source->widened++;
  source->place = source->public_count = 0;
}

uint64_t tl_id_source_next(tl_id_source *source, unsigned bits) {
  uint64_t number;
  do {
    if (source->place >> (bits + source->widened)) widen(source);
    number = source->place++;
    if (source->is_secret) number = shuffle(source, number, bits + source->widened);
  } while (number < source->public_count);
  source->count++;
  return TL_BIT(bits + source->widened) | scramble(number, bits + source->widened);
}

void tl_id_source_skip(tl_id_source *source, unsigned bits, uint64_t id) {
  while (id >> (bits + source->widened)) widen(source);
}

void tl_id_source_hide(tl_id_source *source) {
  if (source->is_secret) return;
  source->is_secret = true;
  source->public_count = source->place;
  source->place = 0;
}
