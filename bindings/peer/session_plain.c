/* A plain link, on which every line is a signed envelope. Two peers prove their keys by signing each other's nonces.
   A program that knows only the fixed format cannot, so a message that it has just signed serves instead.

     dialler:   challenge, with its nonce
     listener:  proof, with both
     dialler:   proof, with both */
#include "peer/peer.h"

enum { LINES_TO_PROVE = 8, FRESH_SECONDS = 10 };

static const char *say(tl_peer *peer, const char *type, const char *to, const void *payload, size_t size) {
  tl_ledger *ledger = &peer->ledger;
  bool is_said = tl_ledger_sign(ledger, type, to, payload, size) &&
                 tl_append(&ledger->memory, &peer->outgoing, ledger->line.items, ledger->line.count);
  return is_said ? NULL : tl_peer_fault_name(TL_PEER_NO_MEMORY);
}

/* It names the member that is meant, so that whoever squats on one address cannot pass it on to another. */
const char *tl_peer_plain_open(tl_peer *peer, tl_peer_session *session) {
  randombytes_buf(session->nonces[TL_PEER_DIALLER], TL_PEER_NONCE_SIZE);
  return say(peer, TL_PEER_CHALLENGE, session->expected, session->nonces[TL_PEER_DIALLER], TL_PEER_NONCE_SIZE);
}

static const char *take_challenge(tl_peer *peer, tl_peer_session *session, const tl_peer_message *message,
                                  uint8_t sender) {
  const tl_peer_envelope *envelope = &message->envelope;
  if (session->is_dialled || session->has_nonces) return tl_peer_fault_name(TL_PEER_WRONG_TYPE);
  if (envelope->payload_size != TL_PEER_NONCE_SIZE) return tl_peer_fault_name(TL_PEER_BAD_FIELD);
  const char *code = tl_ledger_take_stamp(&peer->ledger, message, sender);
  if (code) return code;
  memcpy(session->nonces[TL_PEER_DIALLER], envelope->payload, TL_PEER_NONCE_SIZE);
  randombytes_buf(session->nonces[TL_PEER_LISTENER], TL_PEER_NONCE_SIZE);
  session->has_nonces = true;
  return say(peer, TL_PEER_PROOF, envelope->from, session->nonces, sizeof session->nonces);
}

static const char *take_proof(tl_peer *peer, tl_peer_session *session, const tl_peer_message *message, uint8_t sender) {
  const tl_peer_envelope *envelope = &message->envelope;
  if (!session->is_dialled && !session->has_nonces) return "REPLAYED";
  if (envelope->payload_size != sizeof session->nonces) return tl_peer_fault_name(TL_PEER_BAD_FIELD);
  if (memcmp(envelope->payload, session->nonces, session->is_dialled ? TL_PEER_NONCE_SIZE : sizeof session->nonces) !=
      0)
    return "REPLAYED";
  const char *code =
      session->is_dialled ? say(peer, TL_PEER_PROOF, envelope->from, envelope->payload, envelope->payload_size) : NULL;
  if (code) return code;
  session->member = sender;
  session->has_answered = true;
  return NULL;
}

/* It must be newer than all that is known of its sender, and than this peer, which may have heard it in another life.
 */
static const char *check_fresh(const tl_peer *peer, const tl_peer_envelope *envelope, uint8_t sender) {
  const tl_ledger *ledger = &peer->ledger;
  /* A program that sends these can answer a challenge. */
  if (!strcmp(envelope->type, TL_LEDGER_RELAY) || !strcmp(envelope->type, TL_LEDGER_CHANGE)) return "UNPROVEN";
  int64_t stamp = tl_peer_time_nanoseconds(envelope->timestamp),
          fresh = tl_min(FRESH_SECONDS * TL_SECOND, ledger->max_age);
  if (stamp > ledger->now + fresh) return "FUTURE";
  if (stamp <= ledger->members[sender].newest) return "REPLAYED";
  /* Some programs count only whole seconds. */
  int64_t started = envelope->timestamp.nanoseconds ? peer->started : peer->started - peer->started % TL_SECOND;
  return stamp < tl_max(started, ledger->now - fresh) ? "STALE" : NULL;
}

static const char *take_unproven(tl_peer *peer, tl_peer_session *session, const tl_peer_message *message) {
  const tl_peer_envelope *envelope = &message->envelope;
  uint8_t sender = 0;
  const char *code = tl_ledger_verify(&peer->ledger, message, &sender);
  if (code) return code;
  if (!strcmp(envelope->type, TL_PEER_CHALLENGE)) return take_challenge(peer, session, message, sender);
  if (!strcmp(envelope->type, TL_PEER_PROOF)) return take_proof(peer, session, message, sender);
  if ((code = check_fresh(peer, envelope, sender))) return code;
  session->member = sender;
  return tl_ledger_take(&peer->ledger, message, sender);
}

const char *tl_peer_plain_take(tl_peer *peer, tl_peer_session *session, const uint8_t *line, size_t size) {
  tl_ledger *ledger = &peer->ledger;
  if (session->member >= 0) {
    tl_ledger_receive(ledger, line, size);
    return NULL;
  }
  tl_peer_message *message = NULL;
  tl_peer_fault fault = tl_peer_parse(&ledger->memory, line, size, &message);
  const char *code = fault ? tl_peer_fault_name(fault) : take_unproven(peer, session, message);
  ledger->counts.received += code || (session->member >= 0 && !session->has_answered);
  if (code) tl_ledger_refuse(ledger, code, message ? message->envelope.from : NULL, NULL);
  tl_release(message);
  bool must_end = ++session->lines == LINES_TO_PROVE || (code && !strcmp(code, tl_peer_fault_name(TL_PEER_NO_MEMORY)));
  return must_end && session->member < 0 ? "UNPROVEN" : NULL;
}
