/* One direction of a simulated network link, with seeded delay, loss and duplication, and a queue before a bandwidth
 * limit. */
#pragma once

#include "base/heap.h"
#include "protocol/packet.h"

typedef struct tl_conditions {
  double latency, jitter; /* a datagram takes the latency, give or take up to the jitter */
  double loss, duplicate; /* shares */
  double bandwidth;       /* wire bytes a second; 0 for no limit */
  double burst;           /* if not 0, loss comes as outages that last this many seconds on average */
} tl_conditions;

typedef struct tl_simulated_link {
  tl_conditions conditions;
  uint64_t random;
  double busy_until, sent_at;
  bool is_out;
  tl_heap arrivals; /* ranked by microsecond; each item is a position in `queue` */
  tl_ring queue;    /* of 8-byte words: a datagram's size and copies left, then its bytes */
} tl_simulated_link;

/* Out of memory, a datagram is lost. */
void tl_simulated_link_send(tl_memory *memory, tl_simulated_link *link, const uint8_t *bytes, size_t size, double now);

/* Takes the next datagram that has arrived by `now`; false if there is none. */
bool tl_simulated_link_receive(tl_simulated_link *link, double now, uint8_t bytes[TL_PAYLOAD_MAX], size_t *size,
                               double *arrived);

/* How long a datagram sent now would wait for the bandwidth. */
static inline double tl_simulated_link_queue_delay(const tl_simulated_link *link, double now) {
  return link->busy_until > now ? link->busy_until - now : 0;
}
void tl_simulated_link_empty(tl_simulated_link *link); /* loses all that is in flight */
void tl_simulated_link_destroy(tl_simulated_link *link);
