/* Serves a client that speaks another format. It has the same views, tiers and scheduling; but its records are in the
 * translator's bytes, and count as received once they are sent. */
#include "server/internal.h"

#define LOSSY_REFRESH_SECONDS 5.0

enum { BYTES_PER_TICK = 1 << 18, LEAVE_REPEATS = 2 };

/* A refresh gives way to news, but never stops. */
static int64_t room_for_refresh(const tl_session *session, int64_t room) {
  int64_t pending = 0;
  for (uint32_t first = 0; first < session->slots.count; first += 64)
    pending += tl_count_bits(session->pending.items[first / 64]);
  return tl_max((room - pending) / 2, (room + 7) / 8);
}

/* A tick restates the slots that are a period's ticks apart. If it runs out of room, the next goes on from there, so a
 * large view is refreshed more slowly. */
static void refresh(const tl_server *server, tl_session *session, const tl_demand *demand) {
  double seconds = session->pacer.throttle.refresh;
  if (seconds == 0 && !demand->may_lose) return;
  uint32_t period =
      (uint32_t)fmax(1, round((seconds > 0 ? seconds : LOSSY_REFRESH_SECONDS) * server->rules->tick_rate));
  uint32_t *next = &session->refresh_from;
  for (int64_t left = room_for_refresh(session, demand->messages); left && *next < session->slots.count;
       left--, *next += period) {
    tl_slot_restate(server, session, *next);
    if (session->slots.items[*next].state == TL_SLOT_LEAVING) tl_slot_mark_pending(session, *next, server->world->tick);
  }
  if (*next >= session->slots.count) *next = (*next + period - 1) % period;
}

static bool has_come_back(const tl_server *server, const tl_session *session, const tl_slot *slot) {
  return tl_session_has(session, tl_world_find(server->world, slot->left_id));
}

/* When not all fits, the leave of an id's earlier entity must still come first, or it would fall on the new one. */
static void hasten_earlier(const tl_server *server, tl_session *session, uint32_t index) {
  const tl_slot *slot = &session->slots.items[index];
  for (uint32_t place = tl_slot_earlier_stay(session, index, tl_slot_id(server->world, slot)); place;
       place = session->cold_slots.items[place - 1].earlier) {
    tl_slot *earlier = &session->slots.items[place - 1];
    if (earlier->state == TL_SLOT_DYING) tl_slot_leave(server, session, place - 1);
    if (tl_slot_waited(earlier, server->world->tick) <= tl_slot_waited(slot, server->world->tick))
      earlier->waiting_since = slot->waiting_since - 1;
  }
}

/* These formats have no parents, so a child moves whenever its parent does. Each level lags by a tick at most. */
static void prepare(tl_worker *worker, tl_session *session, uint32_t index) {
  const tl_server *server = worker->server;
  const tl_slot *slot = &session->slots.items[index];
  const tl_entity *entities = server->world->entities.items;
  if (slot->state != TL_SLOT_VIEWED) {
    if (slot->absolutes_owed && has_come_back(server, session, slot)) tl_slot_free(worker, session, index);
    return;
  }
  if (!slot->acknowledged[0]) hasten_earlier(server, session, index);
  for (uint32_t child = entities[slot->entity].first_child; child; child = entities[child].next_sibling) {
    uint32_t place = (uint32_t)tl_map_get(&session->slot_of, child);
    if (place) tl_slot_mark_pending(session, place - 1, server->world->tick);
  }
}

/* Where it may be lost, a leave is said again with the next refreshes; `absolutes_owed` counts those. */
static void land(tl_worker *worker, tl_session *session, const tl_record *record, bool may_lose) {
  const tl_server *server = worker->server;
  tl_slot *slot = &session->slots.items[record->slot];
  tl_bit_clear(session->pending.items, record->slot);
  tl_slot_count_sent(slot, record->bits, (uint32_t)server->world->tick, tl_epoch_shift(server));
  worker->tally.tier_bits[slot->tier] += record->bits;
  worker->tally.state_bits += record->bits;
  if (slot->state == TL_SLOT_LEAVING) {
    if (!may_lose || slot->absolutes_owed++ == LEAVE_REPEATS) return tl_slot_free(worker, session, record->slot);
    /* What names a new entity of that id need not wait for the repeats. */
    if (slot->frees_id) tl_slot_unchain_id(server, session, record->slot);
    slot->frees_id = false;
    return;
  }
  tl_keyframe *keyframe = tl_keyframe_retain(&worker->track_worker, tl_slot_keyframe(server, slot));
  tl_keyframe_release(&worker->track_worker, slot->acknowledged[0]);
  slot->acknowledged[0] = slot->sent = keyframe;
  slot->restates = false;
  worker->tally.tier_updates[slot->tier] += record->bits != 0;
  if (slot->state == TL_SLOT_DYING) tl_slot_leave(server, session, record->slot);
}

void tl_session_write_updates(tl_worker *worker, tl_session *session) {
  const tl_server *server = worker->server;
  tl_memory *memory = server->world->memory;
  /* The hello and the like mean nothing to this client. */
  if (session->sender.bytes.count) {
    tl_sender_destroy(&session->sender);
    session->sender = (tl_sender){0};
  }
  tl_allowance allowance = {BYTES_PER_TICK, 0, INT64_MAX / 16, INT64_MAX};
  tl_pacer_allow(memory, &session->pacer, server->world->tick, server->rules->tick_rate, &allowance);
  tl_demand demand = session->player.sink->prepare(session->player.transport);
  bool is_whole = demand.wants_all;
  worker->messages_max = demand.messages;
  refresh(server, session, &demand);
  if (is_whole) allowance = (tl_allowance){INT32_MAX / 2, 0, INT32_MAX / 2, 1};
  if (allowance.datagrams <= 0) allowance.bytes = allowance.indivisible = 0;
  for (uint32_t index = 0; is_whole && index < session->slots.count; index++) tl_slot_restate(server, session, index);
  for (uint32_t first = 0; first < session->slots.count; first += 64)
    TL_EACH_BIT (bit, session->pending.items[first / 64]) prepare(worker, session, first + (uint32_t)bit);

  uint32_t mark = worker->arena.count;
  tl_session_schedule(worker, session, &allowance, &(tl_head){0});
  size_t bytes = session->player.sink->send(session->player.transport, worker->records.count);
  for (uint32_t i = 0; i < worker->records.count; i++)
    land(worker, session, &worker->records.items[i], demand.may_lose);
  worker->arena.count = mark;
  if (bytes) tl_pacer_spend(&session->pacer, bytes);
}

tl_encoded_update tl_session_encoded_update(const tl_server *server, const tl_session *session, uint32_t index) {
  const tl_record *record = &server->workers->records.items[index];
  tl_update_type type = tl_slot_update_type(&session->slots.items[record->slot]);
  if (!record->bits) return (tl_encoded_update){.type = type};
  return (tl_encoded_update){type, server->workers->arena.items + record->offset,
                             record->bits / 8 - TL_UPDATE_OVERHEAD};
}

void tl_session_restate_entity(const tl_server *server, tl_session *session, tl_id id) {
  uint32_t place = (uint32_t)tl_map_get(&session->slot_of, tl_world_find(server->world, id));
  if (place) tl_slot_restate(server, session, place - 1);
}
