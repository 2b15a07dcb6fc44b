/* Copies records into a packet, each behind the gap to its slot, and notes what is then under way. */
#include "server/send/records.h"

/* Keeps the longest run of skips within the room that a packet has for an address. */
enum { DENSE_SKIPS_MAX = 128 };

/* What is left to do for a record that is not a plain difference. Returns its key, or NULL for a leave. */
static tl_keyframe *note_unusual(tl_worker *worker, tl_session *session, tl_sent_record *sent_record) {
  tl_slot *slot = &session->slots.items[sent_record->slot];
  sent_record->ends_slot = slot->state != TL_SLOT_VIEWED;
  sent_record->is_absolute = slot->absolutes_owed > 0;
  slot->restates = false;
  if (!slot->was_sent && session->freed_ids.count) tl_slot_note_entry(worker->server, session, sent_record->slot);
  return sent_record->keyframe = tl_slot_keyframe(worker->server, slot);
}

TL_INLINE void put_record(const uint8_t *arena, const tl_record *record, uint32_t gap, bool is_dense, unsigned order,
                          tl_writer *writer) {
  unsigned length = tl_bit_length(gap >> order), width = is_dense ? TL_SKIP_BITS * gap : tl_number_width(gap, order);
  if (TL_UNLIKELY(record->age || width + record->bits > 56)) {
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
  const unsigned epoch_shift = tl_epoch_shift(worker->server);
  const uint32_t tick = (uint32_t)worker->server->world->tick;
  const uint8_t *arena = worker->arena.items;
  tl_slot *slots = session->slots.items;
  tl_ring in_flight = session->in_flight;
  uint32_t next_slot = 0, gliding = session->gliding_count;
  tl_put(&writer, is_dense, 1);
  if (!is_dense) tl_put_number(&writer, order, 1);
  const tl_record *record = records;
  for (; record != records + count; next_slot = record++->slot + 1) {
    size_t start = writer.bits;
    put_record(arena, record, record->slot - next_slot, is_dense, order, &writer);
    /* The outbox has room for any record past the end of a datagram. */
    if (TL_UNLIKELY(writer.bits > (size_t)8 * TL_PAYLOAD_MAX) && record != records) {
      writer.bytes[(writer.bits = start) / 8] &= (uint8_t)(TL_BIT(start % 8) - 1);
      break;
    }
    tl_slot *slot = &slots[record->slot];
    tl_sent_record *sent_record = tl_ring_at(&in_flight, tl_sent_record, in_flight.tail++);
    *sent_record = (tl_sent_record){record->keyframe, record->slot, false, false};
    tl_keyframe *keyframe = slot->sent =
        record->keyframe ? record->keyframe : note_unusual(worker, session, sent_record);
    tl_bit_clear(session->pending.items, record->slot);
    slot->last_sequence = (uint32_t)sequence;
    tl_slot_count_sent(slot, (uint32_t)(writer.bits - start), tick, epoch_shift);
    worker->tally.tier_bits[slot->tier] += writer.bits - start;
    if (!keyframe) continue;
    tl_keyframe_retain(&worker->track_worker, keyframe);
    worker->tally.tier_updates[slot->tier]++;
    if (slot->state != TL_SLOT_VIEWED) continue;
    gliding += (uint32_t)keyframe->glides - slot->glides;
    slot->glides = keyframe->glides;
    slot->sent_tier = keyframe->tier;
    if (keyframe->apart) tl_bulk_want(worker->server, session, record->slot);
  }
  session->in_flight.tail = in_flight.tail;
  session->gliding_count = gliding;
  worker->tally.state_bits += writer.bits - shared_writer->bits;
  *shared_writer = writer;
  return (uint32_t)(record - records);
}
