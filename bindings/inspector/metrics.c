#include "inspector/metrics.h"

#include "schema/statistics.h"
#include "server/authority/authority.h"

static void put_header(tl_json_writer *out, const char *name, const char *help) {
  const char *type = strstr(name, "_total") ? " counter\n" : " gauge\n";
  const char *parts[] = {"# HELP tidelock_", name, " ", help, "\n# TYPE tidelock_", name, type};
  for (size_t i = 0; i < TL_COUNT(parts); i++) tl_json_put(out, parts[i]);
}

/* `labels` has names and values in turn, and `count` is the number of both. */
static void put_series(tl_json_writer *out, const char *name, const char *const *labels, size_t count, double value) {
  tl_json_put(out, "tidelock_");
  tl_json_put(out, name);
  for (size_t i = 0; i < count; i += 2) {
    tl_json_put(out, i ? "," : "{");
    tl_json_put(out, labels[i]);
    tl_json_put_escaped(out, "=", labels[i + 1], strlen(labels[i + 1]), TL_ESCAPE_LABEL);
  }
  tl_put_fixed_point(out, count ? "} " : " ", value);
  tl_json_put(out, "\n");
}

static void put_metric(tl_json_writer *out, const char *name, const char *help, double value) {
  put_header(out, name, help);
  put_series(out, name, NULL, 0, value);
}

/* A text counts as 1 if it is there. */
static double read_number(const tl_statistic *row, const void *stats) {
  tl_value value = tl_statistic_read(row, stats);
  if (value.type == TL_VALUE_INT) return (double)value.integer;
  return value.type == TL_VALUE_NUMBER ? value.as.number : value.type != TL_VALUE_NIL;
}

/* Tiers that share a name are summed into one series, since Prometheus refuses a scrape that repeats a series. */
static void put_tier_metric(tl_json_writer *out, const tl_statistic *row, const tl_tier_stats *tiers, size_t count) {
  put_header(out, row->metric, row->help);
  for (size_t t = 0; t < count; t++) {
    double sum = 0;
    bool is_first = true;
    for (size_t other = 0; other < count; other++) {
      if (strcmp(tiers[other].name, tiers[t].name) != 0) continue;
      sum += read_number(row, &tiers[other]);
      is_first &= other >= t;
    }
    if (is_first) put_series(out, row->metric, (const char *[]){"tier", tiers[t].name}, 2, sum);
  }
}

static void put_write_metrics(tl_json_writer *out, const tl_write_totals *totals) {
  const char *name = "refused_writes_total";
  put_header(out, name, "Clients' writes that did not stand as they were made.");
  for (int answer = TL_ANSWER_DONE + 1; answer < TL_ANSWERS; answer++)
    put_series(out, name, (const char *[]){"code", tl_answer_codes[answer]}, 2, (double)totals->refusals[answer]);
  put_header(out, "conflicts_total", "Conflicts between writers.");
  for (int strategy = 0; strategy < TL_STRATEGIES; strategy++)
    for (int outcome = 0; outcome < TL_OUTCOMES; outcome++) {
      const char *labels[] = {"strategy", tl_strategy_names[strategy], "outcome", tl_outcome_names[outcome]};
      put_series(out, "conflicts_total", labels, TL_COUNT(labels), (double)totals->outcomes[strategy][outcome]);
    }
}

void tl_put_metrics(tl_json_writer *out, const tl_timeline *timeline) {
  tl_host *host = timeline->host;
  const tl_host_stats *stats = tl_host_statistics(host);
  for (const tl_statistic *row = tl_host_statistic_table; row->name; row++)
    if (row->metric) put_metric(out, row->metric, row->help, read_number(row, stats));

  tl_mean_and_max rtt, loss;
  tl_measure_links(tl_host_server(host), &rtt, &loss);
  put_metric(out, "tick_seconds_total", "Time in ticks, without the game's callback and the sockets.",
             timeline->tick_total);
  put_metric(out, "game_seconds_total", "Time in the game's tick callback.", timeline->game_total);
  put_metric(out, "round_trip_mean_seconds", "The mean of the clients' round trips.", rtt.mean);
  put_metric(out, "round_trip_max_seconds", "The longest of the clients' round trips.", rtt.max);
  put_metric(out, "loss_mean_ratio", "The mean of the clients' shares of packets lost.", loss.mean);
  put_metric(out, "loss_max_ratio", "The largest of the clients' shares of packets lost.", loss.max);
  put_metric(out, "policy_version", "The version in force.", (double)tl_host_policy_version(host));

  for (const tl_statistic *row = tl_tier_statistic_table; row->name; row++)
    if (row->metric) put_tier_metric(out, row, stats->tiers, stats->tier_count);
  put_write_metrics(out, tl_server_write_totals(tl_host_server(host)));
}
