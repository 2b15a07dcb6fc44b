#include "link/congestion.h"

#include <math.h>

#include "base/series.h"

/* The share of the capacity at which to send while draining a queue. */
#define DRAIN_GAIN 0.25F

/* ---- Probing ----
 *
 * Finds out whether a link carries more than its known capacity, at little cost if it does not.
 *
 * A probe sends a burst beyond the capacity, which makes a small queue on a full link. It holds that queue while the
 * delay is measured, and then takes it away again. Each success is followed by a larger probe. Sizes are in seconds of
 * sending at the capacity. */

#define BURST_SECONDS 0.1F
/* A sender with little to send may take this long over a burst. */
#define BURST_SECONDS_MAX 0.5F
#define POLICED_SIZE 0.08F
/* A probe of this size shows at once through any usual jitter. */
#define LARGE_SIZE 0.28F
#define EVIDENCE_NEEDED 3.5F
/* Room above what a sender asks for, so that it cruises unhindered. */
#define HEADROOM 1.25F
/* A capacity that has grown so many times over means that a dip has ended. */
#define RECOVERY_GAIN 2.0F
/* The loss that probes may cause at a policer. */
#define LOSS_CAUSED 0.03F
#define PAUSE_MIN 0.5F
#define PAUSE_MAX 3.0F

/* The first probe is the smallest that shows through the jitter. A long round trip leaves time for fewer probes, so
 * they grow faster. */
static float choose_probe_size(const tl_probe *probe, const tl_bottleneck *link, const tl_delay *delay) {
  float trip = link->round_trip;
  if (!probe->successes) return link->is_policed ? POLICED_SIZE : (float)tl_bound(0.03 + delay->jitter / 2, 0.04, 0.05);
  float size = link->is_policed       ? 2 * probe->size
               : probe->successes > 1 ? 2.5F * probe->size
                                      : fmaxf(1.5F * probe->size, fminf(0.7F * trip * trip, LARGE_SIZE));
  return fminf(size, 0.1F + 1.5F * trip);
}

/* `sent` counts the bytes that were sent, and the credit for more. */
static void begin_probe(tl_probe *probe, const tl_bottleneck *link, const tl_delay *delay, double sent, double now) {
  TL_ASSERT(link->capacity > 0);
  if (!probe->successes) probe->first_capacity = link->capacity;
  probe->size = choose_probe_size(probe, link, delay);
  probe->hold = link->is_policed ? BURST_SECONDS : tl_delay_time_to_see(delay, probe->size);
  if (!probe->successes && probe->hold > 0.9F && now >= probe->next_large_at) {
    /* Where small probes take long to measure, a large one is risked: soon after the capacity fell, and then ever more
     * seldom. */
    probe->next_large_at = now + 1.5 * (now - link->narrowed_at);
    probe->successes = 1;
    probe->size = LARGE_SIZE;
    probe->hold = tl_delay_time_to_see(delay, LARGE_SIZE / 1.6F);
  } else if (!probe->successes && !link->is_policed) {
    probe->hold = fmaxf(probe->hold, (float)tl_bound(link->round_trip / 2, 0.2, 0.4));
  }
  probe->began = now;
  probe->burst_ended = probe->ends = HUGE_VAL;
  probe->sent_before = sent;
  probe->weighted_queue = probe->weight = 0;
  probe->lost_bytes = 0;
}

static bool was_spent(const tl_probe *probe) { return probe->spent >= 0.9F * probe->size; }

