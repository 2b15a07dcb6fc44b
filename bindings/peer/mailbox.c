/* A peer as a mailbox's owner. */
#include "mailbox/mailbox.h"

#include "peer/peer.h"

static tl_status run(void *peer, const tl_errand *errand, tl_error *error) {
  return tl_peer_set(peer, errand->character, error);
}

static bool fill(void *peer, tl_published_snapshot *published) {
  size_t cursor = 0;
  for (const tl_character *character; (character = tl_peer_next(peer, &cursor));)
    if (!tl_snapshot_add_character(published, character)) return false;
  return true;
}

tl_status tl_peer_mailbox(tl_peer *peer, size_t max_bytes, tl_mailbox **mailbox, tl_error *error) {
  static const tl_owner_kind kind = {"peer", TL_ERRAND_CHARACTER, run, fill};
  return tl_mailbox_create(&kind, peer, peer->ledger.memory.allocator, max_bytes, mailbox, error);
}
