/* The layout of one smooth field in a keyframe. A lane is coded as its miss: how far it is from where the acknowledged
 * keyframes predict it. All is inline, so that the direction and the field's width are constants. */
#pragma once

#include "protocol/coder.h"
#include "protocol/keyframe_codec.h"
#include "schema/value.h"

enum { TL_ORDER_MAX = 50, TL_STEP_AGE_MAX = 4096, TL_STEP_SPAN_MAX = 32768, TL_RATIO_SHIFT = 16 };

typedef struct tl_smooth_field {
  const tl_keyframe_context *context;
  tl_keyframe *keyframe;   /* a reader's comes with the base's lanes and form, and with its own tolerance */
  tl_form base_form, form; /* as the keyframes have them, but a caller may know that parts are constant */
  bool is_listed;
  bool is_far; /* it has jumped or is entering, so the base says nothing of where it is */
} tl_smooth_field;

/* For each lane, how many steps it should have moved, and the order of the code for its miss. */
typedef struct tl_forecast {
  int64_t moves[TL_WIDTH_MAX];
  unsigned orders[TL_WIDTH_MAX];
} tl_forecast;

TL_INLINE int64_t tl_shift_down(int64_t value, unsigned shift) { return (value + ((int64_t)1 << shift >> 1)) >> shift; }

/* A code for a number that is seldom far beyond 2^order. What sets off a glide's keyframe is a miss of about one
 * tolerance, for which signed(order) would spend too many bits on the middle values. */
TL_INLINE int64_t tl_code_near(tl_coder c, int64_t value, unsigned order) {
  if (!order) return tl_code_signed(c, value, 0);
  uint64_t code = tl_zigzag(value), most = 3 * TL_BIT(order - 1);
  uint64_t top = tl_code_bits(c, code < most ? code >> (order - 1) : 3, 2);
  return tl_unzigzag(top < 3 ? top << (order - 1) | tl_low_bits(tl_code_bits(c, code, order - 1), order - 1)
                             : most + tl_code_number(c, code - most, order - 1, TL_BIT(TL_ORDER_MAX)));
}

/* Signed numbers, for the lanes in a mask. They nearly always fit in one word, which is then written once. */
TL_INLINE void tl_code_row(tl_coder c, int64_t *values, const unsigned *orders, unsigned width, unsigned lanes) {
  uint64_t word = 0;
  unsigned used = 0;
  for (unsigned i = 0; !c.reads && i < width; i++) {
    uint64_t value = tl_zigzag(values[i]);
    unsigned length = tl_highest_bit(value >> orders[i] << 1 | 1);
    unsigned kept = (length + orders[i] + !length) & -(lanes >> i & 1);
    word |= tl_low_bits(value << 1 | 1, kept & 63) << ((used + length) & 63);
    used += kept ? length + kept : 0;
  }
  if (!c.reads && used <= TL_WORD_BITS) return (void)tl_code_bits(c, word, used);
  if (c.word) return (void)tl_code_bits(c, 0, used);
  for (unsigned i = 0; i < width; i++)
    if (lanes >> i & 1) values[i] = tl_code_signed(c, values[i], orders[i]);
}

/* Signed numbers that nothing predicts, for the lanes in a mask: the length of the longest, and each in that length. */
TL_INLINE void tl_code_sized(tl_coder c, int64_t *values, unsigned width, unsigned lanes, unsigned order) {
  if (!lanes) return;
  uint64_t all = 0;
  for (unsigned i = 0; i < width; i++) all |= lanes >> i & 1 ? tl_zigzag(values[i]) : 0;
  unsigned size = (unsigned)tl_code_number(c, tl_bit_length(all), order, TL_ORDER_MAX);
  for (unsigned i = 0; i < width; i++)
    if (lanes >> i & 1) values[i] = tl_unzigzag(tl_code_bits(c, tl_zigzag(values[i]), size));
}

