/* Follows what a link really carries. It reads the round trip and not loss, which on a radio link means nothing.
 *
 * A round trip that keeps rising is a queue filling. From then on a window bounds the bytes in flight to what the link
 * delivers in one empty round trip and a little more. It grows while there is no queue, and goes when unused. */
#pragma once

#include "link/pacer.h"

typedef struct tl_sent_packet {
  double time;
  uint32_t flights;
  uint16_t bytes; /* on the wire */
  bool has_chunk, was_lost;
} tl_sent_packet;

/* The least round trip of each of a run of intervals. */
typedef struct tl_trend {
  double began;
  float least, last, rise, largest_rises[2];
  uint32_t rises;
  double rising_since;
  uint64_t delivered_then;
} tl_trend;

typedef struct tl_congestion {
  int64_t in_flight, window; /* wire bytes; a window of 0 is open */
  uint64_t delivered;
  float base; /* the round trip with no queue */
  float last_sample, jitter, loss, packet_size;
  bool has_base, was_blocked, was_cut;
  tl_trend quick, slow;
  /* With a window: */
  double settled_at; /* only packets sent since then show its effect; infinite while more than it is in flight */
  double blocked_at;
  float pace, saved;  /* bytes a second, and bytes that may go now: a window sent at once would itself be a queue */
  float growth, rate; /* the rate is what the link was last seen to carry, in bytes a second */
  int64_t window_before_cut;
} tl_congestion;

void tl_congestion_settle(tl_congestion *congestion, size_t bytes, bool was_lost);

/* `ack_interval` is how long the client may sit on an acknowledgement. */
void tl_congestion_sample(tl_congestion *congestion, double sent_at, double answered_at, double ack_interval);
void tl_congestion_spend(tl_congestion *congestion, size_t bytes);
void tl_congestion_allow(tl_congestion *congestion, double now, double tick_rate, tl_allowance *allowance);
