/* Estimates how a smooth field will go on, from its last few moves. Velocities are in fine steps a tick, in the field's
 * lanes of its motion. The arithmetic is exact enough to be the same on every processor. */
#pragma once

#include "world/motion.h"

/* A change this many times the last tick's is taken for a one-off leap, and leaves the velocity as it was. */
#define TL_LEAP_RATIO 4.0F
/* A leap of up to this many tolerances, out of a steady past, is more likely the start of a dash. In an entity that a
 * client moves it may be a burst of late inputs, and a glide at that speed would carry it far off. */
#define TL_DASH_TOLERANCES 8.0F
/* A curve seldom keeps its bend, so a glide is aimed along a little less than the longest chord. */
#define TL_CHORD_SHARE 0.9F
/* Two accelerations that agree by less than this are taken for noise. */
#define TL_AGREEMENT_MIN 0.3F
/* A path that has left the line of its last move by fewer tolerances than this is taken to wobble. */
#define TL_WOBBLE_TOLERANCES 1.5F
/* A field that has stood still for this many ticks has stopped. */
enum { TL_STUTTER_TICKS = 3 };

/* A field's moves since its entity last jumped. */
typedef struct tl_moves {
  tl_field_motion motion;
  unsigned count;
  float tolerance; /* in fine steps */
  bool is_owned;
} tl_moves;

TL_INLINE tl_moves tl_moves_of(const tl_world *world, const tl_entity *entity, tl_smooth field, double tolerance) {
  return (tl_moves){tl_field_motion_of(world, entity, field),
                    (unsigned)tl_min(world->tick - entity->jumped, TL_MOTION_TICKS), (float)(tolerance * TL_FINE),
                    entity->owner != 0};
}

TL_INLINE float tl_dot4(tl_f32x4 a, tl_f32x4 b) {
  tl_f32x4 products = a * b;
  products += TL_SHUFFLE(products, products, 2, 3, 0, 1);
  return products[0] + products[1];
}

TL_INLINE bool tl_is_zero(tl_f32x4 vector) { return !tl_four_bits_of(vector != 0); }

/* Moves from before a jump are 0. */
TL_INLINE tl_f32x4 tl_sum_of_moves(tl_moves m) {
  tl_f32x4 sum = {0};
  for (unsigned ago = 0; ago < TL_MOTION_TICKS; ago++) sum += tl_field_change(m.motion, ago);
  return sum;
}

/* Whether the last move may be a leap, after which the field goes on as it did before. */
TL_INLINE bool tl_has_leapt(tl_moves m) {
  tl_f32x4 last = tl_field_change(m.motion, 0), before = tl_field_change(m.motion, 1);
  float size = tl_dot4(last, last), dash = TL_DASH_TOLERANCES * m.tolerance;
  if (m.count < 2 || size <= TL_LEAP_RATIO * TL_LEAP_RATIO * tl_dot4(before, before)) return false;
  if (size > dash * dash || m.is_owned) return true;
  /* A game that writes on every few ticks leaps again and again. */
  for (unsigned ago = 2; ago < m.count; ago++)
    if (4 * tl_dot4(tl_field_change(m.motion, ago), tl_field_change(m.motion, ago)) > size) return true;
  return false;
}

TL_INLINE bool tl_is_whole_steps(tl_f32x4 change) {
  tl_f32x4 steps = change * (1.0F / TL_FINE), rest = steps - (steps + 0x1.8p23F - 0x1.8p23F);
  return !tl_four_bits_of(rest * rest > 1.5F / (TL_FINE * TL_FINE));
}

/* Values that the game has rounded to whole steps move unevenly. This gives the mean of the last moves that differ by
 * no more than that explains, and returns how many they are. */
TL_INLINE unsigned tl_mean_rounded_move(tl_moves m, tl_f32x4 *mean) {
  tl_f32x4 sum = {0}, first = tl_field_change(m.motion, 0);
  tl_i32x4 is_above = {0}, is_below = {0};
  unsigned count = 0;
  for (; count < m.count; count++) {
    tl_f32x4 change = tl_field_change(m.motion, count), difference = change - first;
    is_above |= difference > 0.5F * TL_FINE;
    is_below |= difference < -0.5F * TL_FINE;
    if (!tl_is_whole_steps(change) ||
        tl_four_bits_of((is_above & is_below) | (difference * difference > 2.0F * TL_FINE * TL_FINE)))
      break;
    sum += change;
  }
  *mean = count ? sum / (float)count : first;
  return count;
}

