/* Copies records into a packet, each behind the gap to its slot, and notes what is then under way. */
#include "replicate/records.h"

/* Keeps the longest run of skips within the room that a packet has for an address. */
enum { DENSE_SKIPS_MAX = 128 };

/* What is left to do for a record that is not a plain difference. Returns its key, or NULL for a leave. */
static tl_key *note_unusual(tl_worker *worker, tl_session *session, tl_flight *flight) {
  tl_slot *slot = &session->slots.items[flight->slot];
  flight->ends_slot = slot->state != TL_SLOT_VIEWED;
  flight->is_absolute = slot->absolutes_owed > 0;
  slot->restates = false;
  if (!slot->was_sent && session->freed_ids.count) tl_slot_note_entry(worker->replicator, session, flight->slot);
  return flight->key = tl_slot_key(worker->replicator, slot);
}

TL_INLINE void put_record(const uint8_t *arena, const tl_record *record, uint32_t gap, bool is_dense, unsigned order,
                          tl_writer *writer) {
  unsigned length = tl_bit_length(gap >> order), width = is_dense ? TL_SKIP_BITS * gap : tl_number_width(gap, order);
  if (__builtin_expect(record->age || width + record->bits > 56, false)) {
    for (uint32_t i = 0; is_dense && i < gap; i++) tl_put(writer, 0, TL_SKIP_BITS);
    if (!is_dense) tl_put_number(writer, gap, order);
    if (record->age) tl_put_special(writer, TL_RECORD_LATE, record->age);
    tl_put_stream(writer, arena + record->offset, record->bits);
    return;
  }
  uint64_t word;
  memcpy(&word, arena + record->offset, sizeof word);
  uint64_t address = is_dense ? 0 : tl_low_bits(((uint64_t)gap << 1 | 1) << length, width);
  tl_put(writer, address | word << width, width + record->bits);
}

TL_CLONED uint32_t tl_records_pack(tl_worker *worker, tl_session *session, const tl_record *records, uint32_t count,
                                   int64_t sequence, tl_writer *shared_writer) {
  tl_writer writer = *shared_writer;
  const uint32_t skipped = records[count - 1].slot + 1 - count;
  const bool is_dense = skipped <= DENSE_SKIPS_MAX && (TL_SKIP_BITS - 1) * skipped <= count;
  const unsigned order = tl_bit_length(2 * skipped / (3 * count));
  const unsigned epoch_shift = tl_epoch_shift(worker->replicator);
  const uint32_t tick = (uint32_t)worker->replicator->world->tick;
  const uint8_t *arena = worker->arena.items;
  tl_slot *slots = session->slots.items;
  tl_ring flights = session->flights;
  uint32_t next_slot = 0, gliding = session->gliding_count;
  tl_put(&writer, is_dense, 1);
  if (!is_dense) tl_put_number(&writer, order, 1);
  const tl_record *record = records;
  for (; record != records + count; next_slot = record++->slot + 1) {
    size_t start = writer.bits;
    put_record(arena, record, record->slot - next_slot, is_dense, order, &writer);
    /* The outbox has room for any record past the end of a datagram. */
    if (__builtin_expect(writer.bits > (size_t)8 * TL_PAYLOAD_MAX, false) && record != records) {
      writer.bytes[(writer.bits = start) / 8] &= (uint8_t)(TL_BIT(start % 8) - 1);
      break;
    }
    tl_slot *slot = &slots[record->slot];
    tl_flight *flight = tl_ring_at(&flights, tl_flight, flights.tail++);
    *flight = (tl_flight){record->key, record->slot, false, false};
    tl_key *key = slot->sent = record->key ? record->key : note_unusual(worker, session, flight);
    tl_bit_clear(session->pending.items, record->slot);
    slot->last_sequence = (uint32_t)sequence;
    tl_slot_count_sent(slot, (uint32_t)(writer.bits - start), tick, epoch_shift);
    worker->tally.tier_bits[slot->tier] += writer.bits - start;
    if (!key) continue;
    tl_hand_retain_key(&worker->hand, key);
    worker->tally.tier_updates[slot->tier]++;
    if (slot->state != TL_SLOT_VIEWED) continue;
    gliding += (uint32_t)key->glides - slot->glides;
    slot->glides = key->glides;
    slot->sent_tier = key->tier;
    if (key->apart) tl_bulk_want(worker->replicator, session, record->slot);
  }
  session->flights.tail = flights.tail;
  session->gliding_count = gliding;
  worker->tally.state_bits += writer.bits - shared_writer->bits;
  *shared_writer = writer;
  return (uint32_t)(record - records);
}
