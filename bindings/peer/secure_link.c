#include "peer/secure_link.h"

#include "peer/peer.h"

/* ---- Encrypted bytes as lines of text: a prefix, then base64. They suit the same transports as plain lines. ---- */

static bool starts_with(const char *prefix, const uint8_t *line, size_t size) {
  return size && size >= strlen(prefix) && !memcmp(line, prefix, strlen(prefix));
}

/* Writes the line into the peer's `outgoing`. Returns NULL, or the code for a lack of memory. */
static const char *encode_line(tl_peer *peer, const char *prefix, const uint8_t *bytes, size_t size) {
  tl_bytes *line = &peer->outgoing;
  size_t start = strlen(prefix), room = sodium_base64_encoded_len(size, sodium_base64_VARIANT_ORIGINAL);
  line->count = 0;
  if (!tl_reserve(&peer->ledger.memory, line, start + room)) return tl_peer_fault_name(TL_PEER_NO_MEMORY);
  memcpy(line->items, prefix, start + 1);
  if (size) sodium_bin2base64((char *)line->items + start, room, bytes, size, sodium_base64_VARIANT_ORIGINAL);
  line->count = (uint32_t)(start + room - 1);
  return NULL;
}

/* Fills the peer's `decoded`, and makes as much room in `clear`. Returns NULL, or the code of a refusal. */
static const char *decode_line(tl_peer *peer, const char *prefix, const uint8_t *line, size_t size) {
  if (size > TL_PEER_ENCRYPTED_LINE_MAX) return tl_peer_fault_name(TL_PEER_TOO_LARGE);
  if (!starts_with(prefix, line, size)) return "UNREADABLE";
  tl_memory *memory = &peer->ledger.memory;
  if (!tl_reserve(memory, &peer->decoded, size) || !tl_reserve(memory, &peer->clear, size))
    return tl_peer_fault_name(TL_PEER_NO_MEMORY);
  size_t start = strlen(prefix), count;
  if (sodium_base642bin(peer->decoded.items, size, (const char *)line + start, size - start, NULL, &count, NULL,
                        sodium_base64_VARIANT_ORIGINAL))
    return "UNREADABLE";
  peer->decoded.count = (uint32_t)count;
  return NULL;
}

/* ---- An encrypted link ----
 *
 * The ends swap ephemeral crypto_kx keys, and each starts a crypto_secretstream whose first message is its signature
 * over both keys. The dialler signs first, and neither gives its name.
 *
 *   dialler:   greeting, key
 *   listener:  greeting, key, stream header
 *   dialler:   stream header, encrypted signature
 *   listener:  encrypted signature */

enum {
  HEADER_SIZE = crypto_secretstream_xchacha20poly1305_HEADERBYTES,
  OVERHEAD = crypto_secretstream_xchacha20poly1305_ABYTES,
  PROOF_SIZE = TL_PEER_SIGNATURE_SIZE + OVERHEAD,
  TRANSCRIPT_MAX = sizeof TL_PEER_GREETING + 2 * TL_PEER_NONCE_SIZE + TL_LEDGER_NAME_MAX + 1,
};
_Static_assert(TL_PEER_NONCE_SIZE == crypto_kx_PUBLICKEYBYTES, "a key takes a nonce's place");

/* What an end signs. It cannot be mistaken for an envelope, the only other thing that a member's key signs. */
static size_t write_transcript(const tl_secure_link *link, uint8_t role, const char *name,
                               uint8_t transcript[TRANSCRIPT_MAX]) {
  TL_ASSERT(strlen(name) <= TL_LEDGER_NAME_MAX);
  uint8_t *at = transcript + sizeof TL_PEER_GREETING;
  memcpy(transcript, TL_PEER_GREETING, sizeof TL_PEER_GREETING);
  at[-1] = role;
  memcpy(at, link->nonces, sizeof link->nonces);
  memcpy(at + sizeof link->nonces, name, strlen(name) + 1);
  return sizeof TL_PEER_GREETING + sizeof link->nonces + strlen(name);
}

static void encrypt_message(tl_secure_link *link, const uint8_t *bytes, size_t size, uint8_t *encrypted) {
  TL_ASSERT(link->has_nonces);
  crypto_secretstream_xchacha20poly1305_push(&link->outgoing, encrypted, NULL, bytes, size, NULL, 0, 0);
}

