/* Chooses what goes in this tick's packets. When not all fits, priority is weight times time waited. */
#include "replicate/replicator.h"

/* More would push one another out of the cache. */
enum { WARMED_SLOTS_MAX = 1024 };

typedef struct choice {
  tl_replicator *replicator;
  const tl_session *session;
  int64_t bits, address_bits;
} choice;

void tl_session_warm_pending(const tl_replicator *replicator, const tl_session *session) {
  for (uint32_t first = 0; first < session->slots.count && first < WARMED_SLOTS_MAX; first += 64) {
    TL_EACH_BIT (bit, session->pending.items[first / 64]) {
      const tl_slot *slot = &session->slots.items[first + bit];
      tl_prefetch_key(tl_slot_key(replicator, slot));
      tl_prefetch_key(slot->acknowledged[0]);
    }
  }
}

/* The bits of records that so many wire bytes hold. */
static int64_t bits_in(const choice *c, int64_t bytes) {
  return 8 * (bytes - (1 + bytes / TL_PAYLOAD_MAX) * tl_session_overhead(c->replicator, c->session));
}

static bool add_record(choice *c, uint32_t slot, int64_t bits_max) {
  tl_record record;
  if (c->bits >= bits_max || !tl_record_encode(c->replicator, c->session, slot, &record)) return false;
  int64_t bits = c->bits + (int64_t)tl_record_width(&record) + c->address_bits;
  if (bits > bits_max || !tl_push(c->replicator->world->memory, &c->replicator->records, record)) return false;
  c->bits = bits;
  return true;
}

static bool add_all(choice *c, int64_t bits_max) {
  const tl_session *session = c->session;
  for (uint32_t first = 0; first < session->slots.count; first += 64) {
    TL_EACH_BIT (bit, session->pending.items[first / 64]) {
      uint32_t slot = first + (uint32_t)bit;
      if (!tl_slot_must_wait(c->replicator, session, &session->slots.items[slot]) && !add_record(c, slot, bits_max))
        return false;
    }
  }
  return true;
}

static void note_deferred(const tl_replicator *replicator, const tl_slot *slot, tl_head *head) {
  if (!slot->glides) return;
  int64_t lag = tl_min(replicator->world->tick - slot->waiting_since + 1, TL_LAG_MAX);
  head->lags[slot->sent_tier] =
      (uint32_t)tl_max(head->lagging >> slot->sent_tier & 1 ? head->lags[slot->sent_tier] : 0, lag);
  head->lagging |= 1U << slot->sent_tier;
}

static void rank_pending(const choice *c, bool will_send, tl_head *head) {
  tl_replicator *replicator = c->replicator;
  for (uint32_t first = 0; first < c->session->slots.count; first += 64) {
    TL_EACH_BIT (bit, c->session->pending.items[first / 64]) {
      const tl_slot *slot = &c->session->slots.items[first + bit];
      /* A leave is a few bits, and until it goes the client shows what it should not. */
      double weight = slot->state == TL_SLOT_LEAVING ? replicator->rules->heaviest
                                                     : tl_tier_at(replicator->rules, slot->tier)->weight;
      double priority = weight * (double)(replicator->world->tick - slot->waiting_since + 1);
      if (!will_send || tl_slot_must_wait(replicator, c->session, slot) ||
          !tl_heap_push(replicator->world->memory, &replicator->heap, -(int64_t)fmin(priority * 0x1p20, 0x1p62),
                        first + bit))
        note_deferred(replicator, slot, head);
    }
  }
}

/* Nothing overtakes the most urgent record, or a large one would never find room. */
static void add_most_urgent(choice *c, const tl_allowance *allowance, tl_head *head) {
  tl_heap *heap = &c->replicator->heap;
  rank_pending(c, allowance->bytes >= allowance->worthwhile, head);
  int64_t bits_max = bits_in(c, tl_max(allowance->bytes, allowance->indivisible));
  for (; heap->count && add_record(c, (uint32_t)heap->items[0].item, bits_max); bits_max = bits_in(c, allowance->bytes))
    tl_heap_pop(heap);
  for (; heap->count; heap->count--)
    note_deferred(c->replicator, &c->session->slots.items[heap->items[heap->count - 1].item], head);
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

bool tl_session_schedule(tl_replicator *replicator, tl_session *session, const tl_allowance *allowance, tl_head *head) {
  choice c = {replicator, session, 0, tl_bit_length(session->slots.count) + 2};
  replicator->records.count = 0;
  if (add_all(&c, bits_in(&c, allowance->bytes))) return true;
  replicator->records.count = 0, c.bits = 0;
  add_most_urgent(&c, allowance, head);
  sort_records(replicator);
  return false;
}
