#include <sodium.h>

#include "link/netcode/netcode.h"

enum {
  PREAMBLE_BYTES = sizeof TL_NETCODE_VERSION + 8,
  ASSOCIATED_BYTES = PREAMBLE_BYTES + 8, /* the preamble and the expiry, as they stand in a request */
  SEALED_PART_BYTES = TL_TOKEN_NONCE_BYTES + TL_SEALED_TOKEN_BYTES
};

static void put_preamble(tl_writer *writer) {
  tl_put_bytes(writer, TL_NETCODE_VERSION, sizeof TL_NETCODE_VERSION);
  tl_put_wide(writer, TL_NETCODE_PROTOCOL_ID, 64);
}

static bool take_preamble(tl_reader *reader) {
  char version[sizeof TL_NETCODE_VERSION];
  tl_take_bytes(reader, version, sizeof version);
  return !memcmp(version, TL_NETCODE_VERSION, sizeof version) && tl_take_wide(reader, 64) == TL_NETCODE_PROTOCOL_ID;
}

/* An IPv6 address goes as eight little-endian groups, so its bytes swap in pairs. */
static unsigned byte_at(const tl_address *address, unsigned i) { return address->family == 2 ? i ^ 1 : i; }
static unsigned byte_count(const tl_address *address) { return address->family == 2 ? 16 : 4; }

static void put_grant(tl_writer *writer, const tl_grant *grant) {
  tl_put(writer, (uint32_t)grant->timeout, 32);
  tl_put(writer, grant->address_count, 32);
  for (const tl_address *address = grant->addresses; address < grant->addresses + grant->address_count; address++) {
    tl_put(writer, address->family, 8);
    for (unsigned i = 0; i < byte_count(address); i++) tl_put(writer, address->bytes[byte_at(address, i)], 8);
    tl_put(writer, address->port, 16);
  }
  tl_put_bytes(writer, grant->up_key, TL_KEY_BYTES);
  tl_put_bytes(writer, grant->down_key, TL_KEY_BYTES);
}

static bool take_grant(tl_reader *reader, tl_grant *grant) {
  grant->timeout = (int32_t)tl_take(reader, 32);
  grant->address_count = (uint32_t)tl_take(reader, 32);
  if (grant->address_count < 1 || grant->address_count > TL_TOKEN_ADDRESSES_MAX) return false;
  for (tl_address *address = grant->addresses; address < grant->addresses + grant->address_count; address++) {
    *address = (tl_address){.family = (uint16_t)tl_take(reader, 8)};
    if (address->family != 1 && address->family != 2) return false;
    for (unsigned i = 0; i < byte_count(address); i++)
      address->bytes[byte_at(address, i)] = (uint8_t)tl_take(reader, 8);
    address->port = (uint16_t)tl_take(reader, 16);
  }
  tl_take_bytes(reader, grant->up_key, TL_KEY_BYTES);
  tl_take_bytes(reader, grant->down_key, TL_KEY_BYTES);
  return true;
}

void tl_token_write(tl_private_token *token, const uint8_t key[TL_KEY_BYTES], uint64_t created, uint64_t expires,
                    uint8_t bytes[TL_TOKEN_BYTES]) {
  randombytes_buf(&token->client_id, sizeof token->client_id);
  randombytes_buf(token->grant.up_key, TL_KEY_BYTES);
  randombytes_buf(token->grant.down_key, TL_KEY_BYTES);
  uint8_t associated[ASSOCIATED_BYTES + TL_WRITER_SLACK], sealed[SEALED_PART_BYTES] = {0};
  uint8_t *nonce = sealed, *text = sealed + TL_TOKEN_NONCE_BYTES;
  tl_writer writer = {.bytes = associated};
  put_preamble(&writer);
  tl_put_wide(&writer, expires, 64);
  writer = (tl_writer){.bytes = text};
  tl_put_wide(&writer, token->client_id, 64);
  put_grant(&writer, &token->grant);
  tl_put_bytes(&writer, token->user_data, TL_USER_DATA_BYTES);
  randombytes_buf(nonce, TL_TOKEN_NONCE_BYTES);
  crypto_aead_xchacha20poly1305_ietf_encrypt(text, NULL, text, TL_SEALED_TOKEN_BYTES - TL_MAC_BYTES, associated,
                                             ASSOCIATED_BYTES, NULL, nonce, key);

  writer = (tl_writer){.bytes = memset(bytes, 0, TL_TOKEN_BYTES)};
  put_preamble(&writer);
  tl_put_wide(&writer, created, 64);
  tl_put_wide(&writer, expires, 64);
  tl_put_bytes(&writer, sealed, sizeof sealed);
  put_grant(&writer, &token->grant);
}

bool tl_token_read(const uint8_t bytes[TL_TOKEN_BYTES], tl_public_token *token) {
  tl_reader reader = {.bytes = bytes, .size = TL_TOKEN_BYTES};
  if (!take_preamble(&reader)) return false;
  token->created = tl_take_wide(&reader, 64);
  token->expires = tl_take_wide(&reader, 64);
  tl_writer writer = {.bytes = token->request};
  tl_put(&writer, TL_NETCODE_REQUEST, 8);
  put_preamble(&writer);
  tl_put_wide(&writer, token->expires, 64);
  tl_take_bytes(&reader, token->request + 1 + ASSOCIATED_BYTES, SEALED_PART_BYTES);
  return take_grant(&reader, &token->grant) && token->created <= token->expires;
}

tl_verdict tl_request_open(const uint8_t *bytes, size_t size, const uint8_t key[TL_KEY_BYTES], uint64_t unix_time,
                           tl_private_token *token, uint64_t *expires) {
  tl_reader reader = {.bytes = bytes, .size = size, .bits = 8};
  if (size != TL_REQUEST_BYTES || !take_preamble(&reader)) return TL_MALFORMED;
  *expires = tl_take_wide(&reader, 64);
  if (*expires <= unix_time) return TL_REPLAYED;
  const uint8_t *nonce = bytes + 1 + ASSOCIATED_BYTES;
  uint8_t text[TL_SEALED_TOKEN_BYTES - TL_MAC_BYTES];
  if (crypto_aead_xchacha20poly1305_ietf_decrypt(text, NULL, NULL, nonce + TL_TOKEN_NONCE_BYTES, TL_SEALED_TOKEN_BYTES,
                                                 bytes + 1, ASSOCIATED_BYTES, nonce, key))
    return TL_FORGED;
  reader = (tl_reader){.bytes = text, .size = sizeof text};
  token->client_id = tl_take_wide(&reader, 64);
  if (!take_grant(&reader, &token->grant)) return TL_MALFORMED;
  tl_take_bytes(&reader, token->user_data, TL_USER_DATA_BYTES);
  return TL_ACCEPTED;
}