/* Decrypts into the peer's `clear`. */
static bool decrypt_message(tl_peer *peer, tl_secure_link *link, const uint8_t *encrypted, size_t size) {
  if (size < OVERHEAD || crypto_secretstream_xchacha20poly1305_pull(&link->incoming, peer->clear.items, NULL, NULL,
                                                                    encrypted, size, NULL, 0))
    return false;
  peer->clear.count = (uint32_t)(size - OVERHEAD);
  return true;
}

static void write_proof(const tl_ledger *ledger, tl_secure_link *link, uint8_t proof[PROOF_SIZE]) {
  uint8_t transcript[TRANSCRIPT_MAX], signature[TL_PEER_SIGNATURE_SIZE];
  size_t size = write_transcript(link, link->is_dialled ? TL_PEER_DIALLER : TL_PEER_LISTENER,
                                 ledger->members[ledger->self].name, transcript);
  crypto_sign_ed25519_detached(signature, NULL, transcript, size, ledger->keys.secret);
  encrypt_message(link, signature, sizeof signature, proof);
}

static const char *check_proof(tl_peer *peer, tl_secure_link *link, const uint8_t *proof) {
  TL_ASSERT(link->has_nonces && link->member < 0);
  const tl_ledger *ledger = &peer->ledger;
  if (!decrypt_message(peer, link, proof, PROOF_SIZE)) return "UNREADABLE";
  for (int member = 0; member < ledger->member_count; member++) {
    uint8_t transcript[TRANSCRIPT_MAX];
    size_t size = write_transcript(link, link->is_dialled ? TL_PEER_LISTENER : TL_PEER_DIALLER,
                                   ledger->members[member].name, transcript);
    if (member == ledger->self ||
        crypto_sign_ed25519_verify_detached(peer->clear.items, transcript, size, ledger->members[member].key))
      continue;
    link->member = member;
    link->has_answered = true;
    return NULL;
  }
  return tl_peer_fault_name(TL_PEER_WRONG_KEY);
}

/* Starts the outgoing stream, and forgets the ephemeral secret. False if the other end's key is a weak one. */
static bool derive_keys(tl_secure_link *link, uint8_t header[HEADER_SIZE]) {
  const uint8_t *dialler = link->nonces[TL_PEER_DIALLER], *listener = link->nonces[TL_PEER_LISTENER];
  uint8_t key[crypto_kx_SESSIONKEYBYTES];
  link->has_nonces =
      !(link->is_dialled ? crypto_kx_client_session_keys(link->incoming_key, key, dialler, link->secret, listener)
                         : crypto_kx_server_session_keys(link->incoming_key, key, listener, link->secret, dialler));
  if (link->has_nonces) crypto_secretstream_xchacha20poly1305_init_push(&link->outgoing, header, key);
  sodium_memzero(key, sizeof key);
  sodium_memzero(link->secret, sizeof link->secret);
  return link->has_nonces;
}

static void start_incoming(tl_secure_link *link, const uint8_t header[HEADER_SIZE]) {
  crypto_secretstream_xchacha20poly1305_init_pull(&link->incoming, header, link->incoming_key);
  sodium_memzero(link->incoming_key, sizeof link->incoming_key);
}

static const char *open_encrypted(tl_peer *peer, tl_secure_link *link) {
  crypto_kx_keypair(link->nonces[TL_PEER_DIALLER], link->secret);
  return encode_line(peer, TL_PEER_GREETING, link->nonces[TL_PEER_DIALLER], TL_PEER_NONCE_SIZE);
}

static const char *receive_dialler_key(tl_peer *peer, tl_secure_link *link, const uint8_t *bytes, size_t size) {
  uint8_t answer[TL_PEER_NONCE_SIZE + HEADER_SIZE];
  if (size != TL_PEER_NONCE_SIZE) return "UNREADABLE";
  memcpy(link->nonces[TL_PEER_DIALLER], bytes, size);
  crypto_kx_keypair(link->nonces[TL_PEER_LISTENER], link->secret);
  memcpy(answer, link->nonces[TL_PEER_LISTENER], TL_PEER_NONCE_SIZE);
  if (!derive_keys(link, answer + TL_PEER_NONCE_SIZE)) return "UNREADABLE";
  return encode_line(peer, TL_PEER_GREETING, answer, sizeof answer);
}

static const char *receive_listener_key(tl_peer *peer, tl_secure_link *link, const uint8_t *bytes, size_t size) {
  uint8_t answer[HEADER_SIZE + PROOF_SIZE];
  if (size != TL_PEER_NONCE_SIZE + HEADER_SIZE) return "UNREADABLE";
  memcpy(link->nonces[TL_PEER_LISTENER], bytes, TL_PEER_NONCE_SIZE);
  if (!derive_keys(link, answer)) return "UNREADABLE";
  start_incoming(link, bytes + TL_PEER_NONCE_SIZE);
  write_proof(&peer->ledger, link, answer + HEADER_SIZE);
  return encode_line(peer, "", answer, sizeof answer);
}