/* This tick's rate, as a share of the capacity; or 0 once the probe only waits for its result. */
static float probe_gain(tl_probe *probe, const tl_bottleneck *link, double sent, double now) {
  if (isinf(probe->burst_ended)) {
    probe->spent = (float)fmax((sent - probe->sent_before) / link->capacity - (now - probe->began), 0);
    if (!was_spent(probe) && now - probe->began < BURST_SECONDS_MAX) return 1 + probe->size / BURST_SECONDS;
    /* A policer has no queue to drain, and after a run of successes there is seldom one. */
    bool drains = !link->is_policed && probe->successes < 2;
    probe->burst_ended = now;
    probe->ends = now + probe->hold + (drains ? probe->spent / (1 - DRAIN_GAIN) : 0);
  }
  return now < probe->burst_ended + probe->hold ? 1 : now < probe->ends ? DRAIN_GAIN : 0;
}

/* Takes each transit since the probe began, and returns whether the result is ready. A transit is weighted by the share
 * of the probe's queue that its packets would have met on a full link. */
static bool measure_probe(tl_probe *probe, const tl_delay *delay, const tl_transit *transit) {
  if (transit->sent_at < probe->burst_ended) return false;
  double hold_ended = probe->burst_ended + probe->hold, draining = probe->ends - hold_ended;
  float count = (float)transit->count, share = fminf((probe->hold + probe->size) / (count * delay->spacing), 1);
  if (draining > 1e-3) share *= (float)tl_bound((probe->ends - transit->sent_at) / draining, 0, 1);
  probe->weighted_queue += count * share * (transit->seconds - delay->recent);
  probe->weight += count * share * share;
  return transit->sent_at >= hold_ended;
}

/* From the start of the burst to the middle of the hold. */
static float measured_seconds(const tl_probe *probe) {
  return (float)(probe->burst_ended - probe->began) + probe->hold / 2;
}

static void probe_succeeded(tl_probe *probe, tl_bottleneck *link, double now) {
  float seconds = measured_seconds(probe);
  /* The first success may be luck, or a policer's bucket that filled in the pause. */
  if (link->is_policed) seconds += probe->successes ? link->round_trip : PAUSE_MAX;
  if (!probe->successes) seconds *= 2;
  link->capacity *= was_spent(probe) ? 1 + probe->spent / seconds : HEADROOM * (1 + probe->spent / BURST_SECONDS_MAX);
  probe->successes = was_spent(probe) ? probe->successes + 1 : 0;
  probe->evidence = 0;
  probe->ends = fmin(probe->ends, now);
  probe->next_at = now;
  if (link->capacity <= RECOVERY_GAIN * probe->first_capacity) return;
  /* Another probe would hide the queue that builds if this jump back to the old rate is wrong. */
  if (HEADROOM * link->rate_before > link->capacity) probe->next_at = now + 2 * link->round_trip;
  link->capacity = fmaxf(link->capacity, HEADROOM * link->rate_before);
  link->rate_before = 0;
}

/* The bucket is empty again, so the bytes delivered since it last was give the policer's rate. */
static void fail_at_policer(tl_probe *probe, tl_bottleneck *link, uint64_t sent, double now) {
  double passed = (double)(sent - link->empty_bucket.bytes) - probe->lost_bytes;
  probe->next_at = now + tl_bound((float)probe->lost_bytes / link->capacity / LOSS_CAUSED, 1, PAUSE_MAX);
  link->capacity =
      (float)tl_bound(0.99 * passed / (now - link->empty_bucket.time), 0.96 * probe->first_capacity, link->capacity);
  link->empty_bucket = (tl_byte_sample){now, sent};
}

/* Corrects the capacity by comparing the measured queue with the one that the probe should have made, as far as the
 * measurement can be trusted. */
static float fail_at_queue(tl_probe *probe, tl_bottleneck *link, float queue, float error, double now) {
  float seconds = measured_seconds(probe), trust = 0.5F / (1 + (float)tl_square(error / (0.05F * seconds)));
  float gain = (float)tl_bound((seconds + probe->spent) / (seconds + fmaxf(queue, 0)), 0.9, 1.5);
  float drained = (float)(fmin(now, probe->ends) - probe->burst_ended - probe->hold) * (1 - DRAIN_GAIN);
  float left = fmaxf(fminf(queue, probe->spent) - drained, 0);
  link->capacity *= 1 + (gain - 1) * trust;
  probe->ends = fmin(probe->ends, now) + left;
  probe->next_at = probe->ends + (probe->evidence > 0 ? 0 : fmaxf(PAUSE_MIN, 0.7F * probe->hold));
  return left * link->capacity;
}

