/* Finds out whether a link carries more than its known capacity, at little cost if it does not.
 *
 * A probe sends a burst beyond the capacity, which makes a small queue on a full link. It holds that queue while the
 * delay is measured, and then takes it away again. Each success is followed by a larger probe. Sizes are in seconds of
 * sending at the capacity. */
#pragma once

#include "link/delay.h"

/* The share of the capacity at which to send while draining a queue. */
#define TL_DRAIN_GAIN 0.25F

/* How many bytes had been sent or delivered by some time. */
typedef struct tl_byte_sample {
  double time;
  uint64_t bytes;
} tl_byte_sample;

/* What is known of a link that limits its sender. Rates are bytes a second. */
typedef struct tl_bottleneck {
  float capacity;    /* 0 while there is no limit */
  float rate_before; /* what was sent before the link narrowed, or 0 */
  float round_trip;  /* with no queue on the way down; 0 until known */
  bool is_policed;
  double narrowed_at;
  tl_byte_sample empty_bucket; /* bytes sent, when the policer last dropped a probe */
} tl_bottleneck;

typedef struct tl_probe {
  float size, spent;               /* the burst as planned, and as sent so far */
  float hold;                      /* seconds for which the queue is measured */
  double began, burst_ended, ends; /* `burst_ended` and `ends` are infinite during the burst */
  double sent_before;
  float weighted_queue, weight;
  uint32_t lost_bytes;

  uint32_t successes;   /* in a row */
  float first_capacity; /* the capacity before those successes */
  float evidence;       /* the log of the odds that there is room, from probes that could not tell alone */
  double next_at, next_large_at;
} tl_probe;

/* `sent` counts the bytes that were sent, and the credit for more. */
void tl_probe_begin(tl_probe *probe, const tl_bottleneck *link, const tl_delay *delay, double sent, double now);

/* Call once a tick. It gives the rate as a share of the capacity; or 0 once the probe only waits for its result. */
float tl_probe_gain(tl_probe *probe, const tl_bottleneck *link, double sent, double now);

/* Call with each transit since the probe began. Returns whether the result is ready. */
bool tl_probe_follow(tl_probe *probe, const tl_delay *delay, const tl_transit *transit);

/* Corrects the capacity and sets `next_at`. Returns the bytes of queue that are still to be drained. */
float tl_probe_judge(tl_probe *probe, tl_bottleneck *link, const tl_delay *delay, uint64_t sent, double now);
