/* A client's picture of the world when it gave its last applied input. It drew most entities in the past, those that it
 * predicts at a later tick, and its avatar at the present. Each level of a chain of parents has its own time. */
#pragma once

#include "server/interest/sightings.h"
#include "world/bodies.h"
#include "world/history.h"

/* A tick that stands for the world as it is, with the writes since the last tick. */
#define TL_PRESENT HUGE_VAL

typedef struct tl_picture {
  const tl_server *server;
  const tl_history *history;
  const tl_session *session;
  double drawn_tick, predicted_tick; /* either may be TL_PRESENT */
} tl_picture;

/* Where the picture has a live entity that is in this tier, or TL_NO_TIER. False if it did not exist then. */
bool tl_picture_pose(const tl_picture *picture, uint32_t entity, unsigned tier, tl_past_pose *pose);

/* The tier in which the client has an entity, or TL_NO_TIER. */
unsigned tl_picture_tier(const tl_picture *picture, uint32_t entity);

/* How far from its pose the client may have drawn an entity. */
tl_picture_error tl_picture_allowance(const tl_picture *picture, const tl_sighting *sighting);

/* How many ticks of history an allowance may read, before the drawn tick. */
double tl_picture_lookback(const tl_rules *rules);
