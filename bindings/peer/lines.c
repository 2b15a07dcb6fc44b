/* Encrypted bytes as lines of text, which suit the same transports as the plain format's. */
#include "peer/peer.h"

bool tl_peer_line_starts(const char *prefix, const uint8_t *line, size_t size) {
  return size && size >= strlen(prefix) && !memcmp(line, prefix, strlen(prefix));
}

bool tl_peer_encode_line(tl_peer *peer, const char *prefix, const uint8_t *bytes, size_t size) {
  tl_bytes *line = &peer->outgoing;
  size_t start = strlen(prefix), room = sodium_base64_encoded_len(size, sodium_base64_VARIANT_ORIGINAL);
  line->count = 0;
  if (!tl_reserve(&peer->ledger.memory, line, start + room)) return false;
  memcpy(line->items, prefix, start + 1);
  if (size) sodium_bin2base64((char *)line->items + start, room, bytes, size, sodium_base64_VARIANT_ORIGINAL);
  line->count = (uint32_t)(start + room - 1);
  return true;
}

const char *tl_peer_decode_line(tl_peer *peer, const char *prefix, const uint8_t *line, size_t size) {
  if (size > TL_PEER_ENCRYPTED_LINE_MAX) return tl_peer_fault_name(TL_PEER_TOO_LARGE);
  if (!tl_peer_line_starts(prefix, line, size)) return "UNREADABLE";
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
