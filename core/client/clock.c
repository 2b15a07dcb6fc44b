#include "client/clock.h"

#include <math.h>

#include "base/numbers.h"

#define FIRST_DEVIATION 0.005
#define AVERAGING_SECONDS 0.5
#define DEVIATIONS_COVERED 2.2
/* The drawn time closes this share of its error in a second, at a speed between these. */
#define STEERING 2.0
#define SLOWEST 0.5
#define FASTEST 1.25
/* Further behind than this, it skips instead of hurrying. */
#define SKIP_SECONDS 0.5
#define PAUSE_SECONDS 0.1

bool tl_clock_turn(tl_clock *clock, double now, double backlog) {
  bool has_paused = clock->turned_at > 0 && now - clock->turned_at > PAUSE_SECONDS;
  if (has_paused) clock->backlog_until = now + backlog;
  clock->turned_at = now;
  return has_paused;
}

void tl_clock_sample(tl_clock *clock, double host_time, double arrived) {
  double surprise = host_time - arrived - clock->offset;
  /* A little is still taken, so that a thread which always pauses follows a clock that drifts. */
  if (clock->samples && arrived < clock->backlog_until) surprise = fmax(surprise, -clock->deviation);
  if (!clock->samples++ || surprise > SKIP_SECONDS) {
    clock->offset += surprise;
    clock->deviation = FIRST_DEVIATION;
  } else {
    double gain = tl_bound((arrived - clock->sampled_at) / AVERAGING_SECONDS, 1 / (double)(clock->samples + 1), 1);
    gain = tl_bound(gain, 1.0 / 256, 0.2);
    clock->offset += surprise * gain;
    /* One stray packet must not swell the delay. */
    clock->deviation += (fmin(fabs(surprise), 4 * clock->deviation + 0.004) - clock->deviation) * gain / 2;
  }
  clock->sampled_at = fmax(clock->sampled_at, arrived);
}

static double jitter_margin(const tl_clock *clock) { return DEVIATIONS_COVERED * clock->deviation + 0.001; }

double tl_clock_overdue(const tl_clock *clock, double host_time) {
  return host_time - clock->offset + jitter_margin(clock) + clock->deviation / 2;
}

void tl_clock_advance(tl_clock *clock, double now) {
  if (!clock->samples) return;
  double target =
      now + clock->offset - tl_bound(clock->cover + jitter_margin(clock), clock->delay_min, clock->delay_max);
  double elapsed = fmax(now - clock->drawn_at, 0), error = target - (clock->drawn + elapsed);
  if (!clock->is_drawing || error > SKIP_SECONDS)
    clock->drawn = target;
  else if (error < -SKIP_SECONDS)
    clock->drawn = fmax(clock->drawn, target);
  else
    clock->drawn +=
        elapsed + tl_bound(error * fmin(STEERING * elapsed, 1), (SLOWEST - 1) * elapsed, (FASTEST - 1) * elapsed);
  clock->is_drawing = true;
  clock->drawn_at = now;
}

double tl_clock_delay(const tl_clock *clock) {
  return clock->is_drawing ? clock->drawn_at + clock->offset - clock->drawn : 0;
}
