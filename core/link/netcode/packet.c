#include "link/netcode/packet.h"

#include <sodium.h>

#include "base/little_endian.h"

enum { ASSOCIATED_BYTES = sizeof TL_NETCODE_VERSION + 8 + 1 };

static void write_associated_data(uint8_t prefix, uint8_t associated[ASSOCIATED_BYTES]) {
  uint64_t protocol = TL_NETCODE_PROTOCOL_ID;
  memcpy(associated, TL_NETCODE_VERSION, sizeof TL_NETCODE_VERSION);
  memcpy(associated + sizeof TL_NETCODE_VERSION, &protocol, sizeof protocol);
  associated[ASSOCIATED_BYTES - 1] = prefix;
}

void tl_netcode_nonce(uint64_t sequence, uint8_t nonce[12]) {
  memset(nonce, 0, 4);
  memcpy(nonce + 4, &sequence, sizeof sequence);
}

size_t tl_netcode_seal(tl_netcode_type type, uint64_t sequence, const uint8_t key[TL_KEY_BYTES], const uint8_t *bytes,
                       size_t size, uint8_t datagram[TL_DATAGRAM_MAX]) {
  TL_ASSERT(size <= TL_PAYLOAD_MAX);
  size_t sequence_bytes = tl_whole_bytes(tl_bit_length(sequence | 1));
  datagram[0] = (uint8_t)(sequence_bytes << 4 | type);
  memcpy(datagram + 1, &sequence, sizeof sequence);
  uint8_t associated[ASSOCIATED_BYTES], nonce[12];
  write_associated_data(datagram[0], associated);
  tl_netcode_nonce(sequence, nonce);
  crypto_aead_chacha20poly1305_ietf_encrypt(datagram + 1 + sequence_bytes, NULL, bytes, size, associated,
                                            sizeof associated, NULL, nonce, key);
  return tl_wire_size(size, sequence);
}

static bool was_seen(const tl_replay_window *replay, uint64_t sequence) {
  if (sequence >= replay->next) return sequence == UINT64_MAX;
  return replay->next - sequence > TL_REPLAY_WINDOW || tl_bit_test(replay->seen, sequence % TL_REPLAY_WINDOW);
}

bool tl_replay_take(tl_replay_window *replay, uint64_t sequence) {
  if (was_seen(replay, sequence)) return false;
  for (unsigned cleared = 0; cleared < TL_REPLAY_WINDOW && replay->next + cleared < sequence; cleared++)
    tl_bit_clear(replay->seen, (replay->next + cleared) % TL_REPLAY_WINDOW);
  if (sequence >= replay->next) replay->next = sequence + 1;
  tl_bit_set(replay->seen, sequence % TL_REPLAY_WINDOW);
  return true;
}

static bool has_right_size(const tl_netcode_packet *packet) {
  switch (packet->type) {
    case TL_NETCODE_DENIED: return packet->size <= 1;
    case TL_NETCODE_CHALLENGE: return packet->size == TL_CHALLENGE_BYTES;
    case TL_NETCODE_RESPONSE: return packet->size == TL_CHALLENGE_BYTES || packet->size >= TL_TICKETED_RESPONSE_BYTES;
    case TL_NETCODE_KEEP_ALIVE: return packet->size == 8;
    case TL_NETCODE_PAYLOAD: return packet->size > 0;
    case TL_NETCODE_PATH_CHALLENGE: return packet->size == TL_PATH_CHALLENGE_BYTES;
    case TL_NETCODE_PATH_RESPONSE: return packet->size == TL_PATH_RESPONSE_BYTES;
    default: return packet->size == 0;
  }
}

tl_netcode_result tl_netcode_decrypt(const uint8_t *datagram, size_t size, const uint8_t key[TL_KEY_BYTES],
                                     tl_netcode_packet *packet) {
  if (size < 2 + TL_MAC_BYTES) return TL_MALFORMED;
  size_t sequence_bytes = datagram[0] >> 4, head = 1 + sequence_bytes;
  packet->type = (tl_netcode_type)(datagram[0] & 15);
  if (packet->type == TL_NETCODE_REQUEST || packet->type > TL_NETCODE_PATH_RESPONSE || sequence_bytes < 1 ||
      sequence_bytes > 8 || size < head + TL_MAC_BYTES || size > head + TL_PAYLOAD_MAX + TL_MAC_BYTES)
    return TL_MALFORMED;
  packet->sequence = tl_load_le(datagram + 1, 8) & UINT64_MAX >> (64 - 8 * sequence_bytes);
  if (!key) return TL_FORGED;
  packet->size = size - head - TL_MAC_BYTES;
  uint8_t associated[ASSOCIATED_BYTES], nonce[12];
  write_associated_data(datagram[0], associated);
  tl_netcode_nonce(packet->sequence, nonce);
  if (crypto_aead_chacha20poly1305_ietf_decrypt(packet->bytes, NULL, NULL, datagram + head, size - head, associated,
                                                sizeof associated, nonce, key))
    return TL_FORGED;
  return has_right_size(packet) ? TL_ACCEPTED : TL_MALFORMED;
}

tl_netcode_result tl_netcode_open(const uint8_t *datagram, size_t size, const uint8_t key[TL_KEY_BYTES],
                                  tl_replay_window *replay, tl_netcode_packet *packet) {
  tl_netcode_result result = tl_netcode_decrypt(datagram, size, key, packet);
  if (result != TL_ACCEPTED || packet->type < TL_NETCODE_KEEP_ALIVE) return result;
  return tl_replay_take(replay, packet->sequence) ? TL_ACCEPTED : TL_REPLAYED;
}
