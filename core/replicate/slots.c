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

void tl_replicator_forget_encodings(tl_replicator *replicator, uint32_t track) {
  for (uint32_t i = 0; i < tl_worker_count(replicator); i++)
    if (track < replicator->workers[i].encoded.capacity) replicator->workers[i].encoded.items[track] = 0;
}

static uint32_t join(tl_replicator *replicator, const tl_session *session, uint32_t entity, unsigned tier,
                     unsigned audience, int64_t earliest, tl_key *held) {
  uint32_t track = tl_tracks_join(&replicator->workers->hand, entity, tier,
                                  audience | (session->is_foreign ? TL_AS_HOLDER : 0), earliest, held);
  if (replicator->tracks.all.items[track].viewers == 1) tl_replicator_forget_encodings(replicator, track);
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

/* What has changed is sent whole, as a difference could tell when it changed. */
bool tl_slot_reopen(tl_replicator *replicator, tl_session *session, uint32_t index, unsigned tier, unsigned audience) {
  tl_world *world = replicator->world;
  tl_slot *slot = &session->slots.items[index];
  tl_annex *annex = &session->annexes.items[index];
  const tl_entity *entity = &world->entities.items[slot->entity];
  tl_key *kept = tl_slot_key(replicator, slot);
  if (!tl_map_reserve(world->memory, &session->slot_of, 1)) return false;
  bool has_it_all = slot->sent == kept && kept->audience == audience && !entity->parent &&
                    tl_key_is_settled(&replicator->tracks, kept, entity);
  uint32_t track = join(replicator, session, slot->entity, tier, audience, world->tick, NULL);
  if (!track) return false;
  tl_tracks_leave(&replicator->workers->hand, slot->track);
  session->watched.items[index] = slot->track = track;
  slot->tier = (uint8_t)tier;
  slot->audience = audience & 3;
  slot->joined = world->tick;
  tl_slot_set_band(session, index, slot->entity, 0, 0);
  tl_map_put(world->memory, &session->slot_of, slot->entity, index + 1);
  if (has_it_all) return true;
  annex->entered = world->tick;
  annex->was_kept = true;
  if (!session->is_foreign) slot->absolutes_owed = 2;
  tl_slot_restate(replicator, session, index);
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
    tl_slot_end(replicator, session, index, false);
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

void tl_slot_free(tl_worker *worker, tl_session *session, uint32_t index) {
  const tl_replicator *replicator = worker->replicator;
  tl_annex *annex = &session->annexes.items[index];
  tl_slot *slot = &session->slots.items[index];
  if (session->post) tl_post_slot_is_freed(session, index);
  if (slot->frees_id) tl_slot_unchain_id(replicator, session, index);
  *annex = (tl_annex){.bulk = annex->bulk};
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
