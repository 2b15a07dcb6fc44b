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

/* ---- ChaCha20-Poly1305 (RFC 8439) ----
 *
 * libsodium's own call makes one block of key stream at a time for a short body. Its vector code makes four in the time
 * of one, so short bodies, which most are, go through its two primitives instead. The bytes are the same. */

enum { BLOCK_BYTES = 64, STREAM_BYTES = 4 * BLOCK_BYTES, SHORT_BODY_MAX = STREAM_BYTES - BLOCK_BYTES };
enum { PADDED_ASSOCIATED_BYTES = (ASSOCIATED_BYTES + 15) / 16 * 16 };

/* The first block of the stream holds the mac's key. */
static void make_stream(uint64_t sequence, const uint8_t key[TL_KEY_BYTES], size_t size, uint8_t stream[STREAM_BYTES]) {
  uint8_t nonce[12];
  tl_netcode_nonce(sequence, nonce);
  crypto_stream_chacha20_ietf(stream, sodium_runtime_has_ssse3() ? STREAM_BYTES : BLOCK_BYTES + size, nonce, key);
}

static void apply_stream(const uint8_t stream[STREAM_BYTES], const uint8_t *from, size_t size, uint8_t *to) {
  size_t at = 0;
  for (; at + 8 <= size; at += 8)
    tl_store_le(to + at, tl_load_le(from + at, 8) ^ tl_load_le(stream + BLOCK_BYTES + at, 8), 8);
  for (; at < size; at++) to[at] = from[at] ^ stream[BLOCK_BYTES + at];
}

static void write_mac(const uint8_t stream[STREAM_BYTES], uint8_t prefix, const uint8_t *sealed, size_t size,
                      uint8_t mac[TL_MAC_BYTES]) {
  uint8_t text[PADDED_ASSOCIATED_BYTES + SHORT_BODY_MAX + 16] = {0};
  size_t sizes_at = PADDED_ASSOCIATED_BYTES + (size + 15) / 16 * 16;
  write_associated_data(prefix, text);
  memcpy(text + PADDED_ASSOCIATED_BYTES, sealed, size);
  tl_store_le(text + sizes_at, ASSOCIATED_BYTES, 8);
  tl_store_le(text + sizes_at + 8, size, 8);
  crypto_onetimeauth_poly1305(mac, text, sizes_at + 16, stream);
}

/* `sealed` has `size` bytes, and then the mac. */
static void encrypt_body(uint8_t prefix, uint64_t sequence, const uint8_t key[TL_KEY_BYTES], const uint8_t *bytes,
                         size_t size, uint8_t *sealed) {
  if (size > SHORT_BODY_MAX) {
    uint8_t associated[ASSOCIATED_BYTES], nonce[12];
    write_associated_data(prefix, associated);
    tl_netcode_nonce(sequence, nonce);
    crypto_aead_chacha20poly1305_ietf_encrypt(sealed, NULL, bytes, size, associated, sizeof associated, NULL, nonce,
                                              key);
    return;
  }
  uint8_t stream[STREAM_BYTES];
  make_stream(sequence, key, size, stream);
  apply_stream(stream, bytes, size, sealed);
  write_mac(stream, prefix, sealed, size, sealed + size);
  sodium_memzero(stream, sizeof stream);
}

static bool decrypt_body(uint8_t prefix, uint64_t sequence, const uint8_t key[TL_KEY_BYTES], const uint8_t *sealed,
                         size_t size, uint8_t *bytes) {
  if (size > SHORT_BODY_MAX) {
    uint8_t associated[ASSOCIATED_BYTES], nonce[12];
    write_associated_data(prefix, associated);
    tl_netcode_nonce(sequence, nonce);
    return !crypto_aead_chacha20poly1305_ietf_decrypt(bytes, NULL, NULL, sealed, size + TL_MAC_BYTES, associated,
                                                      sizeof associated, nonce, key);
  }
  uint8_t stream[STREAM_BYTES], mac[TL_MAC_BYTES];
  make_stream(sequence, key, size, stream);
  write_mac(stream, prefix, sealed, size, mac);
  bool is_authentic = !crypto_verify_16(mac, sealed + size);
  if (is_authentic) apply_stream(stream, sealed, size, bytes);
  sodium_memzero(stream, sizeof stream);
  return is_authentic;
}

/* ---- Packets ---- */

size_t tl_netcode_seal(tl_netcode_type type, uint64_t sequence, const uint8_t key[TL_KEY_BYTES], const uint8_t *bytes,
                       size_t size, uint8_t datagram[TL_DATAGRAM_MAX]) {
  TL_ASSERT(size <= TL_PAYLOAD_MAX);
  size_t sequence_bytes = tl_whole_bytes(tl_bit_length(sequence | 1));
  datagram[0] = (uint8_t)(sequence_bytes << 4 | type);
  memcpy(datagram + 1, &sequence, sizeof sequence);
  encrypt_body(datagram[0], sequence, key, bytes, size, datagram + 1 + sequence_bytes);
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
  if (!decrypt_body(datagram[0], packet->sequence, key, datagram + head, packet->size, packet->bytes)) return TL_FORGED;
  return has_right_size(packet) ? TL_ACCEPTED : TL_MALFORMED;
}

tl_netcode_result tl_netcode_open(const uint8_t *datagram, size_t size, const uint8_t key[TL_KEY_BYTES],
                                  tl_replay_window *replay, tl_netcode_packet *packet) {
  tl_netcode_result result = tl_netcode_decrypt(datagram, size, key, packet);
  if (result != TL_ACCEPTED || packet->type < TL_NETCODE_KEEP_ALIVE) return result;
  return tl_replay_take(replay, packet->sequence) ? TL_ACCEPTED : TL_REPLAYED;
}
