#include "server/inspect.h"
#include "server/internal.h"

/* The lowest free slot, so that numbers stay small. */
static bool find_free(tl_memory *memory, tl_session *session, uint32_t *slot) {
  while (session->free_from < session->slots.count && session->slots.items[session->free_from].state != TL_SLOT_FREE)
    session->free_from++;
  *slot = session->free_from;
  if (*slot < session->slots.count) return true;
  size_t words = *slot / 64 + 1;
  if (*slot == TL_SLOTS_MAX || !tl_reserve(memory, &session->slots, words * 64) ||
      !tl_reserve(memory, &session->watched, words * 64) || !tl_reserve(memory, &session->tier_bounds, words * 16) ||
      !tl_reserve(memory, &session->cold_slots, words * 64) || !tl_reserve(memory, &session->pending, words) ||
      !tl_reserve(memory, &session->dirty, words))
    return false;
  session->slots.count++;
  return true;
}

void tl_server_forget_encodings(tl_server *server, uint32_t track) {
  for (uint32_t i = 0; i < tl_worker_count(server); i++)
    if (track < server->workers[i].encoded.capacity) server->workers[i].encoded.items[track] = 0;
}

static uint32_t join(tl_server *server, const tl_session *session, uint32_t entity, unsigned tier, unsigned audience,
                     int64_t earliest, tl_keyframe *held) {
  uint32_t track = tl_tracks_join(&server->workers->track_worker, entity, tier,
                                  audience | (session->player.sink->extrapolates ? 0 : TL_AS_HOLDER), earliest, held);
  if (server->tracks.all.items[track].viewers == 1) tl_server_forget_encodings(server, track);
  return track;
}

bool tl_slot_open(tl_server *server, tl_session *session, uint32_t entity, unsigned tier, unsigned audience) {
  tl_world *world = server->world;
  uint32_t slot;
  if (!find_free(world->memory, session, &slot) || !tl_map_reserve(world->memory, &session->slot_of, 1)) return false;
  uint32_t track = join(server, session, entity, tier, audience, world->tick, NULL);
  if (!track) return false;
  session->slots.items[slot] = (tl_slot){.entity = entity,
                                         .track = track,
                                         .state = TL_SLOT_VIEWED,
                                         .tier = (uint8_t)tier,
                                         .audience = audience & 3,
                                         .joined = world->tick};
  session->cold_slots.items[slot].entered = world->tick;
  session->watched.items[slot] = track;
  tl_slot_set_tier_bounds(session, slot, entity, 0, 0);
  tl_map_put(world->memory, &session->slot_of, entity, slot + 1);
  tl_slot_mark_pending(session, slot, world->tick);
  return true;
}

/* What has changed is sent whole, as a difference could tell when it changed. */
bool tl_slot_reopen(tl_server *server, tl_session *session, uint32_t index, unsigned tier, unsigned audience) {
  tl_world *world = server->world;
  tl_slot *slot = &session->slots.items[index];
  tl_slot_cold *cold = &session->cold_slots.items[index];
  const tl_entity *entity = &world->entities.items[slot->entity];
  tl_keyframe *kept = tl_slot_keyframe(server, slot);
  if (!tl_map_reserve(world->memory, &session->slot_of, 1)) return false;
  bool has_it_all = slot->sent == kept && kept->audience == audience && !entity->parent &&
                    tl_keyframe_is_settled(&server->tracks, kept, entity);
  uint32_t track = join(server, session, slot->entity, tier, audience, world->tick, NULL);
  if (!track) return false;
  tl_tracks_leave(&server->workers->track_worker, slot->track);
  session->watched.items[index] = slot->track = track;
  slot->tier = (uint8_t)tier;
  slot->audience = audience & 3;
  slot->joined = world->tick;
  tl_slot_set_tier_bounds(session, index, slot->entity, 0, 0);
  tl_map_put(world->memory, &session->slot_of, slot->entity, index + 1);
  if (has_it_all) return true;
  cold->entered = world->tick;
  cold->was_kept = true;
  if (session->player.sink->is_acknowledged) slot->absolutes_owed = 2;
  tl_slot_restate(server, session, index);
  return true;
}

