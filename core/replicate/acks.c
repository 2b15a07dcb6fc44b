/* Learns the fate of packets: what arrived becomes a baseline, and what was lost is sent again as it now stands. */
#include "replicate/replicator.h"

#define RTT_GAIN 0.1

static void land(tl_replicator *replicator, tl_session *session, const tl_flight *flight) {
  tl_slot *slot = &session->slots.items[flight->slot];
  if (flight->ends_slot) {
    tl_tracks_release_key(&replicator->tracks, flight->key);
    tl_slot_free(replicator, session, flight->slot);
    return;
  }
  tl_tracks_release_key(&replicator->tracks, slot->acknowledged[1]);
  slot->acknowledged[1] = slot->acknowledged[0];
  slot->acknowledged[0] = flight->key;
}

static void lose(tl_replicator *replicator, tl_session *session, const tl_flight *flight, int64_t sequence) {
  tl_slot *slot = &session->slots.items[flight->slot];
  if (slot->last_sequence == (uint32_t)sequence) {
    slot->sent = NULL;
    tl_slot_mark_pending(session, flight->slot, replicator->world->tick);
  }
  tl_tracks_release_key(&replicator->tracks, flight->key);
}

bool tl_session_receive(tl_replicator *replicator, tl_session *session, const uint8_t *bytes, size_t size, double now) {
  tl_ack ack = {.known = session->acknowledged};
  if (!tl_ack_read(bytes, size, session->sequence, &ack)) return replicator->stats.malformed++, false;
  while (session->acknowledged < ack.newest) {
    int64_t sequence = ++session->acknowledged;
    const tl_sent_packet *packet = tl_ring_at(&session->packets, tl_sent_packet, session->packets.head++);
    bool was_received = tl_bit_test(ack.received, (uint64_t)sequence % TL_WINDOW);
    for (uint32_t i = 0; i < packet->flights; i++) {
      const tl_flight *flight = tl_ring_at(&session->flights, tl_flight, session->flights.head++);
      if (was_received)
        land(replicator, session, flight);
      else
        lose(replicator, session, flight, sequence);
    }
    if (packet->has_chunk) tl_sender_resolve(&session->sender, sequence, was_received);
    if (sequence < ack.newest || isnan(packet->time)) continue;
    double rtt = fmax(now - packet->time - ack.held_ms / 1000.0, 0);
    bool is_first = session->acknowledged_tick == TL_NEVER;
    session->rtt += (rtt - session->rtt) * (is_first ? 1 : RTT_GAIN);
    if (is_first) session->report_tick = TL_NEVER;
    session->acknowledged_tick = replicator->world->tick;
  }
  return true;
}
