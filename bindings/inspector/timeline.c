#include "inspector/timeline.h"

#include "server/inspect.h"

static void add_reading(tl_mean_and_max *sum, double reading) {
  sum->mean += reading; /* The caller divides it by the count. */
  sum->max = fmax(sum->max, reading);
}

void tl_measure_links(const tl_server *server, tl_mean_and_max *rtt, tl_mean_and_max *loss) {
  *rtt = *loss = (tl_mean_and_max){0};
  double count = 0;
  for (uint32_t i = 0; i < tl_server_session_count(server); i++) {
    const tl_session *session = tl_server_session(server, i);
    tl_session_report link = tl_session_inspect(session);
    if (!tl_player_of(session)->transport_kind || !link.has_answered) continue;
    count++;
    add_reading(rtt, link.rtt);
    add_reading(loss, link.loss);
  }
  rtt->mean /= fmax(count, 1);
  loss->mean /= fmax(count, 1);
}

static double host_time(const tl_host *host) {
  return (double)tl_host_world(host)->tick / tl_host_settings(host)->tick_rate;
}

static void begin_second(tl_timeline *self, const tl_host_stats *stats) {
  self->current = (tl_second_summary){0};
  self->ticks = self->timed_ticks = self->tier_ticks = 0;
  self->wire_bytes = stats->wire_bytes;
  self->state_bytes = stats->state_bytes;
  for (size_t t = 0; t < stats->tier_count; t++) self->tier_bytes[t] = stats->tiers[t].state_bytes;
}

void tl_timeline_start(tl_timeline *self, tl_host *host) {
  self->host = host;
  self->version = tl_host_policy_version(host);
  self->newest_version = tl_host_newest_version(host);
  begin_second(self, tl_host_statistics(host));
}

/* A policy that fails on its first tick is never seen in force, so its rollback shows only in the newest version. */
static void note_policy_change(tl_timeline *self) {
  uint64_t version = tl_host_policy_version(self->host), newest = tl_host_newest_version(self->host);
  if (version == self->version && newest == self->newest_version) return;
  self->changes[self->change_count++ % TL_POLICY_CHANGES_KEPT] =
      (tl_policy_change){host_time(self->host), version, version != newest};
  self->version = version;
  self->newest_version = newest;
  self->tier_ticks = 0;
  memset(self->tier_bytes, 0, sizeof self->tier_bytes);
}

static void end_second(tl_timeline *self) {
  TL_ASSERT(self->tier_ticks > 0 && self->tier_ticks <= self->ticks);
  const tl_host_stats *stats = tl_host_statistics(self->host);
  double rate = tl_host_settings(self->host)->tick_rate, seconds = self->ticks / rate;
  tl_second_summary *summary = &self->current;
  summary->time = host_time(self->host);
  summary->wire_bytes = round((double)(stats->wire_bytes - self->wire_bytes) / seconds);
  summary->state_bytes = round((double)(stats->state_bytes - self->state_bytes) / seconds);
  summary->tick.mean /= self->ticks;
  summary->game_seconds /= self->ticks;
  summary->policy_seconds = self->timed_ticks ? summary->policy_seconds / self->timed_ticks : -1;
  tl_measure_links(tl_host_server(self->host), &summary->rtt, &summary->loss);
  self->summaries[self->summary_count++ % TL_SUMMARIES_KEPT] = *summary;
  for (size_t t = 0; t < stats->tier_count; t++)
    self->tier_rates[t] = round((double)(stats->tiers[t].state_bytes - self->tier_bytes[t]) * rate / self->tier_ticks);
  begin_second(self, stats);
}

bool tl_timeline_add_tick(tl_timeline *self, double game_seconds, bool times_policy) {
  note_policy_change(self);
  tl_policy *policy = tl_host_policy(self->host);
  double tick_seconds = tl_host_counters(self->host)->tick_seconds;
  self->tick_total += tick_seconds;
  self->game_total += game_seconds;
  add_reading(&self->current.tick, tick_seconds);
  self->current.game_seconds += game_seconds;
  self->current.policy_seconds += policy->seconds;
  self->timed_ticks += policy->is_timed;
  policy->seconds = 0;
  policy->is_timed = times_policy;
  self->tier_ticks++;
  if (++self->ticks < tl_host_settings(self->host)->tick_rate) return false;
  end_second(self);
  return true;
}
