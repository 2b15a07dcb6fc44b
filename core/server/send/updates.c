/* Serves a client whose sink encodes one entity update at a time, as a dialect's does. It has the same views, tiers and
 * scheduling as a native client, but its records are in the sink's format, and count as received once they are sent. */
#include "server/send/send.h"

#define LOSSY_REFRESH_SECONDS 5.0

enum { BYTES_PER_TICK = 1 << 18, LEAVE_REPEATS = 2 };

/* A refresh gives way to changes, but never stops. */
static int64_t room_for_refresh(const tl_session *session, int64_t room) {
  int64_t pending = 0;
  for (uint32_t first = 0; first < session->view.slots.count; first += 64)
    pending += tl_count_bits(session->view.pending.items[first / 64]);
  return tl_max((room - pending) / 2, (room + 7) / 8);
}

/* A tick restates the slots that are a period's ticks apart. If it runs out of room, the next goes on from there, so a
 * large view is refreshed more slowly. */
static void refresh(const tl_server *server, tl_session *session, const tl_demand *demand) {
  double seconds = session->scheduler.pacer.throttle.refresh;
  if (seconds == 0 && !demand->may_lose) return;
  uint32_t period = (uint32_t)fmax(1, round(tl_ticks_in(server, seconds > 0 ? seconds : LOSSY_REFRESH_SECONDS)));
  uint32_t *next = &session->scheduler.refresh_from;
  for (int64_t left = room_for_refresh(session, demand->messages); left && *next < session->view.slots.count;
       left--, *next += period) {
    tl_slot_restate(server, session, *next);
    if (tl_slot_at(session, *next)->state == TL_SLOT_LEAVING) tl_slot_mark_pending(session, *next, server->world->tick);
  }
  if (*next >= session->view.slots.count) *next = (*next + period - 1) % period;
}

static bool has_come_back(const tl_server *server, const tl_session *session, uint32_t slot) {
  return tl_session_has(session, tl_world_find(server->world, tl_cold_at(session, slot)->left_id));
}

/* When not all fits, an id's earlier entity must still leave first, or the client would remove the new one. */
static void prioritize_earlier(tl_worker *worker, tl_session *session, uint32_t index) {
  const tl_server *server = worker->server;
  const tl_slot *slot = tl_slot_at(session, index);
  for (uint32_t place = tl_slot_earlier_with_id(session, index, tl_slot_id(server->world, session, index)); place;
       place = tl_cold_at(session, place - 1)->earlier) {
    tl_slot *earlier = tl_slot_at(session, place - 1);
    if (earlier->state == TL_SLOT_DYING) tl_slot_leave(worker, session, place - 1);
    if (tl_slot_waited(earlier, server->world->tick) <= tl_slot_waited(slot, server->world->tick))
      earlier->waiting_since = slot->waiting_since - 1;
  }
}

/* These formats have no parents, so a child moves whenever its parent does. Each level lags by a tick at most. */
static void prepare(tl_worker *worker, tl_session *session, uint32_t index) {
  const tl_server *server = worker->server;
  const tl_slot *slot = tl_slot_at(session, index);
  const tl_entity *entities = server->world->entities.items;
  if (slot->state != TL_SLOT_VIEWED) {
    if (slot->absolutes_owed && has_come_back(server, session, index)) tl_slot_free(worker, session, index);
    return;
  }
  if (!slot->acknowledged[0]) prioritize_earlier(worker, session, index);
  for (uint32_t child = entities[slot->entity].first_child; child; child = entities[child].next_sibling) {
    uint32_t place = tl_slot_of(session, child);
    if (place) tl_slot_mark_pending(session, place - 1, server->world->tick);
  }
}

/* Notes a record as received. A leave that may be lost is repeated with the next refreshes, which `absolutes_owed`
 * counts. */
