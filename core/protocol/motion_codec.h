/* The smooth fields of a keyframe, as misses from where the acknowledged keyframes expect them. */
#pragma once

#include "protocol/coder.h"

enum { STEP_AGE_MAX = 4096, STEP_SPAN_MAX = 32768, RATIO_SHIFT = 16, GAIN_SHIFT = 8, ORDER_MAX = 50 };

/* For each lane, how far it should have moved in the base's grains, and the order of the code for its miss. */
typedef struct forecast {
  int64_t moves[TL_WIDTH_MAX];
  unsigned orders[TL_WIDTH_MAX];
} forecast;

TL_INLINE tl_form code_form(coder c, tl_form form, tl_form base) {
  /* The two other modes, the likelier first. */
  static const uint8_t others[3][2] = {{TL_GLIDING, TL_STEPPING}, {TL_RESTING, TL_GLIDING}, {TL_RESTING, TL_STEPPING}};
  tl_form coded = base;
  if (code_bits(c, form.mode != base.mode, 1))
    coded.mode = others[base.mode][code_bits(c, form.mode != others[base.mode][0], 1)];
  if (coded.mode == TL_RESTING) return (tl_form){0};
  /* A resting field has no grain to repeat. */
  coded.grain = (uint16_t)(1 + (base.mode == TL_RESTING
                                    ? code_number(c, form.grain - 1U, 2, TL_GRAIN_MAX - 1)
                                    : code_if_changed(c, form.grain - 1U, base.grain - 1U, 2, TL_GRAIN_MAX - 1)));
  return coded;
}

TL_INLINE int64_t shift_down(int64_t value, unsigned shift) { return (value + ((int64_t)1 << shift >> 1)) >> shift; }

/* A lane that stood still most likely still does, which then costs one bit. */
TL_INLINE void forecast_glide(const tl_field *field, unsigned width, const tl_keyframe_context *context,
                              forecast *expected) {
  const int32_t *velocities = tl_keyframe_velocities(context->base, context->kind) + field->lane;
  int64_t age = tl_min(context->tick - context->base->tick, TL_GLIDE_TICKS_MAX);
  for (unsigned i = 0; i < width; i++) {
    expected->moves[i] = shift_down(velocities[i] * age, context->glide_shift);
    expected->orders[i] = (velocities[i] != 0) * (width == 1 ? 1U : 2U);
  }
}

/* Two acknowledged keyframes on one stepping path give its speed. */
TL_INLINE void forecast_steps(const tl_field *field, unsigned width, const tl_keyframe_context *context, unsigned f,
                              uint32_t grain, forecast *expected) {
  const tl_keyframe *base = context->base, *older = context->older;
  if (!older || tl_keyframe_forms(older, context->kind)[f].mode != TL_STEPPING || older->tick >= base->tick ||
      base->jumped > older->tick) {
    for (unsigned i = 0; i < width; i++) expected->moves[i] = 0, expected->orders[i] = 3;
    return;
  }
  int64_t circle = width == 1 ? field->circle : 0;
  uint32_t age = (uint32_t)tl_min(context->tick - base->tick, STEP_AGE_MAX);
  /* Turning seldom lasts, so an angle is expected to go half as far. */
  int64_t ratio = (age << (RATIO_SHIFT - (circle != 0))) /
                  (uint32_t)tl_max(tl_min(base->tick - older->tick, STEP_SPAN_MAX) * grain, 1);
  uint64_t sizes = 0;
  for (unsigned i = 0; i < width; i++) {
    int32_t stride =
        (int32_t)tl_turn(base->lanes[field->lane + i].number - older->lanes[field->lane + i].number, circle);
    expected->moves[i] = shift_down(stride * ratio, RATIO_SHIFT);
    expected->orders[i] = stride != 0;
    sizes |= (uint64_t)tl_abs(expected->moves[i]);
  }
  unsigned order = (tl_bit_length(sizes | 4) + 1) / 2;
  for (unsigned i = 0; i < width; i++) expected->orders[i] *= order;
}

TL_INLINE void forecast_field(const tl_field *field, unsigned width, const tl_keyframe_context *context, unsigned f,
                              tl_form base_form, forecast *expected) {
  if (base_form.mode == TL_GLIDING)
    forecast_glide(field, width, context, expected);
  else
    forecast_steps(field, width, context, f, base_form.grain, expected);
}

/* Codes a glide's new velocities against `expected`, which comes as the old ones. A miss tells of acceleration, some
 * of which has lasted. */
TL_INLINE void code_accelerations(coder c, unsigned width, const tl_keyframe_context *context, const int64_t *misses,
                                  int64_t *expected, int32_t *velocities) {
  uint32_t age = (uint32_t)tl_clamp(context->tick - context->base->tick, 2, TL_GLIDE_TICKS_MAX);
  int64_t gain = (3U << (GAIN_SHIFT - 1) << context->glide_shift) / age, surprises[TL_WIDTH_MAX];
  unsigned orders[TL_WIDTH_MAX];
  for (unsigned i = 0; i < width; i++) {
    int64_t miss = tl_clamp(misses[i], -64, 64);
    expected[i] += shift_down(miss * gain, GAIN_SHIFT);
    surprises[i] = velocities[i] - expected[i];
    orders[i] = tl_bit_length((uint64_t)tl_abs(miss) << 1 | 1) / 2;
  }
  code_row(c, surprises, orders, width);
  for (unsigned i = 0; c.reads && i < width; i++) {
    require(c, tl_abs(expected[i] + surprises[i]) <= TL_VELOCITY_MAX);
    velocities[i] = (int32_t)(expected[i] + surprises[i]);
  }
}

