/* Serves a client that speaks another format. It has the same views, tiers and scheduling; but its records are in the
 * translator's bytes, and count as received once they are sent. */
#include "replicate/replicator.h"

#define LOSSY_REFRESH_SECONDS 5.0

enum { BYTES_PER_TICK = 1 << 18, LEAVE_REPEATS = 2 };

bool tl_record_translate(tl_worker *worker, const tl_session *session, uint32_t slot, tl_record *record) {
  const tl_translator *translator = session->carrier->translator;
  tl_bytes *arena = &worker->arena;
  *record = (tl_record){.slot = slot, .offset = arena->count};
  if (!translator->encode(session->transport, &session->slots.items[slot], arena))
    return arena->count = record->offset, false;
  if (arena->count > record->offset) record->bits = 8 * (arena->count - record->offset + TL_TRANSLATED_OVERHEAD);
  return true;
}

double tl_session_refresh(const tl_session *session) {
  bool is_lossy = session->is_foreign && !session->carrier->is_stream;
  return session->pacer.throttle.refresh > 0 ? session->pacer.throttle.refresh : is_lossy ? LOSSY_REFRESH_SECONDS : 0;
}

static bool has_come_back(const tl_replicator *replicator, const tl_session *session, const tl_slot *slot) {
  return tl_session_has(session, tl_world_find(replicator->world, slot->left_id));
}

/* These formats have no parents, so a child moves whenever its parent does. Each level lags by a tick at most. */
static void prepare(tl_worker *worker, tl_session *session, uint32_t index) {
  const tl_replicator *replicator = worker->replicator;
  const tl_slot *slot = &session->slots.items[index];
  const tl_entity *entities = replicator->world->entities.items;
  if (slot->state != TL_SLOT_VIEWED) {
    if (slot->absolutes_owed && has_come_back(replicator, session, slot)) tl_slot_free(worker, session, index);
    return;
  }
  for (uint32_t child = entities[slot->entity].first_child; child; child = entities[child].next_sibling) {
    uint32_t place = (uint32_t)tl_map_get(&session->slot_of, child);
    if (place) tl_slot_mark_pending(session, place - 1, replicator->world->tick);
  }
}

/* Where it may be lost, a leave is said again with the next refreshes; `absolutes_owed` counts those. */
static void land(tl_worker *worker, tl_session *session, const tl_record *record) {
  const tl_replicator *replicator = worker->replicator;
  tl_slot *slot = &session->slots.items[record->slot];
  tl_bit_clear(session->pending.items, record->slot);
  tl_slot_count_sent(slot, record->bits, (uint32_t)replicator->world->tick, tl_epoch_shift(replicator));
  worker->tally.tier_bits[slot->tier] += record->bits;
  worker->tally.state_bits += record->bits;
  if (slot->state == TL_SLOT_LEAVING) {
    if (session->carrier->is_stream || slot->absolutes_owed++ == LEAVE_REPEATS)
      tl_slot_free(worker, session, record->slot);
    return;
  }
  tl_key *key = tl_hand_retain_key(&worker->hand, tl_slot_key(replicator, slot));
  tl_hand_release_key(&worker->hand, slot->acknowledged[0]);
  slot->acknowledged[0] = slot->sent = key;
  slot->restates = false;
  worker->tally.tier_updates[slot->tier] += record->bits != 0;
  if (slot->state == TL_SLOT_DYING) tl_slot_leave(replicator, session, record->slot);
}

void tl_session_translate(tl_worker *worker, tl_session *session) {
  const tl_replicator *replicator = worker->replicator;
  tl_memory *memory = replicator->world->memory;
  const tl_translator *translator = session->carrier->translator;
  /* The hello and the like mean nothing to this client. */
  if (session->sender.bytes.count) {
    tl_sender_destroy(&session->sender);
    session->sender = (tl_sender){0};
  }
  tl_allowance allowance = {BYTES_PER_TICK, 0, INT64_MAX / 16, INT64_MAX};
  tl_pacer_allow(memory, &session->pacer, replicator->world->tick, replicator->rules->tick_rate, &allowance);
  bool is_whole = translator->wants_all(session->transport);
  if (is_whole) allowance = (tl_allowance){INT32_MAX / 2, 0, INT32_MAX / 2, 1};
  if (allowance.datagrams <= 0) allowance.bytes = allowance.indivisible = 0;
  for (uint32_t index = 0; is_whole && index < session->slots.count; index++)
    tl_slot_restate(replicator, session, index);
  for (uint32_t first = 0; first < session->slots.count; first += 64)
    TL_EACH_BIT (bit, session->pending.items[first / 64]) prepare(worker, session, first + (uint32_t)bit);

  uint32_t mark = worker->arena.count;
  tl_session_schedule(worker, session, &allowance, &(tl_head){0});
  size_t bytes = translator->send(session->transport, worker->records.items, worker->records.count);
  for (uint32_t i = 0; i < worker->records.count; i++) land(worker, session, &worker->records.items[i]);
  worker->arena.count = mark;
  if (bytes) tl_pacer_spend(&session->pacer, bytes);
}
