/* Converts addresses to and from text, such as 127.0.0.1:4000 or [::1]:4000, and the form that socket calls take. */
#pragma once

#include <uv.h>

#include "link/netcode/address.h"
#include "tidelock/types.h"

enum { TL_ADDRESS_TEXT_MAX = 64 };

tl_status tl_address_parse(const char *text, tl_address *address, tl_error *error);

/* Parses from one to `most` addresses, separated by spaces or commas. A repeated address is kept once. */
tl_status tl_address_parse_list(const char *text, tl_address *addresses, uint32_t most, uint32_t *count,
                                tl_error *error);

void tl_address_format(const tl_address *address, char text[TL_ADDRESS_TEXT_MAX]);

/* Fails with "cannot VERB ADDRESS", and the text of libuv's code `failure`. */
tl_status tl_fail_at_address(tl_error *error, const char *verb, const tl_address *address, int failure);

typedef union tl_sockaddr {
  struct sockaddr any;
  struct sockaddr_in ipv4;
  struct sockaddr_in6 ipv6;
} tl_sockaddr;

static inline tl_address tl_from_sockaddr(const tl_sockaddr *system) {
  tl_address address = {.family = system->any.sa_family == AF_INET6 ? TL_IPV6 : TL_IPV4,
                        .port = ntohs(system->ipv4.sin_port)};
  if (address.family == TL_IPV6)
    memcpy(address.bytes, &system->ipv6.sin6_addr, 16);
  else
    memcpy(address.bytes, &system->ipv4.sin_addr, 4);
  return tl_address_unmapped(&address);
}

static inline tl_sockaddr tl_to_sockaddr(const tl_address *address) {
  tl_sockaddr system;
  memset(&system, 0, sizeof system);
  system.any.sa_family = address->family == TL_IPV6 ? AF_INET6 : AF_INET;
  system.ipv4.sin_port = htons(address->port);
  if (address->family == TL_IPV6)
    memcpy(&system.ipv6.sin6_addr, address->bytes, 16);
  else
    memcpy(&system.ipv4.sin_addr, address->bytes, 4);
  return system;
}

/* Makes a socket on [::] serve IPv4 too, whatever the default of the system is. */
static inline void tl_make_dual_stack(int descriptor) {
  setsockopt(descriptor, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
}

static inline socklen_t tl_sockaddr_size(const tl_sockaddr *system) {
  return system->any.sa_family == AF_INET6 ? sizeof system->ipv6 : sizeof system->ipv4;
}
