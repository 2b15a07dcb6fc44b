/* The JSON that a page is sent. bindings/web/inspector/feed.js has its types. Entities' ids are text, being 64 bits. */
#include <inttypes.h>

#include "inspector/inspector.h"
#include "tidelock/explain.h"

enum { CONFLICTS_TOLD = 8 };

/* The first of `count` that is yet to be told and still kept. */
static uint64_t first_untold(uint64_t told, uint64_t count, uint64_t kept) {
  return count - told > kept ? count - kept : told;
}

static void tell_timeline(tl_page *page, tl_draft *draft) {
  const tl_timeline *timeline = &page->inspector->timeline;
  tl_draft_say(draft, ",\"moments\":[");
  uint64_t first = first_untold(page->moments_told, timeline->moment_count, TL_MOMENTS_KEPT);
  for (uint64_t at = first; at < timeline->moment_count; at++) {
    const tl_moment *m = &timeline->moments[at % TL_MOMENTS_KEPT];
    const double row[] = {m->time,     m->wire_bytes, m->state_bytes, m->tick.mean,    m->tick.most,     m->rtt.mean,
                          m->rtt.most, m->loss.mean,  m->loss.most,   m->game_seconds, m->policy_seconds};
    for (size_t i = 0; i < TL_COUNT(row); i++) tl_draft_number(draft, i ? "," : at == first ? "[" : ",[", row[i]);
    tl_draft_say(draft, "]");
  }
  tl_draft_say(draft, "],\"marks\":[");
  first = first_untold(page->marks_told, timeline->mark_count, TL_MARKS_KEPT);
  for (uint64_t at = first; at < timeline->mark_count; at++) {
    const tl_mark *mark = &timeline->marks[at % TL_MARKS_KEPT];
    tl_draft_number(draft, at == first ? "{\"time\":" : ",{\"time\":", mark->time);
    tl_draft_say(draft, ",\"version\":%" PRIu64 ",\"rollback\":%d}", mark->version, mark->is_rollback);
  }
  tl_draft_say(draft, "]");
  page->moments_told = timeline->moment_count;
  page->marks_told = timeline->mark_count;
}

static void tell_tiers(const tl_inspector *inspector, tl_draft *draft) {
  const tl_rules *rules = tl_host_policy(inspector->host)->rules;
  tl_draft_say(draft, ",\"tiers\":[");
  for (uint32_t t = 0; t < rules->tier_count; t++) {
    const tl_tier *tier = &rules->tiers[t];
    tl_draft_string(draft, t ? ",{\"name\":" : "{\"name\":", tier->name);
    tl_draft_number(draft, ",\"rate\":", rules->tick_rate * TL_TICK_PARTS / (double)tier->period);
    tl_draft_number(draft, ",\"within\":", sqrt(tier->within_squared));
    tl_draft_number(draft, ",\"bytes\":", inspector->timeline.tier_rates[t]);
    tl_draft_say(draft, ",\"fallback\":%d}", tier->is_fallback);
  }
  tl_draft_say(draft, "]");
}

static void tell_kinds(const tl_schema *schema, tl_draft *draft) {
  tl_draft_say(draft, ",\"kinds\":[");
  for (uint32_t k = 0; k < schema->kinds.count; k++) {
    const tl_kind *kind = &schema->kinds.items[k];
    tl_draft_string(draft, k ? ",{\"name\":" : "{\"name\":", kind->name);
    tl_draft_say(draft, ",\"fields\":[");
    for (uint32_t f = 0; f < kind->fields.count; f++) tl_draft_string(draft, f ? "," : "", kind->fields.items[f].name);
    tl_draft_say(draft, "]}");
  }
  tl_draft_say(draft, "]");
}

static void tell_samples(const tl_inspector *inspector, tl_draft *draft) {
  const char *comma = "";
  tl_draft_say(draft, ",\"samples\":[");
  for (uint32_t k = 0; k < tl_host_world(inspector->host)->schema->kinds.count; k++)
    for (unsigned f = 0; f <= TL_FIELDS_MAX; f++) {
      double bits = inspector->kind_bits[k].of[f];
      if (bits >= 1) {
        tl_draft_say(draft, "%s[%u,%u,%lld]", comma, k, f, llround(bits));
        comma = ",";
      }
    }
  tl_draft_say(draft, "]");
}

