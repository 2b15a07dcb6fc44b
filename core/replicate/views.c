/* Keeps each client's slots in step with what it sees. This changes tracks and may run Lua, so one thread does it. */
#include "replicate/sight.h"

static tl_decision decide(const tl_viewer *v, uint32_t entity, unsigned current) {
  tl_decision decision = tl_sight_decide(v, entity, current);
  v->session->is_waiting |= decision.tier == TL_VERDICT_WAIT;
  return decision;
}

static bool would_enter(const tl_viewer *v, uint32_t entity) {
  return decide(v, entity, TL_NO_TIER).tier < TL_TIERS_MAX;
}

/* Newcomers are taken in the order of their ids, so that nothing hidden can sway their slots. */
static void nominate(const tl_viewer *v, uint32_t index) {
  tl_replicator *replicator = v->replicator;
  for (; index; index = v->entities[index].parent)
    if (!tl_heap_push(replicator->world->memory, &replicator->workers->heap, (int64_t)v->entities[index].id, index))
      v->session->must_refresh = true;
}

static void review(const tl_viewer *v, uint32_t index) {
  tl_slot *slot = &v->session->slots.items[index];
  const tl_tracks *tracks = &v->replicator->tracks;
  slot->tier = tracks->all.items[slot->track].tier;
  bool is_gone = v->entities[slot->entity].flags & TL_DESPAWNED;
  tl_decision decision = is_gone ? (tl_decision){.tier = TL_NO_TIER} : decide(v, slot->entity, slot->tier);
  if (decision.tier == TL_NO_TIER) {
    tl_slot_end(v->replicator, v->session, index);
    return;
  }
  tl_slot_set_band(v->session, index, slot->entity, (float)(decision.low * (1 + TL_BAND_SLACK)),
                   (float)(decision.high * (1 - TL_BAND_SLACK)));
  slot->is_withheld = decision.tier == TL_VERDICT_WAIT;
  if (slot->is_withheld) return;
  /* A child that was held out of view has come without its parent. */
  uint32_t parent = v->entities[slot->entity].parent;
  if (parent && !tl_session_has(v->session, parent)) nominate(v, parent);
  unsigned audience = tl_sight_audience(v, slot->entity);
  if (decision.tier != slot->tier || audience != slot->audience)
    tl_slot_move(v->replicator, v->session, index, decision.tier, audience);
}

static void admit_nominees(const tl_viewer *v) {
  uint32_t entities[64], count = 0;
  for (; count < TL_COUNT(entities) && count < v->replicator->workers->heap.count; count++) {
    entities[count] = (uint32_t)v->replicator->workers->heap.items[count].item;
    tl_map_prefetch(&v->session->slot_of, entities[count]);
  }
  if (count) tl_tracks_warm(&v->replicator->tracks, entities, count, true);
  while (v->replicator->workers->heap.count) {
    uint32_t index = (uint32_t)tl_heap_pop(&v->replicator->workers->heap).item;
    unsigned tier = tl_session_has(v->session, index) ? TL_NO_TIER : decide(v, index, TL_NO_TIER).tier;
    if (tier < TL_TIERS_MAX && !tl_slot_open(v->replicator, v->session, index, tier, tl_sight_audience(v, index)))
      v->session->must_refresh = true;
  }
}

static void review_marked(const tl_viewer *v) {
  tl_session *session = v->session;
  for (uint32_t first = 0; first < session->slots.count; first += 64) {
    uint64_t marked = session->signalled.items[first / 64];
    uint32_t entities[64], count = 0;
    session->signalled.items[first / 64] = 0;
    TL_EACH_BIT (bit, marked) entities[count++] = session->slots.items[first + bit].entity;
    if (count) tl_tracks_warm(&v->replicator->tracks, entities, count, true);
    TL_EACH_BIT (bit, marked) {
      uint32_t slot = first + (uint32_t)bit;
      if (session->slots.items[slot].state == TL_SLOT_DEAD) tl_slot_free(v->replicator->workers, session, slot);
      if (session->slots.items[slot].state == TL_SLOT_VIEWED) review(v, slot);
    }
  }
}

/* A child that is in view already may have a new parent. */
static void try_candidates(const tl_viewer *v) {
  const tl_session *session = v->session;
  for (uint32_t i = 0; i < session->candidate_count; i++) {
    uint32_t index = session->candidates->items[session->first_candidate + i];
    if (tl_session_has(session, index) ? v->entities[index].parent != 0 : would_enter(v, index)) nominate(v, index);
  }
}

static void warm_entity(const tl_world *world, uint32_t index) {
  __builtin_prefetch(&world->entities.items[index]);
  __builtin_prefetch(&world->grid.places.items[index]);
}

void tl_session_warm_revision(const tl_replicator *replicator, const tl_session *session) {
  for (uint32_t first = 0; first < session->slots.count; first += 64)
    TL_EACH_BIT (bit, session->signalled.items[first / 64]) {
      tl_prefetch_slot(session, first + bit);
      warm_entity(replicator->world, session->bands.items[(first + bit) / 4].entities[bit % 4]);
    }
  for (uint32_t i = 0; !session->has_old_rules && i < session->candidate_count; i++) {
    uint32_t index = session->candidates->items[session->first_candidate + i];
    tl_map_prefetch(&session->slot_of, index);
    warm_entity(replicator->world, index);
  }
}

void tl_session_revise(tl_replicator *replicator, tl_session *session) {
  tl_viewer v = tl_viewer_of(replicator, session);
  bool migrates = session->has_old_rules && (session->must_refresh || replicator->migration_left > 0);
  if (session->wants_throttle) tl_session_ask_throttle(replicator, session);
  if (session->has_old_rules) tl_session_survey(replicator->workers, session, migrates);
  review_marked(&v);
  try_candidates(&v);
  /* Opening a slot is several times the work of moving one. */
  if (migrates)
    session->has_old_rules = false,
    replicator->migration_left -= session->slots.count + 2 * (int64_t)replicator->workers->heap.count;
  admit_nominees(&v);
}
