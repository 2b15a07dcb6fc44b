/* Tokens that are the same in every run, for addresses that nothing is sent to. */
#pragma once

#include "fuzz.h"
#include "link/netcode/token.h"

#define HOST_ADDRESS_TEXT "127.0.0.1:1"

static const uint8_t host_key[TL_KEY_BYTES] = "the key of the host under test";
static const tl_address host_address = {{127, 0, 0, 1}, 1, 1};

static inline tl_public_token make_token(uint64_t expires, uint8_t bytes[TL_TOKEN_BYTES]) {
  tl_private_token secret = {.info = {5, 2, .addresses = {host_address, {{[15] = 1}, 1, 2}}}, .user_data = "ada"};
  tl_public_token token;
  tl_issue_date_write(secret.user_data, 0);
  tl_token_write(&secret, host_key, 0, expires, bytes);
  CHECK(tl_token_read(bytes, &token));
  return token;
}

/* Seals a piece whose body is a netcode type, a sequence of 8 bytes, and the contents. */
static inline size_t seal_piece(const pieces *piece, const uint8_t *key, uint8_t datagram[TL_DATAGRAM_MAX]) {
  size_t size = piece->size > 9 ? (size_t)tl_min((int64_t)piece->size - 9, TL_PAYLOAD_MAX) : 0;
  return tl_netcode_seal((tl_netcode_type)(piece_word(piece, 0, 1) & 15), piece_word(piece, 1, 8), key,
                         size ? piece->body + 9 : piece->body, size, datagram);
}

/* The reverse, for a seed. */
static inline void sow_opened(unsigned verb, const uint8_t *datagram, size_t size, const uint8_t *key) {
  tl_netcode_packet opened;
  uint8_t body[9 + TL_PAYLOAD_MAX] = {datagram[0] & 15};
  CHECK(tl_netcode_open(datagram, size, key, &(tl_replay_window){0}, &opened) == TL_ACCEPTED);
  memcpy(body + 1, datagram + 1, datagram[0] >> 4);
  memcpy(body + 9, opened.bytes, opened.size);
  sow_piece(verb, body, 9 + opened.size);
}
