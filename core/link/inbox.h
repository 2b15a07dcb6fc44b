/* A client's end of the link. It hands on the host's packets whole and in order, and acknowledges them.
 *
 * A packet that overtook another waits until the other is overdue; one that comes after that is given up. So both
 * ends agree exactly on what was received, and a record need not name its baseline. */
#pragma once

#include "base/memory.h"
#include "protocol/packet.h"

enum { TL_HELD_MAX = 256 };

typedef enum tl_arrival {
  TL_ARRIVAL_TAKEN,
  TL_ARRIVAL_LATE, /* sound, but given up already */
  TL_ARRIVAL_REPEATED,
  TL_ARRIVAL_MALFORMED
} tl_arrival;

typedef struct tl_held {
  int64_t sequence;
  double arrived, deadline;
  uint32_t fragments_missing;
  tl_bytes bytes;
} tl_held;

typedef struct tl_inbox {
  tl_memory *memory;
  void *context;
  /* Takes in the next packet; false leaves it unacknowledged. */
  bool (*deliver)(void *context, const uint8_t *bytes, size_t size, double arrived);
  tl_ack ack;     /* the receiver advances `known` */
  int64_t passed; /* nothing through this sequence is taken any more */
  double newest_arrived, acked_at, loss;
  double first_arrived, arrival_sum_ms, reported_at;
  double patience;   /* the least wait for a packet that was overtaken; it grows while packets come too late */
  double round_trip; /* as the host reports it, or 0 */
  double ack_interval, next_ack_at; /* the policy's packet rate */
  bool ack_is_due, has_taken;
  TL_ARRAY(tl_held) held; /* by sequence; the entries past the count keep their buffers */
} tl_inbox;

/* `deadline` is when a packet sent just before this one is overdue. */
tl_arrival tl_inbox_receive(tl_inbox *inbox, const uint8_t *bytes, size_t size, double now, double deadline);
void tl_inbox_release(tl_inbox *inbox, double now);

/* Starts a packet with the acknowledgement, if one is due or there is `more` to send, and the packet rate allows. */
bool tl_inbox_write_ack(tl_inbox *inbox, double now, bool more, tl_writer *writer);
void tl_inbox_destroy(tl_inbox *inbox);
