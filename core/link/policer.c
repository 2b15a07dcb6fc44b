#include "link/policer.h"

#include <math.h>

#include "base/numbers.h"

#define LOSS_TOLERATED 0.075F
#define SIZE_GAIN 0.05F
#define SIZE_WEIGHT_MAX 2.0F
#define SUSPICION_SECONDS 0.5
#define OUTAGE_SECONDS 0.9
#define EXPECTATION_SECONDS 30.0

/* In packets. */
enum { EXCESS_NOTICED = 4, EXCESS_SUSPECT = 14, EXCESS_MAX = 20, RUNS_MIN = 4 };

static void count(tl_policer *policer, tl_losses *losses, bool was_lost) {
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
  count(policer, &policer->before, was_lost);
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
    count(policer, &policer->in_trial, was_lost);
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
  if (is_found)
    policer->expected = 0;
  else if (!is_inconclusive)
    policer->expected = fminf(before, after < before / 2 ? after : (before + after) / 2);
  tl_policer_restart(policer);
  return is_found;
}

void tl_policer_restart(tl_policer *policer) {
  policer->excess = 0;
  policer->is_trying = false;
  policer->in_trial = (tl_losses){0};
}
