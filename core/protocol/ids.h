/* The layout of an entity's or a client's id. Those that a host chooses look random and have one width, so they take a
 * bit and then their low bits. Any other id, and the 0 that means none, takes a bit and then number(order). */
#pragma once

#include "protocol/coder.h"

/* A host's first 2^bits ids are those from 2^bits up to twice that. */
enum { TL_ENTITY_ID_BITS = 31, TL_CLIENT_ID_BITS = 27 };

uint64_t tl_code_id(tl_coder c, uint64_t id);
uint64_t tl_code_client_id(tl_coder c, uint64_t id);