/* Corrects the capacity and sets `next_at`. Returns the bytes of queue that are still to be drained. */
static float judge_probe(tl_probe *probe, tl_bottleneck *link, const tl_delay *delay, uint64_t sent, double now) {
  TL_ASSERT(!isinf(probe->burst_ended));
  float size = probe->size, queue = probe->weight > 0 ? probe->weighted_queue / probe->weight : size;
  float error = delay->jitter * sqrtf(1 / fmaxf(probe->weight, 0.1F) + 1 / fmaxf(delay->recent_count, 1));
  error = fmaxf(error, size / 10);
  probe->evidence = fmaxf(probe->evidence + (0.45F * size - queue) * size / (error * error), 0);
  bool was_dropped = link->is_policed && (float)probe->lost_bytes >= fminf(0.4F * size, 0.12F) * link->capacity;
  /* At a policer the hold is too short to see a small queue through the jitter. */
  if (link->is_policed ? !was_dropped && queue < 0.4F * size + 2 * error : probe->evidence > EVIDENCE_NEEDED)
    return probe_succeeded(probe, link, now), 0.0F;
  probe->successes = 0;
  if (was_dropped) return fail_at_policer(probe, link, sent, now), 0.0F;
  return fail_at_queue(probe, link, queue, error, now);
}

/* ---- Controlling the rate ---- */

/* The capacity is never estimated below this, and a drain or a silence never slows the rate below half of it. */
#define CAPACITY_MIN 500.0F
#define RATE_MIN (CAPACITY_MIN / 2)
#define CRUISE_GAIN 0.9F
#define TRIAL_GAIN 0.92F
#define QUEUE_TOLERATED 0.02F
#define UNUSED_SECONDS 10.0
#define SILENCE_SECONDS 1.0
#define OUTAGE_SECONDS 0.5
#define LATE_READ_SECONDS 0.05
#define LOSS_GAIN 0.01F
#define JITTER_GAIN 0.03F
#define ROUND_TRIP_GAIN 0.05F
/* A datagram is worth its overhead once it holds this many seconds' worth of the rate, within the bounds below. */
#define WORTHWHILE_SECONDS 0.025F

enum { STARTUP_PACKETS = 32, WORTHWHILE_MIN = 64, WORTHWHILE_MAX = 256 };

static void set_capacity(tl_congestion *congestion, double capacity) {
  congestion->link.capacity = (float)tl_bound(capacity, CAPACITY_MIN, 1e9);
}

/* Takes back a limit, and returns to an earlier capacity or to none. */
static void restore_capacity(tl_congestion *congestion, float capacity) {
  tl_bottleneck *link = &congestion->link;
  link->capacity = capacity;
  link->is_policed = false;
  if (capacity > 0) return;
  *link = (tl_bottleneck){.round_trip = link->round_trip};
  if (congestion->phase == TL_PROBING) congestion->phase = TL_CRUISING;
}

static bool is_limiting(const tl_congestion *congestion, double now) {
  return congestion->link.capacity > 0 && now - congestion->blocked_at < 1 + congestion->link.round_trip;
}

static void note_overuse(tl_congestion *congestion, double now) {
  tl_bottleneck *link = &congestion->link;
  if (!is_limiting(congestion, now) || congestion->sent_rate > 1.3F * link->capacity) {
    link->narrowed_at = now;
    congestion->probe.next_large_at = now + 2;
  }
  link->rate_before = fmaxf(link->rate_before, congestion->sent_rate);
  congestion->blocked_at = congestion->loss_counts_from = now;
  congestion->probe.successes = 0;
}

