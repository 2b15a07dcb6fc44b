/* The reverse proxies that a server trusts, and the client addresses that they forward. */
#pragma once

#include "base/memory.h"
#include "uv/address.h"

typedef struct tl_proxies tl_proxies;

/* `list` has addresses and CIDR ranges, with commas or spaces between. Free the result with tl_release. */
tl_status tl_proxies_parse(const tl_allocator *allocator, const char *list, tl_proxies **proxies, tl_error *error);

/* NULL includes nobody. */
bool tl_proxies_include(const tl_proxies *proxies, const tl_address *address);

/* Follows an X-Forwarded-For header back from `sender`, for as long as the addresses are of trusted proxies. */
tl_address tl_proxies_find_client(const tl_proxies *proxies, tl_address sender, const char *forwarded_for);
