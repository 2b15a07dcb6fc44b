/* The host's side of netcode: the handshake with each client, then its encrypted payloads, keep-alives and timeout. */
#pragma once

#include "link/netcode/migration.h"
#include "link/netcode/token.h"
#include "link/quota.h"

typedef struct tl_netcode_server tl_netcode_server;

/* One client, from its first request on. What sending needs comes first, and then what receiving needs. */
typedef struct tl_netcode_connection {
  tl_netcode_server *server;
  tl_address address;
  tl_local_address local;
  uint8_t down_key[TL_KEY_BYTES];
  uint64_t sequence;
  double sent_at;
  void *session;     /* NULL until it is connected */
  bool is_confirmed; /* the client has shown that it knows that it is connected */
  uint32_t state_id; /* of the state that the client still holds from an earlier connection, or 0 */
  bool is_resumed;   /* the `connect` hook sets this to tell the client that the host goes on from that state */
  bool must_drop;    /* the next update drops it */
  int32_t timeout;
  double received_at;

  uint8_t up_key[TL_KEY_BYTES];
  uint64_t block; /* the block of sequences that it is indexed under; or 0 */
  tl_quota quota;
  tl_path_state path;
  tl_replay_window replay;

  tl_token_stamp stamp;
  struct tl_netcode_connection *older; /* the previous handshake with the same token */
  struct tl_netcode_connection *next_in_block;
  uint64_t client_id;
  uint64_t first_challenge; /* earlier challenges were followed by a denial */
  uint32_t index;           /* in the server's array */
  double began;
} tl_netcode_connection;

typedef struct tl_netcode_hooks {
  void *context;
  void (*send)(void *context, const tl_local_address *from, const tl_address *to, const uint8_t *bytes, size_t size);
  bool (*lists_this_host)(void *context, const tl_connect_info *info); /* whether the token lists this host */
  bool (*has_room)(void *context);
  /* Returns the session of the new client, or NULL to deny it. `ticket` may be NULL. It reads `conn->state_id`,
   * and may set `conn->is_resumed`. */
  void *(*connect)(void *context, tl_netcode_connection *conn, const uint8_t user_data[TL_USER_DATA_BYTES],
                   const uint8_t *ticket);
  void (*receive)(void *context, void *session, const uint8_t *bytes, size_t size);
  void (*disconnect)(void *context, void *session, bool has_timed_out);
  /* Told of a token that is stale or early. May be NULL. */
  void (*bad_token_time)(void *context, const tl_address *from, tl_netcode_result result, const tl_token_stamp *stamp);
} tl_netcode_hooks;

struct tl_netcode_server {
  tl_memory *memory;
  tl_netcode_hooks hooks;
  const uint8_t *key;
  tl_used_tokens *used_tokens; /* shared with the host's other listeners */
  uint32_t clients_max, handshakes_max;
  uint32_t rate_max;        /* payloads a second from one client */
  uint32_t per_address_max; /* or 0 */
  double token_lifetime;
  double now;
  tl_token_clock clock;
  tl_local_address local; /* of the datagram being received */
  uint64_t sequence, challenge_sequence;
  TL_ARRAY(tl_netcode_connection *) connections;
  uint64_t version;   /* changes whenever a datagram might be found to be another connection's */
  tl_map by_address;  /* an address's keyed hash to the first connection that came there */
  tl_map by_block;    /* the keyed hash of a block of sequences to the connections whose clients are in it */
  tl_map newest_of;   /* a token's mac to its newest handshake */
  tl_map connected;   /* client ids */
  tl_map per_network; /* a network's keyed hash to how many clients are connected from it */
  uint8_t challenge_key[TL_KEY_BYTES], hash_key[16];
  tl_path_validator validator;
};

/* A datagram that has been decrypted, and is still to be acted on. */
typedef struct tl_netcode_arrival {
  uint64_t version; /* the server's at that time */
  tl_netcode_connection *conn;
  bool is_by_address; /* it was found by its address, and not by its sequence */
  tl_netcode_result result;
  tl_netcode_packet packet;
} tl_netcode_arrival;

/* The caller has set the members before `now`, and keeps `now`, `clock` and `local` current. */
void tl_netcode_server_start(tl_netcode_server *server);
tl_netcode_result tl_netcode_server_receive(tl_netcode_server *server, const tl_address *from, const uint8_t *bytes,
                                            size_t size);
void tl_netcode_server_update(tl_netcode_server *server);

/* tl_netcode_server_receive in two steps. The first changes nothing, so threads may do it for many datagrams at once.
 * The second repeats it if the datagrams in between have made that necessary. */
void tl_netcode_server_open(const tl_netcode_server *server, const tl_address *from, const uint8_t *bytes, size_t size,
                            tl_netcode_arrival *arrival);
tl_netcode_result tl_netcode_server_take(tl_netcode_server *server, const tl_address *from, const uint8_t *bytes,
                                         size_t size, tl_netcode_arrival *arrival);

void tl_netcode_prefetch_receiving(const tl_netcode_server *server, const tl_address *from);

static inline void tl_netcode_prefetch_sending(const tl_netcode_connection *conn) {
  tl_prefetch(conn, offsetof(tl_netcode_connection, up_key));
}

/* Encrypts a payload for the caller to send, and returns the datagram's size. It changes only that connection, and may
 * call the `send` hook first. */
size_t tl_netcode_connection_seal(tl_netcode_connection *conn, const uint8_t *bytes, size_t size,
                                  uint8_t datagram[TL_DATAGRAM_MAX]);

/* Ends the connection without telling the client, and without calling the disconnect hook. */
void tl_netcode_connection_end(tl_netcode_connection *conn);

/* Sends every client a disconnect, without calling the disconnect hook, and frees everything. */
void tl_netcode_server_stop(tl_netcode_server *server);