void tl_slot_move(tl_server *server, tl_session *session, uint32_t index, unsigned tier, unsigned audience) {
  tl_tracks *tracks = &server->tracks;
  tl_slot *slot = &session->slots.items[index];
  tl_keyframe *keyframe = tl_slot_keyframe(server, slot);
  bool is_demotion =
      audience == slot->audience && tl_whole_ticks(server->rules->tiers[tier].period) >= keyframe->period;
  /* A keyframe from while the client saw the entity hides nothing, but must not be older than the one that it has. */
  int64_t now = server->world->tick;
  int64_t earliest = audience == slot->audience ? tl_min(tl_max(keyframe->tick, slot->joined) + 1, now) : now;
  uint32_t track = join(server, session, slot->entity, tier, audience, earliest, is_demotion ? keyframe : NULL);
  if (!track) {
    session->must_refresh = true;
    tl_slot_end(server, session, index, false);
    return;
  }
  bool has_it_all = slot->sent == keyframe && audience == slot->audience &&
                    tl_keyframe_is_settled(tracks, keyframe, &server->world->entities.items[slot->entity]);
  if (tracks->all.items[track].keyframe != keyframe && tracks->all.items[track].keyframe->tick < earliest)
    slot->joined = now;
  tl_tracks_leave(&server->workers->track_worker, slot->track);
  session->watched.items[index] = slot->track = track;
  slot->tier = (uint8_t)tier;
  slot->audience = audience & 3;
  if (!has_it_all && slot->sent != tl_slot_keyframe(server, slot))
    tl_slot_mark_pending(session, index, server->world->tick);
}

void tl_slot_free(tl_worker *worker, tl_session *session, uint32_t index) {
  const tl_server *server = worker->server;
  tl_slot_cold *cold = &session->cold_slots.items[index];
  tl_slot *slot = &session->slots.items[index];
  if (session->messages) tl_messages_slot_is_freed(session, index);
  if (slot->frees_id) tl_slot_unchain_id(server, session, index);
  *cold = (tl_slot_cold){.bulk = cold->bulk};
  tl_tracks_leave(&worker->track_worker, slot->track);
  tl_keyframe_release(&worker->track_worker, slot->acknowledged[0]);
  tl_keyframe_release(&worker->track_worker, slot->acknowledged[1]);
  tl_bit_clear(session->pending.items, index);
  /* The list of waiting bulk frees a slot that it still holds. */
  if (cold->bulk && cold->bulk->is_waiting) {
    *slot = (tl_slot){.state = TL_SLOT_DRAINING};
    return;
  }
  tl_bulk_release(cold);
  *slot = (tl_slot){.state = TL_SLOT_FREE};
  if (index < session->free_from) session->free_from = index;
}

bool tl_slot_drawn_at(const tl_server *server, const tl_session *session, uint32_t index, double at[3]) {
  const tl_slot *slot = &session->slots.items[index];
  const tl_world *world = server->world;
  for (int depth = 0; depth <= TL_PARENT_DEPTH_MAX; depth++) {
    const tl_keyframe *keyframe = tl_slot_last_keyframe(slot);
    if (!keyframe) return false;
    const tl_kind *kind = &world->schema->kinds.items[keyframe->kind];
    const tl_field *field = kind->fields.items;
    for (unsigned i = 0; kind->position != TL_NO_FIELD && i < field->width && i < 3; i++) {
      tl_form form = tl_keyframe_forms(keyframe, kind)[0];
      int64_t steps = keyframe->lanes[i].number;
      if (form.mode == TL_GLIDING)
        steps += tl_glide(tl_keyframe_velocities(keyframe, kind)[i], form.grain, world->tick - keyframe->tick,
                          server->tracks.glide_shift);
      at[i] += (double)tl_clamp(steps, field->low, field->high) / field->per_unit;
    }
    if (!keyframe->parent) return true;
    uint32_t parent = tl_world_find(world, keyframe->parent);
    uint64_t place = parent ? tl_map_get(&session->slot_of, parent) : 0;
    if (!place) return false;
    slot = &session->slots.items[place - 1];
  }
  return false;
}
