/* The netcode 1.02 standard: tokens, sealed packets and the two state machines. No I/O happens here. */
#pragma once

#include "base/map.h"
#include "link/packet.h"
#include "tidelock/token.h"

#define TL_NETCODE_VERSION "NETCODE 1.02"
#define TL_NETCODE_PROTOCOL_ID 0x4B434F4C45444954U /* "TIDELOCK" */
#define TL_NETCODE_RESEND_SECONDS 0.1
#define TL_NETCODE_KEEP_ALIVE_SECONDS 0.5

enum {
  TL_ADDRESS_TEXT_MAX = 64,
  TL_TOKEN_ADDRESSES_MAX = 32,
  TL_TOKEN_NONCE_BYTES = 24,
  TL_SEALED_TOKEN_BYTES = 1024,
  TL_USER_DATA_BYTES = 256,
  TL_USER_DATA_ROLE_AT = 128,
  TL_MAC_BYTES = 16,
  TL_CHALLENGE_BYTES = 308,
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

typedef enum tl_verdict { TL_ACCEPTED, TL_MALFORMED, TL_FORGED, TL_REPLAYED, TL_DENIED } tl_verdict;

/* It has no padding, so it can be compared and hashed as bytes. */
typedef struct tl_address {
  uint8_t bytes[16]; /* in network order; IPv4 uses the first four */
  uint16_t port;
  uint16_t family; /* 1 for IPv4, 2 for IPv6 */
} tl_address;

/* What both halves of a token say. */
typedef struct tl_grant {
  int32_t timeout;
  uint32_t address_count;
  tl_address addresses[TL_TOKEN_ADDRESSES_MAX];
  uint8_t up_key[TL_KEY_BYTES], down_key[TL_KEY_BYTES];
} tl_grant;

typedef struct tl_private_token {
  uint64_t client_id;
  tl_grant grant;
  uint8_t user_data[TL_USER_DATA_BYTES];
} tl_private_token;

typedef struct tl_public_token {
  uint64_t created, expires;
  tl_grant grant;
  uint8_t request[TL_REQUEST_BYTES];
} tl_public_token;

/* token.c. The caller fills the addresses, the timeout and the user data; ids and keys are drawn here. */
void tl_token_write(tl_private_token *token, const uint8_t key[TL_KEY_BYTES], uint64_t created, uint64_t expires,
                    uint8_t bytes[TL_TOKEN_BYTES]);
bool tl_token_read(const uint8_t bytes[TL_TOKEN_BYTES], tl_public_token *token);
tl_verdict tl_request_open(const uint8_t *bytes, size_t size, const uint8_t key[TL_KEY_BYTES], uint64_t unix_time,
                           tl_private_token *token, uint64_t *expires);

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
tl_verdict tl_netcode_open(const uint8_t *datagram, size_t size, const uint8_t key[TL_KEY_BYTES], tl_replay *replay,
                           tl_opened *opened);

typedef void tl_send_datagram(void *context, const tl_address *to, const uint8_t *bytes, size_t size);

/* server.c */
typedef struct tl_netcode_server tl_netcode_server;

typedef struct tl_netcode_peer {
  tl_netcode_server *server;
  tl_address address;
  uint64_t client_id, sequence, token_mac;
  uint32_t place;
  int32_t timeout;
  double began, received_at, sent_at;
  void *session; /* NULL until it is connected */
  bool is_confirmed;
  bool is_unwanted; /* the next update drops it */
  tl_replay replay;
  uint8_t up_key[TL_KEY_BYTES], down_key[TL_KEY_BYTES];
} tl_netcode_peer;

typedef struct tl_netcode_hooks {
  void *context;
  tl_send_datagram *send;
  bool (*has_room)(void *context);
  void *(*connect)(void *context, tl_netcode_peer *peer, const uint8_t user_data[TL_USER_DATA_BYTES]); /* NULL denies */
  void (*receive)(void *context, void *session, const uint8_t *bytes, size_t size);
  void (*disconnect)(void *context, void *session);
} tl_netcode_hooks;

typedef struct tl_spent_token {
  uint64_t mac, expires;
} tl_spent_token;

struct tl_netcode_server {
  tl_memory *memory;
  tl_netcode_hooks hooks;
  tl_address address;
  uint32_t clients_max;
  double now;
  uint64_t unix_time, sequence, challenge_sequence;
  TL_ARRAY(tl_netcode_peer *) peers;
  tl_map place_of;  /* an address's keyed hash to its peer's place + 1 */
  tl_map connected; /* client ids */
  TL_ARRAY(tl_spent_token) spent;
  tl_map spent_macs;
  uint8_t key[TL_KEY_BYTES], challenge_key[TL_KEY_BYTES], hash_key[16];
};

/* The caller has set memory, hooks, address, clients_max and key; it keeps `now` and `unix_time` current. */
void tl_netcode_server_start(tl_netcode_server *server);
tl_verdict tl_netcode_server_receive(tl_netcode_server *server, const tl_address *from, const uint8_t *bytes,
                                     size_t size);
void tl_netcode_server_update(tl_netcode_server *server);
void tl_netcode_peer_send(tl_netcode_peer *peer, const uint8_t *bytes, size_t size);

/* Tells every client, without calling the disconnect hook. */
void tl_netcode_server_stop(tl_netcode_server *server);

/* client.c */
typedef struct tl_netcode_client {
  void *context;
  tl_send_datagram *send;
  enum { TL_REQUESTING, TL_RESPONDING, TL_ESTABLISHED, TL_ENDED } stage;
  const char *reason; /* once ended */
  tl_public_token token;
  uint32_t address_index;
  uint64_t sequence;
  double began, received_at, sent_at;
  tl_replay replay;
  uint8_t challenge[TL_CHALLENGE_BYTES];
} tl_netcode_client;

/* The caller has set context, send and token. */
void tl_netcode_client_start(tl_netcode_client *client, double now);

/* `payload->size` is 0 unless the datagram carried one. */
tl_verdict tl_netcode_client_receive(tl_netcode_client *client, const tl_address *from, const uint8_t *bytes,
                                     size_t size, double now, tl_opened *payload);
void tl_netcode_client_update(tl_netcode_client *client, double now);
void tl_netcode_client_send(tl_netcode_client *client, const uint8_t *bytes, size_t size, double now);
void tl_netcode_client_stop(tl_netcode_client *client, double now);