static void begin_drain(tl_congestion *congestion, tl_byte_sample delivered, double now) {
  note_overuse(congestion, now);
  congestion->drain = (tl_backoff){.before = congestion->drain.before,
                                   .start = delivered,
                                   .began = now,
                                   .capacity_before = congestion->link.capacity,
                                   .peak = congestion->delay.level};
  congestion->phase = TL_DRAINING;
  congestion->began = now;
  congestion->ends = congestion->probe.next_at = HUGE_VAL;
  congestion->link.is_policed = false;
}

/* While there is a queue, the delivery rate is the link's capacity. */
static void measure_capacity(tl_congestion *congestion, tl_byte_sample delivered) {
  const tl_backoff *drain = &congestion->drain;
  float jitter = congestion->delay.jitter;
  tl_byte_sample since = delivered.time - drain->start.time > 0.1 + 4 * jitter ? drain->start : drain->before;
  /* A known capacity is lowered only by what jitter cannot explain. */
  double seconds = delivered.time - since.time - (drain->capacity_before > 0 ? jitter : 0);
  double rate = (double)(delivered.bytes - since.bytes) / fmax(seconds, 0.01);
  set_capacity(congestion, drain->capacity_before > 0 ? fmin(rate, 0.95 * drain->capacity_before) : rate);
}

/* A drain ends when the queue that was measured has gone, and so has any that grew since, which shows as bytes in
 * flight. */
static void end_drain_if_empty(tl_congestion *congestion, double now) {
  TL_ASSERT(congestion->link.capacity > 0);
  const tl_bottleneck *link = &congestion->link;
  double drained = (now - congestion->began) * (1 - fmaxf(DRAIN_GAIN, RATE_MIN / link->capacity));
  double expected_in_flight = link->capacity * (link->round_trip + now - congestion->acked_at);
  if (drained < fminf(congestion->drain.peak - congestion->delay.base, 1) ||
      ((double)(congestion->sent - congestion->settled) > expected_in_flight && now < congestion->ends))
    return;
  congestion->phase = TL_CRUISING;
  congestion->ends = now;
  congestion->drain.is_unchecked = true;
  tl_delay_forget(&congestion->delay);
  tl_policer_restart(&congestion->policer);
}

/* While the rate is not limited, only a delay that keeps rising is overuse. At a limit, any rise starts a drain: if the
 * delay stays high after that, it is a new route. */
static void follow_level(tl_congestion *congestion, tl_byte_sample delivered, double now) {
  tl_delay *delay = &congestion->delay;
  tl_backoff *drain = &congestion->drain;
  bool is_high = delay->level > delay->base + delay->margin + QUEUE_TOLERATED;
  bool is_new_route = drain->is_unchecked && is_high &&
                      fabsf(delay->level - drain->peak) < delay->margin + (drain->peak - delay->base) / 4;
  if (!is_new_route && (is_limiting(congestion, now) ? is_high : delay->rises == TL_RISES_MAX)) {
    begin_drain(congestion, delivered, now);
    return measure_capacity(congestion, delivered);
  }
  if (is_new_route) restore_capacity(congestion, drain->capacity_before);
  if (drain->is_unchecked) tl_delay_rebase(delay), congestion->probe.next_at = now;
  drain->is_unchecked = false;
  drain->before = delivered;
}

/* Returns whether the probe explains the delay. Far more delay than the probe caused means that the capacity has
 * fallen. */
static bool follow_probe(tl_congestion *congestion, const tl_transit *transit, double now) {
  TL_ASSERT(congestion->phase == TL_PROBING);
  tl_probe *probe = &congestion->probe;
  const tl_delay *delay = &congestion->delay;
  if (measure_probe(probe, delay, transit)) {
    congestion->credit -= judge_probe(probe, &congestion->link, delay, congestion->sent, now);
    set_capacity(congestion, congestion->link.capacity);
    congestion->phase = TL_CRUISING;
    congestion->ends = probe->ends;
  }
  return transit->seconds - delay->base < probe->size + 0.1F + 4 * delay->jitter;
}

