/* Follows the host's clock from when its packets arrive, and keeps the time to draw a safe distance behind it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define TL_DELAY_MAX 2.0

typedef struct tl_clock {
  uint64_t samples;
  double offset;    /* the host's time less ours, as an average packet arrives */
  double deviation; /* the mean distance of a packet from that */
  double sampled_at;
  double turned_at, backlog_until;
  double cover; /* the wait for the next keyframe, and for one more in case that is lost */
  double delay_min, delay_max;
  bool is_drawing;
  double drawn, drawn_at; /* the host's time being drawn, and ours when it was set */
} tl_clock;

/* A real transport calls this whenever its thread runs. After a pause, it returns true; and for `backlog` seconds the
 * packets that waited for the thread are not taken for a slower network. */
bool tl_clock_turn(tl_clock *clock, double now, double backlog);

void tl_clock_sample(tl_clock *clock, double host_time, double arrived);

/* When a packet sent at that time should have come, on our clock. */
double tl_clock_overdue(const tl_clock *clock, double host_time);

/* Never moves `drawn` backward. */
void tl_clock_advance(tl_clock *clock, double now);
double tl_clock_delay(const tl_clock *clock);
