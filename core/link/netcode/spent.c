/* Tokens that have been used, remembered until they expire. */
#include "link/netcode/netcode.h"

tl_spent_token tl_spent_token_of(const uint8_t request[TL_REQUEST_BYTES], uint64_t expires) {
  tl_spent_token token = {.expires = expires};
  memcpy(&token.mac, request + TL_REQUEST_BYTES - sizeof token.mac, sizeof token.mac);
  return token;
}

bool tl_spent_add(tl_memory *memory, tl_spent *spent, tl_spent_token token) {
  return tl_map_reserve(memory, &spent->macs, 1) && tl_push(memory, &spent->tokens, token) &&
         tl_map_put(memory, &spent->macs, token.mac, 1);
}

void tl_spent_expire(tl_spent *spent, uint64_t unix_time) {
  if (spent->expired_at == unix_time) return;
  spent->expired_at = unix_time;
  for (uint32_t i = spent->tokens.count; i--;) {
    if (spent->tokens.items[i].expires > unix_time) continue;
    tl_map_remove(&spent->macs, spent->tokens.items[i].mac);
    spent->tokens.items[i] = spent->tokens.items[--spent->tokens.count];
  }
}

void tl_spent_destroy(tl_spent *spent) {
  tl_release(spent->tokens.items);
  tl_map_destroy(&spent->macs);
}
