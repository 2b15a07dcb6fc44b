/* Gives a link to the mode of this peer, and turns away an end that is in the other. */
#include "peer/peer.h"

/* The least that shows an encrypted peer what it has met. */
#define PLAIN_ANSWER "{}"

const char *tl_peer_refuse_other_mode(tl_peer *peer, const uint8_t *line, size_t size) {
  tl_ledger *ledger = &peer->ledger;
  if (!tl_peer_line_starts(ledger->is_plain ? TL_PEER_GREETING : "{", line, size)) return NULL;
  ledger->counts.received++;
  return ledger->is_plain
             ? tl_ledger_refuse(ledger, "ENCRYPTED", NULL, "the other end is encrypted, and this peer is plain")
             : tl_ledger_refuse(ledger, "PLAIN", NULL, "the other end is plain, and this peer is encrypted");
}

const char *tl_peer_session_open(tl_peer *peer, tl_peer_session *session, bool is_dialled, const char *expected) {
  *session = (tl_peer_session){.member = -1, .expected = expected, .is_dialled = is_dialled};
  peer->outgoing.count = 0;
  if (!is_dialled) return NULL;
  return peer->ledger.is_plain ? tl_peer_plain_open(peer, session) : tl_peer_encrypted_open(peer, session);
}

const char *tl_peer_session_take(tl_peer *peer, tl_peer_session *session, const uint8_t *line, size_t size) {
  bool is_plain = peer->ledger.is_plain;
  peer->outgoing.count = 0;
  const char *code = session->member < 0 ? tl_peer_refuse_other_mode(peer, line, size) : NULL;
  if (code) {
    if (!session->is_dialled) tl_peer_encode_line(peer, is_plain ? PLAIN_ANSWER : TL_PEER_GREETING, NULL, 0);
    return code;
  }
  return is_plain ? tl_peer_plain_take(peer, session, line, size) : tl_peer_encrypted_take(peer, session, line, size);
}

bool tl_peer_session_send(tl_peer *peer, tl_peer_session *session, const uint8_t *bytes, size_t size) {
  peer->outgoing.count = 0;
  if (session->member < 0) return false;
  return peer->ledger.is_plain ? tl_append(&peer->ledger.memory, &peer->outgoing, bytes, size)
                               : tl_peer_encrypted_send(peer, session, bytes, size);
}
