/* Congestion control: holds a connection to what its link carries, after Google Congestion Control
 * (draft-ietf-rmcat-gcc).
 *
 * It limits a rate and keeps no window, so nothing that is lost or late can stall it. There is no limit until the delay
 * or the loss shows overuse (overuse.h). Then it drains the queue, cruises just below the delivery rate, and probes for
 * more. Sizes are wire bytes, and rates are bytes a second. */
#pragma once

#include "link/overuse.h"
#include "link/pacer.h"
#include "protocol/packet.h"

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
  float unpoliced_capacity; /* the capacity before the policer was found */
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

typedef struct tl_sent_packet {
  double time;
  uint16_t bytes; /* on the wire; 0 if it went by an earlier path, and so says nothing of this one */
  uint16_t chunk; /* the low bits of its chunk's number */
  bool has_records, has_chunk, was_lost;
} tl_sent_packet;

typedef enum tl_congestion_phase {
  TL_CRUISING, /* also when there is no limit */
  TL_DRAINING,
  TL_PROBING,
  TL_TRYING /* sending a little less, to test for a policer */
} tl_congestion_phase;

/* The last drain: sending well below the capacity until the queue is empty. */
typedef struct tl_backoff {
  tl_byte_sample before, start; /* bytes delivered shortly before the drain, and as it began */
  double began;
  float capacity_before;
  float peak;        /* the transit time before the drain */
  bool is_unchecked; /* no delay level has been measured since the drain ended */
} tl_backoff;

typedef struct tl_congestion {
  uint64_t sent, settled, delivered; /* bytes; a settled packet is known to be delivered or lost */
  uint64_t sent_by_last_tick, delivered_by_last_report;
  int64_t reported_sequence;
  uint32_t packets; /* sent since the last trial began */
  uint16_t report;  /* the client's sum of arrival times, through `reported_sequence` */
  bool was_blocked; /* on the last tick */
  tl_congestion_phase phase;
  float credit, usual_credit; /* bytes that may be sent now; and how many of them can remain after a probe's burst */
  float loss, jitter, last_round_trip;
  float silence;   /* seconds of ticks since the last acknowledgement */
  float sent_rate; /* as of that acknowledgement */
  double acked_at;
  double began, ends;      /* of the last drain, probe or trial */
  double loss_counts_from; /* the loss of earlier packets is ignored, as they were sent at another rate */
  double blocked_at;
  tl_bottleneck link;
  tl_delay delay;
  tl_policer policer;
  tl_backoff drain;
  tl_probe probe;
} tl_congestion;

/* Call for each packet in order, once it is known to be delivered or lost. A report is used when its newest packet is
 * settled. */
void tl_congestion_settle(tl_congestion *congestion, const tl_sent_packet *packet, int64_t sequence, double now);
void tl_congestion_take_round_trip(tl_congestion *congestion, double sent_at, double acked_at);

static inline void tl_congestion_take_report(tl_congestion *congestion, const tl_ack *ack) {
  congestion->reported_sequence = ack->newest;
  congestion->report = ack->arrival_sum_ms;
}

static inline void tl_congestion_spend(tl_congestion *congestion, size_t bytes) {
  congestion->sent += bytes;
  congestion->packets++;
  congestion->credit -= (float)bytes;
}

/* Call once a tick, after the pacer. It narrows `allowance`. */
void tl_congestion_allow(tl_congestion *congestion, const tl_throttle *throttle, double now, double tick_rate,
                         tl_allowance *allowance);
