#include "replicate/replicator.h"

/* The lowest free slot, so that numbers stay small. */
static bool find_free(tl_memory *memory, tl_session *session, uint32_t *slot) {
  while (session->free_from < session->slots.count && session->slots.items[session->free_from].state != TL_SLOT_FREE)
    session->free_from++;
  *slot = session->free_from;
  if (*slot < session->slots.count) return true;
  size_t words = *slot / 64 + 1;
  if (*slot == TL_SLOTS_MAX || !tl_reserve(memory, &session->slots, words * 64) ||
      !tl_reserve(memory, &session->watched, words * 64) || !tl_reserve(memory, &session->bands, words * 16) ||
      !tl_reserve(memory, &session->annexes, words * 64) || !tl_reserve(memory, &session->pending, words) ||
      !tl_reserve(memory, &session->signalled, words))
    return false;
  session->slots.count++;
  return true;
}

/* A new track may have the number, and its key the address, of one that was encoded earlier on this tick. */
static uint32_t join(tl_replicator *replicator, const tl_session *session, uint32_t entity, unsigned tier,
                     unsigned audience, int64_t earliest, tl_key *held) {
  uint32_t track = tl_tracks_join(&replicator->workers->hand, entity, tier,
                                  audience | (session->is_foreign ? TL_AS_HOLDER : 0), earliest, held);
  for (uint32_t i = 0; replicator->tracks.all.items[track].viewers == 1 && i < tl_worker_count(replicator); i++)
    if (track < replicator->workers[i].encoded.capacity) replicator->workers[i].encoded.items[track] = 0;
  return track;
}

bool tl_slot_open(tl_replicator *replicator, tl_session *session, uint32_t entity, unsigned tier, unsigned audience) {
  tl_world *world = replicator->world;
  uint32_t slot;
  if (!find_free(world->memory, session, &slot) || !tl_map_reserve(world->memory, &session->slot_of, 1)) return false;
  uint32_t track = join(replicator, session, entity, tier, audience, world->tick, NULL);
  if (!track) return false;
  session->slots.items[slot] = (tl_slot){.entity = entity,
                                         .track = track,
                                         .state = TL_SLOT_VIEWED,
                                         .tier = (uint8_t)tier,
                                         .audience = audience & 3,
                                         .joined = world->tick};
  session->annexes.items[slot].entered = world->tick;
  session->watched.items[slot] = track;
  tl_slot_set_band(session, slot, entity, 0, 0);
  tl_map_put(world->memory, &session->slot_of, entity, slot + 1);
  tl_slot_mark_pending(session, slot, world->tick);
  return true;
}

void tl_slot_move(tl_replicator *replicator, tl_session *session, uint32_t index, unsigned tier, unsigned audience) {
  tl_tracks *tracks = &replicator->tracks;
  tl_slot *slot = &session->slots.items[index];
  tl_key *key = tl_slot_key(replicator, slot);
  bool is_demotion = audience == slot->audience && tl_whole_ticks(replicator->rules->tiers[tier].period) >= key->period;
  /* A keyframe from while the client saw the entity hides nothing, but must not be older than the one that it has. */
  int64_t now = replicator->world->tick;
  int64_t earliest = audience == slot->audience ? tl_min(tl_max(key->tick, slot->joined) + 1, now) : now;
  uint32_t track = join(replicator, session, slot->entity, tier, audience, earliest, is_demotion ? key : NULL);
  if (!track) {
    session->must_refresh = true;
    tl_slot_end(replicator, session, index);
    return;
  }
  bool has_it_all = slot->sent == key && audience == slot->audience &&
                    tl_key_is_settled(tracks, key, &replicator->world->entities.items[slot->entity]);
  if (tracks->all.items[track].key != key && tracks->all.items[track].key->tick < earliest) slot->joined = now;
  tl_tracks_leave(&replicator->workers->hand, slot->track);
  session->watched.items[index] = slot->track = track;
  slot->tier = (uint8_t)tier;
  slot->audience = audience & 3;
  if (!has_it_all && slot->sent != tl_slot_key(replicator, slot))
    tl_slot_mark_pending(session, index, replicator->world->tick);
}

