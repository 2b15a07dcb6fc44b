/* Follows the sender's clock by its quickest recent packet. The packets that wait are recent too, so whatever their
 * timestamps say, none waits much longer than the delay. */
#include <math.h>

#include "formats/animation_buffer.h"

#define WINDOW_SECONDS 2.0
#define JUMP_SECONDS 1.0
#define DRIFT_MAX 5e-4

/* The difference wraps, so no pair of timestamps overflows. */
static double time_by(tl_stamp_mark mark, int64_t stamp) {
  return mark.time + (double)(int64_t)((uint64_t)stamp - (uint64_t)mark.stamp) / 1e6;
}

static double present(const tl_sender_clock *clock) { return clock->now - fmin(clock->least, clock->least_before); }

static void move_playhead(tl_sender_clock *clock) {
  clock->playhead = fmax(clock->playhead, present(clock) - clock->delay);
}

bool tl_sender_clock_advance(tl_sender_clock *clock, double now) {
  if (!(fabs(now) <= TL_ANIMATION_TIME_MAX)) return false;
  if (!clock->is_running || now + clock->shift < clock->now - JUMP_SECONDS) clock->shift = clock->now - now;
  clock->is_running = true;
  clock->now = fmax(clock->now, now + clock->shift);
  if (clock->is_set) move_playhead(clock);
  return true;
}

static void observe(tl_sender_clock *clock, double moment) {
  double transit = clock->now - moment, age = clock->now - clock->window_start;
  if (age > fmax(WINDOW_SECONDS, clock->delay)) {
    clock->least_before = clock->least + age * DRIFT_MAX;
    clock->least = transit;
    clock->window_start = clock->now;
  }
  clock->least = fmin(clock->least, transit);
  clock->newest = fmax(clock->newest, moment);
  move_playhead(clock);
}

/* One timestamp that is far off proves nothing; a second in a row that agrees with it shows that the clock was set. */
static double place_stray(tl_sender_clock *clock, int64_t stamp) {
  double moment = fmax(present(clock), clock->newest);
  bool is_confirmed =
      clock->has_stray && stamp != clock->stray.stamp && fabs(time_by(clock->stray, stamp) - clock->now) < JUMP_SECONDS;
  if (is_confirmed) clock->origin = (tl_stamp_mark){stamp, moment};
  clock->has_stray = !is_confirmed;
  clock->stray = (tl_stamp_mark){stamp, clock->now};
  return moment;
}

double tl_sender_clock_place(tl_sender_clock *clock, int64_t stamp, bool *is_mistimed) {
  if (!clock->is_set) {
    clock->is_set = true;
    clock->origin = (tl_stamp_mark){stamp, clock->now};
    clock->window_start = clock->newest = clock->now;
    clock->playhead = -INFINITY;
  }
  double moment = time_by(clock->origin, stamp), lead = moment - present(clock);
  *is_mistimed = lead > JUMP_SECONDS || lead < -TL_STRAGGLER_SECONDS;
  if (*is_mistimed)
    moment = place_stray(clock, stamp);
  else
    clock->has_stray = false;
  observe(clock, moment);
  return moment;
}
