/* Repairs packet loss. A client's acknowledgement says which packets arrived. The keyframes in those become baselines,
 * and the slots in the lost ones are sent again as they now stand. No state packet is ever resent. */
#include "protocol/keyframe_codec.h"
#include "server/send/send.h"

#define RTT_GAIN 0.1

enum { PREFETCHED_SETS = 6, FIRST_PACKETS = 64 };

/* Whether the packet being settled is from before a kept entity last came back. The client has a cut between that
 * packet's keyframe and later ones, and the host's keyframes do not, so the two would predict different steps. */
static bool predates_entry(const tl_session *session, uint32_t slot) {
  const tl_ring *packets = &session->link.flights.packets;
  return tl_ring_at(packets, tl_flight, packets->head)->tick < tl_cold_at(session, slot)->entered;
}

static void acknowledge_record(tl_worker *worker, tl_session *session, const tl_sent_record *sent_record,
                               int64_t sequence) {
  tl_slot *slot = tl_slot_at(session, sent_record->slot);
  if (slot->is_regular || sent_record->ends_slot) tl_keyframe_release(&worker->track_worker, sent_record->keyframe);
  if (slot->is_regular) return;
  if (sent_record->ends_slot) {
    if (slot->track)
      slot->state = TL_SLOT_DEAD, tl_bit_set(session->view.to_review.items, sent_record->slot);
    else
      tl_slot_free(worker, session, sent_record->slot);
    return;
  }
  tl_keyframe_release(&worker->track_worker, slot->acknowledged[1]);
  slot->acknowledged[1] = slot->acknowledged[0];
  slot->acknowledged[0] = sent_record->keyframe;
  if (slot->absolutes_owed && sent_record->is_absolute && !predates_entry(session, sent_record->slot))
    slot->absolutes_owed = sent_record->keyframe->steps ? (slot->absolutes_owed - 1U) & 3 : 0;
  tl_slot_try_regular(worker, session, sent_record->slot, sequence);
}

/* The slot is sent again, unless a later record of it is in flight that does not follow this one. */
static void repair_lost_record(tl_worker *worker, tl_session *session, const tl_sent_record *sent_record,
                               int64_t sequence) {
  tl_slot *slot = tl_slot_at(session, sent_record->slot);
  tl_slot_copy_baselines(worker->server, session, sent_record->slot);
  slot->is_in_run &= slot->acknowledged[0] && slot->last_sequence != (uint32_t)sequence;
  if ((int32_t)((uint32_t)sequence - slot->run_from) >= 0) slot->run_from = (uint32_t)sequence + 1;
  bool was_followed = !slot->acknowledged[0] && slot->acknowledged[1] && !sent_record->follows_entry;
  if (was_followed) tl_keyframe_release(&worker->track_worker, slot->acknowledged[1]), slot->acknowledged[1] = NULL;
  if ((slot->last_sequence == (uint32_t)sequence || (was_followed && slot->state == TL_SLOT_VIEWED)) &&
      !(sent_record->ends_slot && tl_slot_give_up(session, sent_record->slot))) {
    slot->sent = NULL;
    tl_slot_mark_pending(session, sent_record->slot, worker->server->world->tick);
  }
  tl_keyframe_release(&worker->track_worker, sent_record->keyframe);
}

/* A client skips a record that follows an entry which it lacks. */
static void settle_record(tl_worker *worker, tl_session *session, const tl_sent_record *sent_record, int64_t sequence,
                          bool was_lost) {
  if (was_lost || (sent_record->follows_entry && !tl_slot_is_acknowledged(tl_slot_at(session, sent_record->slot))))
    repair_lost_record(worker, session, sent_record, sequence);
  else
    acknowledge_record(worker, session, sent_record, sequence);
}

static void prefetch_settling(const tl_session *session, const tl_sent_record *sent_record) {
  const tl_slot *slot = tl_slot_at(session, sent_record->slot);
  TL_PREFETCH(sent_record->keyframe);
  if (slot->is_regular) return;
  TL_PREFETCH(slot->acknowledged[1]);
  TL_PREFETCH(slot->sent);
  tl_prefetch(slot->track, sizeof *slot->track);
}

/* A mask costs nothing unless its packet was lost, or some of its slots are no longer regular. */
static void settle_masks(tl_worker *worker, tl_session *session, const tl_flight *flight, int64_t sequence,
                         bool was_lost) {
  for (uint64_t at = flight->first_word; at != flight->first_word + flight->word_count; at++) {
    tl_mask_word word = *tl_ring_at(&session->link.flights.words, tl_mask_word, at);
    if (!was_lost && !(word.slots &= ~session->view.regular.items[word.index])) continue;
    TL_EACH_BIT (bit, word.slots) TL_PREFETCH(tl_slot_at(session, 64 * word.index + bit));
    tl_slots_prefetch_logs(session, word, flight->tick);
    TL_EACH_BIT (bit, word.slots) {
      tl_sent_record record = {.slot = 64 * word.index + (uint32_t)bit};
      if (!was_lost) record = tl_masked_record(&worker->track_worker, session, flight, record.slot);
      settle_record(worker, session, &record, sequence, was_lost);
    }
  }
}