static const char *receive_dialler_proof(tl_peer *peer, tl_secure_link *link, const uint8_t *bytes, size_t size) {
  uint8_t answer[PROOF_SIZE];
  if (size != HEADER_SIZE + PROOF_SIZE) return "UNREADABLE";
  start_incoming(link, bytes);
  const char *code = check_proof(peer, link, bytes + HEADER_SIZE);
  if (code) return code;
  write_proof(&peer->ledger, link, answer);
  return encode_line(peer, "", answer, sizeof answer);
}

static const char *receive_decoded(tl_peer *peer, tl_secure_link *link, const uint8_t *bytes, size_t size) {
  if (link->member >= 0) {
    if (!decrypt_message(peer, link, bytes, size)) return "UNREADABLE";
    tl_ledger_receive(&peer->ledger, peer->clear.items, peer->clear.count);
    return NULL;
  }
  if (!link->has_nonces)
    return link->is_dialled ? receive_listener_key(peer, link, bytes, size)
                            : receive_dialler_key(peer, link, bytes, size);
  if (!link->is_dialled) return receive_dialler_proof(peer, link, bytes, size);
  return size == PROOF_SIZE ? check_proof(peer, link, bytes) : "UNREADABLE";
}

static const char *receive_encrypted(tl_peer *peer, tl_secure_link *link, const uint8_t *line, size_t size) {
  const char *code = decode_line(peer, link->has_nonces ? "" : TL_PEER_GREETING, line, size);
  if (!code) code = receive_decoded(peer, link, peer->decoded.items, peer->decoded.count);
  if (!code) return NULL;
  const char *name = link->member < 0 ? link->expected : peer->ledger.members[link->member].name;
  return tl_ledger_refuse(&peer->ledger, code, name, NULL);
}

static bool send_encrypted(tl_peer *peer, tl_secure_link *link, const uint8_t *bytes, size_t size) {
  if (!tl_reserve(&peer->ledger.memory, &peer->decoded, size + OVERHEAD)) return false;
  encrypt_message(link, bytes, size, peer->decoded.items);
  return !encode_line(peer, "", peer->decoded.items, size + OVERHEAD);
}

/* ---- A plain link ----
 *
 * Every line is a signed envelope. Two peers prove their keys by signing each other's nonces. A program that knows only
 * the fixed format cannot do that, so a message that it has just signed serves as its proof.
 *
 *   dialler:   challenge, with its nonce
 *   listener:  proof, with both nonces
 *   dialler:   proof, with both nonces */

enum { LINES_TO_PROVE = 8, FRESH_SECONDS = 10 };

static const char *sign_line(tl_peer *peer, const char *type, const char *to, const void *payload, size_t size) {
  tl_ledger *ledger = &peer->ledger;
  bool is_signed = tl_ledger_sign(ledger, type, to, payload, size) &&
                   tl_append(&ledger->memory, &peer->outgoing, ledger->line.items, ledger->line.count);
  return is_signed ? NULL : tl_peer_fault_name(TL_PEER_NO_MEMORY);
}

/* The challenge names the member that it is meant for, so that whoever holds one address cannot relay it to another. */
static const char *open_plain(tl_peer *peer, tl_secure_link *link) {
  randombytes_buf(link->nonces[TL_PEER_DIALLER], TL_PEER_NONCE_SIZE);
  return sign_line(peer, TL_PEER_CHALLENGE, link->expected, link->nonces[TL_PEER_DIALLER], TL_PEER_NONCE_SIZE);
}

static const char *receive_challenge(tl_peer *peer, tl_secure_link *link, const tl_peer_message *message,
                                     uint8_t sender) {
  const tl_peer_envelope *envelope = &message->envelope;
  if (link->is_dialled || link->has_nonces) return tl_peer_fault_name(TL_PEER_WRONG_TYPE);
  if (envelope->payload_size != TL_PEER_NONCE_SIZE) return tl_peer_fault_name(TL_PEER_BAD_FIELD);
  const char *code = tl_ledger_check_timestamp(&peer->ledger, message, sender);
  if (code) return code;
  memcpy(link->nonces[TL_PEER_DIALLER], envelope->payload, TL_PEER_NONCE_SIZE);
  randombytes_buf(link->nonces[TL_PEER_LISTENER], TL_PEER_NONCE_SIZE);
  link->has_nonces = true;
  return sign_line(peer, TL_PEER_PROOF, envelope->from, link->nonces, sizeof link->nonces);
}

