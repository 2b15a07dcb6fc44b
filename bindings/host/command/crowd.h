/* The crowd workload: people who walk, run and rest in a square that grows with their number, at 60 ticks a second. */
#pragma once

#include "tidelock/host.h"

typedef struct tl_walker {
  double heading, speed, wanted_speed, turn;
  int ticks_left;
} tl_walker;

typedef struct tl_crowd {
  size_t count;
  uint32_t random;
  double side;
  tl_walker *walkers;
  tl_id *ids;
  double *positions, *yaws, *animations, *healths;
} tl_crowd;

/* Spawns entities of kind "player", which needs the fields position, yaw, animation and health. */
tl_status tl_crowd_init(tl_crowd *crowd, tl_host *host, size_t count, tl_error *error);
void tl_crowd_destroy(tl_crowd *crowd);
void tl_crowd_move(tl_crowd *crowd);
tl_status tl_crowd_publish(const tl_crowd *crowd, tl_host *host, tl_error *error);
