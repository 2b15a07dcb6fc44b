/* An encrypted link. The ends swap ephemeral crypto_kx keys, and each starts a crypto_secretstream whose first message
   is its signature over both. The dialler signs first, and neither gives its name.

     dialler:   greeting, key
     listener:  greeting, key, stream header
     dialler:   stream header, encrypted signature
     listener:  encrypted signature */
#include "peer/peer.h"

enum {
  HEADER_SIZE = crypto_secretstream_xchacha20poly1305_HEADERBYTES,
  OVERHEAD = crypto_secretstream_xchacha20poly1305_ABYTES,
  PROOF_SIZE = TL_PEER_SIGNATURE_SIZE + OVERHEAD,
  TRANSCRIPT_MAX = sizeof TL_PEER_GREETING + 2 * TL_PEER_NONCE_SIZE + TL_LEDGER_NAME_MAX + 1,
};
_Static_assert(TL_PEER_NONCE_SIZE == crypto_kx_PUBLICKEYBYTES, "a key takes a nonce's place");

static const char *no_memory_unless(bool has_worked) {
  return has_worked ? NULL : tl_peer_fault_name(TL_PEER_NO_MEMORY);
}

/* It cannot be taken for an envelope, which is all else that a member's key signs. */
static size_t write_transcript(const tl_peer_session *session, uint8_t role, const char *name,
                               uint8_t transcript[TRANSCRIPT_MAX]) {
  uint8_t *at = transcript + sizeof TL_PEER_GREETING;
  memcpy(transcript, TL_PEER_GREETING, sizeof TL_PEER_GREETING);
  at[-1] = role;
  memcpy(at, session->nonces, sizeof session->nonces);
  memcpy(at + sizeof session->nonces, name, strlen(name) + 1);
  return sizeof TL_PEER_GREETING + sizeof session->nonces + strlen(name);
}

static void push(tl_peer_session *session, const uint8_t *bytes, size_t size, uint8_t *encrypted) {
  crypto_secretstream_xchacha20poly1305_push(&session->outgoing, encrypted, NULL, bytes, size, NULL, 0, 0);
}

/* Into the peer's `clear`. */
static bool pull(tl_peer *peer, tl_peer_session *session, const uint8_t *encrypted, size_t size) {
  if (size < OVERHEAD || crypto_secretstream_xchacha20poly1305_pull(&session->incoming, peer->clear.items, NULL, NULL,
                                                                    encrypted, size, NULL, 0))
    return false;
  peer->clear.count = (uint32_t)(size - OVERHEAD);
  return true;
}

static void write_proof(const tl_ledger *ledger, tl_peer_session *session, uint8_t proof[PROOF_SIZE]) {
  uint8_t transcript[TRANSCRIPT_MAX], signature[TL_PEER_SIGNATURE_SIZE];
  size_t size = write_transcript(session, session->is_dialled ? TL_PEER_DIALLER : TL_PEER_LISTENER,
                                 ledger->members[ledger->self].name, transcript);
  crypto_sign_ed25519_detached(signature, NULL, transcript, size, ledger->keys.secret);
  push(session, signature, sizeof signature, proof);
}

static const char *check_proof(tl_peer *peer, tl_peer_session *session, const uint8_t *proof) {
  const tl_ledger *ledger = &peer->ledger;
  if (!pull(peer, session, proof, PROOF_SIZE)) return "UNREADABLE";
  for (int member = 0; member < ledger->member_count; member++) {
    uint8_t transcript[TRANSCRIPT_MAX];
    size_t size = write_transcript(session, session->is_dialled ? TL_PEER_LISTENER : TL_PEER_DIALLER,
                                   ledger->members[member].name, transcript);
    if (member == ledger->self ||
        crypto_sign_ed25519_verify_detached(peer->clear.items, transcript, size, ledger->members[member].key))
      continue;
    session->member = member;
    session->has_answered = true;
    return NULL;
  }
  return tl_peer_fault_name(TL_PEER_WRONG_KEY);
}

/* Starts the outgoing stream, and forgets the ephemeral secret. False if the other end's key is a weak one. */
static bool agree(tl_peer_session *session, uint8_t header[HEADER_SIZE]) {
  const uint8_t *dialler = session->nonces[TL_PEER_DIALLER], *listener = session->nonces[TL_PEER_LISTENER];
  uint8_t key[crypto_kx_SESSIONKEYBYTES];
  session->has_nonces =
      !(session->is_dialled
            ? crypto_kx_client_session_keys(session->incoming_key, key, dialler, session->secret, listener)
            : crypto_kx_server_session_keys(session->incoming_key, key, listener, session->secret, dialler));
  if (session->has_nonces) crypto_secretstream_xchacha20poly1305_init_push(&session->outgoing, header, key);
  sodium_memzero(key, sizeof key);
  sodium_memzero(session->secret, sizeof session->secret);
  return session->has_nonces;
}

