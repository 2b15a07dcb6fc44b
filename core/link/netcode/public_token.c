/* Reads and writes the parts of a connect token that are not encrypted. This file must not need libsodium. */
#include "link/netcode/token.h"

void tl_put_preamble(tl_writer *writer) {
  tl_put_bytes(writer, TL_NETCODE_VERSION, sizeof TL_NETCODE_VERSION);
  tl_put_wide(writer, TL_NETCODE_PROTOCOL_ID, 64);
}

bool tl_take_preamble(tl_reader *reader) {
  char version[sizeof TL_NETCODE_VERSION];
  tl_take_bytes(reader, version, sizeof version);
  return !memcmp(version, TL_NETCODE_VERSION, sizeof version) && tl_take_wide(reader, 64) == TL_NETCODE_PROTOCOL_ID;
}

/* An IPv6 address goes as eight little-endian groups, so its bytes swap in pairs. */
static unsigned byte_at(const tl_address *address, unsigned i) { return address->family == TL_IPV6 ? i ^ 1 : i; }
static unsigned byte_count(const tl_address *address) { return address->family == TL_IPV6 ? 16 : 4; }

void tl_put_connect_info(tl_writer *writer, const tl_connect_info *info) {
  TL_ASSERT(info->address_count <= TL_TOKEN_ADDRESSES_MAX);
  tl_put(writer, (uint32_t)info->timeout, 32);
  tl_put(writer, info->address_count, 32);
  for (const tl_address *address = info->addresses; address < info->addresses + info->address_count; address++) {
    tl_put(writer, address->family, 8);
    for (unsigned i = 0; i < byte_count(address); i++) tl_put(writer, address->bytes[byte_at(address, i)], 8);
    tl_put(writer, address->port, 16);
  }
  tl_put_bytes(writer, info->up_key, TL_KEY_BYTES);
  tl_put_bytes(writer, info->down_key, TL_KEY_BYTES);
}

bool tl_take_connect_info(tl_reader *reader, tl_connect_info *info) {
  info->timeout = (int32_t)tl_take(reader, 32);
  info->address_count = (uint32_t)tl_take(reader, 32);
  if (info->address_count < 1 || info->address_count > TL_TOKEN_ADDRESSES_MAX) return false;
  for (tl_address *address = info->addresses; address < info->addresses + info->address_count; address++) {
    *address = (tl_address){.family = (uint16_t)tl_take(reader, 8)};
    if (address->family != TL_IPV4 && address->family != TL_IPV6) return false;
    for (unsigned i = 0; i < byte_count(address); i++)
      address->bytes[byte_at(address, i)] = (uint8_t)tl_take(reader, 8);
    address->port = (uint16_t)tl_take(reader, 16);
    *address = tl_address_unmapped(address);
  }
  tl_take_bytes(reader, info->up_key, TL_KEY_BYTES);
  tl_take_bytes(reader, info->down_key, TL_KEY_BYTES);
  return true;
}

bool tl_token_read(const uint8_t bytes[TL_TOKEN_BYTES], tl_public_token *token) {
  tl_reader reader = {.bytes = bytes, .size = TL_TOKEN_BYTES};
  if (!tl_take_preamble(&reader)) return false;
  token->created = tl_take_wide(&reader, 64);
  token->expires = tl_take_wide(&reader, 64);
  tl_writer writer = {.bytes = token->request};
  tl_put(&writer, TL_NETCODE_REQUEST, 8);
  tl_put_preamble(&writer);
  tl_put_wide(&writer, token->expires, 64);
  tl_take_bytes(&reader, token->request + 1 + TL_TOKEN_ASSOCIATED_BYTES, TL_SEALED_PART_BYTES);
  return tl_take_connect_info(&reader, &token->info) && token->created <= token->expires;
}
