#include "server/send/baselines.h"

/* The word of a packet's mask that has the slot, or NULL. */
static tl_mask_word *find_word(const tl_flights *flights, const tl_flight *flight, uint32_t slot) {
  if (slot < flight->first_slot || slot >= flight->end_slot) return NULL;
  for (uint64_t at = flight->first_word; at != flight->first_word + flight->word_count; at++) {
    tl_mask_word *word = tl_ring_at(&flights->words, tl_mask_word, at);
    if (word->index == slot / 64) return word->slots >> slot % 64 & 1 ? word : NULL;
  }
  return NULL;
}

static void recover(tl_flights *flights, tl_flight *flight, tl_sent_record record) {
  uint32_t place = flights->first_free ? flights->first_free : ++flights->recovered.count;
  TL_ASSERT(place <= flights->recovered.capacity);
  tl_recovered_record *recovered = &flights->recovered.items[place - 1];
  if (flights->first_free) flights->first_free = recovered->next;
  *recovered = (tl_recovered_record){record, flight->first_recovered};
  flight->first_recovered = place;
}

static void end_regular(const tl_server *server, tl_session *session, uint32_t index) {
  tl_slot *slot = tl_slot_at(session, index);
  const tl_track_worker *track_worker = &server->workers->track_worker;
  tl_baselines baselines = tl_slot_baselines(session, index);
  if (tl_bit_test(session->view.pending.items, index)) slot->waiting_since = tl_regular_waiting_since(slot);
  slot->is_regular = false;
  slot->is_in_masks = true;
  tl_bit_clear(session->view.regular.items, index);
  slot->run_from = (uint32_t)session->link.packets.head;
  slot->acknowledged[0] = tl_keyframe_retain(track_worker, baselines.base);
  slot->acknowledged[1] = baselines.older ? tl_keyframe_retain(track_worker, baselines.older) : NULL;
}

void tl_slot_copy_baselines(const tl_server *server, tl_session *session, uint32_t index) {
  if (!tl_slot_at(session, index)->is_regular) return;
  end_regular(server, session, index);
  session->link.flights.mixed_until = session->link.flights.packets.tail;
}

void tl_slot_keep_baselines(const tl_server *server, tl_session *session, uint32_t index) {
  tl_slot *slot = tl_slot_at(session, index);
  tl_flights *flights = &session->link.flights;
  if (slot->is_regular) end_regular(server, session, index);
  if (!slot->is_in_masks) return;
  slot->is_in_masks = false;
  if (slot->sent == slot->acknowledged[0]) return;
  for (uint64_t at = flights->packets.head; at != flights->packets.tail; at++) {
    tl_flight *flight = tl_ring_at(&flights->packets, tl_flight, at);
    tl_mask_word *word = find_word(flights, flight, index);
    if (!word) continue;
    word->slots &= ~TL_BIT(index % 64);
    recover(flights, flight, tl_masked_record(&server->workers->track_worker, session, flight, index));
  }
}

void tl_slots_prefetch_logs(const tl_session *session, tl_mask_word word, int64_t through) {
  const tl_track *tracks[64];
  size_t count = 0;
  TL_EACH_BIT (bit, word.slots) tracks[count++] = tl_slot_at(session, 64 * word.index + bit)->track;
  tl_tracks_prefetch_logs(tracks, count, tl_session_horizon(session).since, through);
}

void tl_slot_try_regular(tl_worker *worker, tl_session *session, uint32_t index, int64_t sequence) {
  tl_slot *slot = tl_slot_at(session, index);
  if (!slot->is_in_run || (int32_t)((uint32_t)sequence - slot->run_from) < 0 || slot->is_unusual ||
      slot->state != TL_SLOT_VIEWED || session->link.flights.is_beyond_logs)
    return;
  const tl_track *track = slot->track;
  bool is_next_in_time =
      slot->sent->newer == track->keyframe && tl_keyframe_replaced(slot->sent) > session->link.flights.clear_tick;
  if (tl_bit_test(session->view.pending.items, index) ? !is_next_in_time : slot->sent != track->keyframe) return;
  tl_baselines logged = tl_track_baselines(track, tl_keyframe_made(slot->acknowledged[0]));
  if (logged.base != slot->acknowledged[0] ||
      (logged.base->steps && (!logged.older || logged.older != slot->acknowledged[1])))
    return;
  for (int i = 0; i < 2; i++) tl_keyframe_release(&worker->track_worker, slot->acknowledged[i]);
  slot->acknowledged[0] = slot->acknowledged[1] = NULL;
  slot->is_regular = true;
  tl_bit_set(session->view.regular.items, index);
}