TL_INLINE tl_form tl_code_form(tl_coder c, tl_form form, tl_form base, unsigned width) {
  /* The likeliest first. A field with no tolerance does not glide. */
  static const uint8_t modes[4][3] = {{TL_GLIDING, TL_STEPPING, TL_RESTING},
                                      {TL_RESTING, TL_STEPPING, TL_GLIDING},
                                      {TL_RESTING, TL_GLIDING, TL_STEPPING},
                                      {TL_STEPPING, TL_RESTING, TL_GLIDING}};
  const uint8_t *row = modes[base.mode == TL_RESTING && !form.tolerance ? 3 : base.mode];
  form.mode = tl_code_flag(c, form.mode != row[0]) ? row[1 + tl_code_flag(c, form.mode != row[1])] : row[0];
  unsigned all = (unsigned)TL_BIT(width) - 1;
  if (form.mode == TL_RESTING || width == 1 || !tl_code_flag(c, form.moving != all))
    form.moving = form.mode == TL_RESTING ? 0 : (uint8_t)all;
  else if (width == 3 && !tl_code_flag(c, form.moving != 3))
    form.moving = 3;
  else
    form.moving = (uint8_t)tl_low_bits(tl_code_bits(c, form.moving, width), width);
  return form;
}

TL_INLINE void tl_forecast_glide(tl_smooth field, const tl_keyframe_context *context, int64_t grain, unsigned moving,
                                 tl_forecast *expected) {
  const int32_t *velocities = tl_keyframe_velocities(context->base, context->kind) + field.lane;
  for (unsigned i = 0; i < field.width; i++) {
    expected->moves[i] = tl_glide(velocities[i], grain, context->tick - context->base->tick, context->glide_shift);
    expected->orders[i] = moving >> i & 1;
  }
}

/* A glide's velocity in another grain. */
TL_INLINE int64_t tl_regrain(int32_t velocity, int64_t from, int64_t to) {
  return from == to ? velocity : tl_divide(velocity * from, to);
}

/* A height that changes slowly, as on the ground, seldom needs correcting. One bit then says that it has no miss and
 * keeps its velocity. */
TL_INLINE bool tl_code_keeps_height(tl_smooth field, tl_coder c, tl_smooth_field s, int64_t miss, int64_t grain,
                                    int64_t base_grain) {
  const int32_t *old = tl_keyframe_velocities(s.context->base, s.context->kind) + field.lane;
  const int32_t *velocities = tl_keyframe_velocities(s.keyframe, s.context->kind) + field.lane;
  return 4 * tl_abs(old[2]) <= tl_max(tl_abs(old[0]), tl_abs(old[1])) &&
         tl_code_flag(c, !miss & (velocities[2] == tl_regrain(old[2], base_grain, grain)));
}

/* Two acknowledged keyframes on one stepping path give its speed. False if there are no such two. */
TL_INLINE bool tl_forecast_steps(tl_smooth field, tl_smooth_field s, int64_t grain, tl_forecast *expected) {
  const tl_keyframe *base = s.context->base, *older = s.context->older;
  if (!older || tl_keyframe_forms(older, s.context->kind)[field.index].mode != TL_STEPPING ||
      older->tick >= base->tick || base->jumped > older->tick)
    return false;
  const unsigned width = field.width;
  int64_t circle = field.circle;
  uint32_t age = (uint32_t)tl_min(s.context->tick - base->tick, TL_STEP_AGE_MAX);
  uint32_t span = (uint32_t)tl_min(base->tick - older->tick, TL_STEP_SPAN_MAX);
  /* A field with a tolerance steps only while it is erratic. An angle is expected to turn less than it did. */
  unsigned is_erratic = s.base_form.tolerance != 0;
  int64_t ratio = (age << (TL_RATIO_SHIFT - 2)) * (circle ? 3 - is_erratic : 4) / span;
  uint64_t sizes = 0;
  for (unsigned i = 0; i < width; i++) {
    int32_t stride = (int32_t)tl_turn(base->lanes[field.lane + i].number - older->lanes[field.lane + i].number, circle);
    expected->moves[i] = tl_shift_down(stride * ratio, TL_RATIO_SHIFT);
    expected->orders[i] = stride != 0;
    sizes |= (uint64_t)tl_abs(expected->moves[i]);
  }
  /* The miss grows with the move, and with the rounding of the stride. */
  unsigned length = tl_bit_length((uint64_t)tl_divide((int64_t)sizes, grain) | 4);
  unsigned order = (unsigned)tl_max(((int)length + (is_erratic ? 1 : -(width > 1))) / 2,
                                    tl_highest_bit((uint64_t)(ratio >> TL_RATIO_SHIFT) + 1));
  for (unsigned i = 0; i < width; i++) expected->orders[i] *= order;
  return true;
}

