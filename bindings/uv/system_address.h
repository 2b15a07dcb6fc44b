/* Addresses as the socket calls take them. */
#pragma once

#include <string.h>

#include <uv.h>

#include "link/netcode/address.h"

typedef union system_address {
  struct sockaddr any;
  struct sockaddr_in four;
  struct sockaddr_in6 six;
} system_address;

static inline tl_address from_system(const system_address *system) {
  tl_address address = {.family = system->any.sa_family == AF_INET6 ? TL_IPV6 : TL_IPV4,
                        .port = ntohs(system->four.sin_port)};
  if (address.family == TL_IPV6)
    memcpy(address.bytes, &system->six.sin6_addr, 16);
  else
    memcpy(address.bytes, &system->four.sin_addr, 4);
  return tl_address_unmapped(&address);
}

static inline system_address to_system(const tl_address *address) {
  system_address system;
  memset(&system, 0, sizeof system);
  system.any.sa_family = address->family == TL_IPV6 ? AF_INET6 : AF_INET;
  system.four.sin_port = htons(address->port);
  if (address->family == TL_IPV6)
    memcpy(&system.six.sin6_addr, address->bytes, 16);
  else
    memcpy(&system.four.sin_addr, address->bytes, 4);
  return system;
}

/* Whether a socket on [::] also serves IPv4 is otherwise a setting of the system's. */
static inline void serve_both_families(int descriptor) {
  setsockopt(descriptor, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
}

static inline socklen_t system_size(const system_address *system) {
  return system->any.sa_family == AF_INET6 ? sizeof system->six : sizeof system->four;
}
