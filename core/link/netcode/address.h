/* An IP address with its port, and the tests and hashes on it that need no system call. */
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

/* The address of this machine that a datagram was sent to, which replies must come from. All zero leaves the choice to
 * the system. */
typedef struct tl_local_address {
  uint8_t bytes[16];
  uint32_t family;
  uint32_t interface_index; /* for a link-local address */
} tl_local_address;

static inline bool tl_address_equal(const tl_address *a, const tl_address *b) { return !memcmp(a, b, sizeof *a); }

static inline bool tl_address_is_among(const tl_address *address, const tl_address *others, uint32_t count) {
  for (uint32_t i = 0; i < count; i++)
    if (tl_address_equal(address, &others[i])) return true;
  return false;
}

/* 0.0.0.0 or [::], which stand for all of a machine's addresses. */
static inline bool tl_address_is_any(const tl_address *address) {
  return !memcmp(address->bytes, (uint8_t[16]){0}, 16);
}

/* A socket for both families has IPv4 in the form ::ffff:a.b.c.d. Whatever reads an address from a socket, text or a
 * token calls this, so no other code meets that form. */
static inline tl_address tl_address_unmapped(const tl_address *address) {
  if (address->family != TL_IPV6 || memcmp(address->bytes, (uint8_t[12]){[10] = 255, 255}, 12) != 0) return *address;
  tl_address four = {.family = TL_IPV4, .port = address->port};
  memcpy(four.bytes, address->bytes + 12, 4);
  return four;
}

static inline tl_address tl_address_mapped(const tl_address *address) {
  if (address->family != TL_IPV4) return *address;
  tl_address six = {.bytes = {[10] = 255, 255}, .family = TL_IPV6, .port = address->port};
  memcpy(six.bytes + 12, address->bytes, 4);
  return six;
}

static inline bool tl_address_is_loopback(const tl_address *address) {
  return address->family == TL_IPV4 ? address->bytes[0] == 127 : !memcmp(address->bytes, (uint8_t[16]){[15] = 1}, 16);
}

/* Hashes for use as the key of a map. The secret keeps others from choosing addresses that collide. */
uint64_t tl_address_hash(const tl_address *address, const uint8_t secret[16]);

/* The same hash for all of one network: an IPv4 address, or the IPv6 /64 that one subscriber has. */
uint64_t tl_network_hash(const tl_address *address, const uint8_t secret[16]);
