/* Sending turns a client's pending slots into packets. schedule.c chooses the slots, records.c encodes them, packing.c
 * makes bodies of those, packets.c makes the datagrams, and acks.c has whatever was lost sent again. */
#pragma once

#include "server/interest/slots.h"

/* Estimates, in bytes: a datagram's encryption and head; an input ack; and the framing of a dialect's update. */
enum { TL_DATAGRAM_OVERHEAD = 30, TL_INPUT_ACK_BYTES = 10, TL_UPDATE_OVERHEAD = 4 };

/* The bytes that a datagram takes beside its body. */
static inline int64_t tl_session_overhead(const tl_server *server, const tl_session *session) {
  bool has_spoken = session->messages && session->messages->heard_tick != TL_NEVER;
  return TL_DATAGRAM_OVERHEAD + (server->input_types || has_spoken ? TL_INPUT_ACK_BYTES : 0) +
         (int64_t)session->scheduler.predicted_bytes;
}

static inline tl_update_type tl_slot_update_type(const tl_slot *slot) {
  return slot->state == TL_SLOT_LEAVING ? TL_UPDATE_LEAVE : slot->acknowledged[0] ? TL_UPDATE_CHANGE : TL_UPDATE_ENTER;
}

/* For how many ticks a slot has been pending, counting this one. */
static inline int64_t tl_slot_waited(const tl_slot *slot, int64_t tick) {
  return (int64_t)((uint32_t)tick - (slot->is_regular ? tl_regular_waiting_since(slot) : slot->waiting_since)) + 1;
}

/* A slot's recent bits halve with each epoch, which is a power of two of ticks and lasts one to two seconds. */
static inline unsigned tl_epoch_shift(const tl_server *server) { return server->tracks.glide_shift + 2; }

TL_INLINE uint32_t tl_slot_recent_bits(const tl_slot *slot, uint32_t tick, unsigned epoch_shift) {
  uint32_t epochs = ((tick | ~(UINT32_MAX << epoch_shift)) - slot->sent_tick) >> epoch_shift;
  return slot->recent_bits >> (epochs < 31 ? epochs : 31);
}

TL_INLINE void tl_slot_count_sent(tl_slot *slot, uint32_t bits, uint32_t tick, unsigned epoch_shift) {
  slot->recent_bits = tl_slot_recent_bits(slot, tick, epoch_shift) + bits;
  slot->sent_tick = tick;
}

/* ---- throttle.c ---- */

/* Returns whether the policy's function must be asked, which only the main thread may do. */
bool tl_session_update_throttle(const tl_server *server, tl_session *session);
void tl_session_ask_throttle(tl_server *server, tl_session *session);

/* ---- schedule.c ---- */

/* Encodes the pending slots that fit into the worker's `records`, in slot order, and returns whether all did. */
bool tl_session_schedule(tl_worker *worker, tl_session *session, const tl_allowance *allowance, tl_head *head);
void tl_session_prefetch_pending(const tl_session *session);

/* ---- packing.c ---- */

/* Puts records in a packet, and notes them as in flight, for which room must be reserved. `first_slot` is the one after
 * this tick's last packet. Returns how many fitted. */
uint32_t tl_records_pack(tl_worker *worker, tl_session *session, const tl_record *records, uint32_t count,
                         uint32_t first_slot, int64_t sequence, tl_writer *writer);

/* ---- bulk.c ---- */

/* Adds about that many bytes of bulk values to the reliable stream, and returns whether more are ready. */
bool tl_bulk_admit(tl_worker *worker, tl_session *session, size_t bytes);

/* Adds a slot's fields in `apart` to a checksum. False, with none added, while a snapshot is sending them again. */
bool tl_bulk_checksum(const tl_session *session, uint32_t slot, uint64_t apart, uint64_t *sum);

/* ---- acks.c ---- */

/* Acts on the acknowledgements that have come since the last tick. */
void tl_session_process_acks(tl_worker *worker, tl_session *session);
void tl_session_prefetch_in_flight(const tl_session *session);

/* Sums the baselines of the next run of slots. */
void tl_session_checksum(const tl_server *server, tl_session *session, tl_slot_checksum *checksum);

/* Sends every slot whole, to a client that has found a checksum wrong. */
void tl_session_send_snapshot(tl_server *server, tl_session *session);
