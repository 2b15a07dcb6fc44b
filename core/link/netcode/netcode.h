/* The netcode 1.02 standard: tokens, sealed packets and the two state machines. No I/O happens here. */
#pragma once

#include "base/map.h"
#include "link/netcode/address.h"
#include "link/quota.h"
#include "protocol/disconnect_reason.h"
#include "protocol/packet.h"
#include "tidelock/token.h"

#define TL_NETCODE_VERSION "NETCODE 1.02"
#define TL_NETCODE_PROTOCOL_ID 0x4B434F4C45444954U /* "TIDELOCK" */
#define TL_NETCODE_RESEND_SECONDS 0.1
#define TL_NETCODE_KEEP_ALIVE_SECONDS 0.5
/* A wall clock that is set back makes fresh tokens look like old ones. They are refused for no longer than this. */
#define TL_SET_BACK_SECONDS 30.0

enum {
  TL_TOKEN_ADDRESSES_MAX = 32,
  TL_TOKEN_NONCE_BYTES = 24,
  TL_SEALED_TOKEN_BYTES = 1024,
  TL_USER_DATA_BYTES = 256,
  TL_USER_DATA_ROLE_AT = 128,
  TL_USER_DATA_DATE_AT = 240,
  TL_MAC_BYTES = 16,
  TL_CHALLENGE_BYTES = 308,
  TL_TICKET_BYTES = 16, /* the secret by which a client that reconnects claims its place */
  TL_REQUEST_BYTES = 1078,
  TL_DATAGRAM_MAX = 1 + 8 + TL_PAYLOAD_MAX + TL_MAC_BYTES,
  TL_REPLAY_WINDOW = 1024,
  TL_DISCONNECT_COPIES = 5
};

typedef enum tl_netcode_type {
  TL_NETCODE_REQUEST,
  TL_NETCODE_DENIED,
  TL_NETCODE_CHALLENGE,
  TL_NETCODE_RESPONSE,
  TL_NETCODE_KEEP_ALIVE,
  TL_NETCODE_PAYLOAD,
  TL_NETCODE_DISCONNECT
} tl_netcode_type;

typedef enum tl_stage { TL_REQUESTING, TL_RESPONDING, TL_ESTABLISHED, TL_ENDED } tl_stage;

typedef enum tl_netcode_result {
  TL_ACCEPTED,
  TL_MALFORMED,
  TL_FORGED,
  TL_REPLAYED,
  TL_EXPIRED,
  TL_STALE, /* the token is older than the listener */
  TL_EARLY, /* its time of issue is still to come */
  TL_DENIED,
  TL_LIMITED
} tl_netcode_result;

/* What both halves of a token say. */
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

/* grant.c: the parts of a token that need no cryptography */
enum {
  TL_PREAMBLE_BYTES = sizeof TL_NETCODE_VERSION + 8,
  TL_TOKEN_ASSOCIATED_BYTES = TL_PREAMBLE_BYTES + 8, /* the preamble and the expiry, as they stand in a request */
  TL_SEALED_PART_BYTES = TL_TOKEN_NONCE_BYTES + TL_SEALED_TOKEN_BYTES
};
void tl_put_preamble(tl_writer *writer);
bool tl_take_preamble(tl_reader *reader);
void tl_put_connect_info(tl_writer *writer, const tl_connect_info *info);
bool tl_take_connect_info(tl_reader *reader, tl_connect_info *info);
bool tl_token_read(const uint8_t bytes[TL_TOKEN_BYTES], tl_public_token *token);

/* token.c. The caller fills the addresses, the timeout and the user data; ids and keys are drawn here. */
void tl_token_write(tl_private_token *token, const uint8_t key[TL_KEY_BYTES], uint64_t created, uint64_t expires,
                    uint8_t bytes[TL_TOKEN_BYTES]);

/* Puts the time of issue in the user data, since the standard's own is not sealed and never reaches the host. */
void tl_token_date(tl_private_token *token, uint64_t unix_microseconds);

/* What tells a token from others, and when it is good, in Unix seconds. */
typedef struct tl_token_stamp {
  uint64_t mac;
  double issued, expires;
  bool is_dated; /* otherwise `issued` is a guess */
} tl_token_stamp;

/* A token with no date is taken to have been issued `lifetime` before its expiry. */
tl_netcode_result tl_request_open(const uint8_t *bytes, size_t size, const uint8_t key[TL_KEY_BYTES], double lifetime,
                                  tl_private_token *token, tl_token_stamp *stamp);

/* seal.c */
typedef struct tl_replay {
  uint64_t next; /* one past the highest sequence received */
  uint64_t seen[TL_REPLAY_WINDOW / 64];
} tl_replay;

typedef struct tl_opened {
  tl_netcode_type type;
  size_t size;
  uint8_t bytes[TL_PAYLOAD_MAX];
} tl_opened;

void tl_netcode_nonce(uint64_t sequence, uint8_t nonce[12]);
size_t tl_netcode_seal(tl_netcode_type type, uint64_t sequence, const uint8_t key[TL_KEY_BYTES], const uint8_t *bytes,
                       size_t size, uint8_t datagram[TL_DATAGRAM_MAX]);
tl_netcode_result tl_netcode_open(const uint8_t *datagram, size_t size, const uint8_t key[TL_KEY_BYTES],
                                  tl_replay *replay, tl_opened *opened);

typedef void tl_send_datagram(void *context, const tl_address *to, const uint8_t *bytes, size_t size);

/* spent.c */
typedef struct tl_spent_token {
  uint64_t mac;
  double expires;    /* by the wall clock */
  double kept_until; /* by the monotonic one */
} tl_spent_token;

