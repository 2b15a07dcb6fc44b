#include "cli/crowd.h"

#include <math.h>
#include <stdlib.h>

#include "host/plugin.h"
#include "server/animation/animator.h"

#define TICK_RATE 60
#define FULL_TURN (2 * TL_PI)
#define SPEED_CHANGE_MAX (20.0 / TICK_RATE)

/* Mulberry32. The order of the draws is part of the workload's definition. */
static double next_random(tl_crowd *crowd) {
  uint32_t bits = crowd->random += 0x6D2B79F5U;
  bits = (bits ^ bits >> 15) * (bits | 1);
  bits ^= bits + (bits ^ bits >> 7) * (bits | 61);
  return (bits ^ bits >> 14) * 0x1p-32;
}

tl_status tl_crowd_scatter(tl_crowd *crowd, size_t count, size_t moving, double side, tl_error *error) {
  TL_ASSERT(moving <= count);
  *crowd = (tl_crowd){
      .count = count, .moving = moving, .random = 1, .side = side > 0 ? side : 1250 * sqrt((double)count / 10000)};
  crowd->walkers = calloc(count, sizeof *crowd->walkers);
  crowd->ids = calloc(count, sizeof *crowd->ids);
  crowd->positions = calloc(count, 6 * sizeof(double));
  if (!crowd->walkers || !crowd->ids || !crowd->positions) return tl_fail_memory(error);
  crowd->yaws = crowd->positions + 3 * count;
  crowd->animations = crowd->yaws + count;
  crowd->healths = crowd->animations + count;
  for (size_t i = 0; i < count; i++) {
    crowd->positions[3 * i] = next_random(crowd) * crowd->side;
    crowd->positions[3 * i + 1] = next_random(crowd) * crowd->side;
    crowd->walkers[i].heading = next_random(crowd) * FULL_TURN;
    crowd->healths[i] = 100;
  }
  return TL_OK;
}

/* The crowd leaves animation to a policy that has rules for it, unless the crowd has set an animation already. */
static bool sets_animation(const tl_crowd *crowd, const tl_host *host) {
  uint32_t index = tl_world_find(tl_host_world(host), *crowd->ids);
  const tl_kind *kind = tl_kind_of(tl_host_world(host), &tl_host_world(host)->entities.items[index]);
  return !kind->animation_count || !tl_mapping_exists(tl_mapping_of(tl_host_policy(host)->rules, kind, 0)) ||
         tl_layer_is_written(tl_host_world(host), index, 0);
}

static tl_status set_each(const tl_crowd *crowd, size_t count, size_t field_count, tl_host *host, tl_error *error) {
  for (size_t i = 0; i < count; i++) {
    const double *at = crowd->positions + 3 * i;
    const tl_field_value fields[] = {{"position", tl_vec3(at[0], at[1], at[2])},
                                     {"yaw", tl_number(crowd->yaws[i])},
                                     {"health", tl_int((int64_t)crowd->healths[i])},
                                     {"animation", tl_int((int64_t)crowd->animations[i])}};
    TL_TRY(tl_host_set(host, crowd->ids[i], fields, field_count, error));
  }
  return TL_OK;
}

static tl_status publish_first(const tl_crowd *crowd, size_t count, tl_host *host, tl_error *error) {
  const tl_column columns[] = {{"position", crowd->positions},
                               {"yaw", crowd->yaws},
                               {"health", crowd->healths},
                               {"animation", crowd->animations}};
  if (!count) return TL_OK;
  size_t field_count = TL_COUNT(columns) - !sets_animation(crowd, host);
  return crowd->sets_each ? set_each(crowd, count, field_count, host, error)
                          : tl_host_set_columns(host, crowd->ids, count, columns, field_count, error);
}

/* The people who move are spread evenly among the others, so that they do not lie together in the host's memory. */
tl_status tl_crowd_spawn(tl_crowd *crowd, tl_host *host, tl_error *error) {
  for (size_t spawned = 0, mover = 0, rester = crowd->moving; spawned < crowd->count; spawned++) {
    bool moves = (uint64_t)mover * crowd->count < (uint64_t)(spawned + 1) * crowd->moving;
    TL_TRY(tl_host_spawn(host, "player", NULL, 0, &crowd->ids[moves ? mover++ : rester++], error));
  }
  return publish_first(crowd, crowd->count, host, error);
}

void tl_crowd_destroy(tl_crowd *crowd) {
  free(crowd->walkers);
  free(crowd->ids);
  free(crowd->positions);
  *crowd = (tl_crowd){0};
}

static void choose_gait(tl_crowd *crowd, tl_walker *walker, double *health) {
  double gait = next_random(crowd);
  walker->wanted_speed = gait < 0.3 ? 0 : gait < 0.7 ? 1.5 : 6;
  walker->turn = walker->wanted_speed > 0 ? (next_random(crowd) * 2 - 1) * 1.5 : 0;
  walker->ticks_left = 30 + (int)(next_random(crowd) * 150);
  if (next_random(crowd) < 0.1) *health = 1 + floor(next_random(crowd) * 100);
}

static void turn_by(tl_walker *walker, double radians) {
  walker->heading += radians;
  if (walker->heading < 0)
    walker->heading += FULL_TURN;
  else if (walker->heading >= FULL_TURN)
    walker->heading -= FULL_TURN;
}

void tl_crowd_move(tl_crowd *crowd) {
  for (size_t i = 0; i < crowd->moving; i++) {
    tl_walker *walker = &crowd->walkers[i];
    double *at = crowd->positions + 3 * i;
    if (!walker->ticks_left) choose_gait(crowd, walker, &crowd->healths[i]);
    TL_ASSERT(walker->ticks_left > 0);
    walker->ticks_left--;
    double shortfall = walker->wanted_speed - walker->speed;
    walker->speed = fabs(shortfall) > SPEED_CHANGE_MAX ? walker->speed + copysign(SPEED_CHANGE_MAX, shortfall)
                                                       : walker->wanted_speed;
    turn_by(walker, walker->turn / TICK_RATE);
    double x = at[0] + cos(walker->heading) * walker->speed / TICK_RATE,
           y = at[1] + sin(walker->heading) * walker->speed / TICK_RATE;
    at[0] = tl_bound(x, 0, crowd->side);
    at[1] = tl_bound(y, 0, crowd->side);
    at[2] = 2 * sin(at[0] / 40) * cos(at[1] / 40);
    if (at[0] != x || at[1] != y) turn_by(walker, TL_PI);
    crowd->yaws[i] = walker->heading * (360 / FULL_TURN);
    crowd->animations[i] = (walker->speed > 1) + (walker->speed > 5);
  }
}

tl_status tl_crowd_publish(const tl_crowd *crowd, tl_host *host, tl_error *error) {
  return publish_first(crowd, crowd->moving, host, error);
}