static const char *receive_proof(tl_peer *peer, tl_secure_link *link, const tl_peer_message *message, uint8_t sender) {
  const tl_peer_envelope *envelope = &message->envelope;
  if (!link->is_dialled && !link->has_nonces) return "REPLAYED";
  if (envelope->payload_size != sizeof link->nonces) return tl_peer_fault_name(TL_PEER_BAD_FIELD);
  if (memcmp(envelope->payload, link->nonces, link->is_dialled ? TL_PEER_NONCE_SIZE : sizeof link->nonces) != 0)
    return "REPLAYED";
  const char *code = link->is_dialled
                         ? sign_line(peer, TL_PEER_PROOF, envelope->from, envelope->payload, envelope->payload_size)
                         : NULL;
  if (code) return code;
  link->member = sender;
  link->has_answered = true;
  return NULL;
}

/* A message that serves as proof must be newer than all that is known of its sender, and than the start of this peer,
 * which may have received it before a restart. */
static const char *check_fresh(const tl_peer *peer, const tl_peer_envelope *envelope, uint8_t sender) {
  const tl_ledger *ledger = &peer->ledger;
  /* A program that sends these types can answer a challenge, and so must. */
  if (!strcmp(envelope->type, TL_LEDGER_RELAY) || !strcmp(envelope->type, TL_LEDGER_CHANGE)) return "UNPROVEN";
  int64_t stamp = tl_peer_time_nanoseconds(envelope->timestamp),
          fresh = tl_min(FRESH_SECONDS * TL_SECOND, ledger->max_age);
  if (stamp > ledger->now + fresh) return "FUTURE";
  if (stamp <= ledger->members[sender].newest) return "REPLAYED";
  /* Some programs count only whole seconds. */
  int64_t started = envelope->timestamp.nanoseconds ? peer->started : peer->started - peer->started % TL_SECOND;
  return stamp < tl_max(started, ledger->now - fresh) ? "STALE" : NULL;
}

static const char *receive_unproven(tl_peer *peer, tl_secure_link *link, const tl_peer_message *message) {
  TL_ASSERT(link->member < 0);
  const tl_peer_envelope *envelope = &message->envelope;
  uint8_t sender = 0;
  const char *code = tl_ledger_verify(&peer->ledger, message, &sender);
  if (code) return code;
  if (!strcmp(envelope->type, TL_PEER_CHALLENGE)) return receive_challenge(peer, link, message, sender);
  if (!strcmp(envelope->type, TL_PEER_PROOF)) return receive_proof(peer, link, message, sender);
  if ((code = check_fresh(peer, envelope, sender))) return code;
  link->member = sender;
  return tl_ledger_apply(&peer->ledger, message, sender);
}

static const char *receive_plain(tl_peer *peer, tl_secure_link *link, const uint8_t *line, size_t size) {
  tl_ledger *ledger = &peer->ledger;
  if (link->member >= 0) {
    tl_ledger_receive(ledger, line, size);
    return NULL;
  }
  tl_peer_message *message = NULL;
  tl_peer_fault fault = tl_peer_parse(&ledger->memory, line, size, &message);
  const char *code = fault ? tl_peer_fault_name(fault) : receive_unproven(peer, link, message);
  ledger->counts.received += code || (link->member >= 0 && !link->has_answered);
  if (code) tl_ledger_refuse(ledger, code, message ? message->envelope.from : NULL, NULL);
  tl_release(message);
  bool must_end = ++link->lines == LINES_TO_PROVE || (code && !strcmp(code, tl_peer_fault_name(TL_PEER_NO_MEMORY)));
  return must_end && link->member < 0 ? "UNPROVEN" : NULL;
}

/* ---- Either kind of link ---- */

/* The shortest line that shows an encrypted peer that this one is plain. */
#define PLAIN_ANSWER "{}"

/* Refuses a line that is encrypted where this peer is plain, or the reverse, and returns the code; otherwise NULL. */
static const char *refuse_other_mode(tl_peer *peer, const uint8_t *line, size_t size) {
  tl_ledger *ledger = &peer->ledger;
  if (!starts_with(ledger->is_plain ? TL_PEER_GREETING : "{", line, size)) return NULL;
  ledger->counts.received++;
  return ledger->is_plain
             ? tl_ledger_refuse(ledger, "ENCRYPTED", NULL, "the other end is encrypted, and this peer is plain")
             : tl_ledger_refuse(ledger, "PLAIN", NULL, "the other end is plain, and this peer is encrypted");
}