/* The packet stays in flight meanwhile, so that a slot which stops being regular gets the baselines from before it. */
static void settle_flight(tl_worker *worker, tl_session *session, int64_t sequence, bool was_lost) {
  tl_flights *flights = &session->link.flights;
  tl_flight *flight = tl_ring_at(&flights->packets, tl_flight, flights->packets.head);
  if (was_lost || flights->packets.head < flights->mixed_until)
    settle_masks(worker, session, flight, sequence, was_lost);
  for (uint32_t i = 0; !was_lost && i < flight->record_count; i++)
    prefetch_settling(session, tl_ring_at(&flights->records, tl_sent_record, flights->records.head + i));
  for (uint32_t at = was_lost ? 0 : flight->first_recovered; at; at = flights->recovered.items[at - 1].next)
    prefetch_settling(session, &flights->recovered.items[at - 1].record);
  tl_slot_set *set = was_lost && flights->sets ? &flights->sets[sequence % TL_SLOT_SETS].set : NULL;
  if (set && set->sequence == sequence) set->sequence = 0;
  for (uint32_t left = flight->record_count; left; left--)
    settle_record(worker, session, tl_ring_at(&flights->records, tl_sent_record, flights->records.head++), sequence,
                  was_lost);
  for (uint32_t place; (place = flight->first_recovered);) {
    tl_recovered_record recovered = flights->recovered.items[place - 1];
    flight->first_recovered = recovered.next;
    flights->recovered.items[place - 1] = (tl_recovered_record){.next = flights->first_free};
    flights->first_free = place;
    settle_record(worker, session, &recovered.record, sequence, was_lost);
  }
  flights->words.head += flight->word_count;
  flights->regular_count -= flight->regular_count;
  flights->packets.head++;
  /* The first packets have a record for all that the client sees, which later ones seldom need room for. */
  if (sequence <= FIRST_PACKETS && flights->records.capacity <= 2 * session->view.slots.count)
    tl_ring_trim(worker->server->world->memory, &flights->records, sizeof(tl_sent_record));
}

void tl_session_prefetch_in_flight(const tl_session *session) {
  const tl_flights *flights = &session->link.flights;
  for (int64_t back = 0; flights->sets && back < PREFETCHED_SETS; back++)
    TL_PREFETCH(&flights->sets[(uint64_t)(session->link.acknowledged - back) % TL_SLOT_SETS]);
  if (session->link.packets.head == (uint64_t)session->link.acknowledged ||
      flights->packets.head == flights->packets.tail)
    return;
  const tl_flight *flight = tl_ring_at(&flights->packets, tl_flight, flights->packets.head);
  if (flight->first_recovered) TL_PREFETCH(&flights->recovered.items[flight->first_recovered - 1]);
  uint32_t count = flight->record_count;
  for (uint64_t at = flights->records.head; count; count--, at++) {
    const tl_sent_record *sent_record = tl_ring_at(&flights->records, tl_sent_record, at);
    TL_PREFETCH(tl_slot_at(session, sent_record->slot));
    TL_PREFETCH(sent_record->keyframe);
  }
}

static void measure_rtt(const tl_server *server, tl_session *session, double sent) {
  tl_session_link *link = &session->link;
  if (isnan(sent)) return;
  bool is_first = link->acknowledged_tick == TL_NEVER;
  tl_congestion_take_round_trip(&link->congestion, sent, link->answered_at);
  link->rtt += (fmax(link->answered_at - sent, 0) - link->rtt) * (is_first ? 1 : RTT_GAIN);
  if (is_first) session->scheduler.report_tick = TL_NEVER, session->scheduler.wants_throttle = true;
  /* An answer may come long after its packet, so the present tick says nothing of what the client has. */
  if (link->acknowledged <= link->marked_sequence) return;
  link->acknowledged_tick = link->marked_tick;
  link->marked_sequence = link->sequence;
  link->marked_tick = server->world->tick;
}

void tl_session_process_acks(tl_worker *worker, tl_session *session) {
  tl_session_link *link = &session->link;
  TL_ASSERT(link->acknowledged <= link->sequence && link->packets.tail == (uint64_t)link->sequence);
  while (link->packets.head < (uint64_t)link->acknowledged) {
    const tl_sent_packet *packet = tl_ring_at(&link->packets, tl_sent_packet, link->packets.head++);
    int64_t sequence = (int64_t)link->packets.head;
    if (packet->has_records) settle_flight(worker, session, sequence, packet->was_lost);
    tl_congestion_settle(&link->congestion, packet, sequence, worker->server->now);
    if (packet->has_chunk) tl_sender_resolve(&link->sender, packet->chunk, sequence, !packet->was_lost);
    if (sequence == link->acknowledged) measure_rtt(worker->server, session, packet->time);
  }
}

