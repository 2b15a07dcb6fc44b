/* Chooses the records for this tick's packets. When they do not all fit, a slot's priority is its tier's weight times
 * the time that it has waited. */
#include "server/send/records.h"

/* More slots than this would push one another out of the cache. */
enum { PREFETCHED_SLOTS_MAX = 1024 };

typedef struct selection {
  tl_worker *worker;
  const tl_server *server;
  tl_session *session;
  int64_t bits, address_bits;
} selection;

TL_CLONED void tl_session_prefetch_pending(const tl_session *session) {
  for (uint32_t first = 0; first < session->view.slots.count && first < PREFETCHED_SLOTS_MAX; first += 64) {
    const tl_slot *slots = session->view.slots.items + first;
    uint64_t pending = session->view.pending.items[first / 64], regular = session->view.regular.items[first / 64];
    TL_EACH_BIT (bit, pending) TL_PREFETCH(slots[bit].track);
    TL_EACH_BIT (bit, pending & ~regular) {
      tl_prefetch_keyframe(slots[bit].acknowledged[0]);
      if (slots[bit].acknowledged[1]) tl_prefetch_keyframe(slots[bit].acknowledged[1]);
    }
    TL_EACH_BIT (bit, pending & ~regular) tl_prefetch_keyframe(tl_slot_keyframe(&slots[bit]));
  }
}

/* How many bits of records fit in that many bytes on the wire. */
static int64_t bits_in(const selection *c, int64_t bytes) {
  return 8 * (bytes - (1 + bytes / TL_PAYLOAD_MAX) * tl_session_overhead(c->server, c->session));
}

static bool add_record(selection *c, uint32_t slot, int64_t bits_max) {
  tl_record record;
  if (c->bits >= bits_max || !tl_record_encode(c->worker, c->session, slot, &record)) return false;
  int64_t bits = c->bits + tl_record_width(&record) + c->address_bits;
  if (bits > bits_max || !tl_push(c->server->world->memory, &c->worker->records, record)) return false;
  c->bits = bits;
  tl_bit_set(c->worker->chosen.items, slot);
  return true;
}

static bool add_word_slowly(selection *c, uint32_t first, uint64_t slots, int64_t bits_max) {
  TL_EACH_BIT (bit, slots) {
    uint32_t slot = first + (uint32_t)bit;
    if (!tl_slot_must_wait(c->server, c->session, tl_slot_at(c->session, slot)) && !add_record(c, slot, bits_max))
      return false;
  }
  return true;
}

/* The fast path, for 64 slots. Nearly every record is a regular slot's, which its track has encoded. */
TL_INLINE bool add_word(selection *c, uint32_t first, uint64_t pending, tl_horizon horizon, int64_t bits_max) {
  tl_worker *worker = c->worker;
  if (!tl_reserve(c->server->world->memory, &worker->records, worker->records.count + 64)) return false;
  const tl_slot *slots = c->session->view.slots.items + first;
  const int64_t tick = c->server->world->tick, since = tl_horizon_at(horizon, first);
  const uint64_t regular = c->session->view.regular.items[first / 64];
  tl_record *start = worker->records.items + worker->records.count, *record = start;
  uint64_t bits = 0, own = pending & ~regular;
  if (since != tl_horizon_at(horizon, first + 63)) own = pending;
  TL_EACH_BIT (bit, own)
    if (slots[bit].is_withheld) return add_word_slowly(c, first, pending, bits_max);
  for (uint64_t left = pending; left; left &= left - 1, record++) {
    uint64_t bit = tl_lowest_bit(left);
    if (TL_UNLIKELY(own >> bit & 1)) continue;
    if (TL_LIKELY(tl_record_share(&slots[bit], first + (uint32_t)bit, since, tick, record)))
      bits += record->encoded.bits + tl_difference_overhead(record->age);
    else
      own |= TL_BIT(bit);
  }
  uint64_t unshared = own & regular;
  if (unshared) tl_slots_prefetch_logs(c->session, (tl_mask_word){unshared, first / 64}, horizon.since);
  TL_EACH_BIT (bit, own) {
    tl_record *place = start + tl_count_bits(tl_low_bits(pending, (unsigned)bit));
    if (!tl_record_encode(worker, c->session, first + (uint32_t)bit, place)) return false;
    bits += tl_record_width(place);
  }
  worker->records.count += (uint32_t)(record - start);
  worker->chosen.items[first / 64] = pending;
  c->bits += (int64_t)bits + (record - start) * c->address_bits;
  return c->bits <= bits_max;
}

