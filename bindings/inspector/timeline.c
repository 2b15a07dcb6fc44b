/* The last ten minutes, kept whether or not a page is open: a few sums on each tick, and a moment each second. */
#include "inspector/inspector.h"

static double host_time(const tl_host *host) {
  return (double)tl_host_world(host)->tick / tl_host_settings(host)->tick_rate;
}

static void begin_moment(tl_timeline *timeline, const tl_host_stats *stats) {
  timeline->open = (tl_moment){0};
  timeline->ticks = timeline->timed_ticks = timeline->tier_ticks = 0;
  timeline->wire_bytes = stats->wire_bytes;
  timeline->state_bytes = stats->state_bytes;
  for (size_t t = 0; t < stats->tier_count; t++) timeline->tier_bytes[t] = stats->tiers[t].state_bytes;
}

void tl_timeline_start(tl_timeline *timeline, tl_host *host) {
  timeline->version = tl_host_policy_version(host);
  timeline->last_version = tl_host_newest_version(host);
  begin_moment(timeline, tl_host_statistics(host));
}

/* A version that fails on its first tick is never seen in force, but it has taken a number. */
static void mark_reload(tl_timeline *timeline, const tl_host *host) {
  uint64_t version = tl_host_policy_version(host);
  if (version == timeline->version && tl_host_newest_version(host) == timeline->last_version) return;
  timeline->marks[timeline->mark_count++ % TL_MARKS_KEPT] =
      (tl_mark){host_time(host), version, version != tl_host_newest_version(host)};
  timeline->version = version;
  timeline->last_version = tl_host_newest_version(host);
  timeline->tier_ticks = 0;
  memset(timeline->tier_bytes, 0, sizeof timeline->tier_bytes);
}

static void end_moment(tl_timeline *timeline, tl_host *host) {
  const tl_host_stats *stats = tl_host_statistics(host);
  double rate = tl_host_settings(host)->tick_rate, seconds = timeline->ticks / rate;
  tl_moment moment = timeline->open;
  moment.time = host_time(host);
  moment.wire_bytes = round((double)(stats->wire_bytes - timeline->wire_bytes) / seconds);
  moment.state_bytes = round((double)(stats->state_bytes - timeline->state_bytes) / seconds);
  moment.tick.mean /= timeline->ticks;
  moment.game_seconds /= timeline->ticks;
  moment.policy_seconds = timeline->timed_ticks ? moment.policy_seconds / timeline->timed_ticks : -1;
  tl_probe_links(host, &moment.rtt, &moment.loss);
  timeline->moments[timeline->moment_count++ % TL_MOMENTS_KEPT] = moment;
  for (size_t t = 0; t < stats->tier_count; t++)
    timeline->tier_rates[t] =
        round((double)(stats->tiers[t].state_bytes - timeline->tier_bytes[t]) * rate / timeline->tier_ticks);
  begin_moment(timeline, stats);
}

bool tl_timeline_note(tl_timeline *timeline, tl_host *host, double game_seconds, bool times_policy) {
  mark_reload(timeline, host);
  tl_policy *policy = tl_host_policy(host);
  double tick_seconds = tl_host_counters(host)->tick_seconds;
  timeline->tick_total += tick_seconds;
  timeline->game_total += game_seconds;
  timeline->open.tick.mean += tick_seconds;
  timeline->open.game_seconds += game_seconds;
  timeline->open.tick.most = fmax(timeline->open.tick.most, tick_seconds);
  timeline->open.policy_seconds += policy->seconds;
  timeline->timed_ticks += policy->is_timed;
  policy->seconds = 0;
  policy->is_timed = times_policy;
  timeline->tier_ticks++;
  if (++timeline->ticks < tl_host_settings(host)->tick_rate) return false;
  end_moment(timeline, host);
  return true;
}
