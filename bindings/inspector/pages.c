/* Feeds the open pages, out of an allowance that is a share of what the ticks take. When that is short, the pages
 * update less often. */
#include "inspector/inspector.h"

#define TICK_SHARE 0.06
/* A small world's ticks are too short to take a share of, so it also gets this part of each second. */
#define SMALL_WORLD_SHARE 0.01
#define SAMPLES_SHARE 0.15 /* of the allowance */
#define USUAL_TICK_GROWTH 1.1
#define SAVED_SECONDS_MAX 0.002
#define VIEW_SECONDS 0.05
#define WORLD_SECONDS 0.2
#define EXPLANATION_SECONDS 0.25

enum { SMALL_WORLD = 5000, TICKS_PER_SAMPLE = 4 };

/* All that a page can say. */
typedef struct wish {
  tl_client_id client;
  tl_id entity;
  tl_box box;
} wish;

static void *open_page(void *context, tl_channel *channel, const tl_address *remote) {
  (void)remote;
  tl_inspector *inspector = context;
  for (tl_page *page = inspector->pages; page < inspector->pages + TL_PAGES_MAX; page++) {
    if (page->channel) continue;
    if (!inspector->page_count++)
      memset(inspector->kind_bits, 0, tl_host_world(inspector->host)->schema->kinds.count * sizeof(tl_kind_bits));
    *page = (tl_page){.inspector = inspector, .channel = channel};
    tl_channel_settle(channel);
    return page;
  }
  return NULL;
}

static void take_wish(void *owner, const uint8_t *bytes, size_t size) {
  tl_page *page = owner;
  wish given;
  if (size != sizeof given) return;
  memcpy(&given, bytes, size);
  if (given.client != page->client || given.entity != page->entity) page->explanation_due = 0;
  page->client = given.client;
  page->entity = given.entity;
  page->box = given.box;
  page->world_due = 0;
}

static void close_page(void *owner, tl_channel_fault fault, const char *cause) {
  (void)fault, (void)cause;
  tl_page *page = owner;
  page->channel = NULL;
  page->inspector->page_count--;
}

const tl_channel_hooks tl_page_hooks = {.opened = open_page, .message = take_wish, .closed = close_page};

static void send_draft(const tl_page *page, tl_draft *draft) {
  if (!draft->has_failed) tl_channel_send(page->channel, draft->bytes.items, draft->bytes.count);
  tl_draft_begin(draft);
}

static int64_t ticks_in(const tl_host *host, double seconds) {
  return llround(seconds * tl_host_settings(host)->tick_rate);
}

static void feed(tl_page *page) {
  tl_inspector *inspector = page->inspector;
  const tl_host *host = inspector->host;
  const tl_timeline *timeline = &inspector->timeline;
  tl_draft *draft = tl_draft_begin(&inspector->draft);
  int64_t tick = tl_host_world(host)->tick;
  if (page->moments_told != timeline->moment_count || page->marks_told != timeline->mark_count || !page->knows_kinds)
    tl_report_figures(page, draft), send_draft(page, draft);
  if (page->entity && tick >= page->explanation_due) {
    tl_report_explanation(page, draft);
    send_draft(page, draft);
    page->explanation_due = tick + ticks_in(host, EXPLANATION_SECONDS);
  }
  if (tick >= page->world_due) {
    tl_probe_world(host, &page->box, draft);
    send_draft(page, draft);
    page->world_due = tick + ticks_in(host, WORLD_SECONDS);
  }
  tl_probe_view(host, page->client, draft);
  send_draft(page, draft);
  page->view_due = tick + ticks_in(host, VIEW_SECONDS);
  tl_channel_flush(page->channel);
}

static tl_page *next_page_due(tl_inspector *inspector) {
  for (size_t i = 0; i < TL_PAGES_MAX; i++) {
    tl_page *page = &inspector->pages[++inspector->turn % TL_PAGES_MAX];
    if (page->channel && tl_host_world(inspector->host)->tick >= page->view_due && !tl_channel_backlog(page->channel))
      return page;
  }
  return NULL;
}

/* Sending wakes the browser, which may take the processor; that is not the inspector's time. */
void tl_pages_serve(tl_inspector *inspector) {
  const tl_host *host = inspector->host;
  /* A tick that waited for the processor looks long, and must earn no more for it. */
  inspector->usual_tick = fmin(tl_host_counters(host)->tick_seconds, inspector->usual_tick * USUAL_TICK_GROWTH + 1e-6);
  double earned = TICK_SHARE * inspector->usual_tick;
  if (tl_host_world(host)->live_count < SMALL_WORLD) earned += SMALL_WORLD_SHARE / tl_host_settings(host)->tick_rate;
  inspector->credit = fmin(inspector->credit + earned * (1 - SAMPLES_SHARE), SAVED_SECONDS_MAX);
  inspector->sample_credit = fmin(inspector->sample_credit + earned * SAMPLES_SHARE, SAVED_SECONDS_MAX);

  /* Ticks are sampled at random, as a regular step could fall in with a tier's period. Samples have an allowance of
   * their own, so that they never starve the pages. */
  inspector->random = inspector->random * 6364136223846793005U + 1442695040888963407U;
  if (inspector->sample_credit > 0 && (inspector->random >> 56) % TICKS_PER_SAMPLE == 0) {
    double start = tl_thread_seconds();
    tl_server_sample_bits(tl_host_server(host), inspector->random >> 16, inspector->kind_bits);
    inspector->sample_credit -= tl_thread_seconds() - start;
  }
  tl_page *page = inspector->credit > 0 ? next_page_due(inspector) : NULL;
  if (!page) return;
  double start = tl_thread_seconds();
  feed(page);
  inspector->credit -= tl_thread_seconds() - start;
}
