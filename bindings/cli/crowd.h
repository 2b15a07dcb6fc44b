/* The crowd workload: people who walk, run and rest in a square that grows with their number, at 60 ticks a second. */
#pragma once

#include "tidelock/host.h"

typedef struct tl_walker {
  double heading, speed, wanted_speed, turn;
  int ticks_left;
} tl_walker;

typedef struct tl_crowd {
  size_t count, moving; /* the first `moving` people move, and the rest are never written again */
  uint32_t random;
  bool sets_each; /* it calls tl_host_set for each person, and not tl_host_set_columns for all */
  double side;
  tl_walker *walkers;
  tl_id *ids;
  double *positions, *yaws, *animations, *healths;
} tl_crowd;

/* Places the people. A `side` of 0 gives the workload's own. */
tl_status tl_crowd_scatter(tl_crowd *crowd, size_t count, size_t moving, double side, tl_error *error);

/* Spawns entities of kind "player", which needs the fields position, yaw, animation and health. */
tl_status tl_crowd_spawn(tl_crowd *crowd, tl_host *host, tl_error *error);

void tl_crowd_destroy(tl_crowd *crowd);

/* Advances the people by one tick, without telling the host. */
void tl_crowd_move(tl_crowd *crowd);

/* Sets the fields of the people who move. */
tl_status tl_crowd_publish(const tl_crowd *crowd, tl_host *host, tl_error *error);
