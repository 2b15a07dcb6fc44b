/* The checksum by which a host and a client compare the keyframes that both take for acknowledged. */
#pragma once

#include "protocol/keyframe.h"

uint64_t tl_keyframe_checksum(uint64_t sum, tl_id id, const tl_keyframe *keyframe, const tl_kind *kind);
