/* Learns the fate of packets: what arrived becomes a baseline, and what was lost is sent again as it now stands. */
#include "server/internal.h"

#define RTT_GAIN 0.1

/* Whether a key is let go for the last time cannot be foreseen, so those are gathered without a branch. */
void tl_worker_release_retired(tl_worker *worker) {
  tl_keyframe **retired = worker->retired;
  size_t count = worker->retired_count, unused = 0;
  if (worker->track_worker.tracks->is_shared)
    for (size_t i = 0; i < count; i++) unused += !TL_ATOMIC_DECREMENT(&(retired[unused] = retired[i])->references);
  else
    for (size_t i = 0; i < count; i++) unused += !--(retired[unused] = retired[i])->references;
  while (unused) tl_keyframe_free(&worker->track_worker, retired[--unused]);
  worker->retired_count = 0;
}

static void land_unusual(tl_worker *worker, tl_session *session, const tl_sent_record *sent_record) {
  tl_slot *slot = &session->slots.items[sent_record->slot];
  if (sent_record->ends_slot) {
    tl_keyframe_release(&worker->track_worker, sent_record->keyframe);
    if (slot->track)
      slot->state = TL_SLOT_DEAD, tl_bit_set(session->dirty.items, sent_record->slot);
    else
      tl_slot_free(worker, session, sent_record->slot);
    return;
  }
  tl_keyframe_release(&worker->track_worker, slot->acknowledged[1]);
  slot->acknowledged[1] = slot->acknowledged[0];
  slot->acknowledged[0] = sent_record->keyframe;
  if (!slot->absolutes_owed) return;
  bool steps = tl_keyframe_has_mode(
      sent_record->keyframe, &worker->server->world->schema->kinds.items[sent_record->keyframe->kind], TL_STEPPING);
  slot->absolutes_owed = steps ? (slot->absolutes_owed - 1U) & 3 : 0;
}

static void land_all(tl_worker *worker, tl_session *session, uint32_t count) {
  const tl_sent_record *in_flight = session->in_flight.items;
  tl_slot *slots = session->slots.items;
  uint64_t at = session->in_flight.head, mask = session->in_flight.capacity - 1;
  for (const uint64_t end = session->in_flight.head += count; at != end;) {
    if (worker->retired_count > TL_COUNT(worker->retired) / 2) tl_worker_release_retired(worker);
    tl_keyframe **retired = worker->retired + worker->retired_count;
    for (uint64_t stop = end - at > TL_COUNT(worker->retired) / 2 ? at + TL_COUNT(worker->retired) / 2 : end;
         at != stop; at++) {
      const tl_sent_record *sent_record = &in_flight[at & mask];
      tl_slot *slot = &slots[sent_record->slot];
      if (TL_UNLIKELY(sent_record->ends_slot | sent_record->is_absolute)) {
        land_unusual(worker, session, sent_record);
        continue;
      }
      tl_keyframe *older = *retired = slot->acknowledged[1];
      TL_PREFETCH(older);
      retired += older != NULL;
      slot->acknowledged[1] = slot->acknowledged[0];
      slot->acknowledged[0] = sent_record->keyframe;
    }
    worker->retired_count = (uint32_t)(retired - worker->retired);
  }
}

static void lose(tl_worker *worker, tl_session *session, const tl_sent_record *sent_record, int64_t sequence) {
  tl_slot *slot = &session->slots.items[sent_record->slot];
  if (slot->last_sequence == (uint32_t)sequence &&
      !(sent_record->ends_slot && tl_slot_give_up(session, sent_record->slot))) {
    slot->sent = NULL;
    tl_slot_mark_pending(session, sent_record->slot, worker->server->world->tick);
  }
  tl_keyframe_release(&worker->track_worker, sent_record->keyframe);
}

void tl_session_prefetch_in_flight(const tl_session *session) {
  uint64_t sent_record = session->in_flight.head;
  for (uint64_t at = session->packets.head; at < (uint64_t)session->acknowledged; at++)
    for (uint32_t left = tl_ring_at(&session->packets, tl_sent_packet, at)->in_flight; left; left--)
      tl_prefetch_slot(session, tl_ring_at(&session->in_flight, tl_sent_record, sent_record++)->slot);
}

static void measure_rtt(const tl_server *server, tl_session *session, double sent) {
  if (isnan(sent)) return;
  bool is_first = session->acknowledged_tick == TL_NEVER;
  tl_congestion_take_round_trip(&session->congestion, sent, session->answered_at);
  session->rtt += (fmax(session->answered_at - sent, 0) - session->rtt) * (is_first ? 1 : RTT_GAIN);
  if (is_first) session->report_tick = TL_NEVER, session->wants_throttle = true;
  /* An answer may come long after its packet, so the present tick says nothing of what the client has. */
  if (session->acknowledged <= session->marked_sequence) return;
  session->acknowledged_tick = session->marked_tick;
  session->marked_sequence = session->sequence;
  session->marked_tick = server->world->tick;
}

void tl_session_settle(tl_worker *worker, tl_session *session) {
  while (session->packets.head < (uint64_t)session->acknowledged) {
    const tl_sent_packet *packet = tl_ring_at(&session->packets, tl_sent_packet, session->packets.head++);
    int64_t sequence = (int64_t)session->packets.head;
    if (!packet->was_lost) land_all(worker, session, packet->in_flight);
    for (uint32_t i = 0; packet->was_lost && i < packet->in_flight; i++)
      lose(worker, session, tl_ring_at(&session->in_flight, tl_sent_record, session->in_flight.head++), sequence);
    tl_congestion_settle(&session->congestion, packet, sequence, worker->server->now);
    if (packet->has_chunk) tl_sender_resolve(&session->sender, sequence, !packet->was_lost);
    if (sequence == session->acknowledged) measure_rtt(worker->server, session, packet->time);
  }
}

bool tl_session_receive(tl_server *server, tl_session *session, const uint8_t *bytes, size_t size, double now) {
  tl_ack ack;
  ack.known = session->acknowledged;
  tl_reader reader = {.bytes = bytes, .size = size};
  if (!tl_ack_read(&reader, session->sequence, &ack) ||
      (!tl_at_end(&reader) && !tl_messages_read(server, session, &reader)))
    return server->stats.malformed++, false;
  if (ack.newest > ack.known) session->answered_at = now - ack.held_ms / 1000.0;
  if (ack.newest > ack.known && ack.has_arrivals) tl_congestion_take_report(&session->congestion, &ack);
  for (; session->acknowledged < ack.newest; session->acknowledged++)
    if (!tl_bit_test(ack.received, (uint64_t)(session->acknowledged + 1) % TL_WINDOW))
      tl_ring_at(&session->packets, tl_sent_packet, (uint64_t)session->acknowledged)->was_lost = true;
  return true;
}

void tl_session_prefetch_receive(const tl_session *session) {
  TL_PREFETCH(&session->sequence);
  TL_PREFETCH(&session->packets);
}
