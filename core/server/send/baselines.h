/* Which keyframes a client has acknowledged.
 *
 * Most slots are regular: the client has been sent each of its track's keyframes in the first packet that could carry
 * it, and none is known to be lost. Their baselines are then in the track's log, at the client's horizon, which is the
 * tick through which it has acknowledged everything. A packet keeps only a mask of them, and its acknowledgement costs
 * them nothing. After a loss, an entry, a change of track or a wait for bytes, a slot keeps its own baselines and
 * records in flight, until its client has caught up with the log. Both ways give the same bytes. */
#pragma once

#include "server/state.h"

/* The horizon of the slots from `split` on. The earlier ones were in a packet of `tick` that is acknowledged. */
typedef struct tl_horizon {
  int64_t since, tick;
  uint32_t split;
} tl_horizon;

static inline tl_horizon tl_session_horizon(const tl_session *session) {
  const tl_flights *flights = &session->link.flights;
  if (flights->packets.head == flights->packets.tail) return (tl_horizon){flights->clear_tick, 0, 0};
  const tl_flight *first = tl_ring_at(&flights->packets, tl_flight, flights->packets.head);
  return (tl_horizon){first->since, first->tick, first->first_slot};
}

static inline int64_t tl_horizon_at(tl_horizon horizon, uint32_t slot) {
  return slot < horizon.split ? horizon.tick : horizon.since;
}

/* Both are NULL if the client has acknowledged nothing. */
static inline tl_baselines tl_slot_baselines(const tl_session *session, uint32_t index) {
  const tl_slot *slot = tl_slot_at(session, index);
  if (slot->is_regular) return tl_track_baselines(slot->track, tl_horizon_at(tl_session_horizon(session), index));
  return (tl_baselines){slot->acknowledged[0], slot->acknowledged[0] ? slot->acknowledged[1] : NULL};
}

/* A regular slot that is pending has been so since the keyframe after its last was made. */
static inline uint32_t tl_regular_waiting_since(const tl_slot *slot) {
  return (uint32_t)tl_keyframe_replaced(slot->sent);
}

/* Has a slot keep its own baselines, if it is regular. Neither can fail. After the first, the records that it has in
 * flight stay in their packets' masks, which is cheaper, but it must not leave its track before the second. */
void tl_slot_copy_baselines(const tl_server *server, tl_session *session, uint32_t slot);
void tl_slot_keep_baselines(const tl_server *server, tl_session *session, uint32_t slot);

/* The record that a bit in a packet's mask stands for, with a reference to its keyframe. */
static inline tl_sent_record tl_masked_record(const tl_track_worker *track_worker, const tl_session *session,
                                              const tl_flight *flight, uint32_t slot) {
  tl_keyframe *keyframe = tl_track_baselines(tl_slot_at(session, slot)->track, flight->tick).base;
  return (tl_sent_record){tl_keyframe_retain(track_worker, keyframe), .slot = slot};
}

/* For slots in masks: see tl_tracks_prefetch_logs. */
void tl_slots_prefetch_logs(const tl_session *session, tl_mask_word word, int64_t through);

/* For a slot that keeps its own, when the keyframe in that packet has become its baseline. */
void tl_slot_try_regular(tl_worker *worker, tl_session *session, uint32_t slot, int64_t sequence);

/* Makes room for one more packet, with at most that many records. False when out of memory. */
bool tl_flights_reserve(tl_memory *memory, tl_session *session, uint32_t records);

/* Call it at the end of each client's turn. */
void tl_session_move_horizon(tl_worker *worker, tl_session *session);
void tl_flights_destroy(tl_worker *worker, tl_flights *flights);
