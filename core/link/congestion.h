/* Holds a connection to what its link carries, after Google Congestion Control (draft-ietf-rmcat-gcc).
 *
 * It limits a rate and keeps no window, so nothing that is lost or late can stop it. There is no limit until the delay
 * or the loss shows overuse. Then it drains the queue, cruises just below what was delivered, and probes for more.
 * Sizes are wire bytes, and rates are bytes a second. */
#pragma once

#include "link/pacer.h"
#include "link/policer.h"
#include "link/probe.h"
#include "protocol/packet.h"

typedef struct tl_sent_packet {
  double time;
  uint32_t in_flight;
  uint16_t bytes; /* on the wire */
  bool has_chunk, was_lost;
} tl_sent_packet;

typedef enum tl_congestion_phase {
  TL_CRUISING, /* also when there is no limit */
  TL_DRAINING,
  TL_PROBING,
  TL_TRYING /* for a policer */
} tl_congestion_phase;

typedef struct tl_backoff {
  tl_milestone before, start; /* deliveries, shortly before it and as it began */
  double began;
  float capacity_before;
  float peak;        /* the transit time before it */
  bool is_unchecked; /* no level has been seen since it ended */
} tl_backoff;

typedef struct tl_congestion {
  uint64_t sent, settled, delivered;
  uint64_t sent_by_last_tick, delivered_by_last_report;
  int64_t reported_sequence;
  uint32_t packets; /* sent since the last trial began */
  uint16_t report;
  bool was_blocked; /* on the last tick */
  tl_congestion_phase phase;
  float saved, usual_savings; /* bytes that may go now; and the most of them that outlast a probe's burst */
  float loss, jitter, last_round_trip;
  float silence;   /* seconds of ticks since the last answer */
  float sent_rate; /* as of that answer */
  double answered_at;
  double began, ends;      /* of the last drain, probe or trial */
  double loss_counts_from; /* what was sent before was lost at another rate */
  double blocked_at;
  tl_bottleneck link;
  tl_delay delay;
  tl_policer policer;
  tl_backoff drain;
  tl_probe probe;
} tl_congestion;

/* Takes each packet's fate, in order. A report counts once its newest packet is settled. */
void tl_congestion_settle(tl_congestion *congestion, const tl_sent_packet *packet, int64_t sequence, double now);
void tl_congestion_take_round_trip(tl_congestion *congestion, double sent_at, double answered_at);

static inline void tl_congestion_take_report(tl_congestion *congestion, const tl_ack *ack) {
  congestion->reported_sequence = ack->newest;
  congestion->report = ack->arrival_sum_ms;
}

static inline void tl_congestion_spend(tl_congestion *congestion, size_t bytes) {
  congestion->sent += bytes;
  congestion->packets++;
  congestion->saved -= (float)bytes;
}

/* Call once a tick, after the pacer. It narrows `allowance`. */
void tl_congestion_allow(tl_congestion *congestion, const tl_throttle *throttle, double now, double tick_rate,
                         tl_allowance *allowance);