/* For numbers of which nothing is known. */
TL_INLINE unsigned code_order(coder c, const int64_t *values, unsigned width) {
  uint64_t all = 0;
  for (unsigned i = 0; i < width; i++) all |= tl_zigzag(values[i]);
  return (unsigned)code_number(c, tl_bit_length(all >> 1), 2, ORDER_MAX);
}

TL_INLINE void code_new_velocities(coder c, unsigned width, const int64_t *misses, int32_t *velocities) {
  int64_t values[TL_WIDTH_MAX] = {0};
  for (unsigned i = 0; i < width; i++) values[i] = velocities[i];
  unsigned order = width == 1 ? 3 : code_order(c, values, width);
  for (unsigned i = 0; i < width; i++) {
    int64_t velocity = code_signed(c, values[i], misses[i] ? order : 0);
    require(c, tl_abs(velocity) <= TL_VELOCITY_MAX);
    if (c.reads) velocities[i] = (int32_t)velocity;
  }
}

/* A field that is listed, or moving, or both. */
TL_INLINE void code_smooth(const tl_field *field, unsigned width, coder c, const tl_keyframe_context *context,
                           unsigned f, tl_keyframe *keyframe, bool listed, bool jumped) {
  const tl_kind *kind = context->kind;
  const tl_lane *base_lanes = context->base->lanes + field->lane;
  tl_lane *lanes = keyframe->lanes + field->lane;
  tl_form base_form = tl_keyframe_forms(context->base, kind)[f];
  tl_form form = listed ? code_form(c, tl_keyframe_forms(keyframe, kind)[f], base_form) : base_form;
  if (c.reads) tl_keyframe_forms(keyframe, kind)[f] = form;
  int64_t grain = form.grain ? form.grain : 1, circle = field->circle ? field->circle / grain : 0;
  require(c, circle * grain == field->circle);

  bool starts_afresh = jumped || base_form.mode == TL_RESTING;
  forecast expected = {0};
  int64_t guesses[TL_WIDTH_MAX] = {0}, misses[TL_WIDTH_MAX] = {0};
  if (!starts_afresh) forecast_field(field, width, context, f, base_form, &expected);
  for (unsigned i = 0; i < width; i++) {
    guesses[i] = tl_divide(base_lanes[i].number + expected.moves[i] * base_form.grain, grain);
    if (!c.reads) misses[i] = tl_turn(tl_divide(lanes[i].number, grain) - guesses[i], circle);
  }
  unsigned added = !starts_afresh
                       ? (unsigned)tl_max((int)tl_bit_length(base_form.grain) - (int)tl_bit_length(form.grain | 1U), 0)
                   : circle ? tl_bit_length((uint64_t)circle >> 3)
                            : code_order(c, misses, width);
  for (unsigned i = 0; i < width; i++) expected.orders[i] = (unsigned)tl_min(expected.orders[i] + added, ORDER_MAX);
  code_row(c, misses, expected.orders, width);
  for (unsigned i = 0; c.reads && i < width; i++) {
    int64_t grains = circle ? tl_modulo(guesses[i] + misses[i], circle) : guesses[i] + misses[i], steps;
    require(c, !TL_MULTIPLY_OVERFLOWS(grains, grain, &steps) && steps >= -TL_STEPS_MAX - grain &&
                   steps <= TL_STEPS_MAX + grain);
    lanes[i].number = c.reader->failed ? 0 : steps;
  }

  int32_t *velocities = tl_keyframe_velocities(keyframe, kind) + field->lane;
  bool goes_on = !starts_afresh && form.mode == base_form.mode;
  if (goes_on && form.mode == TL_GLIDING) {
    const int32_t *old = tl_keyframe_velocities(context->base, kind) + field->lane;
    for (unsigned i = 0; i < width; i++) guesses[i] = tl_divide((int64_t)old[i] * base_form.grain, grain);
    code_accelerations(c, width, context, misses, guesses, velocities);
  } else if (!goes_on && form.mode != TL_RESTING) {
    code_new_velocities(c, width, misses, velocities);
  }
}

/* Writes what code_smooth would for a field that goes on in its base's form, as most do. Both lanes are then multiples
 * of one grain, so nothing needs rounding. */
TL_INLINE void write_steady(const tl_field *field, unsigned width, coder c, const tl_keyframe_context *context,
                            unsigned f, const tl_keyframe *keyframe, tl_form form) {
  forecast expected;
  int64_t misses[TL_WIDTH_MAX], old[TL_WIDTH_MAX];
  forecast_field(field, width, context, f, form, &expected);
  for (unsigned i = 0; i < width; i++) {
    int64_t moved = keyframe->lanes[field->lane + i].number - context->base->lanes[field->lane + i].number;
    misses[i] = tl_turn(moved - expected.moves[i] * form.grain, width == 1 ? field->circle : 0);
  }
  for (unsigned i = 0; form.grain > 1 && i < width; i++)
    misses[i] = misses[i] == (int32_t)misses[i] ? (int32_t)misses[i] / form.grain : misses[i] / form.grain;
  code_row(c, misses, expected.orders, width);
  if (form.mode != TL_GLIDING) return;
  for (unsigned i = 0; i < width; i++) old[i] = tl_keyframe_velocities(context->base, context->kind)[field->lane + i];
  code_accelerations(c, width, context, misses, old, tl_keyframe_velocities(keyframe, context->kind) + field->lane);
}
