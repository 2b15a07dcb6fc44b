/* Packs records into a packet's body, and notes them as in flight. */
#include "server/send/records.h"

/* With fewer records that step, an earlier packet's slots would not repay the bits that name it. */
enum { SET_STEPS_MIN = 8, SET_HEAD_BITS = 16 };

/* The set of the newest packet that the client has taken, a whole number of cycles ago; or NULL. */
static const tl_slot_set *earlier_set(const tl_server *server, const tl_session *session, int64_t sequence) {
  for (int64_t at = session->link.acknowledged; at > 0 && at >= sequence - TL_SLOT_SETS; at--) {
    const tl_sent_set *sent = &session->link.flights.sets[at % TL_SLOT_SETS];
    if (sent->set.sequence == at && (uint32_t)(server->world->tick - sent->tick) % (uint32_t)server->rules->cycle == 0)
      return &sent->set;
  }
  return NULL;
}

/* Keeps the slots of a packet, and names them by an earlier packet's if few differ. */
TL_INLINE void try_earlier_set(const tl_worker *worker, tl_session *session, const tl_record *records, uint32_t count,
                               int64_t sequence, tl_records_head *head, uint64_t changes[TL_SET_WORDS]) {
  const tl_server *server = worker->server;
  tl_flights *flights = &session->link.flights;
  if (!flights->sets && !(flights->sets = tl_allocate(server->world->memory, TL_SLOT_SETS * sizeof *flights->sets)))
    return;
  tl_slot_set set = {sequence, {0}};
  for (uint32_t word = 0; word <= records[count - 1].slot / 64; word++) set.slots[word] = worker->chosen.items[word];
  const tl_slot_set *earlier = earlier_set(server, session, sequence);
  uint32_t changed = 0, span = 0;
  for (uint32_t word = 0; earlier && word < TL_SET_WORDS; word++) {
    changed += tl_count_bits(changes[word] = set.slots[word] ^ earlier->slots[word]);
    if (changes[word]) span = 64 * word + tl_bit_length(changes[word]);
  }
  unsigned order = changed ? (unsigned)tl_min(tl_gap_order(span, changed), 7) : 0;
  uint32_t usual_bits = count * (1 + head->order) + ((records[count - 1].slot + 1 - count) >> head->order);
  if (earlier && SET_HEAD_BITS + changed * (1 + order) + (span >> order) < usual_bits)
    head->order = order, head->back = (unsigned)(sequence - earlier->sequence), head->changes = changed;
  flights->sets[sequence % TL_SLOT_SETS] = (tl_sent_set){server->world->tick, set};
}

/* Chooses and writes the head of a body. */
TL_INLINE tl_records_head put_head(const tl_worker *worker, tl_session *session, const tl_record *records,
                                   uint32_t count, int64_t sequence, tl_writer *writer) {
  uint32_t shapes = TL_SHAPE_PLAIN, ages = 0, one_tick_old = 0, stepping = 0;
  uint64_t bits = writer->bits;
  for (const tl_record *record = records; record != records + count; record++) {
    shapes &= record->encoded.shape;
    ages |= record->age;
    one_tick_old += record->age == 1;
    stepping += record->encoded.shape & TL_SHAPE_STEPS;
    bits += record->encoded.bits;
  }
  /* Stating an age takes 5 bits more. */
  bool has_ages = 5 * one_tick_old > count;
  uint32_t end = records[count - 1].slot + 1;
  tl_records_head head = {tl_gap_order(end - (records->slot > TL_SET_SLOTS ? records->slot : 0), count),
                          .is_all_plain = shapes && ages <= has_ages, .has_ages = has_ages};
  /* A packet that starts from a set must have room for all its records, with the longest heads and gaps. */
  uint64_t changes[TL_SET_WORDS] = {0};
  bits += SET_HEAD_BITS + 2 * TL_SET_SLOTS + (uint64_t)count * (ages > 1 ? 7 + 2 * tl_bit_length(ages) : 6);
  if (stepping >= SET_STEPS_MIN && end <= TL_SET_SLOTS && bits <= (uint64_t)8 * TL_PAYLOAD_MAX)
    try_earlier_set(worker, session, records, count, sequence, &head, changes);
  tl_code_records_head(TL_WRITING(writer), head);
  for (uint32_t word = 0, next = 0; head.changes && word < TL_SET_WORDS; word++)
    TL_EACH_BIT (bit, changes[word]) {
      tl_gap_write(writer, head.order, 64 * word + (uint32_t)bit - next);
      next = 64 * word + (uint32_t)bit + 1;
    }
  return head;
}

TL_INLINE bool is_in_word(const tl_record *record) {
  return record->encoded.shape & TL_SHAPE_DIFFERENCE && record->encoded.bits <= TL_WORD_BITS;
}