typedef struct tl_spent {
  TL_ARRAY(tl_spent_token) tokens;
  tl_map macs;
  double forgotten_through; /* the latest expiry of those that are gone */
  double sweep_at;
} tl_spent;

/* A listener's wall clock, in Unix seconds. */
typedef struct tl_token_clock {
  double now, bound_at;
} tl_token_clock;

/* Whether a token may connect now. It is good only from its issue, and only at a listener that was bound by then, so no
 * token is good in two runs of a host, and nothing has to be kept from one to the next. */
tl_netcode_result tl_token_judge(const tl_token_stamp *stamp, const tl_spent *spent, tl_token_clock clock);

/* Adding cannot fail once room is reserved. `now` is by the monotonic clock. */
bool tl_spent_reserve(tl_memory *memory, tl_spent *spent);
void tl_spent_add(tl_memory *memory, tl_spent *spent, const tl_token_stamp *stamp, double now);
void tl_spent_expire(tl_spent *spent, double unix_time, double now);
void tl_spent_destroy(tl_spent *spent);

/* server.c */
typedef struct tl_netcode_server tl_netcode_server;

typedef struct tl_netcode_peer {
  tl_netcode_server *server;
  tl_address address;
  tl_local_address local;
  tl_token_stamp stamp;
  struct tl_netcode_peer *older; /* the handshake before it with the same token */
  uint64_t client_id, sequence;
  uint64_t first_challenge; /* those before it were answered with a denial */
  uint32_t place;
  int32_t timeout;
  double began, received_at, sent_at;
  void *session; /* NULL until it is connected */
  bool is_confirmed;
  bool is_unwanted; /* the next update drops it */
  tl_quota quota;
  tl_replay replay;
  uint8_t up_key[TL_KEY_BYTES], down_key[TL_KEY_BYTES];
} tl_netcode_peer;

typedef struct tl_netcode_hooks {
  void *context;
  void (*send)(void *context, const tl_local_address *from, const tl_address *to, const uint8_t *bytes, size_t size);
  bool (*is_named)(void *context, const tl_connect_info *info);
  bool (*has_room)(void *context);
  /* `ticket` may be NULL. Returning NULL denies. */
  void *(*connect)(void *context, tl_netcode_peer *peer, const uint8_t user_data[TL_USER_DATA_BYTES],
                   const uint8_t *ticket);
  void (*receive)(void *context, void *session, const uint8_t *bytes, size_t size);
  void (*disconnect)(void *context, void *session, bool has_timed_out);
  /* A token is stale or early. May be NULL. */
  void (*untimely)(void *context, const tl_address *from, tl_netcode_result result, const tl_token_stamp *stamp);
} tl_netcode_hooks;

struct tl_netcode_server {
  tl_memory *memory;
  tl_netcode_hooks hooks;
  const uint8_t *key;
  tl_spent *spent; /* shared with the host's other listeners */
  uint32_t clients_max, handshakes_max, rate_max;
  uint32_t per_address_max; /* or 0 */
  double token_lifetime;
  double now;
  tl_token_clock clock;
  tl_local_address local; /* of the datagram being received */
  uint64_t sequence, challenge_sequence;
  TL_ARRAY(tl_netcode_peer *) peers;
  tl_map place_of;  /* an address's keyed hash to its peer's place + 1 */
  tl_map newest_of; /* a token's mac to its newest handshake */
  tl_map connected; /* client ids */
  tl_map crowding;  /* a network's keyed hash to how many of its peers are connected */
  uint8_t challenge_key[TL_KEY_BYTES], hash_key[16];
};

/* The caller has set the members before `now`, and keeps `now`, `clock` and `local` current. */
void tl_netcode_server_start(tl_netcode_server *server);
tl_netcode_result tl_netcode_server_receive(tl_netcode_server *server, const tl_address *from, const uint8_t *bytes,
                                            size_t size);
void tl_netcode_server_update(tl_netcode_server *server);

/* Makes a payload's datagram for the caller to send, and returns its size. It changes only that peer, and may call the
 * `send` hook first. */
size_t tl_netcode_peer_seal(tl_netcode_peer *peer, const uint8_t *bytes, size_t size,
                            uint8_t datagram[TL_DATAGRAM_MAX]);

/* Ends its connection without a word, and without calling the disconnect hook. */
void tl_netcode_peer_retire(tl_netcode_peer *peer);

/* Tells every client, without calling the disconnect hook. */
void tl_netcode_server_stop(tl_netcode_server *server);

/* client.c */
typedef struct tl_netcode_client {
  void *context;
  tl_send_datagram *send;
  const uint8_t *ticket; /* or NULL */
  tl_stage stage;
  const char *reason; /* once ended */
  tl_public_token token;
  uint32_t address_index; /* the one that was last asked, or that has answered */
  uint32_t denials;       /* a bit for each address that is full */
  uint64_t sequence;
  double began, denied_at, received_at, sent_at;
  tl_replay replay;
  uint8_t challenge[TL_CHALLENGE_BYTES + TL_TICKET_BYTES]; /* the ticket goes back behind it */
} tl_netcode_client;

/* The caller has set context, send, ticket and token. */
void tl_netcode_client_start(tl_netcode_client *client, double now);

/* `payload->size` is 0 unless the datagram carried one. */
tl_netcode_result tl_netcode_client_receive(tl_netcode_client *client, const tl_address *from, const uint8_t *bytes,
                                            size_t size, double now, tl_opened *payload);
void tl_netcode_client_update(tl_netcode_client *client, double now);
void tl_netcode_client_send(tl_netcode_client *client, const uint8_t *bytes, size_t size, double now);
void tl_netcode_client_stop(tl_netcode_client *client, double now);
