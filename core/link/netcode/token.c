#include "link/netcode/token.h"

#include <math.h>
#include <sodium.h>

void tl_token_write(tl_private_token *token, const uint8_t key[TL_KEY_BYTES], uint64_t created, uint64_t expires,
                    uint8_t bytes[TL_TOKEN_BYTES]) {
  randombytes_buf(&token->client_id, sizeof token->client_id);
  randombytes_buf(token->info.up_key, TL_KEY_BYTES);
  randombytes_buf(token->info.down_key, TL_KEY_BYTES);
  uint8_t associated[TL_TOKEN_ASSOCIATED_BYTES + TL_WRITER_SLACK], sealed[TL_SEALED_PART_BYTES] = {0};
  uint8_t *nonce = sealed, *text = sealed + TL_TOKEN_NONCE_BYTES;
  tl_writer writer = {.bytes = associated};
  tl_put_preamble(&writer);
  tl_put_wide(&writer, expires, 64);
  writer = (tl_writer){.bytes = text};
  tl_put_wide(&writer, token->client_id, 64);
  tl_put_connect_info(&writer, &token->info);
  tl_put_bytes(&writer, token->user_data, TL_USER_DATA_BYTES);
  randombytes_buf(nonce, TL_TOKEN_NONCE_BYTES);
  crypto_aead_xchacha20poly1305_ietf_encrypt(text, NULL, text, TL_SEALED_TOKEN_BYTES - TL_MAC_BYTES, associated,
                                             TL_TOKEN_ASSOCIATED_BYTES, NULL, nonce, key);

  writer = (tl_writer){.bytes = memset(bytes, 0, TL_TOKEN_BYTES)};
  tl_put_preamble(&writer);
  tl_put_wide(&writer, created, 64);
  tl_put_wide(&writer, expires, 64);
  tl_put_bytes(&writer, sealed, sizeof sealed);
  tl_put_connect_info(&writer, &token->info);
}

tl_netcode_result tl_request_open(const uint8_t *bytes, size_t size, const uint8_t key[TL_KEY_BYTES], double lifetime,
                                  tl_private_token *token, tl_token_stamp *stamp) {
  tl_reader reader = {.bytes = bytes, .size = size, .bits = 8};
  if (size != TL_REQUEST_BYTES || !tl_take_preamble(&reader)) return TL_MALFORMED;
  stamp->expires = (double)tl_take_wide(&reader, 64);
  const uint8_t *nonce = bytes + 1 + TL_TOKEN_ASSOCIATED_BYTES;
  uint8_t text[TL_SEALED_TOKEN_BYTES - TL_MAC_BYTES];
  if (crypto_aead_xchacha20poly1305_ietf_decrypt(text, NULL, NULL, nonce + TL_TOKEN_NONCE_BYTES, TL_SEALED_TOKEN_BYTES,
                                                 bytes + 1, TL_TOKEN_ASSOCIATED_BYTES, nonce, key))
    return TL_FORGED;
  reader = (tl_reader){.bytes = text, .size = sizeof text};
  token->client_id = tl_take_wide(&reader, 64);
  if (!tl_take_connect_info(&reader, &token->info)) return TL_MALFORMED;
  tl_take_bytes(&reader, token->user_data, TL_USER_DATA_BYTES);
  uint64_t microseconds;
  stamp->mac = tl_load_le(bytes + TL_REQUEST_BYTES - 8, 8);
  stamp->is_dated = tl_issue_date_read(token->user_data, &microseconds);
  stamp->issued = stamp->is_dated ? (double)microseconds / 1e6 : stamp->expires - lifetime;
  return TL_ACCEPTED;
}

tl_netcode_result tl_token_check(const tl_token_stamp *stamp, const tl_used_tokens *used, tl_token_clock clock) {
  /* A clock that is set back must not revive a token that has been forgotten. */
  if (stamp->expires <= fmax(clock.now, used->forgotten_through)) return TL_EXPIRED;
  if (tl_map_get(&used->macs, stamp->mac)) return TL_REPLAYED;
  if (stamp->issued < clock.bound_at) return TL_STALE;
  return stamp->issued > clock.now ? TL_EARLY : TL_ACCEPTED;
}

bool tl_used_tokens_reserve(tl_memory *memory, tl_used_tokens *used) {
  return tl_map_reserve(memory, &used->macs, 1) && tl_reserve(memory, &used->tokens, used->tokens.count + 1);
}

void tl_used_tokens_add(tl_memory *memory, tl_used_tokens *used, const tl_token_stamp *stamp, double now) {
  TL_ASSERT(used->tokens.count < used->tokens.capacity);
  used->tokens.items[used->tokens.count++] =
      (tl_used_token){stamp->mac, stamp->expires, now + stamp->expires - stamp->issued};
  tl_map_put(memory, &used->macs, stamp->mac, 1);
}

/* Both clocks must agree, or a wall clock that jumped ahead and back would revive a token. */
void tl_used_tokens_expire(tl_used_tokens *used, double unix_time, double now) {
  if (used->forgotten_through > unix_time + TL_SET_BACK_SECONDS) used->forgotten_through = 0;
  if (now < used->sweep_at) return;
  used->sweep_at = now + 1;
  for (uint32_t i = used->tokens.count; i--;) {
    tl_used_token *token = &used->tokens.items[i];
    if (token->expires > unix_time || token->kept_until > now) continue;
    used->forgotten_through = fmax(used->forgotten_through, token->expires);
    tl_map_remove(&used->macs, token->mac);
    *token = used->tokens.items[--used->tokens.count];
  }
}

void tl_used_tokens_destroy(tl_used_tokens *used) {
  tl_release(used->tokens.items);
  tl_map_destroy(&used->macs);
}
