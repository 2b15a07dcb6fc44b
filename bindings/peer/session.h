/* One link's handshake, and then its encryption. It has no socket: each call leaves a line to send, or none, in the
   peer's `outgoing`. docs/peers.md has the lines. */
#pragma once

#include <sodium.h>

#include "formats/peer.h"

#define TL_PEER_GREETING "tidelock-peer/2 " /* opens an encrypted handshake, and each of a manual peer's messages */
#define TL_PEER_CHALLENGE "link_challenge"
#define TL_PEER_PROOF "link_proof"

enum { TL_PEER_NONCE_SIZE = 32, TL_PEER_ENCRYPTED_LINE_MAX = (TL_PEER_LINE_MAX + 128) / 3 * 4 };
enum { TL_PEER_DIALLER, TL_PEER_LISTENER };

typedef struct tl_peer_session {
  int member;           /* -1 until the other end has proved its key */
  const char *expected; /* the name of the member whose address was dialled */
  bool is_dialled;
  bool has_answered; /* its proof was made for this link, which a plain one need not be */
  bool has_nonces;   /* both of them */
  uint8_t lines;     /* that came before the proof */
  /* The dialler's and the listener's. Where the link is encrypted, they are the ephemeral public keys. */
  uint8_t nonces[2][TL_PEER_NONCE_SIZE];
  uint8_t secret[crypto_kx_SECRETKEYBYTES], incoming_key[crypto_kx_SESSIONKEYBYTES];
  crypto_secretstream_xchacha20poly1305_state incoming, outgoing;
} tl_peer_session;

/* session.c. The first two give NULL, or the cause for which the link must end once `outgoing` is sent. They report
   refusals themselves, and hand what a proven link brings to the ledger. */
const char *tl_peer_session_open(tl_peer *peer, tl_peer_session *session, bool is_dialled, const char *expected);
const char *tl_peer_session_take(tl_peer *peer, tl_peer_session *session, const uint8_t *line, size_t size);
bool tl_peer_session_send(tl_peer *peer, tl_peer_session *session, const uint8_t *bytes, size_t size);

/* Reports a line that is encrypted where this peer is plain, or the reverse, and gives the code; otherwise NULL. */
const char *tl_peer_refuse_other_mode(tl_peer *peer, const uint8_t *line, size_t size);

/* session_encrypted.c and session_plain.c: the same for each mode, on a cleared `outgoing` */
const char *tl_peer_encrypted_open(tl_peer *peer, tl_peer_session *session);
const char *tl_peer_encrypted_take(tl_peer *peer, tl_peer_session *session, const uint8_t *line, size_t size);
bool tl_peer_encrypted_send(tl_peer *peer, tl_peer_session *session, const uint8_t *bytes, size_t size);
const char *tl_peer_plain_open(tl_peer *peer, tl_peer_session *session);
const char *tl_peer_plain_take(tl_peer *peer, tl_peer_session *session, const uint8_t *line, size_t size);

/* lines.c: a line is a prefix and then base64. The first writes `outgoing`. The second fills `decoded`, makes as much
   room in `clear`, and gives NULL or the code of a refusal. */
bool tl_peer_encode_line(tl_peer *peer, const char *prefix, const uint8_t *bytes, size_t size);
const char *tl_peer_decode_line(tl_peer *peer, const char *prefix, const uint8_t *line, size_t size);
bool tl_peer_line_starts(const char *prefix, const uint8_t *line, size_t size);