TL_CLONED bool tl_flights_reserve(tl_memory *memory, tl_session *session, uint32_t records) {
  tl_flights *flights = &session->link.flights;
  uint32_t regular = 0, others = 0, words = 0;
  for (uint32_t word = 0; word < session->view.pages.count; word++) {
    uint64_t slots = session->view.regular.items[word] & session->view.pending.items[word];
    regular += tl_count_bits(slots);
    others += tl_count_bits(session->view.pending.items[word] ^ slots);
    words += slots != 0;
  }
  return tl_ring_reserve(memory, &flights->packets, tl_flight, 1) &&
         tl_ring_reserve(memory, &flights->words, tl_mask_word, words) &&
         tl_ring_reserve(memory, &flights->records, tl_sent_record, (size_t)tl_min(others, records)) &&
         tl_reserve(memory, &flights->recovered, (size_t)flights->regular_count + regular);
}

/* Returns whether a regular slot is still pending. */
static bool release_pending(const tl_server *server, tl_session *session, bool keeps_baselines) {
  bool is_left = false;
  for (uint32_t word = 0; word < (session->view.slots.count + 63) / 64; word++) {
    uint64_t slots = session->view.regular.items[word] & session->view.pending.items[word];
    TL_EACH_BIT (bit, keeps_baselines ? slots : 0) tl_slot_copy_baselines(server, session, 64 * word + (uint32_t)bit);
    is_left |= slots && !keeps_baselines;
  }
  return is_left;
}

/* A slot may have become regular while it had records of its own in flight. */
static void release_in_flight(const tl_server *server, tl_session *session) {
  const tl_flights *flights = &session->link.flights;
  for (uint64_t at = flights->words.head; at != flights->words.tail; at++) {
    tl_mask_word word = *tl_ring_at(&flights->words, tl_mask_word, at);
    tl_slots_prefetch_logs(session, word, server->world->tick);
    TL_EACH_BIT (bit, word.slots) tl_slot_keep_baselines(server, session, 64 * word.index + (uint32_t)bit);
  }
  for (uint64_t at = flights->records.head; at != flights->records.tail; at++)
    tl_slot_keep_baselines(server, session, tl_ring_at(&flights->records, tl_sent_record, at)->slot);
  for (uint32_t i = 0; i < flights->recovered.count; i++)
    if (flights->recovered.items[i].record.keyframe)
      tl_slot_keep_baselines(server, session, flights->recovered.items[i].record.slot);
}

void tl_session_move_horizon(tl_worker *worker, tl_session *session) {
  const tl_server *server = worker->server;
  tl_flights *flights = &session->link.flights;
  int64_t tick = server->world->tick, oldest = tick - server->tracks.log_ticks;
  bool is_beyond_logs = tl_session_horizon(session).since < oldest;
  if (is_beyond_logs && !flights->is_beyond_logs) release_in_flight(server, session);
  /* A slot that this tick's packets left out is no longer in step with the rest. */
  if (!release_pending(server, session, flights->sent_tick == tick || is_beyond_logs)) flights->clear_tick = tick;
  int64_t horizon = tl_session_horizon(session).since;
  if (!(flights->is_beyond_logs = horizon < oldest)) worker->oldest_horizon = tl_min(worker->oldest_horizon, horizon);
}

void tl_flights_destroy(tl_worker *worker, tl_flights *flights) {
  for (uint64_t at = flights->records.head; at != flights->records.tail; at++)
    tl_keyframe_release(&worker->track_worker, tl_ring_at(&flights->records, tl_sent_record, at)->keyframe);
  for (uint32_t i = 0; i < flights->recovered.count; i++)
    tl_keyframe_release(&worker->track_worker, flights->recovered.items[i].record.keyframe);
  tl_release_all(flights->packets.items, flights->words.items, flights->records.items, flights->recovered.items,
                 flights->sets);
}
