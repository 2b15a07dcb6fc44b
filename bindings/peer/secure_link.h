/* Authenticates and encrypts what peers send each other. A link starts with a handshake, in which each end proves its
 * key. There is no socket here: each call leaves a line to send, or none, in the peer's `outgoing`. docs/peers.md gives
 * the format of the lines. */
#pragma once

#include <sodium.h>

#include "formats/peer.h"
#include "tidelock/peer.h"

#define TL_PEER_GREETING "tidelock-peer/2 " /* opens an encrypted handshake, and each of a manual peer's messages */
#define TL_PEER_CHALLENGE "link_challenge"
#define TL_PEER_PROOF "link_proof"

enum { TL_PEER_NONCE_SIZE = 32, TL_PEER_ENCRYPTED_LINE_MAX = (TL_PEER_LINE_MAX + 128) / 3 * 4 };
enum { TL_PEER_DIALLER, TL_PEER_LISTENER };

typedef struct tl_secure_link {
  int member;           /* -1 until the other end has proved its key */
  const char *expected; /* the name of the member whose address was dialled */
  bool is_open, is_dialled;
  bool has_answered; /* the other end's proof was made for this link, which need not be so on a plain link */
  bool has_nonces;   /* both nonces are known */
  uint8_t lines;     /* how many came before the proof */
  /* The dialler's nonce and the listener's. On an encrypted link they are the ephemeral public keys. */
  uint8_t nonces[2][TL_PEER_NONCE_SIZE];
  uint8_t secret[crypto_kx_SECRETKEYBYTES], incoming_key[crypto_kx_SESSIONKEYBYTES];
  crypto_secretstream_xchacha20poly1305_state incoming, outgoing;
} tl_secure_link;

/* Starts the handshake. Returns NULL, or the cause for which the link must end. */
const char *tl_secure_link_open(tl_peer *peer, tl_secure_link *link, bool is_dialled, const char *expected);

/* Handles a line: a step of the handshake, or on a proven link a message for the ledger. It reports refusals itself.
 * Returns NULL, or the cause for which the link must end once `outgoing` is sent. */
const char *tl_secure_link_receive(tl_peer *peer, tl_secure_link *link, const uint8_t *line, size_t size);

/* Makes the line for a signed message. False if the link is not proven, or when out of memory. */
bool tl_secure_link_send(tl_peer *peer, tl_secure_link *link, const uint8_t *bytes, size_t size);

/* A manual peer, whose messages the caller carries, has no links. It needs a shared key for each member instead. */
tl_status tl_peer_make_box_keys(tl_peer *peer, tl_error *error);

/* Encrypts a manual peer's message for a member, into `outgoing`. */
bool tl_peer_box(tl_peer *peer, uint8_t member, const uint8_t *bytes, size_t size);

/* Decrypts a manual peer's message, unless the peer is plain, and then is as tl_ledger_receive. */
const char *tl_peer_unbox(tl_peer *peer, const uint8_t *line, size_t size);
