/* Connect tokens, as the netcode standard defines them. A client reads the public part. Only a host can decrypt the
 * private part, which says who the client is. A host remembers used tokens, so that each works only once. */
#pragma once

#include "base/map.h"
#include "link/netcode/packet.h"
#include "protocol/user_data.h"

/* A wall clock that is set back makes fresh tokens look like old ones. They are refused for no longer than this. */
#define TL_SET_BACK_SECONDS 30.0

enum {
  TL_TOKEN_ADDRESSES_MAX = 32,
  TL_TOKEN_NONCE_BYTES = 24,
  TL_SEALED_TOKEN_BYTES = 1024,
  TL_PREAMBLE_BYTES = sizeof TL_NETCODE_VERSION + 8,
  TL_TOKEN_ASSOCIATED_BYTES = TL_PREAMBLE_BYTES + 8, /* the preamble and the expiry, as they stand in a request */
  TL_SEALED_PART_BYTES = TL_TOKEN_NONCE_BYTES + TL_SEALED_TOKEN_BYTES
};

/* What the public and the private part both say. */
typedef struct tl_connect_info {
  int32_t timeout;
  uint32_t address_count;
  tl_address addresses[TL_TOKEN_ADDRESSES_MAX];
  uint8_t up_key[TL_KEY_BYTES], down_key[TL_KEY_BYTES];
} tl_connect_info;

typedef struct tl_private_token {
  uint64_t client_id;
  tl_connect_info info;
  uint8_t user_data[TL_USER_DATA_BYTES];
} tl_private_token;

typedef struct tl_public_token {
  uint64_t created, expires;
  tl_connect_info info;
  uint8_t request[TL_REQUEST_BYTES];
} tl_public_token;

/* ---- public_token.c: the parts that need no cryptography, and so are in the browser client too ---- */

void tl_put_preamble(tl_writer *writer);
bool tl_take_preamble(tl_reader *reader);
void tl_put_connect_info(tl_writer *writer, const tl_connect_info *info);
bool tl_take_connect_info(tl_reader *reader, tl_connect_info *info);
bool tl_token_read(const uint8_t bytes[TL_TOKEN_BYTES], tl_public_token *token);

/* ---- token.c ---- */

/* The caller fills in the addresses, the timeout and the user data; the client id and the keys are drawn here. The time
 * of issue belongs in the user data, since the standard's own field for it is not sealed and never reaches the host. */
void tl_token_write(tl_private_token *token, const uint8_t key[TL_KEY_BYTES], uint64_t created, uint64_t expires,
                    uint8_t bytes[TL_TOKEN_BYTES]);

/* Identifies a token, and says when it is valid, in Unix seconds. */
typedef struct tl_token_stamp {
  uint64_t mac;
  double issued, expires;
  bool is_dated; /* otherwise `issued` is a guess */
} tl_token_stamp;

/* Decrypts the token in a connection request. One with no date is taken to have been issued `lifetime` before its
 * expiry. */
tl_netcode_result tl_request_open(const uint8_t *bytes, size_t size, const uint8_t key[TL_KEY_BYTES], double lifetime,
                                  tl_private_token *token, tl_token_stamp *stamp);

typedef struct tl_used_token {
  uint64_t mac;
  double expires;    /* by the wall clock */
  double kept_until; /* by the monotonic clock */
} tl_used_token;

/* The tokens that have connected, kept until they expire. */
typedef struct tl_used_tokens {
  TL_ARRAY(tl_used_token) tokens;
  tl_map macs;
  double forgotten_through; /* the latest expiry of the tokens that have been forgotten */
  double sweep_at;
} tl_used_tokens;

/* The wall clock now, and when the listener was bound, in Unix seconds. */
typedef struct tl_token_clock {
  double now, bound_at;
} tl_token_clock;

/* Whether a token may connect now. It is valid only after its issue, and only at a listener that was bound by then. So
 * no token works in two runs of a host, and nothing has to be kept from one run to the next. */
tl_netcode_result tl_token_check(const tl_token_stamp *stamp, const tl_used_tokens *used, tl_token_clock clock);

/* Makes room for one more token, so that adding it cannot fail. */
bool tl_used_tokens_reserve(tl_memory *memory, tl_used_tokens *used);

/* Here and below, `now` is by the monotonic clock. */
void tl_used_tokens_add(tl_memory *memory, tl_used_tokens *used, const tl_token_stamp *stamp, double now);
void tl_used_tokens_expire(tl_used_tokens *used, double unix_time, double now);
void tl_used_tokens_destroy(tl_used_tokens *used);
