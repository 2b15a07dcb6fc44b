#include "replicate/replicator.h"

/* The lowest free slot, so that numbers stay small. */
static bool find_free(tl_memory *memory, tl_session *session, uint32_t *slot) {
  while (session->free_from < session->slots.count && session->slots.items[session->free_from].state != TL_SLOT_FREE)
    session->free_from++;
  *slot = session->free_from;
  if (*slot < session->slots.count) return true;
  size_t words = *slot / 64 + 1;
  if (*slot == TL_SLOTS_MAX || !tl_reserve(memory, &session->slots, words * 64) ||
      !tl_reserve(memory, &session->watched, words * 64) || !tl_reserve(memory, &session->bands, words * 64) ||
      !tl_reserve(memory, &session->pending, words) || !tl_reserve(memory, &session->signalled, words))
    return false;
  session->slots.count++;
  return true;
}

bool tl_slot_open(tl_replicator *replicator, tl_session *session, uint32_t entity, unsigned tier, unsigned audience) {
  tl_world *world = replicator->world;
  uint32_t slot;
  if (!find_free(world->memory, session, &slot) || !tl_map_reserve(world->memory, &session->slot_of, 1)) return false;
  uint32_t track = tl_tracks_join(&replicator->tracks, entity, tier, audience, world->tick, NULL);
  if (!track) return false;
  session->slots.items[slot] = (tl_slot){.entity = entity,
                                         .track = track,
                                         .state = TL_SLOT_VIEWED,
                                         .tier = (uint8_t)tier,
                                         .audience = audience & 3,
                                         .entered = world->tick,
                                         .joined = world->tick};
  session->watched.items[slot] = track;
  session->bands.items[slot] = (tl_band){.entity = entity};
  tl_map_put(world->memory, &session->slot_of, entity, slot + 1);
  tl_slot_mark_pending(session, slot, world->tick);
  return true;
}

void tl_slot_move(tl_replicator *replicator, tl_session *session, uint32_t index, unsigned tier, unsigned audience) {
  tl_tracks *tracks = &replicator->tracks;
  tl_slot *slot = &session->slots.items[index];
  tl_key *key = tl_slot_key(replicator, slot);
  bool is_demotion = audience == slot->audience && !tracks->all.items[slot->track].merges &&
                     tl_whole_ticks(replicator->rules->tiers[tier].period) >= key->period;
  /* A keyframe from while the client saw the entity hides nothing, but must not be older than the one that it has. */
  int64_t now = replicator->world->tick;
  int64_t earliest = audience == slot->audience ? tl_min(tl_max(key->tick, slot->joined) + 1, now) : now;
  uint32_t track = tl_tracks_join(tracks, slot->entity, tier, audience, earliest, is_demotion ? key : NULL);
  if (!track) {
    session->must_refresh = true;
    tl_slot_end(replicator, session, index);
    return;
  }
  bool has_it_all = slot->sent == key && audience == slot->audience &&
                    tl_key_is_settled(tracks, key, &replicator->world->entities.items[slot->entity]);
  if (tracks->all.items[track].key != key && tracks->all.items[track].key->tick < earliest) slot->joined = now;
  tl_tracks_leave(tracks, slot->track);
  session->watched.items[index] = slot->track = track;
  slot->tier = (uint8_t)tier;
  slot->audience = audience & 3;
  if (!has_it_all && slot->sent != tl_slot_key(replicator, slot))
    tl_slot_mark_pending(session, index, replicator->world->tick);
}

static void count_freed_id(tl_memory *memory, tl_session *session, tl_id id, int change) {
  uint64_t count = tl_map_get(&session->freed_ids, id) + (uint64_t)change;
  if (count)
    tl_map_put(memory, &session->freed_ids, id, count);
  else
    tl_map_remove(&session->freed_ids, id);
}

void tl_slot_end(tl_replicator *replicator, tl_session *session, uint32_t index) {
  tl_slot *slot = &session->slots.items[index];
  const tl_entity *entity = &replicator->world->entities.items[slot->entity];
  if (session->post) tl_post_slot_ends(replicator, session, index);
  tl_map_remove(&session->slot_of, slot->entity);
  session->watched.items[index] = 0;
  session->bands.items[index] = (tl_band){0, -1, INFINITY};
  session->gliding_count -= slot->glides;
  slot->glides = false;
  if (!slot->was_sent) {
    tl_slot_free(replicator, session, index);
    return;
  }
  slot->state =
      entity->flags & TL_DESPAWNED && !slot->acknowledged[0] && !slot->is_withheld ? TL_SLOT_DYING : TL_SLOT_LEAVING;
  slot->is_withheld = false;
  slot->frees_id = entity->flags & TL_DESPAWNED && entity->id_was_chosen && replicator->world->schema->has_refs &&
                   tl_map_reserve(replicator->world->memory, &session->freed_ids, 1);
  if (slot->frees_id) count_freed_id(replicator->world->memory, session, entity->id, 1);
  if (slot->state == TL_SLOT_LEAVING) {
    slot->left_id = entity->id;
    tl_tracks_leave(&replicator->tracks, slot->track);
    slot->track = 0;
    slot->entered = replicator->world->tick;
  }
  tl_slot_mark_pending(session, index, replicator->world->tick);
}

void tl_slot_free(tl_replicator *replicator, tl_session *session, uint32_t index) {
  tl_slot *slot = &session->slots.items[index];
  if (session->post) tl_post_slot_is_freed(session, index);
  if (slot->frees_id) {
    tl_id id = slot->state == TL_SLOT_LEAVING ? slot->left_id : replicator->world->entities.items[slot->entity].id;
    count_freed_id(replicator->world->memory, session, id, -1);
  }
  tl_tracks_leave(&replicator->tracks, slot->track);
  tl_tracks_release_key(&replicator->tracks, slot->acknowledged[0]);
  tl_tracks_release_key(&replicator->tracks, slot->acknowledged[1]);
  tl_bit_clear(session->pending.items, index);
  /* The list of waiting bulk frees a slot that it still holds. */
  if (slot->bulk && slot->bulk->is_waiting) {
    *slot = (tl_slot){.state = TL_SLOT_DRAINING, .bulk = slot->bulk};
    return;
  }
  tl_bulk_release(replicator->world->memory, slot);
  *slot = (tl_slot){.state = TL_SLOT_FREE};
  if (index < session->free_from) session->free_from = index;
}
