/* An IP address and a port. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { TL_IPV4 = 1, TL_IPV6 = 2 }; /* as a token numbers them */

/* It has no padding, so it can be compared and hashed as bytes. */
typedef struct tl_address {
  uint8_t bytes[16]; /* in network order; IPv4 uses the first four */
  uint16_t port, family;
} tl_address;

static inline bool tl_address_equal(const tl_address *a, const tl_address *b) { return !memcmp(a, b, sizeof *a); }

/* An IPv4 address as a socket for both families reports it. */
static inline bool tl_address_is_mapped(const tl_address *address) {
  return address->family == TL_IPV6 && !memcmp(address->bytes, (uint8_t[12]){[10] = 255, 255}, 12);
}

static inline tl_address tl_address_unmapped(const tl_address *address) {
  if (!tl_address_is_mapped(address)) return *address;
  tl_address four = {.family = TL_IPV4, .port = address->port};
  memcpy(four.bytes, address->bytes + 12, 4);
  return four;
}

static inline bool tl_address_is_loopback(const tl_address *address) {
  tl_address plain = tl_address_unmapped(address);
  return plain.family == TL_IPV4 ? plain.bytes[0] == 127 : !memcmp(plain.bytes, (uint8_t[16]){[15] = 1}, 16);
}

/* A network is an IPv4 address, or the IPv6 /64 that one subscriber has. */
uint64_t tl_address_hash(const tl_address *address, const uint8_t secret[16]);
uint64_t tl_network_hash(const tl_address *address, const uint8_t secret[16]);
