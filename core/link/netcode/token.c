#include <sodium.h>

#include "base/little_endian.h"
#include "link/netcode/netcode.h"

/* It keeps what another token service has in those bytes from being read as a time. */
static const uint8_t date_marker[8] = {'T', 'L', 'I', 'S', 'S', 'U', 'E', 'D'};

void tl_token_date(tl_private_token *token, uint64_t unix_microseconds) {
  uint8_t *date = token->user_data + TL_USER_DATA_DATE_AT;
  memcpy(date, date_marker, sizeof date_marker);
  tl_store_le(date + sizeof date_marker, unix_microseconds, 8);
}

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
  const uint8_t *date = token->user_data + TL_USER_DATA_DATE_AT;
  stamp->mac = tl_load_le(bytes + TL_REQUEST_BYTES - 8, 8);
  stamp->is_dated = !memcmp(date, date_marker, sizeof date_marker);
  stamp->issued = stamp->is_dated ? (double)tl_load_le(date + sizeof date_marker, 8) / 1e6 : stamp->expires - lifetime;
  return TL_ACCEPTED;
}
