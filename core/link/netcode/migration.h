/* Decides when a connection follows its client to a new address, as when a NAT rebinds or a phone leaves Wi-Fi.
 *
 * The new address is validated as in QUIC: it is sent a challenge, and only a response from there moves the connection.
 * A challenge is a keyed hash and is not stored, so no number of other addresses can crowd out the client's.
 *
 * That alone would not stop someone who copies the client's datagrams and passes the challenge on to it. So there must
 * also be a reason to move: the old address has stopped sending, or the client says that it hears nothing. */
#pragma once

#include "link/netcode/packet.h"
#include "link/quota.h"

/* What one connection knows of its paths. A stray is an authentic packet from any address but the connection's. */
typedef struct tl_path_state {
  uint64_t newest;      /* the highest sequence from the connection's address, even if a stray brought it first */
  uint64_t first_stray; /* the lowest sequence above that of a stray; or 0 */
  uint32_t overtakes;   /* how often `newest` has caught up with `first_stray` */
  uint32_t moves;
  uint64_t client_id;
  uint64_t previous_newest; /* `newest` as it was at the last move */
  double settled_at;        /* by then the client has heard the stream since that move */
  tl_quota challenges;
  tl_address previous;
  bool is_contested; /* it once had to be taken from an address that was still sending, so that sign is not trusted */
} tl_path_state;

enum { TL_RECENT_CHALLENGES = 256 };

/* What a listener needs to challenge addresses. */
typedef struct tl_path_validator {
  uint8_t key[16];
  struct {
    uint64_t id; /* of a client at an address; another may take its place, so that none is ever shut out */
    double sent_at;
  } recent[TL_RECENT_CHALLENGES];
} tl_path_validator;

/* For an authentic packet from the connection's address. Returns whether it is the newest from there. */
static inline bool tl_path_confirm(tl_path_state *path, uint64_t sequence) {
  if (sequence <= path->newest) return false;
  path->newest = sequence;
  if (path->first_stray && sequence >= path->first_stray) path->first_stray = 0, path->overtakes++;
  return true;
}

/* For a stray. Returns whether to send its address a challenge, and if so writes the body. */
bool tl_path_challenge(tl_path_validator *validator, tl_path_state *path, const tl_address *from,
                       const tl_netcode_packet *stray, double now, uint8_t body[TL_PATH_CHALLENGE_BYTES]);

/* For a stray. Returns whether it is a response that moves the connection from `current` to `from`, and if so notes the
 * move. */
bool tl_path_validate(const tl_path_validator *validator, tl_path_state *path, const tl_address *current,
                      const tl_address *from, const tl_netcode_packet *stray, double now);
