/* Makes the ids that a host chooses, for entities or for clients. They never repeat, and look random.
 *
 * The first 2^bits ids are a permutation of the range from 2^bits up to twice that, so they all have one width. Once a
 * range is used up, the next is twice as large. A zeroed source gives the same ids in every run, and anyone can work
 * out their order. A secret one shuffles them by its key, and then they tell nothing of how many there have been. */
#pragma once

#include "protocol/ids.h"

enum { TL_ID_KEY_BYTES = 16 };

typedef struct tl_id_source {
  uint64_t count;        /* of the ids given so far */
  uint64_t place;        /* how much of the present range has been gone through */
  uint64_t public_count; /* of the present range's ids that were given before the source became secret */
  unsigned widened;      /* how many ranges lie behind */
  bool is_secret;
  /* Before it becomes secret, its owner gives it libsodium's SipHash and a random key. */
  int (*hash)(uint8_t *eight_bytes, const uint8_t *bytes, unsigned long long size, const uint8_t *key);
  uint8_t key[TL_ID_KEY_BYTES];
} tl_id_source;

/* `bits` is the same in every call for one source. */
uint64_t tl_id_source_next(tl_id_source *source, unsigned bits);

/* Makes every later id higher than `id`, which is under 2^62. */
void tl_id_source_skip(tl_id_source *source, unsigned bits, uint64_t id);

/* Makes the later ids secret. None of them is one that was given before. */
void tl_id_source_hide(tl_id_source *source);
