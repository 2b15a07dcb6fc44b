/* Writes and reads a peer's characters. tidelock/peer.h has the public calls; the Lua module also needs this one. */
#pragma once

#include "tidelock/peer.h"

/* As tl_peer_set. Without `has_position`, a new character's position conflicts with no other peer's write of it. */
tl_status tl_peer_write(tl_peer *peer, const tl_character *character, bool has_position, tl_error *error);
