/* Learns the fate of packets: what arrived becomes a baseline, and what was lost is sent again as it now stands. */
#include "replicate/replicator.h"

#define RTT_GAIN 0.1

/* Whether a key is let go for the last time cannot be foreseen, so those are gathered without a branch. */
void tl_worker_release_retired(tl_worker *worker) {
  tl_key **retired = worker->retired;
  size_t count = worker->retired_count, unused = 0;
  if (worker->hand.tracks->is_shared)
    for (size_t i = 0; i < count; i++)
      unused += !__atomic_sub_fetch(&(retired[unused] = retired[i])->references, 1, __ATOMIC_ACQ_REL);
  else
    for (size_t i = 0; i < count; i++) unused += !--(retired[unused] = retired[i])->references;
  while (unused) tl_hand_free_key(&worker->hand, retired[--unused]);
  worker->retired_count = 0;
}

static void land_unusual(tl_worker *worker, tl_session *session, const tl_flight *flight) {
  tl_slot *slot = &session->slots.items[flight->slot];
  if (flight->ends_slot) {
    tl_hand_release_key(&worker->hand, flight->key);
    if (slot->track)
      slot->state = TL_SLOT_DEAD, tl_bit_set(session->signalled.items, flight->slot);
    else
      tl_slot_free(worker, session, flight->slot);
    return;
  }
  tl_hand_release_key(&worker->hand, slot->acknowledged[1]);
  slot->acknowledged[1] = slot->acknowledged[0];
  slot->acknowledged[0] = flight->key;
  if (!slot->absolutes_owed) return;
  bool steps =
      tl_key_has_mode(flight->key, &worker->replicator->world->schema->kinds.items[flight->key->kind], TL_STEPPING);
  slot->absolutes_owed = steps ? (slot->absolutes_owed - 1U) & 3 : 0;
}

static void land_all(tl_worker *worker, tl_session *session, uint32_t count) {
  const tl_flight *flights = session->flights.items;
  tl_slot *slots = session->slots.items;
  uint64_t at = session->flights.head, mask = session->flights.capacity - 1;
  for (const uint64_t end = session->flights.head += count; at != end;) {
    if (worker->retired_count > TL_COUNT(worker->retired) / 2) tl_worker_release_retired(worker);
    tl_key **retired = worker->retired + worker->retired_count;
    for (uint64_t stop = end - at > TL_COUNT(worker->retired) / 2 ? at + TL_COUNT(worker->retired) / 2 : end;
         at != stop; at++) {
      const tl_flight *flight = &flights[at & mask];
      tl_slot *slot = &slots[flight->slot];
      if (__builtin_expect(flight->ends_slot | flight->is_absolute, false)) {
        land_unusual(worker, session, flight);
        continue;
      }
      tl_key *older = *retired = slot->acknowledged[1];
      __builtin_prefetch(older);
      retired += older != NULL;
      slot->acknowledged[1] = slot->acknowledged[0];
      slot->acknowledged[0] = flight->key;
    }
    worker->retired_count = (uint32_t)(retired - worker->retired);
  }
}

static void lose(tl_worker *worker, tl_session *session, const tl_flight *flight, int64_t sequence) {
  tl_slot *slot = &session->slots.items[flight->slot];
  if (slot->last_sequence == (uint32_t)sequence && !(flight->ends_slot && tl_slot_give_up(session, flight->slot))) {
    slot->sent = NULL;
    tl_slot_mark_pending(session, flight->slot, worker->replicator->world->tick);
  }
  tl_hand_release_key(&worker->hand, flight->key);
}

void tl_session_warm_flights(const tl_session *session) {
  uint64_t flight = session->flights.head;
  for (uint64_t at = session->packets.head; at < (uint64_t)session->acknowledged; at++)
    for (uint32_t left = tl_ring_at(&session->packets, tl_sent_packet, at)->flights; left; left--)
      tl_prefetch_slot(session, tl_ring_at(&session->flights, tl_flight, flight++)->slot);
}

static void measure_rtt(const tl_replicator *replicator, tl_session *session, double sent) {
  if (isnan(sent)) return;
  bool is_first = session->acknowledged_tick == TL_NEVER;
  tl_congestion_take_round_trip(&session->congestion, sent, session->answered_at);
  session->rtt += (fmax(session->answered_at - sent, 0) - session->rtt) * (is_first ? 1 : RTT_GAIN);
  if (is_first) session->report_tick = TL_NEVER, session->wants_throttle = true;
  /* An answer may come long after its packet, so the present tick says nothing of what the client has. */
  if (session->acknowledged <= session->marked_sequence) return;
  session->acknowledged_tick = session->marked_tick;
  session->marked_sequence = session->sequence;
  session->marked_tick = replicator->world->tick;
}

void tl_session_settle(tl_worker *worker, tl_session *session) {
  while (session->packets.head < (uint64_t)session->acknowledged) {
    const tl_sent_packet *packet = tl_ring_at(&session->packets, tl_sent_packet, session->packets.head++);
    int64_t sequence = (int64_t)session->packets.head;
    if (!packet->was_lost) land_all(worker, session, packet->flights);
    for (uint32_t i = 0; packet->was_lost && i < packet->flights; i++)
      lose(worker, session, tl_ring_at(&session->flights, tl_flight, session->flights.head++), sequence);
    tl_congestion_settle(&session->congestion, packet, sequence, worker->replicator->now);
    if (packet->has_chunk) tl_sender_resolve(&session->sender, sequence, !packet->was_lost);
    if (sequence == session->acknowledged) measure_rtt(worker->replicator, session, packet->time);
  }
}

bool tl_session_receive(tl_replicator *replicator, tl_session *session, const uint8_t *bytes, size_t size, double now) {
  tl_ack ack;
  ack.known = session->acknowledged;
  tl_reader reader = {.bytes = bytes, .size = size};
  if (!tl_ack_read(&reader, session->sequence, &ack) ||
      (!tl_at_end(&reader) && !tl_post_read(replicator, session, &reader)))
    return replicator->stats.malformed++, false;
  if (ack.newest > ack.known) session->answered_at = now - ack.held_ms / 1000.0;
  if (ack.newest > ack.known && ack.has_arrivals) tl_congestion_take_report(&session->congestion, &ack);
  for (; session->acknowledged < ack.newest; session->acknowledged++)
    if (!tl_bit_test(ack.received, (uint64_t)(session->acknowledged + 1) % TL_WINDOW))
      tl_ring_at(&session->packets, tl_sent_packet, (uint64_t)session->acknowledged)->was_lost = true;
  return true;
}
