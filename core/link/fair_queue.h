/* Weighted fair queueing among the kinds of traffic on one connection, so that none starves another when bandwidth is
 * short.
 *
 * Each kind has a count of the bytes that it has sent, divided by its weight. The kind with the lowest count sends
 * first. */
#pragma once

#include <stdint.h>

#include "base/numbers.h"

/* In the order in which they send when everything fits. The reliable stream carries both events and large values. */
typedef enum tl_traffic { TL_TRAFFIC_UNRELIABLE, TL_TRAFFIC_RECORDS, TL_TRAFFIC_STREAM, TL_TRAFFIC_KINDS } tl_traffic;

typedef struct tl_fair_queue {
  int32_t given[TL_TRAFFIC_KINDS];
  int32_t events_lead;   /* how many more bytes of the stream events have had than large values */
  bool is_stream_shared; /* both events and large values are using it */
} tl_fair_queue;

/* The kind that sends next, of those in a mask. */
static inline tl_traffic tl_fair_queue_next(const tl_fair_queue *queue, unsigned kinds) {
  TL_ASSERT(kinds && kinds < TL_BIT(TL_TRAFFIC_KINDS));
  tl_traffic next = (tl_traffic)tl_lowest_bit(kinds);
  TL_EACH_BIT (kind, kinds)
    if (queue->given[kind] < queue->given[next]) next = (tl_traffic)kind;
  return next;
}

/* Counts bytes sent. Records have twice the weight of each kind of message, so a shared stream matches them. */
static inline void tl_fair_queue_charge(tl_fair_queue *queue, tl_traffic kind, int64_t bytes) {
  bool weighs_double = kind == TL_TRAFFIC_RECORDS || (kind == TL_TRAFFIC_STREAM && queue->is_stream_shared);
  queue->given[kind] += (int32_t)(weighs_double ? bytes : 2 * bytes);
}

/* Ends a tick. `waiting` is a mask of the kinds that had more to send. A kind that sends little builds up no credit. */
static inline void tl_fair_queue_settle(tl_fair_queue *queue, unsigned waiting) {
  int32_t least = waiting ? queue->given[tl_fair_queue_next(queue, waiting)] : INT32_MAX;
  for (unsigned kind = 0; kind < TL_TRAFFIC_KINDS; kind++)
    queue->given[kind] = queue->given[kind] > least ? queue->given[kind] - least : 0;
}
