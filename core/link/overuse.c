#include "link/overuse.h"

#include <math.h>

#include "base/numbers.h"

/* ---- Delay ---- */

#define INTERVAL_MIN 0.05
#define INTERVAL_MAX 1.0
#define JITTER_GAIN_MIN 0.025F
/* An interval's level is known to within about this, unless that takes too long. */
#define PRECISION 0.02F
#define RISE_MIN 0.012F
/* In standard errors: a change that is not chance. */
#define SIGNIFICANT 3.0F
/* A level that creeps up more slowly than this, in seconds a second, is taken for a change of route. */
#define CREEP_MIN 0.004

/* The 16-bit sum of more than REPORTED_MAX arrival times may have wrapped. */
enum { REPORTED_MAX = 512, SETTLING_PACKETS = 64 };

void tl_delay_count(tl_delay *delay, double sent_at) {
  if (!delay->packets && !delay->unreported) delay->origin = delay->last_sent_at = sent_at;
  delay->sent_sum += sent_at - delay->origin;
  delay->unreported++;
}

/* Only a reversal in the delay counts as jitter, as a queue or a new route makes none. One spike counts little. */
static void measure_jitter(tl_delay *delay, const tl_transit *transit) {
  TL_ASSERT(transit->count > 0 && delay->packets >= transit->count);
  float count = (float)transit->count, change = transit->seconds - delay->last;
  float gain = fmaxf(count / (float)delay->packets, JITTER_GAIN_MIN);
  float turn = change * delay->last_change < 0 ? fminf(fabsf(change), fabsf(delay->last_change)) : 0;
  float most = delay->packets < SETTLING_PACKETS ? INFINITY : 5 * delay->jitter + 0.01F;
  float surprise = fminf(2 * turn * sqrtf(count), most) - delay->jitter;
  if (turn != 0 || fabsf(transit->seconds - delay->base) < 4 * delay->margin || delay->margin == 0)
    delay->jitter += surprise * gain;
  float spacing = (float)tl_bound((transit->sent_at - delay->last_sent_at) / count, 0, INTERVAL_MAX / 4);
  delay->spacing += (spacing - delay->spacing) * fminf(3 * gain, 1);
  delay->last = transit->seconds;
  delay->last_change = change;
  delay->last_sent_at = transit->sent_at;
}

bool tl_delay_take_report(tl_delay *delay, uint16_t arrival_sum_ms, tl_transit *transit) {
  uint32_t count = delay->unreported;
  double sent_sum = delay->sent_sum;
  uint16_t low_bits = (uint16_t)(arrival_sum_ms - delay->last_report);
  delay->last_report = arrival_sum_ms;
  delay->sent_sum = delay->unreported = 0;
  delay->packets = (uint32_t)tl_min((int64_t)delay->packets + count, INT32_MAX);
  if (!count || count > REPORTED_MAX || isnan(sent_sum)) return false;
  double arrival_sum =
      (double)tl_expand(low_bits, 16, (int64_t)(1000 * (sent_sum + count * (double)delay->last))) / 1000;
  *transit = (tl_transit){delay->origin + sent_sum / count, (float)((arrival_sum - sent_sum) / count), count};
  measure_jitter(delay, transit);
  return true;
}

float tl_delay_time_to_see(const tl_delay *delay, float change) {
  double packets = fmax(tl_square(1.5 * SIGNIFICANT * delay->jitter / change), 3);
  return (float)tl_bound(packets * delay->spacing, 2 * INTERVAL_MIN, INTERVAL_MAX);
}

void tl_delay_rebase(tl_delay *delay) {
  delay->base = delay->level;
  delay->rises = 0;
}

static float level_after(const tl_delay *delay, uint32_t rises) {
  TL_ASSERT(rises <= TL_RISES_MAX);
  return rises ? delay->risen[rises - 1] : delay->base;
}

static void take_level(tl_delay *delay, float seconds, double now) {
  float level = delay->level;
  if (level > level_after(delay, delay->rises) + delay->margin) {
    delay->rises += delay->rises < TL_RISES_MAX;
    delay->risen[delay->rises - 1] = level;
    delay->rose_at = now;
    return;
  }
  while (delay->rises && level < (level_after(delay, delay->rises) + level_after(delay, delay->rises - 1)) / 2)
    delay->rises--;
  if (level < delay->base - delay->margin ||
      (delay->rises && now - delay->rose_at > tl_bound(delay->margin / CREEP_MIN, 2, 8))) {
    tl_delay_rebase(delay);
  } else if (!delay->rises) {
    /* The base follows upward slowly, so as not to hide a queue. */
    bool may_hurry = level < delay->base || delay->packets < 4 * SETTLING_PACKETS;
    delay->base += (level - delay->base) * fminf(seconds / (may_hurry ? 2.0F : 8.0F), 0.3F);
  }
}

bool tl_delay_follow(tl_delay *delay, const tl_transit *transit) {
  double now = tl_transit_arrived_at(transit);
  float count = (float)transit->count,
        memory = fmaxf((float)tl_square(2 * delay->jitter / PRECISION), 0.25F / delay->spacing);
  delay->recent_count = fminf(delay->recent_count, memory) + count;
  delay->recent += (transit->seconds - delay->recent) * count / delay->recent_count;
  if (!delay->count) delay->began = now, delay->sum = 0;
  delay->sum += transit->seconds * count;
  delay->count += transit->count;
  float seconds = (float)(now - delay->began), level = delay->sum / (float)delay->count;
  if (seconds < INTERVAL_MIN) return false;

  /* The first packets may by chance show too little jitter. */
  float caution = 1 + SETTLING_PACKETS / 2.0F / (float)delay->packets;
  float error = caution * delay->jitter / sqrtf((float)delay->count), margin = RISE_MIN + SIGNIFICANT * error;
  bool is_clear = fabsf(level - level_after(delay, delay->rises)) > 1.5F * margin;
  if (error > PRECISION && seconds < INTERVAL_MAX && !is_clear) return false;
  delay->count = 0;
  delay->level = level;
  delay->margin = margin;
  if (fabsf(level - delay->recent) > margin) delay->recent = level;
  take_level(delay, seconds, now);
  return true;
}

