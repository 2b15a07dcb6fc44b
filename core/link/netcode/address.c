#include "link/netcode/address.h"

#include <sodium.h>

uint64_t tl_address_hash(const tl_address *address, const uint8_t secret[16]) {
  uint64_t hash;
  crypto_shorthash((uint8_t *)&hash, (const uint8_t *)address, sizeof *address, secret);
  return hash;
}

uint64_t tl_network_hash(const tl_address *address, const uint8_t secret[16]) {
  tl_address network = *address;
  network.port = 0;
  memset(network.bytes + 8, 0, 8);
  return tl_address_hash(&network, secret);
}