/* Decisions that the game has taken stay in the ring until overwritten, so they can be read behind its head. */
static void tell_decisions(const tl_ring *conflicts, tl_draft *draft) {
  const char *comma = "";
  tl_draft_say(draft, ",\"decisions\":[");
  for (uint64_t back = 1; back <= CONFLICTS_TOLD && back <= conflicts->tail && back <= conflicts->capacity; back++) {
    const tl_conflict *conflict = tl_ring_at(conflicts, tl_conflict, conflicts->tail - back);
    if (!conflict->field) break;
    tl_draft_say(draft, "%s{\"entity\":\"%" PRId64 "\",\"heldBy\":%" PRIu64 ",\"writtenBy\":%" PRIu64, comma,
                 (int64_t)conflict->id, conflict->held_by, conflict->written_by);
    tl_draft_string(draft, ",\"field\":", conflict->field);
    tl_draft_number(draft, ",\"time\":", conflict->time);
    tl_draft_say(draft, ",\"strategy\":\"%s\",\"outcome\":\"%s\"}", conflict->strategy, conflict->outcome);
    comma = ",";
  }
  tl_draft_say(draft, "]");
}

static void tell_writes(const tl_write_totals *totals, tl_draft *draft) {
  tl_draft_say(draft, ",\"refusals\":{");
  for (int answer = TL_ANSWER_DONE + 1; answer < TL_ANSWERS; answer++)
    tl_draft_say(draft, "%s\"%s\":%" PRIu64, answer > TL_ANSWER_DONE + 1 ? "," : "", tl_answer_codes[answer],
                 totals->refusals[answer]);
  uint64_t conflicts = 0;
  for (int strategy = 0; strategy < TL_STRATEGIES; strategy++)
    for (int outcome = 0; outcome < TL_OUTCOMES; outcome++) conflicts += totals->outcomes[strategy][outcome];
  tl_draft_say(draft, "},\"conflicts\":%" PRIu64, conflicts);
  tell_decisions(&totals->conflicts, draft);
}

void tl_report_figures(tl_page *page, tl_draft *draft) {
  tl_host *host = page->inspector->host;
  const tl_host_stats *stats = tl_host_statistics(host);
  tl_draft_say(draft, "{\"type\":\"figures\",\"entities\":%" PRIu64 ",\"version\":%" PRIu64, stats->entities,
               tl_host_policy_version(host));
  tl_draft_number(draft, ",\"tickRate\":", tl_host_settings(host)->tick_rate);
  tl_draft_string(draft, ",\"policy\":", tl_host_settings(host)->policy);
  tl_draft_string(draft, ",\"error\":", stats->policy_error);
  tell_timeline(page, draft);
  tell_tiers(page->inspector, draft);
  tell_samples(page->inspector, draft);
  tell_writes(tl_server_write_totals(tl_host_server(host)), draft);
  if (!page->knows_kinds) tell_kinds(tl_host_world(host)->schema, draft);
  page->knows_kinds = true;
  if (page->clients_told != tl_probe_roster(host)) {
    tl_draft_say(draft, ",\"clients\":[");
    tl_probe_clients(host, draft);
    tl_draft_say(draft, "]");
  }
  page->clients_told = tl_probe_roster(host);
  tl_draft_say(draft, "}");
}

void tl_report_explanation(const tl_page *page, tl_draft *draft) {
  const tl_explanation *found;
  tl_error error;
  tl_draft_say(draft, "{\"type\":\"explanation\",\"entity\":\"%" PRId64 "\",\"client\":%" PRIu64, (int64_t)page->entity,
               page->client);
  if (tl_host_explain(page->inspector->host, page->entity, page->client, &found, &error) == TL_OK) {
    tl_draft_string(draft, ",\"text\":", found->text);
    tl_draft_string(draft, ",\"tier\":", found->tier);
    tl_draft_number(draft, ",\"bytes\":", found->bytes_per_second);
  } else {
    tl_draft_string(draft, ",\"failure\":", error.message);
  }
  tl_draft_say(draft, "}");
}
