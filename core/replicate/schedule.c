/* Chooses what goes in this tick's packets. When not all fits, priority is weight times time waited. */
#include "replicate/replicator.h"

/* Allowed for a record's slot number. */
enum { ADDRESS_BITS = 8 };
/* More would push one another out of the cache. */
enum { WARMED_SLOTS_MAX = 1024 };

void tl_session_warm_pending(const tl_replicator *replicator, const tl_session *session) {
  for (uint32_t first = 0; first < session->slots.count && first < WARMED_SLOTS_MAX; first += 64) {
    TL_EACH_BIT (bit, session->pending.items[first / 64]) {
      const tl_slot *slot = &session->slots.items[first + bit];
      tl_prefetch_key(tl_slot_key(replicator, slot));
      tl_prefetch_key(slot->acknowledged[0]);
    }
  }
}

static bool add_record(tl_replicator *replicator, const tl_session *session, uint32_t slot, int64_t *bits_left) {
  if (tl_slot_must_wait(replicator, session, &session->slots.items[slot])) return true;
  tl_record record;
  if (!tl_record_encode(replicator, session, slot, &record)) return false;
  *bits_left -= (int64_t)tl_record_width(&record) + ADDRESS_BITS;
  return tl_push(replicator->world->memory, &replicator->records, record);
}

static bool add_all(tl_replicator *replicator, const tl_session *session, int64_t bits_left) {
  for (uint32_t first = 0; first < session->slots.count; first += 64) {
    TL_EACH_BIT (bit, session->pending.items[first / 64])
      if (bits_left <= 0 || !add_record(replicator, session, first + (uint32_t)bit, &bits_left)) return false;
  }
  return true;
}

static void note_deferred(const tl_replicator *replicator, const tl_slot *slot, tl_head *head) {
  if (!slot->glides) return;
  unsigned tier = slot->sent ? slot->sent->tier : slot->tier;
  int64_t lag = tl_min(replicator->world->tick - slot->waiting_since + 1, TL_LAG_MAX);
  head->lags[tier] = (uint32_t)tl_max(head->lagging >> tier & 1 ? head->lags[tier] : 0, lag);
  head->lagging |= 1U << tier;
}

static void add_most_urgent(tl_replicator *replicator, const tl_session *session, int64_t bits_left, tl_head *head) {
  tl_memory *memory = replicator->world->memory;
  tl_heap *heap = &replicator->heap;
  for (uint32_t first = 0; first < session->slots.count; first += 64) {
    TL_EACH_BIT (bit, session->pending.items[first / 64]) {
      const tl_slot *slot = &session->slots.items[first + bit];
      double priority = tl_tier_at(replicator->rules, slot->tier)->weight *
                        (double)(replicator->world->tick - slot->waiting_since + 1);
      tl_heap_push(memory, heap, -(int64_t)fmin(priority * 1024, 0x1p62), first + bit);
    }
  }
  while (heap->count && bits_left > 0 && add_record(replicator, session, (uint32_t)heap->items[0].item, &bits_left))
    tl_heap_pop(heap);
  for (; heap->count; heap->count--)
    note_deferred(replicator, &session->slots.items[heap->items[heap->count - 1].item], head);
}

/* The heap has room, as it held all of these a moment ago. The sorted copy is built behind the original. */
static void sort_records(tl_replicator *replicator) {
  tl_memory *memory = replicator->world->memory;
  uint32_t count = replicator->records.count;
  if (!count || !tl_reserve(memory, &replicator->records, 2 * (size_t)count)) {
    replicator->records.count = 0;
    return;
  }
  tl_record *records = replicator->records.items;
  memcpy(records + count, records, count * sizeof *records);
  for (uint32_t i = 0; i < count; i++) tl_heap_push(memory, &replicator->heap, records[i].slot, i);
  for (uint32_t i = 0; i < count; i++) records[i] = records[count + tl_heap_pop(&replicator->heap).item];
}

void tl_session_schedule(tl_replicator *replicator, tl_session *session, size_t bytes, tl_head *head) {
  replicator->records.count = 0;
  if (add_all(replicator, session, (int64_t)bytes * 8)) return;
  replicator->records.count = 0;
  add_most_urgent(replicator, session, (int64_t)bytes * 8, head);
  sort_records(replicator);
}
