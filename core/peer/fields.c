#include "peer/fields.h"

#include <string.h>

const char *const tl_character_field_names[] = {"position", "animation", "state", "stats", "romance"};

static bool are_same_stats(tl_peer_stats a, tl_peer_stats b) {
  if (a.count != b.count) return false;
  for (uint32_t i = 0; a.items != b.items && i < a.count; i++)
    if (a.items[i].value != b.items[i].value || strcmp(a.items[i].name, b.items[i].name) != 0) return false;
  return true;
}

unsigned tl_character_differences(const tl_peer_state *a, const tl_peer_state *b) {
  return (unsigned)(a->x != b->x || a->y != b->y) << TL_CHARACTER_POSITION |
         (unsigned)(strcmp(a->animation, b->animation) != 0) << TL_CHARACTER_ANIMATION |
         (unsigned)(strcmp(a->state, b->state) != 0) << TL_CHARACTER_STATE |
         (unsigned)!are_same_stats(a->game_stats, b->game_stats) << TL_CHARACTER_STATS |
         (unsigned)!are_same_stats(a->romance_stats, b->romance_stats) << TL_CHARACTER_ROMANCE;
}

void tl_character_borrow(tl_peer_state *to, const tl_peer_state *from, int field) {
  switch (field) {
    case TL_CHARACTER_POSITION: to->x = from->x, to->y = from->y; break;
    case TL_CHARACTER_ANIMATION: to->animation = from->animation; break;
    case TL_CHARACTER_STATE: to->state = from->state; break;
    case TL_CHARACTER_STATS: to->game_stats = from->game_stats; break;
    default: to->romance_stats = from->romance_stats;
  }
}
