/* The client's side of netcode: the handshake with a host, then encrypted payloads, keep-alives and the timeout.
 * It also helps the host to follow it to a new address: see migration.h. */
#pragma once

#include "link/netcode/token.h"

typedef void tl_send_datagram(void *context, const tl_address *to, const uint8_t *bytes, size_t size);

typedef struct tl_netcode_client {
  void *context;
  tl_send_datagram *send;
  const uint8_t *ticket; /* or NULL */
  uint32_t state_id;     /* of the state that it still holds from an earlier connection, or 0 */
  bool is_resumed;       /* once established: the host goes on from that state */
  tl_stage stage;
  const char *reason; /* once ended */
  tl_public_token token;
  uint32_t address_index; /* the one that was last asked, or that has answered */
  uint32_t denials;       /* a bit for each address that is full */
  uint64_t sequence;
  double began, denied_at, received_at, sent_at;
  /* For noticing soon that the host's packets no longer come, which may mean that this end's address has changed. */
  double heard_at, longest_gap; /* of the packets from `address_index`; an old gap counts for less */
  double probed_at, switched_at;
  uint32_t previous_index, probed_index; /* among the token's addresses */
  tl_replay_window replay;
  uint8_t challenge[TL_CHALLENGE_BYTES];
} tl_netcode_client;

/* The caller has set context, send, ticket, state_id and token. */
void tl_netcode_client_start(tl_netcode_client *client, double now);

/* `payload->size` is 0 unless the datagram carried one. */
tl_netcode_result tl_netcode_client_receive(tl_netcode_client *client, const tl_address *from, const uint8_t *bytes,
                                            size_t size, double now, tl_netcode_packet *payload);
void tl_netcode_client_update(tl_netcode_client *client, double now);
void tl_netcode_client_send(tl_netcode_client *client, const uint8_t *bytes, size_t size, double now);
void tl_netcode_client_stop(tl_netcode_client *client, double now);