static void follow_transit(tl_congestion *congestion, const tl_transit *transit, double now) {
  TL_ASSERT(transit->count > 0);
  tl_delay *delay = &congestion->delay;
  tl_backoff *drain = &congestion->drain;
  /* The arrival time is a mean, so it is paired with the bytes up to the middle packet. */
  uint64_t bytes = congestion->delivered - congestion->delivered_by_last_report;
  tl_byte_sample delivered = {tl_transit_arrived_at(transit),
                              congestion->delivered - (bytes - bytes / transit->count) / 2};
  if (transit->sent_at < drain->began) {
    drain->peak += (transit->seconds - drain->peak) / 2;
    return measure_capacity(congestion, delivered);
  }
  if (congestion->phase == TL_DRAINING) {
    /* The first packets of a drain show how long it must be. */
    if (isinf(congestion->ends))
      congestion->ends = transit->sent_at + (transit->seconds - delay->base) / (1 - DRAIN_GAIN);
    return;
  }
  if (congestion->phase == TL_PROBING ? transit->sent_at >= congestion->began && follow_probe(congestion, transit, now)
                                      : congestion->phase == TL_CRUISING && transit->sent_at < congestion->ends) {
    drain->before = delivered;
    return;
  }
  float base = delay->base;
  if (!tl_delay_follow(delay, transit)) return;
  follow_level(congestion, delivered, now);
  /* A queue that is still emptying would hide a probe's queue. */
  if (delay->base < base - delay->margin) congestion->probe.next_at = fmax(congestion->probe.next_at, now + 0.5);
}

static void begin_trial(tl_congestion *congestion, double now) {
  TL_ASSERT(congestion->phase != TL_TRYING && congestion->phase != TL_DRAINING);
  congestion->phase = TL_TRYING;
  congestion->began = now;
  congestion->ends = now + tl_policer_trial_seconds(&congestion->policer);
  congestion->credit = 0;
  congestion->packets = congestion->probe.successes = 0;
}

static void end_trial(tl_congestion *congestion, double now) {
  TL_ASSERT(congestion->phase == TL_TRYING);
  tl_bottleneck *link = &congestion->link;
  float rate = tl_policer_rate(&congestion->policer);
  congestion->phase = TL_CRUISING;
  congestion->ends = congestion->loss_counts_from = congestion->probe.next_at = now;
  if (!link->is_policed) link->unpoliced_capacity = link->capacity;
  link->is_policed = tl_policer_judge(&congestion->policer);
  if (!link->is_policed) return;
  note_overuse(congestion, now);
  set_capacity(congestion, 0.97 * rate);
  link->empty_bucket = (tl_byte_sample){now, congestion->sent};
  congestion->probe.next_at = now + 1;
}

static void follow_loss(tl_congestion *congestion, const tl_sent_packet *packet, double now) {
  tl_policer *policer = &congestion->policer;
  if (congestion->phase == TL_TRYING && packet->time >= congestion->began)
    return packet->time < congestion->ends ? tl_policer_try(policer, packet->was_lost) : end_trial(congestion, now);
  if (congestion->link.is_policed && congestion->phase == TL_CRUISING && packet->time >= congestion->ends &&
      tl_policer_refute(policer, packet->was_lost))
    restore_capacity(congestion, congestion->link.unpoliced_capacity);
  /* A policer's token bucket can absorb one probe, whose loss then shows in the next. */
  if (congestion->phase == TL_PROBING && (packet->time >= congestion->began || congestion->probe.successes) &&
      packet->was_lost)
    congestion->probe.lost_bytes += packet->bytes;
  if (congestion->phase == TL_DRAINING || packet->time < congestion->loss_counts_from ||
      !tl_policer_follow(policer, packet->time, packet->bytes, packet->was_lost) || congestion->phase == TL_TRYING)
    return;
  const tl_delay *delay = &congestion->delay;
  /* A new client drops the packets that overtake its hello. */
  bool is_new = delay->packets < STARTUP_PACKETS;
  if (delay->level < delay->base + delay->margin + 0.1F)
    return is_new ? tl_policer_restart(policer) : begin_trial(congestion, now);
  /* A deep queue that is full stops rising, and drops the rest. */
  begin_drain(congestion, congestion->drain.before, now);
  set_capacity(congestion, tl_policer_rate(policer));
}

