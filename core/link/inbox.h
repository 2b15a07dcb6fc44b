/* A client's reorder buffer. It reassembles the host's packets, delivers them in order, and acknowledges them.
 *
 * A packet that overtook another waits until the other is overdue. If the other comes after that, it is dropped. So
 * both ends agree exactly on what was received, and a record need not name its baseline. */
#pragma once

#include "base/memory.h"
#include "protocol/packet.h"

enum { TL_HELD_MAX = 256 };

typedef enum tl_arrival {
  TL_ARRIVAL_TAKEN,
  TL_ARRIVAL_LATE, /* valid, but already given up as lost */
  TL_ARRIVAL_REPEATED,
  TL_ARRIVAL_MALFORMED
} tl_arrival;

/* A packet that waits for an earlier one, or for its own fragments. */
typedef struct tl_held_packet {
  int64_t sequence;
  double arrived, deadline;
  uint32_t fragments_missing;
  tl_bytes bytes;
} tl_held_packet;

typedef struct tl_inbox {
  tl_memory *memory;
  void *context;
  /* Handles the next packet. Returning false leaves it unacknowledged. */
  bool (*deliver)(void *context, const uint8_t *bytes, size_t size, double arrived);
  tl_ack ack;     /* the owner advances `known` */
  int64_t passed; /* no packet through this sequence is accepted any more */
  double newest_arrived, acked_at, loss;
  double first_arrived, arrival_sum_ms, reported_at;
  double reorder_wait; /* the least wait for a packet that was overtaken; it grows while packets come too late */
  double round_trip;   /* as the host reports it, or 0 */
  double ack_interval, next_ack_at; /* these hold acknowledgements to the policy's packet rate */
  bool ack_is_due, has_delivered;
  bool follows_old_path;         /* the packets before the next went by an earlier path, and are not waited for */
  TL_ARRAY(tl_held_packet) held; /* by sequence; the entries past the count keep their buffers */
} tl_inbox;

/* `deadline` is when a packet sent just before this one is overdue. */
tl_arrival tl_inbox_receive(tl_inbox *inbox, const uint8_t *bytes, size_t size, double now, double deadline);

/* Delivers the held packets that need wait no longer. */
void tl_inbox_release(tl_inbox *inbox, double now);

/* Starts a packet with the acknowledgement, if one is due or there is `more` to send, and the packet rate allows. */
bool tl_inbox_write_ack(tl_inbox *inbox, double now, bool more, tl_writer *writer);

/* Later packets come by a new connection. Forgets what was measured of the old one. */
void tl_inbox_change_path(tl_inbox *inbox);
void tl_inbox_destroy(tl_inbox *inbox);