/* Even one that only leaves the view may despawn, and have its id reused, before the client hears. */
static bool free_id(tl_memory *memory, tl_session *session, const tl_entity *entity) {
  if (!tl_map_reserve(memory, &session->freed_ids, 1) || !tl_map_reserve(memory, &session->freed_births, 1))
    return false;
  if (!tl_map_get(&session->freed_ids, entity->id))
    tl_map_put(memory, &session->freed_births, entity->id, (uint64_t)entity->born);
  return tl_map_count(memory, &session->freed_ids, entity->id, 1);
}

static tl_id id_freed_by(const tl_world *world, const tl_slot *slot) {
  return slot->state == TL_SLOT_LEAVING ? slot->left_id : world->entities.items[slot->entity].id;
}

bool tl_slot_awaits_leaving(const tl_replicator *replicator, const tl_session *session, const tl_slot *slot) {
  if (slot->state != TL_SLOT_VIEWED && slot->state != TL_SLOT_DYING) return false;
  const tl_world *world = replicator->world;
  const tl_key *key = tl_slot_key(replicator, slot);
  const tl_kind *kind = &world->schema->kinds.items[key->kind];
  if (!tl_is_successor(world, key->parent, &session->freed_births) &&
      !tl_points_to_successor(world, kind, key->lanes, &session->freed_births))
    return false;
  if (slot->state == TL_SLOT_VIEWED) return true;
  /* Others may wait for a short life in turn, so it waits only for what ended before it. */
  for (uint32_t i = 0; i < session->slots.count; i++) {
    const tl_slot *other = &session->slots.items[i];
    if (!other->frees_id) continue;
    int64_t ended =
        other->state == TL_SLOT_LEAVING ? session->annexes.items[i].entered : world->entities.items[other->entity].died;
    if (ended <= key->tick && ended < world->entities.items[slot->entity].died &&
        (key->parent == id_freed_by(world, other) || tl_refers_to(kind, key->lanes, id_freed_by(world, other))))
      return true;
  }
  return false;
}

void tl_slot_end(tl_replicator *replicator, tl_session *session, uint32_t index) {
  tl_slot *slot = &session->slots.items[index];
  const tl_entity *entity = &replicator->world->entities.items[slot->entity];
  if (session->post) tl_post_slot_ends(replicator, session, index);
  tl_map_remove(&session->slot_of, slot->entity);
  session->watched.items[index] = 0;
  tl_slot_set_band(session, index, 0, -INFINITY, INFINITY);
  session->gliding_count -= slot->glides;
  slot->glides = false;
  if (!slot->was_sent) {
    tl_slot_free(replicator->workers, session, index);
    return;
  }
  slot->state =
      entity->flags & TL_DESPAWNED && !slot->acknowledged[0] && !slot->is_withheld ? TL_SLOT_DYING : TL_SLOT_LEAVING;
  slot->is_withheld = false;
  slot->frees_id = entity->id_was_chosen && free_id(replicator->world->memory, session, entity);
  if (slot->state == TL_SLOT_LEAVING) {
    slot->left_id = entity->id;
    tl_tracks_leave(&replicator->workers->hand, slot->track);
    slot->track = 0;
    session->annexes.items[index].entered = replicator->world->tick;
  }
  tl_slot_mark_pending(session, index, replicator->world->tick);
}

void tl_slot_free(tl_worker *worker, tl_session *session, uint32_t index) {
  const tl_replicator *replicator = worker->replicator;
  tl_annex *annex = &session->annexes.items[index];
  tl_slot *slot = &session->slots.items[index];
  if (session->post) tl_post_slot_is_freed(session, index);
  if (slot->frees_id) {
    tl_id id = id_freed_by(replicator->world, slot);
    tl_map_count(replicator->world->memory, &session->freed_ids, id, -1);
    if (!tl_map_get(&session->freed_ids, id)) tl_map_remove(&session->freed_births, id);
  }
  tl_tracks_leave(&worker->hand, slot->track);
  tl_hand_release_key(&worker->hand, slot->acknowledged[0]);
  tl_hand_release_key(&worker->hand, slot->acknowledged[1]);
  tl_bit_clear(session->pending.items, index);
  /* The list of waiting bulk frees a slot that it still holds. */
  if (annex->bulk && annex->bulk->is_waiting) {
    *slot = (tl_slot){.state = TL_SLOT_DRAINING};
    return;
  }
  tl_bulk_release(annex);
  *slot = (tl_slot){.state = TL_SLOT_FREE};
  if (index < session->free_from) session->free_from = index;
}