/* A client that reads its socket late, as after a long frame, reports a delay that the link did not cause. The newest
 * of those packets has hardly waited, whereas in a growing queue it would have waited longest. */
static bool was_read_late(const tl_congestion *congestion, double newest_round_trip) {
  double longer_by = fmax(newest_round_trip - congestion->last_round_trip, 0);
  return congestion->delay.last_change > longer_by + LATE_READ_SECONDS + 4 * congestion->jitter;
}

void tl_congestion_settle(tl_congestion *congestion, const tl_sent_packet *packet, int64_t sequence, double now) {
  if (!packet->bytes) return;
  congestion->settled += packet->bytes;
  /* Losses in an outage are left out, or it would look like heavy loss long after its end. */
  if (!packet->was_lost || tl_policer_gap(&congestion->policer, packet->time) < OUTAGE_SECONDS)
    congestion->loss += ((float)packet->was_lost - congestion->loss) * LOSS_GAIN;
  if (!packet->was_lost && !isnan(packet->time)) tl_policer_note_delivery(&congestion->policer, packet->time);
  if (!isnan(packet->time)) follow_loss(congestion, packet, now);
  if (packet->was_lost) return;
  congestion->delivered += packet->bytes;
  tl_delay_count(&congestion->delay, packet->time);
  if (sequence != congestion->reported_sequence) return;
  tl_transit transit;
  if (tl_delay_take_report(&congestion->delay, congestion->report, &transit) &&
      !was_read_late(congestion, now - packet->time))
    follow_transit(congestion, &transit, now);
  congestion->delivered_by_last_report = congestion->delivered;
}

void tl_congestion_take_round_trip(tl_congestion *congestion, double sent_at, double acked_at) {
  tl_bottleneck *link = &congestion->link;
  float seconds = (float)fmax(acked_at - sent_at, 1e-4), queue = congestion->delay.last - congestion->delay.base;
  if (link->round_trip == 0) link->round_trip = congestion->last_round_trip = seconds;
  if (queue < congestion->delay.margin) link->round_trip += (seconds - link->round_trip) * ROUND_TRIP_GAIN;
  /* A filling queue only ever lengthens the trip, so jitter is read from the falls, which are half of all changes. */
  float fall = (float)tl_bound(congestion->last_round_trip - seconds, 0, 0.1 + 2 * congestion->jitter);
  if (congestion->phase == TL_CRUISING) congestion->jitter += (2 * fall - congestion->jitter) * JITTER_GAIN;
  congestion->last_round_trip = seconds;
  congestion->acked_at = acked_at;
  congestion->silence = 0;
}

/* Bytes that were sent, plus credit that will be spent. */
static double committed(const tl_congestion *congestion) {
  return (double)congestion->sent + fminf(congestion->credit, congestion->usual_credit);
}

static void cruise(tl_congestion *congestion, double now) {
  const tl_bottleneck *link = &congestion->link;
  if (congestion->was_blocked && now >= congestion->probe.next_at) {
    congestion->phase = TL_PROBING;
    congestion->began = now;
    begin_probe(&congestion->probe, link, &congestion->delay, committed(congestion), now);
  } else if (now - congestion->blocked_at > UNUSED_SECONDS + 2 * link->round_trip) {
    restore_capacity(congestion, 0);
  }
}