/* A glide's new velocities, against the old ones. A miss shows acceleration, which is expected to have lasted. */
TL_INLINE void tl_code_accelerations(tl_smooth field, tl_coder c, tl_smooth_field s, const int64_t *misses,
                                     unsigned corrected) {
  const tl_keyframe_context *context = s.context;
  const int32_t *old = tl_keyframe_velocities(context->base, context->kind) + field.lane;
  int32_t *velocities = tl_keyframe_velocities(s.keyframe, context->kind) + field.lane;
  const unsigned width = field.width;
  const tl_form form = s.form;
  int64_t grain = tl_grain(form), base_grain = tl_grain(s.base_form);
  /* The velocity, in 256ths, that would have made a miss of one grain. */
  int64_t unit =
      (256U << context->glide_shift) / (uint32_t)tl_clamp(context->tick - context->base->tick, 2, TL_GLIDE_TICKS_MAX);
  /* Only a path is aimed along its chord, which doubles the turn at each keyframe. */
  unsigned doubles = width > 1, least = 0;
  for (unsigned i = 0; i < width; i++) {
    if (!(form.moving >> i & 1)) continue;
    int64_t miss = tl_clamp(misses[i], -64, 64);
    int64_t expected = tl_regrain(old[i], base_grain, grain) + tl_shift_down((3 << doubles) * miss * unit, 9);
    unsigned order = tl_bit_length((uint64_t)(unit * (4 + 9 * tl_min(tl_abs(miss), 8))) >> (11 - doubles) | 1);
    int64_t error = corrected >> i & 1 ? tl_code_near(c, velocities[i] - expected, (unsigned)tl_max(order, least)) : 0;
    int64_t velocity = expected + error;
    /* A sharp turn shows in the next lanes too. */
    least = (unsigned)tl_clamp((int)tl_bit_length(tl_zigzag(error)) - 2, least, 32);
    tl_code_require(c, tl_abs(velocity) <= TL_VELOCITY_MAX);
    if (c.reads) velocities[i] = (int32_t)velocity;
  }
}

TL_INLINE void tl_code_new_velocities(tl_coder c, unsigned width, tl_form form, const int64_t *expected,
                                      int32_t *velocities) {
  int64_t values[TL_WIDTH_MAX] = {0}, any = 0;
  for (unsigned i = 0; i < width; i++) any |= velocities[i], values[i] = velocities[i] - expected[i];
  if (form.mode == TL_STEPPING && !tl_code_flag(c, any)) return;
  tl_code_sized(c, values, width, form.moving, 2);
  for (unsigned i = 0; c.reads && i < width; i++) {
    tl_code_require(c, tl_abs(values[i] + expected[i]) <= TL_VELOCITY_MAX);
    if (form.moving >> i & 1) velocities[i] = (int32_t)(values[i] + expected[i]);
  }
}

/* The grains in a turn. The last may be short. */
TL_INLINE int64_t tl_circle_grains(int64_t circle, int64_t grain) {
  return grain == 1 ? circle : (circle + grain - 1) / grain;
}