TL_INLINE size_t put_record(tl_writer writer, tl_records_head head, uint32_t gap, const tl_record *record,
                            const uint8_t *arena) {
  if (!head.back) tl_gap_write(&writer, head.order, gap);
  if (record->encoded.shape & TL_SHAPE_DIFFERENCE)
    tl_difference_head_write(&writer, head, record->encoded.shape & TL_SHAPE_PLAIN, record->age);
  tl_put_stream(&writer, is_in_word(record) ? (const uint8_t *)&record->encoded.word : arena + record->encoded.offset,
                record->encoded.bits);
  return writer.bits;
}

/* Only an entry that is the one in flight can be followed, or the client might hold another. */
static void note_entry(tl_worker *worker, tl_session *session, tl_slot *slot, const tl_record *record) {
  const tl_server *server = worker->server;
  if (!slot->was_sent && session->view.ended_ids.count) tl_slot_note_entry(server, session, record->slot);
  slot->restates = false;
  if (slot->acknowledged[0] || slot->state != TL_SLOT_VIEWED) return;
  tl_keyframe_release(&worker->track_worker, slot->acknowledged[1]);
  bool may_follow = record->keyframe && !slot->sent && !tl_cold_at(session, record->slot)->was_kept;
  slot->acknowledged[1] = may_follow ? tl_keyframe_retain(&worker->track_worker, record->keyframe) : NULL;
  /* A client draws a new entity only once the next tick has come. */
  session->view.is_urgent |= server->world->entities.items[slot->entity].born == server->world->tick;
}

/* Notes the record of a slot that is not regular as in flight. */
TL_INLINE void note_own(tl_worker *worker, tl_session *session, const tl_record *record, int64_t sequence) {
  tl_flights *flights = &session->link.flights;
  tl_slot *slot = tl_slot_at(session, record->slot);
  tl_keyframe *keyframe = record->keyframe;
  TL_ASSERT(flights->records.tail - flights->records.head < flights->records.capacity);
  *tl_ring_at(&flights->records, tl_sent_record, flights->records.tail++) = (tl_sent_record){
      keyframe ? tl_keyframe_retain(&worker->track_worker, keyframe) : NULL, record->slot,
      slot->state != TL_SLOT_VIEWED, record->encoded.shape & TL_SHAPE_FOLLOW, slot->absolutes_owed > 0};
  bool is_whole = !(record->encoded.shape & (TL_SHAPE_DIFFERENCE | TL_SHAPE_FOLLOW));
  if (is_whole) note_entry(worker, session, slot, record);
  if (is_whole || !slot->is_in_run || slot->sent->newer != keyframe ||
      tl_keyframe_replaced(slot->sent) <= flights->clear_tick)
    slot->run_from = (uint32_t)sequence;
  slot->is_in_run = slot->state == TL_SLOT_VIEWED && slot->track->oldest;
  slot->was_sent = true;
}

TL_INLINE void note_regular(tl_flights *flights, tl_flight *flight, tl_mask_word word) {
  if (!word.slots) return;
  TL_ASSERT(flights->words.tail - flights->words.head < flights->words.capacity);
  *tl_ring_at(&flights->words, tl_mask_word, flights->words.tail++) = word;
  flight->word_count++;
  flight->regular_count += tl_count_bits(word.slots);
}

/* Takes a packet's slots off the pending list, and notes it as in flight. */
TL_INLINE void note_flight(tl_worker *worker, tl_session *session, uint32_t first, uint32_t count, tl_flight flight) {
  tl_flights *flights = &session->link.flights;
  flight.first_word = flights->words.tail;
  for (uint32_t word = first / 64; 64 * word < flight.end_slot; word++) {
    uint64_t slots = worker->chosen.items[word];
    if (word == flight.end_slot / 64) slots = tl_low_bits(slots, flight.end_slot % 64);
    worker->chosen.items[word] ^= slots;
    session->view.pending.items[word] &= ~slots;
    note_regular(flights, &flight, (tl_mask_word){slots & session->view.regular.items[word], word});
  }
  flight.record_count = count - flight.regular_count;
  flights->sent_tick = flight.tick;
  flights->regular_count += flight.regular_count;
  *tl_ring_at(&flights->packets, tl_flight, flights->packets.tail++) = flight;
}

/* One packet's body, as it is written. */
typedef struct packing {
  tl_worker *worker;
  tl_session *session;
  tl_writer writer;
  tl_records_head head;
  int64_t sequence;
  uint32_t tick, next_slot;
  uint32_t gliding; /* how many more slots glide than before */
  unsigned epoch_shift;
  uint64_t apart;
} packing;