/* The rate for this tick, or 0 for no limit. */
static float next_rate(tl_congestion *congestion, double now) {
  const tl_bottleneck *link = &congestion->link;
  if (congestion->was_blocked) congestion->blocked_at = now;
  if (congestion->phase == TL_DRAINING) end_drain_if_empty(congestion, now);
  if (congestion->phase == TL_CRUISING && link->capacity > 0) cruise(congestion, now);
  congestion->was_blocked = false;
  if (congestion->phase == TL_TRYING) {
    if (congestion->packets < TL_TRIAL_PACKETS)
      congestion->ends = fmax(congestion->ends, fmin(now + 1e-3, congestion->began + TL_TRIAL_SECONDS_MAX));
    if (now < congestion->ends) return fmaxf(TRIAL_GAIN * tl_policer_rate(&congestion->policer), RATE_MIN);
  }
  float gain = congestion->phase == TL_DRAINING ? DRAIN_GAIN : 0;
  if (congestion->phase == TL_PROBING) gain = probe_gain(&congestion->probe, link, committed(congestion), now);
  /* A policer makes no queue that a lower rate would have to drain. */
  return link->capacity * (gain > 0 ? gain : link->is_policed ? 1 : CRUISE_GAIN);
}

/* With no acknowledgements the link may be dead or very slow, so the rate falls until one comes. */
static float slow_for_silence(tl_congestion *congestion, float rate, float tick, double ack_interval) {
  float trip = congestion->link.round_trip, spent = (float)(congestion->sent - congestion->sent_by_last_tick);
  double overdue = congestion->silence - (SILENCE_SECONDS + trip + ack_interval);
  congestion->sent_by_last_tick = congestion->sent;
  congestion->silence += tick;
  if (overdue > 0 && trip > 0) return fmaxf(congestion->sent_rate * (float)tl_decay(overdue), RATE_MIN);
  congestion->sent_rate += (spent / tick - congestion->sent_rate) * fminf(tick, 1);
  return rate;
}

void tl_congestion_allow(tl_congestion *congestion, const tl_throttle *throttle, double now, double tick_rate,
                         tl_allowance *allowance) {
  float tick = 1 / (float)tick_rate, capacity = congestion->link.capacity;
  float rate =
      slow_for_silence(congestion, next_rate(congestion, now), tick, throttle->up_rate > 0 ? 1 / throttle->up_rate : 0);
  if (rate == 0) {
    congestion->credit = INFINITY;
    return;
  }
  rate = fmaxf(rate, RATE_MIN);
  /* Neither this rate nor the budget may wait for a larger datagram than the other gives credit for. A trial needs
   * small datagrams. */
  float usual = congestion->phase == TL_TRYING ? 0 : capacity > 0 ? fminf(rate, capacity) : rate;
  if (throttle->budget > 0) usual = fminf(usual, (float)throttle->budget);
  allowance->worthwhile =
      tl_clamp((int64_t)(WORTHWHILE_SECONDS * usual), WORTHWHILE_MIN, tl_max(allowance->worthwhile, WORTHWHILE_MAX));
  float interval = fmaxf(tick, throttle->down_rate > 0 ? 1 / (float)throttle->down_rate : 0);
  float most = rate * interval + (float)allowance->worthwhile;
  congestion->usual_credit = capacity * interval + (float)allowance->worthwhile;
  /* Credit that is earned while a large datagram waits for its turn is kept. */
  float spare = congestion->blocked_at == now ? fminf(2 * rate * tick, TL_PAYLOAD_MAX) : 0;
  congestion->credit = fminf(congestion->credit + rate * tick, most + spare);
  allowance->bytes = tl_min(allowance->bytes, (int64_t)congestion->credit);
  if (congestion->credit < most) allowance->indivisible = tl_min(allowance->indivisible, allowance->bytes);
}
