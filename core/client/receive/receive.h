/* What a client receives: packets (packets.c), whose records begin, update and end replicas (updates.c), and the host's
 * messages (messages.c). */
#pragma once

#include "client/replicas/replicas.h"
#include "link/inbox.h"
#include "link/reliable.h"
#include "protocol/records.h"

/* A record that has been read but not yet applied. */
typedef struct tl_replica_update {
  uint32_t slot;
  tl_node *node; /* or NULL */
  tl_id enters;  /* or 0 */
  int64_t born, ended;
  bool awaits_marker;
} tl_replica_update;

typedef struct tl_client_receiver {
  tl_inbox inbox;
  uint64_t state_bits, datagrams;
  TL_ARRAY(tl_replica_update) updates; /* of the packet being read */
  tl_keyframe *blank;                  /* the baseline of an entity that enters */
  bool has_unconfirmed;                /* false if no replica's `unconfirmed_at` is set */
  tl_receiver stream;
  int64_t stream_sequence;        /* of the packet that brought its last chunk */
  tl_slot_set sets[TL_SLOT_SETS]; /* the slots of recent packets */
} tl_client_receiver;

/* updates.c */

/* Applies the `updates` that have been read from a packet. */
void tl_client_apply_updates(tl_client *client, const tl_head *head);

/* Ends the replica that is in a slot, if there is one. */
void tl_client_vacate(tl_client *client, uint32_t slot, int64_t tick);

/* messages.c */

/* Takes each whole message of the reliable stream. */
void tl_client_take_messages(tl_client *client);

/* Takes a run of unreliable messages. */
void tl_client_take_unreliable(tl_client *client, tl_reader run);

/* packets.c */

/* Takes one payload from the host, in any order. */
void tl_client_take_packet(tl_client *client, const uint8_t *bytes, size_t size, double now);

/* The inbox calls this with each whole packet, in order. False leaves the packet unacknowledged. */
bool tl_client_decode(void *client, const uint8_t *bytes, size_t size, double arrived);
