#include "server/interest/sightings.h"

tl_sighting tl_sighting_of(const tl_world *world, const tl_session *session, uint32_t index) {
  const tl_slot *slot = tl_slot_at(session, index);
  const tl_kind *kind = tl_kind_of(world, &world->entities.items[slot->entity]);
  return (tl_sighting){
      .entered = tl_cold_at(session, index)->entered,
      .ended = INT64_MAX,
      .entity = slot->entity,
      .tier = slot->track->tier,
      .narrowing = slot->track->narrowing,
      .shows_position = slot->was_sent && kind->position != TL_NO_FIELD && kind->visible[slot->audience] & 1};
}

void tl_sightings_add(const tl_server *server, tl_session *session, uint32_t index) {
  const tl_world *world = server->world;
  tl_ring *sightings = &session->view.sightings;
  double oldest = (double)world->tick - tl_ticks_in(server, server->rules->rewind_max) - 1;
  while (sightings->head != sightings->tail &&
         (double)tl_ring_at(sightings, tl_sighting, sightings->head)->ended < oldest)
    sightings->head++;
  tl_ring_trim(world->memory, sightings, sizeof(tl_sighting));
  if (!tl_is_live(&world->entities.items[tl_slot_at(session, index)->entity]) ||
      !tl_ring_reserve(world->memory, sightings, tl_sighting, 1))
    return;
  tl_sighting *sighting = tl_ring_at(sightings, tl_sighting, sightings->tail++);
  *sighting = tl_sighting_of(world, session, index);
  sighting->ended = world->tick;
}

const tl_sighting *tl_sightings_find(const tl_world *world, const tl_session *session, uint32_t entity, double tick) {
  const tl_ring *sightings = &session->view.sightings;
  for (uint64_t at = sightings->head; at != sightings->tail; at++) {
    const tl_sighting *sighting = tl_ring_at(sightings, tl_sighting, at);
    if (sighting->entity == entity && tl_sighting_covers(world, sighting, tick)) return sighting;
  }
  return NULL;
}
