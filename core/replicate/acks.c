/* Learns the fate of packets: what arrived becomes a baseline, and what was lost is sent again as it now stands. */
#include "replicate/replicator.h"

#define RTT_GAIN 0.1

void tl_replicator_release_retired(tl_replicator *replicator) {
  while (replicator->retired_count)
    tl_tracks_release_key(&replicator->tracks, replicator->retired[--replicator->retired_count]);
}

static void land(tl_replicator *replicator, tl_session *session, const tl_flight *flight) {
  tl_slot *slot = &session->slots.items[flight->slot];
  if (flight->ends_slot) {
    tl_tracks_release_key(&replicator->tracks, flight->key);
    tl_slot_free(replicator, session, flight->slot);
    return;
  }
  if (replicator->retired_count == TL_COUNT(replicator->retired)) tl_replicator_release_retired(replicator);
  __builtin_prefetch(replicator->retired[replicator->retired_count++] = slot->acknowledged[1]);
  slot->acknowledged[1] = slot->acknowledged[0];
  slot->acknowledged[0] = flight->key;
  if (!slot->absolutes_owed || !flight->is_absolute) return;
  bool steps = tl_key_has_mode(flight->key, &replicator->world->schema->kinds.items[flight->key->kind], TL_STEPPING);
  slot->absolutes_owed = steps ? (slot->absolutes_owed - 1U) & 3 : 0;
}

static void lose(tl_replicator *replicator, tl_session *session, const tl_flight *flight, int64_t sequence) {
  tl_slot *slot = &session->slots.items[flight->slot];
  if (slot->last_sequence == (uint32_t)sequence) {
    slot->sent = NULL;
    tl_slot_mark_pending(session, flight->slot, replicator->world->tick);
  }
  tl_tracks_release_key(&replicator->tracks, flight->key);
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
  double up_rate = session->pacer.throttle.up_rate;
  tl_congestion_sample(&session->congestion, sent, session->answered_at,
                       (up_rate > 0 ? 1 / up_rate : 0) + 1 / replicator->rules->tick_rate);
  session->rtt += (fmax(session->answered_at - sent, 0) - session->rtt) * (is_first ? 1 : RTT_GAIN);
  if (is_first) session->report_tick = TL_NEVER, session->wants_throttle = true;
  session->acknowledged_tick = replicator->world->tick;
}

void tl_session_settle(tl_replicator *replicator, tl_session *session) {
  while (session->packets.head < (uint64_t)session->acknowledged) {
    const tl_sent_packet *packet = tl_ring_at(&session->packets, tl_sent_packet, session->packets.head++);
    int64_t sequence = (int64_t)session->packets.head;
    for (uint32_t i = 0; i < packet->flights; i++) {
      const tl_flight *flight = tl_ring_at(&session->flights, tl_flight, session->flights.head++);
      if (packet->was_lost)
        lose(replicator, session, flight, sequence);
      else
        land(replicator, session, flight);
    }
    tl_congestion_settle(&session->congestion, packet->bytes, packet->was_lost);
    if (packet->has_chunk) tl_sender_resolve(&session->sender, sequence, !packet->was_lost);
    if (sequence == session->acknowledged) measure_rtt(replicator, session, packet->time);
  }
}

bool tl_session_receive(tl_replicator *replicator, tl_session *session, const uint8_t *bytes, size_t size, double now) {
  tl_ack ack = {.known = session->acknowledged};
  tl_reader reader = {.bytes = bytes, .size = size};
  if (!tl_ack_read(&reader, session->sequence, &ack) ||
      (!tl_at_end(&reader) && !tl_post_read(replicator, session, &reader)))
    return replicator->stats.malformed++, false;
  if (ack.newest > ack.known) session->answered_at = now - ack.held_ms / 1000.0;
  for (; session->acknowledged < ack.newest; session->acknowledged++)
    if (!tl_bit_test(ack.received, (uint64_t)(session->acknowledged + 1) % TL_WINDOW))
      tl_ring_at(&session->packets, tl_sent_packet, (uint64_t)session->acknowledged)->was_lost = true;
  return true;
}