/* ---- Loss ---- */

#define LOSS_TOLERATED 0.075F
#define SIZE_GAIN 0.05F
#define SIZE_WEIGHT_MAX 2.0F
#define SUSPICION_SECONDS 0.5
#define OUTAGE_SECONDS 0.9
#define EXPECTATION_SECONDS 30.0

/* In packets. */
enum { EXCESS_NOTICED = 4, EXCESS_SUSPECT = 14, EXCESS_MAX = 20, RUNS_MIN = 4, REFUTING_PACKETS = 64 };

static void count_packet(tl_policer *policer, tl_losses *losses, bool was_lost) {
  policer->run = was_lost ? policer->run + 1 : 0;
  losses->packets++;
  losses->lost += was_lost;
  losses->runs += policer->run == 1;
}

static float share_lost(const tl_losses *losses) { return (float)losses->lost / fmaxf((float)losses->packets, 1); }

bool tl_policer_follow(tl_policer *policer, double sent_at, uint32_t bytes, bool was_lost) {
  policer->expected *= (float)fmax(1 - (sent_at - policer->last) / EXPECTATION_SECONDS, 0);
  policer->last = sent_at;
  /* The rate is measured from a loss, when a policer's bucket is empty. */
  if (policer->excess < EXCESS_NOTICED) {
    policer->since = sent_at;
    policer->delivered = 0;
    policer->before = (tl_losses){0};
  }
  count_packet(policer, &policer->before, was_lost);
  if (!was_lost) policer->delivered += bytes;
  /* A rate that was measured across an outage would be too low. */
  if (tl_policer_gap(policer, sent_at) > OUTAGE_SECONDS) policer->excess = 0;
  /* A token bucket drops packets evenly, and a radio link in bursts, so the later ones of a run count for little. */
  float weight = policer->run > 2 ? 0.15F : policer->run > 1 ? 0.6F : (float)was_lost;
  /* A token bucket also drops large packets first. */
  policer->mean_bytes += ((float)bytes - policer->mean_bytes) * (policer->mean_bytes > 0 ? SIZE_GAIN : 1);
  float surprise =
      (weight - LOSS_TOLERATED - 1.1F * policer->expected) * fminf((float)bytes / policer->mean_bytes, SIZE_WEIGHT_MAX);
  policer->excess = (float)tl_bound(policer->excess + surprise, 0, EXCESS_MAX);
  /* At a low packet rate there are fewer chances of a false alarm, so a smaller excess is enough. */
  double per_second = policer->before.packets / fmax(sent_at - policer->since, SUSPICION_SECONDS);
  return was_lost && policer->excess >= fmin(EXCESS_NOTICED + 1 + per_second / 6, EXCESS_SUSPECT) &&
         policer->before.runs >= RUNS_MIN && sent_at - policer->since >= SUSPICION_SECONDS;
}

float tl_policer_rate(const tl_policer *policer) {
  return (float)((double)policer->delivered / fmax(policer->last - policer->since, SUSPICION_SECONDS));
}

/* Long enough that random loss would show several more runs. */
float tl_policer_trial_seconds(const tl_policer *policer) {
  return (float)tl_bound(3 * (policer->last - policer->since) / policer->before.runs, 0.15, TL_TRIAL_SECONDS_MAX);
}

void tl_policer_try(tl_policer *policer, bool was_lost) {
  /* The trial's first packet is not counted, as it may still find the bucket empty. */
  if (policer->is_trying)
    count_packet(policer, &policer->in_trial, was_lost);
  else
    policer->run = 0;
  policer->is_trying = true;
}

bool tl_policer_judge(tl_policer *policer) {
  const tl_losses *trial = &policer->in_trial;
  float before = share_lost(&policer->before), after = share_lost(trial);
  bool is_found = trial->packets && after < before / 3;
  /* A trial that met an outage shows nothing. */
  bool is_inconclusive = !trial->packets || (trial->runs == 1 && trial->lost >= 3);
  if (is_found) {
    policer->expected = 0;
    policer->policed_loss = before;
    policer->since_found = (tl_losses){0};
  } else if (!is_inconclusive) {
    policer->expected = fminf(before, after < before / 2 ? after : (before + after) / 2);
  }
  tl_policer_restart(policer);
  return is_found;
}

bool tl_policer_refute(tl_policer *policer, bool was_lost) {
  tl_losses *losses = &policer->since_found;
  if (losses->packets == REFUTING_PACKETS) return false;
  losses->packets++;
  losses->lost += was_lost;
  losses->runs += was_lost && !policer->run;
  return losses->runs >= RUNS_MIN && share_lost(losses) >= fmaxf(policer->policed_loss / 2, 2 * LOSS_TOLERATED);
}

void tl_policer_restart(tl_policer *policer) {
  policer->excess = 0;
  policer->is_trying = false;
  policer->in_trial = (tl_losses){0};
}