bool tl_session_receive(tl_server *server, tl_session *session, const uint8_t *bytes, size_t size, double now) {
  tl_session_link *link = &session->link;
  tl_ack ack;
  ack.known = link->acknowledged;
  tl_reader reader = {.bytes = bytes, .size = size};
  if (!tl_ack_read(&reader, link->sequence, &ack) ||
      (!tl_at_end(&reader) && !tl_messages_read(server, session, &reader)))
    return server->stats.malformed++, false;
  if (ack.newest > ack.known) link->answered_at = now - ack.held_ms / 1000.0;
  if (ack.newest > ack.known && ack.has_arrivals) tl_congestion_take_report(&link->congestion, &ack);
  for (; link->acknowledged < ack.newest; link->acknowledged++)
    if (!tl_bit_test(ack.received, (uint64_t)(link->acknowledged + 1) % TL_WINDOW))
      tl_ring_at(&link->packets, tl_sent_packet, (uint64_t)link->acknowledged)->was_lost = true;
  return true;
}

void tl_session_prefetch_receive(const tl_session *session) {
  TL_PREFETCH(&session->link.sequence);
  TL_PREFETCH(&session->link.packets);
}

/* ---- Checksums, by which a client finds that its baselines are wrong ---- */

/* Every slot is covered within this many checksums. */
enum { CHECKSUMS_PER_ROUND = 8, RUN_MIN = 32 };

void tl_session_checksum(const tl_server *server, tl_session *session, tl_slot_checksum *checksum) {
  const tl_slot *slots = session->view.slots.items;
  uint32_t first = session->scheduler.checksum_from < session->view.slots.count ? session->scheduler.checksum_from : 0;
  uint32_t end = (uint32_t)tl_min(session->view.slots.count,
                                  first + tl_max(RUN_MIN, session->view.slots.count / CHECKSUMS_PER_ROUND + 1));
  for (uint32_t i = first; i < end; i++) TL_PREFETCH(&slots[i]);
  for (uint32_t i = first; i < end; i++) TL_PREFETCH(&server->world->entities.items[slots[i].entity].id);
  for (uint32_t word = first / 64; 64 * word < end; word++) {
    uint64_t run = tl_low_bits(UINT64_MAX, (unsigned)tl_min(end - 64 * word, 63)) &
                   UINT64_MAX << (word == first / 64 ? first % 64 : 0);
    tl_slots_prefetch_logs(session, (tl_mask_word){session->view.regular.items[word] & run, word},
                           tl_session_horizon(session).since);
  }
  uint64_t sum = 0;
  uint32_t at = first;
  /* Whether the client still has a slot that is ending is not known, so the run stops there. */
  for (;
       at < end && slots[at].state != TL_SLOT_LEAVING && slots[at].state != TL_SLOT_DYING && !slots[at].absolutes_owed;
       at++) {
    const tl_keyframe *keyframe = tl_slot_baselines(session, at).base;
    if (!keyframe) continue;
    if (keyframe->apart && !tl_bulk_checksum(session, at, keyframe->apart, &sum)) break;
    sum = tl_keyframe_checksum(sum, server->world->entities.items[slots[at].entity].id, keyframe,
                               tl_keyframe_kind(server->world, keyframe));
  }
  *checksum = (tl_slot_checksum){first, at - first, tl_checksum_bits(sum), at == session->view.slots.count};
  session->scheduler.checksum_from = at + (at < end);
}

void tl_session_send_snapshot(tl_server *server, tl_session *session) {
  int64_t tick = server->world->tick;
  if ((double)(tick - session->scheduler.snapshot_tick) < tl_ticks_in(server, 1 + session->link.rtt)) return;
  session->scheduler.snapshot_tick = tick;
  server->stats.snapshots++;
  for (uint32_t i = 0; i < session->view.slots.count; i++) {
    tl_slot *slot = tl_slot_at(session, i);
    /* A slot that is ending has its last record in flight, and must not have two. */
    if (slot->state != TL_SLOT_FREE && slot->state != TL_SLOT_VIEWED) continue;
    tl_slot_keep_baselines(server, session, i);
    /* The client may hold something in a slot that should be empty. */
    if (slot->state == TL_SLOT_FREE)
      *slot = (tl_slot){.state = TL_SLOT_LEAVING}, tl_cold_at(session, i)->entered = tick;
    /* Steps are predicted from two baselines, and both may be wrong. */
    if (slot->state == TL_SLOT_VIEWED) slot->absolutes_owed = 2;
    tl_bulk *bulk = tl_cold_at(session, i)->bulk;
    if (bulk) bulk->must_restate = true, tl_bulk_want(server, session, i);
    tl_slot_mark_pending(session, i, tick);
  }
}
