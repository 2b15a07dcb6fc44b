/* The inspector's open pages, each on a WebSocket. They are updated out of a time budget that is a share of what the
 * ticks take, so that watching a host barely slows it. When the budget is short, the pages update less often. */
#pragma once

#include "inspector/messages.h"
#include "uv/channel/channel.h"

enum { TL_PAGES_MAX = 16 };

typedef struct tl_page {
  struct tl_pages *owner;
  tl_channel *channel; /* NULL if this entry is free */
  tl_page_request request;
  tl_page_progress sent;
  int64_t view_due, world_due, explanation_due; /* the tick on which each message is next sent */
} tl_page;

typedef struct tl_pages {
  const tl_timeline *timeline;
  tl_kind_bits *bits; /* by kind: a running estimate of what its fields cost to send */
  tl_page items[TL_PAGES_MAX];
  uint32_t count, turn;
  double budget, sample_budget; /* seconds that may now be spent on updating pages, and on sampling `bits` */
  double usual_tick_seconds;
  uint64_t random;
  tl_memory memory;
  tl_bytes message; /* reused for each */
} tl_pages;

/* A channel's hooks. tl_pages_add gives NULL if too many pages are open. */
tl_page *tl_pages_add(tl_pages *pages, tl_channel *channel);
void tl_page_receive(void *page, const uint8_t *bytes, size_t size);
void tl_page_remove(void *page, tl_channel_fault fault, const char *cause);

/* Call after each tick while any page is open. It updates at most one page. */
void tl_pages_update(tl_pages *pages, bool is_new_second);
