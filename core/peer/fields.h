/* A character's fields, one at a time. */
#pragma once

#include "formats/peer.h"

typedef enum tl_character_field {
  TL_CHARACTER_POSITION,
  TL_CHARACTER_ANIMATION,
  TL_CHARACTER_STATE,
  TL_CHARACTER_STATS,
  TL_CHARACTER_ROMANCE,
  TL_CHARACTER_FIELDS
} tl_character_field;

enum { TL_CHARACTER_WHOLE = -1, TL_CHARACTER_EVERY_FIELD = (1 << TL_CHARACTER_FIELDS) - 1 };

extern const char *const tl_character_field_names[TL_CHARACTER_FIELDS];

/* A bit for each field in which two copied states differ. */
unsigned tl_character_differences(const tl_peer_state *a, const tl_peer_state *b);

/* `to` then points into `from`. */
void tl_character_borrow(tl_peer_state *to, const tl_peer_state *from, int field);
