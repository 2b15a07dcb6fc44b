#pragma once

#include "tidelock/peer.h"

/* As tl_peer_set. A new character's position contends with other peers' only if it has one. */
tl_status tl_peer_write(tl_peer *peer, const tl_character *character, bool has_position, tl_error *error);
