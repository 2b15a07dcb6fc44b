#include "link/congestion.h"

#include <math.h>

#include "base/numbers.h"

#define QUICK_SECONDS 0.05
#define SLOW_SECONDS 1.0
#define PASSING_MAX 0.05F
#define QUEUE_HIGH 0.025F
#define QUEUE_LOW 0.003F
/* The window holds this much beyond the empty round trip. */
#define SLACK_SECONDS 0.015
#define FIRST_GROWTH 0.008F
#define UNUSED_SECONDS 3.0
#define JITTER_GAIN 0.03F
#define LOSS_GAIN 0.01F
#define SIZE_GAIN 0.3F

enum { ACK_BYTES = 24, WORTHWHILE_BYTES = 64, WINDOW_MIN = 128, WINDOW_MAX = 1 << 30 };

void tl_congestion_settle(tl_congestion *congestion, size_t bytes, bool was_lost) {
  congestion->in_flight -= (int64_t)bytes;
  if (!was_lost) congestion->delivered += bytes;
  congestion->packet_size += ((float)bytes - congestion->packet_size) * SIZE_GAIN;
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
  if (!trend->rises++) {
    trend->rising_since = now;
    trend->delivered_then = congestion->delivered;
  }
  trend->rise += rise;
  trend->largest_rises[1] = fmaxf(trend->largest_rises[1], fminf(trend->largest_rises[0], rise));
  trend->largest_rises[0] = fmaxf(trend->largest_rises[0], rise);
  trend->began = now;
  trend->last = trend->least;
  trend->least = INFINITY;
  return true;
}

/* On a slow link a packet and its answer take time to pass even with no queue. */
static float passing_time(const tl_congestion *congestion) {
  return fminf((congestion->packet_size + ACK_BYTES) / congestion->rate, PASSING_MAX);
}

static void set_window(tl_congestion *congestion, double bytes, double now, double ack_interval) {
  congestion->window = (int64_t)tl_bound(bytes, WINDOW_MIN, WINDOW_MAX);
  congestion->pace = (float)((double)congestion->window / (congestion->base + passing_time(congestion) + ack_interval));
  congestion->settled_at = HUGE_VAL;
  restart(congestion, &congestion->quick, now, congestion->quick.last);
}

static float delivery_rate(const tl_congestion *congestion, const tl_trend *trend, double now) {
  return (float)fmax((double)(congestion->delivered - trend->delivered_then) / fmax(now - trend->rising_since, 1e-3),
                     WINDOW_MIN);
}

static double fitting_window(const tl_congestion *congestion, double ack_interval) {
  return congestion->rate * (congestion->base + passing_time(congestion) + SLACK_SECONDS + ack_interval);
}

/* A longer route shows as a rise for each direction, a filling queue as many. */
static bool is_filling(const tl_congestion *congestion, const tl_trend *trend, float beyond_largest) {
  return trend->rise - trend->largest_rises[0] - trend->largest_rises[1] > beyond_largest &&
         trend->last - congestion->base > 2 * (QUEUE_HIGH + congestion->jitter);
}

static void watch_open_link(tl_congestion *congestion, float rtt, double now, double ack_interval) {
  const tl_trend *filling = NULL;
  if (follow(congestion, &congestion->quick, rtt, now, QUICK_SECONDS, 0.001F) &&
      is_filling(congestion, &congestion->quick, 0.015F + 3 * congestion->jitter))
    filling = &congestion->quick;
  if (follow(congestion, &congestion->slow, rtt, now, SLOW_SECONDS, 0.002F + congestion->jitter / 2)) {
    if (is_filling(congestion, &congestion->slow, 0.005F + congestion->jitter / 2)) filling = &congestion->slow;
    if (!congestion->slow.rises) congestion->base = congestion->slow.last;
  }
  if (!filling) return;
  congestion->was_cut = false;
  congestion->growth = FIRST_GROWTH;
  congestion->blocked_at = now;
  congestion->rate = delivery_rate(congestion, filling, now);
  set_window(congestion, fitting_window(congestion, ack_interval), now, ack_interval);
}

static void steer_window(tl_congestion *congestion, double now, double ack_interval) {
  tl_trend *trend = &congestion->quick;
  float least = trend->least, queue = least - congestion->base - passing_time(congestion);
  double window = (double)congestion->window;
  bool is_high = queue > QUEUE_HIGH + congestion->jitter, is_low = queue < QUEUE_LOW + congestion->jitter / 2;
  float rate = delivery_rate(congestion, trend, now);
  congestion->rate = is_high ? rate : fmaxf(congestion->rate, rate);
  if (is_high && congestion->was_cut && least > 0.95F * trend->last) {
    /* Less in flight did not shorten the trip, so it was the route that grew. */
    window = (double)congestion->window_before_cut * least / fmaxf(congestion->base, 0.01F);
    congestion->base = least;
    is_high = false;
  } else if (is_high) {
    congestion->window_before_cut = congestion->window;
    window = fmin(fitting_window(congestion, ack_interval), 0.9 * window);
  } else if (is_low && congestion->was_blocked) {
    /* The growth is in seconds of sending, which is all the queue that it can add. */
    window += congestion->rate * congestion->growth;
  }
  congestion->growth = is_low ? fminf(congestion->growth * 1.6F, congestion->base + 0.05F) : FIRST_GROWTH;
  if (congestion->was_blocked) congestion->blocked_at = now;
  congestion->was_blocked = false;
  congestion->was_cut = is_high;
  trend->last = least;
  set_window(congestion, window, now, ack_interval);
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

void tl_congestion_spend(tl_congestion *congestion, size_t bytes) {
  congestion->in_flight += (int64_t)bytes;
  if (congestion->window) congestion->saved -= (float)bytes;
}

void tl_congestion_allow(tl_congestion *congestion, double now, double tick_rate, tl_allowance *allowance) {
  if (!congestion->window) return;
  int64_t room = congestion->window - congestion->in_flight;
  if (room >= 0 && isinf(congestion->settled_at)) congestion->settled_at = now;
  float earned = congestion->pace / (float)tick_rate, most = earned + fmaxf(earned / 4, WORTHWHILE_BYTES);
  congestion->saved = fminf(congestion->saved + earned, most);
  allowance->bytes = tl_min(allowance->bytes, tl_min(room, (int64_t)congestion->saved));
  allowance->worthwhile = tl_max(allowance->worthwhile, WORTHWHILE_BYTES);
  if (room < congestion->window / 4 || congestion->saved < most)
    allowance->indivisible = tl_min(allowance->indivisible, allowance->bytes);
}
