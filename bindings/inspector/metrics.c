/* The host's figures in Prometheus's text format. */
#include <inttypes.h>

#include "inspector/inspector.h"

static void introduce(tl_draft *draft, const char *name, const char *help) {
  tl_draft_say(draft, "# HELP tidelock_%s %s\n# TYPE tidelock_%s %s\n", name, help, name,
               strstr(name, "_total") ? "counter" : "gauge");
}

static void tell_host(const tl_inspector *inspector, const tl_host_stats *stats, tl_draft *draft) {
  tl_spread rtt, loss;
  tl_probe_links(inspector->host, &rtt, &loss);
  const struct {
    const char *name, *help;
    double value;
  } metrics[] = {
      {"entities", "Entities in the world.", (double)stats->entities},
      {"clients", "Clients with a place.", (double)stats->clients},
      {"ticks_total", "Ticks run.", (double)stats->ticks},
      {"tick_seconds_total", "Time in ticks, without the game's callback and the sockets.",
       inspector->timeline.tick_total},
      {"game_seconds_total", "Time in the game's tick callback.", inspector->timeline.game_total},
      {"state_bytes_total", "Bytes of entities' state sent.", (double)stats->state_bytes},
      {"wire_bytes_total", "All bytes sent.", (double)stats->wire_bytes},
      {"packets_total", "Packets sent.", (double)stats->packets},
      {"round_trip_mean_seconds", "The mean of the clients' round trips.", rtt.mean},
      {"round_trip_max_seconds", "The longest of the clients' round trips.", rtt.most},
      {"loss_mean_ratio", "The mean of the clients' shares of packets lost.", loss.mean},
      {"loss_max_ratio", "The largest of the clients' shares of packets lost.", loss.most},
      {"policy_version", "The version in force.", (double)tl_host_policy_version(inspector->host)},
      {"policy_error", "1 if there has been an error since a policy last loaded.", stats->policy_error != NULL},
      {"policy_calls_total", "Calls of the policy's Lua functions.", (double)stats->policy_calls},
      {"policy_rollbacks_total", "Returns to an earlier policy.", (double)stats->rollbacks},
      {"malformed_total", "Datagrams dropped as malformed.", (double)stats->malformed},
      {"forged_total", "Datagrams dropped as forged.", (double)stats->forged},
      {"replayed_total", "Datagrams dropped as replayed.", (double)stats->replayed},
      {"denied_total", "Requests to join a full host.", (double)stats->denied},
      {"dropped_total", "Streams refused or ended by the host.", (double)stats->dropped},
      {"limited_total", "Messages ignored for their rate.", (double)stats->limited},
      {"kicks_total", "Clients kicked, by the game or for refused writes.", (double)stats->kicks},
      {"snapshots_total", "States sent again on request.", (double)stats->snapshots},
      {"reconnections_total", "Clients that came back to their place.", (double)stats->reconnections}};
  for (size_t i = 0; i < TL_COUNT(metrics); i++) {
    introduce(draft, metrics[i].name, metrics[i].help);
    tl_draft_say(draft, "tidelock_%s", metrics[i].name);
    tl_draft_number(draft, " ", metrics[i].value);
    tl_draft_say(draft, "\n");
  }
}

/* Tiers of one name are one series, as a second would have the whole scrape refused. */
static void tell_tiers(const tl_host_stats *stats, const char *name, const char *help, bool in_bytes, tl_draft *draft) {
  introduce(draft, name, help);
  for (size_t t = 0; t < stats->tier_count; t++) {
    uint64_t sum = 0;
    bool is_first = true;
    for (size_t other = 0; other < stats->tier_count; other++) {
      if (strcmp(stats->tiers[other].name, stats->tiers[t].name) != 0) continue;
      sum += in_bytes ? stats->tiers[other].state_bytes : stats->tiers[other].updates;
      is_first &= other >= t;
    }
    if (!is_first) continue;
    tl_draft_say(draft, "tidelock_%s", name);
    tl_draft_label(draft, "{tier=", stats->tiers[t].name);
    tl_draft_say(draft, "} %" PRIu64 "\n", sum);
  }
}

static void tell_writes(const tl_write_totals *totals, tl_draft *draft) {
  introduce(draft, "refused_writes_total", "Clients' writes that did not stand as they were made.");
  for (int answer = TL_ANSWER_DONE + 1; answer < TL_ANSWERS; answer++)
    tl_draft_say(draft, "tidelock_refused_writes_total{code=\"%s\"} %" PRIu64 "\n", tl_answer_codes[answer],
                 totals->refusals[answer]);
  introduce(draft, "conflicts_total", "Conflicts between writers.");
  for (int strategy = 0; strategy < TL_STRATEGIES; strategy++)
    for (int outcome = 0; outcome < TL_OUTCOMES; outcome++)
      tl_draft_say(draft, "tidelock_conflicts_total{strategy=\"%s\",outcome=\"%s\"} %" PRIu64 "\n",
                   tl_strategy_names[strategy], tl_outcome_names[outcome], totals->outcomes[strategy][outcome]);
}

void tl_report_metrics(tl_inspector *inspector, tl_draft *draft) {
  const tl_host_stats *stats = tl_host_statistics(inspector->host);
  tell_host(inspector, stats, draft);
  tell_tiers(stats, "tier_state_bytes_total", "Bytes of state sent since the policy was loaded.", true, draft);
  tell_tiers(stats, "tier_updates_total", "Updates sent since the policy was loaded.", false, draft);
  tell_writes(tl_server_write_totals(tl_host_server(inspector->host)), draft);
}
