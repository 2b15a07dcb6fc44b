/* Follows the host's clock from when its packets arrive, and keeps the time to draw a safe distance behind it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define TL_DELAY_MAX 2.0

/* Packets in a row that are all far too late or all far too early, as after a host's stall or a change of route. */
typedef struct tl_outliers {
  uint32_t count;
  double began, offset;
} tl_outliers;

typedef struct tl_clock {
  uint64_t samples;
  bool has_new_path; /* the next packet is the first by a new connection, and the averages start from it */
  double offset;     /* the host's time less ours, as an average packet arrives */
  double deviation;  /* the mean distance of a packet from `offset` */
  double residual;   /* the last packet's distance from `offset` */
  double scatter;    /* the mean distance of a packet from the one before, which a step in the offset does not raise */
  double sampled_at;
  double newest;     /* the latest of the host's times that has come */
  double stale_till; /* the host's time until which packets took a route that has since been shortened */
  tl_outliers outliers;
  double woke_at, paused_at; /* when the thread last ran, and when its last pause began */
  double backlog_until;
  double cover; /* the wait for the next keyframe, and for one more in case that is lost */
  double delay_min, delay_max;
  bool is_drawing;
  double drawn, drawn_at; /* the host's time being drawn, and ours when it was set */
  double held;            /* for how long `drawn` has stood still, for want of packets */
} tl_clock;

/* A real transport calls this whenever its thread runs. After a pause, it returns true; and for `backlog` seconds the
 * packets that waited for the thread are not taken for a slower network. */
bool tl_clock_wake(tl_clock *clock, double now, double backlog);

/* The earliest that a packet which is read now may have arrived. */
static inline double tl_clock_earliest_arrival(const tl_clock *clock, double now) {
  return now < clock->backlog_until ? clock->paused_at : now;
}

/* Call it before a packet is applied. It ends a hold: after an outage `drawn` makes up the time, and after a stall of
 * the host's it goes on from where it stood. */
void tl_clock_resume(tl_clock *clock, double host_time);

/* Takes a packet that was sent at the host's time and arrived at ours. */
void tl_clock_sample(tl_clock *clock, double host_time, double arrived);

/* When a packet sent at that time should have come, on our clock. */
double tl_clock_overdue(const tl_clock *clock, double host_time);

/* Never moves `drawn` backward, nor far past the newest packet, since the host may have stalled there. */
void tl_clock_advance(tl_clock *clock, double now);

/* Moves `drawn` to that time, if it is still to come. */
void tl_clock_finish(tl_clock *clock, double host_time);

/* How long a state waits between arriving and being drawn. */
double tl_clock_delay(const tl_clock *clock);