/* Notes a record of that many bits as its slot's last. */
TL_INLINE void note_sent(packing *p, tl_slot *slot, const tl_record *record, uint32_t bits) {
  slot->sent = record->keyframe;
  slot->last_sequence = (uint32_t)p->sequence;
  tl_slot_count_sent(slot, bits, p->tick, p->epoch_shift);
  p->worker->counts.tier_bits[slot->tier] += bits;
  p->next_slot = record->slot + 1;
}

TL_INLINE void note_update(packing *p, tl_slot *slot, const tl_record *record) {
  p->gliding += (uint32_t)record->encoded.glides - slot->glides;
  slot->sent_tier = record->encoded.tier;
  slot->glides = record->encoded.glides;
}

/* The fast path. It stops at a record that is not a short shared one, or when the packet is nearly full. */
TL_INLINE const tl_record *pack_shared(packing *shared, const tl_record *record, const tl_record *end, bool has_gaps) {
  packing p = *shared;
  tl_slot *slots = p.session->view.slots.items;
  p.head.back = !has_gaps;
  for (; record != end && record->encoded.shape & TL_SHAPE_SHARED; record++) {
    size_t start = p.writer.bits;
    if (TL_UNLIKELY(start > (size_t)8 * TL_PAYLOAD_MAX - TL_WORD_BITS) ||
        !tl_short_difference_write(&p.writer, p.head, record->slot - p.next_slot,
                                   record->encoded.shape & TL_SHAPE_PLAIN, record->age, record->encoded.word,
                                   record->encoded.bits))
      break;
    tl_slot *slot = &slots[record->slot];
    p.worker->counts.tier_updates[slot->tier]++;
    note_sent(&p, slot, record, (uint32_t)(p.writer.bits - start));
    note_update(&p, slot, record);
  }
  shared->writer.bits = p.writer.bits, shared->next_slot = p.next_slot, shared->gliding = p.gliding;
  return record;
}

/* False if it does not fit. The first record always goes, for the outbox has room past the end of a datagram. */
TL_CLONED TL_NOINLINE static bool pack_any(packing *p, const tl_record *record, bool is_first) {
  TL_ASSERT(record->slot >= p->next_slot);
  size_t start = p->writer.bits;
  uint32_t gap = record->slot - p->next_slot;
  if (!is_in_word(record) ||
      !tl_short_difference_write(&p->writer, p->head, gap, record->encoded.shape & TL_SHAPE_PLAIN, record->age,
                                 record->encoded.word, record->encoded.bits))
    p->writer.bits = put_record(p->writer, p->head, gap, record, p->worker->arena.items);
  if (p->writer.bits > (size_t)8 * TL_PAYLOAD_MAX && !is_first) {
    TL_ASSERT(!p->head.back);
    p->writer.bytes[(p->writer.bits = start) / 8] &= (uint8_t)(TL_BIT(start % 8) - 1);
    return false;
  }
  tl_slot *slot = tl_slot_at(p->session, record->slot);
  if (!slot->is_regular) note_own(p->worker, p->session, record, p->sequence);
  p->worker->counts.tier_updates[slot->tier] += record->keyframe != NULL;
  note_sent(p, slot, record, (uint32_t)(p->writer.bits - start));
  if (!record->keyframe || slot->state != TL_SLOT_VIEWED) return true;
  note_update(p, slot, record);
  p->apart |= record->keyframe->apart;
  return true;
}

TL_CLONED uint32_t tl_records_pack(tl_worker *worker, tl_session *session, const tl_record *records, uint32_t count,
                                   uint32_t first_slot, int64_t sequence, tl_writer *writer) {
  TL_ASSERT(count > 0);
  const int64_t tick = worker->server->world->tick;
  packing p = {worker,
               session,
               *writer,
               .sequence = sequence,
               .tick = (uint32_t)tick,
               .epoch_shift = tl_epoch_shift(worker->server)};
  p.head = put_head(worker, session, records, count, sequence, &p.writer);
  worker->counts.tier_bits[tl_slot_at(session, records->slot)->tier] += p.writer.bits - writer->bits;
  const tl_record *record = records, *end = records + count;
  for (;; record++) {
    record = p.head.back ? pack_shared(&p, record, end, false) : pack_shared(&p, record, end, true);
    if (record == end || !pack_any(&p, record, record == records)) break;
  }
  note_flight(worker, session, records->slot, (uint32_t)(record - records),
              (tl_flight){tick, session->link.flights.clear_tick, .first_slot = first_slot, .end_slot = p.next_slot});
  /* Out of memory, this restates a slot, so it must wait until the packet is in flight. */
  for (const tl_record *each = records; p.apart && each != record; each++)
    if (tl_slot_at(session, each->slot)->state == TL_SLOT_VIEWED && each->keyframe->apart)
      tl_bulk_want(worker->server, session, each->slot);
  session->view.gliding_count += p.gliding;
  worker->counts.state_bits += p.writer.bits - writer->bits;
  *writer = p.writer;
  return (uint32_t)(record - records);
}
