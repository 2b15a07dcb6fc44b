#include "inspector/pages.h"

/* The budget is this share of a tick's time. A small world's ticks are too short for that to be enough, so it also gets
 * a share of real time. */
#define TICK_SHARE 0.06
#define SMALL_WORLD_SHARE 0.01
#define SAMPLES_SHARE 0.15 /* of the budget */
#define SAVED_SECONDS_MAX 0.002
#define USUAL_TICK_GROWTH 1.1
#define SAMPLE_DECAY 0.75 /* how much of the sampled bits still counts a second later */

/* The least time between two messages of each type. */
#define VIEW_SECONDS 0.05
#define WORLD_SECONDS 0.2
#define EXPLANATION_SECONDS 0.25

enum { SMALL_WORLD = 5000, TICKS_PER_SAMPLE = 4 };

static void scale_bits(tl_pages *self, double factor) {
  for (uint32_t k = 0; k < tl_host_world(self->timeline->host)->schema->kinds.count; k++)
    for (unsigned f = 0; f <= TL_FIELDS_MAX; f++) self->bits[k].of[f] *= factor;
}

tl_page *tl_pages_add(tl_pages *self, tl_channel *channel) {
  for (tl_page *page = self->items; page < self->items + TL_PAGES_MAX; page++) {
    if (page->channel) continue;
    if (!self->count++) scale_bits(self, 0);
    *page = (tl_page){.owner = self, .channel = channel};
    tl_channel_settle(channel);
    return page;
  }
  return NULL;
}

void tl_page_receive(void *context, const uint8_t *bytes, size_t size) {
  tl_page *page = context;
  if (size != sizeof page->request) return;
  tl_page_request old = page->request;
  memcpy(&page->request, bytes, size);
  if (old.client != page->request.client || old.entity != page->request.entity) page->explanation_due = 0;
  page->world_due = 0;
}

void tl_page_remove(void *context, tl_channel_fault fault, const char *cause) {
  (void)fault, (void)cause;
  tl_page *page = context;
  TL_ASSERT(page->channel && page->owner->count);
  page->channel = NULL;
  page->owner->count--;
}

/* Sends what has been written, unless memory ran out, and empties the writer for the next message. */
static void send_message(const tl_page *page, tl_json_writer *writer) {
  if (!writer->has_failed) tl_channel_send(page->channel, writer->out->items, writer->out->count);
  writer->out->count = 0;
  writer->has_failed = false;
}

static void update_page(tl_pages *self, tl_page *page, const tl_world *world) {
  const tl_timeline *timeline = self->timeline;
  tl_json_writer out = {.memory = &self->memory, .out = &self->message};
  double tick_rate = tl_host_settings(timeline->host)->tick_rate;
  if (page->sent.summary_count != timeline->summary_count || page->sent.change_count != timeline->change_count ||
      !page->sent.has_kinds) {
    tl_put_page_status(&out, timeline, self->bits, page->request.client, &page->sent);
    send_message(page, &out);
  }
  if (page->request.entity && world->tick >= page->explanation_due) {
    tl_put_page_explanation(&out, timeline->host, &page->request);
    send_message(page, &out);
    page->explanation_due = world->tick + llround(EXPLANATION_SECONDS * tick_rate);
  }
  if (world->tick >= page->world_due) {
    tl_put_page_world(&out, world, &page->request.area);
    send_message(page, &out);
    page->world_due = world->tick + llround(WORLD_SECONDS * tick_rate);
  }
  tl_put_page_view(&out, timeline->host, page->request.client);
  send_message(page, &out);
  page->view_due = world->tick + llround(VIEW_SECONDS * tick_rate);
  tl_channel_flush(page->channel);
}

static tl_page *next_page_due(tl_pages *self, int64_t tick) {
  for (size_t i = 0; i < TL_PAGES_MAX; i++) {
    tl_page *page = &self->items[++self->turn % TL_PAGES_MAX];
    if (page->channel && tick >= page->view_due && !tl_channel_backlog(page->channel)) return page;
  }
  return NULL;
}

/* The budget is charged this thread's CPU time, not real time: sending wakes the browser, which may take the CPU. */
void tl_pages_update(tl_pages *self, bool is_new_second) {
  const tl_host *host = self->timeline->host;
  const tl_world *world = tl_host_world(host);
  if (is_new_second) scale_bits(self, SAMPLE_DECAY);

  /* A tick that waited for the CPU looks long, and must not earn more budget for that. */
  double longest = self->usual_tick_seconds * USUAL_TICK_GROWTH + 1e-6;
  self->usual_tick_seconds = fmin(tl_host_counters(host)->tick_seconds, longest);
  double earned = TICK_SHARE * self->usual_tick_seconds;
  if (world->live_count < SMALL_WORLD) earned += SMALL_WORLD_SHARE / tl_host_settings(host)->tick_rate;
  self->budget = fmin(self->budget + earned * (1 - SAMPLES_SHARE), SAVED_SECONDS_MAX);
  self->sample_budget = fmin(self->sample_budget + earned * SAMPLES_SHARE, SAVED_SECONDS_MAX);

  /* Ticks are sampled at random, since a regular step could coincide with a tier's period. Sampling has a budget of
   * its own, so that it never starves the pages. */
  self->random = self->random * 6364136223846793005U + 1442695040888963407U;
  if (self->sample_budget > 0 && (self->random >> 56) % TICKS_PER_SAMPLE == 0) {
    double start = tl_thread_seconds();
    tl_server_sample_bits(tl_host_server(host), self->random >> 16, self->bits);
    self->sample_budget -= tl_thread_seconds() - start;
  }
  tl_page *page = self->budget > 0 ? next_page_due(self, world->tick) : NULL;
  if (!page) return;
  double start = tl_thread_seconds();
  update_page(self, page, world);
  self->budget -= tl_thread_seconds() - start;
}
