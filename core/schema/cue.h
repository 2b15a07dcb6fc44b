/* A cue says which state an animation layer plays, since when and how fast. A keyframe holds it in the field's lane.
 *
 * A cue names its state by a number that a reload never changes, so it means the same to a client whichever version of
 * the states that client has. The game and the policy use the state's id, which is all that any other lane holds. */
#pragma once

#include "schema/schema.h"

enum {
  TL_USUAL_SPEED = 100, /* speeds are in hundredths */
  TL_SPEED_MAX = 2000,
  TL_PHASE_PARTS = 1000, /* in a second */
  TL_PHASE_LIMIT = 4096 * TL_PHASE_PARTS
};

typedef struct tl_cue {
  int64_t tick;   /* on which the state began, or last changed its speed */
  uint32_t phase; /* the time in the clip on that tick */
  uint16_t speed;
  uint8_t number;
  bool is_logged; /* a play message tells of it */
} tl_cue;

/* A paced cue has a speed or a phase. */
static inline bool tl_cue_is_paced(tl_cue cue) { return cue.speed != TL_USUAL_SPEED || cue.phase; }

/* Seconds into the clip, with no regard to its length. */
static inline double tl_cue_time(tl_cue cue, double tick, double tick_rate) {
  double elapsed = tick > (double)cue.tick ? (tick - (double)cue.tick) / tick_rate : 0;
  return (double)cue.phase / TL_PHASE_PARTS + elapsed * ((double)cue.speed / TL_USUAL_SPEED);
}

/* From the lowest bit, a lane has the number, whether it is logged, and the tick. A paced cue has only the tick's low
 * bits, and then the speed, the phase and a set sign bit. So a host renews one long before its tick is in doubt. */
enum { TL_CUE_TICK_AT = 9, TL_CUE_TICK_BITS = 21, TL_CUE_SPEED_AT = 30, TL_CUE_PHASE_AT = 41 };
enum { TL_CUE_RENEWAL_TICKS = 1 << (TL_CUE_TICK_BITS - 3) };

static inline int64_t tl_cue_lane(tl_cue cue) {
  uint64_t lane = cue.number | (uint64_t)cue.is_logged << 8;
  if (!tl_cue_is_paced(cue)) return (int64_t)(lane | (uint64_t)cue.tick << TL_CUE_TICK_AT);
  return (int64_t)(lane | tl_low_bits((uint64_t)cue.tick, TL_CUE_TICK_BITS) << TL_CUE_TICK_AT |
                   (uint64_t)cue.speed << TL_CUE_SPEED_AT | (uint64_t)cue.phase << TL_CUE_PHASE_AT | TL_BIT(63));
}

static inline bool tl_lane_is_paced(int64_t lane) { return lane < 0; }

/* `tick` is that of the keyframe, or the world, that has the lane. */
static inline tl_cue tl_cue_of(int64_t lane, int64_t tick) {
  tl_cue cue = {lane >> TL_CUE_TICK_AT, 0, TL_USUAL_SPEED, (uint8_t)lane, lane >> 8 & 1};
  if (!tl_lane_is_paced(lane)) return cue;
  cue.tick = tl_expand(tl_low_bits((uint64_t)cue.tick, TL_CUE_TICK_BITS), TL_CUE_TICK_BITS, tick);
  cue.speed = (uint16_t)tl_low_bits((uint64_t)lane >> TL_CUE_SPEED_AT, TL_CUE_PHASE_AT - TL_CUE_SPEED_AT);
  cue.phase = (uint32_t)tl_low_bits((uint64_t)lane >> TL_CUE_PHASE_AT, 63 - TL_CUE_PHASE_AT);
  return cue;
}

/* The id of the state in an animation's lane, which holds either a cue or just that id. */
static inline uint8_t tl_animation_state(const tl_field *field, int64_t lane) {
  uint8_t number = (uint8_t)lane;
  return lane != number && field->to_id ? number ^ field->to_id[number] : number;
}
