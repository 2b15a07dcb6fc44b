/* The layout of an animation's cue. One that is not paced pays nothing for speed and phase. */
#pragma once

#include "protocol/coder.h"
#include "schema/cue.h"

TL_INLINE uint16_t tl_code_speed(tl_coder c, uint16_t speed) {
  return (uint16_t)tl_code_number(c, speed, 7, TL_SPEED_MAX);
}

TL_INLINE void tl_code_pace(tl_coder c, tl_cue *cue) {
  cue->speed = tl_code_speed(c, cue->speed);
  cue->phase = (uint32_t)tl_code_number(c, cue->phase, 8, TL_PHASE_LIMIT - 1);
}

/* The state's number, and above it whether the cue is paced. */
TL_INLINE int64_t tl_cue_head(int64_t lane) { return (uint8_t)lane + (tl_lane_is_paced(lane) ? TL_STATES_MAX : 0); }

/* Codes a keyframe's lane. The state may be the same as the base's, having started again. */
TL_INLINE int64_t tl_code_cue(tl_coder c, int64_t tick, int64_t lane, int64_t base) {
  int64_t head = tl_cue_head(base) + tl_code_signed(c, tl_cue_head(lane) - tl_cue_head(base), 2);
  tl_code_require(c, head >= 0 && head / TL_STATES_MAX < 2);
  bool is_paced = head >= TL_STATES_MAX;
  tl_cue cue = tl_cue_of(c.reads ? 0 : lane, tick);
  uint64_t age = (uint64_t)(tick - cue.tick), oldest = is_paced ? TL_BIT(TL_CUE_TICK_BITS) : (uint64_t)tl_max(tick, 0);
  age = tl_code_number(c, is_paced ? tl_low_bits(age, TL_CUE_TICK_BITS) : age, 1, oldest);
  cue.is_logged = tl_code_flag(c, cue.is_logged);
  if (is_paced) tl_code_pace(c, &cue);
  if (!c.reads) return lane;
  tl_code_require(c, is_paced == tl_cue_is_paced(cue));
  cue.tick = is_paced ? tick - (int64_t)age : tl_clamp(tick - (int64_t)age, 0, TL_BIT(52));
  cue.number = (uint8_t)head;
  return tl_cue_lane(cue);
}
