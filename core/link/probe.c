#include "link/probe.h"

#include <math.h>

#include "base/numbers.h"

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
static float choose_size(const tl_probe *probe, const tl_bottleneck *link, const tl_delay *delay) {
  float trip = link->round_trip;
  if (!probe->successes) return link->is_policed ? POLICED_SIZE : (float)tl_bound(0.03 + delay->jitter / 2, 0.04, 0.05);
  float size = link->is_policed       ? 2 * probe->size
               : probe->successes > 1 ? 2.5F * probe->size
                                      : fmaxf(1.5F * probe->size, fminf(0.7F * trip * trip, LARGE_SIZE));
  return fminf(size, 0.1F + 1.5F * trip);
}

void tl_probe_begin(tl_probe *probe, const tl_bottleneck *link, const tl_delay *delay, double sent, double now) {
  TL_ASSERT(link->capacity > 0);
  if (!probe->successes) probe->first_capacity = link->capacity;
  probe->size = choose_size(probe, link, delay);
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

float tl_probe_gain(tl_probe *probe, const tl_bottleneck *link, double sent, double now) {
  if (isinf(probe->burst_ended)) {
    probe->spent = (float)fmax((sent - probe->sent_before) / link->capacity - (now - probe->began), 0);
    if (!was_spent(probe) && now - probe->began < BURST_SECONDS_MAX) return 1 + probe->size / BURST_SECONDS;
    /* A policer has no queue to drain, and after a run of successes there is seldom one. */
    bool drains = !link->is_policed && probe->successes < 2;
    probe->burst_ended = now;
    probe->ends = now + probe->hold + (drains ? probe->spent / (1 - TL_DRAIN_GAIN) : 0);
  }
  return now < probe->burst_ended + probe->hold ? 1 : now < probe->ends ? TL_DRAIN_GAIN : 0;
}

/* A report counts for the share of the probe's queue that its packets would have met on a full link. */
bool tl_probe_follow(tl_probe *probe, const tl_delay *delay, const tl_transit *transit) {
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

static void pass(tl_probe *probe, tl_bottleneck *link, double now) {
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
  float drained = (float)(fmin(now, probe->ends) - probe->burst_ended - probe->hold) * (1 - TL_DRAIN_GAIN);
  float left = fmaxf(fminf(queue, probe->spent) - drained, 0);
  link->capacity *= 1 + (gain - 1) * trust;
  probe->ends = fmin(probe->ends, now) + left;
  probe->next_at = probe->ends + (probe->evidence > 0 ? 0 : fmaxf(PAUSE_MIN, 0.7F * probe->hold));
  return left * link->capacity;
}

float tl_probe_judge(tl_probe *probe, tl_bottleneck *link, const tl_delay *delay, uint64_t sent, double now) {
  TL_ASSERT(!isinf(probe->burst_ended));
  float size = probe->size, queue = probe->weight > 0 ? probe->weighted_queue / probe->weight : size;
  float error = delay->jitter * sqrtf(1 / fmaxf(probe->weight, 0.1F) + 1 / fmaxf(delay->recent_count, 1));
  error = fmaxf(error, size / 10);
  probe->evidence = fmaxf(probe->evidence + (0.45F * size - queue) * size / (error * error), 0);
  bool was_dropped = link->is_policed && (float)probe->lost_bytes >= fminf(0.4F * size, 0.12F) * link->capacity;
  /* At a policer the hold is too short to see a small queue through the jitter. */
  if (link->is_policed ? !was_dropped && queue < 0.4F * size + 2 * error : probe->evidence > EVIDENCE_NEEDED)
    return pass(probe, link, now), 0.0F;
  probe->successes = 0;
  if (was_dropped) return fail_at_policer(probe, link, sent, now), 0.0F;
  return fail_at_queue(probe, link, queue, error, now);
}