/* A field that is listed, or moving, or both. */
TL_INLINE void tl_code_smooth(tl_smooth field, tl_coder c, tl_smooth_field s) {
  const tl_kind *kind = s.context->kind;
  const tl_lane *base_lanes = s.context->base->lanes + field.lane;
  tl_lane *lanes = s.keyframe->lanes + field.lane;
  const unsigned width = field.width;
  if (s.is_listed) s.form = tl_code_form(c, s.form, s.base_form, width);
  const tl_form base_form = s.base_form, form = s.form;
  if (c.reads) tl_keyframe_forms(s.keyframe, kind)[field.index] = form;
  const int64_t grain = tl_grain(form), base_grain = tl_grain(base_form), circle = field.circle;
  const unsigned coded = s.is_listed ? (unsigned)TL_BIT(width) - 1 : form.moving;

  tl_forecast expected = {0};
  bool follows_glide = !s.is_far && base_form.mode == TL_GLIDING;
  if (follows_glide) tl_forecast_glide(field, s.context, base_grain, base_form.moving, &expected);
  bool is_forecast = follows_glide ||
                     (!s.is_far && base_form.mode == TL_STEPPING && tl_forecast_steps(field, s, base_grain, &expected));
  int64_t guesses[TL_WIDTH_MAX] = {0}, misses[TL_WIDTH_MAX] = {0}, grains[TL_WIDTH_MAX] = {0};
  for (unsigned i = 0; i < width; i++) {
    grains[i] = form.moving >> i & 1 ? grain : 1;
    guesses[i] = tl_divide(base_lanes[i].number + expected.moves[i], grains[i]);
    if (!c.reads)
      misses[i] = tl_turn(tl_divide(lanes[i].number, grains[i]) - guesses[i], tl_circle_grains(circle, grains[i]));
    if (base_form.moving >> i & 1 && base_grain > grains[i])
      expected.orders[i] += tl_bit_length((uint64_t)base_grain) - tl_bit_length((uint64_t)grains[i]);
    if (form.moving & ~base_form.moving & 1U << i) expected.orders[i] = 1;
  }
  unsigned corrected = coded, moved = form.moving | base_form.moving;
  if (follows_glide) {
    if (width == 3 && form.mode == TL_GLIDING && form.moving & 4 &&
        tl_code_keeps_height(field, c, s, misses[2], grain, base_grain))
      corrected &= 3;
    for (unsigned i = 0; i < width; i++)
      if (corrected >> i & 1) misses[i] = tl_code_near(c, misses[i], expected.orders[i]);
  } else if (is_forecast) {
    tl_code_row(c, misses, expected.orders, width, coded);
  } else if (!s.is_far && moved) {
    tl_code_sized(c, misses, width, moved, 1);
    for (unsigned i = 0; i < width; i++)
      if ((coded & ~moved) >> i & 1) misses[i] = tl_code_signed(c, misses[i], 0);
  } else if (circle) {
    misses[0] = tl_code_signed(c, misses[0], tl_bit_length((uint64_t)tl_circle_grains(circle, grain) >> 2));
  } else {
    /* A height is often far smaller than the rest of a position. */
    tl_code_sized(c, misses, width, coded & (width == 3 ? 3 : 15), 3);
    if (width == 3) tl_code_sized(c, misses, width, coded & 4, 0);
  }
  for (unsigned i = 0; c.reads && i < width; i++) {
    int64_t count = guesses[i] + misses[i], steps;
    if (circle) count = tl_modulo(count, tl_circle_grains(circle, grains[i]));
    tl_code_require(c, !TL_MULTIPLY_OVERFLOWS(count, grains[i], &steps) && steps >= -TL_STEPS_MAX - grain &&
                           steps <= TL_STEPS_MAX + grain);
    if (coded >> i & 1) lanes[i].number = c.reader->failed ? 0 : steps;
  }

  if (form.mode == TL_GLIDING && follows_glide) return tl_code_accelerations(field, c, s, misses, corrected);
  if (form.mode == TL_RESTING || (!s.is_far && form.mode == base_form.mode)) return;
  /* What has only just entered has most likely moved evenly since. */
  int64_t age = s.context->tick - s.context->base_tick, velocities[TL_WIDTH_MAX] = {0};
  unsigned shift = form.mode == TL_GLIDING ? s.context->glide_shift : TL_HINT_SHIFT;
  bool has_started = s.context->follows_entry && !s.is_far && base_form.mode == TL_RESTING;
  for (unsigned i = 0; has_started && age > 0 && i < width; i++)
    velocities[i] = tl_divide(tl_clamp(misses[i], -(1 << 20), 1 << 20) * (1 << shift), age);
  tl_code_new_velocities(c, width, form, velocities, tl_keyframe_velocities(s.keyframe, kind) + field.lane);
}
