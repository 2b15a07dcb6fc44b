/* Which tokens are good: those that have been used are remembered until they expire. */
#include <math.h>

#include "link/netcode/netcode.h"

tl_netcode_result tl_token_judge(const tl_token_stamp *stamp, const tl_spent *spent, tl_token_clock clock) {
  /* A clock that is set back must not revive a token that has been forgotten. */
  if (stamp->expires <= fmax(clock.now, spent->forgotten_through)) return TL_EXPIRED;
  if (tl_map_get(&spent->macs, stamp->mac)) return TL_REPLAYED;
  if (stamp->issued < clock.bound_at) return TL_STALE;
  return stamp->issued > clock.now ? TL_EARLY : TL_ACCEPTED;
}

bool tl_spent_reserve(tl_memory *memory, tl_spent *spent) {
  return tl_map_reserve(memory, &spent->macs, 1) && tl_reserve(memory, &spent->tokens, spent->tokens.count + 1);
}

void tl_spent_add(tl_memory *memory, tl_spent *spent, const tl_token_stamp *stamp, double now) {
  spent->tokens.items[spent->tokens.count++] =
      (tl_spent_token){stamp->mac, stamp->expires, now + stamp->expires - stamp->issued};
  tl_map_put(memory, &spent->macs, stamp->mac, 1);
}

/* Both clocks must agree, or a wall clock that jumped ahead and back would revive a token. */
void tl_spent_expire(tl_spent *spent, double unix_time, double now) {
  if (spent->forgotten_through > unix_time + TL_SET_BACK_SECONDS) spent->forgotten_through = 0;
  if (now < spent->sweep_at) return;
  spent->sweep_at = now + 1;
  for (uint32_t i = spent->tokens.count; i--;) {
    tl_spent_token *token = &spent->tokens.items[i];
    if (token->expires > unix_time || token->kept_until > now) continue;
    spent->forgotten_through = fmax(spent->forgotten_through, token->expires);
    tl_map_remove(&spent->macs, token->mac);
    *token = spent->tokens.items[--spent->tokens.count];
  }
}

void tl_spent_destroy(tl_spent *spent) {
  tl_release(spent->tokens.items);
  tl_map_destroy(&spent->macs);
}