/* The present velocity. It is 0 as soon as the field stops. */
TL_INLINE tl_f32x4 tl_velocity(tl_moves m) {
  tl_f32x4 velocity = tl_field_change(m.motion, 0);
  if (tl_is_zero(velocity)) return velocity;
  if (tl_has_leapt(m)) return tl_field_change(m.motion, 1);
  tl_mean_rounded_move(m, &velocity);
  return velocity;
}

/* The acceleration over `span` ticks, and as the result how steady that is, from 0 to 1. */
TL_INLINE float tl_steadiness(tl_moves m, unsigned span, tl_f32x4 *acceleration) {
  tl_f32x4 middle = tl_field_change(m.motion, span);
  tl_f32x4 now = tl_field_change(m.motion, 0) - middle, before = middle - tl_field_change(m.motion, 2 * span);
  float agreement = tl_dot4(now, before), a = tl_dot4(now, now), b = tl_dot4(before, before);
  *acceleration = now / (float)span;
  if (2 * span >= m.count || !(agreement > 0)) return 0;
  float share = (agreement / (a > b ? a : b) - TL_AGREEMENT_MIN) / (1 - TL_AGREEMENT_MIN);
  return share > 0 ? share : 0;
}

/* The velocity with which a glide stays longest within the tolerance. On a steady curve that is along a chord and not
 * the tangent, which lasts twice as long. On a path that wobbles it is nearer the mean. `horizon` is the most ticks
 * that a curve is trusted to last. */
TL_INLINE tl_f32x4 tl_aim(tl_moves m, float horizon) {
  tl_f32x4 last = tl_field_change(m.motion, 0), velocity, acceleration, slower;
  if (tl_has_leapt(m)) return tl_field_change(m.motion, 1);
  if (tl_mean_rounded_move(m, &velocity) > 2 || tl_is_zero(last)) return velocity;
  float steadiness = tl_steadiness(m, 1, &acceleration), over_two = tl_steadiness(m, 2, &slower);
  if (over_two > steadiness) steadiness = over_two, acceleration = slower;

  tl_f32x4 wobble = tl_sum_of_moves(m) - velocity * (float)m.count;
  float reach = TL_WOBBLE_TOLERANCES * m.tolerance;
  if (tl_dot4(wobble, wobble) < reach * reach) velocity += wobble * ((1 - steadiness) / (float)(2 * m.count));
  if (steadiness == 0) return velocity;

  float chord =
      m.motion.width > 1 ? TL_CHORD_SHARE * sqrtf(m.tolerance / sqrtf(tl_dot4(acceleration, acceleration))) : 0;
  float lead = 0.5F + chord < horizon / 2 ? 0.5F + chord : horizon / 2;
  /* What slows down comes to a stop, and does not turn back. */
  float slowing = -2 * tl_dot4(acceleration, last), speed = tl_dot4(last, last);
  if (lead * slowing > speed) lead = speed / slowing;
  return velocity + acceleration * (steadiness * lead);
}

/* Whether the field has lately missed a tick and gone on, as an avatar does whose inputs arrive unevenly. No single
 * move then tells its velocity, so this gives their mean. */
TL_INLINE bool tl_stutters(tl_moves m, tl_f32x4 *mean) {
  unsigned moved = 0;
  for (unsigned ago = 0; ago < TL_MOTION_TICKS; ago++)
    moved |= (unsigned)!tl_is_zero(tl_field_change(m.motion, ago)) << ago;
  /* Adding the lowest bit clears the lowest run of bits. Two moves may be only two leaps. */
  bool has_gap = moved & (moved + (moved & -moved));
  if (!has_gap || tl_count_bits(moved) < 3 || tl_field_paused(m.motion) >= TL_STUTTER_TICKS) return false;
  *mean = tl_sum_of_moves(m) / (float)m.count;
  return true;
}

/* Whether a glide that began a few ticks ago would be within `share` of the tolerance now, and half way. */
TL_INLINE bool tl_would_have_glided(tl_moves m, float share) {
  enum { TICKS = TL_MOTION_TICKS - 2 };
  tl_f32x4 velocity = (tl_field_change(m.motion, TICKS) + tl_field_change(m.motion, TICKS + 1)) / 2, error = {0};
  float most = share * m.tolerance;
  for (unsigned ago = TICKS; ago--;) {
    error += tl_field_change(m.motion, ago) - velocity;
    if (tl_dot4(error, error) > most * most) return false;
  }
  return true;
}
