#include "link/congestion.h"

#include <math.h>

#include "link/packet.h"

#define QUICK_SECONDS 0.05
#define SLOW_SECONDS 1.0
#define QUEUE_HIGH 0.05F
#define QUEUE_LOW 0.015F
/* The window holds this much beyond the empty round trip. */
#define SLACK_SECONDS 0.03
#define FIRST_GROWTH 0.12F
#define UNUSED_SECONDS 3.0
#define JITTER_GAIN 0.03F
#define LOSS_GAIN 0.01F

enum { WINDOW_MIN = 128, WINDOW_MAX = 1 << 30 };

void tl_congestion_settle(tl_congestion *congestion, size_t bytes, bool was_lost) {
  congestion->in_flight -= (int64_t)bytes;
  if (!was_lost) congestion->delivered += bytes;
  congestion->loss += ((float)was_lost - congestion->loss) * LOSS_GAIN;
}

static void restart(const tl_congestion *congestion, tl_trend *trend, double now, float last) {
  *trend = (tl_trend){
      .began = now, .least = INFINITY, .last = last, .rising_since = now, .delivered_then = congestion->delivered};
}

/* Returns whether the sample ended an interval. */
static bool follow(const tl_congestion *congestion, tl_trend *trend, float rtt, double now, double seconds,
                   float noise) {
  if (rtt < trend->least) trend->least = rtt;
  if (now - trend->began < seconds) return false;
  float rise = trend->least - trend->last;
  if (rise <= noise) return restart(congestion, trend, now, trend->least), true;
  /* The first rise may hold the time before the link changed, so delivery is measured from its end. */
  if (!trend->rises++) trend->rising_since = now, trend->delivered_then = congestion->delivered;
  trend->rise += rise;
  trend->largest_rise = fmaxf(trend->largest_rise, rise);
  trend->began = now, trend->last = trend->least, trend->least = INFINITY;
  return true;
}

static void set_window(tl_congestion *congestion, double bytes, double now) {
  congestion->window = (int64_t)tl_bound(bytes, WINDOW_MIN, WINDOW_MAX);
  congestion->settled_at = HUGE_VAL;
  restart(congestion, &congestion->quick, now, congestion->quick.last);
}

static double fitting_window(const tl_congestion *congestion, const tl_trend *trend, double now, double ack_interval) {
  double rate = (double)(congestion->delivered - trend->delivered_then) / fmax(now - trend->rising_since, 1e-3);
  return rate * (congestion->base + SLACK_SECONDS + ack_interval + congestion->jitter);
}

/* A longer route shows as one rise, a filling queue as many. */
static bool is_filling(const tl_congestion *congestion, const tl_trend *trend, uint32_t rises, float beyond_largest) {
  return trend->rises >= rises && trend->rise - trend->largest_rise > beyond_largest &&
         trend->last - congestion->base > QUEUE_HIGH + 2 * congestion->jitter;
}

static void watch_open_link(tl_congestion *congestion, float rtt, double now, double ack_interval) {
  const tl_trend *filling = NULL;
  if (follow(congestion, &congestion->quick, rtt, now, QUICK_SECONDS, 0.001F) &&
      is_filling(congestion, &congestion->quick, 3, 0.01F + 3 * congestion->jitter))
    filling = &congestion->quick;
  if (follow(congestion, &congestion->slow, rtt, now, SLOW_SECONDS, 0.002F + congestion->jitter / 2)) {
    if (is_filling(congestion, &congestion->slow, 2, 0.005F + congestion->jitter / 2)) filling = &congestion->slow;
    if (!congestion->slow.rises) congestion->base = congestion->slow.last;
  }
  if (!filling) return;
  congestion->was_cut = false;
  congestion->growth = FIRST_GROWTH;
  congestion->blocked_at = now;
  set_window(congestion, fitting_window(congestion, filling, now, ack_interval), now);
}

static void steer_window(tl_congestion *congestion, double now, double ack_interval) {
  tl_trend *trend = &congestion->quick;
  float least = trend->least, queue = least - congestion->base;
  double window = (double)congestion->window;
  bool is_high = queue > QUEUE_HIGH + 2 * congestion->jitter, is_low = queue < QUEUE_LOW + congestion->jitter;
  if (is_high && congestion->was_cut && least > 0.95F * trend->last) {
    /* Less in flight did not shorten the trip, so it was the route that grew. */
    window = (double)congestion->window_before_cut * least / fmaxf(congestion->base, 0.01F);
    congestion->base = least;
    is_high = false;
  } else if (is_high) {
    congestion->window_before_cut = congestion->window;
    window = fmin(fitting_window(congestion, trend, now, ack_interval), 0.85 * window);
  } else if (is_low && congestion->was_blocked) {
    window *= 1 + congestion->growth;
  }
  congestion->growth = is_low ? fminf(congestion->growth * 1.5F, 0.5F) : FIRST_GROWTH;
  if (congestion->was_blocked) congestion->blocked_at = now;
  congestion->was_blocked = false;
  congestion->was_cut = is_high;
  trend->last = least;
  set_window(congestion, window, now);
  if (now - congestion->blocked_at < UNUSED_SECONDS + 2 * congestion->base) return;
  congestion->window = 0;
  restart(congestion, &congestion->slow, now, least);
}

void tl_congestion_sample(tl_congestion *congestion, double sent_at, double answered_at, double ack_interval) {
  float rtt = (float)fmax(answered_at - sent_at, 0);
  if (!congestion->has_base) {
    congestion->has_base = true;
    congestion->base = congestion->last_sample = rtt;
    restart(congestion, &congestion->quick, answered_at, rtt);
    restart(congestion, &congestion->slow, answered_at, rtt);
  }
  /* A filling queue only ever lengthens the trip, so jitter is read from the falls, which are half of all changes. */
  if (!congestion->window)
    congestion->jitter += (2 * fmaxf(fminf(congestion->last_sample - rtt, 0.1F), 0) - congestion->jitter) * JITTER_GAIN;
  congestion->last_sample = rtt;
  congestion->base = fminf(congestion->base, rtt);
  if (!congestion->window) {
    watch_open_link(congestion, rtt, answered_at, ack_interval);
  } else if (sent_at >= congestion->settled_at) {
    congestion->quick.least = fminf(congestion->quick.least, rtt);
    if (sent_at - congestion->settled_at >= QUICK_SECONDS + 4 * congestion->jitter)
      steer_window(congestion, answered_at, ack_interval);
  }
}

void tl_congestion_allow(tl_congestion *congestion, double now, tl_allowance *allowance) {
  if (!congestion->window) return;
  int64_t room = congestion->window - congestion->in_flight;
  if (room >= 0 && isinf(congestion->settled_at)) congestion->settled_at = now;
  allowance->bytes = tl_min(allowance->bytes, room);
  allowance->worthwhile =
      tl_max(allowance->worthwhile, tl_clamp(congestion->window / 8, WINDOW_MIN / 2, TL_PAYLOAD_MAX));
  if (room < congestion->window / 4) allowance->indivisible = tl_min(allowance->indivisible, room);
}
