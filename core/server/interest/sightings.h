/* What a client was shown until lately. It goes on drawing an entity for a while after the host has hidden that, and
 * its shots take time to come, so lag compensation needs the view as it was. */
#pragma once

#include "server/state.h"

/* A span of ticks in which a slot showed its entity's position, or did not. */
typedef struct tl_sighting {
  int64_t entered, ended;
  uint32_t entity; /* its index, which a later entity may have taken */
  uint8_t tier;
  tl_narrowing narrowing;
  bool shows_position;
} tl_sighting;

/* A viewed slot's sighting so far. */
tl_sighting tl_sighting_of(const tl_world *world, const tl_session *session, uint32_t slot);

void tl_sightings_add(const tl_server *server, tl_session *session, uint32_t slot);

/* Call it just before a viewed slot ends, is frozen or changes its audience. Only inputs look into the past. */
static inline void tl_sighting_ends(const tl_server *server, tl_session *session, uint32_t slot) {
  if (server->input_types) tl_sightings_add(server, session, slot);
}

static inline bool tl_sighting_covers(const tl_world *world, const tl_sighting *sighting, double tick) {
  return (double)sighting->entered <= tick && tick < (double)sighting->ended &&
         world->entities.items[sighting->entity].born <= sighting->entered;
}

/* The ended sighting of an entity that held at a tick, or NULL. A change of audience leaves `entered` as it was, so
 * this one overrules any later sighting that also covers the tick. */
const tl_sighting *tl_sightings_find(const tl_world *world, const tl_session *session, uint32_t entity, double tick);
