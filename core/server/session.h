/* A session is all that the server keeps for one client. Each part of it belongs to one folder. */
#pragma once

#include "link/congestion.h"
#include "link/fair_queue.h"
#include "server/interest/view.h"
#include "server/messages/queue.h"
#include "server/sink.h"

/* A record in flight. */
typedef struct tl_sent_record {
  tl_keyframe *keyframe; /* NULL for a leave */
  uint32_t slot;
  bool ends_slot, is_absolute;
} tl_sent_record;

/* The packets of one connection and of those that resume it, and what their acknowledgements have shown. */
typedef struct tl_session_link {
  int64_t sequence, acknowledged; /* the last packet sent, and the last that is known to be received or lost */
  double answered_at;             /* when that became known, less the time for which the client held its answer */
  tl_ring packets;                /* tl_sent_packet, at its sequence less 1, until its acknowledgement is processed */
  tl_ring in_flight;              /* the tl_sent_record of those packets */
  int64_t acknowledged_tick;      /* the client has received a packet of this tick or a later one */
  int64_t marked_sequence, marked_tick; /* no packet after that sequence is older than that tick */
  double rtt;
  uint64_t datagrams;
  tl_sender sender;   /* the reliable stream */
  uint64_t hello_end; /* its offset after the hello */
  tl_congestion congestion;
  int64_t began_tick, resumed_tick;
  double absence;         /* the seconds of silence that the last resumption ended */
  int64_t refused_before; /* the packet before which a reliable message last found no room, or 0 */
} tl_session_link;

/* What decides when, and how much, a client is sent. */
typedef struct tl_scheduler {
  int64_t sent_tick, report_tick, snapshot_tick, checksum_tick; /* when each was last sent */
  uint32_t checksum_from, refresh_from; /* the slots at which the next checksum, and a dialect's refresh, go on */
  bool owes_heartbeat;
  bool is_short_of_link; /* on the last tick, the link and not the budget held something back */
  bool has_throttle, wants_throttle;
  tl_indexes bulk_waiting; /* slots with bulk values to send */
  tl_fair_queue fair_queue;
  tl_pacer pacer;
} tl_scheduler;

/* A restart clears what comes before `player`. */
struct tl_session {
  tl_client_view view;
  tl_session_link link;
  tl_scheduler scheduler;
  tl_message_queue *messages; /* NULL until the client has messages or inputs */

  tl_player player;
  bool is_cut_off;      /* it has been kicked, and is told nothing new */
  bool is_out_of_order; /* broadcasts have been put in its queue, which must be sorted */
  int64_t direct_tick;  /* no broadcast to it is deferred for this tick */
  tl_interest interest;
  char identity_text[TL_IDENTITY_MAX + 1], role_text[TL_ROLE_MAX + 1];
};

static inline tl_slot *tl_slot_at(const tl_session *session, uint64_t slot) {
  TL_ASSERT(slot < session->view.slots.count);
  return &session->view.slots.items[slot];
}

static inline tl_slot_cold *tl_cold_at(const tl_session *session, uint64_t slot) {
  TL_ASSERT(slot < session->view.slots.count);
  return &session->view.cold.items[slot];
}

/* The slot + 1 of the entity at that index, or 0 if it is not in the client's view. */
static inline uint32_t tl_slot_of(const tl_session *session, uint32_t entity) {
  return (uint32_t)tl_map_get(&session->view.slot_of, entity);
}

static inline bool tl_session_has(const tl_session *session, uint32_t entity) { return tl_slot_of(session, entity); }

static inline bool tl_session_is_away(const tl_session *session) { return !session->player.transport_kind; }

/* Whether a reliable message has found no room since the client was last known to be there. */
static inline bool tl_session_has_overflowed(const tl_session *session) {
  return session->link.refused_before > session->link.acknowledged;
}

static inline void tl_session_note_overflow(tl_session *session) {
  session->link.refused_before = session->link.sequence + 1;
}

static inline bool tl_session_is_kicked(const tl_session *session) {
  return session->messages && session->messages->kick_tick;
}