static void start_incoming(tl_peer_session *session, const uint8_t header[HEADER_SIZE]) {
  crypto_secretstream_xchacha20poly1305_init_pull(&session->incoming, header, session->incoming_key);
  sodium_memzero(session->incoming_key, sizeof session->incoming_key);
}

const char *tl_peer_encrypted_open(tl_peer *peer, tl_peer_session *session) {
  crypto_kx_keypair(session->nonces[TL_PEER_DIALLER], session->secret);
  return no_memory_unless(
      tl_peer_encode_line(peer, TL_PEER_GREETING, session->nonces[TL_PEER_DIALLER], TL_PEER_NONCE_SIZE));
}

static const char *take_dialler_key(tl_peer *peer, tl_peer_session *session, const uint8_t *bytes, size_t size) {
  uint8_t answer[TL_PEER_NONCE_SIZE + HEADER_SIZE];
  if (size != TL_PEER_NONCE_SIZE) return "UNREADABLE";
  memcpy(session->nonces[TL_PEER_DIALLER], bytes, size);
  crypto_kx_keypair(session->nonces[TL_PEER_LISTENER], session->secret);
  memcpy(answer, session->nonces[TL_PEER_LISTENER], TL_PEER_NONCE_SIZE);
  if (!agree(session, answer + TL_PEER_NONCE_SIZE)) return "UNREADABLE";
  return no_memory_unless(tl_peer_encode_line(peer, TL_PEER_GREETING, answer, sizeof answer));
}

static const char *take_listener_key(tl_peer *peer, tl_peer_session *session, const uint8_t *bytes, size_t size) {
  uint8_t answer[HEADER_SIZE + PROOF_SIZE];
  if (size != TL_PEER_NONCE_SIZE + HEADER_SIZE) return "UNREADABLE";
  memcpy(session->nonces[TL_PEER_LISTENER], bytes, TL_PEER_NONCE_SIZE);
  if (!agree(session, answer)) return "UNREADABLE";
  start_incoming(session, bytes + TL_PEER_NONCE_SIZE);
  write_proof(&peer->ledger, session, answer + HEADER_SIZE);
  return no_memory_unless(tl_peer_encode_line(peer, "", answer, sizeof answer));
}

static const char *take_dialler_proof(tl_peer *peer, tl_peer_session *session, const uint8_t *bytes, size_t size) {
  uint8_t answer[PROOF_SIZE];
  if (size != HEADER_SIZE + PROOF_SIZE) return "UNREADABLE";
  start_incoming(session, bytes);
  const char *code = check_proof(peer, session, bytes + HEADER_SIZE);
  if (code) return code;
  write_proof(&peer->ledger, session, answer);
  return no_memory_unless(tl_peer_encode_line(peer, "", answer, sizeof answer));
}

static const char *take_decoded(tl_peer *peer, tl_peer_session *session, const uint8_t *bytes, size_t size) {
  if (session->member >= 0) {
    if (!pull(peer, session, bytes, size)) return "UNREADABLE";
    tl_ledger_receive(&peer->ledger, peer->clear.items, peer->clear.count);
    return NULL;
  }
  if (!session->has_nonces)
    return session->is_dialled ? take_listener_key(peer, session, bytes, size)
                               : take_dialler_key(peer, session, bytes, size);
  if (!session->is_dialled) return take_dialler_proof(peer, session, bytes, size);
  return size == PROOF_SIZE ? check_proof(peer, session, bytes) : "UNREADABLE";
}

const char *tl_peer_encrypted_take(tl_peer *peer, tl_peer_session *session, const uint8_t *line, size_t size) {
  const char *code = tl_peer_decode_line(peer, session->has_nonces ? "" : TL_PEER_GREETING, line, size);
  if (!code) code = take_decoded(peer, session, peer->decoded.items, peer->decoded.count);
  if (!code) return NULL;
  const char *name = session->member < 0 ? session->expected : peer->ledger.members[session->member].name;
  return tl_ledger_refuse(&peer->ledger, code, name, NULL);
}

bool tl_peer_encrypted_send(tl_peer *peer, tl_peer_session *session, const uint8_t *bytes, size_t size) {
  if (!tl_reserve(&peer->ledger.memory, &peer->decoded, size + OVERHEAD)) return false;
  push(session, bytes, size, peer->decoded.items);
  return tl_peer_encode_line(peer, "", peer->decoded.items, size + OVERHEAD);
}
