/* Encrypts a manual peer's messages. Each stands alone, as any may be lost: a random nonce, and a crypto_box under the
   two members' keys. The signed message inside says who sent it and when. */
#include "base/error.h"
#include "peer/peer.h"

enum { OVERHEAD = crypto_box_NONCEBYTES + crypto_box_MACBYTES };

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
  if (!tl_reserve(&peer->ledger.memory, &peer->decoded, OVERHEAD + size)) return false;
  uint8_t *nonce = peer->decoded.items;
  randombytes_buf(nonce, crypto_box_NONCEBYTES);
  return !crypto_box_easy_afternm(nonce + crypto_box_NONCEBYTES, bytes, size, nonce, peer->box_keys[member]) &&
         tl_peer_encode_line(peer, TL_PEER_GREETING, nonce, OVERHEAD + size);
}

/* The message does not name its sender, so each member's key is tried. */
const char *tl_peer_unbox(tl_peer *peer, const uint8_t *line, size_t size) {
  const char *code = tl_peer_decode_line(peer, TL_PEER_GREETING, line, size);
  const tl_bytes *box = &peer->decoded;
  for (int member = 0; !code && box->count >= OVERHEAD && member < peer->ledger.member_count; member++)
    if (!crypto_box_open_easy_afternm(peer->clear.items, box->items + crypto_box_NONCEBYTES,
                                      box->count - crypto_box_NONCEBYTES, box->items, peer->box_keys[member]))
      return tl_ledger_receive(&peer->ledger, peer->clear.items, box->count - OVERHEAD);
  peer->ledger.counts.received++;
  return tl_ledger_refuse(&peer->ledger, code ? code : "UNREADABLE", NULL, NULL);
}