TL_CLONED static bool add_all(selection *c, int64_t bits_max) {
  const tl_session *session = c->session;
  bool is_slow = session->player.sink->encode || session->view.ended_ids.count;
  tl_horizon horizon = tl_session_horizon(session);
  for (uint32_t first = 0; first < session->view.slots.count; first += 64) {
    uint64_t pending = session->view.pending.items[first / 64];
    c->worker->chosen.items[first / 64] = 0;
    if (pending && !(is_slow || c->bits >= bits_max ? add_word_slowly(c, first, pending, bits_max)
                                                    : add_word(c, first, pending, horizon, bits_max)))
      return false;
  }
  return true;
}

static void note_deferred(const tl_server *server, const tl_slot *slot, tl_head *head) {
  if (!slot->glides) return;
  int64_t lag = tl_min(tl_slot_waited(slot, server->world->tick), TL_LAG_MAX);
  head->lags[slot->sent_tier] =
      (uint32_t)tl_max(head->lagging >> slot->sent_tier & 1 ? head->lags[slot->sent_tier] : 0, lag);
  head->lagging |= 1U << slot->sent_tier;
}

static void rank_pending(const selection *c, bool will_send, tl_head *head) {
  const tl_server *server = c->server;
  for (uint32_t first = 0; first < c->session->view.slots.count; first += 64) {
    TL_EACH_BIT (bit, c->session->view.pending.items[first / 64]) {
      const tl_slot *slot = tl_slot_at(c->session, first + bit);
      if (slot->state == TL_SLOT_DYING && tl_slot_expire(server, c->session, first + (uint32_t)bit)) continue;
      /* A leave is a few bits, and until it goes the client shows what it should not. */
      double weight = slot->state != TL_SLOT_VIEWED && slot->was_sent ? server->rules->max_weight
                                                                      : tl_tier_at(server->rules, slot->tier)->weight;
      double priority = weight * (double)(tl_slot_waited(slot, server->world->tick));
      if (!will_send || tl_slot_must_wait(server, c->session, slot) ||
          !tl_heap_push(server->world->memory, &c->worker->heap, -(int64_t)fmin(priority * 0x1p20, 0x1p62),
                        first + bit))
        note_deferred(server, slot, head);
    }
  }
}

/* Nothing overtakes the most urgent record, or a large one would never find room. */
static void add_most_urgent(selection *c, const tl_allowance *allowance, tl_head *head) {
  tl_heap *heap = &c->worker->heap;
  rank_pending(c, allowance->bytes >= allowance->worthwhile, head);
  int64_t bits_max = bits_in(c, tl_max(allowance->bytes, allowance->indivisible));
  for (; heap->count && add_record(c, (uint32_t)heap->items[0].item, bits_max); bits_max = bits_in(c, allowance->bytes))
    tl_heap_pop(heap);
  for (; heap->count; heap->count--)
    note_deferred(c->server, tl_slot_at(c->session, heap->items[heap->count - 1].item), head);
}

/* Sorts by slot. The heap has room, as it has just held all of these. A copy goes behind the records. */
static void sort_records(tl_worker *worker) {
  tl_memory *memory = worker->server->world->memory;
  uint32_t count = worker->records.count;
  if (!count || !tl_reserve(memory, &worker->records, 2 * (size_t)count)) {
    worker->records.count = 0;
    return;
  }
  tl_record *records = worker->records.items;
  memcpy(records + count, records, count * sizeof *records);
  for (uint32_t i = 0; i < count; i++) tl_heap_push(memory, &worker->heap, records[i].slot, i);
  for (uint32_t i = 0; i < count; i++) records[i] = records[count + tl_heap_pop(&worker->heap).item];
}

bool tl_session_schedule(tl_worker *worker, tl_session *session, const tl_allowance *allowance, tl_head *head) {
  selection c = {worker, worker->server, session, 0, tl_bit_length(session->view.slots.count) + 2};
  TL_ASSERT(!worker->heap.count);
  worker->records.count = 0;
  if (!tl_reserve(worker->server->world->memory, &worker->chosen, session->view.pages.count)) return false;
  if (add_all(&c, bits_in(&c, allowance->bytes))) return true;
  worker->records.count = 0;
  if (allowance->datagrams <= 0) return false;
  memset(worker->chosen.items, 0, session->view.pages.count * sizeof *worker->chosen.items);
  c.bits = 0;
  add_most_urgent(&c, allowance, head);
  sort_records(worker);
  return false;
}
