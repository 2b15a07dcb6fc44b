/* The last ten minutes of a host's statistics, for the inspector's charts. They are kept whether or not a page is open,
 * at the cost of a few sums on each tick and a summary each second. */
#pragma once

#include "host/plugin.h"

enum { TL_SUMMARIES_KEPT = 600, TL_POLICY_CHANGES_KEPT = 64 };

typedef struct tl_mean_and_max {
  double mean, max;
} tl_mean_and_max;

/* One second of ticks. Bytes are per second, and durations are per tick. */
typedef struct tl_second_summary {
  double time, wire_bytes, state_bytes;
  tl_mean_and_max tick, rtt, loss;
  double game_seconds, policy_seconds; /* policy_seconds is -1 if no page was open, as the policy is then not timed */
} tl_second_summary;

typedef struct tl_policy_change {
  double time;
  uint64_t version;
  bool is_rollback;
} tl_policy_change;

typedef struct tl_timeline {
  tl_host *host;

  /* Two rings, and how many items each has ever had. */
  tl_second_summary summaries[TL_SUMMARIES_KEPT];
  tl_policy_change changes[TL_POLICY_CHANGES_KEPT];
  uint64_t summary_count, change_count;

  uint64_t version, newest_version; /* of the policy, as last seen */
  double tick_total, game_total;    /* seconds since the inspector started */
  double tier_rates[TL_TIERS_MAX];  /* bytes per second, in the last whole second */

  /* The second in progress, and the host's byte counts at its start. A reload restarts the tiers' part. */
  tl_second_summary current;
  uint32_t ticks, timed_ticks, tier_ticks;
  uint64_t wire_bytes, state_bytes, tier_bytes[TL_TIERS_MAX];
} tl_timeline;

void tl_timeline_start(tl_timeline *timeline, tl_host *host);

/* Call after each tick. Returns whether the tick completed a second. */
bool tl_timeline_add_tick(tl_timeline *timeline, double game_seconds, bool times_policy);

/* The round trip and loss at present, over the clients that are connected and have answered. */
void tl_measure_links(const tl_server *server, tl_mean_and_max *rtt, tl_mean_and_max *loss);
