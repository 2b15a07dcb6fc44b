#include "client/playback/clock.h"

#include <math.h>

#include "base/numbers.h"

#define FIRST_DEVIATION 0.005
#define AVERAGING_SECONDS 0.5
#define DEVIATIONS_COVERED 2.2
/* The drawn time closes this share of its error in a second, at a speed between these. */
#define STEERING 2.0
#define SLOWEST 0.5
#define FASTEST 1.25
/* Further behind than this, the drawn time skips instead of hurrying. */
#define SKIP_SECONDS 0.5
/* How far past the newest packet the drawn time may run, which is as far as motion is extrapolated. */
#define OVERRUN_SECONDS 0.25
#define PAUSE_SECONDS 0.1
/* A packet is an outlier when it is further off than this and twice the scatter. The average follows the rest. */
#define OUTLIER_SECONDS 0.15
/* Outliers that last this long are a step in the offset. */
#define STEP_SECONDS 0.1

enum { STEP_PACKETS = 3 };

bool tl_clock_wake(tl_clock *clock, double now, double backlog) {
  bool has_paused = clock->woke_at > 0 && now - clock->woke_at > PAUSE_SECONDS;
  if (has_paused) clock->paused_at = clock->woke_at, clock->backlog_until = now + backlog;
  clock->woke_at = now;
  return has_paused;
}

static double jitter_margin(const tl_clock *clock) { return DEVIATIONS_COVERED * clock->deviation + 0.001; }

static double wanted_delay(const tl_clock *clock) {
  return tl_bound(clock->cover + jitter_margin(clock), clock->delay_min, clock->delay_max);
}

void tl_clock_resume(tl_clock *clock, double host_time) {
  TL_ASSERT(clock->samples);
  if (host_time <= clock->newest) return;
  clock->drawn += tl_bound(host_time - wanted_delay(clock) - clock->drawn, 0, clock->held);
  clock->held = 0;
}

static bool continues_run(const tl_clock *clock, double residual, double limit) {
  return clock->outliers.count && (clock->outliers.offset > clock->offset ? residual : -residual) > limit / 2;
}

/* Returns whether the outliers have become a step. */
static bool extend_run(tl_outliers *run, double offset, double arrived) {
  run->offset += (offset - run->offset) / 2;
  return ++run->count >= STEP_PACKETS && arrived - run->began >= STEP_SECONDS;
}

static void step(tl_clock *clock, double offset, double host_time) {
  if (offset > clock->offset) clock->stale_till = host_time;
  clock->offset = offset;
  clock->outliers.count = 0;
}

static void follow(tl_clock *clock, double host_time, double arrived) {
  double residual = host_time - arrived - clock->offset;
  /* A pause excuses most of a packet's lateness. A little still counts, so that a thread which always pauses follows a
   * clock that drifts. */
  double unexplained = residual + arrived - tl_clock_earliest_arrival(clock, arrived);
  residual = fmax(residual, fmin(unexplained, -clock->deviation));
  double limit = OUTLIER_SECONDS + 2 * clock->scatter;
  if (residual > SKIP_SECONDS + limit) return step(clock, clock->offset + residual, host_time);
  if (continues_run(clock, residual, limit)) {
    if (extend_run(&clock->outliers, clock->offset + residual, arrived)) step(clock, clock->outliers.offset, host_time);
    return;
  }
  double gain = tl_bound((arrived - clock->sampled_at) / AVERAGING_SECONDS, 1 / (double)(clock->samples + 1), 1);
  gain = tl_bound(gain, 1.0 / 256, 0.2);
  /* One stray packet must not swell the delay. */
  clock->deviation += (fmin(fabs(residual), 4 * clock->deviation + 0.004) - clock->deviation) * gain / 2;
  clock->scatter += (fmin(fabs(residual - clock->residual), 4 * clock->scatter + 0.004) - clock->scatter) * gain / 2;
  clock->residual = residual;
  clock->outliers = (tl_outliers){fabs(residual) > limit, arrived, clock->offset + residual};
  if (!clock->outliers.count) clock->offset += residual * gain;
}

void tl_clock_sample(tl_clock *clock, double host_time, double arrived) {
  bool is_shorter = clock->has_new_path && clock->is_drawing && host_time - arrived > clock->offset + OUTLIER_SECONDS;
  if (clock->has_new_path) clock->samples = clock->outliers.count = 0, clock->has_new_path = false;
  if (!clock->samples++) {
    clock->offset = host_time - arrived;
    clock->deviation = clock->scatter = FIRST_DEVIATION;
    /* The picture jumps after a reconnection anyway, and hurrying would take seconds. */
    if (is_shorter) clock->drawn = fmax(clock->drawn, host_time - wanted_delay(clock)), clock->held = 0;
  } else if (host_time >= clock->stale_till) {
    follow(clock, host_time, arrived);
  }
  clock->newest = fmax(clock->newest, host_time);
  clock->sampled_at = fmax(clock->sampled_at, arrived);
}

double tl_clock_overdue(const tl_clock *clock, double host_time) {
  return host_time - clock->offset + jitter_margin(clock) + clock->deviation / 2;
}

void tl_clock_advance(tl_clock *clock, double now) {
  TL_ASSERT(clock->samples);
  double target = now + clock->offset - wanted_delay(clock), elapsed = fmax(now - clock->drawn_at, 0);
  double running = clock->drawn + clock->held + elapsed, error = target - running;
  if (!clock->is_drawing || error > SKIP_SECONDS)
    running = target;
  else
    running += tl_bound(error * fmin(STEERING * elapsed, 1), (SLOWEST - 1) * elapsed, (FASTEST - 1) * elapsed);
  double furthest = clock->newest + clock->cover + OVERRUN_SECONDS;
  clock->drawn = fmin(running, clock->is_drawing ? fmax(furthest, clock->drawn) : furthest);
  clock->held = running - clock->drawn;
  clock->is_drawing = true;
  clock->drawn_at = now;
}

void tl_clock_finish(tl_clock *clock, double host_time) {
  if (host_time <= clock->drawn) return;
  clock->drawn = host_time;
  clock->drawn_at = fmax(clock->drawn_at, clock->sampled_at);
  clock->is_drawing = true;
}

double tl_clock_delay(const tl_clock *clock) {
  return clock->is_drawing ? clock->drawn_at + clock->offset - clock->drawn - clock->held : 0;
}