static void note_sent(tl_worker *worker, tl_session *session, const tl_record *record, bool may_lose) {
  const tl_server *server = worker->server;
  tl_slot *slot = tl_slot_at(session, record->slot);
  tl_bit_clear(session->view.pending.items, record->slot);
  tl_slot_count_sent(slot, record->encoded.bits, (uint32_t)server->world->tick, tl_epoch_shift(server));
  slot->was_sent = true;
  worker->counts.tier_bits[slot->tier] += record->encoded.bits;
  worker->counts.state_bits += record->encoded.bits;
  if (slot->state == TL_SLOT_LEAVING) {
    if (!may_lose || slot->absolutes_owed++ == LEAVE_REPEATS) return tl_slot_free(worker, session, record->slot);
    /* Refs to a new entity with that id need not wait for the repeats. */
    if (slot->is_id_chained) tl_slot_unchain_id(server, session, record->slot);
    slot->is_id_chained = false;
    return;
  }
  tl_keyframe *keyframe = tl_keyframe_retain(&worker->track_worker, tl_slot_keyframe(slot));
  tl_keyframe_release(&worker->track_worker, slot->acknowledged[0]);
  slot->acknowledged[0] = slot->sent = keyframe;
  slot->restates = false;
  worker->counts.tier_updates[slot->tier] += record->encoded.bits != 0;
  if (slot->state == TL_SLOT_DYING) tl_slot_leave(worker, session, record->slot);
}

void tl_session_write_updates(tl_worker *worker, tl_session *session) {
  const tl_server *server = worker->server;
  tl_memory *memory = server->world->memory;
  /* The hello and the like mean nothing to this client. */
  if (session->link.sender.bytes.count) {
    tl_sender_destroy(&session->link.sender);
    session->link.sender = (tl_sender){0};
  }
  tl_allowance allowance = {BYTES_PER_TICK, 0, INT64_MAX / 16, INT64_MAX};
  tl_pacer_allow(memory, &session->scheduler.pacer, server->world->tick, server->rules->tick_rate, &allowance);
  tl_demand demand = session->player.sink->prepare(session->player.transport);
  bool is_whole = demand.wants_all;
  worker->messages_max = demand.messages;
  refresh(server, session, &demand);
  if (is_whole) allowance = (tl_allowance){INT32_MAX / 2, 0, INT32_MAX / 2, 1};
  if (allowance.datagrams <= 0) allowance.bytes = allowance.indivisible = 0;
  for (uint32_t index = 0; is_whole && index < session->view.slots.count; index++)
    tl_slot_restate(server, session, index);
  for (uint32_t first = 0; first < session->view.slots.count; first += 64)
    TL_EACH_BIT (bit, session->view.pending.items[first / 64]) prepare(worker, session, first + (uint32_t)bit);

  uint32_t mark = worker->arena.count;
  tl_session_schedule(worker, session, &allowance, &(tl_head){0});
  size_t bytes = session->player.sink->send(session->player.transport, worker->records.count);
  for (uint32_t i = 0; i < worker->records.count; i++)
    note_sent(worker, session, &worker->records.items[i], demand.may_lose);
  worker->arena.count = mark;
  if (bytes) tl_pacer_spend(&session->scheduler.pacer, bytes);
}

tl_encoded_update tl_session_encoded_update(const tl_server *server, const tl_session *session, uint32_t index) {
  const tl_record *record = &server->workers->records.items[index];
  tl_update_type type = tl_slot_update_type(tl_slot_at(session, record->slot));
  if (!record->encoded.bits) return (tl_encoded_update){.type = type};
  return (tl_encoded_update){type, server->workers->arena.items + record->encoded.offset,
                             record->encoded.bits / 8 - TL_UPDATE_OVERHEAD};
}

void tl_session_restate_entity(const tl_server *server, tl_session *session, tl_id id) {
  uint32_t place = tl_slot_of(session, tl_world_find(server->world, id));
  if (place) tl_slot_restate(server, session, place - 1);
}