const char *tl_secure_link_open(tl_peer *peer, tl_secure_link *link, bool is_dialled, const char *expected) {
  *link = (tl_secure_link){.member = -1, .expected = expected, .is_open = true, .is_dialled = is_dialled};
  peer->outgoing.count = 0;
  if (!is_dialled) return NULL;
  return peer->ledger.is_plain ? open_plain(peer, link) : open_encrypted(peer, link);
}

const char *tl_secure_link_receive(tl_peer *peer, tl_secure_link *link, const uint8_t *line, size_t size) {
  TL_ASSERT(link->is_open);
  bool is_plain = peer->ledger.is_plain;
  peer->outgoing.count = 0;
  const char *code = link->member < 0 ? refuse_other_mode(peer, line, size) : NULL;
  if (code) {
    if (!link->is_dialled) encode_line(peer, is_plain ? PLAIN_ANSWER : TL_PEER_GREETING, NULL, 0);
    return code;
  }
  return is_plain ? receive_plain(peer, link, line, size) : receive_encrypted(peer, link, line, size);
}

bool tl_secure_link_send(tl_peer *peer, tl_secure_link *link, const uint8_t *bytes, size_t size) {
  peer->outgoing.count = 0;
  if (link->member < 0) return false;
  return peer->ledger.is_plain ? tl_append(&peer->ledger.memory, &peer->outgoing, bytes, size)
                               : send_encrypted(peer, link, bytes, size);
}

/* ---- A manual peer's messages ----
 *
 * Each stands alone, as any may be lost: a random nonce, and a crypto_box under the two members' keys. The signed
 * message inside says who sent it and when. */

enum { BOX_OVERHEAD = crypto_box_NONCEBYTES + crypto_box_MACBYTES };

tl_status tl_peer_make_box_keys(tl_peer *peer, tl_error *error) {
  const tl_ledger *ledger = &peer->ledger;
  uint8_t secret[crypto_box_SECRETKEYBYTES], key[crypto_box_PUBLICKEYBYTES];
  crypto_sign_ed25519_sk_to_curve25519(secret, ledger->keys.secret);
  int member = 0;
  while (member < ledger->member_count && !crypto_sign_ed25519_pk_to_curve25519(key, ledger->members[member].key) &&
         !crypto_box_beforenm(peer->box_keys[member], key, secret))
    member++;
  sodium_memzero(secret, sizeof secret);
  if (member == ledger->member_count) return TL_OK;
  return tl_fail(error, TL_INVALID, "the key of peer \"%s\" is not a public key", ledger->members[member].name);
}

bool tl_peer_box(tl_peer *peer, uint8_t member, const uint8_t *bytes, size_t size) {
  TL_ASSERT(member < peer->ledger.member_count);
  if (!tl_reserve(&peer->ledger.memory, &peer->decoded, BOX_OVERHEAD + size)) return false;
  uint8_t *nonce = peer->decoded.items;
  randombytes_buf(nonce, crypto_box_NONCEBYTES);
  return !crypto_box_easy_afternm(nonce + crypto_box_NONCEBYTES, bytes, size, nonce, peer->box_keys[member]) &&
         !encode_line(peer, TL_PEER_GREETING, nonce, BOX_OVERHEAD + size);
}

/* The message does not name its sender, so each member's key is tried. */
const char *tl_peer_unbox(tl_peer *peer, const uint8_t *line, size_t size) {
  const char *code = refuse_other_mode(peer, line, size);
  if (code) return code;
  if (peer->ledger.is_plain) return tl_ledger_receive(&peer->ledger, line, size);
  code = decode_line(peer, TL_PEER_GREETING, line, size);
  const tl_bytes *box = &peer->decoded;
  for (int member = 0; !code && box->count >= BOX_OVERHEAD && member < peer->ledger.member_count; member++)
    if (!crypto_box_open_easy_afternm(peer->clear.items, box->items + crypto_box_NONCEBYTES,
                                      box->count - crypto_box_NONCEBYTES, box->items, peer->box_keys[member]))
      return tl_ledger_receive(&peer->ledger, peer->clear.items, box->count - BOX_OVERHEAD);
  peer->ledger.counts.received++;
  return tl_ledger_refuse(&peer->ledger, code ? code : "UNREADABLE", NULL, NULL);
}
