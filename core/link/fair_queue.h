/* Divides a short allowance among the kinds of traffic on one connection, so that none can starve another.
 *
 * Each kind has a count of the bytes that it was given, over its weight. Whichever is furthest behind sends first. */
#pragma once

#include <stdint.h>

#include "base/numbers.h"

/* In the order in which they send while all fit. The stream carries both reliable events and large values. */
typedef enum tl_traffic { TL_TRAFFIC_UNRELIABLE, TL_TRAFFIC_RECORDS, TL_TRAFFIC_STREAM, TL_TRAFFIC_KINDS } tl_traffic;

typedef struct tl_fair_queue {
  int32_t given[TL_TRAFFIC_KINDS];
  int32_t events_lead; /* the bytes of the stream that events have had beyond what values have */
  bool is_stream_shared;
} tl_fair_queue;

/* Of the kinds in a mask, which is not empty. */
static inline tl_traffic tl_fair_queue_next(const tl_fair_queue *queue, unsigned kinds) {
  tl_traffic next = (tl_traffic)tl_lowest_bit(kinds);
  TL_EACH_BIT (kind, kinds)
    if (queue->given[kind] < queue->given[next]) next = (tl_traffic)kind;
  return next;
}

/* Records weigh twice as much as each kind of message. */
static inline void tl_fair_queue_charge(tl_fair_queue *queue, tl_traffic kind, int64_t bytes) {
  bool weighs_double = kind == TL_TRAFFIC_RECORDS || (kind == TL_TRAFFIC_STREAM && queue->is_stream_shared);
  queue->given[kind] += (int32_t)(weighs_double ? bytes : 2 * bytes);
}

/* Ends a tick on which the kinds in a mask were left waiting. One that asks for little saves up no claim. */
static inline void tl_fair_queue_settle(tl_fair_queue *queue, unsigned waiting) {
  int32_t least = waiting ? queue->given[tl_fair_queue_next(queue, waiting)] : INT32_MAX;
  for (unsigned kind = 0; kind < TL_TRAFFIC_KINDS; kind++)
    queue->given[kind] = queue->given[kind] > least ? queue->given[kind] - least : 0;
}
