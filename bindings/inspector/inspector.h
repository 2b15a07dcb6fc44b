/* The inspector's parts. Only probe.c reads the replicator's slots and sessions. */
#pragma once

#include "host/plugin.h"
#include "server/authority/authority.h"
#include "server/inspect.h"
#include "uv/channel/channel.h"

enum { TL_MOMENTS_KEPT = 600, TL_MARKS_KEPT = 64, TL_PAGES_MAX = 16, TL_INSPECTOR_TOKEN_SIZE = 32 };

/* A message under construction. Once memory has run out it takes no more, and must not be sent. */
typedef struct tl_draft {
  tl_memory memory;
  tl_bytes bytes;
  bool has_failed;
} tl_draft;

typedef struct tl_spread {
  double mean, most;
} tl_spread;

/* One second of the host's life. Bytes are a second's, and times a tick's. */
typedef struct tl_moment {
  double time, wire_bytes, state_bytes;
  tl_spread tick, rtt, loss;
  double game_seconds, policy_seconds; /* the second is negative if no page was open to have it timed */
} tl_moment;

/* A change of policy. */
typedef struct tl_mark {
  double time;
  uint64_t version;
  bool is_rollback;
} tl_mark;

typedef struct tl_timeline {
  tl_moment moments[TL_MOMENTS_KEPT];
  tl_mark marks[TL_MARKS_KEPT];
  uint64_t moment_count, mark_count; /* ever */
  uint64_t version, last_version;
  double tick_total, game_total; /* seconds */
  double tier_rates[TL_TIERS_MAX];

  /* The second under way, and the counts at its start. */
  tl_moment open;
  uint32_t ticks, timed_ticks, tier_ticks;
  uint64_t wire_bytes, state_bytes, tier_bytes[TL_TIERS_MAX];
} tl_timeline;

typedef struct tl_box {
  double low[2], high[2];
} tl_box;

typedef struct tl_page {
  struct tl_inspector *inspector;
  tl_channel *channel; /* NULL for a free place */
  tl_client_id client; /* whose view it shows */
  tl_id entity;        /* that it asks about */
  tl_box box;          /* the part of the world that it wants */
  uint64_t moments_told, marks_told, clients_told;
  int64_t view_due, world_due, explanation_due; /* ticks */
  bool knows_kinds;
} tl_page;

typedef struct tl_inspector {
  tl_host *host;
  tl_channel_server *server;
  char token[TL_INSPECTOR_TOKEN_SIZE + 1], url[TL_ADDRESS_TEXT_MAX + TL_INSPECTOR_TOKEN_SIZE + 16];
  tl_timeline timeline;
  tl_page pages[TL_PAGES_MAX];
  uint32_t page_count, turn;
  double credit, sample_credit; /* seconds that may be spent on feeding pages, and on sampling for them */
  double usual_tick;
  uint64_t random;
  tl_draft draft;
  tl_kind_bits kind_bits[];
} tl_inspector;

/* draft.c. Text that is not UTF-8 gets replacement characters. */
tl_draft *tl_draft_begin(tl_draft *draft);
void *tl_draft_room(tl_draft *draft, size_t size); /* past the end, which the caller moves; NULL when out of memory */
void tl_draft_add(tl_draft *draft, const void *bytes, size_t size);
TL_PRINTF(2) void tl_draft_say(tl_draft *draft, const char *format, ...);
void tl_draft_number(tl_draft *draft, const char *before, double number);
void tl_draft_string(tl_draft *draft, const char *before, const char *text); /* as JSON; NULL is null */
void tl_draft_label(tl_draft *draft, const char *before, const char *text);  /* as Prometheus quotes it */

/* timeline.c. The second returns whether the tick ended a moment. */
void tl_timeline_start(tl_timeline *timeline, tl_host *host);
bool tl_timeline_note(tl_timeline *timeline, tl_host *host, double game_seconds, bool times_policy);

/* pages.c */
extern const tl_channel_hooks tl_page_hooks;
void tl_pages_serve(tl_inspector *inspector);

/* report.c: JSON for a page */
void tl_report_figures(tl_page *page, tl_draft *draft);
void tl_report_explanation(const tl_page *page, tl_draft *draft);

/* metrics.c */
void tl_report_metrics(tl_inspector *inspector, tl_draft *draft);

/* probe.c */
void tl_probe_links(const tl_host *host, tl_spread *rtt, tl_spread *loss);
uint64_t tl_probe_roster(const tl_host *host); /* changes whenever a client comes or goes, and is never 0 */
void tl_probe_clients(const tl_host *host, tl_draft *draft);
void tl_probe_view(const tl_host *host, tl_client_id client, tl_draft *draft);
void tl_probe_world(const tl_host *host, const tl_box *box, tl_draft *draft);
