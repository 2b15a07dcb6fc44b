/* Paces a connection: holds it to the bandwidth budget and packet rate that the policy sets. Sizes are wire bytes. */
#pragma once

#include "base/memory.h"

/* What the policy asks for one client. 0 is no limit, or the default. */
typedef struct tl_throttle {
  double budget;             /* bytes a second */
  double down_rate, up_rate; /* datagrams a second */
  double refresh;            /* seconds between resending the whole state */
  double delay_min, delay_max;
} tl_throttle;

/* What may be sent on this tick. */
typedef struct tl_allowance {
  int64_t bytes;
  int64_t worthwhile;  /* with fewer bytes than this, wait rather than send a part of what is due */
  int64_t indivisible; /* one item that cannot be split may be this large */
  int64_t datagrams;
} tl_allowance;

typedef struct tl_pacer {
  tl_throttle throttle;
  double byte_credit, datagram_credit;
  int64_t last_second; /* bytes sent in the last second: the sum of the ring */
  tl_ring spendings;   /* the bytes sent on each tick of that second */
} tl_pacer;

/* Call once a tick. It narrows `allowance`. */
void tl_pacer_allow(tl_memory *memory, tl_pacer *pacer, int64_t tick, double tick_rate, tl_allowance *allowance);
void tl_pacer_spend(tl_pacer *pacer, size_t bytes);
