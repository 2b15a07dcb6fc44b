/* The checksum by which a host and a client compare the keyframes that both take for acknowledged. */
#pragma once

#include "world/key.h"

uint64_t tl_key_checksum(uint64_t sum, tl_id id, const tl_key *key, const tl_kind *kind);
