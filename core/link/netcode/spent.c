/* Which tokens are good: those that have been used are remembered until they expire. */
#include <math.h>

#include "link/netcode/netcode.h"

tl_verdict tl_token_judge(const tl_token_stamp *stamp, const tl_spent *spent, tl_token_clock clock) {
  /* A clock that is set back must not revive a token that has been forgotten. */
  bool may_be_forgotten = stamp->expires <= spent->forgotten.expires && stamp->issued <= spent->forgotten.issued;
  if (stamp->expires <= clock.now || may_be_forgotten) return TL_EXPIRED;
  if (tl_map_get(&spent->macs, stamp->mac)) return TL_REPLAYED;
  if (stamp->issued < clock.bound_at) return TL_STALE;
  return stamp->issued > clock.now ? TL_EARLY : TL_ACCEPTED;
}

bool tl_spent_reserve(tl_memory *memory, tl_spent *spent) {
  return tl_map_reserve(memory, &spent->macs, 1) && tl_reserve(memory, &spent->tokens, spent->tokens.count + 1);
}

void tl_spent_add(tl_memory *memory, tl_spent *spent, const tl_token_stamp *stamp) {
  spent->tokens.items[spent->tokens.count++] = *stamp;
  tl_map_put(memory, &spent->macs, stamp->mac, 1);
}

void tl_spent_expire(tl_spent *spent, double unix_time) {
  if (fabs(unix_time - spent->swept_at) < 1) return;
  spent->swept_at = unix_time;
  for (uint32_t i = spent->tokens.count; i--;) {
    tl_token_stamp *stamp = &spent->tokens.items[i];
    if (stamp->expires > unix_time) continue;
    spent->forgotten.issued = fmax(spent->forgotten.issued, stamp->issued);
    spent->forgotten.expires = fmax(spent->forgotten.expires, stamp->expires);
    tl_map_remove(&spent->macs, stamp->mac);
    *stamp = spent->tokens.items[--spent->tokens.count];
  }
}

void tl_spent_destroy(tl_spent *spent) {
  tl_release(spent->tokens.items);
  tl_map_destroy(&spent->macs);
}
