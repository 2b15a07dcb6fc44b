/* A session is all that the server keeps for one client. Each part of it belongs to one folder. */
#pragma once

#include "link/congestion.h"
#include "link/fair_queue.h"
#include "protocol/records.h"
#include "server/interest/view.h"
#include "server/messages/queue.h"
#include "server/sink.h"

/* A record in flight. */
typedef struct tl_sent_record {
  tl_keyframe *keyframe; /* NULL for a leave */
  uint32_t slot;
  bool ends_slot, follows_entry, is_absolute;
} tl_sent_record;

/* The record of a slot that was regular when it was sent, and no longer is. */
typedef struct tl_recovered_record {
  tl_sent_record record;
  uint32_t next; /* + 1: of the same packet, or the next that is free */
} tl_recovered_record;

typedef struct tl_mask_word {
  uint64_t slots;
  uint32_t index; /* the first slot over 64 */
} tl_mask_word;

/* A packet of records in flight. */
typedef struct tl_flight {
  int64_t tick;
  int64_t since;                 /* the keyframes of regular slots in it were made after this tick */
  uint64_t first_word;           /* of the mask of those slots */
  uint32_t first_slot, end_slot; /* the packets of one tick cover the slots in turn, from 0 */
  uint32_t word_count, regular_count, record_count;
  uint32_t first_recovered; /* + 1 */
} tl_flight;

/* The slots of a packet that had all the records of its tick. The sequence is 0 once it is known to be lost. */
typedef struct tl_sent_set {
  int64_t tick;
  tl_slot_set set;
} tl_sent_set;

/* The records that a client has yet to acknowledge: see send/baselines.h. */
typedef struct tl_flights {
  tl_ring packets;                         /* tl_flight */
  tl_ring words;                           /* tl_mask_word */
  tl_ring records;                         /* tl_sent_record, of the slots that were not regular */
  int64_t clear_tick;                      /* the last on which no regular slot was left pending */
  int64_t sent_tick;                       /* of the newest packet */
  TL_ARRAY(tl_recovered_record) recovered; /* with room for `regular_count` */
  uint64_t mixed_until; /* the masks of `packets` before this position may have slots that are no longer regular */
  uint32_t first_free, regular_count;
  tl_sent_set *sets;   /* TL_SLOT_SETS of them, once the client's slots have been seen to repeat; or NULL */
  bool is_beyond_logs; /* the horizon is too far back for any slot that changes to be regular */
} tl_flights;

/* The packets of one connection and of those that resume it, and what their acknowledgements have shown. */
typedef struct tl_session_link {
  int64_t sequence, acknowledged; /* the last packet sent, and the last that is known to be received or lost */
  double answered_at;             /* when that became known, less the time for which the client held its answer */
  tl_ring packets;                /* tl_sent_packet, at its sequence less 1, until its acknowledgement is processed */
  tl_flights flights;
  int64_t acknowledged_tick;            /* the client has received a packet of this tick or a later one */
  int64_t marked_sequence, marked_tick; /* no packet after that sequence is older than that tick */
  double rtt;
  uint64_t datagrams;
  tl_sender sender;   /* the reliable stream */
  uint64_t hello_end; /* its offset after the hello */
  uint64_t features;  /* that both ends have; none until the client's hello */
  bool has_client_hello;
  uint32_t prediction_version; /* of the settings that it was last sent */
  uint64_t id_secret;
  tl_congestion congestion;
  int64_t began_tick, resumed_tick;
  double absence;         /* the seconds of silence that the last resumption ended */
  int64_t refused_before; /* the packet before which a reliable message last found no room, or 0 */
} tl_session_link;

/* What decides when, and how much, a client is sent. */
typedef struct tl_scheduler {
  int64_t sent_tick, report_tick, snapshot_tick, checksum_tick; /* when each was last sent */
  uint32_t checksum_from, refresh_from; /* the slots at which the next checksum, and a dialect's refresh, go on */
  uint32_t predicted_bytes;             /* of the last list of predicted entities */
  bool owes_heartbeat;                  /* on the next tick */
  bool ends_with_body;                  /* the last packet had one, and its loss shows only when a later one arrives */
  bool is_short_of_link;                /* on the last tick, the link and not the budget held something back */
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
  bool is_given_up;     /* broadcasts found no memory on this tick, so it is disconnected */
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
  return session->view.slot_of.count ? tl_slot_map_probe(&session->view.slot_of, entity)->place : 0;
}

static inline tl_viewer_ref tl_viewer_ref_of(const tl_session *session, uint32_t slot) {
  return (tl_viewer_ref)session->view.pages.items[slot / 64] + slot % 64;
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
