/* Opens slots, and moves them between tracks. */
#include "server/interest/slots.h"

#include "server/inspect.h"

/* Finds the lowest free slot, so that numbers stay small. */
static bool find_free(tl_memory *memory, tl_session *session, uint32_t *slot) {
  while (session->view.free_from < session->view.slots.count &&
         tl_slot_at(session, session->view.free_from)->state != TL_SLOT_FREE)
    session->view.free_from++;
  *slot = session->view.free_from;
  if (*slot < session->view.slots.count) return true;
  size_t words = *slot / 64 + 1;
  if (*slot == TL_SLOTS_MAX || !tl_reserve(memory, &session->view.slots, words * 64) ||
      !tl_reserve(memory, &session->view.tracks, words * 64) ||
      !tl_reserve(memory, &session->view.tier_bounds, words * 16) ||
      !tl_reserve(memory, &session->view.cold, words * 64) || !tl_reserve(memory, &session->view.pending, words) ||
      !tl_reserve(memory, &session->view.to_review, words))
    return false;
  session->view.slots.count++;
  return true;
}

void tl_server_forget_encodings(tl_server *server, uint32_t track) {
  for (uint32_t i = 0; i < tl_worker_count(server); i++)
    if (track < server->workers[i].encoded.capacity) server->workers[i].encoded.items[track] = 0;
}

static uint32_t join(tl_server *server, const tl_session *session, uint32_t entity, unsigned tier, unsigned audience,
                     int64_t earliest, tl_keyframe *held) {
  uint32_t track =
      tl_tracks_join(&server->workers->track_worker, entity, tier,
                     audience | (session->player.sink->extrapolates ? 0 : TL_NO_EXTRAPOLATION), earliest, held);
  if (server->tracks.all.items[track].viewers == 1) tl_server_forget_encodings(server, track);
  return track;
}

bool tl_slot_open(tl_server *server, tl_session *session, uint32_t entity, unsigned tier, unsigned audience) {
  tl_world *world = server->world;
  TL_ASSERT(tl_is_live(&world->entities.items[entity]) && !tl_session_has(session, entity));
  uint32_t slot;
  if (!find_free(world->memory, session, &slot) || !tl_map_reserve(world->memory, &session->view.slot_of, 1))
    return false;
  uint32_t track = join(server, session, entity, tier, audience, world->tick, NULL);
  if (!track) return false;
  session->view.slots.items[slot] = (tl_slot){.entity = entity,
                                              .track = track,
                                              .state = TL_SLOT_VIEWED,
                                              .tier = (uint8_t)tier,
                                              .audience = audience & 3,
                                              .joined = world->tick};
  tl_cold_at(session, slot)->entered = world->tick;
  session->view.tracks.items[slot] = track;
  tl_slot_set_tier_bounds(session, slot, entity, 0, 0);
  tl_map_put(world->memory, &session->view.slot_of, entity, slot + 1);
  tl_slot_mark_pending(session, slot, world->tick);
  return true;
}

/* If the entity changed while it was kept, it is sent whole, since a difference could give away when it changed. */
bool tl_slot_reopen(tl_server *server, tl_session *session, uint32_t index, unsigned tier, unsigned audience) {
  tl_world *world = server->world;
  tl_slot *slot = tl_slot_at(session, index);
  tl_slot_cold *cold = tl_cold_at(session, index);
  const tl_entity *entity = &world->entities.items[slot->entity];
  TL_ASSERT(slot->state == TL_SLOT_VIEWED && cold->is_kept);
  tl_keyframe *kept = tl_slot_keyframe(server, slot);
  if (!tl_map_reserve(world->memory, &session->view.slot_of, 1)) return false;
  bool has_it_all = slot->sent == kept && kept->audience == audience && !entity->parent &&
                    tl_keyframe_is_settled(&server->tracks, kept, entity);
  uint32_t track = join(server, session, slot->entity, tier, audience, world->tick, NULL);
  if (!track) return false;
  tl_tracks_leave(&server->workers->track_worker, slot->track);
  session->view.tracks.items[index] = slot->track = track;
  slot->tier = (uint8_t)tier;
  slot->audience = audience & 3;
  slot->joined = world->tick;
  tl_slot_set_tier_bounds(session, index, slot->entity, 0, 0);
  tl_map_put(world->memory, &session->view.slot_of, slot->entity, index + 1);
  if (has_it_all) return true;
  cold->entered = world->tick;
  cold->was_kept = true;
  if (session->player.sink->is_acknowledged) slot->absolutes_owed = 2;
  tl_slot_restate(server, session, index);
  return true;
}

void tl_slot_move(tl_server *server, tl_session *session, uint32_t index, unsigned tier, unsigned audience) {
  tl_tracks *tracks = &server->tracks;
  tl_slot *slot = tl_slot_at(session, index);
  TL_ASSERT(slot->state == TL_SLOT_VIEWED && tier < server->rules->tier_count);
  tl_keyframe *keyframe = tl_slot_keyframe(server, slot);
  bool is_demotion =
      audience == slot->audience && tl_whole_ticks(server->rules->tiers[tier].period) >= keyframe->period;
  /* The client may get any keyframe that was made while it saw the entity, but none older than the one that it has. */
  int64_t now = server->world->tick;
  int64_t earliest = audience == slot->audience ? tl_min(tl_max(keyframe->tick, slot->joined) + 1, now) : now;
  uint32_t track = join(server, session, slot->entity, tier, audience, earliest, is_demotion ? keyframe : NULL);
  if (!track) {
    session->interest.must_refresh = true;
    tl_slot_end(server, session, index, false);
    return;
  }
  bool has_it_all = slot->sent == keyframe && audience == slot->audience &&
                    tl_keyframe_is_settled(tracks, keyframe, &server->world->entities.items[slot->entity]);
  if (tracks->all.items[track].keyframe != keyframe && tracks->all.items[track].keyframe->tick < earliest)
    slot->joined = now;
  tl_tracks_leave(&server->workers->track_worker, slot->track);
  session->view.tracks.items[index] = slot->track = track;
  slot->tier = (uint8_t)tier;
  slot->audience = audience & 3;
  if (!has_it_all && slot->sent != tl_slot_keyframe(server, slot))
    tl_slot_mark_pending(session, index, server->world->tick);
}

bool tl_slot_drawn_at(const tl_server *server, const tl_session *session, uint32_t index, double at[3]) {
  const tl_slot *slot = tl_slot_at(session, index);
  const tl_world *world = server->world;
  for (int depth = 0; depth <= TL_PARENT_DEPTH_MAX; depth++) {
    const tl_keyframe *keyframe = tl_slot_last_keyframe(slot);
    if (!keyframe) return false;
    const tl_kind *kind = tl_keyframe_kind(world, keyframe);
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
    uint32_t place = tl_slot_of(session, tl_world_find(world, keyframe->parent));
    if (!place) return false;
    slot = tl_slot_at(session, place - 1);
  }
  return false;
}
